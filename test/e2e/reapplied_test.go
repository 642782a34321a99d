//go:build e2e

package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/test/harness"
)

// testManifestsAppliedAgain does during a cutover what Git or a chart would. The manifest of
// each volume names the claim but not its UID, so Kubernetes alone would leave the claim Lost.
func testManifestsAppliedAgain(t *testing.T, c *ownController, gates *swapGates) {
	run := func(name string, test func(a *app)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newStaticApp(t, "local", source, "", "data", claimOf("", "data")+deployment))
		})
	}
	// After an earlier move, the manifest has the same path on another node.
	manifest := func(a *app, node string) string { return reservedVolume(a.t, "local", node, a.namespace, "", "data") }
	makeAgain := func(a *app, manifest string) {
		kubectl(a.t, "wait", "--for=delete", "pv", a.volume.Name)
		apply(a.t, a.namespace, manifest)
	}
	replace := func(a *app) {
		file := filepath.Join(a.t.TempDir(), "volume.yaml")
		harness.Write(a.t, file, []byte("---\n"+manifest(a, source)))
		kubectl(a.t, "replace", "-f", file)
	}
	expectEnd := func(a *app, phase api.Phase) {
		move := a.awaitMove("the end", func(s api.VolumeMoveStatus) bool { return s.Phase.Ended() })
		if move.Status.Phase != phase {
			a.t.Fatalf("the move is %s: %s", move.Status.Phase, move.Status.Message)
		}
	}
	expectBackOnSource := func(a *app) {
		if claim, _ := a.binding(); claim.Status.Phase != corev1.ClaimBound {
			a.t.Fatalf("the claim is %s", claim.Status.Phase)
		}
		a.expectServed(source, source)
	}
	expectUndone := func(a *app, tamper func(a *app)) {
		release := c.startAndHoldAt(a, api.StepRebind)
		tamper(a)
		release()
		expectEnd(a, api.Failed)
		expectBackOnSource(a)
	}

	run("a volume that is made again in its swap is replaced", func(a *app) {
		release := gates.startAndHoldInSwap(a, a.volume.Name)
		makeAgain(a, manifest(a, hosts.Nodes()[2]))
		release()
		expectEnd(a, api.Succeeded)
		a.expectServed(source, target)
		a.cleanUp()
		a.expectServed(source, target)
	})

	run("one that is made again for another claim is left, and so is the source's", func(a *app) {
		release := gates.startAndHoldInSwap(a, a.volume.Name)
		makeAgain(a, strings.Replace(manifest(a, hosts.Nodes()[2]), "name: data", "name: other", 1))
		release()
		expectEnd(a, api.Failed)
		old := a.awaitPhase(api.Failed).Status.Volumes[0].OldVolume
		kubectl(a.t, "get", "pv", a.volume.Name, old)
		kubectl(a.t, "delete", "pv", old)
	})

	run("one that is deleted and made again gives way to the source", func(a *app) {
		release := c.startAndHoldAt(a, api.StepFinalPass)
		kubectl(a.t, "delete", "pv", a.volume.Name)
		makeAgain(a, strings.NewReplacer(
			"metadata: {", "metadata: {finalizers: [example.com/hold], ",
			"spec: {", "spec: {persistentVolumeReclaimPolicy: Delete, ",
		).Replace(manifest(a, hosts.Nodes()[2])))
		release()
		a.awaitMove("the finalizer to be named", func(s api.VolumeMoveStatus) bool {
			return strings.Contains(s.Message, "example.com/hold")
		})
		const policyAndClaim = "jsonpath={.spec.persistentVolumeReclaimPolicy} {.spec.claimRef.namespace}"
		if got := kubectl(a.t, "get", "pv", a.volume.Name, "-o", policyAndClaim); got != "Retain "+api.Namespace {
			a.t.Errorf("the volume that is being deleted has the policy and the namespace %q", got)
		}
		kubectl(a.t, "patch", "pv", a.volume.Name, "--type=merge", "-p", `{"metadata":{"finalizers":null}}`)
		expectEnd(a, api.Failed)
		expectBackOnSource(a)
	})

	for name, tamper := range map[string]func(a *app){
		"is applied over its fence":      func(a *app) { apply(a.t, a.namespace, manifest(a, source)) },
		"is replaced and loses its lock": replace,
		// An apply leaves the UID of a parking claim in place, and that claim may go before the binder has mended it.
		"keeps another claim's UID": func(a *app) {
			kubectl(a.t, "patch", "pv", a.volume.Name, "--type=merge", "-p",
				`{"spec":{"claimRef":{"namespace":"`+a.namespace+`","name":"data","uid":"of-a-parking-claim"}}}`)
		},
	} {
		run("one that "+name+" gets its claim back", func(a *app) { expectUndone(a, tamper) })
	}

	run("one that is replaced before the commit moves at the next try", func(a *app) {
		release := c.startAndHoldAt(a, api.StepFinalPass)
		replace(a)
		release()
		a.awaitAbandoned("lifted the fence")
		expectBackOnSource(a)
		ctl(a.t, "transfer", "cutover", a.namespace).Expect(0)
		expectEnd(a, api.Succeeded)
		a.expectServed(source, source, target)
	})

	run("one whose claim is gone is left on Retain", func(a *app) {
		release := c.startAndHoldAt(a, api.StepRebind)
		a.deleteClaim()
		apply(a.t, a.namespace, manifest(a, source))
		a.askForDelete()
		release()
		expectEnd(a, api.Failed)
		a.expectRetained()
	})

	t.Run("a mounted source outlives its parking claim", func(t *testing.T) {
		t.Parallel()
		a := newAppOf(t, claimOf("csi", "data")+deployment)
		release := c.startAndHoldAt(a, api.StepRebind)
		a.askForDelete()
		release()
		expectEnd(a, api.Succeeded)
		a.expectRetained()
		a.expectServed(source, target)
		// One that is Released would be erased by the next manifest that asks for Delete.
		kubectl(t, "wait", "pv", a.volume.Name, "--for=jsonpath={.status.phase}=Available", "--timeout=30s")
		a.cleanUp()
	})

	t.Run("a mounted source that loses its lock and its claimRef gets its claim back", func(t *testing.T) {
		t.Parallel()
		expectUndone(newAppOf(t, claimOf("csi", "data")+deployment), func(a *app) {
			kubectl(t, "patch", "pv", a.volume.Name, "--type=merge", "-p", `{
				"metadata": {"annotations": {"mover.storage/lock": null, "mover.storage/fence": null}},
				"spec": {"claimRef": null, "persistentVolumeReclaimPolicy": "Delete"}}`)
		})
	})
}

// askForDelete gives the source's volume the reclaim policy of a manifest.
func (a *app) askForDelete() {
	a.t.Helper()
	kubectl(a.t, "patch", "pv", a.volume.Name, "-p", `{"spec":{"persistentVolumeReclaimPolicy":"Delete"}}`)
}

func (a *app) expectRetained() {
	a.t.Helper()
	policy := kubectl(a.t, "get", "pv", a.volume.Name, "-o", "jsonpath={.spec.persistentVolumeReclaimPolicy}")
	if policy != "Retain" {
		a.t.Errorf("the source's volume has the policy %s", policy)
	}
}
