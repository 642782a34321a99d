package report

import (
	"encoding/json"
	"math"
	"regexp"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"volume-mover/internal/api"
	"volume-mover/internal/install"
	"volume-mover/test/harness"
	"volume-mover/transfer"
)

func moveWith(t *testing.T, status string) *api.VolumeMove {
	t.Helper()
	move := &api.VolumeMove{Spec: api.VolumeMoveSpec{Namespace: "db", Claims: []string{"data"}, TargetNode: "b"}}
	move.Name = "m"
	move.Status.Since = &metav1.Time{Time: time.Now().Add(-50 * time.Hour)}
	harness.Check(t, yaml.UnmarshalStrict([]byte(status), &move.Status))
	return move
}

func expect(t *testing.T, got, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(got) {
		t.Errorf("%s is not in\n%s", pattern, got)
	}
}

func asJSON[T any](t *testing.T, value T) string { return string(harness.Must(json.Marshal(value))(t)) }

const (
	queued    = "{phase: Pending, reason: Queued, message: in line, problems: [{reason: Queued, detail: in line}]}"
	failed    = "{phase: Failed, step: Done, reason: Why, volumes: [{claim: data, targetPath: /new}]}"
	succeeded = `{phase: Succeeded, step: KeepOldCopy, sourceNode: a, committedAt: "2020-01-01T00:00:00Z",
  volumes: [{claim: data, oldCopy: Whole}, {claim: earlier}]}`
)

func TestStatusSaysWhyForHowLongAndWhatIsKept(t *testing.T) {
	expect(t, Move(moveWith(t, queued)), `Reason +Queued, for 2d2h\n +Message +in line\n$`)
	expect(t, Move(moveWith(t, failed)), `Why, 2d2h ago\nA copy is kept.*\n  mover-ctl transfer cleanup m\n$`)
	expect(t, Move(moveWith(t, succeeded)), `The old copy is still on a.*\n  mover-ctl transfer cleanup m\n$`)
}

func TestResultsCarryReasonsAndStates(t *testing.T) {
	expect(t, asJSON(t, Summarise(moveWith(t, queued))),
		`"reason":"Queued","problems":\[{"reason":"Queued","detail":"in line"}\],"since":"\d`)
	expect(t, asJSON(t, Summarise(moveWith(t, succeeded))), `"oldCopy":"Whole".*"oldCopy":"Unknown"`)
	expect(t, asJSON(t, Summarise(moveWith(t, failed))), `"oldCopyKept":false,"copyKept":true`)
	expect(t, asJSON(t, SummariseCopy(transfer.Status{State: transfer.Failed, Reason: "Overlap"})),
		`"reason":"Overlap"`)
	drain := &api.NodeDrain{}
	drain.Status.Reason = "Why"
	expect(t, asJSON(t, SummariseDrain(drain)), `"reason":"Why"`)
}

func TestAFailureKeepsAllOfItsMessage(t *testing.T) {
	const two = ", problems: [{reason: A, detail: a}, {reason: B, detail: b}]}"
	for status, want := range map[string][]string{
		`{message: "a; also, b"` + two:       {"move m: a", "b"},
		`{message: "a; also, b; more"` + two: {"move m: a; also, b; more"},
		"{message: words}":                   {"move m: words"},
	} {
		if got := MoveFailure(moveWith(t, status)).Messages(); asJSON(t, got) != asJSON(t, want) {
			t.Errorf("%s gives %q", status, got)
		}
	}
}

func TestOnlyAnErrorIsShownAtOnce(t *testing.T) {
	for status, want := range map[string]string{
		queued: "",
		"{message: in line, lastError: {message: passed}}":         "",
		"{message: 'again after: no', lastError: {message: 'no'}}": "again after: no",
	} {
		if got := MoveView(moveWith(t, status)).Fault; got != want {
			t.Errorf("%s has the fault %q", status, got)
		}
	}
}

func TestANarrowListPutsProgressBelow(t *testing.T) {
	moves := []api.VolumeMove{*moveWith(t, "{phase: Copying, progress: {summary: '1 of 2, fast', resumes: 1}}")}
	expect(t, List(moves, Layout{Width: math.MaxInt}), `Copying, 1 of 2, fast, 1 resume\n$`)
	expect(t, List(moves, Layout{Width: 50}), `Copying\n\n  m  1 of 2, fast, 1 resume\n$`)
}

func TestTheHintsOfADrainKeepItsNamespace(t *testing.T) {
	d := &api.NodeDrain{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Spec: api.NodeDrainSpec{Namespace: "db"}}
	expect(t, DrainCommand(d), `^mover-ctl drain a -n db$`)
	expect(t, AfterDrain(d, true), `cleanup --node a -n db `)
}

func TestTheNewsOfADrainAreToldOnce(t *testing.T) {
	var news SequenceNews
	d := &api.NodeDrain{}
	d.Status.Phase = api.Draining
	for _, c := range []struct {
		state api.GroupState
		want  string
	}{
		{api.GroupWaiting, "^Plan for"},
		{api.GroupMoving, `^Moving db/data to b, as m\.\n$`},
		{api.GroupMoving, "^$"},
		{api.GroupMoved, `^Moved db/data\.\n$`},
	} {
		d.Status.Groups = []api.DrainGroup{
			{Namespace: "db", Claims: []string{"data"}, TargetNode: "b", Move: "m", State: c.state},
		}
		expect(t, news.Of(&d.Status.Standing, func() string { return DrainPlan(d) }), c.want)
	}
}

func TestAnUninstallListsWhatAFailedMoveKeeps(t *testing.T) {
	var held install.Held
	held.Moves = []api.VolumeMove{*moveWith(t, failed), *moveWith(t, succeeded)}
	result, forPeople := Uninstall(&held, true)
	expect(t, forPeople, `did not succeed.*\n.*\n +m +/new +on b\n`)
	expect(t, asJSON(t, result), `"keptCopies":\[{"kind":"TargetCopy","move":"m","claim":"data","node":"b"`)
}

func TestAnUninstallSaysHowToDeleteThePlaceholders(t *testing.T) {
	var held install.Held
	held.Volumes = make([]corev1.PersistentVolume, 1)
	held.Volumes[0].Labels = map[string]string{api.PlaceholderLabel: "true"}
	_, forPeople := Uninstall(&held, true)
	expect(t, forPeople, `kubectl delete pv -l mover.storage/placeholder\n`)
}
