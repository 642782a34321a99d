//go:build e2e

package e2e

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
)

func TestAClassWithImmediateBindingMoves(t *testing.T) {
	t.Parallel()
	a := newAppOf(t, claimOf("immediate", "data")+deployment)
	ctl(t, a.startArgs()...).Expect(0)
	a.expectMoved()
}

func TestProvisionersThatFailChangeNothing(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	a.expectRefused("csi-stubborn did not provision its volume on "+target,
		"--storage-class", "csi-stubborn", "--size", "32Mi")
	a.expectRefused("no volume was provisioned on "+target+" in 3.0s",
		"--storage-class", "silent", "--provision-timeout", "3s")
	a.expectRefused(`StorageClass "missing", since there is none`, "--storage-class", "missing")
}

func TestAClaimShrinksAndGrows(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	a := newApp(t)
	a.expectRefused("holds 2.9 MiB, which is too much for 2Mi", "--size", "2MiB")
	// It would fit in the claim, but not in the filesystem that is made for it.
	a.expectRefused("needs 2.9 MiB on "+target+", and the disk for claim data has",
		"--storage-class", "csi", "--size", "3000Ki")

	onSameNode := []string{"transfer", "start", "data", "-n", a.namespace, "--storage-class", "csi", "--size", "16Mi"}
	ctl(t, append(onSameNode, "--name", a.namespace)...).Expect(0).Prints("within " + source)
	a.expectServed(source, source)
	volume := a.expectRecreated("csi", "16Mi")
	if volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete ||
		volume.Spec.Capacity.Storage().String() != "16Mi" {
		t.Errorf("the volume is %v", volume)
	}
	ctl(t, onSameNode...).Expect(0).Prints("Nothing to do")

	second := a.namespace + "-2"
	t.Cleanup(func() { kubectl(t, "delete", "volumemove", second, "--wait=false") })
	ctl(t, "transfer", "start", "data", "-n", a.namespace, "--name", second,
		"--to-node", target, "--storage-class", "local-path", "--size", "2Gi").Expect(0)
	a.expectServed(source, source, target)

	// The first move's claim has been recreated since, and is still known for its heir.
	a.cleanUp()
	ctl(t, "transfer", "cleanup", second, "--yes").Expect(0)
	a.expectLeftovers()
	if exists(t, source, a.dir) {
		t.Error("the cleanup left the directory")
	}
}

func TestACSIVolumeMovesWithItsGroupAndItsPodsUser(t *testing.T) {
	t.Parallel()
	a := newAppOf(t, claimOf("csi", "data")+nonRoot)
	const rights = `set -e
		touch /data/new
		stat -c '%n %u:%g %a' /data /data/new
		stat -c '%n %u:%g' /data/blob
		rm /data/new`
	before := a.inPod(source, rights)

	// The agent reads through the pod's mount, and must let go of it for the pod to be replaced.
	a.start("--bwlimit", "400KiB")
	a.awaitMove("part of the copy", func(s api.VolumeMoveStatus) bool { return s.Progress.SentBytes > 0 })
	kubectl(t, "delete", "pod", "-n", a.namespace, a.awaitPod(source).Name)
	ctl(t, "transfer", "status", a.namespace, "--watch").Expect(0)
	if after := a.inPod(target, rights); after != before || !strings.Contains(before, "/data/new 1234:2345") {
		t.Errorf("the rights went from\n%s\nto\n%s", before, after)
	}
	a.expectRecreated("csi", "64Mi")
	image := "/var/lib/loop-csi/" + a.volume.Name
	if !exists(t, source, image) {
		t.Error("the old disk went before the cleanup")
	}
	a.cleanUp()
	if exists(t, source, image) || !strings.HasPrefix(a.inPod(target, "sha256sum </data/blob"), a.sum) {
		t.Error("the old disk is left, or the data is not as it was")
	}
}

