//go:build e2e

package e2e

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/problem"
	"volume-mover/test/harness"
	"volume-mover/test/workload"
)

const waitsFor = "mover.storage/waits-for"

// stateless has no data, and would rather be on the source.
var stateless = `
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: stateless}
spec:
  selector: {matchLabels: {app: stateless}}
  template:
    metadata: {labels: {app: stateless}}
    spec:
      terminationGracePeriodSeconds: 1
      containers: [{name: c, image: "workload:e2e", command: [sleep, "1000"]}]
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference: {matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [` + source + `]}]}`

func TestGuardedKubectlDrainWaitsForASlowFinalPass(t *testing.T) {
	wipesNodes(t)
	const lastWrite = "head -c 6000000 /dev/urandom >/data/last; sha256sum </data/last >/data/last.sum; echo stop"
	set := strings.Replace(oneOfASet("local-path"), "echo stop", lastWrite, 1)
	a := deploy(t, newNamespace(t), "data-app-0", workload.ClaimOn(source, "data-app-0")+set+stateless).forgetLater()
	guardNodes(t, source)
	setGuard(t, source, "{bandwidthLimit: 750Ki}")
	if objection := deletionOf(source); !strings.Contains(objection, "may have live data") {
		t.Errorf("deleting the Node gives %q", objection)
	}

	u := startUpgrade(t, source)
	u.awaitAnswer(`"app-0".*will move with its claim data-app-0`)
	eventually(t, "the pod with no data to go first", func() bool {
		return strings.Contains(u.Stdout.String(), "pod/stateless")
	})
	if drain, err := mover.Drains.Get(t.Context(), source, get); err == nil && drain.Status.Phase.Ended() {
		t.Error("the pod with no data has waited for the drain")
	}
	u.cutPower().Prints("node/" + source + " drained")

	node := a.expectWhole(2)
	a.expectServed(source, node) // so kubectl has left the replacement alone
	a.inPod(node, `test "$(sha256sum </data/last)" = "$(cat /data/last.sum)"`)
	expectEvents(t, "default", "node/"+source, "Released")

	t.Log("The next Node of that name is guarded too, and has no old copy.")
	replace(t, source)
	awaitGuard(t, source, "be idle", func(s *api.NodeGuardStatus) bool { return s.Phase == api.GuardIdle })
	eventually(t, "the old copy to be forgotten", func() bool {
		return !strings.Contains(kubectl(t, "get", "pv"), "mover-old-")
	})
	if node := harness.Must(core.CoreV1().Nodes().Get(t.Context(), source, get))(t); !facts.OptedIn(node) {
		t.Errorf("it has the labels %v", node.Labels)
	}
	ctl(t, "uninstall", "--dry-run").Expect(1).Complains("kubectl delete nodeguards")
	ctl(t, "install", "--on-drain=false").Expect(1).Complains("nothing would release the guards of " + source)
}

// newIdleApp has a claim with data, and no pod until it is woken.
func newIdleApp(t *testing.T) (a *app, wake func()) {
	a = newApp(t).forgetLater()
	kubectl(t, "scale", "-n", a.namespace, "deployment/app", "--replicas=0")
	a.awaitNoPod()
	return a, func() { kubectl(t, "scale", "-n", a.namespace, "deployment/app", "--replicas=1") }
}

// cutOffWebhook has the API server find nobody there, until the next install.
func cutOffWebhook(t *testing.T) {
	kubectl(t, "patch", "validatingwebhookconfiguration/mover-evictions", "--type=json",
		"-p", `[{"op": "replace", "path": "/webhooks/0/clientConfig/service/path", "value": "/nowhere"}]`)
}

func TestGuardedKubectlDrainTakesAnIdleClaimAlong(t *testing.T) {
	for _, how := range sample([]string{"webhook down", "evicting", "deleting"}, "webhook down") {
		t.Run(how, func(t *testing.T) {
			wipesNodes(t)
			a, wake := newIdleApp(t)
			guardNodes(t, source)
			if how == "webhook down" {
				cutOffWebhook(t)
			}
			u := startUpgrade(t, source, fmt.Sprint("--disable-eviction=", how == "deleting"))
			if how == "webhook down" {
				u.awaitAnswer("mover-guard.*disruption budget")
			}
			u.cutPower()
			wake()
			a.expectWhole(2)
			replace(t, source)
		})
	}
}

