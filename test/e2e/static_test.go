//go:build e2e

package e2e

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/test/harness"
)

// newStaticApp has a volume that nobody provisioned, reserved for the claim.
func newStaticApp(t *testing.T, kind, node, class, claim, manifest string) *app {
	t.Helper()
	namespace := newNamespace(t)
	return deploy(t, namespace, claim, reservedVolume(t, kind, node, namespace, class, claim)+manifest)
}

// reservedVolume is a static volume for a claim, with the name of its namespace.
func reservedVolume(t *testing.T, kind, node, namespace, class, claim string) string {
	t.Helper()
	return staticVolume(t, namespace, kind, node, staticRoot+"/"+namespace,
		"storageClassName: '"+class+"', claimRef: {namespace: "+namespace+", name: "+claim+"}")
}

func oneOfASet(class string) string {
	return strings.NewReplacer(
		"replicas: 3", "replicas: 1",
		"spec: {accessModes", "spec: {storageClassName: "+class+", accessModes",
	).Replace(statefulSet)
}

func TestAStaticVolumeOfAStatefulSetMovesToTheSamePathAndBack(t *testing.T) {
	t.Parallel()
	a := newStaticApp(t, "local", source, "manual", "data-app-0", oneOfASet("manual"))
	ctl(t, a.startArgs()...).Expect(0).Prints("kept in a file for kubectl apply", "(?s)path: "+a.dir+".*- "+target)
	a.expectServed(source, target)
	if dir := a.expectBinding(target); dir != a.dir {
		t.Errorf("the volume is at %s", dir)
	}

	// The way back leads onto the old copy, which lacks only a few lines.
	back := a.namespace + "-back"
	t.Cleanup(func() { kubectl(t, "delete", "volumemove", back, "--wait=false") })
	goBack := []string{"transfer", "start", a.claim.Name, "-n", a.namespace, "--to-node", source, "--name", back}
	moved := harness.JSON[moveResult](ctl(t, append(goBack, "-o", "json")...).Expect(0))
	a.expectServed(source, target, source)
	if moved.SentBytes > 100_000 {
		t.Errorf("%d bytes were sent back", moved.SentBytes)
	}
	a.cleanUp().Prints("no old copy left")
	ctl(t, "transfer", "cleanup", back, "--yes").Expect(0)
	a.expectServed(source, target, source)
	if exists(t, target, a.dir) {
		t.Error("the cleanup left the directory")
	}
	a.expectLeftovers()
}

func TestAHostPathVolumeWithNoClassMovesToAnotherPath(t *testing.T) {
	t.Parallel()
	a := newStaticApp(t, "hostPath", source, "", "data", claimOf("", "data")+deployment)
	dir := a.dir + "-new/deep"
	onNode(t, target, "mkdir "+a.dir+" && echo data >"+a.dir+"/precious")
	a.expectRefused("holds other data")

	a.start("--to-path", dir, "--cutover", "manual")
	a.awaitPhase(api.Ready)
	ctl(t, "transfer", "cancel", a.namespace).Expect(0)
	a.expectLeftovers()
	if exists(t, target, dir) {
		t.Error("the cancel left the partial copy")
	}
	kubectl(t, "delete", "volumemove", a.namespace)

	ctl(t, a.startArgs("--to-path", dir+"/\n")...).Expect(0)
	a.expectServed(source, target)
	a.cleanUp()
	if a.expectBinding(target) != dir || exists(t, source, a.dir) || !exists(t, target, a.dir+"/precious") {
		t.Error("the volume is elsewhere, the old copy is left, or other data is gone")
	}
}

func TestAStatefulSetMovesOntoAReadyMadeDisk(t *testing.T) {
	t.Parallel()
	a := newStaticApp(t, "local", source, "manual", "data-app-0", oneOfASet("manual"))
	disk := func(name, size, mkfs string) (volume, dir string) {
		volume = a.namespace + "-" + name
		dir = a.dir + "-" + name
		mountDisk(t, target, dir, size, mkfs)
		apply(t, "default", staticVolume(t, volume, "local", target, dir, "storageClassName: "+volume))
		return volume, dir
	}
	tiny, _ := disk("tiny", "2M", "mkfs.ext4 -N 16 -O ^has_journal")
	a.inPod(source, "cd /data && touch $(seq 40)")
	a.expectRefused(`needs 2.9 MiB on `+target+`.*also, .*needs 44 inodes`, "--to-volume", tiny)

	volume, dir := disk("xfs", "320M", "mkfs.xfs")
	a.start("--to-volume", volume, "--cutover", "manual")
	a.awaitPhase(api.Ready)
	ctl(t, "transfer", "cancel", a.namespace).Expect(0)
	kubectl(t, "wait", "pv/"+volume, "--for=jsonpath={.status.phase}=Available")
	if left := onNode(t, target, "ls -A "+dir); left != "" {
		t.Errorf("the cancel left %q on the disk", left)
	}
	kubectl(t, "delete", "volumemove", a.namespace)

	// With no --to-node, it is the volume's.
	ctl(t, "transfer", "start", a.claim.Name, "-n", a.namespace, "--name", a.namespace,
		"--to-volume", "pv/"+volume).Expect(0)
	a.expectServed(source, target)
	_, bound := a.binding()
	mount := a.inPod(target, "grep ' /data ' /proc/mounts")
	if bound.Name != volume || !strings.Contains(mount, " xfs ") {
		t.Errorf("the claim is bound to %s, or the pod has another disk", bound.Name)
	}
	a.cleanUp()
	if exists(t, source, a.dir) {
		t.Error("the cleanup left the directory")
	}
}

func TestAVolumeWithNoAffinityGainsOne(t *testing.T) {
	t.Parallel()
	// Only a preference leads the pod to its data, and it would lead it back there.
	lured := strings.Replace(deployment, "      containers:\n", `      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference:
                matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [`+source+`]}]
      containers:
`, 1)
	a := newStaticApp(t, "hostPath", "", "", "data", claimOf("", "data")+lured)
	a.expectRefused("is in use on "+source, "--from-node", bystander)
	kubectl(t, "scale", "-n", a.namespace, "deployment/app", "--replicas=0")
	a.awaitNoPod()
	ctl(t, a.startArgs()...).Expect(1).ComplainsInOneLine("give --from-node")
	ctl(t, a.startArgs("--from-node", bystander)...).Expect(1).
		ComplainsInOneLine("has no directory .* on " + bystander)
	kubectl(t, "scale", "-n", a.namespace, "deployment/app", "--replicas=1")
	a.expectServed(source, source)

	ctl(t, a.startArgs()...).Expect(0).Complains("has no node affinity; it gets one")
	a.expectServed(source, source, target)
	if _, volume := a.binding(); !facts.HasAffinity(volume) {
		t.Error("the volume has no affinity")
	}
	a.cleanUp()
	if exists(t, source, a.dir) {
		t.Error("the cleanup left the directory")
	}
}

func TestAClaimWhoseClassIsGoneMoves(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	namespace := newNamespace(t)
	apply(t, "default", `
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: `+namespace+`}
provisioner: rancher.io/local-path
volumeBindingMode: WaitForFirstConsumer`)
	a := deploy(t, namespace, "data", claimOf(namespace, "data")+deployment)
	kubectl(t, "delete", "storageclass", namespace)
	ctl(t, a.startArgs()...).Expect(0)
	a.expectServed(source, target)
	_, volume := a.binding()
	a.cleanUp()
	if exists(t, source, a.dir) || strings.Contains(volume.String(), source) ||
		volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete {
		t.Errorf("the old copy is left, or the new volume names its node, or has another policy: %v", volume)
	}
}
