package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"volume-mover/internal/api"
	"volume-mover/internal/cli/cluster"
	"volume-mover/internal/cli/pair"
	"volume-mover/internal/cli/report"
	"volume-mover/internal/exit"
)

type startOptions struct {
	name      string
	place     placeFlags
	pair      pairFlags
	overwrite bool
	runFlags
}

func (a *app) startCommand() *cobra.Command {
	var o startOptions
	cmd := &cobra.Command{
		Use:   "start PVC... [--to-node NODE]",
		Short: "Move claims to another node, class, size, name, namespace or cluster",
		Long: "Copy the claims' data while the workload runs, then restart its pods on the new\n" +
			"volumes. The move runs in the cluster: Ctrl-C leaves it running, and the same\n" +
			"command attaches to it again. The old copy stays until `transfer cleanup`.",
		Example: "  mover-ctl transfer start data-pg-0 --to-node node-2\n" +
			"  mover-ctl transfer start data --storage-class fast --size 20Gi --dry-run\n" +
			"  mover-ctl transfer start data-pg-0 --to-context tokyo",
		ValidArgsFunction: a.complete(a.claims, true),
		RunE: a.run(func(cmd *cobra.Command, args []string) error {
			return a.start(cmd.Context(), args, o)
		}),
	}
	a.addStartFlags(cmd, &o)
	return cmd
}

func (a *app) cloneCommand() *cobra.Command {
	o := startOptions{pair: pairFlags{clone: true}}
	cmd := &cobra.Command{
		Use:   "clone PVC...",
		Short: "Copy claims to new ones, of another name, namespace or cluster",
		Long: "Copy the claims' data while the workload runs, stop it for a final pass, and\n" +
			"start it again where it was. So the clone is of one instant. With --live nothing\n" +
			"is stopped, and it is not.",
		Example: "  mover-ctl transfer clone data-pg-0 --to-namespace staging\n" +
			"  mover-ctl transfer clone uploads --to-name uploads-copy --live",
		ValidArgsFunction: a.complete(a.claims, true),
		RunE: a.run(func(cmd *cobra.Command, args []string) error {
			return a.start(cmd.Context(), args, o)
		}),
	}
	cmd.Flags().BoolVar(&o.pair.live, "live", false, "stop nothing; the clone is then not of one instant")
	a.addStartFlags(cmd, &o)
	return cmd
}

func (a *app) addStartFlags(cmd *cobra.Command, o *startOptions) {
	flags := cmd.Flags()
	flags.SortFlags = false
	o.place.addTo(flags)
	flags.BoolVar(&o.overwrite, "overwrite", false, "write over a block device that is not blank, whose data is lost")
	o.pair.addTo(cmd)
	a.addAbroadFlags(cmd)
	o.pair.route.addTo(cmd)
	flags.StringVar(&o.name, "name", "", "`NAME` of the move (default: made from the claim and where it goes)")
	o.addTo(flags)
	a.completeFlags(cmd, nodes, "to-node", "from-node")
	a.completeFlags(cmd, classes, "storage-class")
	a.completeFlags(cmd, namespaces, "to-namespace")
}

func checkName(name string) error {
	if name != "" && (len(validation.IsDNS1123Subdomain(name)) > 0 || len(name) > validation.LabelValueMaxLength) {
		return exit.Usage("--name takes up to 63 lower-case letters, digits and dashes")
	}
	return nil
}

func (a *app) describeMove(args []string, o startOptions) (move *api.VolumeMove, err error) {
	if len(args) == 0 {
		return nil, exit.Usage("name the claim to move")
	}
	if err := checkName(o.name); err != nil {
		return nil, err
	}
	spec := api.VolumeMoveSpec{Method: o.method()}
	var namespaces []string
	for _, arg := range args {
		namespace, claim, err := claimName(arg)
		if err != nil {
			return nil, err
		}
		namespaces = append(namespaces, namespace)
		spec.Claims = append(spec.Claims, claim)
	}
	spec.Claims = slices.Compact(slices.Sorted(slices.Values(spec.Claims)))
	if err := o.place.fill(&spec); err != nil {
		return nil, err
	}
	spec.Namespace, err = a.namespaceOf(namespaces...)
	if err != nil {
		return nil, err
	}
	return &api.VolumeMove{ObjectMeta: metav1.ObjectMeta{Name: o.name}, Spec: spec}, nil
}

func (a *app) start(ctx context.Context, args []string, o startOptions) error {
	wanted, err := a.describeMove(args, o)
	if err != nil {
		return err
	}
	request, err := o.pair.request(wanted)
	if err != nil {
		return err
	}
	if err := o.checkDestination(request, a.abroad.given()); err != nil {
		return err
	}
	c, err := a.connect()
	if err != nil {
		return err
	}
	other, err := a.otherCluster(ctx, c)
	if err != nil {
		return err
	}
	if err := o.checkDestination(request, other != nil); err != nil {
		return err
	}
	if other != nil || request.Renames() {
		request.Overwrite = o.overwrite
		return a.startPair(ctx, pair.Forward(c, other, request), request, o)
	}
	if err := o.agreeToOverwrite(ctx, c, wanted); err != nil {
		return err
	}
	return a.launch(ctx, c, wanted, o.runFlags)
}

func (a *app) dryRun(ctx context.Context, c *cluster.Client, wanted *api.VolumeMove) error {
	plan, err := c.Plan(ctx, wanted)
	if err != nil {
		return err
	}
	forPeople := report.Plan(plan)
	if len(plan.Volumes)+len(plan.Refusals) == 0 {
		forPeople = report.NothingToDo(wanted)
	}
	return errors.Join(plan.Refusals.Err(), show(a, plan, forPeople))
}

// launch starts a move, or attaches to it, and follows it to its end.
func (a *app) launch(ctx context.Context, c *cluster.Client, wanted *api.VolumeMove, o runFlags) error {
	if o.dryRun {
		return a.dryRun(ctx, c, wanted)
	}
	launch, err := c.Launch(ctx, wanted)
	if err != nil {
		return err
	}
	if launch.Move == nil {
		result := report.Summarise(wanted)
		result.Phase = api.Succeeded
		result.Message = "already on " + wanted.Spec.TargetNode
		return show(a, result, report.NothingToDo(wanted))
	}
	return a.followLaunch(ctx, c, launch, o)
}

func (a *app) followLaunch(ctx context.Context, c *cluster.Client, launch cluster.Launch, o runFlags) error {
	move := launch.Move
	for _, line := range report.Launch(launch) {
		remark("%s", line)
	}
	if o.detach {
		return show(a, report.Summarise(move), "Started "+move.Name+report.HowToWatch(move, c.AbroadFlags))
	}
	return a.watch(ctx, c, move, endedOrRefused)
}
