package destination

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/move/route"
	"volume-mover/internal/move/scope"
	"volume-mover/internal/oldcopy"
	"volume-mover/internal/problem"
)

// oldCopy is what an earlier move of the claim left behind. It is borrowed from that move, its keeper.
type oldCopy struct{ common }

// Kept returns the old copy that is a claim's new volume, with its keeper as it is now. The Keeper
// is nil if the new volume is of another kind, or that move has been deleted.
func Kept(ctx context.Context, v scope.Volume) (oldcopy.Copy, error) {
	if v.Origin != api.OriginOldCopy {
		return oldcopy.Copy{}, nil
	}
	before, err := scope.Recall[corev1.PersistentVolume](v.NewVolumeBefore)
	if err != nil {
		return oldcopy.Copy{}, err
	}
	keeper, err := v.Move.API.Move(ctx, before.Labels[api.MoveLabel])
	if keeper == nil || err != nil {
		return oldcopy.Copy{}, err
	}
	kept, _ := oldcopy.Of(before, []api.VolumeMove{*keeper})
	if kept.Keeper == nil {
		return kept, nil
	}
	// A release that journalled no pins left them in the keeper's Transfer.
	_, err = scope.Volume{MovedVolume: kept.Journal, Move: v.Move}.Transfer(ctx)
	return kept, err
}

// Acquire leaves a mounted copy to its audit, which loses the mount once the copy is borrowed.
func (o oldCopy) Acquire(ctx context.Context) error {
	if route.Target(o.Volume).Mounted() && !o.Move.Spec.DiscardNewWrites {
		if err := o.awaitAudits(ctx); err != nil {
			return err
		}
	}
	return o.borrow(ctx)
}

func (o oldCopy) awaitAudits(ctx context.Context) error {
	kept, err := Kept(ctx, o.Volume)
	if kept.Keeper == nil || err != nil {
		return err
	}
	return oldcopy.AwaitAudits(kept.Keeper)
}

// Open marks the copy before its first byte changes, so that it is known not to be whole however this move ends.
func (o oldCopy) Open(ctx context.Context) (api.Endpoint, error) {
	if err := o.awaitAudits(ctx); err != nil {
		return api.Endpoint{}, err
	}
	return api.Endpoint{Pin: o.TargetPin, KeepDirectory: true}, o.markOverwritten(ctx)
}

func (o oldCopy) markOverwritten(ctx context.Context) error {
	kept, err := Kept(ctx, o.Volume)
	if kept.Keeper == nil || err != nil || kept.Journal.OldCopy == api.OldCopyOverwritten {
		return err
	}
	if !kept.Become(api.OldCopyOverwritten) {
		return problem.New(problem.OldCopyGone, problem.Volume(o.NewVolume),
			"the old copy of claim %s is %s", o.Claim, kept.State()).
			WithRemedy("see `mover-ctl transfer status %s`", kept.Keeper.Name)
	}
	kept.Journal.OverwrittenBy = o.Move.Name
	return o.Move.API.Status().Update(ctx, kept.Keeper)
}

func (oldCopy) Policy() (corev1.PersistentVolumeReclaimPolicy, error) { return "", nil }

// Bound tells the keeper that its old copy is the live one again.
func (o oldCopy) Bound(ctx context.Context) error {
	kept, err := Kept(ctx, o.Volume)
	if kept.Keeper == nil || err != nil || kept.Journal.ReusedBy != "" || !kept.Become(api.OldCopyInUse) {
		return err
	}
	kept.Journal.ReusedBy = o.Move.Name
	return o.Move.API.Status().Update(ctx, kept.Keeper)
}

// Keep gives the copy back, since its keeper deletes none that may be the last.
func (o oldCopy) Keep(ctx context.Context) (bool, error) {
	pv, err := o.Move.API.Volume(ctx, o.NewVolume)
	if err != nil {
		return false, err
	}
	return false, o.Discard(ctx, Copy{Volume: pv})
}

func (o oldCopy) Discard(ctx context.Context, given Copy) error {
	// One that a recreated claim was bound to may have had a pod.
	if !o.borrowed(given.Volume) || !o.Written() && given.Volume.Spec.ClaimRef.Namespace == api.Namespace {
		return o.handBack(ctx, given.Volume, nil)
	}
	if err := o.markOverwritten(ctx); len(problem.In(err)) == 0 && err != nil {
		return err
	}
	return o.handBack(ctx, given.Volume, map[string]string{api.OverwrittenAnnotation: o.Move.Name})
}
