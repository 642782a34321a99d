// Package placement decides whether the scheduler would put the pods of a move on its target.
package placement

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"volume-mover/internal/facts"
	"volume-mover/internal/preflight/findings"
	"volume-mover/internal/problem"
)

// placed is a pod, and the node that it has after the move.
type placed struct {
	*corev1.Pod
	node string
}

// scene is the cluster as it would be after the move.
type scene struct {
	*facts.Cluster
	*findings.Findings
	target *corev1.Node
	// stopped are all the pods of the move, and arriving those that are replaced on the target.
	stopped  map[types.UID]bool
	arriving []*corev1.Pod
	// domains keeps the answers of nearTarget.
	domains map[string]map[string]bool
}

// Arriving picks the pods for which another will have to be placed.
func Arriving(pods []corev1.Pod) (arriving []*corev1.Pod) {
	for i := range pods {
		if pod := &pods[i]; facts.Replaced(pod) && pod.DeletionTimestamp == nil {
			arriving = append(arriving, pod)
		}
	}
	return arriving
}

// Check takes the pods that a move stops, and checks that their replacements all fit on the target. The cluster's
// Neighbours must have the target's pods, and those of every node if a pod HasPodAffinity. More do no harm.
func Check(f *findings.Findings, cluster *facts.Cluster, target *corev1.Node, pods []corev1.Pod) {
	s := scene{
		Cluster: cluster, Findings: f, target: target, arriving: Arriving(pods),
		stopped: map[types.UID]bool{},
		domains: map[string]map[string]bool{},
	}
	for i := range pods {
		s.stopped[pods[i].UID] = true
	}
	neighbours := s.afterwards(cluster.Neighbours)
	for _, pod := range s.arriving {
		s.checkNodeRules(pod)
		s.checkTaints(pod)
		s.checkHostPorts(pod, neighbours)
		s.checkAntiAffinity(pod, neighbours)
		s.checkAffinity(pod, neighbours)
		s.checkSpread(pod)
	}
	s.checkResources(neighbours)
}

// afterwards has those of the pods that stay on a node, and those that arrive.
func (s scene) afterwards(pods []corev1.Pod) (all []placed) {
	for i := range pods {
		if pod := &pods[i]; pod.Spec.NodeName != "" && !facts.Finished(pod) && !s.stopped[pod.UID] {
			all = append(all, placed{pod, pod.Spec.NodeName})
		}
	}
	for _, pod := range s.arriving {
		all = append(all, placed{pod, s.target.Name})
	}
	return all
}

func refusal(reason problem.Reason, pod *corev1.Pod, format string, args ...any) *problem.Problem {
	return problem.New(reason, problem.Pod(pod.Namespace, pod.Name), format, args...)
}

func (s scene) checkNodeRules(pod *corev1.Pod) {
	owner := metav1.GetControllerOfNoCopy(pod)
	replacement := &corev1.Pod{Spec: s.Templates[owner.UID].Spec}
	if node := replacement.Spec.NodeName; node != "" && node != s.target.Name {
		object := problem.Object{Kind: owner.Kind, Namespace: pod.Namespace, Name: owner.Name}
		s.Refuse(problem.New(problem.NodeNameSet, object, "%s %s sets nodeName to %s", owner.Kind, owner.Name, node).
			WithRemedy("remove that from its template"))
	}
	if !facts.Wants(pod, s.target) || !facts.Wants(replacement, s.target) {
		s.Refuse(refusal(problem.NodeNotSelected, pod,
			"the node selector or affinity of pod %s rules out %s", pod.Name, s.target.Name).
			WithRemedy("change it, or label the node"))
	}
}

func (s scene) checkTaints(pod *corev1.Pod) {
	target := s.target.Name
	taint, found := facts.Untolerated(s.target, pod, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute)
	switch {
	case !found || !facts.NodeReady(s.target): // reported as that
	case taint.Key == corev1.TaintNodeUnschedulable:
		s.Refuse(problem.New(problem.NodeCordoned, problem.Node(target), "node %s is cordoned", target).
			WithRemedy("run `kubectl uncordon %s`", target))
	default:
		s.Refuse(refusal(problem.TaintNotTolerated, pod,
			"pod %s does not tolerate the taint %s of %s", pod.Name, taint.ToString(), target).
			WithRemedy("remove the taint, or tolerate it"))
	}
}

// OtherArchitecture is the problem if two nodes have different kinds of processor, or nil.
func OtherArchitecture(source, target *corev1.Node) *problem.Problem {
	from := source.Status.NodeInfo.Architecture
	to := target.Status.NodeInfo.Architecture
	if from == to {
		return nil
	}
	return problem.New(problem.OtherArchitecture, problem.Node(target.Name),
		"%s is %s and %s is %s, which the workload's images and files may not suit",
		source.Name, from, target.Name, to).
		WithRemedy("if they do, add --allow-other-architecture, which can otherwise cause an outage")
}
