//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/cli/cluster"
	"volume-mover/internal/cli/report"
	"volume-mover/internal/problem"
	"volume-mover/test/harness"
	"volume-mover/test/workload"
)

func TestAClaimMovesToAnotherNamespaceAndBack(t *testing.T) {
	t.Parallel()
	testRoundTrip(t, home)
}

func TestAClaimOfThatNameIsReplacedOnlyWhenAskedAndIsGivenBack(t *testing.T) {
	t.Parallel()
	testReplace(t, home)
}

// testRoundTrip also steers the move, and cleans up after it.
func testRoundTrip(t *testing.T, destination *site) {
	v := newTravellers(t, destination, 1)[0]
	plan := harness.JSON[cluster.Plan](ctl(t, v.args("--dry-run", "--size", "2Gi", "-o", "json")...).Expect(0))
	if arrival := plan.Volumes[0].Arrival; arrival.Size.String() != "2Gi" || *plan.Volumes[0].Bytes < 500000 {
		t.Errorf("the plan is %+v", plan)
	}
	v.start("--cutover", "manual", "--size", "2Gi")
	v.awaitPhase(api.Ready)
	v.transfer("pause", v.name).Expect(0)
	v.transfer("resume", v.receiverName()).Expect(1).Complains("name its sender, " + v.name)
	v.transfer("resume", v.name).Expect(0)
	v.transfer("set", v.name, "--bwlimit", "400mbit").Expect(0)
	v.transfer("cutover", v.name).Expect(0).Prints("^Moved", "Pod +writer-.* runs on", "Delete the old workload")
	v.expectAt(v.to)
	claim, volume := v.to.binding(t, v.to.namespace, "data")
	if claim.Labels["team"] != "storage" || claim.Spec.Resources.Requests.Storage().String() != "2Gi" ||
		volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete {
		t.Errorf("the new claim is %v, with the volume %v", claim, volume)
	}
	ctl(t, "transfer", "start", "data", "-n", v.name, "--to-node", target).Expect(1).Complains("has moved to claim")
	v.expectCleanupToLookFirst(v.name)

	v.transfer("revert", v.name).Expect(0).Prints("^Moved")
	v.expectAt(v.from)
	back := v.name + "-back"
	v.transfer("revert", back).Expect(0)
	v.expectAt(v.to)
	v.transfer("cleanup", back+"-back", "--yes").Expect(0).Prints("Deleted")
	eventually(t, "one copy to be left", func() bool { return v.copiesIn(home)+v.copiesAbroad() == 1 })
	if old, _ := home.binding(t, v.name, "data"); old == nil || old.Status.Phase != corev1.ClaimLost {
		t.Errorf("the old claim is not Lost, but %v", old)
	}
	v.expectAt(v.to)
	if findings := ctl(t, "doctor", source).Stdout; strings.Contains(findings, v.name) {
		t.Errorf("the doctor minds the fence that lasts:\n%s", findings)
	}
}

func testReplace(t *testing.T, destination *site) {
	v := newTravellers(t, destination, 1)[0]
	v.start("--cutover", "manual")
	v.awaitPhase(api.Ready)

	// The workload there gets a claim of its own, so its acknowledgements are of other data.
	v.to.kubectl(t, "delete", "deployment", "writer", "-n", v.to.namespace, "--cascade=foreground")
	v.to.apply(t, v.to.namespace, strings.ReplaceAll(v.writer(v.to), v.ackFile(), "/dev/null"))
	v.to.apply(t, v.to.namespace, workload.ClaimOn(destination.nodes[1], "data"))
	var theirs string
	eventually(t, "the other workload to write", func() bool {
		theirs, _, _ = strings.Cut(v.to.read(t, "data", "records"), "\n")
		return theirs != ""
	})
	v.transfer("cutover", v.name, "--detach").Expect(0)
	v.from.awaitMove(t, v.name, "notice the claim", func(move *api.VolumeMove) bool {
		return move.Status.Reason == problem.ClaimExists
	})
	v.transfer("cancel", v.name).Expect(0).Prints("Cancelled")
	if runs := v.runs(); len(runs) != 1 {
		t.Errorf("the workload was stopped for nothing: %v", runs)
	}

	name := v.name + "-again"
	ctl(t, v.args("--name", name)...).Expect(1).Complains("add --replace")
	ctl(t, v.args("--name", name, "--replace")...).Expect(2).Complains("--yes")
	ctl(t, v.args("--name", name, "--replace", "--yes")...).Expect(0).
		Prints("Pod +writer-.* runs on", "only copy of that data", "cleanup "+name+"-in")
	if faults := v.faults(v.to); len(faults) > 0 || strings.Contains(v.to.read(t, "data", "records"), theirs) {
		t.Errorf("the claim does not have just the moved data: %v", faults)
	}
	node := destination.nodes[1]
	v.to.ctl(t, "transfer", "cleanup", "--node", node, "-n", v.to.namespace, "--yes").Expect(0).Prints("No move has")
	v.transfer("revert", name).Expect(0)
	v.expectAt(v.from)
	if !strings.HasPrefix(v.to.read(t, "data", "records"), theirs+"\n") || !v.bound(v.to) {
		t.Error("the claim that was replaced does not have its own data back")
	}
}

