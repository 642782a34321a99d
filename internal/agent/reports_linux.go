package agent

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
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
		report.DoneBytes = status.DoneBytes
		report.TotalBytes = status.TotalBytes
		report.SentBytes = status.Traffic.SentBytes
		report.Resumes = status.Traffic.Resumes
	}
	if status.Result != nil {
		report.Result = describeResult(status.Result)
	}
	return report
}

func describeResult(r *transfer.Result) *api.PassResult {
	return &api.PassResult{
		Files: r.Files, Bytes: r.Bytes, StoredBytes: r.StoredBytes, Digest: r.Digest, Raw: r.Raw,
		Duration: metav1.Duration{Duration: r.Duration}, TrustedXattrs: r.TrustedXattrs,
		SentBytes: r.Traffic.SentBytes, ContentBytes: r.Traffic.ContentBytes, Resumes: r.Traffic.Resumes,
		DifferenceCount: r.DifferenceCount, VerifiedAt: optionalTime(r.VerifiedAt),
		Differences: describeDifferences(r.Differences),
		Tracked:     r.Tracked, Untracked: text.Safe(r.Untracked), Warmup: metav1.Duration{Duration: r.Warmup},
	}
}

// describeDifferences escapes them, since JSON cannot hold a name that is not UTF-8.
func describeDifferences(differences []transfer.Difference) (described []api.Difference) {
	for _, d := range differences {
		described = append(described, api.Difference{Path: text.Safe(d.Path), Detail: text.Safe(d.Detail)})
	}
	return described
}

// reasonOf classifies the refusal of an order.
func reasonOf(err error) string {
	switch {
	case errors.Is(err, errStalled):
		return transfer.ReasonStalled
	case errors.Is(err, errKubelets):
		return transfer.ReasonOutsideRoots
	}
	return transfer.ReasonOf(err)
}

// withPeersStall has an end that seems to be at work say that it waits for the other's disk.
func withPeersStall(report, peer api.SideStatus) api.SideStatus {
	state := transfer.State(report.State)
	atWork := !state.Ended() && (state != transfer.Waiting || report.Reason == transfer.ReasonQueued)
	if atWork && peer.Round == report.Round && peer.Reason == transfer.ReasonStalled {
		report.State = string(transfer.Waiting)
		report.Reason = api.ReasonPeerStalled
		report.Message = "at the other end, " + peer.Message
	}
	return report
}

// stopping is the report of an end that has been told to let go. It says that the disk hangs for as
// long as it does, and no longer gives a rate or a place in a queue. The outcome of a round stays.
func stopping(report api.SideStatus, status transfer.Status) api.SideStatus {
	if report.Released || transfer.State(report.State).Ended() && report.Round >= status.Round {
		return report
	}
	report.BytesPerSecond = 0
	passing := []string{transfer.ReasonStalled, api.ReasonPeerStalled, transfer.ReasonQueued}
	switch {
	case status.Reason == transfer.ReasonStalled:
		report.Round = status.Round
		report.State = string(transfer.Waiting)
		report.Reason = status.Reason
		report.Message = status.Message
	case slices.Contains(passing, report.Reason):
		report.State = string(transfer.Connecting)
		report.Reason = ""
		report.Message = ""
	}
	return report
}

// worthPublishing lets an outcome through at once, and progress only once a quiet time is over.
func worthPublishing(last, report api.SideStatus, quiet bool) bool {
	if reflect.DeepEqual(last, report) {
		return false
	}
	outcome := transfer.State(report.State).Ended() || report.Released
	needed := last.Pin != report.Pin || last.Heard != report.Heard || last.RelayPort != report.RelayPort
	return outcome || needed || !quiet
}

// waitingSince is nil for a report that does not wait.
func waitingSince(last, report api.SideStatus) *metav1.Time {
	switch {
	case report.State != string(transfer.Waiting):
		return nil
	case last.Since != nil && last.Reason == report.Reason:
		return last.Since
	}
	return new(metav1.Now())
}

// publish writes this side's status, if that is worth it.
func (e *end) publish(ctx context.Context, t *api.Transfer, report api.SideStatus) error {
	report.Since = waitingSince(*e.published, report)
	report.RelayPort = e.relays.of(t.End(e.side.Other())).port
	if !worthPublishing(*e.published, report, time.Now().Before(e.quietUntil)) {
		return nil
	}
	patch, err := statusPatch(t, "/status/"+string(e.side), report)
	if err != nil {
		return err
	}
	_, err = e.client.Transfers.Patch(ctx, t.Name, types.JSONPatchType, patch, metav1.PatchOptions{}, "status")
	if err != nil {
		return err
	}
	e.published = &report
	e.quietUntil = time.Now().Add(progressEvery)
	return nil
}
