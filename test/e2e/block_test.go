//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/cli/report"
	"volume-mover/internal/drain"
	"volume-mover/test/harness"
)

func TestADeviceMovesOverALargerOneAndBack(t *testing.T) {
	t.Parallel()
	a, old := newDeviceApp(t, 64, "", rawDeployment)
	ctl(t, a.startArgs()...).Expect(1).Complains("has no Available block volume")
	volume, device := a.spare("used", 96)
	device.run("yes earlier | head -c 96M >$D")

	a.expectRefused("is not blank: it has data in its first MiB.*--overwrite")
	ctl(t, a.startArgs("--overwrite")...).Expect(2).Complains("--yes")
	ctl(t, a.startArgs("--overwrite", "--yes")...).Expect(0).Prints("a block device of 64")
	a.expectServed(source, target)
	if _, bound := a.binding(); bound.Name != volume || !device.zerosFrom(25) {
		t.Errorf("the claim has the volume %s, or old bytes show through", bound.Name)
	}

	const atItsEnd = " | dd of=/dev/disk bs=4096 seek=20000 count=1 conv=sync,notrunc,fsync status=none"
	a.inPod(target, "echo grown"+atItsEnd)
	ctl(t, "transfer", "revert", a.namespace).Expect(1).Complains("has come to use more than the 64")
	a.inPod(target, "cat /dev/zero"+atItsEnd)
	back := harness.JSON[moveResult](ctl(t, "transfer", "revert", a.namespace, "-o", "json").Expect(0)).Name
	t.Cleanup(func() { kubectl(t, "delete", "volumemove", back, "--wait=false") })
	a.expectServed(source, target, source)
	a.expectCapacity("64Mi")

	ctl(t, "transfer", "cleanup", back, "--yes").Expect(0).Prints("the agent on " + target + ` wiped "` + device.path)
	if !device.zerosFrom(0) {
		t.Error("the old device was not wiped")
	}
	a.expectServed(source, target, source)
	expectNoLender(t, old, device)
}

func TestACSIDeviceMovesWithTheFilesystemOfItsPod(t *testing.T) {
	t.Parallel()
	a := newAppOf(t, onePodDevice+claimOf("local-path", "wal")+withWAL.Replace(rawDeployment))
	a.inPod(source, "echo kept >/wal/segment")
	ctl(t, a.startArgs("--size", "32Mi")...).Expect(1).Complains("cannot shrink")

	moved := harness.JSON[report.MoveResult](ctl(t, a.startArgs("--size", "80Mi", "-o", "json")...).Expect(0))
	a.expectServed(source, target)
	if len(moved.Volumes) != 2 || !moved.Volumes[0].Block || moved.Volumes[1].Block {
		t.Errorf("the result is %+v", moved)
	}
	const tail = `blockdev --getsize64 /dev/disk; dd if=/dev/disk bs=1M skip=64 status=none | tr -d '\0' | wc -c`
	if got := a.inPod(target, tail+"; cat /wal/segment"); got != "83886080\n0\nkept" {
		t.Errorf("the size, the old bytes past the source's end, and the other claim are %q", got)
	}
	a.cleanUp().Prints("deleted by its provisioner; volume-mover did not wipe", a.namespace+`_wal" on `+source)
	a.expectLeftovers()
}

// This one is alone, since it kills an agent.
func TestAFilesystemInADeviceIsCleanAfterAMoveUnderLoad(t *testing.T) {
	onlyInFull(t)
	for filesystem, fsck := range map[string]string{"ext4": "e2fsck -fn", "xfs": "xfs_repair -n"} {
		t.Run(filesystem, func(t *testing.T) {
			manifest := strings.Replace(mountingDeployment, "FILESYSTEM", filesystem, 1)
			a, _ := newDeviceApp(t, 320, "mkfs."+filesystem+" -q $D", manifest)
			_, device := a.spare("blank", 320)
			a.start("--cutover", "manual", "--bwlimit", "2MiB")
			a.awaitMove("the copy to begin", func(s api.VolumeMoveStatus) bool { return s.Progress.SentBytes > 0 })
			replaceAgent(t, target)
			ctl(t, "transfer", "set", a.namespace, "--bwlimit", "1GiB").Expect(0)
			a.awaitPhase(api.Ready)
			ctl(t, "transfer", "cutover", a.namespace).Expect(0)
			a.expectServed(source, target)

			kubectl(t, "delete", "deployment", "app", "-n", a.namespace, "--cascade=foreground")
			device.run("for try in 1 2 3 4 5; do " + fsck + " $D && exit; sleep 1; done; exit 1")
		})
	}
}

