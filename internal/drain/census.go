package drain

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/oldcopy"
	"volume-mover/internal/problem"
)

// claim is one that has its data on the node, or may have.
type claim struct {
	*corev1.PersistentVolumeClaim
	volume *corev1.PersistentVolume
	bytes  int64
	// measured is false if bytes is only what the claim asks for, or the capacity of its device.
	measured bool
}

func (c claim) in(g api.DrainGroup) bool {
	return g.Namespace == c.Namespace && slices.Contains(g.Claims, c.Name)
}

// tie is how a volume's affinity bears on the node.
type tie int

const (
	// tiedHere can be used on no other node.
	tiedHere tie = iota
	// untied is a directory of which each node that ever ran its pod has one of its own.
	untied
	// sharedWithLeavers is the same data on several nodes, none of which is sure to stay.
	sharedWithLeavers
)

// volume is one whose data may go with the node.
type volume struct {
	*corev1.PersistentVolume
	tie tie
	// pvc is its claim, or nil.
	pvc *corev1.PersistentVolumeClaim
	// These say where that claim's pods are.
	runsHere, ranHere, runsElsewhere bool
}

func (v volume) usedOnlyElsewhere() bool { return v.runsElsewhere && !v.runsHere }

func (p *planner) volumes() (found []volume) {
	for i := range p.Volumes {
		pv := &p.Volumes[i]
		tie, concerned := p.tieOf(pv)
		if !concerned {
			continue
		}
		v := volume{PersistentVolume: pv, tie: tie, pvc: p.claimOf[pv.Name]}
		for _, pod := range p.podsUsing(pv) {
			switch here := pod.Spec.NodeName == p.node.Name; {
			case facts.Finished(pod):
				v.ranHere = v.ranHere || here
			case here:
				v.runsHere = true
			case pod.Spec.NodeName != "":
				v.runsElsewhere = true
			}
		}
		found = append(found, v)
	}
	return found
}

func (p *planner) tieOf(pv *corev1.PersistentVolume) (_ tie, concerned bool) {
	isDirectory := facts.Directory(pv) != ""
	if !facts.HasAffinity(pv) && !isDirectory || !mayReach(p.node, pv) || !facts.Reaches(p.node, pv) {
		return 0, false
	}
	if p.drain.Automatic() && facts.Zonal(pv) { // the next machine there will have it
		return 0, false
	}
	if !p.anotherNodeReaches(pv, func(*corev1.Node) bool { return true }) {
		return tiedHere, true
	}
	if !facts.SameOnEveryNode(pv) {
		return untied, true
	}
	stays := func(node *corev1.Node) bool { return facts.NodeReady(node) && !node.Spec.Unschedulable }
	return sharedWithLeavers, !p.anotherNodeReaches(pv, stays)
}

// census sorts the node's volumes into claims to move, and the rest.
func (p *planner) census() (claims []claim, remains []api.Remain) {
	for _, v := range p.volumes() {
		moves, remain := p.sort(v)
		if moves {
			claims = append(claims, p.measure(v))
		}
		if remain != nil {
			remains = append(remains, *remain)
		}
	}
	return claims, remains
}

// sort says whether a volume is a claim's that has to move, or what is to be said of it. It may be neither.
func (p *planner) sort(v volume) (moves bool, remain *api.Remain) {
	if old, is := oldcopy.Of(v.PersistentVolume, p.Moves); is {
		return false, p.lastCopy(old)
	}
	dir := facts.Directory(v.PersistentVolume)
	switch {
	case v.tie == sharedWithLeavers:
		return false, p.sharedVolume(v)
	case v.tie == untied && !v.runsHere && (p.ignores(dir) || p.contentsOf(dir) == empty):
		return false, nil
	case v.pvc == nil:
		return false, p.unclaimed(v)
	case facts.Ephemeral(v.pvc):
		return false, ephemeral(v)
	case v.tie == untied && v.usedOnlyElsewhere():
		return false, p.leftByEarlierPod(v)
	}
	return true, nil
}

func (p *planner) measure(v volume) claim {
	c := claim{PersistentVolumeClaim: v.pvc, volume: v.PersistentVolume}
	c.bytes, c.measured = p.sizeOf(v.PersistentVolume)
	switch {
	case facts.Block(c.volume):
		c.bytes = c.volume.Spec.Capacity.Storage().Value()
	case !c.measured:
		c.bytes = v.pvc.Spec.Resources.Requests.Storage().Value()
	}
	return c
}

func live(reason problem.Reason, object problem.Object, what, advice string) *api.Remain {
	return &api.Remain{Reason: reason, Object: object, What: what, Advice: advice, Live: true}
}

func (p *planner) isOldCopy(pv *corev1.PersistentVolume) bool {
	_, is := oldcopy.Of(pv, p.Moves)
	return is
}

func cleanupOf(move *api.VolumeMove) string { return "`mover-ctl transfer cleanup " + move.Name + "`" }

// lastCopy is nil for an old copy that can go with the node.
func (p *planner) lastCopy(old oldcopy.Copy) *api.Remain {
	if old.Keeper.Receives() {
		what := fmt.Sprintf("volume %s has what claim %s held before it was replaced, which is nowhere else",
			old.Volume.Name, old.Journal.Claim)
		return live(problem.OnlyCopy, problem.Volume(old.Volume.Name), what,
			"if it is not needed, run "+cleanupOf(old.Keeper))
	}
	last := old.MayBeLast(p.Cluster)
	if last == nil {
		return unaudited(old)
	}
	advice := last.Error()
	if oldcopy.Heir(p.Cluster, old.Keeper, old.Journal) != nil { // with no claim, a cleanup would be refused
		advice += "; once the new copy is back, " + cleanupOf(old.Keeper) + " deletes the old"
	}
	what := fmt.Sprintf("volume %s is an old copy, but may be the last", old.Volume.Name)
	return live(last.Reason, last.Object, what, advice)
}

