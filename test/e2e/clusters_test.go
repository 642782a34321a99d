//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"volume-mover/internal/api"
	"volume-mover/internal/problem"
	"volume-mover/test/harness"
	"volume-mover/test/workload"
)

// TestTwoClusters has all that needs a second one, so that the other tests do not share the machine with that.
func TestTwoClusters(t *testing.T) {
	awaitAgents(t)
	away := newSecondCluster(t)
	run := func(t *testing.T, name string, test func(*testing.T, *site)) {
		t.Run(name, func(t *testing.T) { test(t, away) })
	}
	run(t, "one of the last release is refused", testOlderCluster)
	away.ctl(t, "install", "--image", "volume-mover:dev").Expect(0)
	t.Run("side by side", func(t *testing.T) {
		for name, test := range map[string]func(*testing.T, *site){
			"PostgreSQL moves by each path":            testPostgreSQLByEachPath,
			"a claim goes there and back":              inFull(testRoundTrip),
			"a claim there is replaced":                inFull(testReplace),
			"contexts, and what is refused":            testContexts,
			"the claim there, or its cluster, is gone": testLostDestination,
		} {
			run(t, name, func(t *testing.T, away *site) {
				t.Parallel()
				test(t, away)
			})
		}
	})
	run(t, "a device moves there", inFull(testDeviceAbroad))
	run(t, "faults at each step of the commit", testFaultsOfTheCommit)
	run(t, "every write can go wrong", testEveryWriteOfAPair)
	run(t, "an API server is away", testAPIServerAway)
	run(t, "a revert waits for a pod that cannot be seen to stop", inFull(testRevertFromADeadNode))
	run(t, "Model", inFull(testModelOfPairs))
}

func inFull(test func(*testing.T, *site)) func(*testing.T, *site) {
	return func(t *testing.T, away *site) {
		onlyInFull(t)
		test(t, away)
	}
}

func testOlderCluster(t *testing.T, away *site) {
	v := newTraveller(t, away)
	ctl(t, v.args()...).Expect(1).Complains("in the other cluster, volume-mover is not installed;")
	harness.Check(t, away.hosts.Load(filepath.Join(filepath.Dir(lastReleaseCtl), "image.tar")))
	away.kubectl(t, "apply", "--server-side", "-f", "../../deploy/daemonset/namespace.yaml") // for its quota
	lastCtl(t, "install", "--image", lastReleaseImage, "--kubeconfig", away.kubeconfig).Expect(0)
	v.expectAt(v.from)
	ctl(t, v.args()...).Expect(1).Complains("in the other cluster, the cluster has an older release")
	away.ctl(t, "transfer", "list").Expect(0).Prints("There are no moves")
}

func testPostgreSQLByEachPath(t *testing.T, away *site) {
	namespace := newNamespace(t)
	away.kubectl(t, "create", "namespace", namespace)
	t.Cleanup(func() { away.kubectl(t, "delete", "namespace", namespace, "--wait=false") })
	manifest := workload.Postgres("pg")
	service, _, _ := strings.Cut(manifest, "\n---")
	away.apply(t, namespace, service)
	a := deploy(t, namespace, "data-pg-0", workload.ClaimOn(source, "data-pg-0")+manifest)
	portOf := func(s *site) string {
		return s.kubectl(t, "get", "service", "pg", "-n", namespace, "-o", "jsonpath={.spec.ports[0].nodePort}")
	}
	// The clients try one cluster, and then the other.
	db := workload.At(fmt.Sprintf("%s:%s,10.200.0.14:%s", addressOf(t, bystander), portOf(home), portOf(away)))
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	var clients sync.WaitGroup
	defer clients.Wait()
	defer cancel()
	harness.Check(t, db.Fill(ctx, 2))
	clients.Go(func() { db.Use(ctx) })
	expectIntact := func(s *site) {
		t.Helper()
		eventually(t, "the database's pod", func() bool {
			return s.kubectl(t, "get", "pod/pg-0", "-n", namespace, "--ignore-not-found") != ""
		})
		s.kubectl(t, "wait", "pod/pg-0", "-n", namespace, "--for=condition=Ready", "--timeout=3m")
		harness.Must(db.Gap(ctx))(t)
		harness.Check(t, db.CheckCommits(ctx))
		harness.Check(t, db.Tool(ctx, "pg_amcheck", "--install-missing", "--heapallindexed"))
	}
	abroad := []string{"--to-kubeconfig", away.kubeconfig}
	flagsOf := map[string][]string{
		"direct": {"--to-node", reachable},
		"via":    {"--to-node", namesake, "--via", outsideAddress},
		"relay":  {"--to-node", namesake, "--relay", "--bwlimit", "4MiB"},
	}
	for _, path := range sample([]string{"direct", "via", "relay"}, "relay") {
		name := namespace + "-" + path
		start := []string{"transfer", "start", "data-pg-0", "-n", namespace, "--name", name}
		args := slices.Concat(start, abroad, flagsOf[path])
		if path == "relay" {
			killTheRelay(t, name, args)
		}
		ctl(t, args...).Expect(0).Prints("Apply the workload in namespace " + namespace + " in the other cluster")
		away.apply(t, namespace, manifest)
		expectIntact(away)
		ctl(t, append([]string{"transfer", "revert", name}, abroad...)...).Expect(0).Prints("pg-0 runs on " + source)
		expectIntact(home)
		ctl(t, append([]string{"transfer", "cleanup", name + "-back", "--yes"}, abroad...)...).Expect(0)
		away.kubectl(t, "delete", "-n", namespace, "statefulset/pg", "pvc/"+a.claim.Name, "--cascade=foreground")
	}
}

