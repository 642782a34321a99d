{{- $pod := (.Files.Get "daemonset/controller.yaml" | fromYaml).spec.template.spec }}
{{- include "mover.image" (dict "pod" $pod "values" .Values) }}
{{- $container := first $pod.containers }}
# Has `helm uninstall` refuse when `mover-ctl uninstall` would.
apiVersion: batch/v1
kind: Job
metadata:
  name: mover-uninstall-check
  namespace: mover-system
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 120
  template:
    spec:
      {{- pick $pod "serviceAccountName" "nodeSelector" "tolerations" | toYaml | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: check
          command: [/usr/local/bin/mover-ctl, uninstall, --dry-run]
          {{- pick $container "image" "imagePullPolicy" "securityContext" | toYaml | nindent 10 }}
