package move

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/move/route"
	"volume-mover/internal/move/scope"
	"volume-mover/internal/problem"
	"volume-mover/internal/rehearsal"
	"volume-mover/internal/text"
	"volume-mover/rebind"
)

func (m *move) fence(ctx context.Context) error {
	if err := m.checkDeadline(ctx, "fencing the volume"); err != nil {
		return err
	}
	if err := m.pauseOthers(ctx); err != nil {
		return err
	}
	if err := m.pin(ctx, beforeFence); err != nil {
		return err
	}
	err := m.EachFenced(ctx, func(ctx context.Context, v scope.Volume) error {
		lost, err := m.Rebinder().Fence(ctx, v.Binding(), m.Status.Fence.Number)
		if errors.Is(err, rebind.ErrFenceLifted) {
			return fenceLifted(v)
		}
		if lost || err != nil {
			return err
		}
		return problem.New(problem.AwaitingBinding, v.Object(), "waiting for claim %s to show as Lost", v.Claim).Wait()
	})
	if err != nil {
		return err
	}
	pods, err := m.Pods(ctx)
	if err != nil {
		return err
	}
	writers := &api.Writers{}
	for _, pod := range scheduled(pods) {
		writers.UIDs = append(writers.UIDs, pod.UID)
	}
	m.Status.Fence.Writers = writers
	return nil
}

func fenceLifted(v scope.Volume) error {
	return abandoned{problem.New(problem.FenceLifted, v.Object(), "%v", rebind.ErrFenceLifted)}
}

// checkDeadline gives up a cutover that has run past its limit.
func (m *move) checkDeadline(ctx context.Context, during string) error {
	fence := m.Status.Fence
	if fence.Idle {
		pods, err := m.Pods(ctx)
		if err != nil {
			return err
		}
		*fence = woken(*fence, pods, metav1.NowMicro())
	}
	_, limit := m.Limits()
	if fence.Idle || !m.way.attended() || time.Since(fence.StartedAt.Time) <= limit.Duration {
		return nil
	}
	return abandoned{problem.New(problem.CutoverTimedOut, problem.Move(m.Name),
		"the cutover ran past the limit of %s while %s", text.Duration(limit.Duration), during)}
}

// woken starts the clock of an idle fence once a pod waits.
// One that could not run before the fence loses nothing by it.
func woken(fence api.Fence, pods []corev1.Pod, now metav1.MicroTime) api.Fence {
	waiting := slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool {
		return pod.CreationTimestamp.Time.Before(fence.StartedAt.Truncate(time.Second))
	})
	if len(waiting) == 0 {
		return fence
	}
	fence.Idle = false
	fence.StartedAt = now
	fence.Pods = countReplaced(waiting)
	return fence
}

// mayWrite leaves out the pods that came too late to mount the claims. One that names its node gets there
// despite the fence, and would be made again as often as it was evicted.
func mayWrite(fence *api.Fence, pods []corev1.Pod) []corev1.Pod {
	return slices.DeleteFunc(scheduled(pods), func(pod corev1.Pod) bool {
		return fence.Writers != nil && !slices.Contains(fence.Writers.UIDs, pod.UID) && !facts.HasRun(&pod)
	})
}

// writers checks that the fence is up, and returns the pods that may still be writing.
func (m *move) writers(ctx context.Context) ([]corev1.Pod, error) {
	pods, err := m.Pods(ctx)
	if err != nil {
		return nil, err
	}
	err = m.EachFenced(ctx, func(ctx context.Context, v scope.Volume) error {
		held, err := m.Rebinder().Fenced(ctx, v.Binding(), m.Status.Fence.Number)
		if held || err != nil {
			return err
		}
		return fenceLifted(v)
	})
	if err != nil {
		return nil, err
	}
	return m.way.writers(ctx, mayWrite(m.Status.Fence, pods))
}

