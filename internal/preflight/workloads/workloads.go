// Package workloads decides whether the pods of a move can be stopped, and whether anything will replace them.
package workloads

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/preflight/findings"
	"volume-mover/internal/problem"
)

// CheckOwners makes sure that each pod has a controller that is known to replace it.
func CheckOwners(f *findings.Findings, pods []corev1.Pod, overrule api.Overrule) {
	for i := range pods {
		checkOwner(f, &pods[i], overrule)
	}
}

func checkOwner(f *findings.Findings, pod *corev1.Pod, overrule api.Overrule) {
	owner := metav1.GetControllerOfNoCopy(pod)
	object := problem.Pod(pod.Namespace, pod.Name)
	switch {
	case owner == nil && overrule.BarePods:
		f.Warn("pod %s is evicted, and nothing will start it again", pod.Name)
	case owner == nil:
		f.Refuse(problem.New(problem.BarePod, object, "pod %s has no controller to start it again", pod.Name).
			WithRemedy("delete it first, or add --evict-bare-pods, which stops it for good"))
	case facts.JobOf(pod) != "":
		f.Warn("the cutover waits for Job %s to finish", owner.Name)
	case owner.APIVersion == "apps/v1" || owner.APIVersion == "v1" && owner.Kind == "ReplicationController":
	case facts.OfCloudNativePG(pod):
	case overrule.UnknownOwners:
		f.Warn("pod %s is evicted, and it is up to %s %s to start it again", pod.Name, owner.Kind, owner.Name)
	default:
		f.Refuse(problem.New(problem.UnknownOwner, object,
			"pod %s belongs to %s %s, which may react badly to a Lost claim or not replace the pod",
			pod.Name, owner.Kind, owner.Name).
			WithRemedy("if it will do, add --allow-unknown-owners, which can otherwise cause an outage"))
	}
}

// HostPaths lists the directories that pods leave behind when they go to another node, and warns of each.
func HostPaths(f *findings.Findings, pods []corev1.Pod) (dirs []string) {
	for i := range pods {
		pod := &pods[i]
		for _, dir := range facts.HostData(pod) {
			f.Warn("pod %s also mounts the host's %q, which does not move; `transfer copy` can copy it", pod.Name, dir)
			if !slices.Contains(dirs, dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}

// CheckBudgets counts all the pods at once, since none can be replaced until the last has stopped.
func CheckBudgets(
	f *findings.Findings, budgets []policyv1.PodDisruptionBudget, pods []corev1.Pod, overrule api.Overrule,
) {
	for i := range budgets {
		budget := &budgets[i]
		evicted := evictedUnder(budget, pods)
		allowed := int(budget.Status.ExpectedPods - budget.Status.DesiredHealthy)
		switch {
		case len(evicted) == 0 || budget.Status.ExpectedPods == 0 || allowed >= len(evicted):
		case overrule.DisruptionBudgets:
			f.Warn("PodDisruptionBudget %s is overruled", budget.Name)
		default:
			object := problem.Object{Kind: "PodDisruptionBudget", Namespace: budget.Namespace, Name: budget.Name}
			safer := saferThanOverruling(budget)
			f.Refuse(problem.New(problem.BudgetTooStrict, object,
				"PodDisruptionBudget %s never lets %s be evicted", budget.Name, strings.Join(evicted, " and ")).
				WithRemedy("%s, or add --ignore-disruption-budgets, which can cause an outage", safer))
		}
	}
}

func saferThanOverruling(budget *policyv1.PodDisruptionBudget) string {
	if facts.OfCloudNativePG(budget) {
		return "have CloudNativePG switch over, as it does once the node is cordoned and a replica is elsewhere"
	}
	return "relax it"
}

// evictedUnder names the pods whose eviction a budget has a say in.
func evictedUnder(budget *policyv1.PodDisruptionBudget, pods []corev1.Pod) (names []string) {
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	if err != nil { // such a budget protects nothing
		return nil
	}
	for i := range pods {
		pod := &pods[i]
		evicted := pod.Spec.NodeName != "" && pod.DeletionTimestamp == nil && facts.JobOf(pod) == ""
		if evicted && selector.Matches(labels.Set(pod.Labels)) {
			names = append(names, pod.Name)
		}
	}
	return names
}

// CheckBlockers looks for pods that have a node without running, which keep a claim from being deleted.
func CheckBlockers(f *findings.Findings, cluster *facts.Cluster, claim, target string) {
	for i := range cluster.Pods {
		pod := &cluster.Pods[i]
		if !slices.Contains(facts.ClaimsOf(pod), claim) {
			continue
		}
		owner := metav1.GetControllerOfNoCopy(pod)
		switch {
		case facts.Finished(pod):
			f.Warn("the finished pods that name claim %s are deleted, with their logs", claim)
		case owner != nil && cluster.Templates[owner.UID].Spec.NodeName == target:
			object := problem.Object{Kind: owner.Kind, Namespace: pod.Namespace, Name: owner.Name}
			f.Refuse(problem.New(problem.NodeNameSet, object,
				"claim %s has to be recreated, which the nodeName of %s %s would prevent",
				claim, owner.Kind, owner.Name).WithRemedy("use a node selector"))
		}
	}
}
