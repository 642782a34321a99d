package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"volume-mover/internal/api"
	"volume-mover/internal/exit"
	"volume-mover/internal/text"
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
			moves = slices.DeleteFunc(moves, func(move api.VolumeMove) bool {
				return cmp.Or(*a.kubeFlags.Namespace, move.Spec.Namespace) != move.Spec.Namespace
			})
			results := []moveResult{}
			for i := range moves {
				results = append(results, summarise(&moves[i]))
			}
			return show(a, results, listing(moves, text.Width(os.Stdout)))
		}),
	}
}

// listing gives the progress lines of its own, where it does not fit in the table.
func listing(moves []api.VolumeMove, width int) string {
	if len(moves) == 0 {
		return "There are no moves.\n"
	}
	header := []string{"NAME", "CLAIMS", "FROM", "TO", "AGE", "PHASE"}
	wide, narrow, below, troubles := table{header}, table{header}, table{}, ""
	for i := range moves {
		move := &moves[i]
		cells := []string{move.Name, claimsOf(move), cmp.Or(move.Status.SourceNode, "-"), move.Spec.TargetNode, age(move.CreationTimestamp)}
		phase, details, _ := strings.Cut(standing(move), ", ")
		wide.add(append(slices.Clone(cells), standing(move))...)
		narrow.add(append(cells, phase)...)
		below.field(move.Name, details)
		troubles += troubleOf(move)
	}
	if slices.ContainsFunc(strings.Split(wide.String(), "\n"), func(line string) bool { return len(line) > width }) {
		return narrow.String() + "\n" + below.String() + troubles
	}
	return wide.String() + troubles
}

func standing(move *api.VolumeMove) string {
	s, parts := move.Status, []string{string(phaseOf(move))}
	if s.Progress.Summary != "" {
		parts = append(parts, s.Progress.Summary)
	}
	if s.ExpectedDowntime != nil {
		parts = append(parts, "expect "+s.ExpectedDowntime.Duration.String()+" down")
	}
	if s.Progress.Resumes > 0 && underWay(move) {
		parts = append(parts, text.Count(s.Progress.Resumes, "resume"))
	}
	return strings.Join(parts, ", ")
}

// troubleOf is a line for below the list, which is too long for a column.
func troubleOf(move *api.VolumeMove) string {
	switch last := move.Status.LastError; {
	case move.Status.Phase == api.Failed:
		return paragraph("", move.Name+" failed: "+move.Status.Message)
	case last != nil && underWay(move):
		return paragraph("", fmt.Sprintf("%s had an error %s ago: %s", move.Name, age(last.At), last.Message))
	}
	return ""
}

func (a *app) statusCommand() *cobra.Command {
	var watch bool
	every := func(*api.VolumeMove) bool { return true }
	cmd := a.onMove("status", "Show a move", every, func(ctx context.Context, c *cluster, move *api.VolumeMove) error {
		if watch {
			return a.watch(ctx, c, move, ended)
		}
		return show(a, summarise(move), describe(move))
	})
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "follow the move to its end, and fail unless it succeeds")
	return cmd
}
