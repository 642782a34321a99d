// Package pace decides when a move runs a pass, and when it cuts over. It is pure.
package pace

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/problem"
	"volume-mover/internal/text"
	"volume-mover/internal/window"
)

const (
	// A pass that is this short, or not this much shorter than the one before,
	// is as good as passes will get.
	shortPass  = time.Second
	shrinkage  = 0.8
	manyPasses = 10
	// auditRate is a low guess, in bytes a second, at how fast a volume is read whole.
	auditRate = 100 << 20
	// cutoverTime is what the cluster takes to stop a pod that goes at once, to rebind, and to start a container.
	cutoverTime = 2 * time.Second
	// targetCalls is how many round trips to the API server the target's agent and kubelet make meanwhile, in a row.
	targetCalls = 10
	// longestStart tells a slow start from a pod that was unready for a while, long after it.
	longestStart = 10 * time.Minute
)

// Converged reports whether another pass would make the final one no shorter.
func Converged(passes api.Passes, took time.Duration) bool {
	if passes.Converged || took < shortPass || passes.Round >= manyPasses {
		return true
	}
	return passes.Ended > 0 && took.Seconds() > shrinkage*passes.Last.Seconds()
}

func finalPass(m *api.VolumeMove) time.Duration {
	expected := m.Status.Passes.Last.Duration
	if m.Spec.Verify == api.VerifyFull {
		expected += time.Duration(float64(m.Status.Progress.TotalBytes) / auditRate * float64(time.Second))
	}
	return expected
}

// ExpectedDowntime is that of a cutover now. It cannot know what the pods will write as they stop.
func ExpectedDowntime(m *api.VolumeMove) time.Duration {
	passes := m.Status.Passes
	return finalPass(m) + cutoverTime + targetCalls*passes.TargetRoundTrip.Duration + passes.PodStart.Duration
}

// PodStart is the longest that any of the pods took to be ready, once its containers had started.
// One with no probe is ready at once, whatever its times, which are in whole seconds, say.
func PodStart(pods []corev1.Pod) (longest time.Duration) {
	for i := range pods {
		ready := facts.PodReady(&pods[i])
		if ready == nil || !slices.ContainsFunc(pods[i].Spec.Containers, isProbed) {
			continue
		}
		took := longestStart
		for _, container := range pods[i].Status.ContainerStatuses {
			if running := container.State.Running; running != nil {
				took = min(took, ready.Sub(running.StartedAt.Time))
			}
		}
		if took < longestStart {
			longest = max(longest, took)
		}
	}
	return longest
}

func isProbed(c corev1.Container) bool { return c.ReadinessProbe != nil || c.StartupProbe != nil }

// Hold says why a converged move does not cut over now, or returns nil.
// One that has been asked to still waits for its window and its turn.
func Hold(m *api.VolumeMove, now time.Time) *problem.Problem {
	if hold := awaitsRequest(m); hold != nil {
		return hold
	}
	if hold := awaitsWindow(m, now); hold != nil {
		return hold
	}
	// This comes last, since a turn is given only to a move that waits for nothing else.
	if m.Spec.AwaitTurn {
		return problem.New(problem.AwaitingTurn, problem.Move(m.Name), "the copy is kept fresh until its turn comes")
	}
	return nil
}

func awaitsWindow(m *api.VolumeMove, now time.Time) *problem.Problem {
	object := problem.Move(m.Name)
	change := "`mover-ctl transfer set " + m.Name + " --cutover-window any`"
	allowed, err := window.Parse(m.Spec.CutoverWindow)
	if err != nil {
		return problem.New(problem.WindowInvalid, object, "%v", err)
	}
	takes := ExpectedDowntime(m)
	switch start, found := allowed.Next(now, takes); {
	case !found:
		return problem.New(problem.WindowTooShort, object, "the cutover would take about %s, and never fits in %q",
			text.Duration(takes), m.Spec.CutoverWindow).WithRemedy("give a longer one, or lift it with %s", change)
	case start.After(now):
		return problem.New(problem.OutsideWindow, object, "the copy is kept fresh until its window opens, on %s",
			start.Format("Mon 2 Jan at 15:04 MST")).WithRemedy("to lift the window, run %s", change)
	}
	return nil
}

func awaitsRequest(m *api.VolumeMove) *problem.Problem {
	command := fmt.Sprintf("`mover-ctl transfer cutover %s`", m.Name)
	object := problem.Move(m.Name)
	limit := m.Spec.MaxDowntime.Duration
	switch {
	case m.Spec.CutoverRequests > m.Status.CutoverRequests:
		return nil
	case len(m.Status.Refusals) > 0:
		first := m.Status.Refusals[0]
		return problem.New(first.Reason, first.Object,
			"the cutover was refused, and nothing was stopped: %s", m.Status.Abandoned).
			WithRemedy("then try again with %s", command)
	case m.Status.Abandoned != "":
		return problem.New(cmp.Or(m.Status.AbandonedReason, problem.EarlierRelease), object,
			"%s, so the workload is back on %s", m.Status.Abandoned, m.Status.SourceNode).
			WithRemedy("try again with %s", command)
	case m.Spec.Cutover == api.CutoverManual:
		return problem.New(problem.AwaitingCutover, object, "the copy is kept fresh until you run %s", command)
	case finalPass(m) > limit:
		return problem.New(problem.FinalPassTooLong, object,
			"the final pass would take about %s, over the limit of %s",
			text.Duration(finalPass(m)), text.Duration(limit)).
			WithRemedy("wait for a quieter time, or add --max-downtime to %s", command)
	}
	return nil
}
