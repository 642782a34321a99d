package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"volume-mover/internal/api"
	"volume-mover/internal/cli/cluster"
	"volume-mover/internal/cli/kept"
	"volume-mover/internal/cli/pair"
	"volume-mover/internal/cli/report"
	"volume-mover/internal/exit"
	"volume-mover/internal/facts"
	"volume-mover/internal/oldcopy"
	"volume-mover/internal/problem"
	"volume-mover/internal/text"
)

type cleanupOptions struct{ yes, breakSnapshots, ignoreAudit bool }

func (a *app) cleanupCommand() *cobra.Command {
	var o cleanupOptions
	var node string
	cmd := &cobra.Command{
		Use:   "cleanup NAME | CLAIM | --node NODE",
		Short: "Delete the copies that a move left, or all old copies on a node",
		Long: "Delete the old copy that a move left, or what a move that failed or was\n" +
			"cancelled keeps. --node deletes the old copies of the moves that have succeeded,\n" +
			"and with -n only those of that namespace.",
		ValidArgsFunction: a.complete(movesThat((*api.VolumeMove).KeepsCopies), false),
		RunE: a.run(func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) == 1 && node == "":
				return a.cleanupMove(cmd.Context(), args[0], o)
			case len(args) == 0 && node != "" && a.abroad.gone:
				return exit.Usage("--other-cluster-gone is for one move; give its NAME")
			case len(args) == 0 && node != "":
				return a.cleanupNode(cmd.Context(), node, o)
			}
			return exit.Usage("give the NAME of one move, or --node")
		}),
	}
	cmd.Flags().StringVar(&node, "node", "", "delete every old copy on this `NODE`")
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, yesHelp)
	cmd.Flags().BoolVar(&o.breakSnapshots, "break-snapshots", false,
		"with --yes, also delete a volume of which there are VolumeSnapshots")
	cmd.Flags().BoolVar(&o.ignoreAudit, "ignore-audit", false,
		"also delete an old copy whose audit has failed, or not ended")
	a.addAbroadFlags(cmd)
	a.addGoneFlag(cmd, "delete what may be the last copy")
	a.completeFlags(cmd, nodes, "node")
	return cmd
}

func (a *app) cleanupMove(ctx context.Context, name string, o cleanupOptions) error {
	c, move, err := a.move(ctx, name, true)
	if err != nil {
		return err
	}
	if keeper := move.TakenBackBy(); keeper != "" {
		return a.cleanupMove(ctx, keeper, o)
	}
	if beingUndone(move) { // only then is it known what it keeps
		if err := followMove(ctx, c, move, cluster.Undone); err != nil {
			return err
		}
	}
	if beingUndone(move) {
		return report.Introduce("move "+move.Name+" is still being undone", cluster.CleanupObstacles(move))
	}
	if refusal := checkCleanup(move); refusal != nil {
		return refusal
	}
	if !move.KeepsOldCopy() && !move.KeepsCopies() {
		return show(a, report.Summarise(move), "There is no old copy left to delete.\n")
	}
	copies, err := c.KeptBy(ctx, move)
	if err != nil {
		return err
	}
	if move.Status.Phase != api.Succeeded {
		for _, one := range copies {
			remark("%s", report.KeptCopy(one))
		}
	}
	what := report.Copies(move, copies)
	leave, err := a.prepareCleanup(ctx, c, move, o)
	if err != nil {
		return err
	}
	if err := confirm(ctx, o.yes, "Delete "+what+" for good?"); err != nil {
		return err
	}
	if err := requestCleanup(ctx, c, move, leave); err != nil {
		return err
	}
	if err := awaitCleanup(ctx, c, move); err != nil {
		return err
	}
	return show(a, report.Summarise(move), report.CleanedUp(move, what))
}

// prepareCleanup says what the user should know before the question.
func (a *app) prepareCleanup(
	ctx context.Context, c *cluster.Client, move *api.VolumeMove, o cleanupOptions,
) (leave cluster.Leave, err error) {
	leave.IgnoreAudit = o.ignoreAudit
	switch {
	case move.Receives() && move.Status.Phase == api.Succeeded:
		remark("%s", report.Replaced(move))
	case a.abroad.gone:
		remark("Move %s may keep the last copy of its data.", move.Name)
		leave.MayErase = true
	}
	leave.BreakSnapshots, err = o.mentionSnapshots(ctx, c, move)
	return leave, err
}

