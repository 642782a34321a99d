package cli

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"volume-mover/internal/api"
	"volume-mover/internal/cli/cluster"
	"volume-mover/internal/cli/report"
	"volume-mover/internal/exit"
	"volume-mover/internal/problem"
)

type drainOptions struct {
	runFlags
	sequenceFlags
	targets, hostPaths []string
}

func (a *app) drainCommand() *cobra.Command {
	var o drainOptions
	cmd := &cobra.Command{
		Use:   "drain NODE",
		Short: "Move every local volume off a node",
		Long: "Cordon a node and move its volumes, those that share pods together, to nodes\n" +
			"that have room and can run the pods. The drain runs in the cluster: Ctrl-C\n" +
			"leaves it running, and the same command attaches to it again.\n\n" +
			"With -n, only that namespace's claims move. The exit status is 0 only if no live\n" +
			"data of any namespace is left on the node.",
		Example: "  mover-ctl drain node-1 --dry-run\n" +
			"  mover-ctl drain node-1 --to-node node-2 --bwlimit 400Mbit",
		Args:              needs("NODE"),
		ValidArgsFunction: a.complete(nodes, false),
		RunE: a.run(func(cmd *cobra.Command, args []string) error {
			return a.drain(cmd.Context(), args[0], o)
		}),
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringSliceVar(&o.targets, "to-node", nil, "a `NODE` to choose from (repeatable; default: all)")
	flags.StringArrayVar(&o.hostPaths, "ignore-host-path", nil,
		"a host `DIR` that holds nothing that is still needed (repeatable)")
	o.addTo(flags)
	o.addSequenceFlags(cmd, "undo the moves that are not committed, and the cordon")
	a.addAllNamespaces(cmd, "move the claims of all namespaces, as it does without -n")
	a.completeFlags(cmd, nodes, "to-node")
	return cmd
}

func (o drainOptions) describe(arg string) (d *api.NodeDrain, err error) {
	d = &api.NodeDrain{}
	d.Spec.Pacing, err = o.pacing(o.method(), o.targets)
	if err != nil {
		return nil, err
	}
	d.Name, err = nodeName(arg)
	if err != nil {
		return nil, err
	}
	for _, dir := range o.hostPaths {
		if !path.IsAbs(dir) {
			return nil, exit.Usage("--ignore-host-path %q is not an absolute path", dir)
		}
		d.Spec.IgnoreHostPaths = append(d.Spec.IgnoreHostPaths, path.Clean(strings.TrimRight(dir, "\r\n")))
	}
	if slices.Contains(d.Spec.TargetNodes, d.Name) {
		return nil, exit.Usage("%s cannot be drained to itself", d.Name)
	}
	return d, nil
}

func (a *app) drain(ctx context.Context, arg string, o drainOptions) error {
	wanted, err := o.describe(arg)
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
	wanted.Spec.Namespace = string(c.Scope)
	if o.dryRun {
		return a.rehearseDrain(ctx, c, wanted)
	}
	d, err := orderDrain(ctx, c, wanted, o)
	if err != nil {
		return err
	}
	if o.pause {
		return show(a, report.SummariseDrain(d), "Paused. To carry on:\n  "+report.DrainCommand(d)+" --resume\n")
	}
	if o.detach {
		hint := "The drain goes on in the cluster. To watch it:\n  " + report.DrainCommand(d) + "\n"
		return show(a, report.SummariseDrain(d), hint)
	}
	d, err = followDrain(ctx, c, d)
	if err != nil {
		return err
	}
	return a.showDrain(ctx, c, d, o.cancel)
}

func orderDrain(ctx context.Context, c *cluster.Client, wanted *api.NodeDrain, o drainOptions) (*api.NodeDrain, error) {
	if !o.steers() {
		d, attached, err := c.StartDrain(ctx, wanted)
		if !attached {
			return d, err
		}
		remarkAttached("the drain of " + d.Name)
		if o.window == "" {
			return d, nil
		}
	}
	return c.SignalDrain(ctx, wanted.Name, o.signal(o.window))
}

func followDrain(ctx context.Context, c *cluster.Client, d *api.NodeDrain) (*api.NodeDrain, error) {
	return sequenceWatch[*api.NodeDrain]{
		next:      c.PollDrain(d),
		standing:  func(d *api.NodeDrain) *api.Standing { return &d.Status.Standing },
		plan:      report.DrainPlan,
		cancelled: func(d *api.NodeDrain) bool { return d.Spec.Cancel },
		interrupted: problem.New(problem.Detached, problem.Drain(d.Name), "detached, and the drain goes on").
			WithRemedy("attach with `%s`, or add --cancel to stop it", report.DrainCommand(d)),
	}.follow(ctx, d)
}

// showDrain prints a drain that has ended. One that was cancelled is a failure, unless this command did it.
func (a *app) showDrain(ctx context.Context, c *cluster.Client, d *api.NodeDrain, cancelling bool) error {
	result := report.SummariseDrain(d)
	outcome := report.DrainOutcome(d)
	switch {
	case d.Status.Phase == api.Succeeded:
		moves, err := c.OldCopiesOn(ctx, d.Name)
		return show(a, result, outcome+report.AfterDrain(d, len(moves) > 0 || err != nil))
	case d.Status.Phase == api.Cancelled && cancelling:
		return show(a, result, outcome+report.DrainCancelled(d))
	}
	return errors.Join(report.DrainFailure(d), show(a, result, outcome))
}

func (a *app) rehearseDrain(ctx context.Context, c *cluster.Client, d *api.NodeDrain) error {
	if err := c.PlanDrain(ctx, d); err != nil {
		return err
	}
	result := report.SummariseDrain(d)
	left := wouldLeaveData(d)
	if left != nil {
		result.Reason = left.Reason
	}
	return errors.Join(left.Err(), show(a, result, report.DrainPlan(d)+"Nothing has been changed.\n"))
}

func wouldLeaveData(d *api.NodeDrain) *problem.Problem {
	live := slices.ContainsFunc(d.Status.Remains, func(remain api.Remain) bool {
		return remain.Live && remain.Reason != problem.KeptCopying
	})
	if !anyBlocked(d.Status.Groups) && !live {
		return nil
	}
	return problem.New(problem.WouldLeaveData, problem.Node(d.Name), "live data would be left on %s", d.Name)
}
