package cli

import (
	"context"
	"strings"

	"volume-mover/internal/api"
	"volume-mover/internal/cli/cluster"
)

const (
	otherSectorSizeFlag = "allow-other-sector-size"
	otherSectorSizeHelp = "accept a device whose logical sectors have another size; this can make its data unreadable"
)

// agreeToOverwrite has a move name the devices that it would go to, and asks about those.
// Should another be chosen after all, that has to be blank.
func (o *startOptions) agreeToOverwrite(ctx context.Context, c *cluster.Client, move *api.VolumeMove) error {
	if !o.overwrite {
		return nil
	}
	if err := c.NameOverwritten(ctx, move); err != nil || o.dryRun || len(move.Spec.Overwrite) == 0 {
		return err
	}
	if o.pair.yes {
		return nil
	}
	plan, err := c.PlanToStart(ctx, move)
	if err != nil {
		return err
	}
	if len(plan.Refusals) > 0 {
		return plan.Refusals
	}
	return confirmOverwrite(ctx, false, move, plan)
}

// confirmOverwrite takes the move that writes, which for a pair is the receiver.
func confirmOverwrite(ctx context.Context, yes bool, move *api.VolumeMove, plan cluster.Plan) error {
	if len(move.Spec.Overwrite) == 0 {
		return nil
	}
	for _, warning := range plan.Warnings {
		if !yes { // it is said again once the move has begun
			remark("Warning: %s.", warning)
		}
	}
	devices := strings.Join(move.Spec.Overwrite, " and ")
	return confirm(ctx, yes, "Lose all that is in "+devices+" on "+move.Spec.TargetNode+plan.Places.Partners+"?")
}
