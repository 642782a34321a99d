package cluster

import (
	"cmp"
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"volume-mover/internal/api"
	"volume-mover/internal/problem"
)

func (c *Client) allMoves(ctx context.Context) ([]api.VolumeMove, error) {
	list, err := c.Mover.Moves.List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil, errNotInstalled
	}
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// Moves lists those in the scope that are wanted.
func (c *Client) Moves(ctx context.Context, wanted func(*api.VolumeMove) bool) ([]api.VolumeMove, error) {
	moves, err := c.allMoves(ctx)
	return slices.DeleteFunc(moves, func(move api.VolumeMove) bool {
		return c.Scope.checkMove(&move) != nil || !wanted(&move)
	}), err
}

// Move looks one up. It is an error if that is outside the scope.
func (c *Client) Move(ctx context.Context, name string) (*api.VolumeMove, error) {
	move, err := c.Mover.Moves.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		if err := c.checkInstalled(ctx); err != nil {
			return nil, err
		}
		return nil, problem.New(problem.MoveNotFound, problem.Move(name), "there is no move %q", name).
			WithRemedy("see `mover-ctl transfer list%s`", c.Scope.Flag())
	}
	if err != nil {
		return nil, err
	}
	return move, c.Scope.checkMove(move).Err()
}

// PollMove makes the Next with which to follow a move.
func (c *Client) PollMove(move *api.VolumeMove) func(context.Context) (*api.VolumeMove, error) {
	deleted := problem.New(problem.WorkDeleted, problem.Move(move.Name), "move %s was deleted", move.Name).
		WithRemedy("see where the claim is with `kubectl get pv`")
	return poll(c.Mover.Moves.Get, move, deleted)
}

// Change edits the spec of a move, which it sees as it stands, or refuses.
type Change func(*api.VolumeMove) *problem.Problem

// Steer applies a change, and brings the move that it is given up to date.
func (c *Client) Steer(ctx context.Context, move *api.VolumeMove, change Change) error {
	return retry.RetryOnConflict(busyObject, func() error {
		latest, err := c.Mover.Moves.Get(ctx, move.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if latest.UID != move.UID {
			return problem.New(problem.WorkDeleted, problem.Move(move.Name),
				"move %s was replaced by another of that name", move.Name).
				WithRemedy("see `mover-ctl transfer list%s`", c.Scope.Flag())
		}
		if refusal := change(latest); refusal != nil {
			return refusal
		}
		latest, err = c.Mover.Moves.Update(ctx, latest, metav1.UpdateOptions{})
		if err != nil {
			return err
		}
		*move = *latest
		return nil
	})
}

// Launch is how a move came to be under way.
type Launch struct {
	// Move is nil if there is nothing to move.
	Move *api.VolumeMove
	// Attached says that it was under way already, and so has no Plan.
	Attached bool
	Plan     Plan
}

// Launch finds the move that is wanted among those under way, or checks and creates it.
func (c *Client) Launch(ctx context.Context, wanted *api.VolumeMove) (Launch, error) {
	launch, err := c.attachOrCreate(ctx, wanted)
	if apierrors.IsAlreadyExists(err) { // the same command, run at the same moment
		return c.attachOrCreate(ctx, wanted)
	}
	return launch, err
}

func (c *Client) attachOrCreate(ctx context.Context, wanted *api.VolumeMove) (Launch, error) {
	moves, err := c.allMoves(ctx) // a name must be free in all namespaces
	if err != nil {
		return Launch{}, err
	}
	taken := map[string]bool{}
	for i := range moves {
		move := &moves[i]
		if !move.Status.Phase.Ended() && sameMove(wanted, move) {
			return Launch{Move: move, Attached: true}, nil
		}
		taken[move.Name] = true
	}
	plan, err := c.PlanToStart(ctx, wanted)
	if err != nil {
		return Launch{}, err
	}
	if len(plan.Refusals) > 0 || len(plan.Volumes) == 0 {
		return Launch{}, plan.Refusals.Err()
	}
	if taken[wanted.Name] {
		return Launch{}, problem.New(problem.MoveNameTaken, problem.Move(wanted.Name),
			"there is already another move named %s", wanted.Name).WithRemedy("choose another --name")
	}
	move := wanted.DeepCopy()
	move.Name = cmp.Or(move.Name, api.MoveName(move.Spec, taken))
	if move.Spec.CutoverWindow != "" {
		if err := c.TryCreate(ctx, move); err != nil {
			return Launch{}, err
		}
	}
	move, err = c.Mover.Moves.Create(ctx, move, metav1.CreateOptions{})
	return Launch{Move: move, Plan: plan}, err
}

// sameMove reports whether a command asks for a move that exists.
func sameMove(wanted, move *api.VolumeMove) bool {
	asked, has := wanted.Spec, move.Spec
	return cmp.Or(wanted.Name, move.Name) == move.Name &&
		wanted.Paired() == move.Paired() &&
		asked.Namespace == has.Namespace &&
		slices.Equal(asked.Claims, slices.Sorted(slices.Values(has.Claims))) &&
		cmp.Or(asked.TargetNode, has.TargetNode) == has.TargetNode &&
		asked.To == has.To &&
		asked.Reverts == has.Reverts &&
		asked.DiscardNewWrites == has.DiscardNewWrites
}
