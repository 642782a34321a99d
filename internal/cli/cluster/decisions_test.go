package cluster

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/gate"
	"volume-mover/internal/problem"
	"volume-mover/test/harness"
)

// says reports whether the problems have these words, or with none whether there are no problems.
func says(words string, problems ...*problem.Problem) bool {
	var list problem.List
	list.Add(problems...)
	return (len(list) == 0) == (words == "") && strings.Contains(list.Error(), words)
}

func TestAMoveOutsideTheScopeIsRefusedWithItsPlace(t *testing.T) {
	move := harness.Parse[*api.VolumeMove](t, "{metadata: {name: m}, spec: {namespace: db}}")
	for scope, want := range map[Scope]string{
		"": "", "db": "", "staging": "m is in namespace db, not in namespace staging",
	} {
		if got := scope.checkMove(move); !says(want, got) {
			t.Errorf("in %s it gives %v", scope, got)
		}
	}
}

func TestADrainOfAnotherScopeIsRefusedWithItsCommand(t *testing.T) {
	for _, c := range []struct{ typed, its, want string }{
		{"", "", ""},
		{"db", "db", ""},
		{"db", "", "`mover-ctl drain a`"},
		{"", "db", "`mover-ctl drain a -n db`"},
		{"staging", "db", "`mover-ctl drain a -n db`"},
	} {
		d := harness.Parsef[*api.NodeDrain](t, "{metadata: {name: a}, spec: {namespace: %q}}", c.its)
		if got := Scope(c.typed).checkDrain(d); !says(c.want, got) {
			t.Errorf("%+v gives %v", c, got)
		}
	}
}

func TestWhenACleanupAndACancelEnd(t *testing.T) {
	const move = `{metadata: {generation: 2}, spec: {cleanup: true}, status: {step: %s, cleanupProblems: [%s],
  conditions: [{type: CleanedUp, status: %q, reason: %s, observedGeneration: %d, message: words}]}}`
	for _, c := range []struct {
		step, problems, status, reason string
		generation                     int
		obstacle                       problem.Reason
		cleanupEnds, cancelEnds        bool
	}{
		{"Done", "", "True", "Done", 1, "", true, true},
		{"Done", "", "False", "CopyKept", 2, "", false, true},
		{"KeepOldCopy", "", "False", "OldCopyKept", 2, "", false, true},
		{"DeleteNewCopy", "", "False", "DeletingCopy", 2, "", false, false},
		{"DeleteNewCopy", "", "False", "NodeAway", 2, "NodeAway", true, true},
		{"DeleteOldCopy", "", "False", "EraseFailed", 2, "EraseFailed", true, true},
		{"KeepOldCopy", "", "False", "Refused", 2, "Refused", true, true},
		{"KeepOldCopy", "{reason: DataInUse}", "False", "Refused", 2, "DataInUse", true, true},
		{"KeepOldCopy", "{reason: DataInUse}", "False", "Refused", 1, "", false, true},
	} {
		m := harness.Parsef[*api.VolumeMove](t, move, c.step, c.problems, c.status, c.reason, c.generation)
		obstacle := CleanupObstacles(m).Reason()
		if obstacle != c.obstacle || CleanupSettled(m) != c.cleanupEnds || Undone(m) != c.cancelEnds {
			t.Errorf("%+v gives %q, %v and %v", c, obstacle, CleanupSettled(m), Undone(m))
		}
	}
}

func TestACleanupIsNotAwaitedOnceItsRequestIsGone(t *testing.T) {
	withdrawn := harness.Parse[*api.VolumeMove](t, "status: {phase: Succeeded, step: KeepOldCopy}")
	if !CleanupSettled(withdrawn) || CleanupFailure(withdrawn).Reason() != problem.CleanupWithdrawn {
		t.Errorf("it gives %v", CleanupFailure(withdrawn))
	}
}

func TestACopyIsRefusedWhereItsDestinationIsInUse(t *testing.T) {
	const (
		nodes = `
Nodes: [{metadata: {name: b}}]
Agents: [{metadata: {name: b}, status: {roots: [{path: /v}]}}]
`
		claim = `
Volumes: [{metadata: {name: pv}, spec: {hostPath: {path: /v/to}, claimRef: {namespace: db, name: data}}}]
`
		pod = `
Neighbours:
  - metadata: {namespace: db, name: pg}
    spec: {nodeName: b, volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]}
`
		wholeRoot = `
Neighbours:
  - metadata: {namespace: db, name: pg}
    spec: {nodeName: b, volumes: [{name: v, hostPath: {path: /v}}], containers: [{volumeMounts: [{name: v}]}]}
`
		copying = "Transfers: [{metadata: {name: %s}, spec: {mode: Copy, destination: {node: b, path: /v/to}}}]"
	)
	spec := harness.Parse[*api.TransferSpec](t,
		"{source: {node: a, path: /v/from}, destination: {node: b, path: /v/to}}")
	request := gate.ForCopy(&api.Transfer{ObjectMeta: metav1.ObjectMeta{Name: "ours"}, Spec: *spec})
	for _, c := range []struct {
		objects string
		empty   bool
		want    string
	}{
		{"", false, ""},
		{claim + pod, false, "claim db/data and pod db/pg"},
		{claim + pod, true, "claim db/data and pod db/pg"},
		{claim, false, "claim db/data"},
		{claim, true, ""},
		{wholeRoot, false, "pod db/pg"},
		{fmt.Sprintf(copying, "ours"), false, ""},
		{fmt.Sprintf(copying, "theirs"), false, "transfer theirs"},
	} {
		cluster := harness.Parsef[*facts.Cluster](t, "%s", nodes+c.objects)
		asked := gate.Questions(cluster, request)[0]
		seen := api.DirectoryAnswer{Name: asked.Directories[0].Name, Pin: "1", Empty: c.empty}
		got := gate.Judge(cluster, request, gate.Answers{asked.Node: {Directories: []api.DirectoryAnswer{seen}}})
		if (len(got) == 0) != (c.want == "") || !strings.Contains(got.Error(), c.want) {
			t.Errorf("%s\ngives %q, not %q", c.objects, got, c.want)
		}
	}
}

func TestATransferIsSummedUpForItsLatestRound(t *testing.T) {
	for object, want := range map[string]string{
		"{spec: {round: 2}, status: {source: {round: 1, state: Verified}}}":                     "Connecting ",
		"{spec: {round: 1}, status: {source: {round: 1, state: Waiting, reason: NoSpace}}}":     "Waiting NoSpace",
		"{spec: {round: 1}, status: {destination: {round: 1, state: Failed, reason: Overlap}}}": "Failed Overlap",
		"{spec: {round: 1, paused: true}, status: {source: {round: 1, state: Copying}}}":        "Cancelled Cancelled",
		"{spec: {round: 1, paused: true}, status: {destination: {round: 1, state: Verified}}}":  "Verified ",
	} {
		status := StatusOf(harness.Parsef[*api.Transfer](t, "%s", object))
		if got := string(status.State) + " " + status.Reason; got != want {
			t.Errorf("%s is %q", object, got)
		}
	}
}
