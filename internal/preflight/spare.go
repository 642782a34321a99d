package preflight

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"volume-mover/internal/api"
)

// LastCopy says why the old copy that a move has left may be all that there is of a claim's data, or returns "".
func (c *Cluster) LastCopy(move *api.VolumeMove, v *api.MovedVolume) string {
	claim := Find(InNamespace(c.Claims, move.Spec.Namespace), v.Claim)
	if claim == nil || claim.Status.Phase != corev1.ClaimBound || !slices.Contains(c.heirs(cmp.Or(v.NewClaimUID, v.ClaimUID)), claim.UID) {
		return fmt.Sprintf("claim %s is gone or not Bound, so volume %s may be the last copy; if it is not needed, delete it and %s on %s by hand",
			v.Claim, v.OldVolume, v.Source(), move.Status.SourceNode)
	}
	live := Find(c.Volumes, claim.Spec.VolumeName)
	if live == nil || live.Name == v.OldVolume || !slices.ContainsFunc(c.Nodes, func(node corev1.Node) bool { return NodeReady(&node) && Reaches(&node, live) }) {
		return fmt.Sprintf("the new copy of claim %s is gone or its node is not Ready, so volume %s may be the last copy; keep it, or go back to it with `mover-ctl transfer revert %s`",
			v.Claim, v.OldVolume, move.Name)
	}
	return ""
}

// heirs is a claim's UID, and those of the claims that later moves have made of it.
func (c *Cluster) heirs(uid types.UID) (heirs []types.UID) {
	next := map[types.UID]types.UID{}
	for _, later := range c.Moves {
		for _, v := range later.Status.Volumes {
			if v.NewClaimUID != "" {
				next[v.ClaimUID] = v.NewClaimUID
			}
		}
	}
	for ; uid != "" && !slices.Contains(heirs, uid); uid = next[uid] {
		heirs = append(heirs, uid)
	}
	return heirs
}

// SameRemote reports whether two volumes that are not host directories have any data in common.
func SameRemote(one, other *corev1.PersistentVolume) bool {
	switch a, b := one.Spec, other.Spec; {
	case a.CSI != nil && b.CSI != nil:
		return a.CSI.Driver == b.CSI.Driver && a.CSI.VolumeHandle == b.CSI.VolumeHandle
	case a.NFS != nil && b.NFS != nil:
		return a.NFS.Server == b.NFS.Server && Overlap(path.Clean(a.NFS.Path), path.Clean(b.NFS.Path))
	case a.ISCSI != nil && b.ISCSI != nil:
		return a.ISCSI.IQN == b.ISCSI.IQN && a.ISCSI.Lun == b.ISCSI.Lun
	case a.FC != nil && b.FC != nil:
		return slices.Equal(a.FC.WWIDs, b.FC.WWIDs) && slices.Equal(a.FC.TargetWWNs, b.FC.TargetWWNs) && ptr.Equal(a.FC.Lun, b.FC.Lun)
	}
	return false
}
