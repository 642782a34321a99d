package drain

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/objects"
	"volume-mover/internal/problem"
	"volume-mover/internal/window"
)

// followMoves creates the moves that have been named, and brings the other groups up to date with theirs.
func (q *sequencer) followMoves(ctx context.Context) error {
	for i, g := range q.status.Groups {
		if !hasMove(g) {
			continue
		}
		step := q.followMove
		if waiting(g) {
			step = q.startMove
		}
		next, err := step(ctx, g)
		if err != nil {
			return err
		}
		q.status.Groups[i] = next
	}
	return nil
}

// followMove changes a group's state only from live reads: the cache may not even have a move that was just created.
func (q *sequencer) followMove(ctx context.Context, g api.DrainGroup) (api.DrainGroup, error) {
	next, err := q.followFrom(ctx, q.cached, g)
	if err != nil {
		return next, err
	}
	if next.State == g.State {
		return q.retryCutover(ctx, next)
	}
	return q.followFrom(ctx, q.live, g)
}

// retryCutover writes the move as the cache has it, which fails if the cache has yet to see an earlier try.
func (q *sequencer) retryCutover(ctx context.Context, g api.DrainGroup) (api.DrainGroup, error) {
	move, err := q.cached.Move(ctx, g.Move)
	if move == nil || err != nil || q.spec.Cancel || !retryDue(g, move, time.Now()) {
		return g, err
	}
	if err := q.checkCurrent(ctx); err != nil {
		return g, err
	}
	move.Spec.CutoverRequests = move.Status.CutoverRequests + 1
	if err := q.live.Update(ctx, move); err != nil {
		return g, err
	}
	g.Retries++
	return g, nil
}

func (q *sequencer) followFrom(ctx context.Context, reader objects.Client, g api.DrainGroup) (api.DrainGroup, error) {
	move, err := reader.Move(ctx, g.Move)
	if err != nil {
		return g, err
	}
	var pods []corev1.Pod
	if move != nil && move.Status.Phase == api.Succeeded && !workloadIsBack(move, nil) {
		pods, err = podsIn(ctx, reader, g.Namespace)
	}
	return follow(q.sequence, g, move, pods), err
}

// startMove gives a move no owner, since its journal is needed for as long as there is an old copy.
func (q *sequencer) startMove(ctx context.Context, g api.DrainGroup) (api.DrainGroup, error) {
	if err := q.checkCurrent(ctx); err != nil {
		return g, err
	}
	existing, err := q.live.Move(ctx, g.Move)
	switch {
	case err != nil:
		return g, err
	case existing != nil && q.owns(existing):
		return with(g, api.GroupMoving, "", ""), nil
	case existing != nil || q.spec.Cancel:
		g.Move = ""
		g.AwaitsTurn = false
		return g, nil
	}
	spec := q.moveOf(g)
	spec.AwaitTurn = g.AwaitsTurn
	spec.Paused = q.spec.Paused
	err = q.live.Create(ctx, &api.VolumeMove{
		ObjectMeta: metav1.ObjectMeta{Name: g.Move, Labels: map[string]string{api.DrainLabel: string(q.GetUID())}},
		Spec:       spec,
	})
	if apierrors.IsInvalid(err) {
		return with(g, api.GroupFailed, problem.GroupMoveFailed, err.Error()), nil
	}
	return with(g, api.GroupMoving, "", ""), err
}

// steerMoves tells the moves what the journal says of their turns, and what has changed in the spec.
func (q *sequencer) steerMoves(ctx context.Context) error {
	wanted, told := q.spec.Steering(), q.status.Steered
	reader := q.cached
	if wanted != told { // a move that the cache lacks would never hear
		reader = q.live
	}
	for _, g := range q.status.Groups {
		if g.State != api.GroupMoving {
			continue
		}
		move, err := reader.Move(ctx, g.Move)
		if err != nil {
			return err
		}
		if move == nil || !q.owns(move) || !steer(&move.Spec, g, wanted, told) {
			continue
		}
		if err := q.checkCurrent(ctx); err != nil {
			return err
		}
		if err := q.live.Update(ctx, move); err != nil {
			return err
		}
	}
	q.status.Steered = wanted
	return nil
}

// steer passes on only what has changed, so that a move can still be steered by itself.
func steer(spec *api.VolumeMoveSpec, g api.DrainGroup, wanted, told api.Steering) (changed bool) {
	before := *spec
	spec.AwaitTurn = g.AwaitsTurn
	if wanted.Paused != told.Paused {
		spec.Paused = wanted.Paused
	}
	if wanted.CutoverWindow != told.CutoverWindow {
		spec.CutoverWindow = cmp.Or(wanted.CutoverWindow, window.Any)
	}
	return !equality.Semantic.DeepEqual(before, *spec)
}

// cancelMoves leaves alone a move that a person made, or a sequence that is still there. It
// returns a [problem.Wait] until the others have ended.
func (q *sequencer) cancelMoves(ctx context.Context) error {
	all, err := sequencesIn(ctx, q.cached)
	if err != nil {
		return err
	}
	var wait error
	for _, g := range q.status.Groups {
		if g.State != api.GroupMoving {
			continue
		}
		move, err := q.cached.Move(ctx, g.Move)
		if err != nil {
			return err
		}
		if move == nil { // or the group would have failed
			return errBehind
		}
		anothers := func(other sequence) bool { return other.owns(move) && !q.owns(move) }
		if move.Labels[api.DrainLabel] == "" || slices.ContainsFunc(all, anothers) {
			continue
		}
		wait = problem.New(problem.DrainCancelling, problem.Move(move.Name),
			"waiting for the moves to be undone, or to finish").Wait()
		if move.Spec.Cancel || move.Status.CommittedAt != nil {
			continue
		}
		move.Spec.Cancel = true
		if err := q.live.Update(ctx, move); err != nil {
			return err
		}
	}
	return wait
}
