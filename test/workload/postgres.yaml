apiVersion: v1
kind: Service
metadata: {name: pg}
spec:
  type: NodePort
  selector: {app: pg}
  ports: [{port: 5432}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: SET_NAME}
spec:
  selector: {matchLabels: {app: pg}}
  template:
    metadata: {labels: {app: pg}}
    spec:
      securityContext: {runAsUser: 999, runAsGroup: 999}
      containers:
        - name: postgres
          image: workload:e2e
          command:
            - sh
            - -ec
            - |
              if [ ! -e $PGDATA/PG_VERSION ]; then
                initdb --data-checksums --auth=trust --no-locale
                echo 'host all all all trust' >>$PGDATA/pg_hba.conf
              fi
              exec postgres -h '*' -k /tmp -c jit=off
          env: [{name: PGDATA, value: /data/pg}]
          readinessProbe: {exec: {command: [pg_isready, -h, 127.0.0.1]}, periodSeconds: 1, timeoutSeconds: 5}
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}
