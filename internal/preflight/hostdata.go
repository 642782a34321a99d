package preflight

import (
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// machineDirectories describe or run the machine itself, and would be of no use on another.
var machineDirectories = []string{
	"/boot", "/dev", "/etc", "/lib", "/proc", "/run", "/sys", "/usr/lib", "/var/run", "/var/log",
	"/opt/cni", "/var/lib/cni", "/var/lib/containerd", "/var/lib/docker/containers", "/var/lib/kubelet",
}

// HostData lists the directories of its node in which a pod may keep data.
func HostData(pod *corev1.Pod) (dirs []string) {
	for _, volume := range pod.Spec.Volumes {
		host := volume.HostPath
		if host == nil || host.Type != nil && slices.Contains([]corev1.HostPathType{corev1.HostPathSocket, corev1.HostPathCharDev}, *host.Type) {
			continue
		}
		dir := path.Clean(host.Path)
		written := slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), func(container corev1.Container) bool {
			return slices.ContainsFunc(container.VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.Name == volume.Name && !mount.ReadOnly })
		})
		if written && !slices.ContainsFunc(machineDirectories, func(machine string) bool { return Within(machine, dir) }) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}
