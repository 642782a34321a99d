{{/* Each of these changes an object, or a pod's spec, in place, as internal/install does. */}}

{{- define "mover.image" }}
  {{- $container := first .pod.containers }}
  {{- if ne (trim .values.image) $container.image }}
    {{- $_ := set $container "image" (trim .values.image) }}
    {{- $_ := set $container "imagePullPolicy" "IfNotPresent" }}
  {{- end }}
{{- end }}

{{- define "mover.mount" }}
  {{- $file := "daemonset/reserved-directories.txt" }}
  {{- range regexFindAll "\\S+" (.files.Get $file | required (printf "the chart lacks %s" $file)) -1 }}
    {{- $dir := printf "%s/" (trimSuffix "/" $.dir) }}
    {{- if or (hasPrefix $dir (printf "%s/" .)) (hasPrefix (printf "%s/" .) $dir) }}
      {{- $remedy := "name the directory that holds the volumes" }}
      {{- fail (printf "%q overlaps %s, which the agent needs for itself; %s" $.dir . $remedy) }}
    {{- end }}
  {{- end }}
  {{- $agent := first .pod.containers }}
  {{- $_ := set $agent "args" (append $agent.args (printf "%s=%s" .flag (replace "$" "$$" .dir))) }}
  {{- $mount := dict "name" .name "mountPath" .dir "mountPropagation" "HostToContainer" }}
  {{- $_ := set $agent "volumeMounts" (append $agent.volumeMounts $mount) }}
  {{- $volume := dict "name" .name "hostPath" (dict "path" .dir "type" .type) }}
  {{- $_ := set .pod "volumes" (append .pod.volumes $volume) }}
{{- end }}

{{- define "mover.agent" }}
  {{- $agent := first .pod.containers }}
  {{- /* The last of each list is the default root. */}}
  {{- $_ := set $agent "args" (initial $agent.args) }}
  {{- $_ := set $agent "volumeMounts" (initial $agent.volumeMounts) }}
  {{- $_ := set .pod "volumes" (initial .pod.volumes) }}
  {{- $roots := list }}
  {{- range .values.roots }}
    {{- $roots = append $roots (clean (trim .)) }}
  {{- end }}
  {{- if or .values.onDrain .values.clusterAPI .values.managementKubeconfigSecret }}
    {{- $roots = append $roots "/var/lib/volume-mover-kept" }}
  {{- end }}
  {{- range $i, $root := uniq $roots }}
    {{- $name := printf "root-%d" $i }}
    {{- include "mover.mount" (dict
      "pod" $.pod "files" $.files "name" $name "flag" "--root" "dir" $root "type" "DirectoryOrCreate") }}
  {{- end }}
  {{- if .values.csi }}
    {{- $dir := clean (printf "%s/pods" (trim .values.kubeletDir)) }}
    {{- include "mover.mount" (dict
      "pod" .pod "files" .files "name" "kubelet-pods" "flag" "--kubelet-pods" "dir" $dir "type" "Directory") }}
  {{- end }}
  {{- if .values.block }}
    {{- $dir := clean (printf "%s/plugins/kubernetes.io/csi/volumeDevices" (trim .values.kubeletDir)) }}
    {{- include "mover.mount" (dict "pod" .pod "files" .files
      "name" "kubelet-devices" "flag" "--kubelet-devices" "dir" $dir "type" "DirectoryOrCreate") }}
    {{- $_ := set $agent "volumeMounts" (concat $agent.volumeMounts (list
      (dict "name" "dev" "mountPath" "/host/dev" "readOnly" true)
      (dict "name" "cover" "mountPath" "/host/dev/pts" "readOnly" true)
      (dict "name" "cover" "mountPath" "/host/dev/shm" "readOnly" true))) }}
    {{- $_ := set .pod "volumes" (concat .pod.volumes (list
      (dict "name" "dev" "hostPath" (dict "path" "/dev" "type" "Directory"))
      (dict "name" "cover" "emptyDir" (dict)))) }}
  {{- end }}
  {{- $_ := set $agent.securityContext.seLinuxOptions "type" (trim (.values.selinuxType | default "spc_t")) }}
  {{- if .values.trustedXattrs }}
    {{- $security := $agent.securityContext }}
    {{- $_ := set $security.capabilities "add" (append $security.capabilities.add "SYS_ADMIN") }}
    {{- $_ := unset $security "allowPrivilegeEscalation" }}
  {{- end }}
  {{- if .values.trackWrites }}
    {{- $_ := set $agent "args" (append $agent.args "--track-writes") }}
    {{- $security := $agent.securityContext }}
    {{- $_ := set $security.capabilities "add" (concat $security.capabilities.add (list "DAC_READ_SEARCH" "SYS_ADMIN")) }}
    {{- $_ := unset $security "allowPrivilegeEscalation" }}
  {{- end }}
{{- end }}

{{- define "mover.hooks" }}
  {{- if eq .kind "Deployment" }}
    {{- $controller := first .spec.template.spec.containers }}
    {{- $_ := set $controller "args" (append $controller.args "--hooks") }}
  {{- else if eq .kind "ClusterRole" }}
    {{- $exec := dict "apiGroups" (list "") "resources" (list "pods/exec") "verbs" (list "create") }}
    {{- $_ := set . "rules" (append .rules $exec) }}
  {{- end }}
{{- end }}

{{- define "mover.guards" }}
  {{- $controller := first .pod.containers }}
  {{- if .values.onDrain }}
    {{- $_ := set $controller "args" (append $controller.args "--on-drain") }}
    {{- $_ := set $controller "lifecycle" (dict "preStop" (dict "sleep" (dict "seconds" 3))) }}
  {{- end }}
  {{- if or .values.clusterAPI .secret }}
    {{- $_ := set $controller "args" (append $controller.args "--cluster-api") }}
  {{- end }}
  {{- if .secret }}
    {{- $_ := set $controller "args" (append $controller.args "--management-secret-dir=/management") }}
    {{- $_ := set $controller "volumeMounts" (list (dict "name" "management" "mountPath" "/management")) }}
    {{- $volume := dict "name" "management" "secret" (dict "secretName" .secret "optional" true) }}
    {{- $_ := set .pod "volumes" (list $volume) }}
  {{- end }}
{{- end }}
