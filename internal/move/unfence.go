package move

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/move/route"
	"volume-mover/internal/move/scope"
	"volume-mover/internal/problem"
)

const (
	// killLimit is how long past its grace period a pod is waited for. By then its node is away.
	killLimit = 30 * time.Second
	// returnLimit is how long after a cutover's deadline pods are put back on a cordoned source.
	returnLimit = 10 * time.Minute
)

func (m *move) unfence(ctx context.Context) error {
	if err := m.giveBack(ctx); err != nil {
		return err
	}
	m.Status.Fence = nil
	return nil
}

// giveBack lifts the fence, if there is one, from the claims that have not moved,
// and waits until the workload has the source again.
func (m *move) giveBack(ctx context.Context) error {
	fence := m.Status.Fence
	if fence == nil {
		return nil
	}
	pods, err := m.Pods(ctx)
	if err != nil {
		return err
	}
	if err := m.unpin(ctx, pods); err != nil {
		return err
	}
	if stopping := stoppingPod(pods, time.Now()); stopping != nil {
		return stopping.Wait()
	}
	if err := m.EachFenced(ctx, liftFence); err != nil {
		return err
	}
	if err := m.resumeAll(ctx); err != nil {
		return err
	}
	// With a claim that is gone, or on the target, the pods cannot run on the source.
	err = m.EachFenced(ctx, checkClaim)
	if len(problem.In(err)) > 0 || slices.ContainsFunc(m.Volumes(), hasMoved) {
		return nil
	}
	if err != nil {
		return err
	}
	err = m.returnPods(ctx)
	if time.Since(fence.StartedAt.Time) > m.Spec.MaxDowntime.Duration+returnLimit {
		return problem.IgnoreWait(err)
	}
	return err
}

func hasMoved(v scope.Volume) bool { return v.OldCopy != "" }

// stoppingPod tells of an evicted pod whose replacement exists already, as a
// Deployment's does. With the fence lifted, both would have the volume at once.
func stoppingPod(pods []corev1.Pod, now time.Time) *problem.Problem {
	for _, pod := range scheduled(pods) {
		owner := metav1.GetControllerOf(&pod)
		stopping := pod.DeletionTimestamp != nil && now.Sub(pod.DeletionTimestamp.Time) < killLimit
		if stopping && (owner == nil || owner.Kind != "StatefulSet") {
			return problem.New(problem.PodStopping, problem.Pod(pod.Namespace, pod.Name),
				"waiting for pod %s to stop, before its replacement may start", pod.Name)
		}
	}
	return nil
}

func liftFence(ctx context.Context, v scope.Volume) error {
	if hasMoved(v) {
		return nil
	}
	if err := route.Source(v).Release(ctx); err != nil {
		return err
	}
	// A volume that was deleted is made again from this, which is older than any affinity that the move has added.
	before, err := v.Before()
	if err != nil {
		return err
	}
	if _, err := tie(ctx, v, before); err != nil {
		return err
	}
	// One that someone else has made again may lack it too.
	if err := tieToSource(ctx, v); err != nil {
		return err
	}
	bound, err := v.Move.Rebinder().Unfence(ctx, v.Binding(), before)
	if bound || err != nil {
		return err
	}
	return awaitBinding(ctx, v, "its source again")
}
