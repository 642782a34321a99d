package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"volume-mover/internal/api"
	"volume-mover/internal/drain"
	"volume-mover/internal/exit"
	"volume-mover/internal/problem"
)

type moveOptions struct {
	startOptions
	selectFlags
	sequenceFlags
}

func (a *app) moveCommand() *cobra.Command {
	var o moveOptions
	cmd := &cobra.Command{
		Use:   "move CLAIM | NS/CLAIM | sts/NAME | deploy/NAME | pod/NAME... | -l SELECTOR | --all",
		Short: "Move one claim, or many: those of a workload, a selector, a class or a node",
		Long: "For one claim this is `transfer start`. Many are copied side by side, and cut\n" +
			"over in turn: one replica of a workload at a time, each ready before the next.\n" +
			"That runs in the cluster, as a MoveSet: Ctrl-C leaves it running, and the same\n" +
			"command attaches to it again, as does --name alone.\n\n" +
			"--from-node picks the claims on that node. Without --to-node, each then goes\n" +
			"to a node with room.",
		Example: "  mover-ctl move data-pg-0 --to-node node-2\n" +
			"  mover-ctl move sts/pg --storage-class fast --size 20Gi\n" +
			"  mover-ctl move --from-node node-1 -A --cutover-window 'Sat 02:00-04:00 UTC'",
		ValidArgsFunction: a.complete(a.claims, true),
		RunE: a.run(func(cmd *cobra.Command, args []string) error {
			return a.moveMany(cmd.Context(), args, o)
		}),
	}
	a.addSelectFlags(cmd, &o.selectFlags)
	a.addStartFlags(cmd, &o.startOptions)
	// To `transfer start`, empty text is no value. Here it would widen the selection.
	for name, value := range map[string]*string{
		"from-node": &o.place.fromNode, "to-node": &o.place.toNode, "storage-class": &o.place.class,
	} {
		cmd.Flags().Lookup(name).Value = (*word)(value)
	}
	o.addSequenceFlags(cmd, "undo the moves that are not committed")
	return cmd
}

// paired reports whether the flags name another claim, namespace or cluster.
func (a *app) paired(o moveOptions) bool {
	return o.pair.toName != "" || o.pair.toNamespace != "" || a.abroad.given()
}

// isOneMove reports whether a command says all that `transfer start` needs of one claim.
func (a *app) isOneMove(set *api.MoveSet, o moveOptions) bool {
	spec := set.Spec
	oneClaim := len(spec.Select.Names) == 1 && strings.HasPrefix(spec.Select.Names[0], "pvc/") && !o.given()
	choosesTarget := spec.Select.FromNode != "" && len(spec.TargetNodes) == 0 && spec.To == api.Storage{}
	return oneClaim && (a.paired(o) || !choosesTarget)
}

func (a *app) describeSet(args []string, o moveOptions) (*api.MoveSet, error) {
	if err := checkName(o.name); err != nil {
		return nil, err
	}
	var place api.VolumeMoveSpec
	if err := o.place.fill(&place); err != nil {
		return nil, err
	}
	var targets []string
	if place.TargetNode != "" {
		targets = []string{place.TargetNode}
	}
	pacing, err := o.pacing(o.method(), targets)
	if err != nil {
		return nil, err
	}
	set := &api.MoveSet{Spec: api.MoveSetSpec{To: place.To, Pacing: pacing}}
	set.Name = o.name
	set.Spec.Select, err = a.selection(args, o.selectFlags, place.SourceNode)
	return set, err
}

func checkSet(set *api.MoveSet, o moveOptions) error {
	spec := set.Spec
	switch {
	case o.pair.replace:
		return exit.Usage("--replace needs --to-namespace, or the --to-context of another cluster")
	case o.overwrite:
		return exit.Usage("--overwrite is for one claim at a time")
	case len(spec.TargetNodes) == 0 && spec.Select.FromNode == "" && spec.To == api.Storage{}:
		return exit.Usage("say what is to change, with --to-node, --from-node, --storage-class or --size")
	case len(spec.TargetNodes) == 1 && spec.TargetNodes[0] == spec.Select.FromNode && spec.To == api.Storage{}:
		return exit.Usage("--from-node and --to-node are the same")
	}
	return o.pair.route.check(false)
}

func (a *app) moveMany(ctx context.Context, args []string, o moveOptions) error {
	if len(args) == 0 && !o.given() && o.place == (placeFlags{}) && o.name != "" && !o.dryRun {
		return a.attachByName(ctx, o)
	}
	wanted, err := a.describeSet(args, o)
	switch {
	case err != nil:
		return err
	case (a.isOneMove(wanted, o) || a.paired(o)) && o.steers():
		return exit.Usage("these are single moves; steer each with `mover-ctl transfer pause`, `resume` or `cancel`")
	case a.isOneMove(wanted, o):
		return a.start(ctx, args, o.startOptions)
	case wanted.Spec.To.Volume != "" || wanted.Spec.To.Path != "":
		return exit.Usage("--to-volume and --to-path are for one claim")
	case a.paired(o):
		return a.startInTurn(ctx, wanted, o)
	}
	if err := checkSet(wanted, o); err != nil {
		return err
	}
	c, err := a.connect()
	if err != nil {
		return err
	}
	if o.dryRun {
		return a.rehearseSet(ctx, c, wanted)
	}
	set, err := c.SetUnderWay(ctx, wanted)
	switch {
	case err != nil:
		return err
	case set == nil && o.steers():
		return problem.New(problem.MoveNotFound, problem.Object{}, "no such move is under way").
			WithRemedy("see `kubectl get movesets`, and give only its --name")
	case set == nil:
		return a.startSet(ctx, c, wanted, o)
	}
	return a.attachToSet(ctx, c, set, o)
}

// startInTurn is for pairs, which only this command can make. So it does not go on without it.
func (a *app) startInTurn(ctx context.Context, wanted *api.MoveSet, o moveOptions) error {
	if o.detach || o.name != "" || o.pair.toName != "" || o.parallel > 1 {
		return exit.Usage("many claims go to another namespace or cluster one pod's at a time, " +
			"so with none of --detach, --name, --to-name and --parallel")
	}
	c, err := a.connect()
	if err != nil {
		return err
	}
	wanted.Spec.TargetNodes = nil // they may be of the other cluster
	known, err := c.Facts(ctx)
	if err != nil {
		return err
	}
	selected, invalid := drain.SelectLeaving(known, wanted)
	if invalid != nil {
		return invalid
	}
	if selected.Empty() {
		return a.showNothingSelected(wanted)
	}
	for _, g := range selected.Groups() {
		var claims []string
		for _, claim := range g.Claims {
			claims = append(claims, g.Namespace+"/pvc/"+claim)
		}
		if err := a.start(ctx, claims, o.startOptions); err != nil {
			return err
		}
	}
	return nil
}
