package cli

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"volume-mover/internal/api"
	"volume-mover/internal/exit"
)

func (a *app) listCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the moves, in all namespaces unless -n names one",
		Args:    cobra.NoArgs,
		RunE: exit.Run(func(cmd *cobra.Command, _ []string) error {
			c, err := a.connect()
			if err != nil {
				return err
			}
			moves, err := c.moves(cmd.Context())
			if err != nil {
				return err
			}
			slices.SortStableFunc(moves, func(a, b api.VolumeMove) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
			results, rows := []moveResult{}, table{{"NAME", "CLAIMS", "FROM", "TO", "PHASE", "AGE"}}
			for _, move := range moves {
				if cmp.Or(*a.kubeFlags.Namespace, move.Spec.Namespace) == move.Spec.Namespace {
					results = append(results, summarise(&move))
					rows.add(move.Name, claimsOf(&move), cmp.Or(move.Status.SourceNode, "-"), move.Spec.TargetNode, standing(&move),
						duration.HumanDuration(time.Since(move.CreationTimestamp.Time)))
				}
			}
			if len(results) == 0 {
				return show(a, results, "There are no moves.\n")
			}
			return show(a, results, rows.String())
		}),
	}
}

func standing(move *api.VolumeMove) string {
	switch p := move.Status.Progress; {
	case move.Status.Phase == api.Copying && p.TotalBytes > 0:
		return fmt.Sprintf("%s %.0f%%", api.Copying, 100*float64(p.DoneBytes)/float64(p.TotalBytes))
	case keepsOldCopy(move):
		return "Succeeded, old copy kept"
	}
	return string(phaseOf(move))
}

func (a *app) statusCommand() *cobra.Command {
	var watch bool
	cmd := &cobra.Command{
		Use:   "status NAME",
		Short: "Show a move",
		Args:  needs("NAME"),
		RunE: exit.Run(func(cmd *cobra.Command, args []string) error {
			c, move, err := a.move(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if watch {
				return a.watch(cmd.Context(), c, move, ended)
			}
			return show(a, summarise(move), describe(move))
		}),
	}
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "follow the move to its end, and fail unless it succeeds")
	return cmd
}