func TestGuardedKubectlDrainWaitsForAControllerThatIsDown(t *testing.T) {
	onlyInFull(t)
	wipesNodes(t)
	a := newApp(t).forgetLater()
	guardNodes(t, source)
	scale := func(replicas string) {
		kubectl(t, "scale", "-n", api.Namespace, "deployment/mover-controller", "--replicas="+replicas)
	}
	scale("0")
	t.Cleanup(func() { scale("2") })
	kubectl(t, "wait", "-n", api.Namespace, "--for=delete", "pods", "-l", api.NameLabel+"="+api.ControllerName)
	u := startUpgrade(t, source)
	eventually(t, "the pod to be evicted", func() bool { return strings.Contains(u.Stdout.String(), "pod/app-") })
	u.awaitAnswer("mover-guard.*disruption budget")
	scale("2")
	u.cutPower()
	a.expectWhole(2)
	replace(t, source)
}

const strictBudget = `
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: app}
spec: {minAvailable: 1, selector: {matchLabels: {app: app}}}`

// The parts share an app, and each goes on from where the one before left it.
func TestGuardedKubectlDrainSaysWhatItWaitsFor(t *testing.T) {
	onlyInFull(t)
	wipesNodes(t)
	a := newAppOf(t, workload.ClaimOn(source, "data")+deployment+strictBudget).forgetLater()
	guardNodes(t, source)
	awaitReason := func(reason problem.Reason) {
		t.Helper()
		awaitGuard(t, source, "say "+string(reason), func(s *api.NodeGuardStatus) bool { return s.Reason == reason })
	}

	t.Log("A cordon alone moves nothing.")
	kubectl(t, "cordon", source, target, bystander)
	time.Sleep(3 * time.Second)
	if drains := kubectl(t, "get", "nodedrains", "-o", "name"); drains != "" {
		t.Errorf("there is %s", drains)
	}

	t.Log("There is no room anywhere.")
	u := startUpgrade(t, source)
	u.awaitAnswer(a.namespace + "/data cannot leave: there is no node to move to")
	if said := annotationOf(t, "node/"+source, waitsFor); !strings.Contains(said, "no node to move to") {
		t.Errorf("the Node says %q", said)
	}
	if metrics := scrape(t); !strings.Contains(metrics, `mover_guard_blocked_seconds{guarded_node="`+source) {
		t.Errorf("the metrics are\n%s", metrics)
	}

	t.Log("A budget allows no eviction.")
	kubectl(t, "uncordon", target, bystander)
	awaitReason(problem.BudgetTooStrict)
	u.awaitAnswer("cannot leave: .*budget.*kubectl patch nodeguard .*disruptionBudgets")
	a.expectServed(source)

	t.Log("The node is uncordoned midway.")
	setGuard(t, source, "{cutover: manual, overrule: {disruptionBudgets: true}}")
	awaitReason(problem.AwaitingCutover)
	kubectl(t, "uncordon", source)
	awaitGuarding(t, source)
	eventually(t, "the drain to be gone", func() bool { return kubectl(t, "get", "nodedrains", "-o", "name") == "" })
	u.awaitAnswer("it is not cordoned, so its data stays")
	a.expectServed(source)
	a.expectBinding(source)

	t.Log("The same kubectl gets through once it is cordoned again.")
	setGuard(t, source, "{cutover: auto}")
	kubectl(t, "cordon", source)
	u.cutPower()
	a.expectServed(source, a.expectWhole(2))
	replace(t, source)
}

