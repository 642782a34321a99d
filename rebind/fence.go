package rebind

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ParkingClaim names the claim, in the ParkingNamespace, for which a fenced volume
// is reserved. A caller that creates it can mount the volume behind the fence.
func (r Rebinder) ParkingClaim(b Binding) string {
	return fmt.Sprintf("%s-%.8s", r.parkingPrefix(), b.ClaimUID)
}

func (r Rebinder) parkingPrefix() string { return "parked-" + string(r.OwnerUID) }

// parkingRef reserves a volume for a claim that does not exist. With no
// claimRef at all, the binder would bind it straight back.
func (r Rebinder) parkingRef(b Binding) *corev1.ObjectReference {
	return Reservation(r.ParkingNamespace, r.ParkingClaim(b))
}

// Reservation is the claimRef of a volume that waits for a claim of that name.
func Reservation(namespace, claim string) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: namespace, Name: claim}
}

func (r Rebinder) isParked(pv *corev1.PersistentVolume) bool {
	ref := pv.Spec.ClaimRef
	return ref != nil && ref.Namespace == r.ParkingNamespace && strings.HasPrefix(ref.Name, r.parkingPrefix())
}

// Keeps reports whether a volume is one that this owner has locked and parked.
func (r Rebinder) Keeps(pv *corev1.PersistentVolume) bool {
	_, ours := r.holds(pv)
	return ours && r.isParked(pv)
}

// Fence parks a locked volume, and reports whether the claim has become Lost.
// From then on no pod can start with the claim; those that run keep their mount.
func (r Rebinder) Fence(ctx context.Context, b Binding, number int64) (bool, error) {
	pv, err := r.original(ctx, b)
	if err != nil {
		return false, err
	}
	if !r.isFenced(pv, number) {
		if _, ours := r.holds(pv); ours && hasFenceNumber(pv, number) {
			return false, ErrFenceLifted
		}
		pv, err = r.park(ctx, b, number)
		if err != nil {
			return false, err
		}
	}
	return r.awaitPhase(ctx, b, pv, corev1.ClaimLost)
}

// park checks the lock once more, and points the volume at the parking claim.
func (r Rebinder) park(ctx context.Context, b Binding, number int64) (*corev1.PersistentVolume, error) {
	if err := r.Lock(ctx, b); err != nil {
		return nil, err
	}
	pv, err := r.original(ctx, b)
	if err != nil {
		return nil, err
	}
	pv.Spec.ClaimRef = r.parkingRef(b)
	pv.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain
	metav1.SetMetaDataAnnotation(&pv.ObjectMeta, fenceAnnotation, strconv.FormatInt(number, 10))
	return r.update(ctx, pv)
}

func hasFenceNumber(pv *corev1.PersistentVolume, number int64) bool {
	return pv.Annotations[fenceAnnotation] == strconv.FormatInt(number, 10)
}

func (r Rebinder) isFenced(pv *corev1.PersistentVolume, number int64) bool {
	return r.Keeps(pv) && hasFenceNumber(pv, number)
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
// nothing more to wait for: the claim is Bound, or is gone.
//
// Nothing protects a parked volume from deletion. One that is missing is made
// again from before, which is the volume as it was ahead of Lock. So is one that
// someone else has made again, unless a claim has it or another waits for it.
// One that has lost its lock is locked again, so Unlock must follow in any case.
func (r Rebinder) Unfence(ctx context.Context, b Binding, before *corev1.PersistentVolume) (bool, error) {
	pv, err := r.volume(ctx, b.Volume)
	if err != nil {
		return false, err
	}
	if pv == nil || r.reapplied(b, pv) {
		return r.restore(ctx, b, pv, before)
	}
	if r.replacedOver(b, pv) {
		return r.relock(ctx, b, pv)
	}
	held, ours := r.holds(pv)
	if !ours {
		return true, nil
	}
	appliedOver := namesOnly(pv, b)
	if appliedOver { // it may be waiting for a later claim of that name, or have one
		if gone, err := r.claimIsGone(ctx, b); gone || err != nil {
			return gone, err
		}
	}
	if r.isParked(pv) || appliedOver {
		if pv.DeletionTimestamp != nil && slices.Equal(pv.Finalizers, []string{protectionFinalizer}) {
			return false, nil // it is about to go
		}
		pv.Spec.ClaimRef = &held.ClaimRef
		pv.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain
		delete(pv.Annotations, fenceAnnotation)
		pv, err = r.update(ctx, pv)
		if err != nil {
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

// restore takes a volume that was reapplied, or nil.
func (r Rebinder) restore(ctx context.Context, b Binding, pv, before *corev1.PersistentVolume) (done bool, err error) {
	if gone, err := r.claimIsGone(ctx, b); gone || err != nil {
		return gone, err
	}
	if pv != nil {
		return false, r.removeReapplied(ctx, b, pv)
	}
	pv = &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{
			Name:        b.Volume,
			Labels:      before.Labels,
			Annotations: maps.Clone(before.Annotations),
		},
		Spec: before.Spec,
	}
	if err := r.setLock(pv); err != nil {
		return false, err
	}
	_, err = r.Client.PersistentVolumes().Create(ctx, pv, metav1.CreateOptions{})
	return false, err
}

func (r Rebinder) claimIsGone(ctx context.Context, b Binding) (bool, error) {
	_, err := r.claim(ctx, b)
	if errors.Is(err, ErrClaimGone) {
		return true, nil
	}
	return false, err
}
