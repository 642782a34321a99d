{{- $files := (.Files.Get "daemonset/kustomization.yaml" | fromYaml).resources }}
{{- $secret := trim (.Values.managementKubeconfigSecret | default "") }}
{{- if or .Values.onDrain .Values.clusterAPI $secret }}
  {{- $files = append $files "guards.yaml" }}
{{- end }}
{{- if .Values.onDrain }}
  {{- $files = append $files "on-drain.yaml" }}
{{- end }}
{{- if and .Values.clusterAPI (not $secret) }}
  {{- $files = append $files "machines.yaml" }}
{{- end }}
{{- range $files }}
  {{- range $.Files.Get (printf "daemonset/%s" .) | splitList "\n---\n" }}
    {{- $object := fromYaml . }}
    {{- if has $object.kind (list "DaemonSet" "Deployment") }}
      {{- include "mover.image" (dict "pod" $object.spec.template.spec "values" $.Values) }}
    {{- end }}
    {{- if eq $object.kind "DaemonSet" }}
      {{- include "mover.agent" (dict "pod" $object.spec.template.spec "values" $.Values "files" $.Files) }}
    {{- end }}
    {{- if and $.Values.hooks (eq $object.metadata.name "mover-controller") }}
      {{- include "mover.hooks" $object }}
    {{- end }}
    {{- if eq $object.kind "Deployment" }}
      {{- include "mover.guards" (dict "pod" $object.spec.template.spec "values" $.Values "secret" $secret) }}
    {{- end }}
    {{- /* A release cannot own the namespace that it is kept in. */}}
    {{- if not (and (eq $object.kind "Namespace") (eq $object.metadata.name $.Release.Namespace)) }}
---
{{ toYaml $object }}
    {{- end }}
  {{- end }}
{{- end }}
