package preflight

import (
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"volume-mover/internal/api"
	"volume-mover/rebind"
)

// Directory is the host path of a volume, or "" if it is of another kind.
func Directory(pv *corev1.PersistentVolume) string {
	switch {
	case pv.Spec.Local != nil:
		return path.Clean(pv.Spec.Local.Path)
	case pv.Spec.HostPath != nil:
		return path.Clean(pv.Spec.HostPath.Path)
	}
	return ""
}

// Reaches reports whether a pod on the node can use the volume.
func Reaches(node *corev1.Node, pv *corev1.PersistentVolume) bool {
	return volumehelpers.CheckNodeAffinity(pv, node.Labels) == nil
}

// Pinned reports whether a volume is tied to some nodes.
func Pinned(pv *corev1.PersistentVolume) bool {
	return pv.Spec.NodeAffinity != nil && pv.Spec.NodeAffinity.Required != nil
}

// Within reports whether the clean path dir is root or lies below it.
func Within(root, dir string) bool {
	return dir == root || strings.HasPrefix(dir, strings.TrimSuffix(root, "/")+"/")
}

// OutsideRoots describes the problem if an agent cannot reach a directory, or returns "".
func OutsideRoots(agent *api.MoverAgent, dir string) string {
	if slices.ContainsFunc(agent.Status.Roots, func(root api.Root) bool { return Within(root.Path, dir) }) {
		return ""
	}
	return fmt.Sprintf("%q is outside the roots of the agent on %s; run `mover-ctl install --root %q`", dir, agent.Name, path.Dir(dir))
}

func (c *checker) checkClaim(name string) {
	claim := find(c.Claims, name)
	if claim == nil {
		c.refuse("there is no claim %q in namespace %s; see `kubectl get pvc -A`, and choose the namespace with -n", name, c.move.Spec.Namespace)
		return
	}
	pv := find(c.Volumes, claim.Spec.VolumeName)
	if problem := c.bindingProblem(claim, pv); problem != "" {
		c.refuse("claim %s %s", name, problem)
		return
	}
	var nodes []string
	for i := range c.Nodes {
		if Reaches(&c.Nodes[i], pv) {
			nodes = append(nodes, c.Nodes[i].Name)
		}
	}
	if Pinned(pv) && slices.Equal(nodes, []string{c.move.Spec.TargetNode}) {
		return
	}
	switch problem := c.kindProblem(pv); {
	case problem != "":
		c.refuse("claim %s %s", name, problem)
	case len(nodes) != 1:
		c.refuse("the affinity of volume %s selects %d nodes, so it is not known where its data is; give one node the labels that it asks for",
			pv.Name, len(nodes))
	case c.plan.SourceNode != "" && c.plan.SourceNode != nodes[0]:
		c.refuse("claim %s is on %s and the others on %s; move them one node at a time", name, nodes[0], c.plan.SourceNode)
	default:
		c.plan.SourceNode = nodes[0]
		c.plan.Volumes = append(c.plan.Volumes, Volume{claim, pv, Directory(pv)})
	}
}

func (c *checker) bindingProblem(claim *corev1.PersistentVolumeClaim, pv *corev1.PersistentVolume) string {
	if pv != nil {
		if owner, uid := rebind.LockedBy(pv); owner != "" && (uid != c.move.UID || uid == "") {
			return fmt.Sprintf("is being moved by %s; see `mover-ctl transfer status %[1]s`", owner)
		}
	}
	switch {
	case claim.DeletionTimestamp != nil:
		return "is being deleted; there is nothing to move"
	case pv == nil || claim.Status.Phase != corev1.ClaimBound || pv.Spec.ClaimRef == nil || pv.Spec.ClaimRef.UID != claim.UID:
		return "is not bound to a volume, so it has no data to move; see `kubectl describe pvc`"
	case pv.DeletionTimestamp != nil:
		return "has a volume that is being deleted; see `kubectl describe pv " + pv.Name + "`"
	case claim.Spec.Resources.Requests.Storage().Cmp(*claim.Status.Capacity.Storage()) > 0:
		return "is being resized; wait until that has ended"
	}
	return ""
}

func (c *checker) kindProblem(pv *corev1.PersistentVolume) string {
	const instead = ", which this release cannot move; copy its files with `mover-ctl transfer copy`"
	provisioner, class := pv.Annotations[volumehelpers.AnnDynamicallyProvisioned], find(c.Classes, pv.Spec.StorageClassName)
	foreign := slices.DeleteFunc(slices.Clone(pv.Finalizers), func(finalizer string) bool {
		return slices.Contains([]string{
			"kubernetes.io/pv-protection", volumehelpers.PVDeletionProtectionFinalizer, volumehelpers.PVDeletionInTreeProtectionFinalizer,
		}, finalizer)
	})
	switch {
	case pv.Spec.VolumeMode != nil && *pv.Spec.VolumeMode == corev1.PersistentVolumeBlock:
		return "is a block device, which cannot be moved; use a tool for block devices"
	case pv.Spec.CSI != nil:
		return "has a CSI volume" + instead
	case Directory(pv) == "":
		return "has a volume that is not a directory on a node, so there is nothing to move; just reschedule its pod"
	case !Pinned(pv):
		return "has a volume with no node affinity" + instead
	case provisioner == "" || class != nil && class.Provisioner != provisioner:
		return "has a volume that was not made by a provisioner" + instead
	case len(foreign) > 0:
		return fmt.Sprintf("has a volume with the finalizer %s, which could stop it from being replaced; have its owner remove it", foreign[0])
	case class == nil:
		return fmt.Sprintf("has the StorageClass %q, which is gone; create it again", pv.Spec.StorageClassName)
	}
	return ""
}
