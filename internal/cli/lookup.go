package cli

import (
	"context"
	"slices"
	"strings"

	"volume-mover/internal/api"
	"volume-mover/internal/cli/cluster"
	"volume-mover/internal/cli/pair"
	"volume-mover/internal/exit"
	"volume-mover/internal/problem"
)

// move looks up the move that an argument names, by its own name or else by its claim's.
// With strict, a claim that has had several is refused.
func (a *app) move(ctx context.Context, arg string, strict bool) (*cluster.Client, *api.VolumeMove, error) {
	name, notOfAMove := objectName(arg, "volumemove", "move")
	namespace, claim, notOfAClaim := claimName(arg)
	if notOfAMove != nil && notOfAClaim != nil {
		return nil, nil, notOfAMove
	}
	c, err := a.connect()
	if err != nil {
		return nil, nil, err
	}
	home, move := c, (*api.VolumeMove)(nil)
	if notOfAMove == nil {
		home, move, err = a.moveNamed(ctx, c, name)
	}
	bare := name == claim && namespace == ""
	if notOfAMove != nil || bare && problem.In(err).Reason() == problem.MoveNotFound {
		home = c
		move, err = a.moveOfClaim(ctx, c, namespace, claim, strict)
	}
	if err == nil && a.abroad.gone && !move.Paired() {
		return nil, nil, exit.Usage("move %s has no other cluster; leave out --other-cluster-gone", move.Name)
	}
	return home, move, err
}

// moveNamed also finds the half of a pair from the cluster of the other.
func (a *app) moveNamed(ctx context.Context, c *cluster.Client, name string) (*cluster.Client, *api.VolumeMove, error) {
	move, err := c.Move(ctx, name)
	if problem.In(err).Reason() != problem.MoveNotFound {
		return c, move, err
	}
	near, _ := c.PartnerHere(ctx, name) // if that fails, the first error says enough
	if near == nil {
		return nil, nil, err
	}
	if a.abroad.gone {
		return c, near, nil
	}
	far, err := pair.Half{Client: c, Move: near}.Partner(ctx)
	return far.Client, far.Move, err
}

// moveOfClaim is the one that is under way, or else the latest.
func (a *app) moveOfClaim(
	ctx context.Context, c *cluster.Client, namespace, claim string, strict bool,
) (*api.VolumeMove, error) {
	namespace, err := a.namespaceOf(namespace)
	if err != nil {
		return nil, err
	}
	moves, err := c.Moves(ctx, func(move *api.VolumeMove) bool {
		has := slices.Contains(move.Spec.Claims, claim) || move.Journal(claim) != nil
		return has && move.Spec.Namespace == namespace
	})
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(moves, byAge)
	switch {
	case len(moves) == 0:
		return nil, problem.New(problem.MoveNotFound, problem.Move(claim),
			"there is no move %q, and none of a claim of that name in namespace %s", claim, namespace).
			WithRemedy("see `mover-ctl transfer list%s`", c.Scope.Flag())
	case len(moves) > 1 && strict:
		return nil, problem.New(problem.MoveAmbiguous, problem.Claim(namespace, claim),
			"claim %s has had several moves: %s", claim, strings.Join(namesOf(moves), ", ")).
			WithRemedy("name the one that you mean")
	}
	for i := range moves {
		if underWay(&moves[i]) {
			return &moves[i], nil
		}
	}
	return &moves[len(moves)-1], nil
}

func byAge(a, b api.VolumeMove) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) }
