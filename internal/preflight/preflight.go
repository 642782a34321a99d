// Package preflight plans a move, and decides whether it can work, before anything is changed.
//
// [Run] reads the cluster, and the rest is pure. [Check] makes a plan from the facts. What only agents can see
// is asked with [Plan.Questions], and judged by [Plan.CheckAnswers]. The subpackages have the decisions:
//
//	volumes    which claims move, where to, and what else uses their data
//	workloads  whether their pods can be stopped, and will be replaced
//	placement  whether those can start on the target
//	room       whether the data fits
package preflight

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/preflight/findings"
	"volume-mover/internal/preflight/placement"
	"volume-mover/internal/preflight/room"
	"volume-mover/internal/preflight/volumes"
	"volume-mover/internal/preflight/workloads"
	"volume-mover/internal/problem"
	"volume-mover/internal/window"
)

// Plan is what a move would do. It has no volumes if every claim is as it should be already.
type Plan struct {
	Source, Target facts.Site
	Volumes        []Volume
	// Pods use the claims, and have to stop.
	Pods []corev1.Pod
	// Awaiting wait for a receiver's claims that have no volume yet.
	Awaiting []corev1.Pod
	// Replacements are of those that should come back, and Repins are the changes that their templates need.
	Replacements []workloads.Replacement
	Repins       []api.Repin
	// Pauses are of the other controllers that would act against the cutover.
	Pauses []api.Pause
	// Holds keep a cutover from starting, but may pass by themselves.
	Holds problem.List
	// HostPaths are directories of the source that those pods can write to, and that do not move.
	HostPaths []string
	// Warnings stop nothing.
	Warnings []string

	// users has the facts that the plan was made from. The agents' answers are judged against the same.
	users   volumes.Users
	noPings bool
}

// Claims names those that move.
func (p Plan) Claims() (claims []string) {
	for i := range p.Volumes {
		claims = append(claims, p.Volumes[i].Claim)
	}
	return claims
}

// Confined reports whether the pods will be able to run on the target alone.
func (p Plan) Confined() bool {
	return slices.ContainsFunc(p.Volumes, func(v Volume) bool { return v.Arrives() && !v.TargetShared })
}

// Volume is a claim that has to move.
type Volume = volumes.Volume

// Oversized is the problem if that much data is more than the size that was asked for, or nil.
func Oversized(v api.VolumePlan, spec api.VolumeMoveSpec, bytes int64) *problem.Problem {
	return room.Oversized(v, spec, bytes)
}

// course is one of the two ways to give claims other volumes: by copying their data, or by discarding it.
type course interface {
	volumes.Intent
	// check is all that follows the selection of the claims.
	check(*checker)
}

func courseOf(cluster *facts.Cluster, move *api.VolumeMove) course {
	switch {
	case move.Spec.DiscardNewWrites:
		return discarding{volumes.RevertOf(cluster, move)}
	case move.Spec.Reverts != "":
		return copying{volumes.RevertOf(cluster, move)}
	}
	return copying{volumes.Forward{Move: move}}
}

type checker struct {
	findings.Findings
	cluster *facts.Cluster
	move    *api.VolumeMove
	target  *corev1.Node
	plan    Plan
	// surging are the ReplicaSets whose pods a repin replaces before they have gone.
	surging []types.UID
}

// Check plans a move. Its error is a [problem.List], and the plan is then as much as could be made.
// That of a move that has begun has every volume of the journal, and any that would have to join them.
func Check(cluster *facts.Cluster, move *api.VolumeMove) (Plan, error) {
	reverts := move.Spec.Reverts
	if reverts != "" && len(move.Status.Volumes) == 0 && facts.Find(cluster.Moves, reverts) == nil && !move.Sends() {
		return Plan{}, problem.List{*volumes.NothingToRevert(reverts)}
	}
	c := &checker{cluster: cluster, move: move, target: facts.Find(cluster.Nodes, move.Spec.TargetNode)}
	way := courseOf(cluster, move)
	c.checkNodeNames()
	c.checkWindow()
	c.selectVolumes(way)
	if len(c.plan.Volumes) > 0 && c.target != nil {
		way.check(c)
		c.planPauses()
		c.mentionTemplates()
	}
	if move.Paired() {
		c.checkPair()
	}
	c.plan.Warnings = c.Warnings
	return c.plan, c.Problems.Err()
}

// copying is the course of every move that reads its source.
type copying struct{ volumes.Intent }

func (copying) check(c *checker) {
	c.checkSourceUsers()
	c.checkDestinationUsers()
	c.checkProvisioners()
	c.reachSource()
	c.reachTarget()
	c.checkOwners()
	c.checkPlacement()
	c.checkComeback(c.plan.Pods)
	c.checkBudgets(c.plan.Pods)
	c.checkRecreated()
}

