package preflight

import (
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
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

// Mount is where the kubelet mounts a volume, below a pod's volumes directory.
// It is "" for a directory, and for the kinds that no agent looks for.
func Mount(pv *corev1.PersistentVolume) string {
	switch {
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

// Pinned reports whether a volume is tied to some nodes.
func Pinned(pv *corev1.PersistentVolume) bool {
	return pv.Spec.NodeAffinity != nil && pv.Spec.NodeAffinity.Required != nil
}

// AffinityTo ties a volume to one node.
func AffinityTo(node *corev1.Node) *corev1.VolumeNodeAffinity {
	return &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{
			{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node.Labels[corev1.LabelHostname]}},
		},
	}}}}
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

// Shared reports whether several nodes see the same data in a volume. A directory
// is each node's own, unless its affinity and its access modes both say otherwise.
func Shared(nodes []corev1.Node, pv *corev1.PersistentVolume) bool {
	return len(NodesOf(nodes, pv)) > 1 && (Directory(pv) == "" || Pinned(pv) && forManyNodes(pv.Spec.AccessModes))
}

func forManyNodes(modes []corev1.PersistentVolumeAccessMode) bool {
	return slices.Contains(modes, corev1.ReadWriteMany) || slices.Contains(modes, corev1.ReadOnlyMany)
}

// Block reports whether a volume is a raw device.
func Block(pv *corev1.PersistentVolume) bool {
	return pv.Spec.VolumeMode != nil && *pv.Spec.VolumeMode == corev1.PersistentVolumeBlock
}

func provisionerOf(pv *corev1.PersistentVolume) string {
	return pv.Annotations[volumehelpers.AnnDynamicallyProvisioned]
}

func provisions(class *storagev1.StorageClass) bool {
	return class != nil && class.Provisioner != volumehelpers.NotSupportedProvisioner
}

func madeBy(class *storagev1.StorageClass, pv *corev1.PersistentVolume) bool {
	return provisions(class) && class.Provisioner == provisionerOf(pv)
}

// keptIn names the tool that applies a volume's manifest, or returns "".
func keptIn(pv *corev1.PersistentVolume) string {
	switch {
	case pv.Annotations["meta.helm.sh/release-name"] != "":
		return "a Helm chart"
	case pv.Annotations["argocd.argoproj.io/tracking-id"] != "" || pv.Labels["argocd.argoproj.io/instance"] != "":
		return "Argo CD"
	case pv.Labels["kustomize.toolkit.fluxcd.io/name"] != "":
		return "Flux"
	case pv.Annotations[corev1.LastAppliedConfigAnnotation] != "":
		return "a file for kubectl apply"
	}
	return ""
}

// Parked reports whether a move keeps a volume from its claim: behind a fence, or as an old copy.
func Parked(pv *corev1.PersistentVolume) bool {
	owner, uid := rebind.LockedBy(pv)
	return owner != "" && rebind.Rebinder{OwnerUID: uid, ParkingNamespace: api.Namespace}.Keeps(pv)
}

// Fenced lists the claims that wait behind a fence.
func (c *Cluster) Fenced() (claims []corev1.PersistentVolumeClaim) {
	for _, claim := range c.Claims {
		if pv := Find(c.Volumes, claim.Spec.VolumeName); pv != nil && Parked(pv) && claim.Namespace != api.Namespace {
			claims = append(claims, claim)
		}
	}
	return claims
}
