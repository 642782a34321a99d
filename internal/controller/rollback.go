package controller

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/preflight"
)

// rollBack gives the source back to the workload. It needs neither node.
func (m *move) rollBack(ctx context.Context) (api.Step, error) {
	if back, err := m.giveBack(ctx); !back {
		return stay, err
	}
	abort := m.Status.Abort
	_, err := m.everyVolume(func(v *api.MovedVolume) (bool, error) {
		if err := m.closeTransfer(ctx, v); err != nil {
			return false, err
		}
		return true, m.rebinder.Unlock(ctx, m.binding(v))
	})
	if err != nil {
		return stay, err
	}
	if abort.KeepCopy {
		kept, err := m.describeKept(ctx)
		if err != nil {
			return stay, err
		}
		abort.Message += "; nothing was deleted, so look at " + kept
	}
	m.Status.Phase, m.Status.Message, m.Status.Fence = abort.Phase, abort.Message, nil
	m.announce(ctx, corev1.EventTypeWarning, "Move"+string(abort.Phase), abort.Message)
	m.setCondition(api.ConditionCleanedUp, false, "DeletingCopy", "")
	return api.StepDeleteNew, nil
}

func (m *move) describeKept(ctx context.Context) (string, error) {
	var kept, sources []string
	for _, v := range m.Status.Volumes {
		sources = append(sources, strconv.Quote(v.SourcePath))
		for _, name := range []string{v.Volume, v.OldVolume, v.NewVolume} {
			pv, err := m.volume(ctx, name)
			if err != nil {
				return "", err
			}
			if pv != nil {
				kept = append(kept, name)
			}
		}
	}
	return fmt.Sprintf("the source, %s on %s, and at `kubectl get pv %s`", strings.Join(sources, " and "), m.Status.SourceNode, strings.Join(kept, " ")), nil
}

// deleteNew removes what an undone move made on the target. It waits for a
// target that is away, while the workload runs on the source.
func (m *move) deleteNew(ctx context.Context) (api.Step, error) {
	target, err := m.node(ctx, m.Spec.TargetNode)
	if err != nil {
		return stay, err
	}
	if target != nil && !preflight.NodeReady(target) && len(m.Status.Volumes) > 0 {
		m.setCondition(api.ConditionCleanedUp, false, api.ReasonNodeAway, "the partial copy is deleted once "+target.Name+" is back")
		return stay, nil
	}
	done, err := m.everyVolume(func(v *api.MovedVolume) (bool, error) { return m.deleteNewVolume(ctx, v, target) })
	if !done {
		return stay, err
	}
	m.Status.Message = m.Status.Abort.Message
	m.setCondition(api.ConditionCleanedUp, true, "Done", "")
	return api.StepDone, nil
}

func (m *move) deleteNewVolume(ctx context.Context, v *api.MovedVolume, target *corev1.Node) (bool, error) {
	claim, err := m.helperClaim(ctx, v)
	switch {
	case err != nil:
		return false, err
	case claim == nil:
	case claim.Spec.VolumeName != v.NewVolume: // journal it first: the claim is all that leads to it
		v.NewVolume = claim.Spec.VolumeName
		return false, nil
	case v.NewVolume == "" && target != nil && !overdue(claim, target): // or a late volume would be left behind
		return false, nil
	}
	t, err := m.transfer(ctx, v)
	if err != nil || t != nil && target != nil && !t.Status.Destination.Released {
		return false, err
	}
	pv, err := m.volume(ctx, v.NewVolume)
	if err != nil {
		return false, err
	}
	source, err := m.node(ctx, m.Status.SourceNode)
	if err != nil {
		return false, err
	}
	keep := m.Status.Abort.KeepCopy || source == nil || pv != nil && m.predates(pv) ||
		t != nil && (mustKeep(t.Status.Source) || mustKeep(t.Status.Destination))
	switch {
	case pv == nil:
	case keep:
		err = m.setPolicy(ctx, pv, corev1.PersistentVolumeReclaimRetain)
	case target == nil:
		_, err = m.forgetVolume(ctx, pv.Name)
	default:
		err = m.setPolicy(ctx, pv, corev1.PersistentVolumeReclaimDelete)
	}
	if err != nil {
		return false, err
	}
	if err := m.deleteHelperClaim(ctx, v); err != nil || claim != nil || pv != nil && !keep {
		return false, err
	}
	return m.retireTransfer(ctx, t, api.Destination, !keep && target != nil)
}

// retireTransfer deletes a transfer, and with it the agents' checkpoints. With
// erase, an agent first confirms that its directory is gone, since some
// provisioners report success without deleting anything.
func (m *move) retireTransfer(ctx context.Context, t *api.Transfer, side api.Side, erase bool) (bool, error) {
	if t == nil {
		return true, nil
	}
	if report := t.Report(side); erase && report.Pin != "" && !report.Erased {
		if t.Spec.Erase == side && report.Message != "" {
			m.setCondition(api.ConditionCleanedUp, false, api.ReasonEraseFailed, report.Message)
		}
		_, err := m.changeTransfer(ctx, t, func(spec *api.TransferSpec) { spec.Erase = side })
		return false, err
	}
	return false, m.mover.Transfers.Delete(ctx, t.Name, exactly(t))
}
