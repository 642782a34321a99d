package destination

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/move/scope"
	"volume-mover/internal/problem"
	"volume-mover/rebind"
)

// readyMade is an empty volume that was there before the move, and is only borrowed until the commit.
type readyMade struct{ common }

func (r readyMade) Acquire(ctx context.Context) error { return r.borrow(ctx) }

func (readyMade) Open(context.Context) (api.Endpoint, error) {
	return api.Endpoint{KeepDirectory: true}, nil
}

func (r readyMade) Policy() (corev1.PersistentVolumeReclaimPolicy, error) { return r.ownPolicy() }

func (r readyMade) Discard(ctx context.Context, given Copy) error {
	if !r.borrowed(given.Volume) {
		return DropTemporary(ctx, r.Volume)
	}
	if pv := given.Volume; !scope.ReservedFor(pv, r.TempName) { // so that it can be mounted again
		pv.Spec.ClaimRef = rebind.Reservation(api.Namespace, r.TempName)
		if err := r.Move.API.Update(ctx, pv); err != nil {
			return err
		}
	}
	if r.Written() {
		if err := r.erase(ctx, given, true); err != nil {
			return err
		}
		r.CopyErased = true
		return scope.ErrJournalFirst // or it would be mounted again, to see that it is empty
	}
	return r.handBack(ctx, given.Volume, nil)
}

// borrow takes a volume, if it is still as preflight saw it. In that one
// write, an old copy passes out of the reach of its keeper's cleanup.
func (c common) borrow(ctx context.Context) error {
	pv, err := c.Move.API.Volume(ctx, c.NewVolume)
	if err != nil {
		return err
	}
	if scope.ReservedFor(pv, c.TempName) {
		return c.bindIfRecreated(ctx)
	}
	before, err := scope.Recall[corev1.PersistentVolume](c.NewVolumeBefore)
	if err != nil {
		return err
	}
	if !unchanged(pv, before) {
		return problem.New(problem.VolumeTaken, problem.Volume(c.NewVolume),
			"volume %s was taken, changed or deleted meanwhile", c.NewVolume).WithRemedy("choose another")
	}
	rebind.ClearLock(pv)
	delete(pv.Labels, api.MoveLabel)
	delete(pv.Annotations, api.OverwrittenAnnotation)
	delete(pv.Annotations, api.LeftForAnnotation)
	pv.Spec.ClaimRef = rebind.Reservation(api.Namespace, c.TempName)
	pv.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain
	if err := c.Move.API.Update(ctx, pv); err != nil {
		return err
	}
	return c.bindIfRecreated(ctx)
}

func unchanged(pv, before *corev1.PersistentVolume) bool {
	return pv != nil && pv.DeletionTimestamp == nil && equality.Semantic.DeepEqual(atRest(pv), atRest(before)) &&
		pv.Annotations[api.OverwrittenAnnotation] == before.Annotations[api.OverwrittenAnnotation]
}

// atRest is a volume's spec once a claim of ours has let go of it, as that of an audit does in time.
func atRest(pv *corev1.PersistentVolume) corev1.PersistentVolumeSpec {
	spec := pv.Spec
	if ref := spec.ClaimRef; ref != nil && ref.Namespace == api.Namespace {
		spec.ClaimRef = rebind.Reservation(ref.Namespace, ref.Name)
	}
	return spec
}

// borrowed reports whether the move has a volume: for its temporary claim, or from a rebind that was given up.
func (c common) borrowed(pv *corev1.PersistentVolume) bool {
	if pv == nil || pv.Spec.ClaimRef == nil {
		return false
	}
	ref := pv.Spec.ClaimRef
	ofTheClaim := ref.Namespace == c.Move.Spec.Namespace && ref.Name == c.Claim && c.Move.Status.CommittedAt != nil
	return ofTheClaim || scope.ReservedFor(pv, c.TempName) || scope.ReservedFor(pv, rebind.UnusedClaim(c.Binding()))
}

// handBack undoes borrow, once the temporary claim is gone: the binder would bind that again.
func (c common) handBack(ctx context.Context, pv *corev1.PersistentVolume, annotations map[string]string) error {
	if err := DropTemporary(ctx, c.Volume); err != nil || !c.borrowed(pv) {
		return err
	}
	before, err := scope.Recall[corev1.PersistentVolume](c.NewVolumeBefore)
	if err != nil {
		return err
	}
	pv.Labels = before.Labels
	pv.Annotations = before.Annotations
	for key, value := range annotations {
		metav1.SetMetaDataAnnotation(&pv.ObjectMeta, key, value)
	}
	// With no claim, as it was, the policy deletes nothing.
	pv.Spec.ClaimRef = atRest(before).ClaimRef
	pv.Spec.PersistentVolumeReclaimPolicy = before.Spec.PersistentVolumeReclaimPolicy
	return c.Move.API.Update(ctx, pv)
}
