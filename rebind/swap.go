package rebind

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"
)

// swapAnnotation marks the volume that a swap has made, with its owner's UID.
const swapAnnotation = "mover.storage/swapped-by"

// Swap says what a fenced claim is to be pointed at.
type Swap struct {
	// NewVolume is a PersistentVolume on Node that holds the copy. It must be on
	// Retain, and is left as it is: afterwards two volumes share its directory.
	NewVolume string
	Node      string
	// OldVolume is the name under which the old data stays, parked, with OldLabels added.
	OldVolume string
	OldLabels map[string]string
	// TakeCapacity has the volume show the capacity of NewVolume, and not the one that it had,
	// unless the claim requests more. That would look like a resize that never ends.
	TakeCapacity bool
}

// Swap replaces a fenced volume by one of the same name that has the new
// volume's storage, and reports whether the claim is Bound to it. The claim is
// never deleted, so it keeps its UID, its metadata and its owners. A volume that is made
// under that name in between is replaced too, unless a claim has it or another waits for it.
func (r Rebinder) Swap(ctx context.Context, b Binding, swap Swap) (bool, error) {
	pvc, err := r.claim(ctx, b)
	if err != nil {
		return false, err
	}
	pv, err := r.volume(ctx, b.Volume)
	switch {
	case err != nil:
		return false, err
	case pv == nil:
		// Some drivers delete the claims that name a node when that node goes.
		if err := r.annotate(ctx, pvc, volumehelpers.AnnSelectedNode, swap.Node); err != nil {
			return false, err
		}
		pv, err = r.createSuccessor(ctx, b, pvc, swap)
		if err != nil {
			return false, err
		}
	case pv.UID == b.VolumeUID:
		return false, r.retire(ctx, pv, swap)
	case r.reapplied(b, pv):
		return false, r.removeReapplied(ctx, b, pv)
	case !r.Swapped(b, pv) || !pointsAt(pv, b):
		return false, fmt.Errorf("%w: %s was recreated, perhaps from Git or a chart", ErrVolumeChanged, pv.Name)
	}
	return r.awaitPhase(ctx, b, pv, corev1.ClaimBound)
}

// retire frees the volume's name, once a copy of the object keeps track of its data.
func (r Rebinder) retire(ctx context.Context, pv *corev1.PersistentVolume, swap Swap) error {
	if !r.Keeps(pv) {
		return fmt.Errorf("%w, so %s may hold newer data than the copy", ErrFenceLifted, pv.Name)
	}
	if pv.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimRetain {
		pv.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain
		_, err := r.update(ctx, pv)
		return err
	}
	if _, err := r.mustExist(ctx, swap.NewVolume); err != nil {
		return err
	}
	old := &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{
			Name:        swap.OldVolume,
			Labels:      merged(pv.Labels, swap.OldLabels),
			Annotations: pv.Annotations,
		},
		Spec: pv.Spec,
	}
	_, err := r.Client.PersistentVolumes().Create(ctx, old, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	return r.remove(ctx, pv)
}

func (r Rebinder) createSuccessor(
	ctx context.Context, b Binding, pvc *corev1.PersistentVolumeClaim, swap Swap,
) (*corev1.PersistentVolume, error) {
	old, err := r.mustExist(ctx, swap.OldVolume)
	if err != nil {
		return nil, err
	}
	held, ours := r.holds(old)
	if !ours {
		return nil, fmt.Errorf("%w: %s has lost its lock", ErrVolumeChanged, old.Name)
	}
	fresh, err := r.mustExist(ctx, swap.NewVolume)
	if err != nil {
		return nil, err
	}
	for key := range swap.OldLabels {
		delete(old.Labels, key)
	}
	pv := &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{
			Name:        b.Volume,
			Labels:      merged(old.Labels, fresh.Labels),
			Annotations: merged(old.Annotations, fresh.Annotations),
		},
		Spec: old.Spec,
	}
	delete(pv.Annotations, fenceAnnotation)
	pv.Annotations[swapAnnotation] = string(r.OwnerUID)
	pv.Spec.PersistentVolumeSource = fresh.Spec.PersistentVolumeSource
	pv.Spec.NodeAffinity = fresh.Spec.NodeAffinity
	coversRequest := fresh.Spec.Capacity.Storage().Cmp(*pvc.Spec.Resources.Requests.Storage()) >= 0
	if swap.TakeCapacity && coversRequest {
		pv.Spec.Capacity = fresh.Spec.Capacity
	}
	pv.Spec.ClaimRef = &held.ClaimRef
	pv.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain
	return r.Client.PersistentVolumes().Create(ctx, pv, metav1.CreateOptions{})
}
