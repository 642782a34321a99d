package cli

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"volume-mover/internal/api"
	"volume-mover/internal/cli/cluster"
	"volume-mover/internal/cli/report"
	"volume-mover/internal/text"
)

func (a *app) listCommand() *cobra.Command {
	var watch bool
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the moves, in all namespaces unless -n names one",
		Args:    cobra.NoArgs,
		RunE: a.run(func(cmd *cobra.Command, _ []string) error {
			c, err := a.connect()
			if err != nil {
				return err
			}
			return a.movesIn(c).run(cmd.Context(), watch)
		}),
	}
	a.addAllNamespaces(cmd, "list those of all namespaces, as it does without -n")
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, watchListHelp)
	return cmd
}

func (a *app) movesIn(c *cluster.Client) listing[api.VolumeMove] {
	return listing[api.VolumeMove]{
		fetch: func(ctx context.Context) ([]api.VolumeMove, error) {
			moves, err := c.Moves(ctx, anyMove)
			slices.SortStableFunc(moves, byAge)
			return moves, err
		},
		identify: func(move api.VolumeMove) (string, string) {
			return string(move.UID), fmt.Sprintln(move.Status.Phase, move.Status.Reason, move.Status.Progress.Summary)
		},
		print: func(moves []api.VolumeMove, first bool) error {
			layout := report.Layout{Width: text.Width(os.Stdout), Wide: a.wide(), Headless: !first}
			return show(a, report.SummariseAll(moves), report.List(moves, layout))
		},
	}
}

func (a *app) statusCommand() *cobra.Command {
	var watch bool
	run := func(ctx context.Context, c *cluster.Client, move *api.VolumeMove) error {
		if watch {
			return a.watch(ctx, c, move, ended)
		}
		return a.showMove(c, move, nil)
	}
	cmd := a.onMove("status", "Show a move", anyMove, run)
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "follow the move to its end, and fail unless it succeeds")
	return cmd
}
