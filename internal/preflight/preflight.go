// Package preflight plans a move, and decides whether it can work, before
// anything is changed. Run reads the cluster; the rest is pure.
package preflight

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"

	"volume-mover/internal/api"
)

// Cluster is what the checks look at.
type Cluster struct {
	Nodes     []corev1.Node
	Volumes   []corev1.PersistentVolume
	Classes   []storagev1.StorageClass
	Drivers   []storagev1.CSIDriver
	Moves     []api.VolumeMove
	Agents    []api.MoverAgent
	AgentPods []corev1.Pod
	// Neighbours are the pods on the target, or on all nodes if pod affinity matters.
	Neighbours []corev1.Pod

	// The rest are from the move's namespace.
	Claims  []corev1.PersistentVolumeClaim
	Pods    []corev1.Pod
	Budgets []policyv1.PodDisruptionBudget
	Quotas  []corev1.ResourceQuota
	// Templates are those of the ReplicaSets and StatefulSets, by UID.
	Templates map[types.UID]corev1.PodTemplateSpec
	// The sets themselves say which claims belong together when there is no pod to.
	ReplicaSets  []appsv1.ReplicaSet
	StatefulSets []appsv1.StatefulSet
}

// Plan is what a move would do. It has no volumes if every claim is as it should be already.
type Plan struct {
	Source, Target Site
	Volumes        []Volume
	// Pods use the claims, and have to stop.
	Pods []corev1.Pod
	// HostPaths are directories of the source that those pods can write to, and that do not move.
	HostPaths []string
	// Warnings stop nothing.
	Warnings []string
}

// Site is one end of a move. Agent is nil unless the node and its agent are ready.
type Site struct {
	Node  string
	Hosts []string
	Agent *api.MoverAgent
}

// Volume is a claim that has to move.
type Volume struct {
	api.VolumePlan
	PVC *corev1.PersistentVolumeClaim
	PV  *corev1.PersistentVolume
	// Borrowed is the new volume, if it exists already.
	Borrowed *corev1.PersistentVolume
	// From and To are where the agents can look at the data and at its new place
	// now, or "". Until a provisioner has chosen, To is a guess.
	From, To string
	// OldPin identifies the directory of an old copy, if that is known.
	OldPin string
}

// Refusal lists all that stands in the way, each with its remedy.
type Refusal []string

func (r Refusal) Error() string { return strings.Join(r, "; also, ") }

// findings collects what the checks have to say, each thing once.
type findings struct{ problems, warnings []string }

func addOnce(list *[]string, text string) {
	if !slices.Contains(*list, text) {
		*list = append(*list, text)
	}
}

func (f *findings) refuse(format string, args ...any) {
	addOnce(&f.problems, fmt.Sprintf(format, args...))
}

func (f *findings) warn(format string, args ...any) {
	addOnce(&f.warnings, fmt.Sprintf(format, args...))
}

type checker struct {
	*Cluster
	findings
	move   *api.VolumeMove
	target *corev1.Node
	// reverted is the move that this one takes back, or nil.
	reverted *api.VolumeMove
	plan     Plan
	// seen has the claims that have been looked at, and shared those that need no move.
	seen   map[string]bool
	shared []string
}

// Check plans a move. With a Refusal, the plan is as much as could be made.
func Check(cluster *Cluster, move *api.VolumeMove) (Plan, error) {
	c := &checker{Cluster: cluster, move: move, target: Find(cluster.Nodes, move.Spec.TargetNode), seen: map[string]bool{}}
	if c.reverted = Find(cluster.Moves, move.Spec.Reverts); c.reverted == nil && move.Spec.Reverts != "" && len(move.Status.Volumes) == 0 {
		return Plan{}, Refusal{fmt.Sprintf("there is no move %q to revert; see `mover-ctl transfer list`", move.Spec.Reverts)}
	}
	for _, name := range []string{move.Spec.TargetNode, move.Spec.SourceNode} {
		if name != "" && Find(cluster.Nodes, name) == nil {
			c.refuse("there is no node %q; see `kubectl get nodes`", name)
		}
	}
	for _, name := range slices.Sorted(slices.Values(move.Spec.Claims)) {
		c.checkClaim(name, "")
	}
	for _, v := range move.Status.Volumes { // they stay in a move that has begun, even if the pod that tied them in has gone
		if !c.seen[v.Claim] {
			c.checkClaim(v.Claim, v.Reason)
		}
	}
	c.includeOtherClaims()
	// Moves that overlap then lock their volumes in the same order, and one wins.
	slices.SortFunc(c.plan.Volumes, func(a, b Volume) int { return cmp.Compare(a.Claim, b.Claim) })
	for _, claim := range c.shared {
		report := c.warn
		if len(c.plan.Volumes) == 0 {
			report = c.refuse
		}
		report("claim %s has a volume that %s shares, so there is nothing to move; just reschedule its pod", claim, c.target.Name)
	}
	if len(c.plan.Volumes) > 0 {
		c.checkNodes()
		c.checkWorkload()
		c.checkRecreated()
	}
	if c.plan.Warnings = c.warnings; len(c.problems) > 0 {
		return c.plan, Refusal(c.problems)
	}
	return c.plan, nil
}

type named[T any] interface {
	*T
	GetName() string
	GetNamespace() string
}

// Find returns the object of that name, or nil.
func Find[T any, P named[T]](objects []T, name string) P {
	for i := range objects {
		if object := P(&objects[i]); object.GetName() == name {
			return object
		}
	}
	return nil
}
