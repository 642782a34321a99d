//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"volume-mover/internal/api"
	"volume-mover/internal/cli/report"
	"volume-mover/internal/drain"
	"volume-mover/internal/problem"
	"volume-mover/test/harness"
	"volume-mover/test/workload"
)

// newReplicas has those of a StatefulSet on the source. Their MoveSet is to have the name of their namespace.
func newReplicas(t *testing.T, count int) (replicas []*app) {
	t.Helper()
	namespace := newNamespace(t)
	t.Cleanup(func() {
		kubectl(t, "delete", "moveset", namespace, "--ignore-not-found")
		for _, move := range harness.Must(mover.Moves.List(context.Background(), list))(t).Items {
			if move.Spec.Namespace == namespace {
				kubectl(t, "delete", "volumemove", move.Name, "--wait=false", "--ignore-not-found")
			}
		}
	})
	manifest := ""
	for i := range count {
		manifest += workload.ClaimOn(source, fmt.Sprint("data-app-", i))
	}
	apply(t, namespace, manifest+strings.Replace(statefulSet, "replicas: 3", fmt.Sprint("replicas: ", count), 1))
	for i := range count {
		replicas = append(replicas, adopt(t, namespace, fmt.Sprint("data-app-", i)))
	}
	return replicas
}

func awaitSet(t *testing.T, name, what string, holds func(*api.MoveSet) bool) (set *api.MoveSet) {
	t.Helper()
	eventually(t, "the set to "+what, func() bool {
		set = harness.Must(mover.Sets.Get(t.Context(), name, get))(t)
		return holds(set)
	})
	return set
}

// allWaitFor tests that a set has so many groups, whose moves all have one reason.
func allWaitFor(count int, reason problem.Reason) func(*api.MoveSet) bool {
	return func(set *api.MoveSet) bool {
		other := func(g api.DrainGroup) bool { return g.Reason != reason }
		return len(set.Status.Groups) == count && !slices.ContainsFunc(set.Status.Groups, other)
	}
}

// windowFrom opens so long from now, by the clocks of Tokyo, for an hour.
func windowFrom(t *testing.T, offset time.Duration) string {
	opens := time.Now().Add(offset).In(harness.Must(time.LoadLocation("Asia/Tokyo"))(t))
	return opens.Format("Mon 15:04-") + opens.Add(time.Hour).Format("15:04") + " Asia/Tokyo"
}

func TestAStatefulSetIsCopiedAheadAndRollsInItsWindow(t *testing.T) {
	t.Parallel()
	replicas := newReplicas(t, 3)
	name := replicas[0].namespace
	args := []string{
		"move", "sts/app", "-n", name, "--name", name, "--to-node", target, "--size", "2Gi", "--parallel", "2",
	}
	const staleTemplate = "template data of StatefulSet app still asks for 1Gi, .* --cascade=orphan"
	ctl(t, append(args, "--cutover-window", "tonight")...).Expect(2).Complains("like .Sat 02:00-04:00 Europe/Berlin")
	ctl(t, "move", "sts/none", "-n", name, "--to-node", target).Expect(1).Complains("there is no statefulset/none")
	ctl(t, "move", "--all", "-A", "--from-node", "", "--to-node", target).Expect(2).Complains("is a variable unset")
	ctl(t, "transfer", "status", "volumemove/none", "-n", name).Expect(1).Complains("there is no move")
	ctl(t, append(args, "--dry-run=client")...).Expect(0).
		Prints(`/data-app-2 +2\.9 MiB +`+source+" +"+target, staleTemplate)

	ctl(t, append(args, "--detach", "--cutover-window", windowFrom(t, 3*time.Hour))...).Expect(0)
	awaitSet(t, name, "have all its copies", allWaitFor(3, problem.OutsideWindow))
	if claims := `mover_set_claims{move_set="` + name + `",state="Moving"} 3`; !strings.Contains(scrape(t), claims) {
		t.Errorf("no pod serves %s", claims)
	}
	ctl(t, "transfer", "status", name+"/data-app-1").Expect(0).Prints("until its window opens, on .* JST")
	ctl(t, "move", "--name", name, "--pause").Expect(0)
	ctl(t, "move", "--name", name, "--cutover-window", windowFrom(t, -10*time.Minute), "--detach").Expect(0)
	awaitSet(t, name, "be paused", allWaitFor(3, problem.Paused))
	for _, a := range replicas {
		a.expectServed(source)
	}

	ctl(t, "move", "--name", name, "--resume", "--detach").Expect(0)
	ctl(t, args...).Expect(0).Prints("data-app-0 +moved to "+target, staleTemplate, "transfer cleanup").
		Complains(`(?s)Attached.*\n  ` + name + "/data-app-. +Ready +waits for its turn")
	expectOneAtATime(t, 3, harness.Must(mover.Sets.Get(t.Context(), name, get))(t))
	for _, a := range replicas {
		a.expectServed(source, target)
	}
	expectEvents(t, "default", "moveset/"+name, "moved 3 claims")
	ctl(t, "move", "sts/app", "-n", name, "--to-node", target, "--dry-run").Expect(0).Prints("No claim has to move")
}

