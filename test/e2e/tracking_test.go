//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	"volume-mover/internal/api"
	"volume-mover/internal/problem"
	"volume-mover/test/harness"
)

// installWith turns options on for one test, which must not be parallel.
func installWith(t *testing.T, flags ...string) {
	t.Helper()
	awaitRest(t)
	t.Cleanup(func() {
		args := []string{"install"}
		for _, flag := range flags {
			args = append(args, flag+"=false")
		}
		ctl(t, args...).Expect(0)
	})
	ctl(t, append([]string{"install"}, flags...)...).Expect(0)
}

// newTrackedApp has a disk of its own on each node, and its volume at the same path on both.
func newTrackedApp(t *testing.T, mkfs string) (a *app, disk string) {
	t.Helper()
	namespace := newNamespace(t)
	disk = staticRoot + "/" + namespace
	mountDisk(t, source, disk, "320M", mkfs)
	mountDisk(t, target, disk, "320M", mkfs)
	volume := staticVolume(t, namespace, "local", source, disk+"/volume",
		"storageClassName: '', claimRef: {namespace: "+namespace+", name: data}")
	return deploy(t, namespace, "data", volume+claimOf("", "data")+deployment), disk
}

func (a *app) awaitAudit(reason string) *api.VolumeMove {
	a.t.Helper()
	return a.awaitMove("the audit to end with "+reason, func(s api.VolumeMoveStatus) bool {
		audited := meta.FindStatusCondition(s.Conditions, api.ConditionAudited)
		return audited != nil && audited.Reason == reason
	})
}

func TestWhatShortensACutover(t *testing.T) {
	installWith(t, "--track-writes", "--hooks")
	t.Run("a write is moved although its tracker has died", testTrackingThroughRestarts)
	t.Run("a tracked move is audited", func(t *testing.T) {
		t.Parallel()
		testTrackedMove(t)
	})
	t.Run("so is one to another namespace", func(t *testing.T) {
		onlyInFull(t)
		t.Parallel()
		testTrackedPair(t)
	})
	t.Run("so is that of a device", func(t *testing.T) {
		t.Parallel()
		testTrackedDevice(t, "")
	})
	t.Run("so is that of a CSI device", func(t *testing.T) {
		onlyInFull(t)
		t.Parallel()
		testTrackedDevice(t, "csi")
	})
	t.Run("the audit of a CSI device does not keep it from a revert", func(t *testing.T) {
		onlyInFull(t)
		t.Parallel()
		testDiscardDuringAudit(t)
	})
	t.Run("but is awaited by one that writes to it", func(t *testing.T) {
		onlyInFull(t)
		t.Parallel()
		testRevertDuringAudit(t)
	})
	t.Run("and says so if its pod is refused", func(t *testing.T) {
		onlyInFull(t)
		t.Parallel()
		testAuditWithoutItsPod(t)
	})
	t.Run("or if its volume is deleted", func(t *testing.T) {
		onlyInFull(t)
		t.Parallel()
		testAuditWithoutItsVolume(t)
	})
	t.Run("and gives way to a workload that goes back", func(t *testing.T) {
		onlyInFull(t)
		t.Parallel()
		testNetDuringAudit(t)
	})
	t.Run("an old copy that fails its audit is live data", func(t *testing.T) {
		t.Parallel()
		testFailedAudit(t)
	})
	t.Run("a hook comes before the last live pass", func(t *testing.T) {
		t.Parallel()
		testHook(t)
	})
}

func testTrackedMove(t *testing.T) {
	a, _ := newTrackedApp(t, "mkfs.xfs")
	type result struct {
		DowntimeSeconds float64
		Timeline        []struct{ Seconds float64 }
		Volumes         []struct{ Tracked bool }
	}
	moved := harness.JSON[result](ctl(t, a.startArgs("-o", "json")...).Expect(0))
	left := moved.DowntimeSeconds
	for _, step := range moved.Timeline {
		left -= step.Seconds
	}
	if !moved.Volumes[0].Tracked || len(moved.Timeline) != 6 || max(left, -left) > 0.01 {
		t.Errorf("the result is %+v", moved)
	}
	a.cleanUp()
	a.awaitAudit("NoDifference")
	a.expectServed(source, target)
	ctl(t, "transfer", "status", a.namespace).Expect(0).Prints("none was missed", `final pass \d`)
}

