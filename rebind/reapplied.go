package rebind

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// namesOnly reports whether a volume names the claim as a manifest does, without its UID: it has none, or still
// that of the parking claim. Kubernetes does not bind a claim that is Lost to such a volume.
func namesOnly(pv *corev1.PersistentVolume, b Binding) bool {
	ref := pv.Spec.ClaimRef
	return ref != nil && ref.UID != b.ClaimUID && ref.Namespace == b.Namespace && ref.Name == b.Claim
}

// reapplied reports whether a volume is what a tool such as Flux makes when it finds the binding's volume missing:
// one that no claim has had, and that waits for no other. After an earlier move, it names storage that is out of date.
func (r Rebinder) reapplied(b Binding, pv *corev1.PersistentVolume) bool {
	if _, locked := readLock(pv); locked || pv.UID == b.VolumeUID {
		return false
	}
	ref := pv.Spec.ClaimRef
	return ref == nil || ref.UID == "" && namesOnly(pv, b) || r.isParked(pv)
}

// replacedOver reports whether a manifest has replaced the fence of the binding's volume, and its lock with it.
// One that was left with no claimRef may have been bound to the parking claim again.
func (r Rebinder) replacedOver(b Binding, pv *corev1.PersistentVolume) bool {
	if _, locked := readLock(pv); locked || pv.UID != b.VolumeUID {
		return false
	}
	return pv.Spec.ClaimRef == nil || namesOnly(pv, b) || r.isParked(pv)
}

// relock locks such a volume again, and points it at the claim.
func (r Rebinder) relock(ctx context.Context, b Binding, pv *corev1.PersistentVolume) (done bool, err error) {
	if gone, err := r.claimIsGone(ctx, b); gone || err != nil {
		return gone, err
	}
	pv.Spec.ClaimRef = Reservation(b.Namespace, b.Claim)
	pv.Spec.ClaimRef.UID = b.ClaimUID
	if err := r.setLock(pv); err != nil {
		return false, err
	}
	_, err = r.update(ctx, pv)
	return false, err
}

// removeReapplied frees the name, and erases nothing. The volume is parked
// first, so that no claim is bound to it while its finalizer holds it.
func (r Rebinder) removeReapplied(ctx context.Context, b Binding, pv *corev1.PersistentVolume) error {
	if !r.isParked(pv) || pv.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimRetain {
		pv.Spec.ClaimRef = r.parkingRef(b)
		pv.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain
		_, err := r.update(ctx, pv)
		return err
	}
	return r.remove(ctx, pv)
}

// remove fails if the volume has changed since it was read.
func (r Rebinder) remove(ctx context.Context, pv *corev1.PersistentVolume) error {
	if pv.DeletionTimestamp != nil {
		return nil
	}
	return r.Client.PersistentVolumes().Delete(ctx, pv.Name, metav1.DeleteOptions{
		Preconditions: &metav1.Preconditions{UID: &pv.UID, ResourceVersion: &pv.ResourceVersion},
	})
}
