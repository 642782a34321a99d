package move

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/move/scope"
	"volume-mover/internal/oldcopy"
	"volume-mover/internal/problem"
	"volume-mover/test/harness"
)

// movedCluster has the claim data on node b, and its old copy on node a.
const movedCluster = `
Nodes:
  - {metadata: {name: a, labels: {host: a}}, status: &ready {conditions: [{type: Ready, status: "True"}]}}
  - {metadata: {name: b, labels: {host: b}}, status: *ready}
Claims: [{metadata: {namespace: ns, name: data, uid: claim}, spec: {volumeName: pv}, status: {phase: Bound}}]
Volumes:
  - metadata: {name: pv, uid: second, annotations: {mover.storage/swapped-by: u}}
    spec:
      claimRef: {uid: claim}
      local: {path: /v/new}
      nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: host, operator: In, values: [b]}]}]}}
  - metadata: {name: old, annotations: {mover.storage/lock: '{"version":1,"owner":"m","ownerUID":"u"}'}}
    spec: {claimRef: {namespace: mover-system, name: parked-u}, local: {path: /v/old}}
Moves:
  - metadata: {name: m, uid: u}
    spec: {namespace: ns, targetNode: b}
    status:
      sourceNode: a
      volumes:
        - {claim: data, claimUID: claim, volume: pv, volumeUID: first, oldVolume: old, newVolume: temp,
           sourcePath: /v/old, sourcePin: s, copyPin: c, oldCopy: Whole}
`

func theVolume(c *facts.Cluster) scope.Volume {
	return (&scope.Move{VolumeMove: &c.Moves[0]}).Volumes()[0]
}

func TestWhatKeepsAnOldCopyFromBeingDeleted(t *testing.T) {
	failed := func(c *facts.Cluster) { c.Moves[0].Status.Abort = &api.Abort{} }
	for name, c := range map[string]struct {
		change func(*facts.Cluster)
		want   problem.Reason
	}{
		"nothing":             {func(*facts.Cluster) {}, ""},
		"its node is gone":    {func(c *facts.Cluster) { c.Nodes = c.Nodes[1:] }, ""},
		"its node is away":    {func(c *facts.Cluster) { c.Nodes[0].Status.Conditions = nil }, problem.NodeNotReady},
		"the new node's away": {func(c *facts.Cluster) { c.Nodes[1].Status.Conditions = nil }, problem.LastCopy},
		"the claim is gone":   {func(c *facts.Cluster) { c.Claims = nil }, problem.LastCopy},
		"a revert has it":     {func(c *facts.Cluster) { c.Volumes[1].Annotations = nil }, problem.DataInUse},
		"its pin is unknown":  {func(c *facts.Cluster) { theVolume(c).SourcePin = "" }, problem.DirectoryReplaced},
		"the claim was deleted in a move that failed": {func(c *facts.Cluster) {
			failed(c)
			c.Claims = nil
		}, ""},
		"and was made again": {func(c *facts.Cluster) {
			failed(c)
			c.Claims[0].UID = "another"
		}, problem.LastCopy},
	} {
		cluster := harness.Parse[*facts.Cluster](t, movedCluster)
		c.change(cluster)
		v := theVolume(cluster)
		old := oldcopy.Copy{Keeper: v.Move.VolumeMove, Journal: v.MovedVolume, Volume: &cluster.Volumes[1]}
		d := doomed{Copy: old, source: facts.Find(cluster.Nodes, "a")}
		if got := d.refusal(cluster); reasonOf(got) != c.want {
			t.Errorf("%s: %v", name, got)
		}
	}
}

func TestTheSurvivorIsKnownByItsPinOnlyWhileItIsOfThisMove(t *testing.T) {
	for name, c := range map[string]struct {
		change   func(*facts.Cluster)
		dir, pin string
	}{
		"the copy":       {func(*facts.Cluster) {}, "/v/new", "c"},
		"the source":     {func(c *facts.Cluster) { c.Volumes[0].UID = "first" }, "/v/new", "s"},
		"a later move's": {func(c *facts.Cluster) { c.Volumes[0].Annotations = nil }, "/v/new", ""},
		"a later swap of the new volume": {func(c *facts.Cluster) {
			c.Moves[0].Status.CommittedAt = &metav1.Time{Time: noon}
			theVolume(c).NewVolume = "pv"
			c.Volumes[0].Annotations = nil
			c.Volumes[0].CreationTimestamp.Time = noon.Add(time.Hour)
		}, "/v/new", ""},
		"another claim": {func(c *facts.Cluster) { c.Claims[0].UID = "another" }, "", ""},
	} {
		cluster := harness.Parse[*facts.Cluster](t, movedCluster)
		c.change(cluster)
		place, pin := theVolume(cluster).Survivor(cluster)
		if place.Dir != c.dir || pin != c.pin || c.dir != "" && place.Node != "b" {
			t.Errorf("%s: it is %s, with the pin %q", name, place, pin)
		}
	}
}

