//go:build e2e

package e2e

import (
	"context"
	"flag"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/test/harness"
)

var disposable = flag.Bool("disposable", false, "run the tests that wipe nodes, on a cluster that has nothing else")

// needsOwnCluster is for a test that empties nodes, and would be held up by whatever other tests leave on them.
// Its name starts with TestGuarded or TestGuides, which is how `make e2e-guards` finds it.
func needsOwnCluster(t *testing.T) {
	t.Helper()
	if !*disposable {
		t.Skip("it is part of `make e2e-guards`")
	}
	awaitAgents(t)
}

// wipesNodes is for one that replaces machines.
func wipesNodes(t *testing.T) {
	t.Helper()
	needsOwnCluster(t)
	ctl(t, "install", "--on-drain").Expect(0)
	t.Cleanup(func() {
		if t.Failed() {
			postMortem(t, kubectl(t, "get", "nodes,nodeguards,nodedrains,keptdirectories,volumemoves,transfers,pv"))
			postMortem(t, kubectl(t, "get", "pods", "-A", "-o", "wide"))
			logs := kubectl(t, "logs", "-n", api.Namespace, "-l", api.NameLabel+"="+api.ControllerName, "--tail=40")
			postMortem(t, logs)
		}
	})
}

// guardNodes labels some for the length of a test, and returns once their guards are in place.
func guardNodes(t *testing.T, nodes ...string) {
	t.Helper()
	t.Cleanup(func() {
		if t.Failed() {
			postMortem(t, kubectl(t, "get", "nodeguards,nodedrains,keptdirectories", "-o", "yaml"))
		}
		kubectl(t, "delete", "nodeguards,keptdirectories", "--all", "--timeout=1m")
		kubectl(t, "uncordon", "-l", "kubernetes.io/os")
	})
	for _, node := range nodes {
		kubectl(t, "label", "node", node, api.OnDrainLabel+"=Move")
	}
	awaitGuarding(t, nodes...)
}

func awaitGuard(t *testing.T, node, what string, holds func(*api.NodeGuardStatus) bool) {
	t.Helper()
	eventually(t, "the guard of "+node+" to "+what, func() bool {
		guard, err := mover.Guards.Get(context.Background(), node, get)
		return err == nil && holds(&guard.Status)
	})
}

func awaitGuarding(t *testing.T, nodes ...string) {
	t.Helper()
	for _, node := range nodes {
		uid := harness.Must(core.CoreV1().Nodes().Get(t.Context(), node, get))(t).UID
		awaitGuard(t, node, "be ready", func(s *api.NodeGuardStatus) bool {
			return s.NodeUID == uid && s.Phase == api.Guarding && s.Tripwire != "" &&
				meta.IsStatusConditionTrue(s.Conditions, api.ConditionReady)
		})
	}
}

func setGuard(t *testing.T, node, spec string) {
	t.Helper()
	kubectl(t, "patch", "nodeguard", node, "--type=merge", "-p", "spec: "+spec)
}

// upgrade is `kubectl drain` as a tool runs it that destroys the machine next.
type upgrade struct {
	*harness.Process
	t    *testing.T
	node string
}

func startUpgrade(t *testing.T, node string, flags ...string) upgrade {
	args := []string{"drain", node, "--ignore-daemonsets", "--delete-emptydir-data"}
	return upgrade{harness.Start(t, "kubectl", append(args, flags...)...), t, node}
}

// cutPower does that the moment that kubectl returns.
func (u upgrade) cutPower() harness.Result {
	u.t.Helper()
	result := u.Wait(2 * patience).Expect(0)
	harness.Check(u.t, hosts.Stop(u.node))
	return result
}

// awaitAnswer waits for kubectl to be told something, and checks that it goes on waiting.
func (u upgrade) awaitAnswer(pattern string) {
	u.t.Helper()
	eventually(u.t, "kubectl to be told "+pattern, func() bool {
		return u.Exited() || regexp.MustCompile(pattern).MatchString(u.Stderr.String())
	})
	u.expectWaiting()
}

