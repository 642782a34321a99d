package move

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/move/scope"
	"volume-mover/internal/objects"
	"volume-mover/internal/preflight"
	"volume-mover/internal/problem"
)

func scheduled(pods []corev1.Pod) []corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool { return pod.Spec.NodeName == "" })
}

func countReplaced(pods []corev1.Pod) (count int32) {
	for i := range pods {
		if facts.Replaced(&pods[i]) {
			count++
		}
	}
	return count
}

func (m *move) evictPod(ctx context.Context, pod *corev1.Pod) error {
	return evictPod(ctx, m.Move, pod)
}

func evictPod(ctx context.Context, m *scope.Move, pod *corev1.Pod) error {
	return objects.Evict(ctx, m.Core, pod, preflight.Deletes(m.VolumeMove, pod))
}

// returnPods binds waiting pods to a source that is cordoned or tainted, where the scheduler would
// not put them although their data is there. It waits while a pod is still on its way out, to be replaced.
func (m *move) returnPods(ctx context.Context) error {
	if !slices.ContainsFunc(m.Volumes(), func(v scope.Volume) bool { return v.Fences() && !v.SourceShared }) {
		return nil
	}
	return m.returnPodsTo(ctx, m.Status.SourceNode)
}

func (m *move) returnPodsTo(ctx context.Context, node string) error {
	source, err := m.API.Node(ctx, node)
	if source == nil || err != nil || !source.Spec.Unschedulable && len(source.Spec.Taints) == 0 {
		return err
	}
	pods, err := m.Pods(ctx)
	if err != nil {
		return err
	}
	toBind, settled := planReturn(source, pods, m.Status.Fence)
	for _, pod := range toBind {
		if err := m.API.BindPod(ctx, &pod, source.Name); err != nil {
			return err
		}
	}
	if settled {
		return nil
	}
	return problem.New(problem.ReturningPods, problem.Node(source.Name),
		"waiting to put the pods back on %s", source.Name).Wait()
}

// planReturn takes a source that is cordoned or tainted.
func planReturn(source *corev1.Node, pods []corev1.Pod, fence *api.Fence) (toBind []corev1.Pod, settled bool) {
	if !facts.NodeReady(source) { // the taints of its absence will go by themselves
		return nil, !source.Spec.Unschedulable
	}
	settled = fence == nil || len(pods) >= int(fence.Pods)
	for _, pod := range pods {
		if pod.DeletionTimestamp != nil {
			settled = false
		}
		if facts.KeptOut(&pod, source) {
			toBind = append(toBind, pod)
		}
	}
	return toBind, settled
}
