package move

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"volume-mover/internal/api"
	"volume-mover/internal/problem"
	"volume-mover/test/harness"
)

func TestHowLongAMoveWaitsForItsWorkload(t *testing.T) {
	const ran = "fence: {pods: 1, running: 1}"
	const gaveUp = `, net: {givenUpAt: "2026-01-01T12:10:00Z"}`
	for _, c := range []struct {
		name, spec, status string
		minutes            int
		back               roll
		superseded         bool
		want               restartVerdict
	}{
		{name: "ready", status: ran, back: roll{wanted: 1, ready: []string{"app"}}, want: workloadBack},
		{name: "scaled to zero", status: ran, minutes: 6, want: workloadBack},
		{name: "in time", status: ran, minutes: 4, back: roll{wanted: 1}, want: workloadAwaited},
		{name: "never started", status: ran, minutes: 5, back: roll{wanted: 1}, want: workloadNeverStarted},
		{name: "a late rebind", status: ran + `, reboundAt: "2026-01-01T12:20:00Z"`, minutes: 24, back: roll{wanted: 1},
			want: workloadAwaited},
		{name: "slow", status: ran + ", started: true", minutes: 9, back: roll{wanted: 1}, want: workloadAwaited},
		{name: "crashing", status: ran + ", started: true", minutes: 10, back: roll{wanted: 1}, want: workloadDown},
		{name: "it never ran", status: "fence: {pods: 1}", minutes: 10, back: roll{wanted: 1}, want: workloadDown},
		{name: "a discard", spec: "discardNewWrites: true", status: ran, minutes: 6, back: roll{wanted: 1},
			want: workloadAwaited},
		{name: "superseded", status: ran, minutes: 6, back: roll{wanted: 1}, superseded: true, want: workloadDown},
		{name: "after the net", status: ran + gaveUp, minutes: 19, back: roll{wanted: 1}, want: workloadAwaited},
		{name: "long after it", status: ran + gaveUp, minutes: 20, back: roll{wanted: 1}, want: workloadDown},
	} {
		m := harness.Parse[*api.VolumeMove](t,
			"{spec: {startTimeout: 5m, "+c.spec+`}, status: {committedAt: "2026-01-01T12:00:00Z", `+c.status+"}}")
		now := noon.Add(time.Duration(c.minutes) * time.Minute)
		if got := judgeRestart(m, c.back, c.superseded, now); got != c.want {
			t.Errorf("%s: the verdict is %d, not %d", c.name, got, c.want)
		}
	}
}

func TestAMoveIsOverdueOnlyWhereNothingElseWouldEndItsOutage(t *testing.T) {
	const old = `since: "2026-01-01T11:54:00Z", `
	for status, want := range map[string]bool{
		old + "fence: {}, step: Rebind":                          true,
		old + "fence: {}, step: Unfence":                         true,
		old + "fence: {}, step: Tidy, reason: CannotPause":       true,
		old + "fence: {}, step: Tidy, reason: AwaitingDeletion":  false,
		old + "fence: {}, step: Restart":                         false,
		old + "fence: {idle: true}, step: Rebind":                false,
		old + "step: RollBack":                                   false,
		`since: "2026-01-01T11:56:00Z", fence: {}, step: Rebind`: false,
	} {
		m := harness.Parse[*api.VolumeMove](t, "{spec: {startTimeout: 5m}, status: {"+status+"}}")
		if overdue(m, noon) != want {
			t.Errorf("%s: whether it is overdue should be %t", status, want)
		}
	}
}

