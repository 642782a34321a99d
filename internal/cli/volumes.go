package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"volume-mover/internal/cli/cluster"
	"volume-mover/internal/cli/report"
	"volume-mover/internal/drain"
)

func (a *app) volumesCommand() *cobra.Command {
	var node word
	var watch bool
	cmd := &cobra.Command{
		Use:     "volumes",
		Aliases: []string{"volume", "vols"},
		Short:   "Show which claims are tied to which node, and whether they can move",
		Long: "Show each claim's node, size, workload and old copies, and what would stop it\n" +
			"from leaving its node. Sizes are measured in the background, so one that takes\n" +
			"long is there the next time.",
		Example: "  mover-ctl volumes -A\n  mover-ctl volumes --node node-1 -o wide",
		Args:    cobra.NoArgs,
		RunE: a.run(func(cmd *cobra.Command, _ []string) error {
			return a.volumes(cmd.Context(), string(node), watch)
		}),
	}
	a.addAllNamespaces(cmd, "show the claims of all namespaces")
	cmd.Flags().Var(&node, "node", "show what is on this `NODE`, in all namespaces unless -n names one")
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, watchListHelp)
	a.completeFlags(cmd, nodes, "node")
	return cmd
}

func (a *app) volumes(ctx context.Context, node string, watch bool) (err error) {
	if node != "" {
		if node, err = nodeName(node); err != nil {
			return err
		}
	}
	c, err := a.connect()
	if err != nil {
		return err
	}
	namespace := string(c.Scope)
	if node == "" {
		if namespace, err = a.namespace(); err != nil {
			return err
		}
	}
	list := listing[drain.Entry]{
		fetch: func(ctx context.Context) ([]drain.Entry, error) { return c.Inventory(ctx, namespace, node) },
		identify: func(e drain.Entry) (string, string) {
			return e.Namespace + "/" + e.Claim, fmt.Sprintln(e.Node, e.State, e.Reason, e.MeasuredAt, e.OldCopies)
		},
		print: func(entries []drain.Entry, first bool) error {
			forPeople := report.Volumes(entries, namespace == "", report.Layout{Wide: a.wide(), Headless: !first})
			if len(entries) == 0 {
				forPeople = noClaims(cluster.Scope(namespace), node)
			}
			return show(a, append([]drain.Entry{}, entries...), forPeople)
		},
	}
	return list.run(ctx, watch)
}

func noClaims(scope cluster.Scope, node string) string {
	switch {
	case node != "":
		return fmt.Sprintf("No claim of %s has anything on %s.\n", scope, node)
	case scope != "":
		return fmt.Sprintf("There are no claims in %s. For all namespaces, add -A.\n", scope)
	}
	return "There are no claims.\n"
}