func TestADeviceThatIsNotFreeIsRefusedWhateverTheFlags(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	a, _ := newDeviceApp(t, 64, "", rawDeployment)
	refused := func(complaint string, device loop, flags ...string) {
		t.Helper()
		before := device.sum()
		a.expectRefused(complaint, append(flags, "--overwrite", "--yes")...)
		if device.sum() != before {
			t.Errorf("%s has changed", device.path)
		}
	}

	volume, mounted := a.spare("mounted", 64)
	mounted.run("mkfs.ext4 -q $D && mount -m -o ro $D /mnt/" + volume)
	refused("is mounted, or claimed", mounted, "--to-volume", volume)
	mounted.run("umount $D")
	kubectl(t, "delete", "pv", volume)

	small := home.newLoop(t, target, a.namespace+"-small", "63M")
	refused("is smaller than the device of claim data, by 1", small, "--to-path", small.path)
	refused("is smaller than", small, "--to-volume", small.offer(a.namespace+"-small", "other", "64Mi", ""))

	taken := home.newLoop(t, target, a.namespace+"-taken", "64M")
	other := newNamespace(t)
	taken.offer(other, other, "64Mi", "claimRef: {namespace: "+other+", name: data}")
	apply(t, other, blockClaim(other, "data"))
	awaitVolume(t, other, corev1.VolumeBound)
	refused("where volume "+other+" is", taken, "--to-path", taken.path)
	link := staticRoot + "/" + other
	taken.run("ln -s $D " + link)
	refused("where volume "+other+" is", taken, "--to-path", link)

	whole := home.newLoop(t, target, a.namespace+"-whole", "200M", "--partscan")
	part := whole
	part.path = whole.run("addpart $D 1 2048 204800 && " +
		"mknod ${D}p1 b $(tr : ' ' </sys/class/block/${D#/dev/}p1/dev) && echo ${D}p1")
	t.Cleanup(func() { kubectl(t, "delete", "pv", other+"-part") })
	part.offer(other+"-part", other+"-part", "100Mi", "")
	refused("where volume "+other+"-part is", whole, "--to-path", whole.path)

	a.expectRefused("there is no such device", "--to-path", "/dev/"+a.namespace)

	volume, large := a.spare("4k", 64, "--sector-size", "4096")
	refused("logical sectors of 4096 bytes, and claim data of 512", large, "--to-volume", volume)
	ctl(t, a.startArgs("--to-volume", volume, "--allow-other-sector-size")...).Expect(0)
	a.expectServed(source, target)
}

func TestADeviceThatAPodHasMappedIsRefused(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	other := newAppOf(t, blockClaim("csi", "data")+rawDeployment)
	a, _ := newDeviceApp(t, 64, "", rawDeployment)
	mapped := other.volume.Spec.CSI.VolumeAttributes["device"]
	a.expectRefused("where volume "+other.volume.Name+" is",
		"--to-node", source, "--to-path", mapped, "--overwrite", "--yes")
	other.expectServed(source)
}

func TestACancelWipesOnlyTheDeviceThatWasWritten(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	a, _ := newDeviceApp(t, 64, "", rawDeployment)
	volume, device := a.spare("blank", 64)
	a.start("--cutover", "manual")
	a.awaitPhase(api.Ready)
	ctl(t, "transfer", "cancel", a.namespace).Expect(0)
	awaitVolume(t, volume, corev1.VolumeAvailable)
	if !device.zerosFrom(0) {
		t.Error("the cancel has left the partial copy")
	}
	a.expectServed(source)
}

func TestADeviceIsKnownByItsIdentityAndNotItsName(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	namespace := newNamespace(t)
	old := home.newLoop(t, source, namespace, "64M")
	stranger := home.newLoop(t, source, namespace+"-stranger", "64M")
	stranger.run("yes precious | head -c 64M >$D")
	named := old
	named.path = staticRoot + "/" + namespace
	old.run("ln -s $D " + named.path)
	named.offer(namespace, namespace, "64Mi", "claimRef: {namespace: "+namespace+", name: data}")
	a := deploy(t, namespace, "data", blockClaim(namespace, "data")+rawDeployment)
	device := home.newLoop(t, target, namespace+"-new", "64M")
	ctl(t, a.startArgs("--to-path", device.path)...).Expect(0)
	a.expectServed(source, target)

	before := stranger.sum()
	stranger.run("ln -sfn $D " + named.path)
	ctl(t, "transfer", "cleanup", namespace, "--yes").Expect(1).Complains("names another device than it did")
	ctl(t, "transfer", "revert", namespace).Expect(1).Complains("is not at")
	old.run("ln -sfn $D " + named.path)
	a.cleanUp().Prints("wiped")
	if stranger.sum() != before || !old.zerosFrom(0) {
		t.Error("the wrong device was wiped")
	}
}

