// Package preflight decides whether a move can work, before anything is changed.
// Run reads the cluster; the rest is pure.
package preflight

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"

	"volume-mover/internal/api"
)

// Cluster is what the checks look at.
type Cluster struct {
	Nodes   []corev1.Node
	Volumes []corev1.PersistentVolume
	Classes []storagev1.StorageClass
	Agents  []api.MoverAgent
	// AgentPods are the agents'. Neighbours are all the pods on the target.
	AgentPods, Neighbours []corev1.Pod

	// The rest are from the move's namespace.
	Claims  []corev1.PersistentVolumeClaim
	Pods    []corev1.Pod
	Budgets []policyv1.PodDisruptionBudget
	// Templates are those of the ReplicaSets and StatefulSets, by UID.
	Templates map[types.UID]corev1.PodTemplateSpec
}

// Plan is what a move would do. It is empty if every claim is on the target already.
type Plan struct {
	SourceNode string
	Volumes    []Volume
	// Pods use the claims, and will restart.
	Pods []corev1.Pod
}

// Volume is a claim that has to move.
type Volume struct {
	Claim  *corev1.PersistentVolumeClaim
	Volume *corev1.PersistentVolume
	Path   string
}

// Refusal lists all that stands in the way, each with its remedy.
type Refusal []string

func (r Refusal) Error() string { return strings.Join(r, "; also, ") }

type checker struct {
	*Cluster
	move     *api.VolumeMove
	target   *corev1.Node
	plan     Plan
	problems Refusal
}

func (c *checker) refuse(format string, args ...any) {
	if problem := fmt.Sprintf(format, args...); !slices.Contains(c.problems, problem) {
		c.problems = append(c.problems, problem)
	}
}

// Check plans a move, or returns a Refusal.
func Check(cluster *Cluster, move *api.VolumeMove) (Plan, error) {
	c := &checker{Cluster: cluster, move: move, target: find(cluster.Nodes, move.Spec.TargetNode)}
	if c.target == nil {
		c.refuse("there is no node %q; see `kubectl get nodes`", move.Spec.TargetNode)
	}
	for _, name := range slices.Sorted(slices.Values(move.Spec.Claims)) {
		c.checkClaim(name)
	}
	if c.target != nil && len(c.plan.Volumes) > 0 {
		c.checkNodes()
		c.checkWorkload()
	}
	if len(c.problems) > 0 {
		return Plan{}, c.problems
	}
	return c.plan, nil
}

type named[T any] interface {
	*T
	GetName() string
}

func find[T any, P named[T]](objects []T, name string) P {
	for i := range objects {
		if object := P(&objects[i]); object.GetName() == name {
			return object
		}
	}
	return nil
}

func (c *checker) checkNodes() {
	for _, name := range []string{c.plan.SourceNode, c.target.Name} {
		running := slices.ContainsFunc(c.AgentPods, func(pod corev1.Pod) bool { return pod.Spec.NodeName == name && PodReady(&pod) != nil })
		switch {
		case !NodeReady(find(c.Nodes, name)):
			c.refuse("node %s is not Ready; bring it back first", name)
		case !running || find(c.Agents, name) == nil:
			c.refuse("no agent is ready on %s; see `kubectl -n %s get pods -o wide`", name, api.Namespace)
		}
	}
	if agent := find(c.Agents, c.plan.SourceNode); agent != nil {
		for _, volume := range c.plan.Volumes {
			if problem := OutsideRoots(agent, volume.Path); problem != "" {
				c.refuse("%s", problem)
			}
		}
	}
}

// NodeReady reports whether a node exists and is Ready.
func NodeReady(node *corev1.Node) bool {
	return node != nil && slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}
