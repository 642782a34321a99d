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
    verbs: [get, list, watch, create, update]
  - apiGroups: [mover.storage]
    resources: [movesets, nodedrains, nodeguards]
    verbs: [get, list, watch]
  - apiGroups: [mover.storage]
    resources: [keptdirectories]
    verbs: [get, list, watch, create, delete]
  - apiGroups: [mover.storage]
    resources: [keptdirectories/status, movesets/status, nodedrains/status, volumemoves/status]
    verbs: [update]
  # A copy between nodes is cleared before it writes.
  - apiGroups: [mover.storage]
    resources: [transfers/status]
    verbs: [patch]
  - apiGroups: [mover.storage]
    resources: [surveys, transfers]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [mover.storage]
    resources: [moveragents]
    verbs: [get, list, watch, delete]
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [get, list, watch, create, update, patch, delete]
  # A claim is recreated when its class, its size or its CSI volume changes.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [""]
    resources: [persistentvolumeclaims/status]
    verbs: [update]
  # A pod is deleted, and not evicted, if it is ours, its node is given up, or its budget is overruled.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, delete]
  # Binding puts a pod back on a cordoned source.
  - apiGroups: [""]
    resources: [pods/eviction, pods/binding, events]
    verbs: [create]
  # A replacement is tried as a dry run. The policy mover-controller-limits allows no other.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create]
  # Events tell why a pod does not start.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  # --repin. The same policy lets only the choice of node change.
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [get, patch]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [get, patch]
  # CloudNativePG is paused during a fence. The same policy lets only that change.
  - apiGroups: [postgresql.cnpg.io]
    resources: [clusters]
    verbs: [get, patch]
  # A drain cordons its node.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch]
  # The rest is for preflight.
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets]
    verbs: [list, watch]
  # A CronJob may keep data in a host directory, and has no pod to show it most of the time.
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, csinodes, csistoragecapacities, storageclasses]
    verbs: [list, watch]
  # A cleanup can break the snapshots of an old copy.
  - apiGroups: [snapshot.storage.k8s.io]
    resources: [volumesnapshotcontents]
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
  # The pods that keep a CSI or NFS volume mounted, and those that pull images.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, create]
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
