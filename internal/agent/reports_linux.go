package agent

import (
	"cmp"
	"context"
	"reflect"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"volume-mover/internal/api"
	"volume-mover/internal/text"
	"volume-mover/transfer"
)

// progressEvery is how often a round's progress is published. Its end is published at once.
const progressEvery = time.Second

func describe(status transfer.Status, side api.Side, knownPin string) api.SideStatus {
	report := api.SideStatus{
		Round: status.Round, State: string(status.State), Reason: status.Reason, Message: status.Message,
		Pin: cmp.Or(status.Pins.Destination, knownPin),
	}
	if side == api.Source {
		report.Pin = cmp.Or(status.Pins.Source, knownPin)
		report.DoneBytes, report.TotalBytes = status.DoneBytes, status.TotalBytes
		report.SentBytes, report.Resumes = status.Traffic.SentBytes, status.Traffic.Resumes
	}
	if r := status.Result; r != nil {
		report.Result = &api.PassResult{
			Files: r.Files, Bytes: r.Bytes, StoredBytes: r.StoredBytes, Digest: r.Digest,
			Duration: metav1.Duration{Duration: r.Duration}, TrustedXattrs: r.TrustedXattrs, DifferenceCount: r.DifferenceCount,
			SentBytes: r.Traffic.SentBytes, ContentBytes: r.Traffic.ContentBytes, Resumes: r.Traffic.Resumes,
		}
		for _, d := range r.Differences { // JSON cannot hold a name that is not UTF-8
			report.Result.Differences = append(report.Result.Differences, api.Difference{Path: text.Safe(d.Path), Detail: text.Safe(d.Detail)})
		}
	}
	return report
}

// publish writes this side's status: at once for an outcome, and now and then for progress.
func (e *end) publish(ctx context.Context, t *api.Transfer, report api.SideStatus) error {
	if last := e.published; last != nil {
		outcome := transfer.State(report.State).Ended() || report.Released
		if reflect.DeepEqual(*last, report) || !outcome && last.Pin == report.Pin && time.Since(e.publishedAt) < progressEvery {
			return nil
		}
	}
	patch, err := statusPatch(t, "/status/"+string(e.side), report)
	if err != nil {
		return err
	}
	if _, err := e.client.Transfers.Patch(ctx, t.Name, types.JSONPatchType, patch, metav1.PatchOptions{}, "status"); err != nil {
		return err
	}
	e.published, e.publishedAt = &report, time.Now()
	return nil
}
