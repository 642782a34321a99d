//go:build e2e

package e2e

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"volume-mover/internal/api"
	"volume-mover/internal/problem"
	"volume-mover/test/harness"
)

// device is a directory that only the source has, until a test makes it elsewhere.
func device(namespace string) string { return "/run/" + namespace }

// newHomesickApp has a pod that is placed on the target, and cannot start there.
func newHomesickApp(t *testing.T, claims, owner string) *app {
	t.Helper()
	namespace := newNamespace(t)
	onNode(t, source, "mkdir "+device(namespace))
	t.Cleanup(func() { deleteMovesOf(t, namespace) })
	homesick := strings.NewReplacer(
		"volumeMounts: [", "volumeMounts: [{name: device, mountPath: /device, readOnly: true}, ",
		"volumes: [", "volumes: [{name: device, hostPath: {type: Directory, path: "+device(namespace)+"}}, ",
	).Replace(owner)
	return deploy(t, namespace, "data", claims+homesick)
}

func deleteMovesOf(t *testing.T, namespace string) {
	for _, move := range harness.JSON[[]moveResult](ctl(t, "transfer", "list", "-n", namespace, "-o", "json")) {
		if t.Failed() {
			postMortem(t, kubectl(t, "get", "volumemove", move.Name, "--ignore-not-found", "-o", "yaml"))
		}
		kubectl(t, "delete", "volumemove", move.Name, "--ignore-not-found", "--wait=false")
	}
}

// awaitRevert waits until something holds of the move that takes the app's claims back.
func (a *app) awaitRevert(what string, holds func(api.VolumeMoveStatus) bool) (back *api.VolumeMove) {
	a.t.Helper()
	move := a.awaitMove("the net", func(s api.VolumeMoveStatus) bool { return s.Net != nil })
	eventually(a.t, what, func() bool {
		var err error
		back, err = mover.Moves.Get(a.t.Context(), move.Status.Net.Move, get)
		return err == nil && holds(back.Status)
	})
	return back
}

func (a *app) copiesOn(node string) string {
	a.t.Helper()
	return onNode(a.t, node, "ls "+volumeRoot+" /var/lib/loop-csi | grep -c "+a.namespace+" || true")
}

// expectTakenBack also frees the copy, which has to be there until then.
func (a *app) expectTakenBack() {
	a.t.Helper()
	move := a.awaitPhase(api.Failed)
	if move.Status.Reason != problem.WorkloadDidNotStart || !move.WorkloadDown() {
		a.t.Errorf("the move has the reason %s, and the conditions %v", move.Status.Reason, move.Status.Conditions)
	}
	a.expectServed(source, source)
	if a.copiesOn(target) == "0" {
		a.t.Error("the copy went before the cleanup")
	}
	a.cleanUp()
	if left := a.copiesOn(target); left != "0" {
		a.t.Errorf("%s copies are left after the cleanup", left)
	}
	a.expectServed(source, source)
}

func TestAWorkloadThatCannotStartGoesBack(t *testing.T) {
	eitherRebind(t, func(t *testing.T, class string) {
		a := newHomesickApp(t, claimOf(class, "data"), nonRoot)
		// The kubelet adds the group's rights to this, on a CSI volume, although the pod never starts.
		a.inPod(source, "umask 077; touch /data/private")
		ctl(t, a.startArgs("--start-timeout", "15s")...).Expect(1).
			Complains("no container started on " + target + " in 15.*is not a directory.*back on " + source)
		ofRevert := api.MoveLabel + "=" + a.awaitPhase(api.Failed).TakenBackBy()
		compared := kubectl(t, "get", "transfers", "-l", ofRevert, "-o", "name") != ""
		if compared != (class == "csi") {
			t.Errorf("whether the copies were read whole: %t", compared)
		}
		a.expectTakenBack()
	})
}

// awaitKubeletHasVolume waits until a fence would come too late for a pod that has not started. A kubelet
// that is at first refused the claim asks again only after ten seconds, and no object shows that.
func (a *app) awaitKubeletHasVolume(node string) {
	a.t.Helper()
	count := hosts.KubeletLog() + " | grep -c 'started for volume.*" + a.volume.Name + "' || true"
	eventually(a.t, "the kubelet to have the volume", func() bool { return onNode(a.t, node, count) != "0" })
}

