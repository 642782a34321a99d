package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"volume-mover/internal/api"
	"volume-mover/internal/cli/cluster"
	"volume-mover/internal/cli/report"
	"volume-mover/internal/install"
	"volume-mover/internal/problem"
)

func (a *app) uninstallCommand() *cobra.Command {
	var dryRun bool
	timeout := timeLimit(5 * time.Minute)
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Remove the agents, the controller and the record of past moves",
		Long: "Remove all that install put in the cluster. It refuses while a volume is fenced\n" +
			"or a move is under way, and deletes no data: old copies stay.",
		Args: cobra.NoArgs,
		RunE: a.run(func(cmd *cobra.Command, _ []string) error {
			ctx, cancel := context.WithTimeout(cmd.Context(), time.Duration(timeout))
			defer cancel()
			return a.uninstall(ctx, dryRun)
		}),
	}
	addDryRun(cmd.Flags(), &dryRun, "only check that it is safe")
	cmd.Flags().Var(&timeout, "timeout", "how long to wait for everything to go")
	return cmd
}

func (a *app) uninstall(ctx context.Context, dryRun bool) error {
	if scope := a.scope(); scope != "" && scope != api.Namespace {
		return problem.New(problem.OutsideNamespace, problem.Object{Kind: "Namespace", Name: string(scope)},
			"an uninstall removes the moves of every namespace, and not only of %s", scope).WithRemedy("leave out -n")
	}
	c, err := a.connect()
	if err != nil {
		return err
	}
	held, err := install.Holdings(ctx, c.Core, c.Mover)
	if err != nil {
		return err
	}
	if err := held.Obstacles().Err(); err != nil {
		return err
	}
	if !dryRun {
		if err := remove(ctx, c); err != nil {
			return err
		}
	}
	result, forPeople := report.Uninstall(held, !dryRun)
	return show(a, result, forPeople)
}

func remove(ctx context.Context, c *cluster.Client) error {
	if err := install.CheckNotHelm(ctx, c.Core, "helm uninstall"); err != nil {
		return err
	}
	if err := install.ForgetVariants(ctx, c.Core); err != nil {
		return err
	}
	err := install.Remove(ctx, c.Config)
	if errors.Is(err, context.DeadlineExceeded) {
		return problem.New(problem.RemovalTimedOut, problem.Object{}, "%v", err).WithRemedy(
			"a node that is away keeps its pods, so see `kubectl -n %s get pods -o wide`, and run this again",
			api.Namespace)
	}
	return err
}
