# The driver of test/csi, and the classes that the tests use.
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: loop.test.mover.storage}
spec: {attachRequired: false, fsGroupPolicy: File}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: loop-csi, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: loop-csi}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:persistent-volume-provisioner"}
subjects: [{kind: ServiceAccount, name: loop-csi, namespace: kube-system}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: loop-csi, namespace: kube-system}
spec:
  selector: {matchLabels: {app: loop-csi}}
  template:
    metadata: {labels: {app: loop-csi}}
    spec:
      serviceAccountName: loop-csi
      hostNetwork: true
      terminationGracePeriodSeconds: 0
      tolerations: [{operator: Exists}]
      containers:
        - name: driver
          image: workload:e2e
          command: [/bin/csi]
          env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          securityContext: {privileged: true}
          volumeMounts:
            - {name: kubelet, mountPath: /var/lib/kubelet, mountPropagation: Bidirectional}
            - {name: disks, mountPath: /var/lib/loop-csi}
      volumes:
        - {name: kubelet, hostPath: {path: /var/lib/kubelet}}
        - {name: disks, hostPath: {path: /var/lib/loop-csi, type: DirectoryOrCreate}}
---
apiVersion: v1
kind: List
items:
  - &class
    apiVersion: storage.k8s.io/v1
    kind: StorageClass
    metadata: {name: csi}
    provisioner: loop.test.mover.storage
    volumeBindingMode: WaitForFirstConsumer
  - {<<: *class, metadata: {name: csi-single}, parameters: {single: "true"}}
  - {<<: *class, metadata: {name: csi-shared}, parameters: {shared: "true"}}
  - {<<: *class, metadata: {name: csi-stubborn}, parameters: {node: node-3}}
  - {<<: *class, metadata: {name: silent}, provisioner: nobody.test.mover.storage}
  - {<<: *class, metadata: {name: manual}, provisioner: kubernetes.io/no-provisioner}
  - {<<: *class, metadata: {name: immediate}, provisioner: rancher.io/local-path, volumeBindingMode: Immediate}
