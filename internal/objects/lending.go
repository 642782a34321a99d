package objects

import (
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"volume-mover/internal/api"
	"volume-mover/internal/loan"
)

// OwnUID stands for a lender's own, in the path that it lends.
const OwnUID types.UID = "$(POD_UID)"

const lenderName = "lend"

// Lending is a pod that hands the device of a claim to the agent of its node, as that of a path. It is
// root, who owns the device and the agent's state, but has no capability, no token and no other mount.
func Lending(agent *corev1.PodSpec, claim, hostPath string) corev1.PodSpec {
	pod := Beside(agent, Holding(agent, claim, api.FormDevice))
	pod.RestartPolicy = corev1.RestartPolicyNever // after a reboot, the path may name another device
	pod.ServiceAccountName = agent.ServiceAccountName
	literal := strings.NewReplacer(string(OwnUID), string(OwnUID), "$", "$$").Replace(hostPath)
	uid := &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.uid"}}

	lender := &pod.Containers[0]
	lender.Name = lenderName
	lender.Command = []string{"/usr/local/bin/mover-agent", "--lend=" + literal}
	lender.Env = []corev1.EnvVar{{Name: "POD_UID", ValueFrom: uid}}
	lender.VolumeMounts = []corev1.VolumeMount{{Name: "sockets", MountPath: loan.Sockets}}
	lender.SecurityContext.RunAsUser = new(int64(0))
	lender.SecurityContext.RunAsNonRoot = nil
	if security := agent.Containers[0].SecurityContext; security != nil {
		lender.SecurityContext.SELinuxOptions = security.SELinuxOptions
	}
	for _, volume := range agent.Volumes {
		if volume.Name == "state" && volume.HostPath != nil {
			pod.Volumes = append(pod.Volumes, socketsIn(volume.HostPath.Path))
		}
	}
	return pod
}

func socketsIn(stateDir string) corev1.Volume {
	dir := &corev1.HostPathVolumeSource{
		Path: path.Join(stateDir, loan.Sockets), Type: new(corev1.HostPathDirectoryOrCreate),
	}
	return corev1.Volume{Name: "sockets", VolumeSource: corev1.VolumeSource{HostPath: dir}}
}

// Lends reports whether a pod is one of [Lending].
func Lends(pod *corev1.Pod) bool {
	return pod.Namespace == api.Namespace && pod.Spec.Containers[0].Name == lenderName
}
