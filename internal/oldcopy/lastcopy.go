package oldcopy

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/problem"
)

// MayBeLast says why the copy may be all that there is of a claim's data, or returns nil.
// It needs the cluster's nodes and moves, the claim, and the claim's volume.
func (c Copy) MayBeLast(cluster *facts.Cluster) *problem.Problem {
	v := c.Journal
	volume := problem.Volume(v.OldVolume)
	heir, uid := HeirsName(c.Keeper, v)
	claim, kept := lastHeir(cluster, Descendant(cluster, heir, uid))
	switch {
	case kept, c.Keeper.Sends() && c.Keeper.MayErase():
		return nil
	case c.Keeper.Sends() && c.Keeper.CrossesClusters():
		return problem.New(problem.LastCopy, volume,
			"the data of claim %s is%s, which cannot be seen from here", v.Claim, c.Keeper.Spec.Partner.Where()).
			WithRemedy("run `mover-ctl transfer cleanup %s`, which looks there first", c.Keeper.Name)
	}
	if claim == nil || claim.Status.Phase != corev1.ClaimBound {
		return problem.New(problem.LastCopy, volume,
			"claim %s is gone or not Bound, so volume %s may be the last copy", heir.Name, v.OldVolume).
			WithRemedy("if it is not needed, delete it and %s on %s by hand", v.Source(), c.Keeper.Status.SourceNode)
	}
	live := facts.Find(cluster.Volumes, claim.Spec.VolumeName)
	if live == nil || live.Name == v.OldVolume || ReadyNodeOf(cluster, live) == "" {
		return problem.New(problem.LastCopy, volume,
			"the new copy of claim %s is gone or its node is not Ready, so volume %s may be the last copy", v.Claim,
			v.OldVolume).
			WithRemedy("keep it, or go back to it with `mover-ctl transfer revert %s`", c.Keeper.Name)
	}
	return nil
}

// lastHeir follows a claim's data through the moves that have sent it on. It stops at one that
// still keeps a whole copy of what it sent, and says so. The claim is nil if the trail is lost.
func lastHeir(
	cluster *facts.Cluster, claim *corev1.PersistentVolumeClaim,
) (_ *corev1.PersistentVolumeClaim, kept bool) {
	for range cluster.Moves {
		if claim == nil || claim.Status.Phase != corev1.ClaimLost {
			break
		}
		move, v := SentOn(cluster.Moves, claim.UID)
		if move == nil {
			break
		}
		if v.OldCopy == api.OldCopyWhole && facts.NodeReady(facts.Find(cluster.Nodes, move.Status.SourceNode)) {
			return claim, true
		}
		claim = Heir(cluster, move, v)
	}
	return claim, false
}

// SentOn is the move that has taken the data of a claim, or of one recreated from it, to another claim. It may be nil.
func SentOn(moves []api.VolumeMove, uid types.UID) (*api.VolumeMove, *api.MovedVolume) {
	uids := lineage(moves, uid)
	for i := range moves {
		move := &moves[i]
		if move.Status.Phase != api.Succeeded || move.Spec.DiscardNewWrites {
			continue
		}
		for j := range move.Status.Volumes {
			v := &move.Status.Volumes[j]
			if v.Rebind == api.RebindLeave && v.ReusedBy == "" && slices.Contains(uids, v.ClaimUID) {
				return move, v
			}
		}
	}
	return nil, nil
}

// Doubt says why a claim is not known to have its data, or returns "". It needs what MayBeLast does.
func Doubt(cluster *facts.Cluster, claim *corev1.PersistentVolumeClaim) string {
	claim, kept := lastHeir(cluster, claim)
	switch {
	case kept:
		return ""
	case claim == nil || claim.DeletionTimestamp != nil:
		return "is gone"
	case claim.Status.Phase != corev1.ClaimBound:
		return "is not Bound"
	}
	if pv := facts.Find(cluster.Volumes, claim.Spec.VolumeName); pv == nil || ReadyNodeOf(cluster, pv) == "" {
		return "has no volume on a node that is Ready"
	}
	return ""
}

// ReadyNodeOf names a node that is Ready and can use a volume, or returns "".
func ReadyNodeOf(cluster *facts.Cluster, pv *corev1.PersistentVolume) string {
	for i := range cluster.Nodes {
		if node := &cluster.Nodes[i]; facts.NodeReady(node) && facts.Reaches(node, pv) {
			return node.Name
		}
	}
	return ""
}

// HeirsName is that of the claim which a move leaves with the data, and its
// UID. It is empty for one of another cluster.
func HeirsName(move *api.VolumeMove, v *api.MovedVolume) (problem.Object, types.UID) {
	if !move.Sends() || !v.Leaves() || v.OldCopy == "" {
		return problem.Claim(move.Spec.Namespace, v.Claim), v.BoundClaimUID()
	}
	if move.CrossesClusters() {
		return problem.Object{}, ""
	}
	there := move.Spec.Partner.Claim(v.Claim).There
	return problem.Claim(move.Spec.Partner.Namespace, there), move.Status.Talk.Heard.BoundUID(there)
}

// Heir is that claim, or one that later moves have made of it, or nil.
func Heir(cluster *facts.Cluster, move *api.VolumeMove, v *api.MovedVolume) *corev1.PersistentVolumeClaim {
	name, uid := HeirsName(move, v)
	return Descendant(cluster, name, uid)
}

// Descendant is the claim of a name, if it has a UID or was recreated from the one that had. Otherwise it is nil.
func Descendant(cluster *facts.Cluster, name problem.Object, uid types.UID) *corev1.PersistentVolumeClaim {
	uids := lineage(cluster.Moves, uid)
	for i := range cluster.Claims {
		claim := &cluster.Claims[i]
		if problem.Claim(claim.Namespace, claim.Name) == name && slices.Contains(uids, claim.UID) {
			return claim
		}
	}
	return nil
}

// lineage is a claim's UID, and those of the claims that were recreated from it.
func lineage(moves []api.VolumeMove, uid types.UID) (uids []types.UID) {
	recreatedAs := map[types.UID]types.UID{}
	for i := range moves {
		for _, v := range moves[i].Status.Volumes {
			if v.NewClaimUID != "" {
				recreatedAs[v.ClaimUID] = v.NewClaimUID
			}
		}
	}
	for uid != "" && !slices.Contains(uids, uid) {
		uids = append(uids, uid)
		uid = recreatedAs[uid]
	}
	return uids
}
