# The driver of test/csi under another name, behind the real external-provisioner.
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: real.test.mover.storage}
spec: {attachRequired: false, storageCapacity: true}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: real}
provisioner: real.test.mover.storage
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: real-fussy}
provisioner: real.test.mover.storage
volumeBindingMode: WaitForFirstConsumer
allowedTopologies: [{matchLabelExpressions: [{key: real.test.mover.storage/node, values: [node-1, node-3]}]}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: real-csi, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: real-csi}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: real-csi, namespace: kube-system}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: real-csi, namespace: kube-system}
spec:
  selector: {matchLabels: {app: real-csi}}
  template:
    metadata: {labels: {app: real-csi}}
    spec:
      serviceAccountName: real-csi
      terminationGracePeriodSeconds: 0
      containers:
        - name: driver
          image: workload:e2e
          command: [/bin/csi]
          env:
            - {name: DRIVER, value: real.test.mover.storage}
            - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          securityContext: {privileged: true}
          volumeMounts:
            - {name: kubelet, mountPath: /var/lib/kubelet, mountPropagation: Bidirectional}
            - {name: disks, mountPath: /var/lib/loop-csi}
        - name: provisioner
          image: NEIGHBOURS
          command:
            - /csi-provisioner
            - --csi-address=/sockets/real.test.mover.storage.sock
            - --node-deployment
            - --strict-topology
            - --extra-create-metadata
            - --enable-capacity
            - --capacity-ownerref-level=0
            - --capacity-poll-interval=2s
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: NAMESPACE, value: kube-system}
          volumeMounts: [{name: sockets, mountPath: /sockets}]
      volumes:
        - {name: kubelet, hostPath: {path: /var/lib/kubelet}}
        - {name: sockets, hostPath: {path: /var/lib/kubelet/plugins_registry}}
        - {name: disks, hostPath: {path: /var/lib/loop-csi, type: DirectoryOrCreate}}