func (u upgrade) expectWaiting() {
	u.t.Helper()
	if u.Exited() {
		u.t.Fatalf("kubectl drain has returned:\n%s%s", u.Stdout.String(), u.Stderr.String())
	}
}

// replace deletes the Node of a machine that is off, and has an empty one of that name join.
func replace(t *testing.T, node string, onBoot ...func()) {
	t.Helper()
	kubectl(t, "delete", "node", node)
	renew(t, node, onBoot...)
	awaitAgentOn(t, node)
}

func renew(t *testing.T, node string, onBoot ...func()) {
	t.Helper()
	// Kubernetes would take a minute to do this.
	kubectl(t, "delete", "pods", "-A", "--field-selector", "spec.nodeName="+node, "--force", "--wait=false")
	harness.Check(t, hosts.Renew(node, api.RestoringTaint))
	for _, prepare := range onBoot {
		prepare()
	}
}

func awaitAgentOn(t *testing.T, node string) {
	t.Helper()
	eventually(t, node+" to have an agent again", func() bool {
		const readiness = `jsonpath={.items[*].status.conditions[?(@.type=="Ready")].status}`
		return kubectl(t, "get", "pods", "-n", api.Namespace, "-l", api.AgentSelector,
			"--field-selector", "spec.nodeName="+node, "-o", readiness) == "True"
	})
	awaitUntainted(t, node)
}

func awaitUntainted(t *testing.T, node string) {
	t.Helper()
	eventually(t, node+" to lose its taints", func() bool {
		taints, err := output(exec.Command("kubectl", "get", "node", node, "-o", "jsonpath={.spec.taints}"))
		return err == nil && taints == ""
	})
}

// forgetLater leaves nothing of an app that could hold the next drain up.
func (a *app) forgetLater() *app {
	a.t.Cleanup(func() {
		if !a.t.Failed() {
			forgetNamespace(a.t, a.namespace)
		}
	})
	return a
}

func forgetNamespace(t *testing.T, namespace string) {
	kubectl(t, "delete", "pdb,cronjob,deployment,statefulset,pod,pvc", "--all", "-n", namespace, "--now")
	kubectl(t, "delete", "volumemoves", "--all")
	for _, pv := range harness.Must(core.CoreV1().PersistentVolumes().List(context.Background(), list))(t).Items {
		if facts.Parked(&pv) {
			kubectl(t, "delete", "pv", pv.Name, "--ignore-not-found")
		}
	}
}

// expectWhole checks that the pod has its data, and that each run but the last has had its last write kept.
func (a *app) expectWhole(runs int) (node string) {
	a.t.Helper()
	node = a.nodeOfPod()
	a.awaitPod(node)
	expectHistory(a.t, a.sum, runs, func(script string) string { return a.inPod(node, script) })
	return node
}

// expectHistory takes the least number of runs.
func expectHistory(t *testing.T, sum string, runs int, inPod func(script string) string) {
	t.Helper()
	var history []string
	harness.Eventually(t, 20*time.Second, time.Second, "the pod to write", func() bool {
		history = strings.Split(inPod("cat /data/history"), "\n")
		return len(history)%2 == 1
	})
	for i := 1; i < len(history); i += 2 {
		if started, found := strings.CutPrefix(history[i-1], "start "); !found || history[i] != "stop "+started {
			t.Errorf("a write is missing from %q", history)
		}
	}
	if got := inPod("sha256sum </data/blob"); got != sum || len(history) < 2*runs-1 {
		t.Errorf("the pod has the sum %s for %s, and the history %q", got, sum, history)
	}
}

func annotationOf(t *testing.T, object, key string, flags ...string) string {
	t.Helper()
	path := "jsonpath={.metadata.annotations." + strings.ReplaceAll(key, ".", `\.`) + "}"
	return kubectl(t, append([]string{"get", object, "-o", path}, flags...)...)
}
