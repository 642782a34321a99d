package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"volume-mover/internal/api"
	"volume-mover/internal/exit"
)

type startOptions struct {
	name  string
	place placeFlags
	runFlags
}

func (a *app) startCommand() *cobra.Command {
	var o startOptions
	cmd := &cobra.Command{
		Use:   "start PVC... --to-node NODE",
		Short: "Move claims to another node, class or size",
		Long: "Copy the claims' data while the workload runs, then restart its pods on the new\n" +
			"volumes. The move runs in the cluster: Ctrl-C leaves it running, and the same\n" +
			"command attaches to it again. The old copy stays until `transfer cleanup`.",
		Example: "  mover-ctl transfer start data-pg-0 --to-node node-2\n" +
			"  mover-ctl transfer start data --storage-class fast --size 20Gi --dry-run",
		ValidArgsFunction: a.complete(a.claims, true),
		RunE:              exit.Run(func(cmd *cobra.Command, args []string) error { return a.start(cmd.Context(), args, o) }),
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	o.place.addTo(flags)
	flags.StringVar(&o.name, "name", "", "`NAME` of the move (default: PVC-to-NODE)")
	o.addTo(flags)
	a.completeFlags(cmd, nodes, "to-node", "from-node")
	a.completeFlags(cmd, classes, "storage-class")
	return cmd
}

func (a *app) describeMove(args []string, o startOptions) (move *api.VolumeMove, err error) {
	switch {
	case len(args) == 0:
		return nil, exit.Usage("name the claim to move")
	case o.name != "" && (len(validation.IsDNS1123Subdomain(o.name)) > 0 || len(o.name) > validation.LabelValueMaxLength):
		return nil, exit.Usage("--name takes up to 63 lower-case letters, digits and dashes")
	}
	spec := api.VolumeMoveSpec{Method: o.method()}
	for _, arg := range args {
		claim, err := objectName(arg, "pvc", "persistentvolumeclaim")
		if err != nil {
			return nil, err
		}
		spec.Claims = append(spec.Claims, claim)
	}
	spec.Claims = slices.Compact(slices.Sorted(slices.Values(spec.Claims)))
	if err := o.place.fill(&spec); err != nil {
		return nil, err
	}
	if spec.Namespace, err = a.namespace(); err != nil {
		return nil, err
	}
	return &api.VolumeMove{ObjectMeta: metav1.ObjectMeta{Name: o.name}, Spec: spec}, nil
}

func (a *app) start(ctx context.Context, args []string, o startOptions) error {
	wanted, err := a.describeMove(args, o)
	if err != nil {
		return err
	}
	c, err := a.connect()
	if err != nil {
		return err
	}
	return a.launch(ctx, c, wanted, o.runFlags)
}

func nothingToDo(move *api.VolumeMove) string {
	if move.Spec.To != (api.Storage{}) {
		return fmt.Sprintf("%s is already on %s, with that storage. Nothing to do.\n", claimsOf(move), move.Spec.TargetNode)
	}
	return fmt.Sprintf("%s is already on %s. Nothing to do.\n", claimsOf(move), move.Spec.TargetNode)
}

func (a *app) dryRun(ctx context.Context, c *cluster, wanted *api.VolumeMove) error {
	if _, err := c.moves(ctx); err != nil {
		return err
	}
	plan, err := c.plan(ctx, wanted)
	if err != nil {
		return explain(err)
	}
	forPeople := plan.String()
	if len(plan.Volumes)+len(plan.Problems) == 0 {
		forPeople = nothingToDo(wanted)
	}
	return errors.Join(plan.refusal(), show(a, plan, forPeople))
}

// launch starts a move, or attaches to it, and follows it to its end.
func (a *app) launch(ctx context.Context, c *cluster, wanted *api.VolumeMove, o runFlags) error {
	if o.dryRun {
		return a.dryRun(ctx, c, wanted)
	}
	move, err := c.attachOrCreate(ctx, wanted)
	if apierrors.IsAlreadyExists(err) { // the same command, run at the same moment
		move, err = c.attachOrCreate(ctx, wanted)
	}
	switch {
	case err != nil:
		return explain(err)
	case move == nil:
		result := summarise(wanted)
		result.Phase, result.Message = api.Succeeded, "already on "+wanted.Spec.TargetNode
		return show(a, result, nothingToDo(wanted))
	case o.detach:
		return show(a, summarise(move), "Started "+move.Name+howToWatch(move))
	}
	return a.watch(ctx, c, move, ended)
}

func howToWatch(move *api.VolumeMove) string {
	return ". To watch it:\n  mover-ctl transfer status " + move.Name + " --watch\n"
}

// sameMove reports whether a command asks for a move that exists.
func sameMove(wanted, move *api.VolumeMove) bool {
	return cmp.Or(wanted.Name, move.Name) == move.Name && wanted.Spec.Namespace == move.Spec.Namespace && wanted.Spec.To == move.Spec.To &&
		wanted.Spec.Reverts == move.Spec.Reverts && wanted.Spec.DiscardNewWrites == move.Spec.DiscardNewWrites &&
		cmp.Or(wanted.Spec.TargetNode, move.Spec.TargetNode) == move.Spec.TargetNode &&
		slices.Equal(wanted.Spec.Claims, slices.Sorted(slices.Values(move.Spec.Claims)))
}

// attachOrCreate returns nil if there is nothing to move.
func (c *cluster) attachOrCreate(ctx context.Context, wanted *api.VolumeMove) (*api.VolumeMove, error) {
	moves, err := c.moves(ctx)
	if err != nil {
		return nil, err
	}
	taken := map[string]bool{}
	for i := range moves {
		move := &moves[i]
		if taken[move.Name] = true; !ended(move) && sameMove(wanted, move) {
			remark("Attached to %s, which keeps the options that it was started with.", move.Name)
			return move, nil
		}
	}
	plan, err := c.plan(ctx, wanted)
	if err := cmp.Or(err, plan.refusal()); err != nil || len(plan.Volumes) == 0 {
		return nil, err
	}
	if taken[wanted.Name] {
		return nil, fmt.Errorf("there is already another move named %s; choose another --name", wanted.Name)
	}
	move := wanted.DeepCopy()
	move.Name = cmp.Or(move.Name, api.MoveName(move.Spec, taken))
	if move, err = c.mover.Moves.Create(ctx, move, metav1.CreateOptions{}); err != nil {
		return nil, err
	}
	remark("Moving %s %s, as %s.", claimsOf(move), route(plan.SourceNode, move.Spec.TargetNode), move.Name)
	plan.remarkOn()
	return move, nil
}
