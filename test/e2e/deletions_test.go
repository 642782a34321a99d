//go:build e2e

package e2e

import (
	"bytes"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/test/workload"
)

// swapGates is a controller that can also be held inside a swap, just after it has deleted a volume.
type swapGates struct {
	controller atomic.Pointer[ownController]
	// afterDeletion has a func() for the name of a volume.
	afterDeletion sync.Map
}

func (g *swapGates) intercept(c call) (*http.Response, error) {
	deletesVolume := c.Method == http.MethodDelete && strings.Contains(c.URL.Path, "/persistentvolumes/")
	dryRun := bytes.Contains(c.body, []byte(metav1.DryRunAll))
	if deletesVolume && !dryRun {
		reply, err := c.send()
		if err == nil && reply.StatusCode < http.StatusMultipleChoices {
			g.wait(path.Base(c.URL.Path))
		}
		return reply, err
	}
	if controller := g.controller.Load(); controller != nil {
		return controller.applyGates(c)
	}
	return c.send()
}

func (g *swapGates) wait(volume string) {
	stored, _ := g.afterDeletion.LoadAndDelete(volume)
	if hold, found := stored.(func()); found {
		hold()
	}
}

// startAndHoldInSwap starts the app's move, and returns once that has deleted the volume.
func (g *swapGates) startAndHoldInSwap(a *app, volume string) (release func()) {
	a.t.Helper()
	var reached atomic.Bool
	released := make(chan struct{})
	release = sync.OnceFunc(func() { close(released) })
	a.t.Cleanup(release)
	g.afterDeletion.Store(volume, func() {
		reached.Store(true)
		<-released
	})
	a.start()
	eventually(a.t, "the swap of "+volume, reached.Load)
	return release
}

func TestDeletionsDuringACutover(t *testing.T) {
	gates := &swapGates{}
	c := newOwnController(t, gates.intercept)
	gates.controller.Store(c)

	for moment, hold := range map[string]func(a *app) (release func()){
		"before the swap": func(a *app) func() { return c.startAndHoldAt(a, api.StepRebind) },
		"in the swap of the other": func(a *app) func() {
			return gates.startAndHoldInSwap(a, a.volume.Name)
		},
		"in its own swap": func(a *app) func() {
			return gates.startAndHoldInSwap(a, volumeOfClaim(a.t, a.namespace, "wal").Name)
		},
	} {
		t.Run("one of two claims is deleted "+moment, func(t *testing.T) {
			t.Parallel()
			claims := workload.ClaimOn(source, "data") + workload.ClaimOn(source, "wal")
			a := newAppOf(t, claims+withWAL.Replace(deployment))
			release := hold(a)
			kubectl(t, "delete", "pvc", "-n", a.namespace, "wal", "--timeout=1m")
			release()
			a.expectToOutliveItsPartner()
		})
	}

	t.Run("a volume that had no affinity is made again with one", func(t *testing.T) {
		t.Parallel()
		a := newStaticApp(t, "hostPath", "", "", "data", claimOf("", "data")+drawnTo(source))
		release := c.startAndHoldAt(a, api.StepFinalPass)
		kubectl(t, "delete", "pv", a.volume.Name)
		release()
		a.awaitPhase(api.Failed)
		a.awaitMove("the end", func(s api.VolumeMoveStatus) bool { return s.Step == api.StepDone })
		expectConfinedTo(t, source, volumeOfClaim(t, a.namespace, "data"))
		a.expectServed(source, source)
	})

	testManifestsAppliedAgain(t, c, gates)
}

// drawnTo is the deployment with a preference, and no more, for a node.
func drawnTo(node string) string {
	const containers = "      containers:\n"
	affinity := `      affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100,
        preference: {matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [` + node + "]}]}}]}}\n"
	return strings.Replace(deployment, containers, affinity+containers, 1)
}

// expectToOutliveItsPartner checks a claim after the other claim of its move was deleted past the commit.
func (a *app) expectToOutliveItsPartner() {
	t := a.t
	move := a.awaitMove("the end", func(s api.VolumeMoveStatus) bool {
		return s.Step == api.StepDone || s.Step == api.StepKeepOld
	})
	if move.Status.Phase != api.Failed {
		t.Errorf("the move is %s: %s", move.Status.Phase, move.Status.Message)
	}
	dir := a.expectBinding(target)
	survivor := []string{a.volume.Name}
	if volumes := volumesUnder(t, dir); !slices.Equal(volumes, survivor) {
		t.Errorf("the live directory %s is named by the volumes %v", dir, volumes)
	}

	a.cleanUp()
	eventually(t, "only the survivor's volume to be left", func() bool {
		return slices.Equal(volumesUnder(t, a.namespace), survivor)
	})
	for node, want := range map[string]string{source: "", target: path.Base(dir)} {
		if left := onNode(t, node, "ls "+volumeRoot+" | grep "+a.namespace+" || true"); left != want {
			t.Errorf("after the cleanup %s has %q, and not %q", node, left, want)
		}
	}
	kubectl(t, "delete", "deployment", "-n", a.namespace, "app", "--cascade=foreground")
	apply(t, a.namespace, deployment)
	a.expectServed(source, target)
}
