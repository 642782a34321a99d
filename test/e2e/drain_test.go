//go:build e2e

package e2e

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/test/harness"
	"volume-mover/test/workload"
)

func sleeper(name, volume string) string {
	return `
apiVersion: v1
kind: Pod
metadata: {name: ` + name + `}
spec:
  nodeSelector: {kubernetes.io/hostname: ` + source + `}
  tolerations: [{operator: Exists}]
  terminationGracePeriodSeconds: 0
  volumes: [{name: v, ` + volume + `}]
  containers: [{name: c, image: "workload:e2e", command: [sleep, "1000"], volumeMounts: [{name: v, mountPath: /v}]}]`
}

// deletionOf asks the API server whether it would let a node go, and returns its objection.
func deletionOf(node string) string {
	if _, err := output(exec.Command("kubectl", "delete", "node", node, "--dry-run=server")); err != nil {
		return err.Error()
	}
	return ""
}

// rejoin boots a node whose Node may have been deleted.
func rejoin(t *testing.T, node string, start func()) {
	kubectl(t, "delete", "node", node, "--ignore-not-found")
	kubectl(t, "delete", "pods", "-A", "--field-selector", "spec.nodeName="+node, "--force")
	start()
	eventually(t, node+" to have an agent again", func() bool {
		agents := kubectl(t, "get", "pods", "-n", api.Namespace, "-l", api.AgentSelector, "-o", "wide")
		return strings.Contains(agents, node)
	})
	awaitAgents(t)
}

func (a *app) nodeOfPod() (node string) {
	a.awaitPods("one pod", func(pods []corev1.Pod) bool {
		if len(pods) == 1 {
			node = pods[0].Spec.NodeName
		}
		return node != ""
	})
	return node
}