func TestAVolumeThatAllowsOneMountMovesAfterACutoverIsGivenUp(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	claim := strings.Replace(claimOf("csi-single", "data"), "ReadWriteOnce", "ReadWriteOncePod", 1)
	a := newAppOf(t, claim+deployment)
	a.start("--cutover", "manual", "--bwlimit", "1MiB")
	a.awaitPhase(api.Ready)
	stopping := a.awaitPod(source).Name
	// So much is left for the final pass that the limit passes while a pod of ours has the source mounted.
	a.inPod(source, "echo 5 >/data/linger")
	ctl(t, "transfer", "cutover", a.namespace, "--detach").Expect(0)
	a.awaitMove("the eviction", func(s api.VolumeMoveStatus) bool { return s.Step == api.StepEvict })
	kubectl(t, "exec", "-n", a.namespace, stopping, "--", "sh", "-c", "head -c 20000000 /dev/urandom >/data/late")
	eventually(t, "the final pass to read through our own mount", func() bool {
		spec := a.transfer().Spec
		return spec.Final && !spec.Paused
	})
	const shortLimit = `{"spec":{"maxDowntime":"1s","bandwidthLimit":null}}`
	kubectl(t, "patch", "volumemove", a.namespace, "--type=merge", "-p", shortLimit)
	a.awaitAbandoned("past the limit")
	ctl(t, "transfer", "cutover", a.namespace, "--max-downtime", "5m").Expect(0)
	a.expectServed(source, source, target)
	a.expectRecreated("csi-single", "64Mi")
}

func TestASharedVolumeMovesOnlyToAnotherClass(t *testing.T) {
	t.Parallel()
	namespace := newNamespace(t)
	selector := "      nodeSelector: {kubernetes.io/hostname: " + source + "}\n"
	onSource := strings.Replace(deployment, "      containers:\n", selector+"      containers:\n", 1)
	claim := strings.Replace(claimOf("csi-shared", "data"), "ReadWriteOnce", "ReadWriteMany", 1)
	a := deploy(t, namespace, "data", claim+onSource)
	a.expectRefused("nothing to move")
	ctl(t, "transfer", "start", "data", "-n", namespace, "--name", namespace,
		"--storage-class", "local-path", "--access-mode", "rwo").Expect(0)
	a.expectServed(source, source)
	a.expectRecreated("local-path", "64Mi")
	a.cleanUp()

	// And back to a shared one, which ties the pod to no node, not even the one that wrote it.
	kubectl(t, "delete", "volumemove", namespace)
	toShared := a.startArgs("--storage-class", "csi-shared", "--access-mode", "RWX")
	ctl(t, append(toShared, "--dry-run")...).Expect(0)
	ctl(t, toShared...).Expect(0).Prints("runs on the new volume")
	a.expectServed(source, source, source)
}

func TestAClaimWithNoPodMoves(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	for _, class := range []string{"local-path", "csi"} {
		t.Run(class, func(t *testing.T) {
			t.Parallel()
			a := newAppOf(t, claimOf(class, "data")+deployment)
			kubectl(t, "scale", "-n", a.namespace, "deployment/app", "--replicas=0")
			a.awaitNoPod()
			limit := "5m"
			if class == "csi" { // all is copied behind the fence, which is no downtime while no pod waits
				ctl(t, a.startArgs("--size", "2Mi")...).Expect(1).Complains("does not fit")
				kubectl(t, "delete", "volumemove", a.namespace)
				limit = "1s"
			}
			ctl(t, a.startArgs("--max-downtime", limit)...).Expect(0)
			kubectl(t, "scale", "-n", a.namespace, "deployment/app", "--replicas=1")
			a.expectServed(source, target)
		})
	}
}

func TestACSIVolumeMovesToWhereItsPodWaitsToRun(t *testing.T) {
	t.Parallel()
	a := newAppOf(t, claimOf("csi", "data")+deployment)
	kubectl(t, "patch", "-n", a.namespace, "deployment/app", "-p", `{"spec": {
		"strategy": {"type": "Recreate", "rollingUpdate": null},
		"template": {"spec": {"nodeSelector": {"kubernetes.io/hostname": "`+target+`"}}}
	}}`)
	a.awaitPods("a pod with no node", func(pods []corev1.Pod) bool {
		return len(pods) == 1 && pods[0].Spec.NodeName == ""
	})
	ctl(t, a.startArgs()...).Expect(0)
	a.expectServed(source, target)
}
