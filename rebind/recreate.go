package rebind

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	volumehelpers "k8s.io/component-helpers/storage/volume"
)

// The claim's name is watched this closely while it comes free, so that a
// controller that wants the claim back is seldom the first to create it.
const (
	vacancyEvery = 10 * time.Millisecond
	vacancyLooks = 50
)

// Recreate says what is to take the place of a fenced claim.
type Recreate struct {
	// NewVolume is a PersistentVolume that holds the copy. It must be on Retain,
	// and Bound to a claim of the caller's, which it is taken from.
	NewVolume string
	// Claim is the one to create: a [Successor], with any changes to its spec.
	Claim *corev1.PersistentVolumeClaim
	// Policy is the new volume's own. Unlock restores it if the old volume had the
	// same, and leaves Retain otherwise. If empty, it is the old volume's.
	Policy corev1.PersistentVolumeReclaimPolicy
	// OldLabels are added to the old volume, which stays parked under its own name.
	OldLabels map[string]string
}

// Recreate deletes a fenced claim and creates it again, bound to the new volume.
// Once it is Bound, Recreate returns its UID. Unlock then takes a Binding of that
// claim and the new volume.
//
// A claim of that name that someone else creates first gets the new volume too.
// The old claim lasts until no pod that has a node names it, not even a finished one.
func (r Rebinder) Recreate(ctx context.Context, b Binding, plan Recreate) (types.UID, error) {
	pv, err := r.mustExist(ctx, plan.NewVolume)
	if err != nil {
		return "", err
	}
	held, reserved := r.holds(pv)
	if !reserved {
		return "", r.reserve(ctx, b, pv, plan)
	}
	claim, err := r.claimByName(ctx, b.Namespace, b.Claim)
	if err != nil {
		return "", err
	}
	ref := pv.Spec.ClaimRef
	switch {
	case ref == nil || ref.Namespace != b.Namespace || ref.Name != b.Claim:
		return "", fmt.Errorf("%w: %s is not reserved for the claim any more", ErrVolumeChanged, pv.Name)
	case ref.UID != "" && (claim == nil || claim.UID != ref.UID):
		return "", claimGone(b)
	case claim == nil:
		return "", r.fillVacancy(ctx, plan.Claim, "")
	case claim.UID == b.ClaimUID:
		return "", r.replace(ctx, b, pv, claim, plan.Claim)
	case claim.Status.Phase == corev1.ClaimBound && claim.Spec.VolumeName == pv.Name:
		if err := r.settle(ctx, pv, held, claim, plan.Claim); err != nil {
			return "", err
		}
		return claim.UID, nil
	case claim.Status.Phase == corev1.ClaimBound && bindCompleted(claim): // to another volume
		other := claim.Spec.VolumeName
		return "", fmt.Errorf("%w: %s/%s is now bound to %s", ErrClaimGone, b.Namespace, b.Claim, other)
	case ref.UID == "" && !canBind(claim, pv): // it would wait for ever, or get an empty volume
		return "", r.deleteClaim(ctx, claim, plan.Claim)
	}
	return "", nil
}

