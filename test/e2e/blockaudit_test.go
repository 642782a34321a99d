//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"

	"volume-mover/internal/api"
	"volume-mover/internal/problem"
	"volume-mover/test/harness"
)

// newAuditedDevice has moved a CSI device that only one pod can have. Its audit does not end until let.
func newAuditedDevice(t *testing.T) (a *app, let func()) {
	t.Helper()
	a = newAppOf(t, onePodDevice+rawDeployment)
	let = a.holdAudit()
	a.start("--cutover", "manual")
	a.awaitPhase(api.Ready)
	ctl(t, "transfer", "cutover", a.namespace).Expect(0)
	a.awaitPhase(api.Succeeded)
	a.awaitAudit(string(problem.Auditing))
	return a, let
}

// holdAudit keeps the agent from reporting one.
func (a *app) holdAudit() (let func()) {
	a.t.Helper()
	return applyPolicy(a.t, a.namespace, a.ownedByMove("mover.storage", "UPDATE", "transfers/status")+`
  validations: [{expression: "!object.?status.?source.?audit.hasValue()"}]`)
}

// ownedByMove is the part of a policy that matches objects of the app's move.
func (a *app) ownedByMove(group, operation, resource string) string {
	return `
  matchConstraints:
    objectSelector: {matchLabels: {` + api.MoveLabel + `: ` + a.namespace + `}}
    resourceRules:
      - apiGroups: ["` + group + `"]
        apiVersions: ["*"]
        operations: [` + operation + `]
        resources: [` + resource + `]`
}

func testDiscardDuringAudit(t *testing.T) {
	a, _ := newAuditedDevice(t)
	a.revert("--discard-new-writes", "--yes", "--provision-timeout", "45s").Expect(0)
	a.expectServed(source, source)
}

func testRevertDuringAudit(t *testing.T) {
	a, let := newAuditedDevice(t)
	kubectl(t, "patch", "volumemove", a.namespace, "--type=merge", "-p", `{"spec": {"cleanup": true}}`)
	a.awaitMove("the cleanup to wait", func(s api.VolumeMoveStatus) bool { return s.Step == api.StepDeleteOld })
	back := harness.JSON[moveResult](a.revert("--detach").Expect(0)).Name
	auditing := func(p problem.Problem) bool { return p.Reason == problem.Auditing }
	eventually(t, "the revert to wait for the audit", func() bool {
		move, err := mover.Moves.Get(t.Context(), back, get)
		return err == nil && slices.ContainsFunc(move.Awaited(), auditing)
	})
	a.awaitMove("the cleanup to give way", func(s api.VolumeMoveStatus) bool { return s.Step == api.StepKeepOld })
	let()
	kubectl(t, "wait", "volumemove/"+back, "--for=jsonpath={.status.phase}=Succeeded", "--timeout=3m")
	a.expectServed(source, target, source)
}

func testAuditWithoutItsPod(t *testing.T) {
	a, _ := newAuditedDevice(t)
	applyPolicy(t, a.namespace+"-pods", a.ownedByMove("", "CREATE", "pods")+`
  validations: [{expression: "false", message: no pods today}]`)
	eventually(t, "the audit to say why it cannot be made", func() bool {
		kubectl(t, "delete", "pod", "-n", api.Namespace, "-l", api.MoveLabel+"="+a.namespace)
		audit := a.awaitPhase(api.Succeeded).Status.Volumes[0].Audit
		return audit != nil && strings.Contains(audit.Error, "no pods today")
	})
	ctl(t, "transfer", "cleanup", a.namespace, "--yes", "--ignore-audit").Expect(0)
	a.expectServed(source, target)
	a.expectLeftovers()
}

func testAuditWithoutItsVolume(t *testing.T) {
	a, _ := newAuditedDevice(t)
	kubectl(t, "delete", "pv", a.volume.Name, "--wait=false")
	kubectl(t, "patch", "pv", a.volume.Name, "--type=merge", "-p", `{"metadata": {"finalizers": null}}`)
	audit := a.awaitAudit(string(problem.AuditFailed)).Status.Volumes[0].Audit
	if !strings.Contains(audit.Error, "volume "+a.volume.Name+" was deleted") {
		t.Errorf("the audit is %+v", audit)
	}
	a.expectServed(source, target)
}

func testNetDuringAudit(t *testing.T) {
	a := newHomesickApp(t, onePodDevice, rawDeployment)
	a.holdAudit()
	a.start("--cutover", "manual", "--start-timeout", "20s")
	a.awaitPhase(api.Ready)
	ctl(t, "transfer", "cutover", a.namespace, "--detach").Expect(0)
	a.awaitAudit(string(problem.Auditing))
	a.awaitPhase(api.Failed)
	a.expectServed(source, source)
}