// requestCleanup looks at any other cluster at the last moment: after the question, and after the audit.
func requestCleanup(ctx context.Context, c *cluster.Client, move *api.VolumeMove, leave cluster.Leave) error {
	if !move.CrossesClusters() {
		return c.RequestCleanup(ctx, move, leave)
	}
	audited := func(move *api.VolumeMove) bool {
		return leave.IgnoreAudit || !problem.IsWait(oldcopy.AwaitAudits(move))
	}
	if !audited(move) {
		remark("Waiting for the audit of move %s.", move.Name)
		if err := followMove(ctx, c, move, audited); err != nil {
			return err
		}
	}
	if !leave.MayErase {
		if err := (pair.Half{Client: c, Move: move}).SeeCopy(ctx); err != nil {
			return err
		}
		leave.MayErase = true
	}
	return c.RequestCleanup(ctx, move, leave)
}

// mentionSnapshots reports whether a move's may be broken. An answer covers those that were named before the
// question, and --yes covers none.
func (o cleanupOptions) mentionSnapshots(ctx context.Context, c *cluster.Client, move *api.VolumeMove) (bool, error) {
	if o.yes {
		return o.breakSnapshots, nil
	}
	snapshots, err := c.SnapshotsKeptBy(ctx, move)
	if len(snapshots) > 0 {
		remark("This can break the snapshots %s.", text.Some(snapshots))
	}
	return len(snapshots) > 0, err
}

func beingUndone(move *api.VolumeMove) bool {
	return ended(move) && move.Status.Phase != api.Succeeded && !move.Resting() && !move.KeepsCopies()
}

// checkCleanup refuses a move that has never kept anything for a cleanup. To repeat one is no error.
func checkCleanup(move *api.VolumeMove) *problem.Problem {
	repeated := move.CleanupRequested() && move.CleanedUp()
	if move.Status.Phase == api.Succeeded || move.KeepsCopies() || repeated {
		return nil
	}
	return wrongPhase(move, "is %s, so its source is still the live data", report.Phase(move)).
		WithRemedy("only a move that has succeeded has an old copy, and this one keeps no other")
}

func (a *app) cleanupNode(ctx context.Context, arg string, o cleanupOptions) error {
	node, err := nodeName(arg)
	if err != nil {
		return err
	}
	if err := a.checkScopeIsMeant(); err != nil {
		return err
	}
	c, err := a.connect()
	if err != nil {
		return err
	}
	moves, err := c.OldCopiesOn(ctx, node)
	if err != nil {
		return err
	}
	if len(moves) == 0 {
		return show(a, report.SummariseAll(moves), report.NoOldCopies(node, c.Scope))
	}
	what := make([]string, len(moves))
	leave := make([]cluster.Leave, len(moves))
	for i := range moves {
		move := &moves[i]
		what[i] = report.Copies(move, kept.By(move, &facts.Cluster{})) // an old copy is known from its move alone
		if !o.yes {
			remark("%s: %s", report.Claims(move), what[i])
		}
		if leave[i], err = a.prepareCleanup(ctx, c, move, o); err != nil {
			return err
		}
	}
	if err := confirm(ctx, o.yes, "Delete these old copies for good?"); err != nil {
		return err
	}
	refusals := make([]error, len(moves))
	for i := range moves {
		refusals[i] = requestCleanup(ctx, c, &moves[i], leave[i])
	}
	var outcomes strings.Builder
	for i := 0; i < len(moves) && ctx.Err() == nil; i++ {
		move := &moves[i]
		if refusals[i] == nil {
			refusals[i] = awaitCleanup(ctx, c, move)
		}
		if refusals[i] != nil {
			refusals[i] = fmt.Errorf("%s: %w", move.Name, refusals[i])
			continue
		}
		outcomes.WriteString(report.CleanedUp(move, what[i]))
	}
	return errors.Join(append(refusals, show(a, report.SummariseAll(moves), outcomes.String()))...)
}

// awaitCleanup brings the move that it is given up to date. It takes back a request that meets an obstacle.
func awaitCleanup(ctx context.Context, c *cluster.Client, move *api.VolumeMove) error {
	if err := followMove(ctx, c, move, cluster.CleanupSettled); err != nil {
		return err
	}
	obstacles := cluster.CleanupFailure(move)
	if len(obstacles) == 0 {
		return nil
	}
	words := "the copy was not deleted"
	if move.Status.Phase == api.Succeeded {
		words = "the old copy was not deleted"
	}
	return errors.Join(report.Introduce(words, obstacles), c.WithdrawCleanup(ctx, move))
}
