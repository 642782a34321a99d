# The app that the guides move: two replicas, each with a volume on node-1.
# Each writes 32 MiB once, and then a line every second that says where it runs.
apiVersion: v1
kind: Namespace
metadata: {name: demo}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data-app-0, namespace: demo, annotations: {volume.kubernetes.io/selected-node: node-1}}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data-app-1, namespace: demo, annotations: {volume.kubernetes.io/selected-node: node-1}}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: app, namespace: demo, labels: {app: app}}
spec:
  replicas: 2
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}}
    spec:
      containers:
        - name: app
          image: busybox:local
          command:
            - sh
            - -c
            - |
              trap exit TERM
              [ -e /data/log ] || { mkdir -p /data/files; head -c 33554432 /dev/urandom >/data/files/blob; }
              while :; do echo "$(date +%T) $NODE" >>/data/log; sleep 1 & wait; done
          env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          readinessProbe: {exec: {command: [test, -e, /data/log]}, periodSeconds: 1}
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
