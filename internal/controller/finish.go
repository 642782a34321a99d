package controller

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"volume-mover/internal/api"
	"volume-mover/internal/preflight"
	"volume-mover/rebind"
)

// restartLimit is how long a move waits for its workload to be ready.
const restartLimit = 10 * time.Minute

// rebind swaps all the volumes or none, as far as others let it: once it has
// begun, it finishes every swap that it can before it reports one that it cannot.
func (m *move) rebind(ctx context.Context) (api.Step, error) {
	if err := m.checkBeforeSwap(ctx); err != nil {
		return stay, err
	}
	var obstacle error
	bound, err := m.everyVolume(func(v *api.MovedVolume) (bool, error) {
		done, err := m.rebinder.Swap(ctx, m.binding(v), rebind.Swap{
			NewVolume: v.NewVolume, Node: m.Spec.TargetNode,
			OldVolume: v.OldVolume, OldLabels: map[string]string{api.MoveLabel: m.Name},
		})
		if interfered(err) {
			obstacle = err
			return true, nil
		}
		return done, err
	})
	switch {
	case !bound:
		return stay, err
	case obstacle != nil:
		return stay, obstacle
	}
	return api.StepTidy, nil
}

func (m *move) checkBeforeSwap(ctx context.Context) error {
	for _, v := range m.Status.Volumes {
		if begun, err := m.volume(ctx, v.OldVolume); begun != nil || err != nil {
			return err
		}
	}
	held, err := m.everyVolume(func(v *api.MovedVolume) (bool, error) {
		if err := m.checkCopyKept(ctx, v); err != nil {
			return false, err
		}
		return m.rebinder.Fenced(ctx, m.binding(v), m.Status.Fence.Number)
	})
	if err == nil && !held {
		return fmt.Errorf("%w, so the source may hold newer data than the copy", rebind.ErrFenceLifted)
	}
	return err
}

// tidy removes the temporary claim and its volume, which shares the directory
// now in use. Only then does the reclaim policy come back.
func (m *move) tidy(ctx context.Context) (api.Step, error) {
	if err := m.checkClaims(ctx); err != nil {
		return stay, err
	}
	done, err := m.everyVolume(func(v *api.MovedVolume) (bool, error) {
		if err := m.closeTransfer(ctx, v); err != nil {
			return false, err
		}
		gone, err := m.forgetVolume(ctx, v.NewVolume)
		if err != nil {
			return false, err
		}
		if err := m.deleteHelperClaim(ctx, v); err != nil || !gone {
			return false, err
		}
		return true, m.rebinder.Unlock(ctx, m.binding(v))
	})
	if !done {
		return stay, err
	}
	return api.StepRestart, nil
}

// forgetVolume deletes a PersistentVolume but not its data, and reports whether it is gone.
func (m *move) forgetVolume(ctx context.Context, name string) (bool, error) {
	pv, err := m.volume(ctx, name)
	if pv == nil || err != nil {
		return err == nil, err
	}
	if err := m.setPolicy(ctx, pv, corev1.PersistentVolumeReclaimRetain); err != nil || pv.DeletionTimestamp != nil {
		return false, err
	}
	return false, client.IgnoreNotFound(m.core.CoreV1().PersistentVolumes().Delete(ctx, name, exactly(pv)))
}

func (m *move) deleteHelperClaim(ctx context.Context, v *api.MovedVolume) error {
	claim, err := m.helperClaim(ctx, v)
	if claim == nil || err != nil || claim.DeletionTimestamp != nil {
		return err
	}
	return client.IgnoreNotFound(m.core.CoreV1().PersistentVolumeClaims(api.Namespace).Delete(ctx, claim.Name, exactly(claim)))
}

// restart waits for the workload on the target, and records the downtime.
func (m *move) restart(ctx context.Context) (api.Step, error) {
	pods, err := m.pods(ctx)
	if err != nil {
		return stay, err
	}
	superseded, err := m.superseded(ctx)
	if err != nil {
		return stay, err
	}
	var ready []string
	var readyAt time.Time
	for _, pod := range scheduled(pods) {
		if since := preflight.PodReady(&pod); since != nil && pod.Spec.NodeName == m.Spec.TargetNode {
			if ready = append(ready, pod.Name); since.After(readyAt) {
				readyAt = since.Time
			}
		} else if pod.Spec.NodeName != m.Spec.TargetNode && !superseded { // placed from a stale cache, and stuck there
			if err := m.evictPod(ctx, &pod); err != nil && !apierrors.IsTooManyRequests(err) {
				return stay, err
			}
		}
	}
	switch fence := m.Status.Fence; {
	case len(ready) >= int(fence.Pods):
		m.Status.Downtime = &metav1.Duration{}
		if fence.Pods > 0 {
			// A pod's times are in whole seconds; ours is exact, unless we were away.
			m.Status.Downtime.Duration = max(0, min(time.Since(fence.StartedAt.Time), readyAt.Add(time.Second).Sub(fence.StartedAt.Time)))
		}
	case time.Since(m.Status.CommittedAt.Time) < restartLimit && m.DeletionTimestamp == nil && !superseded:
		return m.wait("waiting for the workload to be ready on %s", m.Spec.TargetNode)
	default:
		m.Status.Message = fmt.Sprintf("the data has moved, but only %d of %d pods are ready; see `kubectl -n %s get pods`",
			len(ready), fence.Pods, m.Spec.Namespace)
	}
	m.Status.Pods = ready
	m.setCondition(api.ConditionCleanedUp, false, "OldCopyKept", "")
	m.announce(ctx, corev1.EventTypeNormal, "Moved", "the volume is on "+m.Spec.TargetNode)
	return api.StepKeepOld, nil
}

// superseded reports whether the pods have stopped being this move's concern:
// a claim is gone, or a later move has its volume.
func (m *move) superseded(ctx context.Context) (bool, error) {
	ours, err := m.everyVolume(func(v *api.MovedVolume) (bool, error) {
		pv, err := m.volume(ctx, v.Volume)
		if pv == nil {
			return false, err
		}
		owner, _ := rebind.LockedBy(pv)
		return owner == "" && preflight.Directory(pv) == v.TargetPath && pv.Status.Phase == corev1.VolumeBound, nil
	})
	return !ours, err
}
