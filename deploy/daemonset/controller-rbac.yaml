apiVersion: v1
kind: ServiceAccount
metadata:
  name: mover-controller
  namespace: mover-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: mover-controller
rules:
  - apiGroups: [mover.storage]
    resources: [volumemoves]
    verbs: [get, list, watch, update]
  - apiGroups: [mover.storage]
    resources: [volumemoves/status]
    verbs: [update]
  - apiGroups: [mover.storage]
    resources: [transfers]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [mover.storage]
    resources: [moveragents]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [get, list, watch, create, update, delete]
  # A user's claim is annotated, and never deleted.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  # Binding puts a pod back on a cordoned source.
  - apiGroups: [""]
    resources: [pods/eviction, pods/binding, events]
    verbs: [create]
  # The rest is for preflight.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list]
  - apiGroups: [apps]
    resources: [replicasets, statefulsets]
    verbs: [list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: mover-controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: mover-controller}
subjects: [{kind: ServiceAccount, name: mover-controller, namespace: mover-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: mover-controller
  namespace: mover-system
rules:
  # The temporary claims that provision a destination.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [create, delete]
  # Leader election.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: mover-controller
  namespace: mover-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: mover-controller}
subjects: [{kind: ServiceAccount, name: mover-controller, namespace: mover-system}]
