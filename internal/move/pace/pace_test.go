package pace

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/problem"
)

var now = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func seconds(n float64) metav1.Duration {
	return metav1.Duration{Duration: time.Duration(n * float64(time.Second))}
}

func reasonOf(p *problem.Problem) problem.Reason {
	if p == nil {
		return ""
	}
	return p.Reason
}

func TestPassesRepeatUntilTheyStopGettingShorter(t *testing.T) {
	for _, c := range []struct {
		round      int64
		last, took float64
		want       bool
	}{
		{1, 0, 600, false},
		{1, 0, 0.2, true},
		{2, 600, 40, false},
		{3, 40, 38, true},
		{3, 40, 70, true},
		{manyPasses, 40, 10, true},
	} {
		passes := api.Passes{Round: c.round, Ended: c.round - 1, Last: seconds(c.last)}
		if got := Converged(passes, seconds(c.took).Duration); got != c.want {
			t.Errorf("%+v: converged is %v", c, got)
		}
	}
}

func TestWhatHoldsACutoverBack(t *testing.T) {
	for _, c := range []struct {
		reason problem.Reason
		words  string
		change func(*api.VolumeMove)
	}{
		{"", "", func(*api.VolumeMove) {}},
		{problem.AwaitingCutover, "kept fresh", func(m *api.VolumeMove) { m.Spec.Cutover = api.CutoverManual }},
		{problem.FinalPassTooLong,
			"about 6m40s, over", func(m *api.VolumeMove) { m.Status.Passes.Last = seconds(400) }},
		{problem.FinalPassTooLong, "about 17m14s, over", func(m *api.VolumeMove) {
			m.Spec.Verify = api.VerifyFull
			m.Status.Progress.TotalBytes = 100 << 30
		}},
		{problem.FenceLifted, "lifted, so the workload", func(m *api.VolumeMove) {
			m.Status.Abandoned = "lifted"
			m.Status.AbandonedReason = problem.FenceLifted
		}},
	} {
		m := &api.VolumeMove{}
		m.Spec.MaxDowntime = seconds(300)
		m.Status.Passes.Last = seconds(10)
		c.change(m)
		got := Hold(m, time.Now())
		if reasonOf(got) != c.reason || got != nil && !strings.Contains(got.Error(), c.words) {
			t.Errorf("wanted %s with %q, got %v", c.reason, c.words, got)
		}
		m.Spec.CutoverRequests++
		if Hold(m, time.Now()) != nil {
			t.Errorf("a request did not overrule %s", c.reason)
		}
	}
}

func TestACutoverThatIsAskedForStillWaitsForItsWindowAndItsTurn(t *testing.T) {
	m := &api.VolumeMove{}
	m.Spec.CutoverRequests = 1
	m.Spec.AwaitTurn = true
	m.Status.Passes.Last = seconds(100)
	now := time.Date(2027, 1, 2, 3, 0, 0, 0, time.UTC)
	for window, want := range map[string]problem.Reason{
		"02:00-03:02 UTC": problem.AwaitingTurn,
		"02:00-03:01 UTC": problem.OutsideWindow,
		"03:00-03:01 UTC": problem.WindowTooShort,
		"tonight":         problem.WindowInvalid,
	} {
		m.Spec.CutoverWindow = window
		if got := Hold(m, now); reasonOf(got) != want {
			t.Errorf("with %q, it waits for %v", window, got)
		}
	}
}

func TestAFarTargetIsExpectedToTakeLonger(t *testing.T) {
	m := &api.VolumeMove{}
	m.Status.Passes = api.Passes{Last: seconds(1), PodStart: seconds(4)}
	near := ExpectedDowntime(m)
	m.Status.Passes.TargetRoundTrip = seconds(0.25)
	if far := ExpectedDowntime(m); near != 7*time.Second || far != 9500*time.Millisecond {
		t.Errorf("%s is expected nearby, and %s far away", near, far)
	}
}

// crowd is moves from a to b, in the order of their names.
func crowd(count int, status api.VolumeMoveStatus) []api.VolumeMove {
	moves := make([]api.VolumeMove, count)
	for i := range moves {
		moves[i].Name = fmt.Sprintf("m%03d", i)
		moves[i].Spec.TargetNode = "b"
		moves[i].Spec.MaxDowntime = seconds(300)
		moves[i].Status = *status.DeepCopy()
		moves[i].Status.SourceNode = "a"
		moves[i].Status.Volumes = make([]api.MovedVolume, 1)
	}
	return moves
}

