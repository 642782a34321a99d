//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/test/harness"
	"volume-mover/test/workload"
)

const (
	staticRoot = "/srv/volumes"
	hostRoot   = "/var/platform"
)

// claimOf is a claim of a class, provisioned on the source.
func claimOf(class, name string) string {
	return strings.NewReplacer(
		"spec: {", "spec: {storageClassName: '"+class+"', ",
		"1Gi", "64Mi",
	).Replace(workload.ClaimOn(source, name))
}

// nonRoot is the deployment as the Pod Security level restricted wants it, with an fsGroup.
var nonRoot = strings.NewReplacer(
	"      containers:\n", `      securityContext:
        runAsNonRoot: true
        runAsUser: 1234
        runAsGroup: 1234
        fsGroup: 2345
        seccompProfile: {type: RuntimeDefault}
      containers:
`,
	"          image:", `          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          image:`,
).Replace(deployment)

// withWAL gives a pod a second claim.
var withWAL = strings.NewReplacer(
	"volumeMounts: [", "volumeMounts: [{name: wal, mountPath: /wal}, ",
	"volumes: [", "volumes: [{name: wal, persistentVolumeClaim: {claimName: wal}}, ")

// newAppOf is newApp with another claim, or another workload.
func newAppOf(t *testing.T, manifest string) *app {
	t.Helper()
	return deploy(t, newNamespace(t), "data", manifest)
}

// staticVolume makes a directory on a node, and returns a PersistentVolume of it.
// The spec is added to, in flow style. With no node it has no affinity, and is on the source.
func staticVolume(t *testing.T, name, kind, node, dir, spec string) string {
	t.Helper()
	if node == "" {
		node = source
	} else {
		term := "{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [" + node + "]}]}"
		spec += ", nodeAffinity: {required: {nodeSelectorTerms: [" + term + "]}}"
	}
	onNode(t, node, "mkdir -p "+dir)
	t.Cleanup(func() { kubectl(t, "delete", "pv", name, "--wait=false", "--ignore-not-found") })
	return fmt.Sprintf(`
apiVersion: v1
kind: PersistentVolume
metadata: {name: %s}
spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, %s: {path: %s}, %s}
---
`, name, kind, dir, spec)
}

// mountDisk puts a filesystem of its own on a directory of a node.
func mountDisk(t *testing.T, node, dir, size, mkfs string) {
	t.Helper()
	image := dir + ".img"
	onNode(t, node, "mkdir -p "+dir+" && truncate -s "+size+" "+image)
	onNode(t, node, mkfs+" -q "+image+" && mount -o loop "+image+" "+dir)
	t.Cleanup(func() { onNode(t, node, "umount -l "+dir+"; rm "+image) })
}

// inPod runs a script in the app's pod.
func (a *app) inPod(node, script string) string {
	a.t.Helper()
	pod := a.awaitPod(node)
	return strings.TrimSpace(kubectl(a.t, "exec", "-n", a.namespace, pod.Name, "--", "sh", "-c", script))
}

// expectServed checks, through the pod, that it has its data and has run on those nodes, cleanly and in turn.
func (a *app) expectServed(nodes ...string) {
	a.t.Helper()
	last := nodes[len(nodes)-1]
	want := ""
	for _, node := range nodes {
		want += "start " + node + "\nstop " + node + "\n"
	}
	want = strings.TrimSuffix(want, "\nstop "+last+"\n")
	const awaitLinesAndRead = `
		for i in $(seq 50); do [ $(wc -l </data/history) -ge %d ] || sleep 0.1; done
		sha256sum </data/blob
		cat /data/history`
	got := a.inPod(last, fmt.Sprintf(awaitLinesAndRead, 2*len(nodes)-1))
	if got != a.sum+"\n"+want {
		a.t.Errorf("the pod reads\n%s\nand not\n%s\n%s", got, a.sum, want)
	}
}

