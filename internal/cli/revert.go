package cli

import (
	"context"

	"github.com/spf13/cobra"

	"volume-mover/internal/api"
	"volume-mover/internal/cli/cluster"
	"volume-mover/internal/cli/kept"
	"volume-mover/internal/cli/pair"
	"volume-mover/internal/cli/report"
	"volume-mover/internal/problem"
)

func (a *app) revertCommand() *cobra.Command {
	var o runFlags
	var route pathFlags
	var discard, yes bool
	run := func(ctx context.Context, c *cluster.Client, move *api.VolumeMove) error {
		settled := func(move *api.VolumeMove) bool { return pastRebind(move) || a.abroad.gone }
		if err := followMove(ctx, c, move, settled); err != nil {
			return err
		}
		c, move, err := reverted(ctx, c, move)
		if err != nil {
			return err
		}
		back, refusal := revertOf(move)
		if refusal != nil {
			return refusal
		}
		if err := route.check(move.CrossesClusters() && move.Sends()); err != nil {
			return err
		}
		discard = discard || move.Receives() // what a clone has replaced is other data
		if discard && !o.dryRun {
			remark("This gives up all that was written to %s since %s, %s ago.", report.Claims(back),
				move.Status.CommittedAt.Local().Format("2006-01-02 15:04:05 MST"), report.Age(*move.Status.CommittedAt))
			if err := confirm(ctx, yes, "Go back to the data as it was then?"); err != nil {
				return err
			}
		}
		if move.Sends() {
			asked := pair.Revert{Method: o.method(), Discard: discard, Gone: a.abroad.gone, Path: route.path()}
			return a.revertPair(ctx, pair.Half{Client: c, Move: move}, asked, o)
		}
		back.Spec.Method = o.method()
		back.Spec.DiscardNewWrites = discard
		return a.launch(ctx, c, back, o)
	}
	offered := func(move *api.VolumeMove) bool { return len(kept.MovedClaims(move)) > 0 && !move.CleanedUp() }
	cmd := a.onMove("revert", "Move claims back onto their old copies", offered, run)
	cmd.Long = "Move the claims that a move has moved back, with their new writes. Only what\n" +
		"differs from the old copy is sent. This is a move of its own, and the copy that\n" +
		"it leaves stays until `transfer cleanup`."
	cmd.Flags().SortFlags = false
	cmd.Flags().BoolVar(&discard, "discard-new-writes", false,
		"use the old copy as it is; this needs nothing of the new node")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, yesHelp)
	a.addGoneFlag(cmd, "with --discard-new-writes, go back without it")
	route.addTo(cmd)
	o.addTo(cmd.Flags())
	return cmd
}

// reverted is the move that has the old copies: the sender of a pair, but the receiver of a clone.
func reverted(ctx context.Context, c *cluster.Client, move *api.VolumeMove) (*cluster.Client, *api.VolumeMove, error) {
	keepsThem := move.Sends() && !move.Clones() || move.Receives() && move.Spec.Partner.Clone
	if !move.Paired() || keepsThem {
		return c, move, nil
	}
	partner, err := pair.Half{Client: c, Move: move}.Partner(ctx)
	return partner.Client, partner.Move, err
}

// pastRebind is false only for the moment between a move's commit and its wait for the workload.
func pastRebind(move *api.VolumeMove) bool {
	return move.Status.Step != api.StepRebind && move.Status.Step != api.StepTidy
}

// revertOf is the move that takes back the claims that another has moved.
func revertOf(move *api.VolumeMove) (*api.VolumeMove, *problem.Problem) {
	committed := move.Status.CommittedAt != nil
	if net := move.Status.Net; move.Status.Step == api.StepGoBack {
		return nil, wrongPhase(move, "is going back by itself").
			WithRemedy("see `mover-ctl transfer status %s`", net.Move)
	}
	claims := kept.MovedClaims(move)
	if move.Receives() && committed && len(claims) == 0 {
		return nil, wrongPhase(move, "made a clone, and replaced nothing").
			WithRemedy("to be rid of it, delete its claim")
	}
	if !committed || len(claims) == 0 {
		return nil, wrongPhase(move, "is %s and has moved nothing", report.Phase(move)).
			WithRemedy("one that is under way is undone by `mover-ctl transfer cancel %s`", move.Name)
	}
	return &api.VolumeMove{Spec: api.VolumeMoveSpec{
		Namespace: move.Spec.Namespace, Claims: claims, TargetNode: move.Status.SourceNode, Reverts: move.Name,
	}}, nil
}
