package rebind

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	volumehelpers "k8s.io/component-helpers/storage/volume"
)

// ErrNameTaken means that a claim which cannot have the volume has the name.
var ErrNameTaken = errors.New("another claim has the name")

// Create gives a volume to a claim that has none, and returns the claim's UID once it is Bound. The volume is as
// for [Recreate], and Unlock gives it the plan's Policy. Unreserve and Uncreate give a Create up.
//
// The claim is created, unless one of that name [Awaits] the volume.
func (r Rebinder) Create(ctx context.Context, plan Recreate) (types.UID, error) {
	wanted := plan.Claim
	pv, err := r.mustExist(ctx, plan.NewVolume)
	if err != nil {
		return "", err
	}
	claim, err := r.claimByName(ctx, wanted.Namespace, wanted.Name)
	if err != nil {
		return "", err
	}
	b := Binding{Namespace: wanted.Namespace, Claim: wanted.Name}
	held, reserved := r.holds(pv)
	ref := pv.Spec.ClaimRef
	switch {
	case claim != nil && !Awaits(claim, pv):
		return "", fmt.Errorf("%w %s/%s", ErrNameTaken, b.Namespace, b.Claim)
	case !reserved:
		return "", r.reserveFor(ctx, b, claim, pv, plan.Policy)
	case ref == nil || ref.Namespace != b.Namespace || ref.Name != b.Claim:
		return "", fmt.Errorf("%w: %s is not reserved for the claim any more", ErrVolumeChanged, pv.Name)
	case ref.UID != "" && (claim == nil || claim.UID != ref.UID):
		return "", claimGone(b)
	case claim == nil && pv.Status.Phase != corev1.VolumeAvailable: // the binder has yet to see the reservation
		return "", nil
	case claim == nil:
		return "", r.createUnlessTaken(ctx, wanted)
	}
	b.ClaimUID = claim.UID
	if bound, err := r.awaitPhase(ctx, b, pv, corev1.ClaimBound); !bound {
		return "", err
	}
	if claim.Status.Phase != corev1.ClaimBound { // it has been bound since it was read, perhaps to another volume
		return "", nil
	}
	return claim.UID, r.settle(ctx, pv, held, claim, wanted)
}

// Awaits reports whether a claim has a volume, has lost it, or has none and could have that one.
func Awaits(claim *corev1.PersistentVolumeClaim, pv *corev1.PersistentVolume) bool {
	if claim.DeletionTimestamp != nil {
		return false
	}
	// With a selected node, a provisioner is at work for it.
	unprovided := claim.Annotations[volumehelpers.AnnSelectedNode] == "" && canBind(claim, pv)
	return claim.Spec.VolumeName == pv.Name || unprovided ||
		pv.Spec.ClaimRef != nil && pv.Spec.ClaimRef.UID == claim.UID
}

// reserveFor takes nil for a claim that has yet to be created.
func (r Rebinder) reserveFor(
	ctx context.Context, b Binding, claim *corev1.PersistentVolumeClaim, pv *corev1.PersistentVolume,
	policy corev1.PersistentVolumeReclaimPolicy,
) error {
	pv.Spec.ClaimRef = Reservation(b.Namespace, b.Claim)
	if claim != nil && bindCompleted(claim) { // the binder gives a Lost claim only a volume that names its UID
		pv.Spec.ClaimRef.UID = claim.UID
	}
	held := lock{
		ClaimRef: *pv.Spec.ClaimRef, Policy: policy, Capacity: pv.Spec.Capacity, AccessModes: pv.Spec.AccessModes,
	}
	if err := r.writeLock(pv, held); err != nil {
		return err
	}
	_, err := r.update(ctx, pv)
	return err
}

// Uncreate follows Unreserve, and deletes a claim that Create has made and that has not got the volume.
// It would get an empty one instead.
func (r Rebinder) Uncreate(ctx context.Context, b Binding, newVolume string) error {
	claim, err := r.claimByName(ctx, b.Namespace, b.Claim)
	if claim == nil || err != nil {
		return err
	}
	if claim.Annotations[swapAnnotation] != string(r.OwnerUID) || claim.Spec.VolumeName != "" {
		return nil
	}
	pv, err := r.volume(ctx, newVolume)
	if err != nil || pv != nil && pv.Spec.ClaimRef != nil && pv.Spec.ClaimRef.UID == claim.UID {
		return err
	}
	return r.Client.PersistentVolumeClaims(b.Namespace).Delete(ctx, claim.Name, metav1.DeleteOptions{
		Preconditions: &metav1.Preconditions{UID: &claim.UID, ResourceVersion: &claim.ResourceVersion},
	})
}