// expectCapacity checks what both the claim and its volume show.
func (a *app) expectCapacity(want string) {
	a.t.Helper()
	claim, volume := a.binding()
	ofClaim := claim.Status.Capacity.Storage().String()
	ofVolume := volume.Spec.Capacity.Storage().String()
	if ofClaim != want || ofVolume != want {
		a.t.Errorf("the claim shows %s and its volume %s, and not %s", ofClaim, ofVolume, want)
	}
}

// expectRecreated checks the claim after a move that had to create it again.
func (a *app) expectRecreated(class, size string) *corev1.PersistentVolume {
	a.t.Helper()
	claim, volume := a.binding()
	recreated := claim.UID != a.claim.UID && claim.Labels["team"] == a.claim.Labels["team"]
	hasClass := *claim.Spec.StorageClassName == class && volume.Spec.StorageClassName == class
	hasSize := claim.Spec.Resources.Requests.Storage().String() == size &&
		claim.Status.Capacity.Storage().Equal(*volume.Spec.Capacity.Storage())
	if !recreated || !hasClass || !hasSize {
		a.t.Errorf("the claim should have class %s and size %s, and is %v", class, size, claim)
	}
	text := fmt.Sprint(claim.Annotations, volume.Annotations, volume.Labels)
	if strings.Contains(text, " mover.storage/") || strings.Contains(text, "[mover.storage/") {
		a.t.Errorf("something of ours is left in %s", text)
	}
	a.expectLeftovers(a.volume.Name)
	return volume
}

func (a *app) expectLeftovers(volumes ...string) {
	a.t.Helper()
	want := ""
	for _, name := range volumes {
		want += "pv/" + name
	}
	eventually(a.t, "nothing to be left but "+want, func() bool { return strings.Join(a.leftovers(), "") == want })
}

// expectRefused runs a move that is refused, by the command or by the controller,
// and checks that the workload never noticed.
func (a *app) expectRefused(complaint string, flags ...string) {
	a.t.Helper()
	pod := a.awaitPod(source)
	ctl(a.t, a.startArgs(flags...)...).Expect(1).Complains(complaint)
	kubectl(a.t, "delete", "volumemove", a.namespace, "--ignore-not-found")
	a.expectLeftovers()
	claim, volume := a.binding()
	sameVolume := volume.UID == a.volume.UID && volume.Spec.String() == a.volume.Spec.String()
	if a.awaitPod(source).UID != pod.UID || claim.UID != a.claim.UID || !sameVolume {
		a.t.Errorf("the refusal changed the pod, the claim or the volume, which is now %v", volume)
	}
}

func (a *app) cleanUp() harness.Result {
	a.t.Helper()
	return ctl(a.t, "transfer", "cleanup", a.namespace, "--yes").Expect(0)
}

// storageOf names the data of a volume, whatever its kind.
func storageOf(pv *corev1.PersistentVolume) string {
	if pv.Spec.CSI != nil {
		return pv.Spec.CSI.VolumeHandle
	}
	return facts.Directory(pv)
}

// leftovers lists the pods, claims and volumes that moves of this app have made or parked.
func (a *app) leftovers() (left []string) {
	a.t.Helper()
	ours := metav1.ListOptions{LabelSelector: api.MoveLabel + "=" + a.namespace}
	for _, pod := range harness.Must(core.CoreV1().Pods(api.Namespace).List(a.t.Context(), ours))(a.t).Items {
		left = append(left, "pod/"+pod.Name)
	}
	claims := core.CoreV1().PersistentVolumeClaims(api.Namespace)
	for _, claim := range harness.Must(claims.List(a.t.Context(), ours))(a.t).Items {
		left = append(left, "pvc/"+claim.Name)
	}
	for _, volume := range harness.Must(core.CoreV1().PersistentVolumes().List(a.t.Context(), list))(a.t).Items {
		ref := volume.Spec.ClaimRef
		if strings.Contains(storageOf(&volume), a.namespace) && ref != nil && ref.Namespace == api.Namespace {
			left = append(left, "pv/"+volume.Name)
		}
	}
	return left
}
