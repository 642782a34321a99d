package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"volume-mover/internal/api"
)

func (a *app) revertCommand() *cobra.Command {
	var o runFlags
	var discard, yes bool
	summary := "Move claims back onto their old copies"
	cmd := a.onMove("revert", summary, (*api.VolumeMove).KeepsOldCopy, func(ctx context.Context, c *cluster, move *api.VolumeMove) error {
		if underWay(move) && move.Status.CommittedAt != nil {
			return fmt.Errorf("move %s is committed, and waits up to 10 minutes for its pods; revert it once `mover-ctl transfer status %[1]s --watch` has ended", move.Name)
		}
		if move.Status.Phase != api.Succeeded || len(move.Status.Volumes) == 0 {
			return fmt.Errorf("move %s is %s and has moved nothing; one that is under way is undone by `mover-ctl transfer cancel %[1]s`", move.Name, phaseOf(move))
		}
		back := &api.VolumeMove{Spec: api.VolumeMoveSpec{
			Namespace: move.Spec.Namespace, TargetNode: move.Status.SourceNode, Reverts: move.Name, DiscardNewWrites: discard, Method: o.method(),
		}}
		for _, v := range move.Status.Volumes {
			back.Spec.Claims = append(back.Spec.Claims, v.Claim)
		}
		slices.Sort(back.Spec.Claims)
		if discard && !o.dryRun {
			question := fmt.Sprintf("Go back to the data of %s as it was %s ago, without what was written since?", claimsOf(move), age(*move.Status.CommittedAt))
			if err := confirm(ctx, yes, question); err != nil {
				return err
			}
		}
		return a.launch(ctx, c, back, o)
	})
	cmd.Long = "Move the claims of a move that has succeeded back, with their new writes. Only\n" +
		"what differs from the old copy is sent. This is a move of its own, and the copy\n" +
		"that it leaves stays until `transfer cleanup`."
	cmd.Flags().SortFlags = false
	cmd.Flags().BoolVar(&discard, "discard-new-writes", false, "use the old copy as it is; this needs nothing of the new node")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, yesHelp)
	o.addTo(cmd.Flags())
	return cmd
}