func TestOnlyAProcessThatBeganCountsAsAStart(t *testing.T) {
	const began = `{terminated: {startedAt: "2026-01-01T12:00:00Z"}}`
	for status, want := range map[string]bool{
		"": false,
		"containerStatuses: [{state: {waiting: {}}}]":                                         false,
		"containerStatuses: [{state: {terminated: {reason: ContainerStatusUnknown}}}]":        false,
		`containerStatuses: [{lastState: {terminated: {startedAt: "1970-01-01T00:00:00Z"}}}]`: false,
		"containerStatuses: [{state: {running: {}}}]":                                         true,
		"containerStatuses: [{state: {waiting: {}}, lastState: " + began + "}]":               true,
		"initContainerStatuses: [{state: " + began + "}]":                                     true,
	} {
		pods := []corev1.Pod{*harness.Parse[*corev1.Pod](t, "{spec: {nodeName: b}, status: {"+status+"}}")}
		move := harness.Parse[*api.VolumeMove](t, "{spec: {targetNode: b}}")
		if takeRoll(move, pods).started != want || (firstToRun(pods) != nil) != want {
			t.Errorf("%s should give %t", status, want)
		}
	}
}

func TestAPodThatCameAfterTheFenceIsNoWriter(t *testing.T) {
	withUID := func(pod *corev1.Pod) { pod.UID = types.UID(pod.Name) }
	running := func(pod *corev1.Pod) {
		pod.Status = harness.Parse[*corev1.Pod](t, "status: {containerStatuses: [{state: {running: {}}}]}").Status
	}
	pods := []corev1.Pod{
		podOf("ReplicaSet", "before", "a", withUID),
		podOf("ReplicaSet", "after", "a", withUID),
		podOf("ReplicaSet", "breach", "a", withUID, running),
		podOf("ReplicaSet", "unplaced", "", withUID),
	}
	for fence, want := range map[string][]string{
		"writers: {uids: [before]}": {"before", "breach"},
		"writers: {}":               {"breach"},
		"number: 1":                 {"before", "after", "breach"}, // of a release that listed none
	} {
		if got := names(mayWrite(harness.Parse[*api.Fence](t, fence), pods)); !slices.Equal(got, want) {
			t.Errorf("%s gives %q", fence, got)
		}
	}
}

func TestOnlyAComparisonThatFindsNothingLetsClaimsGoBack(t *testing.T) {
	for status, want := range map[string]string{
		"":                                   "waits for Comparing",
		"source: {round: 1, state: Waiting}": "waits for Interrupted",
		"source: {round: 1, state: Failed}":  "CopyFailed",
		"destination: {round: 1, result: {differenceCount: 1}}": "NewVolumeUsed",
		"destination: {round: 1, result: {}}":                   "",
	} {
		comparison := harness.Parse[*api.Transfer](t, "{spec: {round: 1}, status: {"+status+"}}")
		err := judgeComparison(comparison, problem.Object{})
		got := string(problem.In(err).Reason())
		if problem.IsWait(err) {
			got = "waits for " + string(problem.Awaited(err).Reason())
		}
		if got != want {
			t.Errorf("%s gives %q, not %q", status, got, want)
		}
	}
}

func TestOnlyCtimesFromBeforeTheSealSaveAComparison(t *testing.T) {
	const early, late = `newestChange: "2026-01-01T11:59:59.500000Z"`, `newestChange: "2026-01-01T12:00:00.500000Z"`
	seal := harness.Parse[*api.PassResult](t, `verifiedAt: "2026-01-01T12:00:00.100000Z"`)
	for seen, want := range map[string]bool{
		"pin: p, place: {}, " + early:                                    true,
		"pin: p, place: {}, " + late:                                     false,
		"pin: other, place: {}, " + early:                                false,
		"pin: p, place: {networked: true}, " + early:                     false,
		"pin: p, place: {}, error: lost, " + early:                       false,
		"pin: p, place: {}":                                              false,
		`pin: p, place: {}, newestChange: "2026-01-01T12:00:00.000000Z"`: false,
	} {
		answer := harness.Parse[*api.DirectoryAnswer](t, "{"+seen+"}")
		if untouched(answer, "p", seal) != want || untouched(answer, "p", &api.PassResult{}) {
			t.Errorf("%s should give %t, and nothing without a time of the seal", seen, want)
		}
	}
}
