package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"volume-mover/internal/api"
	"volume-mover/internal/exit"
	"volume-mover/internal/preflight"
)

type startOptions struct {
	name, node      string
	cutover, verify choice
	maxDowntime     time.Duration
	bwlimit         rate
	devices, detach bool
}

func (a *app) startCommand() *cobra.Command {
	o := startOptions{
		cutover: choice{api.CutoverAuto, []string{api.CutoverAuto, api.CutoverManual}},
		verify:  choice{api.VerifyChanged, []string{api.VerifyChanged, api.VerifyFull}},
	}
	cmd := &cobra.Command{
		Use:   "start PVC... --to-node NODE",
		Short: "Move claims, and the pods that use them, to another node",
		Long: "Copy the claims' data while the workload runs, then restart its pods on the new\n" +
			"node. The move runs in the cluster: Ctrl-C leaves it running, and the same\n" +
			"command attaches to it again. The old copy stays until `transfer cleanup`.",
		Example: "  mover-ctl transfer start data-pg-0 --to-node node-2",
		RunE:    exit.Run(func(cmd *cobra.Command, args []string) error { return a.start(cmd.Context(), args, o) }),
	}
	flags := cmd.Flags()
	flags.StringVar(&o.node, "to-node", "", "`NODE` to move to")
	flags.StringVar(&o.name, "name", "", "`NAME` of the move (default: PVC-to-NODE)")
	flags.Var(&o.cutover, "cutover", "manual waits for the cutover command")
	flags.DurationVar(&o.maxDowntime, "max-downtime", 5*time.Minute, "give up a cutover that takes longer, and go back to the source")
	flags.Var(&o.verify, "verify", "full reads both copies whole, during the downtime")
	flags.Var(&o.bwlimit, "bwlimit", bwlimitHelp)
	flags.BoolVar(&o.devices, "devices", false, devicesHelp)
	flags.BoolVar(&o.detach, "detach", false, "return once the move has started")
	return cmd
}

func checkMaxDowntime(limit time.Duration) error {
	if limit < time.Second {
		return exit.Usage("--max-downtime must be 1s or more")
	}
	return nil
}

func (a *app) describeMove(args []string, o startOptions) (*api.VolumeMove, error) {
	switch {
	case len(args) == 0:
		return nil, exit.Usage("name the claim to move")
	case o.node == "":
		return nil, exit.Usage("give the node to move to, with --to-node")
	case o.name != "" && (len(validation.IsDNS1123Subdomain(o.name)) > 0 || len(o.name) > validation.LabelValueMaxLength):
		return nil, exit.Usage("--name takes up to 63 lower-case letters, digits and dashes")
	}
	spec := api.VolumeMoveSpec{Cutover: o.cutover.value, Verify: o.verify.value, MaxDowntime: metav1.Duration{Duration: o.maxDowntime}, Devices: o.devices}
	err := checkMaxDowntime(o.maxDowntime)
	if err != nil {
		return nil, err
	}
	if spec.TargetNode, err = objectName(o.node, "node", "no"); err != nil {
		return nil, err
	}
	for _, arg := range args {
		claim, err := objectName(arg, "pvc", "persistentvolumeclaim")
		if err != nil {
			return nil, err
		}
		spec.Claims = append(spec.Claims, claim)
	}
	spec.Claims = slices.Compact(slices.Sorted(slices.Values(spec.Claims)))
	if o.bwlimit > 0 {
		spec.BandwidthLimit = resource.NewQuantity(int64(o.bwlimit), resource.BinarySI)
	}
	if spec.Namespace, _, err = a.kubeFlags.ToRawKubeConfigLoader().Namespace(); err != nil {
		return nil, err
	}
	spec.Namespace = strings.TrimSpace(spec.Namespace)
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
		return show(a, result, fmt.Sprintf("%s is already on %s. Nothing to do.\n", claimsOf(wanted), wanted.Spec.TargetNode))
	case o.detach:
		return show(a, summarise(move), fmt.Sprintf("Started %s. To watch it:\n  mover-ctl transfer status %[1]s --watch\n", move.Name))
	}
	return a.watch(ctx, c, move, ended)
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
		taken[move.Name] = true
		if move.Status.Phase.Ended() || move.Spec.Namespace != wanted.Spec.Namespace || move.Spec.TargetNode != wanted.Spec.TargetNode ||
			!slices.Equal(slices.Sorted(slices.Values(move.Spec.Claims)), wanted.Spec.Claims) || cmp.Or(wanted.Name, move.Name) != move.Name {
			continue
		}
		remark("Attached to %s, which keeps the options that it was started with.", move.Name)
		return move, nil
	}
	plan, err := preflight.Run(ctx, c.core, c.mover, wanted)
	if err != nil || len(plan.Volumes) == 0 {
		return nil, err
	}
	if taken[wanted.Name] {
		return nil, fmt.Errorf("there is already another move named %s; choose another --name", wanted.Name)
	}
	move := wanted.DeepCopy()
	move.Name = cmp.Or(move.Name, freeName(move.Spec, taken))
	if move, err = c.mover.Moves.Create(ctx, move, metav1.CreateOptions{}); err != nil {
		return nil, err
	}
	remark("Moving %s from %s to %s, as %s.", claimsOf(move), plan.SourceNode, move.Spec.TargetNode, move.Name)
	return move, nil
}

func freeName(spec api.VolumeMoveSpec, taken map[string]bool) string {
	base := strings.TrimRight(fmt.Sprintf("%.56s", strings.ReplaceAll(spec.Claims[0]+"-to-"+spec.TargetNode, ".", "-")), "-")
	name := base
	for n := 2; taken[name]; n++ {
		name = fmt.Sprintf("%s-%d", base, n)
	}
	return name
}
