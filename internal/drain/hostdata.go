package drain

import (
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/preflight"
)

const copyAdvice = "copy what is needed with `mover-ctl transfer copy`"

var (
	controlPlaneRoles = []string{"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master", "node-role.kubernetes.io/etcd"}
	// machineDirectories describe or run the machine itself, and would be of no use on another.
	machineDirectories = []string{
		"/boot", "/dev", "/etc", "/lib", "/proc", "/run", "/sys", "/usr/lib", "/var/run", "/var/log",
		"/opt/cni", "/var/lib/cni", "/var/lib/containerd", "/var/lib/docker/containers", "/var/lib/kubelet",
	}
)

// hostData is what the node holds outside any volume, as far as the API server knows.
func (p planner) hostData() (remains []api.Remain) {
	if slices.ContainsFunc(controlPlaneRoles, func(role string) bool { return metav1.HasLabel(p.node.ObjectMeta, role) }) {
		remains = append(remains, api.Remain{
			What: "the node is of the control plane, and may hold the cluster's datastore", Live: true,
			Advice: "take it out of etcd, or move the datastore, as your distribution describes",
		})
	}
	for i := range p.Pods {
		pod := &p.Pods[i]
		owner := metav1.GetControllerOf(pod)
		daemon := owner != nil && owner.Kind == "DaemonSet"
		if pod.Spec.NodeName != p.node.Name || pod.Namespace == api.Namespace || daemon && pod.Namespace == metav1.NamespaceSystem {
			continue
		}
		for _, dir := range writtenDirectories(pod) {
			remain := api.Remain{What: fmt.Sprintf("pod %s/%s writes to the host's %q", pod.Namespace, pod.Name, dir), Live: true}
			switch {
			case daemon && p.drain.Spec.IgnoreDaemonSets:
				remain.Advice, remain.Live = "it is a DaemonSet's, and ignored", false
			case daemon:
				remain.Advice = "if its DaemonSet keeps nothing there that is needed, add --ignore-daemonsets"
			default:
				remain.Advice = copyAdvice + ", and move or delete the pod"
			}
			remains = append(remains, remain)
		}
	}
	return remains
}

// leftBehind is the host directories of the pods that this drain has moved, which did not go with them.
func (p planner) leftBehind(groups []api.DrainGroup) (remains []api.Remain) {
	for _, g := range groups {
		for _, pod := range preflight.Users(preflight.InNamespace(p.Pods, g.Namespace), g.Claims) {
			for _, dir := range writtenDirectories(&pod) {
				if pod.Spec.NodeName != p.node.Name {
					remains = append(remains, api.Remain{
						What: fmt.Sprintf("pod %s/%s has moved without the host's %q", pod.Namespace, pod.Name, dir), Advice: copyAdvice + ", and drain again", Live: true,
					})
				}
			}
		}
	}
	return remains
}

func writtenDirectories(pod *corev1.Pod) (dirs []string) {
	for _, volume := range pod.Spec.Volumes {
		host := volume.HostPath
		if host == nil || host.Type != nil && slices.Contains([]corev1.HostPathType{corev1.HostPathSocket, corev1.HostPathCharDev}, *host.Type) {
			continue
		}
		dir := path.Clean(host.Path)
		written := slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), func(container corev1.Container) bool {
			return slices.ContainsFunc(container.VolumeMounts, func(mount corev1.VolumeMount) bool { return mount.Name == volume.Name && !mount.ReadOnly })
		})
		if written && !slices.ContainsFunc(machineDirectories, func(machine string) bool { return preflight.Within(machine, dir) }) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}
