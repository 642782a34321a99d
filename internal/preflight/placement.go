package preflight

import (
	"maps"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelpers "k8s.io/component-helpers/resource"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// Untolerated returns a taint, or a cordon, that keeps the scheduler from
// putting the pod on the node.
func Untolerated(node *corev1.Node, pod *corev1.Pod, effects ...corev1.TaintEffect) (corev1.Taint, bool) {
	taints := node.Spec.Taints
	if node.Spec.Unschedulable {
		taints = append([]corev1.Taint{{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}}, taints...)
	}
	return schedulinghelpers.FindMatchingUntoleratedTaint(logr.Discard(), taints, pod.Spec.Tolerations,
		func(taint *corev1.Taint) bool { return slices.Contains(effects, taint.Effect) }, true)
}

// Wants reports whether a pod's node selector and node affinity allow the node.
func Wants(pod *corev1.Pod, node *corev1.Node) bool {
	fits, err := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node)
	return fits && err == nil
}

func (c *checker) checkPlacement(pod *corev1.Pod) {
	target := c.target.Name
	if !Wants(pod, c.target) {
		c.refuse("the node selector or affinity of pod %s rules out %s; change it, or label the node", pod.Name, target)
	}
	switch taint, found := Untolerated(c.target, pod, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute); {
	case !found || !NodeReady(c.target): // reported as that
	case taint.Key == corev1.TaintNodeUnschedulable:
		c.refuse("node %s is cordoned; run `kubectl uncordon %[1]s`", target)
	default:
		c.refuse("pod %s does not tolerate the taint %s of %s; remove the taint, or tolerate it", pod.Name, taint.ToString(), target)
	}
	for i := range c.Neighbours {
		other := &c.Neighbours[i]
		if Finished(other) || other.UID == pod.UID {
			continue
		}
		if c.repels(pod, other) || c.repels(other, pod) {
			c.refuse("anti-affinity keeps pod %s away from %s/%s on %s; choose another node", pod.Name, other.Namespace, other.Name, target)
		}
		if port, clash := sharedHostPort(pod, other); clash {
			c.refuse("pod %s needs host port %d, which %s/%s has on %s; choose another node", pod.Name, port, other.Namespace, other.Name, target)
		}
	}
}

// repels reports whether a pod refuses to share the target with another.
func (c *checker) repels(pod, other *corev1.Pod) bool {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAntiAffinity == nil {
		return false
	}
	return slices.ContainsFunc(pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, func(term corev1.PodAffinityTerm) bool {
		_, applies := c.target.Labels[term.TopologyKey]
		inScope := slices.Contains(term.Namespaces, other.Namespace) || term.NamespaceSelector != nil ||
			len(term.Namespaces) == 0 && pod.Namespace == other.Namespace
		return applies && inScope && selects(term.LabelSelector, other)
	})
}

func hostPorts(pod *corev1.Pod) []corev1.ContainerPort {
	var ports []corev1.ContainerPort
	for _, container := range pod.Spec.Containers {
		ports = append(ports, container.Ports...)
	}
	return slices.DeleteFunc(ports, func(port corev1.ContainerPort) bool { return port.HostPort == 0 })
}

func sharedHostPort(pod, other *corev1.Pod) (int32, bool) {
	everywhere := func(ip string) bool { return ip == "" || ip == "0.0.0.0" }
	for _, a := range hostPorts(pod) {
		for _, b := range hostPorts(other) {
			if a.HostPort == b.HostPort && a.Protocol == b.Protocol && (a.HostIP == b.HostIP || everywhere(a.HostIP) || everywhere(b.HostIP)) {
				return a.HostPort, true
			}
		}
	}
	return 0, false
}

func requests(pods []corev1.Pod) corev1.ResourceList {
	total := corev1.ResourceList{}
	for i := range pods {
		if Finished(&pods[i]) {
			continue
		}
		needs := resourcehelpers.PodRequests(&pods[i], resourcehelpers.PodResourcesOptions{})
		needs[corev1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
		for name, amount := range needs {
			amount.Add(total[name])
			total[name] = amount
		}
	}
	return total
}

func (c *checker) checkRoom() {
	if len(c.plan.Pods) == 0 {
		return
	}
	if from, to := find(c.Nodes, c.plan.SourceNode).Status.NodeInfo.Architecture, c.target.Status.NodeInfo.Architecture; from != to {
		c.refuse("%s is %s and %s is %s, which the workload's images and files may not suit; stop the workload to move its claim",
			c.plan.SourceNode, from, c.target.Name, to)
	}
	needed, taken := requests(c.plan.Pods), requests(c.Neighbours)
	for _, name := range slices.Sorted(maps.Keys(needed)) {
		free, need := c.target.Status.Allocatable[name].DeepCopy(), needed[name]
		if free.Sub(taken[name]); !need.IsZero() && free.Cmp(need) < 0 {
			c.refuse("the workload requests %s of %s, and %s has %s left; make room, or choose another node", &need, name, c.target.Name, &free)
		}
	}
}