func TestADeviceIsClonedAndMovesToAnotherClassAndNamespace(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	a, _ := newDeviceApp(t, 64, "", rawDeployment)
	staging, elsewhere := newNamespace(t), newNamespace(t)
	t.Cleanup(func() {
		kubectl(t, "delete", "volumemove", staging+"-in", a.namespace+"-in", "--ignore-not-found", "--wait=false")
	})
	ctl(t, "transfer", "clone", "data", "-n", a.namespace, "--name", staging, "--to-namespace", staging,
		"--to-node", target, "--storage-class", "csi").Expect(0)
	a.expectServed(source, source)
	apply(t, staging, rawDeployment)
	(&app{t: t, namespace: staging, claim: a.claim, sum: a.sum}).expectServed(source, target)

	_, device := a.spare("used", 80)
	device.run("mkfs.ext4 -q $D")
	ctl(t, a.startArgs("--to-namespace", elsewhere)...).Expect(1).Complains("it has an ext filesystem")
	ctl(t, a.startArgs("--to-namespace", elsewhere, "--overwrite", "--yes")...).Expect(0)
	apply(t, elsewhere, rawDeployment)
	moved := &app{t: t, namespace: elsewhere, claim: a.claim, sum: a.sum}
	moved.expectServed(source, source, target)
	moved.inPod(target, "echo grown | dd of=/dev/disk bs=1M seek=70 conv=notrunc,fsync status=none")
	ctl(t, "transfer", "revert", a.namespace).Expect(1).Complains("has come to use more than")
	ctl(t, "transfer", "revert", a.namespace, "--discard-new-writes", "--dry-run").Expect(0)
	a.cleanUp().Prints("wiped")
}

func testDeviceAbroad(t *testing.T, away *site) {
	a, old := newDeviceApp(t, 64, "", rawDeployment)
	away.kubectl(t, "create", "namespace", a.namespace)
	t.Cleanup(func() { away.kubectl(t, "delete", "namespace", a.namespace, "--wait=false") })
	device := away.newLoop(t, reachable, a.namespace, "64M")
	device.offer(a.namespace, a.namespace, "64Mi", "")
	abroad := []string{"--to-kubeconfig", away.kubeconfig}
	start := append(a.startArgs("--to-node", reachable), abroad...)

	ctl(t, start...).Expect(1).Complains("in the other cluster.*install --block")
	away.ctl(t, "install", "--block").Expect(0)
	ctl(t, start...).Expect(0)
	if old.sum() != device.sum() || old.zerosFrom(0) {
		t.Error("the two devices differ, or have nothing")
	}
	ctl(t, append([]string{"transfer", "cleanup", a.namespace, "--yes"}, abroad...)...).Expect(0).Prints("wiped")
}

func TestABlockClaimIsFetchedAsASparseImageAndSeededFromOne(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	a, old := newDeviceApp(t, 64, "", rawDeployment)
	claim, seeded := "pvc://"+a.namespace+"/data", "pvc://"+a.namespace+"/seeded"
	image, state := filepath.Join(t.TempDir(), "disk.img"), "--state-dir="+t.TempDir()
	ctl(t, "transfer", "copy", claim+"/inside", image, state).Expect(1).Complains("is a block device")
	unlisted := home.newLoop(t, source, a.namespace+"-unlisted", "1M")
	ctl(t, "transfer", "copy", "node://"+source+unlisted.path, image, state).Expect(1).
		Complains("is not the path of a block volume")
	kubectl(t, "delete", "deployment", "app", "-n", a.namespace, "--cascade=foreground")

	ctl(t, "transfer", "copy", claim, image, state).Expect(0).Prints("a block device of 64")
	info := harness.Must(os.Stat(image))(t)
	if stored := info.Sys().(*syscall.Stat_t).Blocks * 512; info.Size() != 64<<20 || stored > 8<<20 {
		t.Errorf("the image has %d bytes, and takes %d", info.Size(), stored)
	}
	ctl(t, "transfer", "verify", image, "node://"+source+old.path).Expect(0)

	apply(t, a.namespace, blockClaim("csi", "seeded"))
	ctl(t, "transfer", "copy", image, seeded, state).Expect(1).Complains("not blank.*--overwrite")
	ctl(t, "transfer", "copy", image, seeded, state, "--overwrite").Expect(0)
	ctl(t, "transfer", "verify", claim, seeded).Expect(0)

	onTarget := "node://" + target + staticRoot + "/" + a.namespace + ".img"
	ctl(t, "transfer", "copy", claim, onTarget).Expect(0)
	old.run("echo changed | dd of=$D bs=1M seek=50 conv=notrunc status=none")
	ctl(t, "transfer", "verify", claim, onTarget).Expect(3)
}

