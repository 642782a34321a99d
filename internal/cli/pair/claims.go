package pair

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/rebind"
)

// addCompanions takes along the other local claims of the claims' pods, and then those of their pods.
// It warns of each that stays.
func (d *Draft) addCompanions(wanted bool) {
	spec := &d.Sender.Move.Spec
	for i := 0; i != len(spec.Claims); i++ { // it grows meanwhile
		going := spec.Claims[i]
		for _, pod := range facts.Users(d.from.Pods, []string{going}) {
			for _, name := range facts.ClaimsOf(&pod) {
				pv := volumeOf(d.from, name)
				switch {
				case pv == nil || slices.Contains(spec.Claims, name):
				case wanted && !facts.Shared(d.from.Nodes, pv):
					d.addClaim(name, name, fmt.Sprintf("pod %s uses it together with %s", pod.Name, going))
				default:
					d.warnings = append(d.warnings, fmt.Sprintf("pod %s also uses claim %s, which stays",
						pod.Name, name))
				}
			}
		}
	}
}

// volumeOf is nil for a claim that has none, or that is deleted with its pod.
func volumeOf(cluster *facts.Cluster, name string) *corev1.PersistentVolume {
	claim := facts.Find(cluster.Claims, name)
	if claim == nil || facts.Ephemeral(claim) {
		return nil
	}
	return facts.Find(cluster.Volumes, claim.Spec.VolumeName)
}

// describeClaims leaves out one that is not bound, which the sender's plan refuses.
func (d *Draft) describeClaims() {
	spec := &d.Receiver.Move.Spec
	for i, paired := range spec.Partner.Claims {
		if pv := volumeOf(d.from, paired.There); pv != nil {
			claim := facts.Find(d.from.Claims, paired.There)
			spec.Partner.Claims[i].Like = likeness(claim, pv, spec.Namespace, paired.Here)
		}
	}
}

// helmNamespace is where Helm expects the release that owns an object.
const helmNamespace = "meta.helm.sh/release-namespace"

// ofTheName are the marks by which a tool would take a claim of another name for the one that it made.
var ofTheName = []string{"meta.helm.sh/", "app.kubernetes.io/managed-by", "cnpg.io/"}

// likeness describes a claim for one of a new namespace and name. If the name stays, Helm can adopt it there.
func likeness(claim *corev1.PersistentVolumeClaim, pv *corev1.PersistentVolume, namespace, name string) *api.Likeness {
	marks := []string{api.GroupVersion.Group + "/"}
	if name != claim.Name {
		marks = append(marks, ofTheName...)
	}
	like := &api.Likeness{
		Labels:       facts.Unowned(claim.Labels, marks...),
		Annotations:  facts.Unowned(rebind.Successor(claim).Annotations, marks...),
		StorageClass: pv.Spec.StorageClassName,
		Size:         *claim.Spec.Resources.Requests.Storage(),
		AccessModes:  claim.Spec.AccessModes,
		Policy:       pv.Spec.PersistentVolumeReclaimPolicy,
		HostPath:     pv.Spec.HostPath != nil,
	}
	switch {
	case facts.Block(pv): // its path would name some other disk there
		like.DeviceCapacity = pv.Spec.Capacity.Storage()
	case pv.Annotations[volumehelpers.AnnDynamicallyProvisioned] == "":
		like.Path = facts.Directory(pv)
	}
	if like.Annotations[helmNamespace] != "" {
		like.Annotations[helmNamespace] = namespace
	}
	return like
}