func TestACloneIsOfOneInstantUnlessItIsLive(t *testing.T) {
	t.Parallel()
	a := newAppOf(t, claimOf("csi", "data")+claimOf("local-path", "wal")+withWAL.Replace(deployment))
	a.inPod(source, "echo kept >/wal/segment")
	staging := place{home, newNamespace(t)}
	pod := a.awaitPod(source)
	live := a.namespace + "-live"
	t.Cleanup(func() { kubectl(t, "delete", "volumemove", live, live+"-in", a.namespace+"-in", "--ignore-not-found") })
	ctl(t, "transfer", "clone", "pvc/data", "-n", a.namespace, "--name", live, "--to-name", "copy", "--live",
		"--storage-class", "local-path").Expect(0).Prints("not of one instant", "Use claim copy")
	if history := (place{home, a.namespace}).read(t, "copy", "history"); history != "start "+source+"\n" {
		t.Errorf("the live clone has the history %q", history)
	}
	if a.awaitPod(source).UID != pod.UID {
		t.Error("a live clone has stopped the pod")
	}
	ctl(t, "transfer", "revert", live).Expect(1).Complains("replaced nothing")

	cloned := ctl(t, "transfer", "clone", "data", "-n", a.namespace, "--name", a.namespace,
		"--to-namespace", staging.namespace, "--to-node", target, "-o", "json").Expect(0)
	both := []cluster.PairedClaim{{From: "data", To: "data"}, {From: "wal", To: "wal"}}
	result := harness.JSON[report.MoveResult](cloned)
	if !slices.Equal(result.Pair.Claims, both) || result.OldCopyKept {
		t.Errorf("the result is %s", cloned.Stdout)
	}
	a.expectServed(source, source)
	a.expectLeftovers()
	apply(t, staging.namespace, withWAL.Replace(deployment))
	clone := &app{t: t, namespace: staging.namespace, claim: a.claim, sum: a.sum}
	clone.expectServed(source, target)
	if clone.inPod(target, "cat /wal/segment") != "kept" {
		t.Error("the pod's other claim was not cloned")
	}
}

func TestARenamedClaimComesBackThoughTheOldOneWasDeleted(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	back := a.namespace + "-back"
	t.Cleanup(func() { kubectl(t, "delete", "volumemove", a.namespace+"-in", back, back+"-in", "--ignore-not-found") })
	ctl(t, "transfer", "start", "data", "-n", a.namespace, "--name", a.namespace, "--to-name", "pvc/renamed").
		Expect(0).Prints("to "+a.namespace+"/renamed on "+source, "Change the workload to use claim renamed")
	kubectl(t, "delete", "pvc", "data", "-n", a.namespace)
	ctl(t, "transfer", "revert", a.namespace).Expect(0)
	a.expectServed(source, source)
	if claim, _ := a.binding(); claim.Labels["team"] != "storage" {
		t.Errorf("the claim has come back as %v", claim)
	}
}

func TestAMoveIsNotRevertedBehindTheBackOfALaterOne(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	first, second := a.namespace, a.namespace+"-on"
	t.Cleanup(func() { kubectl(t, "delete", "volumemove", first+"-in", second, second+"-in", "--ignore-not-found") })
	ctl(t, "transfer", "start", "data", "-n", a.namespace, "--name", first, "--to-name", "b").Expect(0)
	ctl(t, "transfer", "start", "b", "-n", a.namespace, "--name", second, "--to-name", "c").Expect(0)
	ctl(t, "transfer", "cleanup", second, "--yes").Expect(0)
	ctl(t, "transfer", "cleanup", first, "--yes").Expect(0)
	kubectl(t, "delete", "pvc", "b", "-n", a.namespace)
	ctl(t, "transfer", "revert", first, "--discard-new-writes", "--yes").Expect(1).
		Complains(second + " has taken the data")
}
