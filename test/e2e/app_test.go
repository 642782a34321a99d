//go:build e2e

package e2e

import (
	"context"
	"crypto/rand"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/test/harness"
	"volume-mover/test/workload"
)

// The test workload keeps a history of where it starts and stops. Its last act
// is a write, so a copy made a moment too soon lacks a line.
const podTemplate = `
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}}
    spec:
      containers:
        - name: app
          image: workload:e2e
          command:
            - sh
            - -c
            - |
              trap 'sleep $(cat /data/linger 2>/dev/null || echo 0.3); echo stop $NODE >>/data/history; exit' INT
              if [ ! -e /data/history ]; then
                head -c 3000000 /dev/urandom >/data/blob
                sha256sum </data/blob >/data/sum
              fi
              echo start $NODE >>/data/history
              while :; do sleep 1000 & wait; done
          env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          volumeMounts: [{name: data, mountPath: /data}]`

const deployment = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:` + podTemplate + `
      volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]`

const statefulSet = `
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: app}
spec:
  replicas: 3
  podManagementPolicy: Parallel
  persistentVolumeClaimRetentionPolicy: {whenScaled: Delete}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}` + podTemplate

// app is one claim of a workload, in a namespace of its own, as it was at the start.
type app struct {
	t         *testing.T
	namespace string
	claim     *corev1.PersistentVolumeClaim
	volume    *corev1.PersistentVolume
	dir       string
	// sum is that of the data, as the pod first wrote it.
	sum string
	// crashed says that a pod was not stopped by us, so that its history may have a gap.
	crashed bool
}

func newNamespace(t *testing.T) string {
	t.Helper()
	namespace := "e2e-" + strings.ToLower(rand.Text()[:6])
	kubectl(t, "create", "namespace", namespace)
	t.Cleanup(func() {
		if t.Failed() {
			postMortem(t, kubectl(t, "get", "pods,pvc,events", "-n", namespace, "-o", "wide"))
			postMortem(t, kubectl(t, "get", "volumemove", namespace, "--ignore-not-found", "-o", "yaml"))
		}
		kubectl(t, "delete", "volumemove,namespace", namespace, "--ignore-not-found", "--wait=false")
		// Loop devices are few, so an old copy on one does not stay.
		const reclaim = `{"spec":{"persistentVolumeReclaimPolicy":"Delete","claimRef":{"uid":"none"}}}`
		volumes := core.CoreV1().PersistentVolumes()
		for _, pv := range harness.Must(volumes.List(context.Background(), list))(t).Items {
			if pv.Spec.CSI != nil && strings.Contains(pv.Name, namespace) && pv.Status.Phase != corev1.VolumeBound {
				kubectl(t, "patch", "pv", pv.Name, "-p", reclaim)
			}
		}
	})
	return namespace
}

func newApp(t *testing.T) *app {
	t.Helper()
	return newAppOf(t, workload.ClaimOn(source, "data")+deployment)
}

func deploy(t *testing.T, namespace, claim, manifest string) *app {
	t.Helper()
	apply(t, namespace, manifest)
	if strings.Contains(manifest, "postgres") {
		return awaitApp(t, namespace, claim)
	}
	return adopt(t, namespace, claim)
}

// adopt takes up a test workload that something else has made.
func adopt(t *testing.T, namespace, claim string) *app {
	t.Helper()
	a := awaitApp(t, namespace, claim)
	a.sum = a.inPod(source, "until [ -e /data/history ]; do sleep 0.1; done; cat /data/sum")
	return a
}

func awaitApp(t *testing.T, namespace, claim string) *app {
	t.Helper()
	a := &app{
		t:         t,
		namespace: namespace,
		claim:     &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: claim}},
	}
	a.awaitPod(source)
	a.claim, a.volume = a.binding()
	a.dir = facts.Directory(a.volume)
	return a
}

func (a *app) binding() (*corev1.PersistentVolumeClaim, *corev1.PersistentVolume) {
	a.t.Helper()
	claim := harness.Must(core.CoreV1().PersistentVolumeClaims(a.namespace).Get(a.t.Context(), a.claim.Name, get))(a.t)
	return claim, harness.Must(core.CoreV1().PersistentVolumes().Get(a.t.Context(), claim.Spec.VolumeName, get))(a.t)
}

// awaitPods waits for the pods that use the claim to be as wanted. A list that fails says nothing about them.
func (a *app) awaitPods(what string, wanted func([]corev1.Pod) bool) {
	a.t.Helper()
	eventually(a.t, what, func() bool {
		pods, err := core.CoreV1().Pods(a.namespace).List(a.t.Context(), list)
		return err == nil && wanted(facts.Users(pods.Items, []string{a.claim.Name}))
	})
}

func (a *app) awaitNoPod() {
	a.t.Helper()
	a.awaitPods("the pod to go", func(pods []corev1.Pod) bool { return len(pods) == 0 })
}

func (a *app) awaitPod(node string) (pod corev1.Pod) {
	a.t.Helper()
	a.awaitPods("the pod to be ready on "+node, func(pods []corev1.Pod) bool {
		if len(pods) != 1 {
			return false
		}
		pod = pods[0]
		return pod.Spec.NodeName == node && facts.PodReady(&pod) != nil
	})
	return pod
}

// startArgs names the move after the namespace.
func (a *app) startArgs(flags ...string) []string {
	args := []string{"transfer", "start", a.claim.Name, "-n", a.namespace, "--to-node", target, "--name", a.namespace}
	return append(args, flags...)
}

func (a *app) start(flags ...string) {
	a.t.Helper()
	ctl(a.t, a.startArgs(append(flags, "--detach")...)...).Expect(0)
}

func (a *app) awaitMove(what string, holds func(api.VolumeMoveStatus) bool) (move *api.VolumeMove) {
	a.t.Helper()
	eventually(a.t, what, func() bool {
		var err error
		move, err = mover.Moves.Get(a.t.Context(), a.namespace, get)
		return err == nil && holds(move.Status)
	})
	return move
}

func (a *app) awaitPhase(phase api.Phase) *api.VolumeMove {
	a.t.Helper()
	move := a.awaitMove("the move to be "+string(phase), func(s api.VolumeMoveStatus) bool {
		return s.Phase == phase || s.Phase.Ended()
	})
	if move.Status.Phase != phase {
		a.t.Fatalf("the move is %s, not %s: %s", move.Status.Phase, phase, move.Status.Message)
	}
	return move
}

// expectBinding checks that the claim is the same object, bound as before, to a volume on node.
func (a *app) expectBinding(node string) (dir string) {
	a.t.Helper()
	claim, volume := a.binding()
	sameClaim := claim.UID == a.claim.UID && claim.Labels["team"] == a.claim.Labels["team"]
	boundAsBefore := claim.Status.Phase == corev1.ClaimBound && volume.Name == a.volume.Name
	if !sameClaim || !boundAsBefore {
		a.t.Errorf("the claim changed: was %v, is %v", a.claim, claim)
	}
	if !facts.Reaches(harness.Must(core.CoreV1().Nodes().Get(a.t.Context(), node, get))(a.t), volume) {
		a.t.Errorf("the volume is not on %s: %v", node, volume.Spec.NodeAffinity)
	}
	samePolicy := volume.Spec.PersistentVolumeReclaimPolicy == a.volume.Spec.PersistentVolumeReclaimPolicy
	if !samePolicy || volume.Annotations["mover.storage/lock"] != "" {
		a.t.Errorf("the volume is still locked, or has another policy: %v", volume)
	}
	return facts.Directory(volume)
}

// expectData checks that the pod runs on node, with all that it ever wrote.
func (a *app) expectData(node string) {
	a.t.Helper()
	a.awaitPod(node)
	dir := a.expectBinding(node)
	a.expectBlob(node, dir)
	var history string
	eventually(a.t, "the pod to write on "+node, func() bool {
		history = onNode(a.t, node, "cat "+dir+"/history")
		return strings.HasSuffix(history, "start "+node)
	})
	if strings.Contains(history, "start "+source+"\nstart") && !a.crashed {
		a.t.Errorf("two pods had the volume at once:\n%s", history)
	}
	if node == source {
		return
	}
	if old := onNode(a.t, source, "cat "+a.dir+"/history"); !strings.HasPrefix(history, old+"\nstart "+node) {
		a.t.Errorf("the history on %s:\n%s\ndoes not continue that on %s:\n%s", node, history, source, old)
	}
}

func (a *app) expectBlob(node, dir string) {
	a.t.Helper()
	got := onNode(a.t, node, "sha256sum <"+dir+"/blob")
	want := onNode(a.t, source, "cat "+a.dir+"/sum")
	if got != want {
		a.t.Errorf("the data on %s has the sum %s, not %s", node, got, want)
	}
}

func (a *app) expectMoved() {
	a.t.Helper()
	a.expectData(target)
	a.expectBlob(source, a.dir)
	eventually(a.t, "only the old volume to be left", func() bool {
		left := a.leftovers()
		return len(left) == 1 && strings.HasPrefix(left[0], "pv/mover-old-")
	})
}

// expectUntouched checks that all is as it was before the move.
func (a *app) expectUntouched() {
	a.t.Helper()
	eventually(a.t, "nothing to be left over", func() bool {
		listCopies := "ls " + volumeRoot + " | grep " + a.namespace + " || true"
		return len(a.leftovers()) == 0 && onNode(a.t, target, listCopies) == ""
	})
	a.expectData(source)
	if _, volume := a.binding(); volume.UID != a.volume.UID {
		a.t.Error("the volume was replaced")
	}
}
