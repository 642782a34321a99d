package facts

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/problem"
)

// ClaimsOf lists the claims that a pod mounts.
func ClaimsOf(pod *corev1.Pod) []string {
	var claims []string
	for _, volume := range pod.Spec.Volumes {
		switch {
		case volume.PersistentVolumeClaim != nil:
			claims = append(claims, volume.PersistentVolumeClaim.ClaimName)
		case volume.Ephemeral != nil:
			claims = append(claims, pod.Name+"-"+volume.Name)
		}
	}
	return claims
}

// Finished reports whether a pod will never run again.
func Finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Users returns the pods that use any of the claims, or are waiting to.
func Users(pods []corev1.Pod, claims []string) (users []corev1.Pod) {
	wanted := func(claim string) bool { return slices.Contains(claims, claim) }
	for i := range pods {
		if pod := &pods[i]; !Finished(pod) && slices.ContainsFunc(ClaimsOf(pod), wanted) {
			users = append(users, *pod)
		}
	}
	return users
}

// HasRun reports whether a process of a pod is known to have begun. A container that could not be
// started, or whose pod was deleted first, is shown as having ended too, but has no time of its start.
func HasRun(pod *corev1.Pod) bool {
	began := func(state corev1.ContainerState) bool {
		return state.Running != nil || state.Terminated != nil && state.Terminated.StartedAt.Unix() > 0
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if began(container.State) || began(container.LastTerminationState) {
			return true
		}
	}
	return false
}

// HasStarted reports whether any container of a pod has got past waiting, and so may have run.
func HasStarted(pod *corev1.Pod) bool {
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if container.State.Waiting == nil || container.RestartCount > 0 {
			return true
		}
	}
	return false
}

// PodReady returns the time at which a pod became ready, or nil if it is not.
func PodReady(pod *corev1.Pod) *metav1.Time {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue && pod.DeletionTimestamp == nil {
			return &c.LastTransitionTime
		}
	}
	return nil
}

// Mounter picks a pod through whose mounts the agent on a node can read, or nil.
func Mounter(users []corev1.Pod, node string) (oldest *corev1.Pod) {
	for i := range users {
		pod := &users[i]
		if pod.Spec.NodeName != node || pod.DeletionTimestamp != nil {
			continue
		}
		if oldest == nil || pod.CreationTimestamp.Before(&oldest.CreationTimestamp) {
			oldest = pod
		}
	}
	return oldest
}

// JobOf names the Job that a pod belongs to, or returns "".
func JobOf(pod *corev1.Pod) string {
	if owner := metav1.GetControllerOf(pod); owner != nil && owner.Kind == "Job" {
		return owner.Name
	}
	return ""
}

// Replaced reports whether another pod will take this one's place when it has gone.
func Replaced(pod *corev1.Pod) bool { return metav1.GetControllerOf(pod) != nil && JobOf(pod) == "" }

// OwnedBy reports whether a pod's controller is of one of Kubernetes' own kinds of workload.
func OwnedBy(pod *corev1.Pod, kind string) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.APIVersion == "apps/v1" && owner.Kind == kind
}

// InUse is the problem of a copy into a claim that a pod uses.
func InUse(pod *corev1.Pod, claim string) *problem.Problem {
	return problem.New(problem.DataInUse, problem.Pod(pod.Namespace, pod.Name),
		"pod %s/%s uses claim %s", pod.Namespace, pod.Name, claim).WithRemedy("stop its workload first")
}
