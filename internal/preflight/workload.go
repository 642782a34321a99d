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

func (c *checker) checkWorkload() {
	var moving []string
	for _, volume := range c.plan.Volumes {
		moving = append(moving, volume.Claim.Name)
	}
	c.plan.Pods = Users(c.Pods, moving)
	for i := range c.plan.Pods {
		pod := &c.plan.Pods[i]
		c.checkOwner(pod)
		c.checkOtherClaims(pod, moving)
		c.checkPlacement(pod)
	}
	c.checkBudgets()
	c.checkRoom()
}

func (c *checker) checkOwner(pod *corev1.Pod) {
	owner := metav1.GetControllerOf(pod)
	if owner == nil {
		c.refuse("pod %s has no controller to start it again; delete it, move the claim, and create it again", pod.Name)
		return
	}
	switch template, known := c.Templates[owner.UID]; {
	case owner.Kind == "Job":
		c.refuse("pod %s belongs to the running Job %s; wait until it has finished", pod.Name, owner.Name)
	case !known:
		c.refuse("pod %s belongs to %s %s, and only Deployments, ReplicaSets and StatefulSets are restarted; stop it first",
			pod.Name, owner.Kind, owner.Name)
	case template.Spec.NodeName != "" && template.Spec.NodeName != c.target.Name:
		c.refuse("%s %s sets nodeName to %s; remove that from its template", owner.Kind, owner.Name, template.Spec.NodeName)
	}
}

func (c *checker) checkOtherClaims(pod *corev1.Pod, moving []string) {
	for _, name := range ClaimsOf(pod) {
		claim := find(c.Claims, name)
		if claim == nil {
			continue
		}
		owner := metav1.GetControllerOf(claim)
		ephemeral := owner != nil && owner.UID == pod.UID
		switch pv := find(c.Volumes, claim.Spec.VolumeName); {
		case ephemeral && slices.Contains(moving, name):
			c.refuse("claim %s is an ephemeral volume, which is deleted with pod %s; just reschedule the pod", name, pod.Name)
		case !ephemeral && pv != nil && !Reaches(c.target, pv) && !slices.Contains(c.move.Spec.Claims, name):
			c.refuse("pod %s also uses claim %s, which it could not reach from %s; name both claims in one command", pod.Name, name, c.target.Name)
		}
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
			if pod := &c.plan.Pods[i]; selects(budget.Spec.Selector, pod) && pod.Spec.NodeName != "" && pod.DeletionTimestamp == nil {
				covered = append(covered, pod.Name)
			}
		}
		if s := budget.Status; len(covered) > 0 && s.ExpectedPods > 0 && int(s.ExpectedPods-s.DesiredHealthy) < len(covered) {
			c.refuse("PodDisruptionBudget %s never lets %s be evicted; relax it for the move", budget.Name, strings.Join(covered, " and "))
		}
	}
}