func TestANodeIsRetired(t *testing.T) {
	awaitAgents(t)
	// The node that other tests leave nothing on. No other runs meanwhile.
	source, bystander = bystander, source
	t.Cleanup(func() { source, bystander = bystander, source })
	pair := newAppOf(t, workload.ClaimOn(source, "data")+workload.ClaimOn(source, "wal")+withWAL.Replace(deployment))
	ns := pair.namespace + "-2" // which sorts after the pair's
	kubectl(t, "create", "namespace", ns)
	t.Cleanup(func() {
		kubectl(t, "delete", "namespace", ns, "--wait=false")
		kubectl(t, "delete", "nodedrains,volumemoves", "--all", "--wait=false")
		// If the test got far enough, there is no such node.
		_, _ = output(exec.Command("kubectl", "uncordon", source))
	})
	unused := workload.ClaimOn(source, "unused")
	bare := sleeper("bare", "persistentVolumeClaim: {claimName: stuck}")
	stuck := workload.ClaimOn(source, "stuck") + bare + "\n---\n"
	set := deploy(t, ns, "data-app-0", unused+stuck+workload.ClaimOn(source, "data-app-0")+oneOfASet("local-path"))
	kubectl(t, "wait", "-n", ns, "--for=jsonpath={.status.phase}=Bound", "pvc", "--all", "--timeout=2m")
	cordoned := func() bool {
		return harness.Must(core.CoreV1().Nodes().Get(t.Context(), source, get))(t).Spec.Unschedulable
	}
	ctl(t, "drain", "node/"+source, "--dry-run").Expect(1).Prints(
		pair.namespace+`/data,wal +2\.9 MiB +node-`,
		ns+`/unused .* node-`,
		"Stays: "+ns+"/stuck: pod bare has no controller")
	if cordoned() {
		t.Error("a dry run cordoned the node")
	}

	t.Log("A drain that waits keeps its nodes, lets a pod restart, and can be cancelled.")
	ctl(t, "drain", source, "--cutover", "manual", "--to-node", target, "--detach").Expect(0)
	eventually(t, "its move to be Ready", func() bool {
		move, err := mover.Moves.Get(t.Context(), "data-to-"+target, get)
		return err == nil && meta.IsStatusConditionTrue(move.Status.Conditions, api.ConditionReady)
	})
	for node, guarded := range map[string]bool{source: true, target: true, bystander: false} {
		objection := deletionOf(node)
		namesTheMove := strings.Contains(objection, "-to-"+target+" needs this node")
		if guarded && !namesTheMove || !guarded && objection != "" {
			t.Errorf("deleting %s gives %q", node, objection)
		}
	}
	kubectl(t, "annotate", "node", source, "mover.storage/allow-delete=true")
	if objection := deletionOf(source); objection != "" {
		t.Errorf("the guard cannot be overruled: %s", objection)
	}
	kubectl(t, "annotate", "node", source, "mover.storage/allow-delete-")
	kubectl(t, "delete", "pod", "-n", ns, "app-0")
	set.expectServed(source, source)
	ctl(t, "drain", source, "--pause").Expect(0).Prints("--resume")
	kubectl(t, "wait", "volumemove/data-to-"+target, "--for=condition=Paused", "--timeout=2m")
	ctl(t, "drain", source, "--cancel").Expect(0).Prints("/wal +is still on "+source, source+" is uncordoned")
	pair.expectServed(source)
	if cordoned() {
		t.Error("the node is still cordoned")
	}

	t.Log("One command moves four claims, and names the fifth.")
	ctl(t, "drain", source, "--detach").Expect(0)
	ctl(t, "drain", source).Expect(1).
		Prints("/data +moved to node-", "/wal +moved to node-", "/data-app-0 +moved to node-").
		Prints("/unused +moved to node-", "/stuck +is still on "+source).
		Complains("(?s)Attached.*Plan for.*must not be removed yet: it still has 1 claim")
	expectOneAtATime(t, 3, harness.Must(mover.Drains.Get(t.Context(), source, get))(t))
	for _, object := range []string{"node/" + source, "nodedrain/" + source} {
		expectEvents(t, "default", object, "BarePod.*/unused is on node-.*LiveDataLeft")
	}

	t.Log("It is not safe while a pod keeps data on the host.")
	apply(t, ns, sleeper("hosted", "hostPath: {path: /var/hosted, type: DirectoryOrCreate}"))
	kubectl(t, "delete", "pod", "-n", ns, "bare")
	kubectl(t, "wait", "-n", ns, "--for=condition=Ready", "pod/hosted", "--timeout=2m")
	ctl(t, "drain", source, "--parallel", "2").Expect(1).
		Prints("/stuck +moved to", `Stays: pod `+ns+`/hosted writes to the host's "/var/hosted"`)
	ctl(t, "drain", source, "--ignore-host-path", "/var/hosted/").Expect(0).
		Prints(source+" is safe to remove", "cleanup --node "+source)
	kubectl(t, "delete", "pod", "-n", ns, "hosted")

	ctl(t, "transfer", "cleanup", "--node", source).Expect(2).Complains("--yes")
	ctl(t, "transfer", "cleanup", "--node", source, "--yes").Expect(0).Prints("Deleted .*unused")
	if left := onNode(t, source, "ls "+volumeRoot+" | grep "+pair.namespace+" || true"); left != "" {
		t.Errorf("the node still has %s", left)
	}
	kubectl(t, "drain", source, "--ignore-daemonsets", "--timeout=2m")
	kubectl(t, "delete", "node", source)
	start := stop(t, source)
	defer rejoin(t, source, start)
	pair.expectServed(source, pair.nodeOfPod())
	set.expectServed(source, source, set.nodeOfPod())
	eventually(t, "the node's MoverAgent to go", func() bool {
		return facts.Find(harness.Must(mover.Agents.List(t.Context(), list))(t).Items, source) == nil
	})
}

// expectOneAtATime checks that each cutover of some drains or sets began once the one before had its workload ready.
func expectOneAtATime(t *testing.T, count int, sequences ...metav1.Object) {
	t.Helper()
	var moves []api.VolumeMove
	for _, sequence := range sequences {
		moves = append(moves, movesMadeBy(t, sequence)...)
	}
	if len(moves) != count {
		t.Fatalf("there are %d moves", len(moves))
	}
	slices.SortFunc(moves, func(a, b api.VolumeMove) int {
		return a.Status.Fence.StartedAt.Compare(b.Status.Fence.StartedAt.Time)
	})
	for i, move := range moves[1:] {
		before := moves[i].Status
		ended := before.Fence.StartedAt.Time
		for _, part := range before.Timeline {
			ended = ended.Add(part.Duration.Duration)
		}
		if move.Status.Fence.StartedAt.Time.Before(ended) {
			t.Errorf("%s cut over before %s had ended", move.Name, moves[i].Name)
		}
	}
}

func movesMadeBy(t *testing.T, sequence metav1.Object) []api.VolumeMove {
	t.Helper()
	its := metav1.ListOptions{LabelSelector: api.DrainLabel + "=" + string(sequence.GetUID())}
	return harness.Must(mover.Moves.List(t.Context(), its))(t).Items
}