// This one is alone, since it drains the source, if only of one namespace.
func TestADrainTakesDevicesAlongAndMindsASpareThatHasData(t *testing.T) {
	onlyInFull(t)
	awaitAgents(t)
	a, _ := newDeviceApp(t, 64, "", rawDeployment)
	t.Cleanup(func() { vacateSource(t, a.namespace) })
	listed := func() drain.Entry {
		return harness.JSON[[]drain.Entry](ctl(t, "volumes", "-n", a.namespace, "-o", "json").Expect(0))[0]
	}
	if entry := listed(); !entry.Block || entry.State != drain.Blocked {
		t.Errorf("with no device to go to, the claim is listed as %+v", entry)
	}
	a.spare("blank", 64)
	if entry := listed(); entry.State != drain.Movable || entry.TargetNode != target {
		t.Errorf("the claim is listed as %+v", entry)
	}
	spares := map[string]string{"spare-blank": "", "spare-used": "mkfs.ext4 -q $D"}
	for name, prepare := range spares {
		spare := home.newLoop(t, source, a.namespace+"-"+name, "64M")
		spare.run(prepare)
		awaitVolume(t, spare.offer(a.namespace+"-"+name, "spare", "64Mi", ""), corev1.VolumeAvailable)
	}

	drained := drainSource(t, "-n", a.namespace, "-o", "json").Expect(1).Prints(a.namespace + "-spare-used")
	a.expectServed(source, target)
	if strings.Contains(drained.Stdout, a.namespace+"-spare-blank") {
		t.Errorf("a blank device holds the drain up: %s", drained.Stdout)
	}
}

// testTrackedDevice moves a claim of a class, or with "" a static one.
func testTrackedDevice(t *testing.T, class string) {
	var a *app
	if class == "" {
		a, _ = newDeviceApp(t, 64, "", rawDeployment)
		a.spare("blank", 64)
	} else {
		a = newAppOf(t, blockClaim(class, "data")+rawDeployment)
	}
	a.start("--cutover", "manual")
	a.awaitPhase(api.Ready)
	ctl(t, "transfer", "cutover", a.namespace).Expect(0)
	if v := a.awaitPhase(api.Succeeded).Status.Volumes[0]; !v.Tracked {
		t.Fatalf("the final pass was %+v", v.Result)
	}
	a.awaitAudit("NoDifference")
	a.expectServed(source, target)
	a.cleanUp()
	a.expectLeftovers()
}

// This one is alone, since no device of the target can be written meanwhile.
func TestADeviceIsNotWrittenWhileTheAgentCannotTellOrNobodyLendsIt(t *testing.T) {
	onlyInFull(t)
	a, _ := newDeviceApp(t, 64, "", rawDeployment)
	hidden := home.newLoop(t, target, a.namespace+"-hidden", "64M")
	link := hidden
	link.path = "/var/devices/" + a.namespace + "-link"
	hidden.run("ln -s $D " + link.path)
	link.offer(a.namespace+"-link", "other", "64Mi", "")
	a.expectRefused(`may be the device of volume .*-link.*install --root "/var/devices"`, "--to-path", hidden.path)
	kubectl(t, "delete", "pv", a.namespace+"-link")
	twice := link
	twice.path = staticRoot + "/" + a.namespace + "-twice"
	link.run("ln -s $D " + twice.path)
	twice.offer(a.namespace+"-twice", "other", "64Mi", "")
	a.expectRefused(`may be the device of volume .*-twice.*leads out of`, "--to-path", hidden.path)
	kubectl(t, "delete", "pv", a.namespace+"-twice")
	below := link
	below.path = twice.path + "-dir/" + a.namespace + "-link"
	link.run("ln -s /var/devices " + twice.path + "-dir")
	below.offer(a.namespace+"-below", "other", "64Mi", "")
	a.expectRefused(`may be the device of volume .*-below.*leads out of`, "--to-path", hidden.path)
	kubectl(t, "delete", "pv", a.namespace+"-below")

	ctl(t, a.startArgs("--to-path", hidden.path)...).Expect(0)
	expectNoLender(t, hidden)
	lift := applyPolicy(t, a.namespace, `
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  validations: [{expression: "!object.metadata.name.startsWith('mover-loan-')"}]`)
	ctl(t, "transfer", "cleanup", a.namespace, "--yes").Expect(1).Complains("no pod lends it")
	lift()
	a.cleanUp().Prints("wiped")
}