// killTheRelay does so in mid-copy, and checks that the move waits.
func killTheRelay(t *testing.T, name string, args []string) {
	t.Helper()
	command := harness.Start(t, moverCtl, args...)
	home.awaitMove(t, name, "copy", func(move *api.VolumeMove) bool { return move.Status.Progress.SentBytes > 1<<20 })
	command.Kill()
	waiting := home.awaitMove(t, name, "wait", func(move *api.VolumeMove) bool {
		return move.Status.Reason == problem.Interrupted || move.Status.Phase.Ended()
	})
	if waiting.Status.Step != api.StepCopy {
		t.Fatalf("with no relay, the move is at %s", waiting.Status.Step)
	}
	mistyped := slices.Clone(args)
	mistyped[slices.Index(args, "--relay")] = "--via=10.201.0.2:7599"
	ctl(t, append(mistyped, "--detach")...).Expect(1).Complains("cannot reach each other")
}

// testContexts has both clusters in one kubeconfig, as the guide does.
func testContexts(t *testing.T, away *site) {
	v := newTravellers(t, away, 1)[0]
	both := harness.Must(clientcmd.LoadFromFile(home.kubeconfig))(t)
	theirs := harness.Must(clientcmd.LoadFromFile(away.kubeconfig))(t)
	both.Clusters["tokyo"] = theirs.Clusters["testbed"]
	both.AuthInfos["tokyo"] = theirs.AuthInfos["admin"]
	both.Contexts["alias"] = both.Contexts["testbed"]
	both.Contexts["tokyo"] = theirs.Contexts["testbed"]
	both.Contexts["tokyo"].Cluster = "tokyo"
	both.Contexts["tokyo"].AuthInfo = "tokyo"
	kubeconfig := filepath.Join(t.TempDir(), "config")
	harness.Check(t, clientcmd.WriteToFile(*both, kubeconfig))
	transfer := func(args ...string) harness.Result {
		t.Helper()
		return ctl(t, slices.Concat([]string{"transfer", "--kubeconfig", kubeconfig}, args)...)
	}
	start := func(flags ...string) harness.Result {
		t.Helper()
		return transfer(append([]string{"start", "data", "-n", v.name, "--name", v.name}, flags...)...)
	}
	start("--to-context", "osaka").Expect(1).Complains(`context "osaka" does not exist`)
	start("--to-context", "alias", "--relay").Expect(2).Complains("--to-node")
	start("--to-context", "tokyo", "--to-namespace", "none").Expect(1).
		Complains("in cluster tokyo, there is no namespace")
	start("--to-context", "tokyo", "--to-node", target).Expect(1).Complains("in cluster tokyo, there is no node")
	start("--to-context", "tokyo", "--to-node", namesake).Expect(1).Complains("add --relay .* or --via HOST:PORT")
	start("--to-context", "tokyo", "--to-node", namesake, "--via", "10.201.0.2:7599").Expect(1).Complains("use --relay")
	if v.sender() != nil || v.receiver() != nil {
		t.Error("a move that was refused has been created")
	}

	start("--to-context", "tokyo").Expect(0).Prints("on "+reachable+" in cluster tokyo", "cleanup "+v.name+"\n")
	v.expectAt(v.to)
	transfer("status", v.name, "--context", "tokyo").Expect(0).Prints("in cluster testbed to .* in this cluster")
	transfer("cleanup", v.name, "--yes", "--to-context", "alias").Expect(1).Complains("does not have it")
	transfer("cleanup", v.name, "--yes").Expect(0).Prints("Deleted")
	if v.copiesIn(home) != 0 {
		t.Error("the old copy is still there")
	}
}