func TestASetThatIsCancelledOrDeletedLeavesItsWorkloadAlone(t *testing.T) {
	t.Parallel()
	replicas := newReplicas(t, 2)
	name := replicas[0].namespace
	args := []string{"move", "-l", "team=storage", "-n", name, "--name", name, "--size", "2Gi", "--cutover", "manual"}
	ctl(t, append(args, "--detach")...).Expect(0)
	awaitSet(t, name, "have its copies", allWaitFor(2, problem.AwaitingCutover))
	ctl(t, append(args, "--cancel")...).Expect(0).Prints("data-app-1 +is still on " + source)

	ctl(t, append(args, "--detach")...).Expect(0)
	set := awaitSet(t, name, "have its copies again", allWaitFor(2, problem.AwaitingCutover))
	ctl(t, "transfer", "cleanup", "data-app-0", "-n", name, "--yes").Expect(1).Complains("has had several moves")
	kubectl(t, "delete", "moveset", name)
	eventually(t, "its moves to be cancelled", func() bool {
		moves := movesMadeBy(t, set)
		return moves[0].Status.Phase == api.Cancelled && moves[1].Status.Phase == api.Cancelled
	})
	for _, a := range replicas {
		a.expectServed(source)
	}
}

func TestVolumesShowsWhatCanMoveAndMoveTakesThat(t *testing.T) {
	t.Parallel()
	a := newReplicas(t, 1)[0]
	name := a.namespace
	apply(t, name, workload.ClaimOn(source, "stuck")+sleeper("bare", "persistentVolumeClaim: {claimName: stuck}"))
	apply(t, name, unboundClaim("local-path", "unbound"))
	kubectl(t, "wait", "-n", name, "--for=condition=Ready", "pod/bare", "--timeout=3m")
	eventually(t, "the sizes", func() bool {
		entries := harness.JSON[[]drain.Entry](ctl(t, "volumes", "-n", name, "-o", "json").Expect(0))
		return entries[0].UsedBytes != nil && *entries[0].UsedBytes >= 3_000_000
	})
	ctl(t, "volumes", "-A").Expect(0).Prints(
		name+`/data-app-0 +`+source+` +local-path +1\.0 GiB +2\.9 MiB \(0%\) +\d+s ago +statefulset/app +- +yes`,
		name+`/stuck .* pod/bare +- +no: BarePod`, "stuck: pod bare has no controller .* stops it for good",
		name+`/unbound .* it has no volume`)

	moved := harness.JSON[report.SetResult](
		ctl(t, "move", "--from-node", source, "-n", name, "--name", name, "-o", "json").Expect(1))
	if g := moved.Groups; moved.Reason != problem.ClaimsLeft || g[0].State != api.GroupMoved ||
		g[1].Reason != problem.BarePod {
		t.Fatalf("the result is %+v", moved)
	}
	there := moved.Groups[0].TargetNode
	a.expectServed(source, there)
	ctl(t, "volumes", "--node", source, "-n", name, "-o", "wide").Expect(0).
		Prints("data-app-0 +" + there + " .* " + source + ` \(2\.9 MiB, by ` + moved.Groups[0].Move)
	ctl(t, "transfer", "list", "-A", "-o", "wide").Expect(0).Prints("SENT +DOWNTIME")
	ctl(t, "transfer", "revert", name+"/data-app-0", "--discard-new-writes").Expect(2).
		Complains(`(?s)gives up all that was written .* since \d{4}-.*--yes`)
	ctl(t, "transfer", "cleanup", name+"/data-app-0", "--yes").Expect(0).Prints("Deleted")
}

func TestTheReplicasOfAStatefulSetGoToAnotherNamespaceInTurn(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	replicas := newReplicas(t, 2)
	there := newNamespace(t)
	args := []string{"move", "sts/app", "-n", replicas[0].namespace, "--to-namespace", there, "--to-node", target}
	ctl(t, args...).Expect(0).Prints("(?s)Moved .*data-app-0.*Moved .*data-app-1")
	ctl(t, args...).Expect(0).Prints("No claim of namespace")
	apply(t, there, strings.Replace(statefulSet, "replicas: 3", "replicas: 2", 1))
	for _, a := range replicas {
		(&app{t: t, namespace: there, claim: a.claim, sum: a.sum}).expectServed(source, target)
	}
}

func TestTwoSetsTakeTurnsWithOneWorkloadAndNoneWaitsBehindOneThatIsStuck(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	replicas := newReplicas(t, 3)
	name := replicas[0].namespace
	other := name + "-other"
	t.Cleanup(func() { kubectl(t, "delete", "moveset", other, "--ignore-not-found") })
	common := []string{"-n", name, "--to-node", target, "--detach", "--cutover", "manual"}
	ctl(t, append([]string{"move", "pod/app-0", "pod/app-1", "--name", name}, common...)...).Expect(0)
	ctl(t, append([]string{"move", "pod/app-2", "--name", other}, common...)...).Expect(0)
	awaitSet(t, name, "have its copies", allWaitFor(2, problem.AwaitingCutover))
	awaitSet(t, other, "have its copy", allWaitFor(1, problem.AwaitingCutover))

	apply(t, name, `{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: spent}, spec: {minAvailable: 1,
		selector: {matchLabels: {statefulset.kubernetes.io/pod-name: app-0}}}}`)
	kubectl(t, "wait", "-n", name, "pdb/spent", "--for=jsonpath={.status.expectedPods}=1")
	ctl(t, "transfer", "cutover", name+"/data-app-0", "--detach").Expect(0)
	awaitSet(t, name, "give a turn", func(set *api.MoveSet) bool { return !set.Status.Groups[0].AwaitsTurn })
	for _, claim := range []string{"data-app-1", "data-app-2"} {
		ctl(t, "transfer", "cutover", name+"/"+claim, "--detach").Expect(0)
	}
	replicas[1].awaitPod(target)
	replicas[2].awaitPod(target)
	replicas[0].expectServed(source)
	kubectl(t, "delete", "pdb", "spent", "-n", name)
	ctl(t, "transfer", "cutover", name+"/data-app-0").Expect(0)
	ended := func(set *api.MoveSet) bool { return set.Status.Phase == api.Succeeded }
	expectOneAtATime(t, 3, awaitSet(t, name, "end", ended), awaitSet(t, other, "end", ended))
}