func TestRefreshesAreSpreadHoweverManyWait(t *testing.T) {
	const span = 20 * time.Minute
	passes := api.Passes{Round: 1, Ended: 1, EndedAt: &metav1.Time{Time: now}}
	for _, count := range []int{1, 5, 40, 100} {
		moves := crowd(count, api.VolumeMoveStatus{Phase: api.Ready, Passes: passes})
		refreshes := make([]int, count)
		for at := now; at.Before(now.Add(span)); at = at.Add(refreshGap) {
			atOnce := 0
			for i := range moves {
				if RefreshDue(&moves[i], moves, at) {
					moves[i].Status.Passes.EndedAt.Time = at
					refreshes[i]++
					atOnce++
				}
			}
			if count > 12 && atOnce > 1 {
				t.Fatalf("%d of %d moves are refreshed at once", atOnce, count)
			}
		}
		cycle := max(refreshEvery+refreshGap, time.Duration(count)*refreshGap)
		if least := slices.Min(refreshes); least < int(span/cycle)-1 {
			t.Errorf("one of %d moves was refreshed only %d times", count, least)
		}
	}
}

func TestAStaleCopyGetsAPassBeforeItsCutover(t *testing.T) {
	for name, c := range map[string]struct {
		age, last float64
		round     int64
		want      bool
	}{
		"fresh":                     {40, 1, 1, false},
		"old":                       {100, 1, 1, true},
		"young for its slow passes": {100, 80, 1, false},
		"with a pass in the queue":  {100, 1, 2, false},
	} {
		endedAt := metav1.NewTime(now.Add(-seconds(c.age).Duration))
		passes := api.Passes{Round: c.round, Ended: 1, EndedAt: &endedAt, Last: seconds(c.last)}
		if got := Stale(passes, now); got != c.want {
			t.Errorf("%s: stale is %t", name, got)
		}
	}
}

func TestMovesTakeTurnsAtAProvisioner(t *testing.T) {
	moves := crowd(30, api.VolumeMoveStatus{Step: api.StepLock, Reason: problem.Queued})
	moves[28].Status = api.VolumeMoveStatus{Step: api.StepProvision}
	moves[27].Status = api.VolumeMoveStatus{Step: api.StepMeasure}
	moves[26].Status = api.VolumeMoveStatus{Step: api.StepCopy, Reason: problem.AwaitingAgent}
	moves[25].Status = api.VolumeMoveStatus{Step: api.StepMeasure, Since: new(metav1.NewTime(now.Add(-time.Hour)))}
	moves[24].Status = api.VolumeMoveStatus{Step: api.StepProvision, Reason: problem.Auditing}
	moves[29].Spec.TargetNode = "c"
	for i := range moves {
		queued := i >= provisionsAtOnce-3 && i < 29
		if got := QueuedToProvision(&moves[i], moves, now); (got != nil) != queued {
			t.Errorf("move %d: %v", i, got)
		}
	}
}

func TestAWorkloadThatGoesBackDoesNotQueue(t *testing.T) {
	for _, step := range []api.Step{api.StepLock, api.StepCopy} {
		status := api.VolumeMoveStatus{Step: step, Reason: problem.Queued, Passes: api.Passes{Converged: true}}
		moves := crowd(30, status)
		last := &moves[29]
		for _, discards := range []bool{false, true} {
			last.Spec.DiscardNewWrites = discards
			queued := QueuedToProvision(last, moves, now) != nil ||
				QueuedToCutOver(last, []string{"b"}, moves, now) != nil
			if queued == discards {
				t.Errorf("at %s, with discarding %t, whether it queues: %t", step, discards, queued)
			}
		}
	}
}

func TestInstancesOfOneDatabaseCutOverInTurn(t *testing.T) {
	of := func(name string) []api.Pause {
		return []api.Pause{{Controller: api.CloudNativePG, Object: problem.Object{Name: name}}}
	}
	moves := crowd(2, api.VolumeMoveStatus{Step: api.StepRestart, Fence: &api.Fence{}, Pauses: of("pg")})
	if QueuedAtOperator(&moves[1], of("pg"), moves) == nil || QueuedAtOperator(&moves[1], of("other"), moves) != nil {
		t.Error("it should wait for its own database, and for no other")
	}
	moves[1].Spec.Reverts = moves[0].Name
	if queued := QueuedAtOperator(&moves[1], of("pg"), moves); queued != nil {
		t.Errorf("a revert waits for the move that waits for it: %v", queued)
	}
}

