package controller

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/transfer"
)

// pass is how the ordered round stands, over all the volumes.
type pass struct {
	verified bool
	took     time.Duration
	failure  *api.SideStatus
}

func (m *move) transfer(ctx context.Context, v *api.MovedVolume) (*api.Transfer, error) {
	return found(m.mover.Transfers.Get(ctx, v.Helper, metav1.GetOptions{}))
}

func (m *move) changeTransfer(ctx context.Context, t *api.Transfer, change func(*api.TransferSpec)) (*api.Transfer, error) {
	changed := t.DeepCopy()
	if change(&changed.Spec); equality.Semantic.DeepEqual(t.Spec, changed.Spec) {
		return t, nil
	}
	return m.mover.Transfers.Update(ctx, changed, metav1.UpdateOptions{})
}

// runPass orders the journal's round from the agents, and reports on it.
func (m *move) runPass(ctx context.Context, final bool) (pass, error) {
	var p pass
	var progress api.Progress
	verified, err := m.everyVolume(func(v *api.MovedVolume) (bool, error) {
		t, err := m.order(ctx, v, final)
		if err != nil {
			return false, err
		}
		m.tally(&progress, t)
		for _, report := range []api.SideStatus{t.Status.Source, t.Status.Destination} {
			if report.Round == t.Spec.Round && report.State == string(transfer.Failed) {
				p.failure = &report
			}
		}
		result := t.Verified()
		if result != nil {
			v.Result, p.took = result, max(p.took, result.Duration.Duration)
		}
		return result != nil, nil
	})
	if p.verified = verified; err == nil {
		progress.State = cmp.Or(progress.State, string(transfer.Verified))
		m.Status.Progress = progress
	}
	return p, err
}

func (m *move) tally(progress *api.Progress, t *api.Transfer) {
	source := t.Status.Source
	progress.TotalBytes += source.TotalBytes
	progress.SentBytes += source.SentBytes
	progress.Resumes += source.Resumes
	switch {
	case t.Verified() != nil:
		progress.DoneBytes += source.TotalBytes
	case source.Round != t.Spec.Round:
		progress.State = cmp.Or(progress.State, string(transfer.Connecting))
	default:
		progress.DoneBytes += source.DoneBytes
		progress.State = source.State
		if trouble := cmp.Or(source.Message, t.Status.Destination.Message); source.State == string(transfer.Waiting) {
			m.Status.Message = trouble
		}
	}
}

func (m *move) order(ctx context.Context, v *api.MovedVolume, final bool) (*api.Transfer, error) {
	set := func(spec *api.TransferSpec) {
		spec.Round, spec.Final, spec.Audit = m.Status.Passes.Round, final, final && m.Spec.Verify == api.VerifyFull
		spec.Devices, spec.BytesPerSecond = m.Spec.Devices, 0
		if limit := m.Spec.BandwidthLimit; limit != nil {
			spec.BytesPerSecond = limit.Value() // which transfers between the same two agents share
		}
	}
	t, err := m.transfer(ctx, v)
	if err != nil {
		return nil, err
	}
	if t != nil {
		return m.changeTransfer(ctx, t, set)
	}
	t = &api.Transfer{ObjectMeta: metav1.ObjectMeta{
		Name:            v.Helper,
		Labels:          map[string]string{api.MoveLabel: m.Name},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: api.GroupVersion.String(), Kind: "VolumeMove", Name: m.Name, UID: m.UID, Controller: new(true)}},
	}}
	if t.Spec.Source, err = m.endpoint(ctx, m.Status.SourceNode, v.SourcePath); err != nil {
		return nil, err
	}
	if t.Spec.Destination, err = m.endpoint(ctx, m.Spec.TargetNode, v.TargetPath); err != nil {
		return nil, err
	}
	set(&t.Spec)
	return m.mover.Transfers.Create(ctx, t, metav1.CreateOptions{})
}

// endpoint adds the node's external addresses, which its agent has no right to read.
func (m *move) endpoint(ctx context.Context, name, path string) (api.Endpoint, error) {
	node, err := m.core.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return api.Endpoint{}, err
	}
	end := api.Endpoint{Node: name, Path: path}
	for _, address := range node.Status.Addresses {
		if address.Type == corev1.NodeExternalIP {
			end.Hosts = append(end.Hosts, address.Address)
		}
	}
	return end, nil
}

// closeTransfer ends a volume's transfer for good, if it has one.
func (m *move) closeTransfer(ctx context.Context, v *api.MovedVolume) error {
	t, err := m.transfer(ctx, v)
	if t != nil && err == nil {
		_, err = m.changeTransfer(ctx, t, func(spec *api.TransferSpec) { spec.Closed = true })
	}
	return err
}

func (m *move) failPass(failure *api.SideStatus) api.Step {
	return m.abort(api.Abort{Phase: api.Failed, Message: "the copy failed: " + failure.Message, KeepCopy: mustKeep(*failure)})
}

// mustKeep reports whether a failure means that the destination may hold
// someone else's data, or all that is left of a source that is failing.
func mustKeep(report api.SideStatus) bool {
	return slices.Contains([]string{transfer.ReasonNotEmpty, transfer.ReasonOverlap, transfer.ReasonReplaced, transfer.ReasonUnreadable}, report.Reason)
}
