package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"volume-mover/internal/api"
	"volume-mover/internal/cli/cluster"
	"volume-mover/internal/cli/follow"
	"volume-mover/internal/cli/pair"
	"volume-mover/internal/cli/report"
	"volume-mover/internal/problem"
	"volume-mover/internal/progress"
)

// controllerPatience is how long a new move or drain may go unseen before that is remarked on.
const controllerPatience = 20 * time.Second

// partnerPatience is how long a result waits for the other half of a pair, and for any pods there.
const partnerPatience = 30 * time.Second

// moveTest picks moves, or a moment in the life of one.
type moveTest = func(*api.VolumeMove) bool

func anyMove(*api.VolumeMove) bool       { return true }
func ended(move *api.VolumeMove) bool    { return move.Status.Phase.Ended() }
func underWay(move *api.VolumeMove) bool { return !ended(move) }

func endedOrRefused(move *api.VolumeMove) bool {
	return ended(move) || move.AwaitsRetry() && len(move.Status.Refusals) > 0
}

// wrongPhase is the refusal of a command for which it is too soon, or too late. Its words follow the move's name.
func wrongPhase(move *api.VolumeMove, format string, args ...any) *problem.Problem {
	words := fmt.Sprintf(format, args...)
	return problem.New(problem.WrongPhase, problem.Move(move.Name), "move %s %s", move.Name, words)
}

// onMove is a command that takes the name of a move, or of its claim.
func (a *app) onMove(
	use, summary string, offered moveTest, run func(context.Context, *cluster.Client, *api.VolumeMove) error,
) *cobra.Command {
	cmd := &cobra.Command{
		Use:               use + " NAME | CLAIM",
		Short:             summary,
		Args:              needs("NAME"),
		ValidArgsFunction: a.complete(movesThat(offered), false),
		RunE: a.run(func(cmd *cobra.Command, args []string) error {
			c, move, err := a.move(cmd.Context(), args[0], use == "revert")
			if err != nil {
				return err
			}
			return run(cmd.Context(), c, move)
		}),
	}
	a.addAbroadFlags(cmd)
	return cmd
}

// followMove shows a move until it is done, and brings the one that it is given up to date.
func followMove(ctx context.Context, c *cluster.Client, move *api.VolumeMove, done moveTest) error {
	began := time.Now()
	escort := pair.Accompany(ctx, c, move)
	defer escort.Stop()
	work := follow.Work[*api.VolumeMove]{
		Next:  c.PollMove(move),
		Ended: done,
		View: func(move *api.VolumeMove) progress.View {
			view := mindController(report.MoveView(move), move.Status.Phase, began)
			view.Fault = cmp.Or(escort.Trouble(move), view.Fault)
			return view
		},
		Interrupted: detached(move, c.AbroadFlags),
	}
	latest, err := work.Follow(ctx, os.Stderr, move)
	*move = *latest
	return err
}

func detached(move *api.VolumeMove, flags string) *problem.Problem {
	outlook := "goes on"
	if move.Paired() && move.Spec.Link.Remote.Relay != "" {
		outlook = "waits for its relay"
	}
	return problem.New(problem.Detached, problem.Move(move.Name), "detached, and the move %s", outlook).
		WithRemedy("watch it with `mover-ctl transfer status %s --watch`, "+
			"or undo it with `mover-ctl transfer cancel %[1]s`", move.Name+flags)
}

// mindController adds a fault to the view of work that has had no phase for too long.
func mindController(view progress.View, phase api.Phase, began time.Time) progress.View {
	if phase == "" && time.Since(began) > controllerPatience {
		view.Fault = "the controller has not taken it up; run `mover-ctl doctor`"
	}
	return view
}

// watch follows a move, and prints where it stands. Only success with the workload back is exit status 0.
func (a *app) watch(ctx context.Context, c *cluster.Client, move *api.VolumeMove, done moveTest) error {
	began := time.Now()
	doneOrStuck := func(move *api.VolumeMove) bool {
		escorted := !move.CrossesClusters() || time.Since(began) > partnerPatience // which may be all that it needs
		return done(move) || move.Overdue() && escorted
	}
	if err := followMove(ctx, c, move, doneOrStuck); err != nil {
		return err
	}
	partner := settle(ctx, c, move)
	if move.Status.Phase != api.Succeeded {
		return errors.Join(report.MoveFailure(move), show(a, report.Summarise(move), ""))
	}
	if move.WorkloadDown() {
		return errors.Join(report.MoveFailure(move), a.showMove(c, move, partner))
	}
	return a.showMove(c, move, partner)
}

// settle gives the partner of a move a moment to catch up. It returns that partner, or nil.
func settle(ctx context.Context, c *cluster.Client, move *api.VolumeMove) *api.VolumeMove {
	if !move.Paired() {
		return nil
	}
	return pair.Half{Client: c, Move: move}.Settle(ctx, partnerPatience)
}

// showMove takes the move's partner too, if that has been read.
func (a *app) showMove(c *cluster.Client, move, partner *api.VolumeMove) error {
	if !move.Paired() {
		return show(a, report.Summarise(move), report.Move(move))
	}
	both := report.Pair{Move: move, Partner: partner, Places: c.PlacesOf(move), Flags: c.AbroadFlags}
	return show(a, both.Summarise(), both.String())
}
