package rebind

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Lock takes the volume for this owner, and sets it to Retain. Called again, it
// checks that the claim and the volume are still bound, and puts Retain back.
func (r Rebinder) Lock(ctx context.Context, b Binding) error {
	pv, err := r.original(ctx, b)
	if err != nil {
		return err
	}
	held, locked := readLock(pv)
	if locked && held.OwnerUID != r.OwnerUID {
		return fmt.Errorf("%w by %s", ErrLocked, held.Owner)
	}
	pvc, err := r.claim(ctx, b)
	switch {
	case err != nil:
		return err
	case !pointsAt(pv, b) || pvc.Spec.VolumeName != pv.Name:
		return fmt.Errorf("%w: %s is not bound to %s/%s", ErrVolumeChanged, pv.Name, b.Namespace, b.Claim)
	case locked && pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRetain:
		return nil
	}
	if err := r.setLock(pv); err != nil {
		return err
	}
	_, err = r.update(ctx, pv)
	return err
}

func (r Rebinder) setLock(pv *corev1.PersistentVolume) error {
	if pv.Spec.ClaimRef == nil {
		return fmt.Errorf("volume %s has no claim", pv.Name)
	}
	return r.writeLock(pv, lock{ClaimRef: *pv.Spec.ClaimRef, Policy: pv.Spec.PersistentVolumeReclaimPolicy})
}

func (r Rebinder) writeLock(pv *corev1.PersistentVolume, held lock) error {
	held.Version = lockVersion
	held.Owner = r.Owner
	held.OwnerUID = r.OwnerUID
	raw, err := json.Marshal(held)
	if err != nil {
		return err
	}
	metav1.SetMetaDataAnnotation(&pv.ObjectMeta, lockAnnotation, string(raw))
	pv.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain
	return nil
}

// ClearLock removes any owner's lock from a copy of a volume, for the caller to write.
func ClearLock(pv *corev1.PersistentVolume) {
	delete(pv.Annotations, lockAnnotation)
	delete(pv.Annotations, fenceAnnotation)
}

// Unlock gives up the volume that now has the binding's name. It restores the
// reclaim policy only if the claim is bound to it: with a claim that is gone,
// Delete would erase the data. A fenced volume must be unfenced first.
func (r Rebinder) Unlock(ctx context.Context, b Binding) error { return r.unlock(ctx, b, true) }

// UnlockRetained is Unlock, but leaves the volume on Retain in any case.
func (r Rebinder) UnlockRetained(ctx context.Context, b Binding) error {
	return r.unlock(ctx, b, false)
}

func (r Rebinder) unlock(ctx context.Context, b Binding, restorePolicy bool) error {
	pv, err := r.volume(ctx, b.Volume)
	if err != nil {
		return err
	}
	held, ours := r.holds(pv)
	if !ours {
		return nil
	}
	if r.isParked(pv) {
		return fmt.Errorf("volume %s is still fenced", pv.Name)
	}
	pv.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain
	pvc, err := r.claim(ctx, b)
	switch {
	case errors.Is(err, ErrClaimGone):
	case err != nil:
		return err
	default:
		if err := r.annotate(ctx, pvc, nudgeAnnotation, ""); err != nil {
			return err
		}
		if restorePolicy && pointsAt(pv, b) && pvc.Status.Phase == corev1.ClaimBound {
			pv.Spec.PersistentVolumeReclaimPolicy = held.Policy
		}
	}
	ClearLock(pv)
	_, err = r.update(ctx, pv)
	return err
}

// Reclaim has the provisioner delete the old data that a Swap or a Recreate left parked under
// name, and reports whether that volume is gone.
func (r Rebinder) Reclaim(ctx context.Context, name string) (bool, error) {
	pv, err := r.volume(ctx, name)
	if err != nil {
		return false, err
	}
	if pv == nil {
		return true, nil
	}
	if !r.Keeps(pv) {
		return false, fmt.Errorf("%w: %s is not parked any more", ErrVolumeChanged, name)
	}
	released := pv.Spec.ClaimRef.UID == r.OwnerUID
	if released && pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete {
		return false, nil
	}
	// A UID that no claim has makes the volume Released.
	pv.Spec.ClaimRef.UID = r.OwnerUID
	pv.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimDelete
	_, err = r.update(ctx, pv)
	return false, err
}