// claimByName returns whichever claim has the name now, or nil if none has.
func (r Rebinder) claimByName(ctx context.Context, namespace, name string) (*corev1.PersistentVolumeClaim, error) {
	claim, err := r.Client.PersistentVolumeClaims(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return claim, err
}

// reserve locks the new volume for the claim's name. With the old claim's UID, it would be Released.
//
// Whoever else recreates the claim asks for what it asked for before, and the
// binder silently passes over a reserved volume that offers less. So until it is
// bound, the volume offers both.
func (r Rebinder) reserve(ctx context.Context, b Binding, pv *corev1.PersistentVolume, plan Recreate) error {
	old, claim, err := r.stillFenced(ctx, b)
	if err != nil {
		return err
	}
	if labels := merged(old.Labels, plan.OldLabels); !maps.Equal(labels, old.Labels) {
		old.Labels = labels
		if _, err := r.update(ctx, old); err != nil {
			return err
		}
	}
	before, _ := r.holds(old)
	pv.Spec.ClaimRef = Reservation(b.Namespace, b.Claim)
	held := lock{
		ClaimRef:    *pv.Spec.ClaimRef,
		Policy:      before.Policy,
		Capacity:    pv.Spec.Capacity,
		AccessModes: pv.Spec.AccessModes,
	}
	if plan.Policy != "" && plan.Policy != before.Policy {
		held.Policy = corev1.PersistentVolumeReclaimRetain
	}
	if err := r.writeLock(pv, held); err != nil {
		return err
	}
	if old.Spec.Capacity.Storage().Cmp(*pv.Spec.Capacity.Storage()) > 0 {
		pv.Spec.Capacity = old.Spec.Capacity
	}
	modes := slices.Concat(pv.Spec.AccessModes, claim.Spec.AccessModes)
	slices.Sort(modes)
	modes = slices.Compact(modes)
	if !slices.Contains(modes, corev1.ReadWriteOncePod) { // which goes with no other
		pv.Spec.AccessModes = modes
	}
	_, err = r.update(ctx, pv)
	return err
}

func (r Rebinder) stillFenced(
	ctx context.Context, b Binding,
) (*corev1.PersistentVolume, *corev1.PersistentVolumeClaim, error) {
	old, err := r.original(ctx, b)
	if err != nil {
		return nil, nil, err
	}
	claim, err := r.claim(ctx, b)
	if err != nil {
		return nil, nil, err
	}
	if !r.Keeps(old) || claim.Status.Phase != corev1.ClaimLost {
		return nil, nil, fmt.Errorf("%w, so %s may hold newer data than the copy", ErrFenceLifted, old.Name)
	}
	return old, claim, nil
}

// replace deletes the old claim, once Available shows that the binder has seen the reservation.
func (r Rebinder) replace(
	ctx context.Context, b Binding, pv *corev1.PersistentVolume, claim, wanted *corev1.PersistentVolumeClaim,
) error {
	if claim.DeletionTimestamp != nil {
		return r.fillVacancy(ctx, wanted, claim.UID)
	}
	_, fenced, err := r.stillFenced(ctx, b)
	if err != nil {
		return err
	}
	if pv.Status.Phase != corev1.VolumeAvailable {
		return nil
	}
	return r.deleteClaim(ctx, fenced, wanted)
}

func (r Rebinder) deleteClaim(ctx context.Context, claim, wanted *corev1.PersistentVolumeClaim) error {
	if claim.DeletionTimestamp == nil {
		err := r.Client.PersistentVolumeClaims(claim.Namespace).Delete(ctx, claim.Name, metav1.DeleteOptions{
			Preconditions: &metav1.Preconditions{UID: &claim.UID, ResourceVersion: &claim.ResourceVersion},
		})
		if err != nil {
			return err
		}
	}
	return r.fillVacancy(ctx, wanted, claim.UID)
}

// fillVacancy creates a claim as soon as the one with the UID leaving has gone, if that is soon.
func (r Rebinder) fillVacancy(ctx context.Context, wanted *corev1.PersistentVolumeClaim, leaving types.UID) error {
	for range vacancyLooks {
		claim, err := r.claimByName(ctx, wanted.Namespace, wanted.Name)
		switch {
		case err != nil:
			return err
		case claim == nil:
			return r.createUnlessTaken(ctx, wanted)
		case claim.UID != leaving:
			return nil
		}
		time.Sleep(vacancyEvery)
	}
	return nil
}

// createUnlessTaken leaves a claim that someone else created first to the next call of Recreate.
func (r Rebinder) createUnlessTaken(ctx context.Context, wanted *corev1.PersistentVolumeClaim) error {
	err := r.create(ctx, wanted)
	switch {
	case apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return fmt.Errorf("%w: the namespace of %s/%s was deleted", ErrClaimGone, wanted.Namespace, wanted.Name)
	case apierrors.IsAlreadyExists(err):
		return nil
	}
	return err
}

func bindCompleted(claim *corev1.PersistentVolumeClaim) bool {
	return claim.Annotations[volumehelpers.AnnBindCompleted] != ""
}

func canBind(claim *corev1.PersistentVolumeClaim, pv *corev1.PersistentVolume) bool {
	wantsAnother := claim.Spec.VolumeName != "" && claim.Spec.VolumeName != pv.Name
	if wantsAnother || bindCompleted(claim) {
		return false
	}
	fits := claim.Spec.Resources.Requests.Storage().Cmp(*pv.Spec.Capacity.Storage()) <= 0
	sameMode := !volumehelpers.CheckVolumeModeMismatches(&claim.Spec, &pv.Spec)
	return fits && sameMode && volumehelpers.CheckAccessModes(claim, pv)
}

// settle has the volume and its claim tell the truth again.
func (r Rebinder) settle(
	ctx context.Context, pv *corev1.PersistentVolume, held lock, claim, wanted *corev1.PersistentVolumeClaim,
) error {
	trueCapacity := equality.Semantic.DeepEqual(pv.Spec.Capacity, held.Capacity)
	if !trueCapacity || !slices.Equal(pv.Spec.AccessModes, held.AccessModes) {
		pv.Spec.Capacity = held.Capacity
		pv.Spec.AccessModes = held.AccessModes
		if _, err := r.update(ctx, pv); err != nil {
			return err
		}
	}
	claim, err := r.adopt(ctx, claim, wanted)
	if err != nil {
		return err
	}
	// The binder copies the capacity only once. One below the request would look like a resize.
	size := *held.Capacity.Storage()
	if claim.Status.Capacity.Storage().Equal(size) || claim.Spec.Resources.Requests.Storage().Cmp(size) > 0 {
		return nil
	}
	claim.Status.Capacity = held.Capacity
	_, err = r.Client.PersistentVolumeClaims(claim.Namespace).UpdateStatus(ctx, claim, metav1.UpdateOptions{})
	return err
}

// Unreserve unlocks the new volume of a Recreate that is given up, and leaves it
// on Retain. Unless it is bound already, no later claim of the name gets it.
func (r Rebinder) Unreserve(ctx context.Context, b Binding, newVolume string) error {
	pv, err := r.volume(ctx, newVolume)
	if err != nil {
		return err
	}
	held, ours := r.holds(pv)
	if !ours || held.Capacity == nil {
		return nil
	}
	if pv.Spec.ClaimRef == nil || pv.Spec.ClaimRef.UID == "" {
		pv.Spec.ClaimRef = Reservation(r.ParkingNamespace, UnusedClaim(b))
	}
	pv.Spec.Capacity = held.Capacity
	pv.Spec.AccessModes = held.AccessModes
	ClearLock(pv)
	_, err = r.update(ctx, pv)
	return err
}
