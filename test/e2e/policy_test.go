//go:build e2e

package e2e

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// applyPolicy has a ValidatingAdmissionPolicy with a spec deny requests, until it is lifted or the test ends.
// The API server takes policies up a moment later, and in order: once a later one holds, so does this.
func applyPolicy(t *testing.T, name, spec string) (lift func()) {
	t.Helper()
	lift = createPolicy(t, name, spec)
	probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name + "-probe"}}
	defer createPolicy(t, probe.Name, `
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
  validations: [{expression: "request.?name.orValue('') != '`+probe.Name+`'", message: it holds}]`)()
	dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	eventually(t, "the policy to hold", func() bool {
		_, err := core.CoreV1().ConfigMaps("default").Create(t.Context(), probe, dryRun)
		return err != nil && strings.Contains(err.Error(), "it holds")
	})
	return lift
}

func createPolicy(t *testing.T, name, spec string) (lift func()) {
	t.Helper()
	apply(t, "default", strings.NewReplacer("NAME", name, "SPEC", spec).Replace(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: NAME}
spec:SPEC
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: NAME}
spec: {policyName: NAME, validationActions: [Deny]}`))
	lift = func() {
		kinds := "validatingadmissionpolicy,validatingadmissionpolicybinding"
		kubectl(t, "delete", kinds, name, "--ignore-not-found")
	}
	t.Cleanup(lift)
	return lift
}

// denyWrites has a policy refuse the real writes, but not the dry runs, whose object has a namespace's name in it.
func denyWrites(t *testing.T, namespace, operation, resource string) (lift func()) {
	t.Helper()
	replacer := strings.NewReplacer("NAME", namespace, "OPERATION", operation, "RESOURCE", resource)
	return applyPolicy(t, namespace, replacer.Replace(`
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [OPERATION], resources: [RESOURCE]}]
  validations:
    - message: not today
      expression: >-
        request.dryRun || request.?namespace.orValue('') != 'NAME' &&
        !dyn(request.operation == 'DELETE' ? oldObject : object)
        .spec.?hostPath.path.orValue('').contains('_NAME_')`))
}
