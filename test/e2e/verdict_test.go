//go:build e2e

package e2e

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"volume-mover/internal/api"
	"volume-mover/test/harness"
	"volume-mover/test/workload"
)

// The annotations that keep the cluster autoscaler and Karpenter from removing a node.
const (
	noScaleDown  = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	doNotDisrupt = "karpenter.sh/do-not-disrupt"
)

// The parts share two apps and a node, and each goes on from where the one before left them.
func TestANodeIsHeldAndJudgedByWhatIsOnItNow(t *testing.T) {
	onlyInFull(t)
	awaitAgents(t)
	// The node that other tests leave nothing on. No other runs meanwhile.
	source, bystander = bystander, source
	t.Cleanup(func() { source, bystander = bystander, source })
	first := newApp(t)
	second := newApp(t)
	t.Cleanup(func() { vacateSource(t, first.namespace, second.namespace) })

	moveBetweenHeldNodes(first)
	second.stage("a drain with a namespace leaves the others", func(t *testing.T, second *app) {
		testDrainOfANamespace(t, second, first.namespace)
	})
	drainSource(t).Expect(0)
	first.stage("a name outside the namespace is an error", testNameOutsideNamespace)
	first.stage("a cleanup with a namespace leaves the others", func(t *testing.T, first *app) {
		ctl(t, "transfer", "cleanup", "--node", source, "-n", second.namespace, "--yes").Expect(0)
		if exists(t, source, second.dir) {
			t.Error("the namespace's own old copy is left")
		}
		first.expectKept(source, first.dir)
	})
	testVerdictIsWithdrawn(first)
	t.Run("data that no pod uses here is named", testDormantData)
	first.stage("the context's namespace limits nothing", func(t *testing.T, first *app) {
		drainSource(t).Expect(0)
		kubeconfig := "--kubeconfig=" + kubeconfigWithNamespace(t, second.namespace)
		ctl(t, "transfer", "status", first.namespace, kubeconfig).Expect(0)
		ctl(t, "transfer", "cleanup", "--node", source, "--yes", kubeconfig).Expect(0)
		if exists(t, source, first.dir) {
			t.Error("the old copy of another namespace is left")
		}
	})
}

func drainSource(t *testing.T, flags ...string) harness.Result {
	t.Helper()
	return ctl(t, append([]string{"drain", source, "--to-node", target, "--parallel", "2"}, flags...)...)
}

// vacateSource leaves the source as it was before the namespaces had anything on it.
func vacateSource(t *testing.T, namespaces ...string) {
	kubectl(t, "delete", "nodedrain", source, "--ignore-not-found")
	kubectl(t, "uncordon", source)
	for _, namespace := range namespaces {
		for _, move := range harness.JSON[[]moveResult](ctl(t, "transfer", "list", "-n", namespace, "-o", "json")) {
			if move.OldCopyKept {
				ctl(t, "transfer", "cleanup", move.Name, "--yes").Expect(0)
			}
			kubectl(t, "delete", "volumemove", move.Name)
		}
		kubectl(t, "delete", "deployment,pvc", "--all", "-n", namespace)
	}
}

// awaitHolds waits until those of a node's annotations that keep it from being removed are as wanted.
func awaitHolds(t *testing.T, node string, want map[string]string) {
	t.Helper()
	eventually(t, "the annotations that hold "+node, func() bool {
		holds := harness.Must(core.CoreV1().Nodes().Get(t.Context(), node, get))(t).Annotations
		maps.DeleteFunc(holds, func(key, _ string) bool { return key != noScaleDown && key != doNotDisrupt })
		return maps.Equal(holds, want)
	})
}

func moveBetweenHeldNodes(a *app) {
	kubectl(a.t, "annotate", "node", source, noScaleDown+"=false")
	defer kubectl(a.t, "annotate", "node", source, noScaleDown+"-")
	a.start("--cutover", "manual")
	a.awaitPhase(api.Ready)
	a.t.Run("autoscalers are kept from both nodes of a move", func(t *testing.T) {
		held := map[string]string{noScaleDown: "true", doNotDisrupt: "true"}
		awaitHolds(t, source, held)
		awaitHolds(t, target, held)
	})
	ctl(a.t, "transfer", "cutover", a.namespace).Expect(0)
	a.t.Run("the nodes get back what they had", func(t *testing.T) {
		awaitHolds(t, source, map[string]string{noScaleDown: "false"})
		awaitHolds(t, target, nil)
	})
}