func TestTheCopyOfAFailedMoveStaysWhileItMayBeTheLast(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*facts.Cluster)
		want   problem.Reason
	}{
		"the claim has its data": {func(*facts.Cluster) {}, ""},
		"the claim is gone":      {func(c *facts.Cluster) { c.Claims = nil }, ""},
		"the claim was made again, and the source is gone": {func(c *facts.Cluster) {
			c.Claims[0].UID = "another"
			c.Nodes = c.Nodes[1:]
		}, problem.LastCopy},
		"the claim was made again, and the source is there": {func(c *facts.Cluster) { c.Claims[0].UID = "another" },
			""},
		"the move deleted the claim, and the source is gone": {func(c *facts.Cluster) {
			c.Moves[0].Status.CommittedAt = &metav1.Time{}
			theVolume(c).Rebind = api.RebindRecreate
			c.Claims = nil
			c.Nodes = c.Nodes[1:]
		}, problem.LastCopy},
		"its volume is gone": {func(c *facts.Cluster) { c.Volumes = nil }, problem.LastCopy},
		"its node is gone":   {func(c *facts.Cluster) { c.Nodes = c.Nodes[:1] }, problem.LastCopy},
	} {
		cluster := harness.Parse[*facts.Cluster](t, movedCluster)
		cluster.Moves[0].Status.Abort = &api.Abort{}
		theVolume(cluster).OldCopy = ""
		c.change(cluster)
		if got := lastCopyOfFailure(cluster, theVolume(cluster)); reasonOf(got) != c.want {
			t.Errorf("%s: %v", name, got)
		}
	}
}

func TestWhichCopiesAnUndoneMoveKeeps(t *testing.T) {
	const legacy = "{keepCopy: true, problems: [{reason: EarlierRelease}]}"
	for _, c := range []struct {
		abort, journal string
		source, want   bool
	}{
		{"{}", "{copyPin: c}", true, false},
		{"{}", "{copyPin: c}", false, true},
		{"{keepCopy: true}", "{copyPin: c}", true, true},
		{"{keepCopy: true}", "{}", true, false},
		{legacy, "{}", true, true},
	} {
		v := scope.Volume{MovedVolume: harness.Parse[*api.MovedVolume](t, c.journal), Move: offlineMove(t, "{}").Move}
		if got := mustKeep(harness.Parse[*api.Abort](t, c.abort), v, c.source, true); got != c.want {
			t.Errorf("%+v: it is kept: %t", c, got)
		}
	}
}

func TestAVolumeIsAbandonedOnlyWhileNobodyHasTouchedIt(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*corev1.PersistentVolume)
		want   bool
	}{
		"as it was left": {func(*corev1.PersistentVolume) {}, true},
		"claimed again":  {func(pv *corev1.PersistentVolume) { pv.Spec.ClaimRef.UID = "another" }, false},
		"made Available": {func(pv *corev1.PersistentVolume) { pv.Spec.ClaimRef = nil }, false},
		"made anew":      {func(pv *corev1.PersistentVolume) { pv.Annotations = nil }, false},
	} {
		cluster := harness.Parse[*facts.Cluster](t, movedCluster)
		c.change(&cluster.Volumes[0])
		if got := leftBy(theVolume(cluster), &cluster.Volumes[0]); got != c.want {
			t.Errorf("%s: %t", name, got)
		}
	}
}

func TestACleanupSaysWhatItCouldNotDelete(t *testing.T) {
	for _, c := range []struct {
		journal string
		source  bool
		want    string
	}{
		{"oldCopy: Gone", true, ""},
		{"oldCopy: Gone", false, "is gone, so"},
		{"oldCopy: Gone, sourceShared: true", false, ""},
		{"oldCopy: Gone, deleter: Nobody", true, "still on its server"},
		{"oldCopy: InUse", false, ""},
		{"targetOccupied: true", true, "holds other data"},
	} {
		got := describeUndeleted(harness.Parse[*api.VolumeMove](t, "status: {volumes: [{"+c.journal+"}]}"), c.source)
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%+v: %q", c, got)
		}
	}
}

func TestACleanupThatWasAskedForBeforeAFailureDeletesNothing(t *testing.T) {
	const kept = "status: {step: Done, abort: {}, volumes: [{}]}"
	if m := harness.Parse[*api.VolumeMove](t, "{spec: {cleanup: true}, "+kept+"}"); !m.AtRest() {
		t.Error("cleanup, which is for the source of a move that succeeds, frees what a failure has kept")
	}
	if m := harness.Parse[*api.VolumeMove](t, "{spec: {cleanupKept: true}, "+kept+"}"); m.AtRest() {
		t.Error("cleanupKept does nothing")
	}
}
