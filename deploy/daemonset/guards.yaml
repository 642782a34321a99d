# For --on-drain and --cluster-api.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: mover-guards
rules:
  - apiGroups: [mover.storage]
    resources: [nodeguards]
    verbs: [create, update, patch, delete]
  - apiGroups: [mover.storage]
    resources: [nodeguards/status]
    verbs: [update]
  - apiGroups: [mover.storage]
    resources: [nodedrains]
    verbs: [create, update, delete]
  # A move that has failed before it stopped anything makes way for the next try.
  - apiGroups: [mover.storage]
    resources: [volumemoves]
    verbs: [delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: mover-guards
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: mover-guards}
subjects: [{kind: ServiceAccount, name: mover-controller, namespace: mover-system}]
---
# The guard pods and their budgets.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: mover-guards
  namespace: mover-system
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: mover-guards
  namespace: mover-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: mover-guards}
subjects: [{kind: ServiceAccount, name: mover-controller, namespace: mover-system}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: mover-keep-guarded-nodes
spec:
  failurePolicy: Ignore
  paramKind: {apiVersion: mover.storage/v1alpha1, kind: NodeGuard}
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [DELETE]
        resources: [nodes]
  matchConditions:
    - name: not-overruled
      expression: oldObject.metadata.?annotations[?'mover.storage/allow-delete'].orValue('') != 'true'
  validations:
    - expression: >-
        params.?status.?nodeUID.orValue('') != oldObject.metadata.uid ||
        !(params.?status.?phase.orValue('') in ['Guarding', 'Holding'])
      reason: Forbidden
      messageExpression: >-
        'this node may have live data; drain it first, or see `kubectl describe nodeguard ' +
        string(oldObject.metadata.name) + '`. To delete the node all the same, first run `kubectl annotate node ' +
        string(oldObject.metadata.name) + ' mover.storage/allow-delete=true`'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: mover-keep-guarded-nodes
spec:
  policyName: mover-keep-guarded-nodes
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
  validationActions: [Deny]
