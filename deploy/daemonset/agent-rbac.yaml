apiVersion: v1
kind: ServiceAccount
metadata:
  name: mover-agent
  namespace: mover-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: mover-agent
rules:
  - apiGroups: [mover.storage]
    resources: [moveragents]
    verbs: [get, list, watch, create, update]
  - apiGroups: [mover.storage]
    resources: [surveys, transfers]
    verbs: [get, list, watch]
  - apiGroups: [mover.storage]
    resources: [surveys/status, transfers/status]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: mover-agent
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: mover-agent}
subjects: [{kind: ServiceAccount, name: mover-agent, namespace: mover-system}]
