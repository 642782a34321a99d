package facts

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"volume-mover/internal/api"
	"volume-mover/rebind"
)

// Directory is the host path of a volume, which for a block volume is a device, or "" if it is of another kind.
func Directory(pv *corev1.PersistentVolume) string {
	switch {
	case pv.Spec.Local != nil:
		return path.Clean(pv.Spec.Local.Path)
	case pv.Spec.HostPath != nil && pv.Spec.HostPath.Path != "":
		return path.Clean(pv.Spec.HostPath.Path)
	}
	return ""
}

// mappings begins the Mount of a block volume, which lies in the directory of that name in the kubelet's CSI plugin.
const mappings = "volumeDevices/"

// Mount is where the kubelet mounts a volume, below a pod's volumes directory, or maps a block volume.
// It is "" for a directory, and for the kinds that no agent looks for.
func Mount(pv *corev1.PersistentVolume) string {
	switch {
	case Block(pv) && pv.Spec.CSI != nil:
		return mappings + pv.Name + "/dev"
	case Block(pv):
		return ""
	case pv.Spec.CSI != nil:
		return "kubernetes.io~csi/" + pv.Name + "/mount"
	case pv.Spec.NFS != nil:
		return "kubernetes.io~nfs/" + pv.Name
	case pv.Spec.ISCSI != nil:
		return "kubernetes.io~iscsi/" + pv.Name
	case pv.Spec.FC != nil:
		return "kubernetes.io~fc/" + pv.Name
	}
	return ""
}

// Reaches reports whether a pod on the node can use the volume.
func Reaches(node *corev1.Node, pv *corev1.PersistentVolume) bool {
	return volumehelpers.CheckNodeAffinity(pv, node.Labels) == nil
}

// HasAffinity reports whether a volume is tied to some nodes.
func HasAffinity(pv *corev1.PersistentVolume) bool {
	return pv.Spec.NodeAffinity != nil && pv.Spec.NodeAffinity.Required != nil
}

// AffinityTo ties a volume to one node.
func AffinityTo(node *corev1.Node) *corev1.VolumeNodeAffinity {
	hostname := corev1.NodeSelectorRequirement{
		Key:      corev1.LabelHostname,
		Operator: corev1.NodeSelectorOpIn,
		Values:   []string{node.Labels[corev1.LabelHostname]},
	}
	terms := []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{hostname}}}
	return &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: terms}}
}

// NodesOf names the nodes on which a pod can use the volume.
func NodesOf(nodes []corev1.Node, pv *corev1.PersistentVolume) (names []string) {
	for i := range nodes {
		if Reaches(&nodes[i], pv) {
			names = append(names, nodes[i].Name)
		}
	}
	return names
}

// Shared reports whether several nodes see the same data in a volume.
func Shared(nodes []corev1.Node, pv *corev1.PersistentVolume) bool {
	return SameOnEveryNode(pv) && len(NodesOf(nodes, pv)) > 1
}

// SameOnEveryNode reports whether all the nodes that can use a volume see the same data in it.
// A directory is each node's own, unless its affinity and its access modes both say otherwise.
func SameOnEveryNode(pv *corev1.PersistentVolume) bool {
	return Directory(pv) == "" || HasAffinity(pv) && ForManyNodes(pv.Spec.AccessModes)
}

// Zonal reports whether a volume is storage of a zone or a region, which outlasts any of the nodes there.
func Zonal(pv *corev1.PersistentVolume) bool {
	if Directory(pv) != "" || !HasAffinity(pv) {
		return false
	}
	narrower := func(rule corev1.NodeSelectorRequirement) bool {
		return !strings.HasSuffix(rule.Key, "/zone") && !strings.HasSuffix(rule.Key, "/region")
	}
	return !slices.ContainsFunc(pv.Spec.NodeAffinity.Required.NodeSelectorTerms, func(t corev1.NodeSelectorTerm) bool {
		return len(t.MatchFields) > 0 || slices.ContainsFunc(t.MatchExpressions, narrower)
	})
}

// ForManyNodes reports whether the modes let several nodes mount a volume.
func ForManyNodes(modes []corev1.PersistentVolumeAccessMode) bool {
	return slices.Contains(modes, corev1.ReadWriteMany) || slices.Contains(modes, corev1.ReadOnlyMany)
}

// Block reports whether a volume is a raw device.
func Block(pv *corev1.PersistentVolume) bool {
	return pv.Spec.VolumeMode != nil && *pv.Spec.VolumeMode == corev1.PersistentVolumeBlock
}

// HasDevice reports whether a path of a node is that of a local block volume.
func (c *Cluster) HasDevice(nodeName, device string) bool {
	node := Find(c.Nodes, nodeName)
	for i := range c.Volumes {
		if pv := &c.Volumes[i]; node != nil && Block(pv) && Directory(pv) == device && Reaches(node, pv) {
			return true
		}
	}
	return false
}

// BlockClaim reports whether a claim asks for one.
func BlockClaim(claim *corev1.PersistentVolumeClaim) bool {
	return claim.Spec.VolumeMode != nil && *claim.Spec.VolumeMode == corev1.PersistentVolumeBlock
}

// FormOf is what an agent finds where a volume has its data.
func FormOf(pv *corev1.PersistentVolume) api.Form { return api.FormOf(Block(pv)) }

// Parked reports whether a move keeps a volume from its claim: behind a fence, or as an old copy.
func Parked(pv *corev1.PersistentVolume) bool {
	owner, uid := rebind.LockedBy(pv)
	return owner != "" && rebind.Rebinder{OwnerUID: uid, ParkingNamespace: api.Namespace}.Keeps(pv)
}

// ParkedBy is Parked, for one move.
func ParkedBy(pv *corev1.PersistentVolume, move *api.VolumeMove) bool {
	return rebind.Rebinder{OwnerUID: move.UID, ParkingNamespace: api.Namespace}.Keeps(pv)
}

// Fenced lists the claims that wait behind a fence. One whose data has gone to another claim waits for nothing.
func (c *Cluster) Fenced() (claims []corev1.PersistentVolumeClaim) {
	parked := map[string]bool{}
	for i := range c.Volumes {
		parked[c.Volumes[i].Name] = Parked(&c.Volumes[i]) && c.Volumes[i].Annotations[api.LeftForAnnotation] == ""
	}
	for _, claim := range c.Claims {
		if parked[claim.Spec.VolumeName] && claim.Namespace != api.Namespace {
			claims = append(claims, claim)
		}
	}
	return claims
}

// Ephemeral reports whether a claim is deleted with its pod.
func Ephemeral(claim *corev1.PersistentVolumeClaim) bool {
	owner := metav1.GetControllerOf(claim)
	return owner != nil && owner.Kind == "Pod"
}

// LacksOn reports whether a pod on a node would lack the data of one of the cluster's Claims.
func (c *Cluster) LacksOn(node *corev1.Node, claimName string) bool {
	claim := Find(c.Claims, claimName)
	if claim == nil || Ephemeral(claim) {
		return false
	}
	pv := Find(c.Volumes, claim.Spec.VolumeName)
	return pv != nil && (!Reaches(node, pv) || Directory(pv) != "" && !HasAffinity(pv))
}
