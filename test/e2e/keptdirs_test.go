//go:build e2e

package e2e

import (
	"context"
	"os/exec"
	"strings"
	"testing"

	"volume-mover/internal/api"
	"volume-mover/internal/problem"
	"volume-mover/test/harness"
)

const keptDir = hostRoot + "/site data"

// resident is a workload that belongs on one node, and has its data in a host directory.
type resident struct {
	t                    *testing.T
	namespace, node, sum string
}

func newResident(t *testing.T, node string) resident {
	r := resident{t: t, namespace: newNamespace(t), node: node}
	t.Cleanup(func() {
		kubectl(t, "delete", "deployment,pod", "--all", "-n", r.namespace, "--now", "--wait=false")
		_, _ = hosts.Exec(node, "rm", "-rf", keptDir) // after a failure, it may be off
		_, _ = output(exec.Command("kubectl", "annotate", "node", node, api.KeepDirsAnnotation+"-"))
	})
	onHost := strings.Replace(deployment,
		"persistentVolumeClaim: {claimName: data}", "hostPath: {path: "+keptDir+", type: DirectoryOrCreate}", 1)
	apply(t, r.namespace, withPodSpec(onHost, "nodeSelector: {kubernetes.io/hostname: "+node+"}"))
	r.sum = r.inPod("until [ -e /data/history ]; do sleep 0.1; done; chown 7:8 /data; chmod 750 /data; cat /data/sum")
	kubectl(t, "annotate", "node", node, api.KeepDirsAnnotation+"="+keptDir+"/, "+hostRoot+"/missing\n")
	return r
}

func (r resident) inPod(script string) (printed string) {
	r.t.Helper()
	eventually(r.t, "the resident of "+r.node+" to run", func() bool {
		var err error
		cmd := exec.Command("kubectl", "exec", "-n", r.namespace, "deploy/app", "--", "sh", "-c", script)
		printed, err = output(cmd)
		return err == nil
	})
	return strings.TrimSpace(printed)
}

func (r resident) expectWhole(runs int) {
	r.t.Helper()
	expectHistory(r.t, r.sum, runs, r.inPod)
	if rights := r.inPod("stat -c %u:%g:%a /data"); rights != "7:8:750" {
		r.t.Errorf("the directory has the rights %s", rights)
	}
}

func awaitKept(t *testing.T, what string, holds func(*api.KeptDirectoryStatus) bool) {
	t.Helper()
	eventually(t, "the directory to "+what, func() bool {
		for _, kept := range harness.Must(mover.Kept.List(context.Background(), list))(t).Items {
			if kept.Spec.Path == keptDir && holds(&kept.Status) {
				return true
			}
		}
		return false
	})
}

func expectNothingKept(t *testing.T) {
	t.Helper()
	eventually(t, "the kept copies to be erased", func() bool {
		return kubectl(t, "get", "keptdirectories", "-o", "name") == ""
	})
	for _, node := range hosts.Nodes() {
		if left := onNode(t, node, "ls -A "+api.KeptRoot); left != "" {
			t.Errorf("%s still has %s", node, left)
		}
	}
}

func TestGuardedAKeptDirectoryFollowsItsNodeOrHoldsTheRollout(t *testing.T) {
	wipesNodes(t)
	r := newResident(t, source)
	guardNodes(t, source)
	kubectl(t, "cordon", bystander)

	if *full {
		t.Log("A node that was only restarted keeps its own.")
		startUpgrade(t, source).Wait(patience).Expect(0)
		kubectl(t, "uncordon", source)
		r.expectWhole(2)
		expectNothingKept(t)
		awaitGuarding(t, source)
	}

	t.Log("The copy is live data, and moves on.")
	startUpgrade(t, source).cutPower()
	kubectl(t, "delete", "node", source)
	kubectl(t, "uncordon", bystander)
	ctl(t, "drain", target).Expect(0)
	awaitKept(t, "be on "+bystander, func(s *api.KeptDirectoryStatus) bool { return s.Copy.Node == bystander })
	kubectl(t, "delete", "nodedrain", target)
	kubectl(t, "uncordon", target)
	kubectl(t, "label", "node", target, api.OnDrainLabel+"=move")

	t.Log("The new machine has something there.")
	renew(t, source, func() { onNode(t, source, "mkdir -p '"+keptDir+"' && echo new >'"+keptDir+"/own'") })
	awaitKept(t, "conflict", func(s *api.KeptDirectoryStatus) bool { return s.Reason == problem.KeptConflict })
	awaitGuarding(t, target)
	next := startUpgrade(t, target)
	next.awaitAnswer("is not back on " + source + " yet: .*is not empty")
	if left := onNode(t, source, "ls '"+keptDir+"'"); left != "own" {
		t.Errorf("the new machine has %q", left)
	}

	t.Log("Once that is out of the way, all goes on.")
	onNode(t, source, "rm '"+keptDir+"/own'")
	next.Wait(patience).Expect(0)
	r.expectWhole(2)
	expectNothingKept(t)
}
