//go:build e2e

package e2e

import (
	"fmt"
	"testing"

	"volume-mover/internal/api"
	"volume-mover/test/harness"
)

// reinstallAfterwards has the next tests begin with agents that remember nothing of this one.
func reinstallAfterwards(t *testing.T) {
	t.Cleanup(func() {
		kubectl(t, "delete", "daemonset", "--all", "-n", api.Namespace, "--cascade=foreground")
		harness.Check(t, installForTests())
	})
}

// The nodes' /usr is read-only, as most of Talos is.
func TestARootThatANodeCannotMakeCostsOnlyThatRoot(t *testing.T) {
	onlyInFull(t)
	awaitAgents(t)
	reinstallAfterwards(t)
	const nowhere, partly = "/usr/share/volumes", "/srv/partly/volumes"
	onNode(t, bystander, "touch /srv/partly")
	t.Cleanup(func() { onNode(t, bystander, "rm -rf /srv/partly") })
	ctl(t, "install", "--root", nowhere, "--root", partly).Expect(0).
		Prints(nowhere+" on "+source, `read-only\s+file\s+system`, partly+" on "+bystander)
	a := newApp(t)
	ctl(t, "transfer", "start", "data", "-n", a.namespace, "--to-node", bystander, "--to-path", partly+"/data").
		Expect(1).Complains("outside")
	ctl(t, a.startArgs("--to-path", partly+"/"+a.namespace)...).Expect(0)
	a.expectServed(source, target)

	t.Log("An install keeps those agents, and tries a root again when it is given.")
	onNode(t, bystander, "rm /srv/partly")
	before := agentPod(t, bystander).UID
	ctl(t, "install").Expect(0).Prints(partly + " on " + bystander)
	if agentPod(t, bystander).UID != before {
		t.Error("the agent was replaced")
	}
	type installed struct{ MissingRoots []struct{ Root string } }
	again := ctl(t, "install", "--root", partly, "-o", "json").Expect(0)
	for _, missing := range harness.JSON[installed](again).MissingRoots {
		if missing.Root != nowhere {
			t.Errorf("%s is still left out", missing.Root)
		}
	}
}

// securityContextConstraint stands in for OpenShift's.
const securityContextConstraint = `
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  validations:
    - expression: request.namespace != 'mover-system' || !object.spec.?hostNetwork.orValue(false)
      message: unable to validate against any security context constraint
      reason: Forbidden`

func TestAnInstallWhosePodsAreRefusedSaysWhatToGrant(t *testing.T) {
	onlyInFull(t)
	awaitAgents(t)
	reinstallAfterwards(t)
	lift := applyPolicy(t, "constraint", securityContextConstraint)
	const whatToGrant = "any security context constraint.*add-scc-to-user privileged"
	ctl(t, "install", "--selinux-type", "super_t", "--timeout", "1m").Expect(1).Complains(whatToGrant)
	// After so many refusals, Kubernetes waits for minutes to try again, and drops the events.
	for try := range 30 {
		kubectl(t, "annotate", "-n", api.Namespace, "daemonset", "--all", "--overwrite", fmt.Sprint("try=", try))
	}
	ctl(t, "install", "--timeout", "1m").Expect(1).Complains(whatToGrant)
	lift()
	ctl(t, "install", "--timeout", "1m").Expect(0)
	if got := agentPod(t, source).Spec.Containers[0].SecurityContext.SELinuxOptions.Type; got != "super_t" {
		t.Errorf("the agent's type is %s", got)
	}
}

func TestAnInstallWhoseControllerIsRefusedSaysSo(t *testing.T) {
	onlyInFull(t)
	awaitAgents(t)
	lift := applyPolicy(t, "no-controller", `
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  validations:
    - expression: object.spec.?serviceAccountName.orValue('') != '`+api.ControllerName+`'
      message: no controller today`)
	kubectl(t, "delete", "pod", "-n", api.Namespace, "--field-selector", "spec.serviceAccountName="+api.ControllerName)
	ctl(t, "install", "--timeout", "1m").Expect(1).Complains("ReplicaSet.*no controller today")
	lift()
	ctl(t, "install", "--timeout", "1m").Expect(0)
}
