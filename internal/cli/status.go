package cli

import (
	"context"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"volume-mover/internal/api"
	"volume-mover/internal/cli/cluster"
	"volume-mover/internal/cli/report"
	"volume-mover/internal/text"
)

func (a *app) listCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the moves, in all namespaces unless -n names one",
		Args:    cobra.NoArgs,
		RunE: a.run(func(cmd *cobra.Command, _ []string) error {
			c, err := a.connect()
			if err != nil {
				return err
			}
			moves, err := c.Moves(cmd.Context(), anyMove)
			if err != nil {
				return err
			}
			slices.SortStableFunc(moves, func(a, b api.VolumeMove) int {
				return a.CreationTimestamp.Compare(b.CreationTimestamp.Time)
			})
			return show(a, report.SummariseAll(moves), report.List(moves, text.Width(os.Stdout)))
		}),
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