func testTrackedPair(t *testing.T) {
	a, _ := newTrackedApp(t, "mkfs.ext4")
	elsewhere := newNamespace(t)
	a.start("--to-namespace", elsewhere, "--cutover", "manual")
	a.awaitPhase(api.Ready)
	ctl(t, "transfer", "cutover", a.namespace).Expect(0)
	if v := a.awaitAudit("NoDifference").Status.Volumes[0]; !v.Tracked {
		t.Errorf("the final pass was %+v", v.Result)
	}
	apply(t, elsewhere, deployment)
	moved := *a
	moved.namespace = elsewhere
	moved.expectServed(source, target)
	a.cleanUp()
}

func testTrackingThroughRestarts(t *testing.T) {
	a, _ := newTrackedApp(t, "mkfs.ext4")
	a.start("--cutover", "manual")
	if passes := a.awaitPhase(api.Ready).Status.Passes; passes.TargetRoundTrip.Duration == 0 {
		t.Errorf("nothing is known of the way from the target to the API server: %+v", passes)
	}
	ctl(t, "transfer", "status", a.namespace).Expect(0).Prints("passes read only what was written")
	a.inPod(source, "echo written >/data/late")
	replaceAgent(t, source)
	replaceAgent(t, target)
	ctl(t, "transfer", "cutover", a.namespace).Expect(0)
	a.awaitPhase(api.Succeeded)
	if content := a.inPod(target, "cat /data/late"); content != "written" {
		t.Errorf("what only the dead tracker saw arrived as %q", content)
	}
	a.cleanUp()
	a.expectServed(source, target)
}

func testFailedAudit(t *testing.T) {
	a, disk := newTrackedApp(t, "mkfs.ext4")
	a.inPod(source, "mkdir /data/cold && yes written-once | head -c 8192 >/data/cold/file")
	a.start("--cutover", "manual")
	a.awaitPhase(api.Ready)
	ctl(t, "transfer", "status", a.namespace).Expect(0).Prints("passes read only what was written")

	// No tracker can see a write below the loop device.
	onNode(t, source, "at=$(grep -aboF -m1 written-once "+disk+".img | head -1 | cut -d: -f1) && "+
		"printf changed | dd of="+disk+".img bs=1 seek=$at conv=notrunc,fsync status=none")
	ctl(t, "transfer", "cutover", a.namespace).Expect(0)
	audit := a.awaitAudit("AuditFailed").Status.Volumes[0].Audit
	if len(audit.Differences) != 1 || audit.Differences[0].Path != "cold/file" {
		t.Errorf("the audit is %+v", audit)
	}
	ctl(t, "transfer", "cleanup", a.namespace, "--yes").Expect(1).Complains(`(?s)lacks\s+writes.*cold/file`)
	ctl(t, "transfer", "revert", a.namespace, "--dry-run").Expect(1)
	ctl(t, "transfer", "revert", a.namespace, "--dry-run", "--discard-new-writes").Expect(0)
	plan := ctl(t, "drain", source, "-n", a.namespace, "--dry-run", "-o", "json").Expect(1)
	plan.Prints(string(problem.AuditFailed))

	ctl(t, "transfer", "cleanup", a.namespace, "--yes", "--ignore-audit").Expect(0)
	if exists(t, source, a.dir+"/blob") {
		t.Error("the old copy is still there")
	}
	a.expectServed(source, target)
}

// testHook has a source on btrfs, whose writes cannot be tracked.
func testHook(t *testing.T) {
	a, _ := newTrackedApp(t, "mkfs.btrfs")
	pod := a.awaitPod(source).Name
	const hook = `[ -e /data/allowed ] || { echo not yet; exit 3; }; head -c 2000000 /dev/urandom >/data/flushed`
	kubectl(t, "annotate", "pod", pod, "-n", a.namespace, "mover.storage/before-cutover="+hook)
	a.start()
	failed := a.awaitMove("the hook to fail", func(s api.VolumeMoveStatus) bool {
		return s.Reason == problem.HookFailed || s.Fence != nil
	})
	if s := failed.Status; s.Fence != nil || !strings.Contains(s.Message, "exit code 3 (not yet)") {
		t.Fatalf("the move says %q", s.Message)
	}
	a.inPod(source, "touch /data/allowed")
	final := a.awaitPhase(api.Succeeded).Status.Volumes[0].Result
	if final.Tracked || !strings.Contains(final.Untracked, "btrfs") || final.ContentBytes > 100_000 {
		t.Errorf("the final pass was %+v", final)
	}
	if size := a.inPod(target, "wc -c </data/flushed"); size != "2000000" {
		t.Errorf("the hook has written %s bytes", size)
	}
	a.expectServed(source, target)
}
