package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/rebind"
)

const (
	// killLimit is how long past its grace period a pod is waited for. By then its node is away.
	killLimit = 30 * time.Second
	// returnLimit is how long after a cutover's deadline pods are put back on a cordoned source.
	returnLimit = 10 * time.Minute
)

func (m *move) unfence(ctx context.Context) (api.Step, error) {
	if back, err := m.giveBack(ctx); !back {
		return stay, err
	}
	m.announce(ctx, corev1.EventTypeWarning, "CutoverAbandoned", m.Status.Abandoned)
	m.Status.Fence = nil
	return api.StepCopy, nil
}

// giveBack lifts the fence, if there is one, and reports whether the workload
// has the source again.
func (m *move) giveBack(ctx context.Context) (bool, error) {
	fence := m.Status.Fence
	if fence == nil {
		return true, nil
	}
	if stopping, err := m.stoppingPod(ctx); err != nil || stopping != "" {
		m.Status.Message = fmt.Sprintf("waiting for pod %s to stop, before its replacement may start", stopping)
		return false, err
	}
	bound, err := m.everyVolume(func(v *api.MovedVolume) (bool, error) {
		before, err := recall[corev1.PersistentVolume](&v.VolumeBefore)
		if err := cmp.Or(err, m.releaseSource(ctx, v)); err != nil {
			return false, err
		}
		return m.rebinder.Unfence(ctx, m.binding(v), before)
	})
	if !bound {
		return false, err
	}
	if err := m.checkClaims(ctx); errors.Is(err, rebind.ErrClaimGone) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	settled, err := m.returnPods(ctx)
	if !settled {
		m.Status.Message = "waiting to put the pods back on " + m.Status.SourceNode
	}
	return err == nil && (settled || time.Since(fence.StartedAt.Time) > m.Spec.MaxDowntime.Duration+returnLimit), err
}

// stoppingPod names an evicted pod whose replacement exists already, as a
// Deployment's does. With the fence lifted, both would have the volume at once.
func (m *move) stoppingPod(ctx context.Context) (string, error) {
	pods, err := m.pods(ctx)
	for _, pod := range scheduled(pods) {
		owner := metav1.GetControllerOf(&pod)
		if pod.DeletionTimestamp != nil && time.Since(pod.DeletionTimestamp.Time) < killLimit && (owner == nil || owner.Kind != "StatefulSet") {
			return pod.Name, nil
		}
	}
	return "", err
}

// checkClaims returns rebind.ErrClaimGone unless every claim is the one that the move began with, or made.
func (m *move) checkClaims(ctx context.Context) error {
	for _, v := range m.Status.Volumes {
		claim, err := m.claim(ctx, m.Spec.Namespace, v.Claim)
		if err != nil {
			return err
		}
		if claim == nil || claim.UID != m.rebound(&v).ClaimUID || claim.DeletionTimestamp != nil {
			return fmt.Errorf("%w: %s/%s", rebind.ErrClaimGone, m.Spec.Namespace, v.Claim)
		}
	}
	return nil
}
