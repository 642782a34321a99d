package cluster

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/cli/kept"
	"volume-mover/internal/facts"
	"volume-mover/internal/objects"
	"volume-mover/internal/problem"
)

// OldCopiesOn lists the moves in the scope that have succeeded, and keep an old copy on a node.
// What a receiver has replaced is no copy of anything, so it is left out.
func (c *Client) OldCopiesOn(ctx context.Context, node string) ([]api.VolumeMove, error) {
	return c.Moves(ctx, func(move *api.VolumeMove) bool {
		return move.Status.SourceNode == node && move.KeepsOldCopy() && !move.Receives()
	})
}

// KeptBy lists what a cleanup of a move would delete.
func (c *Client) KeptBy(ctx context.Context, move *api.VolumeMove) ([]kept.Copy, error) {
	moves, err := c.allMoves(ctx)
	if err != nil {
		return nil, err
	}
	claims, err := c.Core.CoreV1().PersistentVolumeClaims(move.Spec.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return kept.By(move, &facts.Cluster{Moves: moves, Claims: claims.Items}), nil
}

// SnapshotsKeptBy names the VolumeSnapshots of a move's old copies.
func (c *Client) SnapshotsKeptBy(ctx context.Context, move *api.VolumeMove) (all []string, err error) {
	for _, v := range move.Status.Volumes {
		if v.OldCopy == "" && move.Status.Abort != nil || v.OldCopy == api.OldCopyInUse || !v.Held() {
			continue
		}
		pv, err := objects.Client{Client: c.live}.Volume(ctx, v.OldVolume)
		if err != nil {
			return nil, err
		}
		snapshots, err := facts.SnapshotsOf(ctx, c.live, pv)
		if err != nil && !apierrors.IsForbidden(err) { // the controller looks too
			return nil, err
		}
		all = append(all, snapshots...)
	}
	return all, nil
}

// Leave is what a cleanup may pass over.
type Leave struct {
	BreakSnapshots, IgnoreAudit bool
	// MayErase is as in a Link.
	MayErase bool
}

// RequestCleanup makes a new request, since an earlier one that was refused counts no more.
func (c *Client) RequestCleanup(ctx context.Context, move *api.VolumeMove, leave Leave) error {
	err := c.Steer(ctx, move, func(latest *api.VolumeMove) *problem.Problem {
		if !latest.WantsCleanup() { // another command may be following one that stands
			latest.RequestCleanup(false)
			latest.Spec.BreakSnapshots = leave.BreakSnapshots
			latest.Spec.IgnoreAudit = false
		}
		latest.Spec.IgnoreAudit = latest.Spec.IgnoreAudit || leave.IgnoreAudit // it ends the wait of one that stands
		if link := latest.Spec.Link; link != nil {
			link.MayErase = leave.MayErase
		}
		return nil
	})
	if err != nil {
		return err
	}
	return c.Steer(ctx, move, setCleanup(true))
}

// WithdrawCleanup takes a request back, so that it does not go ahead, unasked, some other day.
func (c *Client) WithdrawCleanup(ctx context.Context, move *api.VolumeMove) error {
	return c.Steer(ctx, move, setCleanup(false))
}

func setCleanup(wanted bool) Change {
	return func(move *api.VolumeMove) *problem.Problem {
		move.RequestCleanup(wanted)
		move.Spec.IgnoreAudit = move.Spec.IgnoreAudit && wanted
		if link := move.Spec.Link; link != nil {
			link.MayErase = link.MayErase && wanted
		}
		return nil
	}
}

var obstacleReasons = []string{api.ReasonRefused, api.ReasonEraseFailed, api.ReasonNodeAway, api.ReasonStalled}

// CleanupObstacles says why the controller cannot delete a copy, as the move's spec now stands.
func CleanupObstacles(move *api.VolumeMove) problem.List {
	c := meta.FindStatusCondition(move.Status.Conditions, api.ConditionCleanedUp)
	if c == nil || c.Status == metav1.ConditionTrue || c.ObservedGeneration != move.Generation {
		return nil
	}
	if !slices.Contains(obstacleReasons, c.Reason) {
		return nil
	}
	if len(move.Status.CleanupProblems) > 0 {
		return move.Status.CleanupProblems
	}
	return problem.List{{Reason: problem.Reason(c.Reason), Object: problem.Move(move.Name), Detail: c.Message}}
}

// CleanupFailure says why a cleanup that was asked for will not be done, or is nil.
// Another command may have taken the request back, as one does that has met an obstacle.
func CleanupFailure(move *api.VolumeMove) problem.List {
	if obstacles := CleanupObstacles(move); len(obstacles) > 0 || move.CleanupRequested() || move.CleanedUp() {
		return obstacles
	}
	withdrawn := problem.New(problem.CleanupWithdrawn, problem.Move(move.Name), "the request was taken back")
	return append(slices.Clone(move.Status.CleanupProblems), *withdrawn.WithRemedy("ask again"))
}

// CleanupSettled reports whether a cleanup has been done, or will not be.
func CleanupSettled(move *api.VolumeMove) bool {
	return move.CleanedUp() || len(CleanupFailure(move)) > 0
}

// Undone reports whether a move that is given up has gone back as far as it can by itself.
func Undone(move *api.VolumeMove) bool { return move.Resting() || len(CleanupObstacles(move)) > 0 }
