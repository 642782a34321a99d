package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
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

// cleanupObstacle is why the controller cannot delete a copy, as the move now stands.
func cleanupObstacle(move *api.VolumeMove) string {
	c := meta.FindStatusCondition(move.Status.Conditions, api.ConditionCleanedUp)
	if c == nil || c.Status == metav1.ConditionTrue || c.ObservedGeneration != move.Generation {
		return ""
	}
	return c.Message
}

func cleanupSettled(move *api.VolumeMove) bool { return cleanedUp(move) || cleanupObstacle(move) != "" }

func (a *app) cutoverCommand() *cobra.Command {
	var maxDowntime time.Duration
	var detach bool
	cmd := &cobra.Command{
		Use:   "cutover NAME",
		Short: "End a move that is waiting in Ready",
		Args:  needs("NAME"),
	}
	cmd.RunE = exit.Run(func(cmd *cobra.Command, args []string) error {
		newLimit := cmd.Flags().Changed("max-downtime")
		if err := checkMaxDowntime(maxDowntime); newLimit && err != nil {
			return err
		}
		c, move, err := a.move(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		if !ended(move) {
			move, err = c.steer(cmd.Context(), move, func(move *api.VolumeMove) error {
				if move.Status.Fence == nil || move.Status.Abandoned != "" {
					move.Spec.CutoverRequests = move.Status.CutoverRequests + 1
				}
				if newLimit {
					move.Spec.MaxDowntime.Duration = maxDowntime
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
		return a.watch(cmd.Context(), c, move, func(move *api.VolumeMove) bool {
			givenUp := move.Status.Phase == api.Ready && move.Status.Abandoned != "" && move.Status.CutoverRequests >= move.Spec.CutoverRequests
			return ended(move) || givenUp
		})
	})
	cmd.Flags().DurationVar(&maxDowntime, "max-downtime", 0, "a new limit for the cutover")
	cmd.Flags().BoolVar(&detach, "detach", false, "return once the cutover has been asked for")
	return cmd
}

func (a *app) cancelCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "cancel NAME",
		Short: "Undo a move that has not been committed",
		Args:  needs("NAME"),
		RunE: exit.Run(func(cmd *cobra.Command, args []string) error {
			c, move, err := a.move(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			move, err = c.steer(cmd.Context(), move, func(move *api.VolumeMove) error {
				if move.Status.Phase == api.Succeeded || move.Status.CommittedAt != nil {
					return fmt.Errorf("move %s is committed and only goes forward; to go back, start a move the other way once it has ended", move.Name)
				}
				move.Spec.Cancel = true
				return nil
			})
			if err != nil {
				return err
			}
			if move, err = c.follow(cmd.Context(), move, cleanupSettled); err != nil {
				return err
			}
			return show(a, summarise(move), describe(move))
		}),
	}
}

func (a *app) cleanupCommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "cleanup NAME",
		Short: "Delete the old copy that a move left on its source node",
		Args:  needs("NAME"),
		RunE:  exit.Run(func(cmd *cobra.Command, args []string) error { return a.cleanup(cmd.Context(), args[0], yes) }),
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask first")
	return cmd
}

func (a *app) cleanup(ctx context.Context, name string, yes bool) error {
	c, move, err := a.move(ctx, name)
	switch {
	case err != nil:
		return err
	case move.Status.Phase != api.Succeeded:
		return fmt.Errorf("move %s is %s, so its source is still the live data; only a move that has succeeded has an old copy", move.Name, phaseOf(move))
	case !keepsOldCopy(move):
		return show(a, summarise(move), "There is no old copy left to delete.\n")
	}
	var dirs []string
	for _, v := range move.Status.Volumes {
		if v.ReusedBy == "" {
			dirs = append(dirs, v.Source())
		}
	}
	what := fmt.Sprintf("%s on %s", strings.Join(dirs, " and "), move.Status.SourceNode)
	if !yes {
		if err := confirm(ctx, "Delete "+what+" for good?"); err != nil {
			return err
		}
	}
	request := func(wanted bool) func(*api.VolumeMove) error {
		return func(move *api.VolumeMove) error { move.Spec.Cleanup = wanted; return nil }
	}
	for _, wanted := range []bool{false, true} { // an earlier request that was refused counts no more
		if move, err = c.steer(ctx, move, request(wanted)); err != nil {
			return err
		}
	}
	if move, err = c.follow(ctx, move, cleanupSettled); err != nil {
		return err
	}
	if obstacle := cleanupObstacle(move); obstacle != "" {
		_, err := c.steer(ctx, move, request(false)) // or it would go ahead, unasked, some other day
		return errors.Join(errors.New("the old copy was not deleted: "+obstacle), err)
	}
	outcome := "Deleted " + what + ".\n"
	if note := meta.FindStatusCondition(move.Status.Conditions, api.ConditionCleanedUp).Message; note != "" {
		outcome = "Removed the old volume, but " + note + ".\n"
	}
	return show(a, summarise(move), outcome)
}