func (m *move) evict(ctx context.Context) error {
	if err := m.checkDeadline(ctx, "waiting for the pods to stop"); err != nil {
		return err
	}
	writers, err := m.writers(ctx)
	if len(writers) == 0 || err != nil {
		return err
	}
	for _, pod := range writers { // a Job that began just before the fence is left to finish
		if facts.JobOf(&pod) != "" && facts.HasStarted(&pod) {
			return awaitJob(&pod, "waiting for Job %s to finish")
		}
	}
	for _, pod := range writers {
		err := m.evictPod(ctx, &pod)
		if apierrors.IsTooManyRequests(err) {
			return rehearsal.EvictionBlocked(&pod, err.Error()).Wait()
		}
		if rehearsal.Denied(err) {
			return abandoned{rehearsal.EvictionDenied(&pod, err.Error())}
		}
		if err != nil {
			return err
		}
	}
	if stuck := m.way.stuck(writers); stuck != nil {
		return stuck.Wait()
	}
	first := writers[0]
	return problem.New(problem.PodStopping, problem.Pod(first.Namespace, first.Name),
		"waiting for pod %s to stop", first.Name).Wait()
}

// finalPass ends with the commit: the write of the step that follows it.
func (m *move) finalPass(ctx context.Context) error {
	if err := m.checkDeadline(ctx, "running the final pass"); err != nil {
		return err
	}
	if err := m.checkIdleFence(ctx); err != nil {
		return err
	}
	p, err := m.way.runPass(ctx, true)
	if verdict := judgeFinalPass(m.Status.Fence, p, err); verdict != nil {
		return verdict
	}
	writers, err := m.writers(ctx)
	if err != nil {
		return err
	}
	if p.running {
		return m.party.awaitFinalPass(p)
	}
	return m.commit(ctx, writers)
}

// nodesOfFence are those whose deletion fails the move during the final pass. Otherwise that is left to the deadline.
func (m *move) nodesOfFence() []string {
	if !m.Status.Fence.Idle {
		return nil
	}
	return m.way.nodes()
}

// checkIdleFence ends the waits of a fence that has no deadline.
func (m *move) checkIdleFence(ctx context.Context) error {
	if err := m.checkNodes(ctx, m.nodesOfFence()); err != nil || !m.Status.Fence.Idle {
		return err
	}
	return m.Each(ctx, func(ctx context.Context, v scope.Volume) error { return route.Source(v).CheckInTime(ctx) })
}

// judgeFinalPass returns what ends the cutover, or the move, given the pass and its error.
func judgeFinalPass(fence *api.Fence, p pass, err error) error {
	if failures := problem.In(err); failures.Reason() == problem.SourceChanged {
		return abandoned{&failures[0]}
	}
	// No deadline would end this wait, and the source could not be measured before.
	if err == nil && fence.Idle && p.waits.Reason() == problem.DiskFull {
		return problem.New(problem.SizeTooSmall, p.waits[0].Object, "the data does not fit in the new volume").
			WithRemedy("give a larger --size")
	}
	return err
}

// commit makes the last checks, once every copy is sealed.
func (m *move) commit(ctx context.Context, writers []corev1.Pod) error {
	for _, pod := range writers { // one that names its node gets there despite the fence, but should not start
		if facts.HasStarted(&pod) {
			return abandoned{problem.New(problem.FenceBreached, problem.Pod(pod.Namespace, pod.Name),
				"pod %s started despite the fence", pod.Name)}
		}
	}
	err := m.Each(ctx, func(ctx context.Context, v scope.Volume) error {
		if err := checkCopyKept(ctx, v); err != nil {
			return err
		}
		return m.rebindingOf(v).prepare(ctx)
	})
	if err != nil {
		return err
	}
	if err := m.awaitTarget(ctx); err != nil {
		return err
	}
	if err := m.party.agree(); err != nil {
		return err
	}
	m.journalCommit()
	return nil
}

func (m *move) journalCommit() {
	for _, v := range m.Volumes() {
		v.Tracked = v.Result != nil && v.Result.Tracked && !m.Receives()
	}
	m.Status.CommittedAt = new(metav1.Now())
}

// awaitTarget waits for the node of any new volume to be Ready.
func (m *move) awaitTarget(ctx context.Context) error {
	if !slices.ContainsFunc(m.Volumes(), func(v scope.Volume) bool { return v.Arrives() }) {
		return nil
	}
	target, err := m.API.Node(ctx, m.Spec.TargetNode)
	if err != nil || facts.NodeReady(target) {
		return err
	}
	return scope.NodeAway(m.Spec.TargetNode)
}
