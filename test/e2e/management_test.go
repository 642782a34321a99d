//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"volume-mover/internal/api"
	"volume-mover/internal/problem"
	"volume-mover/test/harness"
	"volume-mover/test/workload"
)

func awaitHooks(t *testing.T, p *provider) {
	t.Helper()
	p.await("the hooks", func([]bedMachine) bool {
		annotations := p.kubectl("get", "machines", "-o", "jsonpath={.items[*].metadata.annotations}")
		return strings.Count(annotations, "delete.hook.machine.cluster.x-k8s.io/volume-mover") == 6
	})
}

// grantMachines follows the manual, and returns a kubeconfig with no other rights.
func grantMachines(t *testing.T, management *site) string {
	manual := readText(t, guides+"cluster-api.md")
	_, rights, _ := strings.Cut(manual, "# In the management cluster\n")
	rights, _, _ = strings.Cut(rights, "```")
	management.apply(t, machinesNamespace, rights)
	token := management.kubectl(t, "create", "token", "volume-mover", "-n", machinesNamespace)
	kubeconfig := harness.Must(clientcmd.LoadFromFile(management.kubeconfig))(t)
	for user := range kubeconfig.AuthInfos {
		kubeconfig.AuthInfos[user] = &clientcmdapi.AuthInfo{Token: strings.TrimSpace(token)}
	}
	file := t.TempDir() + "/kubeconfig"
	harness.Check(t, clientcmd.WriteToFile(*kubeconfig, file))
	return file
}

func TestGuardedAMachineInAManagementClusterWaitsForItsData(t *testing.T) {
	onlyInFull(t)
	wipesNodes(t)
	management := newSecondCluster(t)
	p := newProvider(t, management, func(string) {})
	a := newAppOf(t, workload.ClaimOn(source, "data")+deployment+strictBudget).forgetLater()
	kubectl(t, "create", "secret", "generic", "management", "-n", api.Namespace,
		"--from-file="+grantMachines(t, management))
	t.Cleanup(func() {
		ctl(t, "install", "--cluster-api=false", "--management-kubeconfig-secret=").Expect(0)
		kubectl(t, "delete", "secret", "management", "-n", api.Namespace)
	})
	ctl(t, "install", "--on-drain=false", "--management-kubeconfig-secret", "secret/management").Expect(0)
	t.Cleanup(func() { kubectl(t, "delete", "nodeguards", "--all", "--timeout=1m") })
	kubectl(t, "label", "nodes", "--all", api.OnDrainLabel+"=move")
	awaitHooks(t, p)

	t.Log("What holds it up is on the Machine.")
	machine := p.machineOf(source)
	p.kubectl("delete", machine, "--wait=false")
	p.await("the Machine to say why it waits", func([]bedMachine) bool {
		said := annotationOf(t, machine, waitsFor, "--kubeconfig", management.kubeconfig, "-n", machinesNamespace)
		return strings.Contains(said, "cannot leave") &&
			strings.Contains(p.kubectl("get", "events"), string(problem.BudgetTooStrict))
	})
	a.expectServed(source)

	kubectl(t, "delete", "pdb", "app", "-n", a.namespace)
	p.await("the machine to be destroyed", func([]bedMachine) bool {
		return p.kubectl("get", machine, "--ignore-not-found") == ""
	})
	a.expectServed(source, a.expectWhole(2))
	p.awaitNodes()
	awaitHooks(t, p)

	t.Log("The hooks go with the label.")
	kubectl(t, "label", "nodes", "--all", api.OnDrainLabel+"-")
	p.await("the hooks to go", func([]bedMachine) bool {
		return !strings.Contains(p.kubectl("get", "machines", "-o", "yaml"), "volume-mover")
	})
}
