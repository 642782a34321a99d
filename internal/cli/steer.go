package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"volume-mover/internal/api"
	"volume-mover/internal/exit"
)

// busyObject is for an update of something whose status changes all the time.
var busyObject = wait.Backoff{Steps: 30, Duration: 20 * time.Millisecond, Jitter: 1}

// steer changes the spec of a move. The change sees the move as it stands, and may refuse.
func (c *cluster) steer(ctx context.Context, move *api.VolumeMove, change func(*api.VolumeMove) error) (*api.VolumeMove, error) {
	err := retry.RetryOnConflict(busyObject, func() error {
		latest, err := c.mover.Moves.Get(ctx, move.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if latest.UID != move.UID {
			return fmt.Errorf("move %s was replaced by another of that name; see `mover-ctl transfer list`", move.Name)
		}
		if err := change(latest); err != nil {
			return err
		}
		if latest, err = c.mover.Moves.Update(ctx, latest, metav1.UpdateOptions{}); err == nil {
			move = latest
		}
		return err
	})
	return move, explain(err)
}

// onMove is a command that takes the name of a move.
func (a *app) onMove(use, summary string, offered func(*api.VolumeMove) bool, run func(context.Context, *cluster, *api.VolumeMove) error) *cobra.Command {
	return &cobra.Command{
		Use: use + " NAME", Short: summary, Args: needs("NAME"), ValidArgsFunction: a.complete(movesThat(offered), false),
		RunE: exit.Run(func(cmd *cobra.Command, args []string) error {
			c, move, err := a.move(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			return run(cmd.Context(), c, move)
		}),
	}
}

func underWay(move *api.VolumeMove) bool { return !ended(move) }

func (a *app) cutoverCommand() *cobra.Command {
	var maxDowntime timeLimit
	var detach bool
	cmd := a.onMove("cutover", "End a move that is waiting in Ready", underWay, func(ctx context.Context, c *cluster, move *api.VolumeMove) (err error) {
		if !ended(move) {
			move, err = c.steer(ctx, move, func(move *api.VolumeMove) error {
				if move.Status.Fence == nil || move.Status.Abandoned != "" {
					move.Spec.CutoverRequests = move.Status.CutoverRequests + 1
				}
				move.Spec.MaxDowntime.Duration = cmp.Or(time.Duration(maxDowntime), move.Spec.MaxDowntime.Duration)
				if move.Spec.Paused {
					return fmt.Errorf("move %s is paused; run `mover-ctl transfer resume %[1]s` first", move.Name)
				}
				return nil
			})
		}
		if err != nil {
			return err
		}
		if detach {
			return show(a, summarise(move), "Asked "+move.Name+" to cut over.\n")
		}
		return a.watch(ctx, c, move, func(move *api.VolumeMove) bool {
			givenUp := move.Status.Phase == api.Ready && move.Status.Abandoned != "" && move.Status.CutoverRequests >= move.Spec.CutoverRequests
			return ended(move) || givenUp
		})
	})
	cmd.Flags().Var(&maxDowntime, "max-downtime", "a new limit for the cutover")
	cmd.Flags().BoolVar(&detach, "detach", false, "return once the cutover has been asked for")
	return cmd
}

func (a *app) cancelCommand() *cobra.Command {
	return a.onMove("cancel", "Undo a move that has not been committed", underWay, func(ctx context.Context, c *cluster, move *api.VolumeMove) error {
		move, err := c.steer(ctx, move, func(move *api.VolumeMove) error {
			if move.Status.Phase == api.Succeeded || move.Status.CommittedAt != nil {
				return fmt.Errorf("move %s is committed and only goes forward; once it has ended, go back with `mover-ctl transfer revert %[1]s`", move.Name)
			}
			move.Spec.Cancel = true
			return nil
		})
		if err != nil {
			return err
		}
		if move, err = c.follow(ctx, move, cleanupSettled); err != nil {
			return err
		}
		return show(a, summarise(move), describe(move))
	})
}

func stillUnderWay(move *api.VolumeMove) error {
	if ended(move) {
		return fmt.Errorf("move %s has ended already, as %s", move.Name, move.Status.Phase)
	}
	return nil
}

func (a *app) pauseCommand() *cobra.Command {
	return a.onMove("pause", "Stop a move's copy for now", underWay, func(ctx context.Context, c *cluster, move *api.VolumeMove) error {
		move, err := c.steer(ctx, move, func(move *api.VolumeMove) error {
			if move.Spec.Paused = true; move.Status.Phase == api.CuttingOver {
				return fmt.Errorf("move %s is cutting over, and a pause would keep the workload down; let it finish, or cancel it", move.Name)
			}
			return stillUnderWay(move)
		})
		if err != nil {
			return err
		}
		return show(a, summarise(move), fmt.Sprintf("Paused %s. To carry on:\n  mover-ctl transfer resume %[1]s\n", move.Name))
	})
}

func (a *app) resumeCommand() *cobra.Command {
	paused := func(move *api.VolumeMove) bool { return move.Spec.Paused && underWay(move) }
	return a.onMove("resume", "Carry on with a move that is paused", paused, func(ctx context.Context, c *cluster, move *api.VolumeMove) error {
		move, err := c.steer(ctx, move, func(move *api.VolumeMove) error {
			move.Spec.Paused = false
			return stillUnderWay(move)
		})
		if err != nil {
			return err
		}
		return show(a, summarise(move), "Resumed "+move.Name+howToWatch(move))
	})
}

func (a *app) setCommand() *cobra.Command {
	var o runFlags
	var cmd *cobra.Command
	cmd = a.onMove("set", "Change the limits of a move that is under way", underWay, func(ctx context.Context, c *cluster, move *api.VolumeMove) error {
		move, err := c.steer(ctx, move, func(move *api.VolumeMove) error {
			spec, given := &move.Spec, cmd.Flags().Changed
			spec.MaxDowntime.Duration, spec.Cutover = cmp.Or(time.Duration(o.maxDowntime), spec.MaxDowntime.Duration), cmp.Or(o.cutover.value, spec.Cutover)
			if given("bwlimit") {
				spec.BandwidthLimit = o.bwlimit.quantity()
			}
			if given("keep-free") {
				spec.KeepFree = int32(o.keepFree)
			}
			return stillUnderWay(move)
		})
		if err != nil {
			return err
		}
		return show(a, summarise(move), describe(move))
	})
	cmd.Example = "  mover-ctl transfer set data-to-node-2 --bwlimit 400Mbit"
	o.cutover.allowed = cutoverModes
	cmd.Flags().Var(&o.bwlimit, "bwlimit", bwlimitHelp+"; 0 lifts it")
	cmd.Flags().Var(&o.maxDowntime, "max-downtime", maxDowntimeHelp)
	cmd.Flags().Var(&o.cutover, "cutover", cutoverHelp)
	cmd.Flags().Var(&o.keepFree, "keep-free", keepFreeHelp)
	cmd.MarkFlagsOneRequired("bwlimit", "max-downtime", "cutover", "keep-free")
	return cmd
}