func TestAPodThatStartsAsTheNetFallsKeepsItsWrites(t *testing.T) {
	c := newOwnController(t, nil)
	expectOnTarget := func(a *app, history ...string) {
		a.t.Helper()
		back := a.awaitRevert("the revert to end", func(s api.VolumeMoveStatus) bool { return s.Phase.Ended() })
		if back.Status.Reason != problem.NewVolumeUsed {
			a.t.Errorf("the revert is %s: %s", back.Status.Phase, back.Status.Message)
		}
		a.awaitPhase(api.Succeeded)
		a.expectServed(history...)
		eventually(a.t, "the workload to count as ready", func() bool {
			return meta.IsStatusConditionTrue(a.awaitPhase(api.Succeeded).Status.Conditions, api.ConditionWorkloadReady)
		})
	}
	holdRevertAt := func(a *app, step api.Step) (release func()) {
		create := c.startAndHoldAt(a, api.StepGoBack, "--start-timeout", "5s")
		a.awaitKubeletHasVolume(target)
		return c.holdMoveAt(a.t, a.awaitPhase(api.CuttingOver).Status.Net.Move, step, create)
	}

	t.Run("its status shows it", func(t *testing.T) {
		t.Parallel()
		a := newHomesickApp(t, claimOf("local-path", "data"), deployment)
		release := holdRevertAt(a, api.StepEvict)
		onNode(t, target, "mkdir "+device(a.namespace))
		first := a.awaitPod(target) // the kubelet had the volume before the fence
		release()
		expectOnTarget(a, source, target)
		if a.awaitPod(target).UID != first.UID {
			t.Error("the pod was stopped")
		}
	})

	t.Run("it has come and gone unseen", func(t *testing.T) {
		t.Parallel()
		a := newHomesickApp(t, claimOf("local-path", "data"), deployment)
		release := holdRevertAt(a, api.StepEvict)
		onNode(t, target, "mkdir "+device(a.namespace))
		a.inPod(target, "until grep -q "+target+" /data/history; do sleep 0.1; done")
		kubectl(t, "delete", "pod", "-n", a.namespace, a.awaitPod(target).Name)
		release()
		expectOnTarget(a, source, target, target)
	})

	t.Run("a write leaves the size and the time as they were", func(t *testing.T) {
		t.Parallel()
		a := newHomesickApp(t, claimOf("local-path", "data"), deployment)
		a.inPod(source, "echo old >/data/note")
		release := holdRevertAt(a, api.StepFinalPass)
		note := a.awaitPhase(api.CuttingOver).Status.Volumes[0].TargetPath + "/note"
		onNode(t, target, "mkdir "+device(a.namespace))
		onNode(t, target, "cd "+device(a.namespace)+" && cp -p "+note+" . && echo new >"+note+" && touch -r note "+note)
		release()
		expectOnTarget(a, source, target)
		if got := a.inPod(target, "cat /data/note"); got != "new" {
			t.Errorf("the pod reads %q", got)
		}
	})
}

func TestTheNetWaitsForATargetThatIsCutOff(t *testing.T) {
	onlyInFull(t)
	awaitAgents(t)
	c := newOwnController(t, nil)
	a := newHomesickApp(t, claimOf("local-path", "data"), deployment)
	release := c.startAndHoldAt(a, api.StepGoBack, "--start-timeout", "5s")
	kubectl(t, "cordon", source) // as in a drain
	t.Cleanup(func() { kubectl(t, "uncordon", source) })
	start := stop(t, target)
	release()
	a.awaitRevert("the target to be missed", func(s api.VolumeMoveStatus) bool {
		return s.Reason == problem.NodeNotReady || s.CommittedAt != nil
	})
	if claim, _ := a.binding(); claim.Status.Phase != corev1.ClaimLost {
		t.Fatalf("the claim is %s, with no word from the target", claim.Status.Phase)
	}
	ctl(t, "doctor", source).Expect(1).Prints(`keeps its workload down`)
	start()
	a.expectTakenBack()
}

func TestEveryWriteOfTheNetCanGoWrong(t *testing.T) {
	onlyInFull(t)
	for _, way := range []string{refused, replyLost, dies} {
		t.Run(way, func(t *testing.T) {
			awaitAgents(t)
			claims := claimOf("csi", "data") + claimOf("local-path", "wal")
			a := newHomesickApp(t, claims, withWAL.Replace(deployment))
			a.inPod(source, "echo kept >/wal/segment")
			a.start("--start-timeout", "20s")
			a.awaitMove("the rebind", func(s api.VolumeMoveStatus) bool { return s.Step == api.StepRestart })
			s := &saboteur{way: way, tried: map[string]bool{}}
			s.check = func(after string) { a.checkInvariants(nil, after) }
			controller := newOwnController(t, s.intercept)
			s.kill = func() {
				controller.Kill()
				controller.start()
			}
			s.victim.Store(&a.namespace)
			a.awaitPhase(api.Failed)
			s.stop(t)
			a.expectTakenBack()
			if a.inPod(source, "cat /wal/segment") != "kept" {
				t.Error("the second volume has lost its data")
			}
		})
	}
}

func TestAPodThatCrashesOnTheTargetCanBeTakenBackAtOnce(t *testing.T) {
	t.Parallel()
	crashing := strings.NewReplacer(
		"              echo start", "              [ $NODE = "+source+" ] || exit 1\n              echo start",
		"          env:", "          readinessProbe: {periodSeconds: 1, exec: {command: [sleep, '0.5']}}\n"+
			"          env:",
	).Replace(deployment)
	a := newAppOf(t, claimOf("local-path", "data")+crashing)
	command := harness.Start(t, moverCtl, a.startArgs("-o", "json")...)
	a.awaitMove("a container to run", func(s api.VolumeMoveStatus) bool { return s.Started })
	a.revert().Expect(0)
	a.expectServed(source, source)
	result := harness.JSON[struct{ WorkloadReady *bool }](command.Wait(time.Minute).Expect(1))
	if result.WorkloadReady == nil || *result.WorkloadReady {
		t.Errorf("the first move says that its workload is ready: %v", result.WorkloadReady)
	}
}
