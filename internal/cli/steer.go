package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"volume-mover/internal/api"
	"volume-mover/internal/cli/cluster"
	"volume-mover/internal/cli/report"
	"volume-mover/internal/problem"
)

func (a *app) cutoverCommand() *cobra.Command {
	var maxDowntime timeLimit
	var detach bool
	run := func(ctx context.Context, c *cluster.Client, move *api.VolumeMove) error {
		if underWay(move) {
			if err := a.steer(ctx, c, move, requestCutover(time.Duration(maxDowntime)), bindAlone); err != nil {
				return err
			}
		}
		if detach {
			return show(a, report.Summarise(move), "Asked "+move.Name+" to cut over.\n")
		}
		return a.watch(ctx, c, move, cutoverSettled)
	}
	cmd := a.onMove("cutover", "End a move that is waiting in Ready", underWay, run)
	cmd.Flags().Var(&maxDowntime, "max-downtime", "a new limit for the cutover")
	cmd.Flags().BoolVar(&detach, "detach", false, "return once the cutover has been asked for")
	a.addGoneFlag(cmd, "bind the copy that a receiver has sealed")
	return cmd
}

// requestCutover keeps the move's limit if maxDowntime is 0.
func requestCutover(maxDowntime time.Duration) cluster.Change {
	return func(move *api.VolumeMove) *problem.Problem {
		if refusal := steerable(move); refusal != nil {
			return refusal
		}
		if move.Spec.Paused {
			return wrongPhase(move, "is paused").WithRemedy("run `mover-ctl transfer resume %s` first", move.Name)
		}
		if move.Status.Fence == nil || move.Status.Abandoned != "" {
			move.Spec.CutoverRequests = move.Status.CutoverRequests + 1
		}
		move.Spec.MaxDowntime.Duration = cmp.Or(maxDowntime, move.Spec.MaxDowntime.Duration)
		return nil
	}
}

func cutoverSettled(move *api.VolumeMove) bool { return ended(move) || move.AwaitsRetry() }

func (a *app) cancelCommand() *cobra.Command {
	run := func(ctx context.Context, c *cluster.Client, move *api.VolumeMove) error {
		if err := a.steer(ctx, c, move, requestCancel, cancelAlone); err != nil {
			return err
		}
		if err := followMove(ctx, c, move, cluster.Undone); err != nil {
			return err
		}
		return a.showMove(c, move, settle(ctx, c, move))
	}
	cmd := a.onMove("cancel", "Undo a move that has not been committed", underWay, run)
	a.addGoneFlag(cmd, "undo the move here without its word")
	return cmd
}

func requestCancel(move *api.VolumeMove) *problem.Problem {
	if move.Status.Phase == api.Succeeded || move.Status.CommittedAt != nil {
		return wrongPhase(move, "is committed and only goes forward").
			WithRemedy("go back with `mover-ctl transfer revert %s`", move.Name)
	}
	if move.InDoubt() && underWay(move) {
		return wrongPhase(move, "has sealed its copies, and does as its sender decides").
			WithRemedy("run `mover-ctl transfer cancel %s`, or if that cluster is gone, add --other-cluster-gone",
				move.Spec.Partner.Move)
	}
	// Any change to the spec of a move that rests would renew a cleanup that was refused.
	if !move.Resting() {
		move.Spec.Cancel = true
	}
	return nil
}

// stillUnderWay refuses a change that would have no effect.
func stillUnderWay(move *api.VolumeMove) *problem.Problem {
	if ended(move) {
		return wrongPhase(move, "has ended already, as %s", move.Status.Phase)
	}
	return steerable(move)
}

func (a *app) pauseCommand() *cobra.Command {
	run := func(ctx context.Context, c *cluster.Client, move *api.VolumeMove) error {
		if err := c.Steer(ctx, move, requestPause); err != nil {
			return err
		}
		hint := fmt.Sprintf("Paused %s. To carry on:\n  mover-ctl transfer resume %[1]s\n", move.Name)
		return show(a, report.Summarise(move), hint)
	}
	return a.onMove("pause", "Stop a move's copy for now", underWay, run)
}

func requestPause(move *api.VolumeMove) *problem.Problem {
	if move.Status.Phase == api.CuttingOver {
		return wrongPhase(move, "is cutting over, and a pause would keep the workload down").
			WithRemedy("let it finish, or cancel it")
	}
	move.Spec.Paused = true
	return stillUnderWay(move)
}

func (a *app) resumeCommand() *cobra.Command {
	run := func(ctx context.Context, c *cluster.Client, move *api.VolumeMove) error {
		if err := c.Steer(ctx, move, requestResume); err != nil {
			return err
		}
		return show(a, report.Summarise(move), "Resumed "+move.Name+report.HowToWatch(move, c.AbroadFlags))
	}
	paused := func(move *api.VolumeMove) bool { return move.Spec.Paused && underWay(move) }
	return a.onMove("resume", "Carry on with a move that is paused", paused, run)
}

func requestResume(move *api.VolumeMove) *problem.Problem {
	move.Spec.Paused = false
	return stillUnderWay(move)
}

func (a *app) setCommand() *cobra.Command {
	var o runFlags
	var cmd *cobra.Command
	run := func(ctx context.Context, c *cluster.Client, move *api.VolumeMove) error {
		if err := c.Steer(ctx, move, o.setLimits(cmd.Flags())); err != nil {
			return err
		}
		if o.window != "" && move.Spec.CutoverWindow == "" {
			return cluster.ErrOutdated
		}
		return a.showMove(c, move, nil)
	}
	cmd = a.onMove("set", "Change the limits of a move that is under way", underWay, run)
	cmd.Example = "  mover-ctl transfer set data-to-node-2 --bwlimit 400Mbit"
	o.cutover.allowed = cutoverModes
	cmd.Flags().Var(&o.bwlimit, "bwlimit", bwlimitHelp+"; 0 lifts it")
	cmd.Flags().Var(&o.maxDowntime, "max-downtime", maxDowntimeHelp)
	cmd.Flags().Var(&o.cutover, "cutover", cutoverHelp)
	cmd.Flags().Var(&o.window, "cutover-window", windowHelp+"; any lifts it")
	cmd.Flags().Var(&o.keepFree, "keep-free", keepFreeHelp)
	cmd.MarkFlagsOneRequired("bwlimit", "max-downtime", "cutover", "cutover-window", "keep-free")
	return cmd
}

// setLimits changes those whose flags were given.
func (o *runFlags) setLimits(flags *pflag.FlagSet) cluster.Change {
	return func(move *api.VolumeMove) *problem.Problem {
		spec := &move.Spec
		spec.MaxDowntime.Duration = cmp.Or(time.Duration(o.maxDowntime), spec.MaxDowntime.Duration)
		spec.Cutover = cmp.Or(o.cutover.value, spec.Cutover)
		spec.CutoverWindow = cmp.Or(string(o.window), spec.CutoverWindow)
		if flags.Changed("bwlimit") {
			spec.BandwidthLimit = o.bwlimit.quantity()
		}
		if flags.Changed("keep-free") {
			spec.KeepFree = int32(o.keepFree)
		}
		return stillUnderWay(move)
	}
}