func unaudited(old oldcopy.Copy) *api.Remain {
	doubt := old.Unaudited()
	if doubt == nil {
		return nil
	}
	what := fmt.Sprintf("volume %s is an old copy, but has not passed its audit", old.Volume.Name)
	return live(doubt.Reason, doubt.Object, what, doubt.Error())
}

func (p *planner) sharedVolume(v volume) *api.Remain {
	dir := facts.Directory(v.PersistentVolume)
	if p.ignores(dir) || v.pvc == nil && p.contentsOf(dir) == empty {
		return nil
	}
	return live(problem.SharedWithNoOtherNode, problem.Volume(v.Name),
		fmt.Sprintf("volume %s is shared, but only with nodes that are cordoned or not Ready", v.Name),
		"bring one of them back into use, or move its claim to other storage with `mover-ctl transfer start`")
}

// unclaimed is nil for a volume that holds nothing, or that is named by way of the move that fills it.
func (p *planner) unclaimed(v volume) *api.Remain {
	isEmpty := p.contentsOf(facts.Directory(v.PersistentVolume)) == empty
	doomed := v.Status.Phase == corev1.VolumeReleased &&
		v.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete
	if doomed || isEmpty && v.Status.Phase == corev1.VolumeAvailable {
		return nil
	}
	object := problem.Volume(v.Name)
	what := fmt.Sprintf("volume %s has no claim, and may hold data", v.Name)
	for i := range p.Moves {
		switch move := &p.Moves[i]; {
		case !journals(move, v.Name):
		case !move.Status.Phase.Ended() && move.Spec.TargetNode == p.node.Name:
			return nil
		case move.Status.Abort != nil && move.KeepsCopies():
			return live(problem.KeptByFailedMove, object, what, keptAdvice(move))
		}
	}
	return live(problem.VolumeUnclaimed, object, what, "delete it, or bind a claim to it and drain again")
}

func journals(move *api.VolumeMove, volume string) bool {
	for i := range move.Status.Volumes {
		if v := &move.Status.Volumes[i]; volume == v.Volume || volume == v.OldVolume || volume == v.NewVolume {
			return true
		}
	}
	return false
}

func keptAdvice(move *api.VolumeMove) string {
	return fmt.Sprintf("move %s did not succeed, and keeps it; if it is not needed, run %s", move.Name, cleanupOf(move))
}

func ephemeral(v volume) *api.Remain {
	if v.tie == untied && v.usedOnlyElsewhere() {
		return nil
	}
	return &api.Remain{
		Reason: problem.ClaimEphemeral,
		Object: problem.Claim(v.pvc.Namespace, v.pvc.Name),
		What:   fmt.Sprintf("claim %s/%s is ephemeral", v.pvc.Namespace, v.pvc.Name),
		Advice: "it is deleted with its pod",
	}
}

// leftByEarlierPod cannot be moved, since the claim's pod has a directory of its own on another node by now.
func (p *planner) leftByEarlierPod(v volume) *api.Remain {
	dir := hostDir{
		path:  facts.Directory(v.PersistentVolume),
		owner: problem.Volume(v.Name),
		who: fmt.Sprintf("volume %s of claim %s/%s is not tied to a node, and may have data in",
			v.Name, v.pvc.Namespace, v.pvc.Name),
		odds: usedElsewhere,
	}
	if v.ranHere {
		dir.odds = likely
	}
	return p.judge(dir)
}

// claimLeft is a claim on the node for which the drain starts no move.
func (p *planner) claimLeft(c claim) api.Remain {
	object := problem.Claim(c.Namespace, c.Name)
	name := "claim " + c.Namespace + "/" + c.Name
	switch {
	case !p.covers(c.Namespace):
		what := fmt.Sprintf("%s is on the node, and the drain is only for namespace %s", name, p.drain.Spec.Namespace)
		advice := "drain again without -n, or with `-n " + c.Namespace + "`"
		return *live(problem.ClaimOfOtherNamespace, object, what, advice)
	case slices.ContainsFunc(p.drain.Status.Groups, c.in):
		return *live(problem.ClaimOnNode, object, name+" is back on the node", "drain it again")
	}
	return *live(problem.ClaimOnNode, object, name+" has come to the node", "drain it again")
}

// movesUnderWay names the moves that need the node, but for those that the groups follow.
func (p *planner) movesUnderWay(groups []api.DrainGroup) (remains []api.Remain) {
	for i := range p.Moves {
		move := &p.Moves[i]
		object := problem.Move(move.Name)
		switch {
		case !move.Needs(p.node.Name) || follows(groups, move):
		case move.Spec.TargetNode == p.node.Name && !move.Sends():
			what := "move " + move.Name + " is bringing data to the node"
			remains = append(remains, *live(problem.MoveNeedsNode, object, what, "cancel it"))
		default:
			what := "move " + move.Name + " is taking data off the node"
			remains = append(remains, *live(problem.MoveNeedsNode, object, what, "wait for it to end"))
		}
	}
	return remains
}