func TestGuardedTwoNodesAreDrainedAtOnce(t *testing.T) {
	onlyInFull(t)
	wipesNodes(t)
	first := newApp(t).forgetLater()
	source, target = target, source
	second := newApp(t).forgetLater()
	source, target = target, source
	guardNodes(t, source, target)
	setGuard(t, source, "{bandwidthLimit: 300Ki}")

	t.Log("The first drain can only choose the node that goes next.")
	kubectl(t, "cordon", bystander)
	upgrades := []upgrade{startUpgrade(t, source)}
	eventually(t, "a move to "+target, func() bool {
		move, err := mover.Moves.Get(t.Context(), "data-to-"+target, get)
		return err == nil && move.Status.Phase == api.Copying
	})
	kubectl(t, "uncordon", bystander)
	upgrades = append(upgrades, startUpgrade(t, target))
	for len(upgrades) > 0 {
		eventually(t, "a drain to return", func() bool {
			for i, u := range upgrades {
				if u.Exited() {
					u.cutPower()
					upgrades = append(upgrades[:i], upgrades[i+1:]...)
					return true
				}
			}
			return false
		})
	}
	first.expectServed(source, bystander)
	second.expectServed(target, bystander)
	replace(t, source)
	replace(t, target)
}

func TestGuardedANodeThatIsNotGuardedIsNotHeld(t *testing.T) {
	onlyInFull(t)
	wipesNodes(t)
	a := newApp(t).forgetLater()
	guardNodes(t, source)

	t.Log("Without the label, a drain only warns.")
	kubectl(t, "label", "node", source, api.OnDrainLabel+"=yes", "--overwrite")
	kubectl(t, "wait", "--for=delete", "nodeguard/"+source)
	ctl(t, "doctor", source).Expect(1).Prints("has a value that means nothing")
	kubectl(t, "label", "node", source, api.OnDrainLabel+"-")
	startUpgrade(t, source).Wait(patience).Expect(0).Complains("is tied to " + source + " by its claim data")
	kubectl(t, "uncordon", source)
	a.expectServed(source, source)

	t.Log("A dead node is held until it is given up.")
	apply(t, "", "{apiVersion: mover.storage/v1alpha1, kind: NodeGuard, metadata: {name: "+source+"}}")
	awaitGuarding(t, source)
	harness.Check(t, hosts.Stop(source))
	if _, err := output(exec.Command("kubectl", "delete", "node", source)); err == nil {
		t.Fatal("the Node was deleted with live data")
	}
	u := startUpgrade(t, source, "--skip-wait-for-delete-timeout=1")
	u.awaitAnswer("is gone for good, run `kubectl annotate")
	kubectl(t, "annotate", "node", source, api.AllowDeleteAnnotation+"=true")
	u.Wait(patience).Expect(0)
	replace(t, source)
	kubectl(t, "delete", "pv", a.volume.Name, "--wait=false")
}

func TestGuardedKubectlDrainWaitsForHostDataThatItHasEvicted(t *testing.T) {
	onlyInFull(t)
	wipesNodes(t)
	namespace := newNamespace(t)
	apply(t, namespace, sleeper("hosted", "hostPath: {path: /var/hosted, type: DirectoryOrCreate}"))
	guardNodes(t, source)
	u := startUpgrade(t, source, "--disable-eviction", "--force")
	awaitGuard(t, source, "name the directory", func(s *api.NodeGuardStatus) bool {
		return strings.Contains(s.Message, `a pod that has left wrote to the host's "/var/hosted"`)
	})
	ctl(t, "drain", source, "--cancel").Expect(1).Complains("kubectl uncordon")

	t.Log("An uncordon does not let a kubectl through that only waits for the guard pod to go.")
	apply(t, namespace, sleeper("hosted", "hostPath: {path: /var/hosted}"))
	kubectl(t, "uncordon", source)
	awaitGuarding(t, source)
	time.Sleep(2 * time.Second) // kubectl looks every second
	u.expectWaiting()

	kubectl(t, "annotate", "node", source, api.IgnoreHostPathsAnnotation+"=/var/hosted")
	u.Wait(patience).Expect(0)
	kubectl(t, "delete", "pod", "hosted", "-n", namespace)
}
