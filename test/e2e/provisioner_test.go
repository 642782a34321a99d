//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"volume-mover/internal/api"
	"volume-mover/internal/problem"
	"volume-mover/test/harness"
)

// setPool gives a node's driver so many MiB, and has it report that many or another number.
func setPool(t *testing.T, node string, has, reports int) {
	onNode(t, node, fmt.Sprintf("cd /var/lib/loop-csi; echo %d >pool; echo %d >reported", has, reports))
}

func awaitCapacity(t *testing.T, node, amount string) {
	t.Helper()
	const columns = `jsonpath={range .items[?(@.storageClassName=="real")]}{.nodeTopology.*.*}={.capacity};{end}`
	eventually(t, node+" to report "+amount, func() bool {
		return strings.Contains(kubectl(t, "get", "csistoragecapacities", "-A", "-o", columns), node+"="+amount+";")
	})
}

// This one is alone, since it drains the source, if only of one namespace.
func TestExternalProvisionersTopologyAndCapacityAreHeeded(t *testing.T) {
	onlyInFull(t)
	awaitAgents(t)
	image := harness.Must(loadNeighbours())(t)
	setPool(t, source, 200, 200)
	setPool(t, target, 32, 32)
	setPool(t, bystander, 100, 100)
	applyForTest(t, strings.Replace(readText(t, "testdata/external-provisioner.yaml"), "NEIGHBOURS", image, 1))
	awaitCapacity(t, source, "200Mi")
	awaitCapacity(t, target, "32Mi")
	awaitCapacity(t, bystander, "100Mi")
	a := newAppOf(t, claimOf("real", "data")+deployment)
	t.Cleanup(func() { harness.Check(t, removeAllOf(a.namespace)) })

	a.expectRefused("is to provide 64 MiB on " + target + ", and its driver reports room for 32 MiB")
	a.expectControllerRefuses(problem.NotEnoughCapacity)
	a.expectRefused("allowedTopologies of StorageClass real-fussy", "--storage-class", "real-fussy")

	t.Log("A driver that reports more than it has.")
	setPool(t, target, 32, 80)
	awaitCapacity(t, target, "80Mi")
	a.expectRefused("the provisioner cannot make a volume on " + target)

	t.Log("A drain chooses the node with the most room.")
	drained := ctl(t, "drain", source, "-n", a.namespace, "-o", "json")
	t.Cleanup(func() { vacateSource(t, a.namespace) })
	groups := harness.JSON[struct{ Groups []api.DrainGroup }](drained).Groups
	if len(groups) != 1 || groups[0].State != api.GroupMoved || groups[0].TargetNode != bystander {
		t.Fatalf("the groups are %+v", groups)
	}
	a.expectServed(source, bystander)
	ctl(t, "transfer", "cleanup", groups[0].Move, "--yes").Expect(0)
	awaitCapacity(t, source, "200Mi")
	a.expectServed(source, bystander)

	t.Log("The new volume is the provisioner's to delete.")
	kubectl(t, "delete", "deployment,pvc", "--all", "-n", a.namespace, "--timeout=2m")
	awaitCapacity(t, bystander, "100Mi")
}
