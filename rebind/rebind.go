// Package rebind fences a PersistentVolumeClaim, and points it at another volume.
//
// The order of calls is Lock, Fence, then one of Unfence, Swap and Recreate, and
// last Unlock. Every call decides from live reads and is safe to repeat, so a
// caller that crashes repeats the one that it was in. A call that returns false
// has more to wait for, and should be made again, as should a Recreate that returns
// no UID. Unreserve gives a Recreate up, and Reclaim later deletes the old data.
// A claim that has no volume yet needs only Create and Unlock.
//
// From Lock to Unlock it keeps the volume's reclaim policy at Retain, so that
// nothing Kubernetes does by itself in between can delete data.
package rebind

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
)

var (
	// ErrLocked means that another owner holds the volume.
	ErrLocked = errors.New("the volume is locked")
	// ErrClaimGone means that the claim was deleted, or made anew.
	ErrClaimGone = errors.New("the claim was deleted or recreated")
	// ErrFenceLifted means that someone gave a fenced volume back to its claim.
	ErrFenceLifted = errors.New("someone lifted the fence")
	// ErrVolumeChanged means that someone else deleted, replaced or rebound the volume.
	ErrVolumeChanged = errors.New("the volume was changed by someone else")
)

const (
	lockAnnotation  = "mover.storage/lock"
	fenceAnnotation = "mover.storage/fence"
	nudgeAnnotation = "mover.storage/volume-version"
	lockVersion     = 1

	protectionFinalizer = "kubernetes.io/pv-protection"
)

// Binding is a claim and the volume that it was bound to at the start.
type Binding struct {
	Namespace string
	Claim     string
	ClaimUID  types.UID
	Volume    string
	VolumeUID types.UID
}

// Rebinder acts for one owner, such as one move.
type Rebinder struct {
	Client typedcorev1.CoreV1Interface
	// Owner is shown to those who find a volume locked. OwnerUID tells owners apart.
	Owner    string
	OwnerUID types.UID
	// ParkingNamespace is one in which users cannot create claims.
	ParkingNamespace string
}

// lock is the value of the lock annotation. It holds all that is needed to put
// the volume back by hand.
type lock struct {
	Version  int                                  `json:"version"`
	Owner    string                               `json:"owner"`
	OwnerUID types.UID                            `json:"ownerUID"`
	ClaimRef corev1.ObjectReference               `json:"claimRef"`
	Policy   corev1.PersistentVolumeReclaimPolicy `json:"policy"`
	// Capacity and AccessModes are the true ones of a volume that Recreate has reserved.
	Capacity    corev1.ResourceList                 `json:"capacity,omitempty"`
	AccessModes []corev1.PersistentVolumeAccessMode `json:"accessModes,omitempty"`
}

func readLock(pv *corev1.PersistentVolume) (lock, bool) {
	raw, locked := pv.Annotations[lockAnnotation]
	if !locked {
		return lock{}, false
	}
	var held lock
	err := json.Unmarshal([]byte(raw), &held)
	if err != nil || held.Version != lockVersion {
		return lock{Owner: "an unknown owner"}, true
	}
	return held, true
}

// LockedBy returns the owner of a volume's lock, or "" if it has none.
func LockedBy(pv *corev1.PersistentVolume) (owner string, ownerUID types.UID) {
	held, _ := readLock(pv)
	return held.Owner, held.OwnerUID
}

// LockedClaim returns the claim that a volume had when it was locked, or nil if it has no lock.
func LockedClaim(pv *corev1.PersistentVolume) *corev1.ObjectReference {
	held, locked := readLock(pv)
	if !locked {
		return nil
	}
	return &held.ClaimRef
}

func (r Rebinder) holds(pv *corev1.PersistentVolume) (lock, bool) {
	if pv == nil {
		return lock{}, false
	}
	held, locked := readLock(pv)
	return held, locked && held.OwnerUID == r.OwnerUID
}

// volume returns nil for one that does not exist.
func (r Rebinder) volume(ctx context.Context, name string) (*corev1.PersistentVolume, error) {
	pv, err := r.Client.PersistentVolumes().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return pv, err
}

func (r Rebinder) mustExist(ctx context.Context, name string) (*corev1.PersistentVolume, error) {
	pv, err := r.volume(ctx, name)
	if err != nil {
		return nil, err
	}
	if pv == nil || pv.DeletionTimestamp != nil {
		return nil, fmt.Errorf("%w: %s was deleted", ErrVolumeChanged, name)
	}
	return pv, nil
}

// original returns the volume that the binding started with.
func (r Rebinder) original(ctx context.Context, b Binding) (*corev1.PersistentVolume, error) {
	pv, err := r.mustExist(ctx, b.Volume)
	if err != nil {
		return nil, err
	}
	if pv.UID != b.VolumeUID {
		return nil, fmt.Errorf("%w: %s was deleted, and made anew", ErrVolumeChanged, b.Volume)
	}
	return pv, nil
}

func (r Rebinder) claim(ctx context.Context, b Binding) (*corev1.PersistentVolumeClaim, error) {
	pvc, err := r.Client.PersistentVolumeClaims(b.Namespace).Get(ctx, b.Claim, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil, claimGone(b)
	case err != nil:
		return nil, err
	case pvc.UID != b.ClaimUID || pvc.DeletionTimestamp != nil:
		return nil, claimGone(b)
	}
	return pvc, nil
}

func claimGone(b Binding) error {
	return fmt.Errorf("%w: %s/%s", ErrClaimGone, b.Namespace, b.Claim)
}

// update fails if the volume has changed since it was read.
func (r Rebinder) update(ctx context.Context, pv *corev1.PersistentVolume) (*corev1.PersistentVolume, error) {
	return r.Client.PersistentVolumes().Update(ctx, pv, metav1.UpdateOptions{})
}

// annotate sets an annotation of the claim, or with no value removes it.
func (r Rebinder) annotate(ctx context.Context, pvc *corev1.PersistentVolumeClaim, key, value string) error {
	if pvc.Annotations[key] == value {
		return nil
	}
	type metadata struct {
		UID         types.UID          `json:"uid"`
		Annotations map[string]*string `json:"annotations"`
	}
	change := metadata{UID: pvc.UID, Annotations: map[string]*string{key: nil}}
	if value != "" {
		change.Annotations[key] = &value
	}
	patch, err := json.Marshal(map[string]metadata{"metadata": change})
	if err != nil {
		return err
	}
	claims := r.Client.PersistentVolumeClaims(pvc.Namespace)
	_, err = claims.Patch(ctx, pvc.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// awaitPhase reports whether the claim has the phase. If not, it touches the
// claim once for each version of the volume, or the binder may take 15 s to notice.
func (r Rebinder) awaitPhase(
	ctx context.Context, b Binding, pv *corev1.PersistentVolume, phase corev1.PersistentVolumeClaimPhase,
) (bool, error) {
	pvc, err := r.claim(ctx, b)
	if err != nil {
		return false, err
	}
	if pvc.Status.Phase == phase {
		return true, nil
	}
	return false, r.annotate(ctx, pvc, nudgeAnnotation, pv.ResourceVersion)
}

func pointsAt(pv *corev1.PersistentVolume, b Binding) bool {
	return pv.Spec.ClaimRef != nil && pv.Spec.ClaimRef.UID == b.ClaimUID
}

func merged(base, over map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, base)
	maps.Copy(all, over)
	return all
}
