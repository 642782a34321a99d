package rebind

import (
	"context"
	"errors"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// parkingRef reserves a volume for a claim that does not exist. With no
// claimRef at all, the binder would bind it straight back.
func (r Rebinder) parkingRef() *corev1.ObjectReference {
	return &corev1.ObjectReference{
		APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: r.ParkingNamespace, Name: "parked-" + string(r.OwnerUID),
	}
}

func (r Rebinder) isParked(pv *corev1.PersistentVolume) bool {
	ref, parking := pv.Spec.ClaimRef, r.parkingRef()
	return ref != nil && ref.Namespace == parking.Namespace && ref.Name == parking.Name
}

// Fence parks a locked volume, and reports whether the claim has become Lost.
// From then on no pod can start with the claim; those that run keep their mount.
func (r Rebinder) Fence(ctx context.Context, b Binding, number int64) (bool, error) {
	pv, err := r.original(ctx, b)
	if err != nil {
		return false, err
	}
	if !r.isFenced(pv, number) {
		if err := r.Lock(ctx, b); err != nil {
			return false, err
		}
		if pv, err = r.original(ctx, b); err != nil {
			return false, err
		}
		pv.Spec.ClaimRef, pv.Spec.PersistentVolumeReclaimPolicy = r.parkingRef(), corev1.PersistentVolumeReclaimRetain
		metav1.SetMetaDataAnnotation(&pv.ObjectMeta, fenceAnnotation, strconv.FormatInt(number, 10))
		if pv, err = r.update(ctx, pv); err != nil {
			return false, err
		}
	}
	return r.awaitPhase(ctx, b, pv, corev1.ClaimLost)
}

func (r Rebinder) isFenced(pv *corev1.PersistentVolume, number int64) bool {
	_, ours := r.holds(pv)
	return ours && r.isParked(pv) && pv.Annotations[fenceAnnotation] == strconv.FormatInt(number, 10)
}

// Fenced reports whether the fence with this number is still in place.
func (r Rebinder) Fenced(ctx context.Context, b Binding, number int64) (bool, error) {
	pv, err := r.original(ctx, b)
	if err != nil {
		return false, err
	}
	pvc, err := r.claim(ctx, b)
	if err != nil {
		return false, err
	}
	return r.isFenced(pv, number) && pvc.Status.Phase == corev1.ClaimLost, nil
}

// Unfence gives the volume back to the claim, and reports whether there is
// nothing more to wait for: the claim is Bound, or one of the two is gone.
func (r Rebinder) Unfence(ctx context.Context, b Binding) (bool, error) {
	pv, err := r.volume(ctx, b.Volume)
	held, ours := r.holds(pv)
	if err != nil || !ours {
		return err == nil, err
	}
	if r.isParked(pv) {
		pv.Spec.ClaimRef = &held.ClaimRef
		delete(pv.Annotations, fenceAnnotation)
		if pv, err = r.update(ctx, pv); err != nil {
			return false, err
		}
	}
	if !pointsAt(pv, b) {
		return true, nil
	}
	bound, err := r.awaitPhase(ctx, b, pv, corev1.ClaimBound)
	if errors.Is(err, ErrClaimGone) {
		return true, nil
	}
	return bound, err
}
