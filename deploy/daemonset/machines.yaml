# For --cluster-api, if the Machines are in this cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: mover-machines
rules:
  - apiGroups: [cluster.x-k8s.io]
    resources: [machines]
    verbs: [get, list, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: mover-machines
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: mover-machines}
subjects: [{kind: ServiceAccount, name: mover-controller, namespace: mover-system}]
