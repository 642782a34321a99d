package preflight

import (
	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/gate"
	"volume-mover/internal/preflight/volumes"
	"volume-mover/internal/problem"
)

// discarding is the course of a revert that uses the old copies as they are. It reads
// nothing of the source and changes nothing there, since that node may be dead or deleted.
type discarding struct{ volumes.Revert }

func (discarding) check(c *checker) {
	c.checkDestinationUsers()
	c.reachTarget()
	c.checkOwners()
	c.checkPlacement()
	c.checkComeback(stillUp(c.move, c.plan.Pods))
	c.checkBudgets(stillUp(c.move, c.plan.Pods))
	c.checkRecreated()
}

// Locate also finds a volume whose node has been deleted.
func (d discarding) Locate(v *Volume, nodeOfOthers string) (string, *problem.Problem) {
	if d.Move.Status.SourceNode != "" {
		return d.Move.Status.SourceNode, nil
	}
	if d.Reverted != nil {
		givenUp := d.Reverted.Spec.TargetNode
		if facts.Find(d.Cluster.Nodes, givenUp) == nil && len(facts.NodesOf(d.Cluster.Nodes, v.PV)) == 0 {
			return givenUp, nil
		}
	}
	return d.Revert.Locate(v, nodeOfOthers)
}

// Storage takes only an old copy that may be whole. The controller has an agent inspect one that is Unknown.
func (d discarding) Storage(v *Volume, node string) (api.Storage, *problem.Problem) {
	to, trouble := d.Revert.Storage(v, node)
	if trouble != nil || to.Volume == "" {
		return to, trouble
	}
	old, trouble := d.OldCopy(v)
	if trouble != nil {
		return to, trouble
	}
	if state := old.State(); state != api.OldCopyWhole && state != api.OldCopyUnknown {
		return to, old.NotWhole(state)
	}
	// What is discarded is later erased by the pin that the reverted move knew.
	onOtherNode := !v.SourceShared && node != d.Reverted.Spec.TargetNode
	if v.Held() && (onOtherNode || v.SourcePath != old.Journal.TargetPath) {
		return to, v.Refusal(problem.MovedAgain, "has moved again since %s", d.Reverted.Name).
			WithRemedy("revert the later move")
	}
	return to, nil
}

// Stranded reports whether a pod is down already, in a move that has given its node up.
// A disruption budget has nothing left to protect in it.
func Stranded(move *api.VolumeMove, pod *corev1.Pod) bool {
	return move.Spec.DiscardNewWrites && facts.PodReady(pod) == nil
}

func stillUp(move *api.VolumeMove, pods []corev1.Pod) (up []corev1.Pod) {
	for i := range pods {
		if !Stranded(move, &pods[i]) {
			up = append(up, pods[i])
		}
	}
	return up
}

// checkOldCopies stands in for a pass, which would have noticed a directory that is gone or replaced.
func (a *answers) checkOldCopies() {
	for i := range a.plan.Volumes {
		v := &a.plan.Volumes[i]
		old := a.target.Directory(v.Claim)
		if old == nil { // it has yet to be mounted
			continue
		}
		a.Refuse(a.oldCopyMissing(v, old))
		a.Refuse(gate.Busy(gate.Place{Node: a.plan.Target.Node, Dir: v.To}, old))
		a.RefuseAll(a.plan.users.OfDestinationByAlias(v, old.Aliases))
	}
}

func (a *answers) oldCopyMissing(v *Volume, old *api.DirectoryAnswer) *problem.Problem {
	volume := problem.Volume(v.NewVolume)
	node := a.plan.Target.Node
	switch {
	case old.Error != "":
		return problem.New(problem.OldCopyMissing, volume,
			"the old copy of claim %s on %s cannot be read: %s", v.Claim, node, old.Error).WithRemedy(mountIt)
	case old.Pin == "" || v.OldPin != "" && old.Pin != v.OldPin:
		return a.oldCopyReplaced(v)
	case old.Empty && !v.Block && !a.spec.IfUnchanged && !a.plan.replacedData(): // which may well have been nothing
		return problem.New(problem.OldCopyMissing, volume, "the old copy of claim %s on %s is empty", v.Claim, node).
			WithRemedy(mountIt)
	}
	return nil
}

// replacedData reports whether the old copies are what a receiver has put aside.
func (p Plan) replacedData() bool {
	reverted := facts.Find(p.cluster().Moves, p.users.Move.Spec.Reverts)
	return reverted != nil && reverted.Receives()
}
