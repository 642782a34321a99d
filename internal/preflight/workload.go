package preflight

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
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
func Users(pods []corev1.Pod, claims []string) []corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool {
		return Finished(&pod) || !slices.ContainsFunc(ClaimsOf(&pod), func(claim string) bool { return slices.Contains(claims, claim) })
	})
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
		if pod.Spec.NodeName == node && pod.DeletionTimestamp == nil && (oldest == nil || pod.CreationTimestamp.Before(&oldest.CreationTimestamp)) {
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

func (c *checker) checkWorkload() {
	var moving []string
	confined := false
	for _, v := range c.plan.Volumes {
		moving, confined = append(moving, v.Claim), confined || !v.TargetShared
	}
	c.plan.Pods = Users(c.Pods, moving)
	var arriving []corev1.Pod
	for _, pod := range c.plan.Pods {
		if c.checkOwner(&pod); Replaced(&pod) && pod.DeletionTimestamp == nil {
			arriving = append(arriving, pod)
		}
		for _, dir := range HostData(&pod) {
			if c.plan.Source.Node != c.target.Name {
				addOnce(&c.plan.HostPaths, dir)
				c.warn("pod %s also mounts the host's %q, which does not move; `transfer copy` can copy it", pod.Name, dir)
			}
		}
	}
	if confined {
		c.checkPlacement(arriving)
	}
	c.checkBudgets()
}

func (c *checker) checkOwner(pod *corev1.Pod) {
	owner, overrule := metav1.GetControllerOf(pod), c.move.Spec.Overrule
	switch {
	case owner == nil && overrule.BarePods:
		c.warn("pod %s is evicted, and nothing will start it again", pod.Name)
	case owner == nil:
		c.refuse("pod %s has no controller to start it again; delete it first, or add --evict-bare-pods", pod.Name)
	case JobOf(pod) != "":
		c.warn("the cutover waits for Job %s to finish", owner.Name)
	case owner.APIVersion == "apps/v1" || owner.APIVersion == "v1" && owner.Kind == "ReplicationController":
	case overrule.UnknownOwners:
		c.warn("pod %s is evicted, and it is up to %s %s to start it again", pod.Name, owner.Kind, owner.Name)
	default:
		c.refuse("pod %s belongs to %s %s, which may react badly to a Lost claim or not replace the pod; if it will do, add --allow-unknown-owners",
			pod.Name, owner.Kind, owner.Name)
	}
}

func selects(selector *metav1.LabelSelector, pod *corev1.Pod) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(labels.Set(pod.Labels))
}

// checkBudgets counts all the pods at once, since none can be replaced until the last has stopped.
func (c *checker) checkBudgets() {
	for _, budget := range c.Budgets {
		var covered []string
		for i := range c.plan.Pods {
			if pod := &c.plan.Pods[i]; selects(budget.Spec.Selector, pod) && pod.Spec.NodeName != "" && pod.DeletionTimestamp == nil &&
				JobOf(pod) == "" && !Stranded(c.move, pod) {
				covered = append(covered, pod.Name)
			}
		}
		switch s := budget.Status; {
		case len(covered) == 0 || s.ExpectedPods == 0 || int(s.ExpectedPods-s.DesiredHealthy) >= len(covered):
		case c.move.Spec.Overrule.DisruptionBudgets:
			c.warn("PodDisruptionBudget %s is overruled", budget.Name)
		default:
			c.refuse("PodDisruptionBudget %s never lets %s be evicted; relax it, or add --ignore-disruption-budgets", budget.Name, strings.Join(covered, " and "))
		}
	}
}
