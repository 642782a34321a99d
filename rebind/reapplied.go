package rebind

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
)

// reapplied reports whether pv is what a tool such as Flux makes when it finds the original missing: the same
// storage, which no claim has had yet. If it names the claim, it lacks the UID, and the claim stays Lost.
func reapplied(b Binding, pv, original *corev1.PersistentVolume) bool {
	ref := pv.Spec.ClaimRef
	waiting := ref == nil || ref.UID == "" && ref.Namespace == b.Namespace && ref.Name == b.Claim
	sameSource := equality.Semantic.DeepEqual(pv.Spec.PersistentVolumeSource, original.Spec.PersistentVolumeSource)
	sameNodes := pv.Spec.NodeAffinity == nil ||
		equality.Semantic.DeepEqual(pv.Spec.NodeAffinity, original.Spec.NodeAffinity)
	return waiting && sameSource && sameNodes && pv.DeletionTimestamp == nil
}

// parkReapplied puts such a volume behind the fence, with the lock and the other annotations of the parked
// original, and so in its place. The write fails if the claim has been bound to it meanwhile.
func (r Rebinder) parkReapplied(ctx context.Context, b Binding, pv, parked *corev1.PersistentVolume) error {
	pv.Annotations = merged(pv.Annotations, parked.Annotations)
	pv.Spec.NodeAffinity = parked.Spec.NodeAffinity
	pv.Spec.ClaimRef = r.parkingRef(b)
	pv.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain
	_, err := r.update(ctx, pv)
	return err
}

// restoreReapplied locks such a volume, and gives it to the claim.
func (r Rebinder) restoreReapplied(ctx context.Context, pv, before *corev1.PersistentVolume) error {
	pv.Spec.NodeAffinity = before.Spec.NodeAffinity
	pv.Spec.ClaimRef = before.Spec.ClaimRef
	if err := r.setLock(pv); err != nil {
		return err
	}
	_, err := r.update(ctx, pv)
	return err
}
