package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/exit"
	"volume-mover/internal/text"
)

func (a *app) cleanupCommand() *cobra.Command {
	var yes bool
	var node string
	cmd := &cobra.Command{
		Use:               "cleanup NAME | --node NODE",
		Short:             "Delete the old copy that a move left, or all those on a node",
		ValidArgsFunction: a.complete(movesThat((*api.VolumeMove).KeepsOldCopy), false),
		RunE: exit.Run(func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) == 1 && node == "":
				return a.cleanupMove(cmd.Context(), args[0], yes)
			case len(args) == 0 && node != "":
				return a.cleanupNode(cmd.Context(), node, yes)
			}
			return exit.Usage("give the NAME of one move, or --node")
		}),
	}
	cmd.Flags().StringVar(&node, "node", "", "delete every old copy on this `NODE`")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, yesHelp)
	a.completeFlags(cmd, nodes, "node")
	return cmd
}

func (a *app) cleanupMove(ctx context.Context, name string, yes bool) error {
	c, move, err := a.move(ctx, name)
	switch {
	case err != nil:
		return err
	case move.Status.Phase != api.Succeeded:
		return fmt.Errorf("move %s is %s, so its source is still the live data; only a move that has succeeded has an old copy", move.Name, phaseOf(move))
	case !move.KeepsOldCopy():
		return show(a, summarise(move), "There is no old copy left to delete.\n")
	}
	if err := confirm(ctx, yes, "Delete "+oldCopyOf(move)+" for good?"); err != nil {
		return err
	}
	if err := c.requestCleanup(ctx, move); err != nil {
		return err
	}
	outcome, err := c.awaitCleanup(ctx, move)
	if err != nil {
		return err
	}
	return show(a, summarise(move), outcome)
}

func (a *app) cleanupNode(ctx context.Context, arg string, yes bool) error {
	node, err := nodeName(arg)
	if err != nil {
		return err
	}
	c, err := a.connect()
	if err != nil {
		return err
	}
	moves, err := c.oldCopiesOn(ctx, node)
	if err != nil {
		return err
	}
	results, outcomes := []moveResult{}, ""
	if len(moves) == 0 {
		return show(a, results, "No move has an old copy on "+node+".\n")
	}
	for i := 0; i < len(moves) && !yes; i++ {
		remark("%s: %s", claimsOf(&moves[i]), oldCopyOf(&moves[i]))
	}
	if err := confirm(ctx, yes, "Delete these old copies for good?"); err != nil {
		return err
	}
	for i := range moves {
		if err := c.requestCleanup(ctx, &moves[i]); err != nil {
			return err
		}
	}
	var refusals []error
	for i := 0; i < len(moves) && ctx.Err() == nil; i++ {
		outcome, err := c.awaitCleanup(ctx, &moves[i])
		if results, outcomes = append(results, summarise(&moves[i])), outcomes+outcome; err != nil {
			refusals = append(refusals, fmt.Errorf("%s: %w", moves[i].Name, err))
		}
	}
	return errors.Join(append(refusals, show(a, results, outcomes))...)
}

func (c *cluster) oldCopiesOn(ctx context.Context, node string) ([]api.VolumeMove, error) {
	moves, err := c.moves(ctx)
	return slices.DeleteFunc(moves, func(move api.VolumeMove) bool { return move.Status.SourceNode != node || !move.KeepsOldCopy() }), err
}

func oldCopyOf(move *api.VolumeMove) string {
	var dirs []string
	for _, v := range move.Status.Volumes {
		if v.ReusedBy == "" {
			dirs = append(dirs, v.Source())
		}
	}
	return strings.Join(dirs, " and ") + " on " + move.Status.SourceNode
}

// setCleanup, requestCleanup and awaitCleanup bring the move that they are given up to date.
func (c *cluster) setCleanup(ctx context.Context, move *api.VolumeMove, wanted bool) error {
	latest, err := c.steer(ctx, move, func(move *api.VolumeMove) error { move.Spec.Cleanup = wanted; return nil })
	*move = *latest
	return err
}

func (c *cluster) requestCleanup(ctx context.Context, move *api.VolumeMove) error {
	if err := c.setCleanup(ctx, move, false); err != nil { // an earlier request that was refused counts no more
		return err
	}
	return c.setCleanup(ctx, move, true)
}

func (c *cluster) awaitCleanup(ctx context.Context, move *api.VolumeMove) (outcome string, err error) {
	what := oldCopyOf(move)
	latest, err := c.follow(ctx, move, cleanupSettled)
	if err != nil {
		return "", err
	}
	*move = *latest
	if obstacle := cleanupObstacle(move); obstacle != "" {
		// The request is taken back, or it would go ahead, unasked, some other day.
		return "", errors.Join(errors.New("the old copy was not deleted: "+obstacle), c.setCleanup(ctx, move, false))
	}
	if note := meta.FindStatusCondition(move.Status.Conditions, api.ConditionCleanedUp).Message; note != "" {
		return text.Safe("Removed the old volume, but "+note) + ".\n", nil
	}
	return "Deleted " + what + ".\n", nil
}

// cleanupObstacle is why the controller cannot delete a copy, as the move now stands.
func cleanupObstacle(move *api.VolumeMove) string {
	c := meta.FindStatusCondition(move.Status.Conditions, api.ConditionCleanedUp)
	if c == nil || c.Status == metav1.ConditionTrue || c.ObservedGeneration != move.Generation {
		return ""
	}
	return c.Message
}

func cleanupSettled(move *api.VolumeMove) bool {
	return move.CleanedUp() || cleanupObstacle(move) != ""
}