func testLostDestination(t *testing.T, away *site) {
	v := newTravellers(t, away, 1)[0]
	ctl(t, v.args("--to-node", namesake, "--via", outsideAddress)...).Expect(0)
	v.expectAt(v.to)
	for _, command := range [][]string{{"cleanup"}, {"revert", "--discard-new-writes"}} {
		args := slices.Concat([]string{"transfer"}, command, []string{v.name, "--yes"})
		ctl(t, args...).Expect(1).Complains("--to-kubeconfig, or .* --other-cluster-gone")
	}
	v.transfer("revert", v.name, "--discard-new-writes", "--yes", "--other-cluster-gone").Expect(1).
		Complains("is there")
	kubectl(t, "patch", "volumemove", v.name, "--type=merge", "-p", `{"spec":{"cleanup":true}}`)
	home.awaitMove(t, v.name, "refuse", func(move *api.VolumeMove) bool {
		return problem.List(move.Status.CleanupProblems).Reason() == problem.LastCopy
	})

	v.expectCleanupToLookFirst(v.name)

	away.kubectl(t, "delete", "-n", v.name, "deployment/writer", "pvc/data", "--cascade=foreground")
	away.apply(t, v.name, unboundClaim("local-path", "data"))
	v.transfer("revert", v.name, "--discard-new-writes", "--yes").Expect(1).Complains("is not the one that move")
	away.kubectl(t, "delete", "-n", v.name, "pvc/data")
	v.transfer("cleanup", v.name, "--yes").Expect(1).Complains("is gone, so this may be the last copy")
	v.transfer("revert", v.name).Expect(1).Complains("add --discard-new-writes")
	ctl(t, "transfer", "revert", v.name, "--discard-new-writes", "--yes", "--other-cluster-gone").Expect(0)
	v.awaitWriter(v.from)
	kept := slices.DeleteFunc(v.runs(), func(run *writerRun) bool { return run.node != v.from.String() })
	if faults := recordFaults(kept, nil, v.from.read(t, "data", "records")); len(faults) > 0 {
		t.Errorf("the old copy %v", faults)
	}
}

func testRevertFromADeadNode(t *testing.T, away *site) {
	v := newTravellers(t, away, 1)[0]
	ctl(t, v.args()...).Expect(0)
	v.expectAt(v.to)
	harness.Check(t, away.hosts.Stop(reachable))
	defer func() {
		harness.Check(t, away.hosts.Start(reachable))
		away.kubectl(t, "wait", "node/"+reachable, "--for=condition=Ready", "--timeout=3m")
	}()
	away.kubectl(t, "wait", "node/"+reachable, "--for=condition=Ready=Unknown", "--timeout=3m")
	revert := []string{"revert", v.name, "--discard-new-writes", "--yes"}
	v.transfer(revert...).Expect(1).Complains("cannot be fenced")
	if v.bound(v.from) {
		t.Error("the old claim is bound, though the other pod may still run")
	}
	away.kubectl(t, "delete", "-n", v.name, "deployment/writer")
	away.kubectl(t, "delete", "-n", v.name, "pods,pvc", "--all", "--force", "--wait=false")
	away.kubectl(t, "wait", "-n", v.name, "pvc/data", "--for=delete", "--timeout=2m")
	v.transfer(revert...).Expect(0).Prints("writer-.* runs on " + source)
}