func TestCleanupsTakeTurns(t *testing.T) {
	moves := crowd(30, api.VolumeMoveStatus{Phase: api.Succeeded, Step: api.StepDeleteOld})
	moves[0].Status.CleanupSince = new(metav1.NewTime(now.Add(-time.Hour)))
	moves[29].Status.Volumes = []api.MovedVolume{{OldCopy: api.OldCopyErasing}}
	for i := range moves {
		queued := i >= cleanupsAtOnce && i < 29
		if got := QueuedToCleanUp(&moves[i], moves, now); (got != nil) != queued {
			t.Errorf("move %d: %v", i, got)
		}
	}
}

func TestMovesTakeTurnsAtTheirRehearsal(t *testing.T) {
	status := api.VolumeMoveStatus{Step: api.StepCopy, Reason: problem.AwaitingAgent}
	status.Passes.Converged = true
	moves := crowd(30, status)
	moves[0].Spec.Cutover = api.CutoverManual
	moves[1].Status.Reason = problem.JobRunning
	moves[2].Status.Since = new(metav1.NewTime(now.Add(-time.Hour)))
	for i := range moves {
		queued := i >= cutoversAtOnce+3
		if got := QueuedToCutOver(&moves[i], []string{"b"}, moves, now); (got != nil) != queued {
			t.Errorf("move %d: %v", i, got)
		}
	}
}

func TestOnlyCutoversThatAreGettingOnHoldOthersUp(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*api.VolumeMove)
		nodes  []string
		want   problem.Reason
	}{
		"busy source":      {func(*api.VolumeMove) {}, []string{"a", "c"}, problem.Queued},
		"busy target":      {func(*api.VolumeMove) {}, []string{"c", "b"}, problem.Queued},
		"other nodes":      {func(*api.VolumeMove) {}, []string{"c", "d"}, ""},
		"idle":             {func(m *api.VolumeMove) { m.Status.Fence.Idle = true }, []string{"a"}, ""},
		"going back":       {func(m *api.VolumeMove) { m.Status.Step = api.StepGoBack }, []string{"a"}, ""},
		"waiting for pods": {func(m *api.VolumeMove) { m.Status.Step = api.StepRestart }, []string{"a"}, ""},
		"stuck":            {func(m *api.VolumeMove) { m.Spec.MaxDowntime = seconds(1) }, []string{"a"}, ""},
	} {
		fence := &api.Fence{StartedAt: metav1.NewMicroTime(now.Add(-time.Minute))}
		moves := crowd(cutoversAtOnce, api.VolumeMoveStatus{Phase: api.CuttingOver, Step: api.StepEvict, Fence: fence})
		c.change(&moves[0])
		next := &api.VolumeMove{Status: api.VolumeMoveStatus{Volumes: make([]api.MovedVolume, 1)}}
		if got := QueuedToCutOver(next, c.nodes, moves, now); reasonOf(got) != c.want {
			t.Errorf("%s: %v", name, got)
		}
	}
}

func TestOnlyACopyThatHasAgedGetsOneMorePass(t *testing.T) {
	for name, c := range map[string]struct {
		age, last float64
		round     int64
		want      bool
	}{
		"just made":                 {2, 1, 1, false},
		"from the last refresh":     {20, 1, 1, true},
		"young for its slow passes": {20, 80, 1, false},
		"with a pass in the queue":  {20, 1, 2, false},
	} {
		endedAt := metav1.NewTime(now.Add(-seconds(c.age).Duration))
		passes := api.Passes{Round: c.round, Ended: 1, EndedAt: &endedAt, Last: seconds(c.last)}
		if got := Aged(passes, now); got != c.want {
			t.Errorf("%s: aged is %t", name, got)
		}
	}
}

func TestAPodsStartIsTimedFromItsLastContainer(t *testing.T) {
	pod := func(ready float64, started ...float64) (pod corev1.Pod) {
		at := func(offset float64) metav1.Time { return metav1.NewTime(now.Add(seconds(offset).Duration)) }
		pod.Spec.Containers = []corev1.Container{{ReadinessProbe: &corev1.Probe{}}}
		pod.Status.Conditions = []corev1.PodCondition{
			{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: at(ready)},
		}
		for _, offset := range started {
			state := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: at(offset)}}
			pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{State: state})
		}
		return pod
	}
	flapped := pod(86400, 0)
	if got := PodStart([]corev1.Pod{pod(5, 0), pod(100, 0, 88), flapped, {}}); got != 12*time.Second {
		t.Errorf("they take %s", got)
	}
}
