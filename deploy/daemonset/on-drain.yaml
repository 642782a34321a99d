# For --on-drain. The controller fills in the Secret, and the webhook's caBundle.
apiVersion: v1
kind: Secret
metadata:
  name: mover-evictions
  namespace: mover-system
---
apiVersion: v1
kind: Service
metadata:
  name: mover-evictions
  namespace: mover-system
spec:
  selector: {app.kubernetes.io/name: mover-controller}
  ports: [{name: webhook, port: 443, targetPort: 9443, protocol: TCP}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: mover-evictions
webhooks:
  - name: evictions.mover.storage
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: mover-system, name: mover-evictions, path: /evictions}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [pods/eviction]
    matchConditions:
      - name: not-our-own
        expression: request.userInfo.username != 'system:serviceaccount:mover-system:mover-controller'
    # No cluster's recovery may depend on us. The guard pod holds a node without the webhook.
    failurePolicy: Ignore
    sideEffects: NoneOnDryRun
    timeoutSeconds: 10
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: mover-evictions
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [mover-evictions]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: mover-evictions
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: mover-evictions}
subjects: [{kind: ServiceAccount, name: mover-controller, namespace: mover-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: mover-evictions
  namespace: mover-system
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [mover-evictions]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: mover-evictions
  namespace: mover-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: mover-evictions}
subjects: [{kind: ServiceAccount, name: mover-controller, namespace: mover-system}]