func testDrainOfANamespace(t *testing.T, inside *app, outside string) {
	addIdleClaim(t, outside, "outsider", workload.ClaimOn(source, "outsider"))
	result := drainSource(t, "-n", inside.namespace)
	inside.expectServed(source, target)
	expectConfinedTo(t, source, volumeOfClaim(t, outside, "outsider"))
	result.Expect(1).Prints("outsider")
	if phase := harness.Must(mover.Drains.Get(t.Context(), source, get))(t).Status.Phase; phase == api.Succeeded {
		t.Error("the NodeDrain has succeeded, with a claim left on the node")
	}
}

func testNameOutsideNamespace(t *testing.T, a *app) {
	for _, command := range [][]string{{"status"}, {"revert", "--dry-run"}, {"cleanup", "--yes"}} {
		args := append([]string{"transfer"}, command...)
		expectRefusal(t, ctl(t, append(args, a.namespace, "-n", "default")...), a.namespace)
	}
	a.expectKept(source, a.dir)
	ctl(t, "transfer", "status", a.namespace, "-n", a.namespace).Expect(0)
}

func testVerdictIsWithdrawn(a *app) {
	arrivals := map[string]func(t *testing.T){
		"a revert": func(t *testing.T) { ctl(t, "transfer", "revert", a.namespace).Expect(0) },
		"a move": func(t *testing.T) {
			ctl(t, "transfer", "start", "data", "-n", a.namespace, "--to-node", source).Expect(0)
		},
		"a new claim": func(t *testing.T) {
			addIdleClaim(t, a.namespace, "newcomer", workload.ClaimOn(source, "newcomer"))
		},
	}
	for _, arrival := range sample([]string{"a revert", "a move", "a new claim"}, "a revert", "a new claim") {
		a.t.Run("the verdict is withdrawn after "+arrival, func(t *testing.T) {
			drainSource(t).Expect(0).Prints("safe to remove")
			kubectl(t, "uncordon", source)
			arrivals[arrival](t)
			var status api.NodeDrainStatus
			eventually(t, "the NodeDrain to leave Succeeded", func() bool {
				status = harness.Must(mover.Drains.Get(t.Context(), source, get))(t).Status
				return status.Phase != api.Succeeded
			})
			if status.Phase != api.Failed || strings.Contains(status.Message, "is safe to remove") {
				t.Errorf("the NodeDrain is %s: %s", status.Phase, status.Message)
			}
		})
	}
}

func testDormantData(t *testing.T) {
	drainSource(t).Expect(0)
	namespace := newNamespace(t)
	for name, add := range map[string]func(t *testing.T, dir string){
		"volume": func(t *testing.T, dir string) {
			addIdleClaim(t, namespace, "roaming", claimAt(t, namespace, "roaming", "", dir))
			t.Cleanup(func() { kubectl(t, "delete", "-n", namespace, "pvc/roaming", "pv/"+namespace+"-roaming") })
			onNode(t, target, "mkdir -p "+dir)
			runPodWith(t, namespace, "elsewhere", target, "persistentVolumeClaim: {claimName: roaming}")
		},
		"inline": func(t *testing.T, dir string) {
			addScaledDownDeployment(t, namespace, "dormant", inlineHostPath(dir))
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := hostRoot + "/" + namespace + "-" + name
			add(t, dir)
			data := plantCanary(t, source, dir)
			drainSource(t, "--dry-run").Expect(1).Prints(dir)
			drainSource(t).Expect(1).Prints(dir)
			data.expectAlive(t)

			// It is what the node has that counts, and not what an object names.
			onNode(t, source, "rm -r "+dir)
			drainSource(t, "--dry-run").Expect(0)
		})
	}
}

func kubeconfigWithNamespace(t *testing.T, namespace string) string {
	t.Helper()
	kubeconfig := harness.Must(clientcmd.LoadFromFile(os.Getenv("KUBECONFIG")))(t)
	kubeconfig.Contexts[kubeconfig.CurrentContext].Namespace = namespace
	file := filepath.Join(t.TempDir(), "kubeconfig")
	harness.Check(t, clientcmd.WriteToFile(*kubeconfig, file))
	return file
}
