//go:build e2e

package e2e

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/problem"
)

func TestARebindThatIsRefusedGivesTheWorkloadItsSourceBack(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	for class, resource := range map[string]string{"local-path": "persistentvolumes", "csi": "persistentvolumeclaims"} {
		t.Run(class, func(t *testing.T) {
			t.Parallel()
			a := newAppOf(t, claimOf(class, "data")+deployment)
			lift := denyWrites(t, a.namespace, "DELETE", resource)
			ctl(t, a.startArgs("--start-timeout", "8s")...).Expect(1).Complains("refuses the rebind.*not today")
			if move := a.awaitPhase(api.Failed); move.Status.Reason != problem.RebindDenied {
				t.Errorf("the reason is %s", move.Status.Reason)
			}
			a.expectServed(source, source)
			lift()
			if move := a.awaitPhase(api.Failed); class == "local-path" {
				parked := move.Status.Volumes[0].OldVolume
				ctl(t, "transfer", "status", a.namespace).Prints(`delete\s+pv\s+` + parked)
				eventually(t, "the API server to forget the policy", func() bool {
					return core.CoreV1().PersistentVolumes().Delete(t.Context(), parked, metav1.DeleteOptions{}) == nil
				})
			}
			a.expectLeftovers()
			a.expectServed(source, source)
		})
	}
}

func TestARebindThatCannotGoBackSaysSoAndKeepsTrying(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	a := newAppOf(t, claimOf("csi", "data")+deployment)
	lift := denyWrites(t, a.namespace, "CREATE", "persistentvolumeclaims")
	ctl(t, a.startArgs("--start-timeout", "30s")...).Expect(1).Complains("not today.*too late to go back")
	ctl(t, "doctor", "-n", a.namespace).Expect(1).Prints(`keeps\s+its\s+workload\s+down`)
	lift()
	if a.awaitPhase(api.Succeeded).WorkloadDown() {
		t.Error("the workload still counts as down")
	}
	a.expectServed(source, target)
}

func TestACleanupDoesNotWaitForEverForAProvisioner(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	a := newApp(t)
	ctl(t, a.startArgs("--provision-timeout", "20s")...).Expect(0)
	old := a.awaitPhase(api.Succeeded).Status.Volumes[0].OldVolume
	provisionedBy := func(name string) {
		kubectl(t, "annotate", "--overwrite", "pv", old, "pv.kubernetes.io/provisioned-by="+name)
	}
	provisionedBy("example.com/nobody")
	ctl(t, "transfer", "cleanup", a.namespace, "--yes").Expect(1).Complains("has not deleted volume " + old + " in 20")
	provisionedBy("rancher.io/local-path")
	a.expectLeftovers()
	a.cleanUp()
	a.expectServed(source, target)
}
