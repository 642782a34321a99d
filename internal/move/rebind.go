package move

import (
	"cmp"
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/move/destination"
	"volume-mover/internal/move/destroy"
	"volume-mover/internal/move/scope"
	"volume-mover/internal/problem"
	"volume-mover/rebind"
)

// rebinding is one of the ways to point a claim at its new volume.
type rebinding interface {
	// rehearse tries its writes as dry runs.
	rehearse(context.Context) error
	// prepare journals what it needs, as part of the commit.
	prepare(context.Context) error
	// run returns nil once the claim is bound to the copy.
	run(context.Context) error
	// done reports whether the claim has been pointed at the copy, whatever has happened since.
	done(context.Context) (bool, error)
	// tidy removes what it leaves when it is done, and undo what it leaves when it is given up.
	tidy(context.Context) error
	undo(context.Context) error
}

func (m *move) rebindingOf(v scope.Volume) rebinding {
	var own rebinding = swapping{v}
	switch {
	case v.Recreates():
		own = recreating{v}
	case !v.Held():
		own = creating{v}
	case !v.Arrives():
		own = staying{v}
	}
	if m.Sends() {
		return leaving{own, m, v}
	}
	return own
}

// noteMoved journals that a claim has been rebound, by the state of what it has left.
func noteMoved(v scope.Volume) {
	left := api.OldCopyWhole
	switch {
	case !v.Held():
		left = api.OldCopyGone
	case !v.Leaves():
		left = api.OldCopyInUse
	}
	v.OldCopy = cmp.Or(v.OldCopy, left)
}

// rebind moves all the claims or none, as far as others let it: once it has
// begun, it finishes every one that it can before it reports one that it cannot.
func (m *move) rebind(ctx context.Context) error {
	if err := m.party.awaitRebind(ctx); err != nil {
		return err
	}
	var obstacles problem.List
	err := m.Each(ctx, func(ctx context.Context, v scope.Volume) error {
		err := v.Explain(m.rebindingOf(v).run(ctx))
		if err == nil {
			noteMoved(v)
		}
		if problems := problem.In(err); len(problems) > 0 {
			for i := range problems {
				obstacles.Add(&problems[i])
			}
			return nil
		}
		return err
	})
	if problem.IsWait(err) {
		return m.orStuckPod(ctx, err)
	}
	if refusedByAdmission(err) {
		return m.rebindDenied(ctx, err)
	}
	if err != nil {
		return err
	}
	return obstacles.Err()
}

// orStuckPod gives a wait a better explanation, if there is one.
func (m *move) orStuckPod(ctx context.Context, wait error) error {
	pods, err := m.Pods(ctx)
	if err != nil {
		return err
	}
	if stuck := m.way.stuck(pods); stuck != nil {
		return stuck.Wait()
	}
	return wait
}

// checkBeforeRebind is the last chance to leave all the claims together on the source.
// A claim that has been deleted needs no company.
func (m *move) checkBeforeRebind(ctx context.Context) error {
	for _, v := range m.Volumes() {
		// The first write of either way to rebind labels the old copy.
		old, err := m.API.Volume(ctx, v.OldVolume)
		if err != nil || v.NewClaimUID != "" || old != nil && old.Labels[api.MoveLabel] == m.Name {
			return err
		}
	}
	return m.EachFenced(ctx, func(ctx context.Context, v scope.Volume) error {
		held, err := m.Rebinder().Fenced(ctx, v.Binding(), m.Status.Fence.Number)
		switch {
		case errors.Is(err, rebind.ErrClaimGone):
			return nil
		case err != nil:
			return err
		case !held:
			return problem.New(problem.FenceLifted, v.Object(),
				"%v, so the source may hold newer data than the copy", rebind.ErrFenceLifted)
		}
		_, err = keptCopy(ctx, v)
		return err
	})
}

func (m *move) tidy(ctx context.Context) error {
	err := m.Each(ctx, func(ctx context.Context, v scope.Volume) error {
		if !v.Arrives() { // its owner may delete it as soon as the receiver's is bound
			return nil
		}
		return checkClaim(ctx, v)
	})
	if err != nil {
		return err
	}
	if err := m.resumeOperators(ctx); err != nil {
		return err
	}
	pending := m.Each(ctx, m.tidyVolume)
	if pending == nil {
		m.Status.ReboundAt = new(metav1.Now())
	}
	if problem.Awaited(pending).Reason() == problem.PlaceholderDenied {
		return cmp.Or(m.restartMeanwhile(ctx), pending)
	}
	return pending
}

// restartMeanwhile keeps a long wait from keeping the workload down.
func (m *move) restartMeanwhile(ctx context.Context) error {
	pods, err := m.Pods(ctx)
	if err != nil {
		return err
	}
	return m.clearTheWay(ctx, pods, m.noteRoll(pods))
}

// checkClaim fails unless the claim is the one that the move began with, or made.
func checkClaim(ctx context.Context, v scope.Volume) error {
	claim, err := v.Move.API.Claim(ctx, v.Move.Spec.Namespace, v.Claim)
	if err != nil {
		return err
	}
	if claim == nil || claim.UID != v.BoundClaimUID() || claim.DeletionTimestamp != nil {
		return problem.New(problem.ClaimGone, v.Object(),
			"%v: %s/%s", rebind.ErrClaimGone, v.Move.Spec.Namespace, v.Claim)
	}
	return nil
}

// tidyVolume removes the temporary objects of a claim that has moved. Only then does the reclaim policy come back.
func (m *move) tidyVolume(ctx context.Context, v scope.Volume) error {
	noteMoved(v)
	if err := closeTransfer(ctx, v); err != nil {
		return err
	}
	if err := releaseAudited(ctx, v); err != nil {
		return err
	}
	if err := destination.Of(v).Bound(ctx); err != nil {
		return err
	}
	if err := m.rebindingOf(v).tidy(ctx); err != nil {
		return err
	}
	if err := problem.IgnoreWait(destination.DropTemporary(ctx, v)); err != nil {
		return err
	}
	if v.Rebind == api.RebindLeave {
		return nil
	}
	return destroy.Unlock(ctx, v, v.Rebound(), v.Move.Spec.TargetNode, v.TargetShared)
}

// closeTransfer ends a claim's transfer for good, or the comparison that it has instead.
func closeTransfer(ctx context.Context, v scope.Volume) error {
	t, err := v.Transfer(ctx)
	if t == nil && err == nil {
		t, err = v.Move.API.Transfer(ctx, v.Comparison())
	}
	if t == nil || err != nil {
		return err
	}
	return v.Move.ChangeTransfer(ctx, t, func(spec *api.TransferSpec) { spec.Closed = true })
}
