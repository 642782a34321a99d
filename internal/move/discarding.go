package move

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/move/destination"
	"volume-mover/internal/move/scope"
	"volume-mover/internal/problem"
)

// discarding is a revert that uses the old copies as they are. It runs no pass,
// and waits for nothing on its source, which may be dead.
type discarding struct{ *move }

func (d discarding) nodes() []string { return []string{d.Spec.TargetNode} }

func (discarding) attended() bool { return true }

func (discarding) readFrom(context.Context, scope.Volume) (string, error) { return "", nil }

func (discarding) checkSource(context.Context) error { return nil }

func (discarding) approach([]corev1.Pod, time.Time) error { return nil }

func (discarding) runPass(context.Context, bool) (pass, error) { return pass{}, nil }

// accept takes only copies that are whole. They are borrowed by now, so none can change any more.
func (d discarding) accept(ctx context.Context, target api.SurveyStatus) error {
	return d.Each(ctx, func(ctx context.Context, v scope.Volume) error {
		if err := d.recallPin(ctx, v); err != nil {
			return err
		}
		return checkWhole(ctx, v, target)
	})
}

// recallPin is for a cleanup. No agent looks at what is discarded, so it goes by the pin that the reverted move knew.
func (d discarding) recallPin(ctx context.Context, v scope.Volume) error {
	reverted, err := d.API.Move(ctx, d.Spec.Reverts)
	if reverted == nil || err != nil {
		return err
	}
	journal := reverted.Journal(v.Claim)
	if journal == nil || !v.Held() || journal.TargetPath != v.SourcePath {
		return nil
	}
	known := scope.Volume{MovedVolume: journal, Move: v.Move}
	_, err = known.Transfer(ctx) // a release that journalled no pins left them there
	v.SourcePin = known.PinOfCopy()
	return err
}

// checkWhole is for an old copy that goes back into use as it is.
func checkWhole(ctx context.Context, v scope.Volume, target api.SurveyStatus) error {
	kept, err := destination.Kept(ctx, v)
	if err != nil || !v.Arrives() {
		return err
	}
	if kept.Keeper == nil {
		return problem.New(problem.OldCopyUnknown, problem.Volume(v.NewVolume),
			"the move that left the old copy of claim %s was deleted, so it is not known to be whole", v.Claim)
	}
	state := kept.State()
	if state == api.OldCopyUnknown {
		state = kept.Inspected(target.Directory(v.Claim))
	}
	return kept.NotWhole(state).Err()
}

// replaced allows for pods of a dead node that have been replaced already, by pods that wait.
func (discarding) replaced(pods []corev1.Pod) int32 {
	waiting := slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool { return pod.Spec.NodeName != "" })
	return max(countReplaced(scheduled(pods)), countReplaced(waiting))
}

// writers leaves out the pods on a source that cannot answer, once they have been told to stop.
// A sender cannot: nothing would keep the workload from starting at the receiver's meanwhile.
func (d discarding) writers(ctx context.Context, pods []corev1.Pod) ([]corev1.Pod, error) {
	source, err := d.API.Node(ctx, d.Status.SourceNode)
	if err != nil || facts.NodeReady(source) || d.Sends() {
		return pods, err
	}
	var alive []corev1.Pod
	for _, pod := range pods {
		if pod.Spec.NodeName != d.Status.SourceNode {
			alive = append(alive, pod)
		} else if err := d.evictPod(ctx, &pod); err != nil {
			return nil, err
		}
	}
	return alive, nil
}

func (d discarding) stuck(pods []corev1.Pod) *problem.Problem {
	return stuckOnDeadNode(pods, d.Status.SourceNode, time.Now())
}

func stuckOnDeadNode(pods []corev1.Pod, node string, now time.Time) *problem.Problem {
	for _, pod := range pods {
		if pod.Spec.NodeName == node && pod.DeletionTimestamp != nil && now.After(pod.DeletionTimestamp.Time) {
			return problem.New(problem.PodOnDeadNode, problem.Pod(pod.Namespace, pod.Name),
				"pod %s cannot be seen to stop on %s", pod.Name, node).
				WithRemedy("once that machine is off, delete its Node, "+
					"or run `kubectl taint node %s %s=nodeshutdown:NoExecute`",
					node, corev1.TaintNodeOutOfService)
		}
	}
	return nil
}