func (c *checker) checkNodeNames() {
	for _, name := range []string{c.move.Spec.TargetNode, c.move.Spec.SourceNode} {
		if name != "" && facts.Find(c.cluster.Nodes, name) == nil {
			c.Refuse(facts.NoSuchNode(name))
		}
	}
}

func (c *checker) checkWindow() {
	if _, err := window.Parse(c.move.Spec.CutoverWindow); err != nil {
		c.Refuse(problem.New(problem.WindowInvalid, problem.Object{}, "cutoverWindow: %v", err))
	}
}

func (c *checker) mentionTemplates() {
	if spec := c.move.Spec; !c.move.Paired() {
		for _, note := range workloads.StaleTemplates(c.cluster.StatefulSets, spec.Namespace, spec.Claims, spec.To) {
			c.Warn("%s", note)
		}
	}
}

func (c *checker) selectVolumes(intent volumes.Intent) {
	selection := volumes.Select(&c.Findings, c.cluster, c.move, intent)
	if len(selection.Volumes) == 0 {
		return
	}
	c.plan = Plan{
		Source:  facts.Site{Node: selection.SourceNode},
		Target:  facts.Site{Node: c.move.Spec.TargetNode},
		Volumes: selection.Volumes,
		users:   volumes.Users{Cluster: c.cluster, Move: c.move, SourceNode: selection.SourceNode},
	}
	var fenced, created []string
	for i := range c.plan.Volumes {
		if v := &c.plan.Volumes[i]; !v.Held() {
			created = append(created, v.Claim)
		} else if !c.move.StopsNothing() {
			fenced = append(fenced, v.Claim)
		}
	}
	c.plan.Pods = facts.Users(c.cluster.Pods, fenced)
	c.plan.Awaiting = facts.Users(c.cluster.Pods, created)
}

func (c *checker) checkSourceUsers() {
	for i := range c.plan.Volumes {
		if v := &c.plan.Volumes[i]; v.Leaves() {
			c.RefuseAll(c.plan.users.OfSource(v))
		}
	}
}

func (c *checker) checkDestinationUsers() {
	for i := range c.plan.Volumes {
		if v := &c.plan.Volumes[i]; v.Arrives() {
			c.RefuseAll(c.plan.users.OfDestination(v))
			c.Refuse(c.plan.users.UnseenAtDestination(v, nil))
		}
	}
}

// checkProvisioners stops once a move has begun, since its own volumes count against the capacity.
func (c *checker) checkProvisioners() {
	if len(c.move.Status.Volumes) > 0 {
		return
	}
	requests := room.Requests{}
	for i := range c.plan.Volumes {
		if v := &c.plan.Volumes[i]; v.Origin == api.OriginProvisioner {
			requests.Add(&c.Findings, c.cluster, c.target, v.StorageClass, v.Needs())
		}
	}
}

func (c *checker) checkOwners() {
	workloads.CheckOwners(&c.Findings, c.plan.Pods, c.move.Spec.Overrule)
	if c.plan.Source.Node != c.target.Name || c.move.Sends() && !c.move.Clones() {
		c.plan.HostPaths = workloads.HostPaths(&c.Findings, c.plan.Pods)
	}
}

func (c *checker) checkPlacement() {
	if !c.plan.Confined() {
		return
	}
	cluster, pods := c.checkPins()
	// A workload that has never started on its new volume is better off where it ran, whatever has changed there.
	if len(placement.Arriving(pods)) == 0 || c.move.Spec.IfUnchanged {
		return
	}
	placement.Check(&c.Findings, cluster, c.target, pods)
	source := facts.Find(c.cluster.Nodes, c.plan.Source.Node)
	if source != nil && !c.move.Spec.Overrule.Architecture {
		c.Refuse(placement.OtherArchitecture(source, c.target))
	}
}

func (c *checker) checkBudgets(protected []corev1.Pod) {
	workloads.CheckBudgets(&c.Findings, c.cluster.Budgets, protected, c.move.Spec.Overrule)
}

// checkRecreated makes sure that each claim that is deleted will go, and that each new one can be created.
func (c *checker) checkRecreated() {
	growth := room.Growth{}
	for i := range c.plan.Volumes {
		v := &c.plan.Volumes[i]
		if !v.Held() && v.PVC.UID == "" {
			growth.Add(v.StorageClass, v.Size)
		}
		if !v.Recreates() || v.PV == nil {
			continue
		}
		v.CheckRecreate(&c.Findings)
		workloads.CheckBlockers(&c.Findings, c.cluster, v.Claim, c.target.Name)
		growth.Add(v.StorageClass, v.Size)
		growth.Remove(v.PV.Spec.StorageClassName, v.PVC.Spec.Resources.Requests.Storage())
	}
	growth.Check(&c.Findings, c.cluster.Quotas)
}
