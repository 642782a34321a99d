package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"volume-mover/internal/api"
	"volume-mover/internal/cli/cluster"
	"volume-mover/internal/cli/pair"
	"volume-mover/internal/cli/report"
	"volume-mover/internal/exit"
	"volume-mover/internal/problem"
)

// longestPairName leaves room for the suffix of the receiver.
const longestPairName = 60

// pairFlags are those of a move to another name, namespace or cluster.
type pairFlags struct {
	toName, toNamespace       word
	route                     pathFlags
	replace, yes, clone, live bool
}

func (o *pairFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Var(&o.toName, "to-name", "`NAME` of the new claim")
	flags.Var(&o.toNamespace, "to-namespace", "`NAMESPACE` of the new claims")
	flags.BoolVar(&o.replace, "replace", false, "if the new claim exists, put its data aside, and restart its pods")
	flags.BoolVarP(&o.yes, "yes", "y", false, "with --replace or --overwrite, "+yesHelp)
}

func (o *pairFlags) request(move *api.VolumeMove) (r pair.Request, err error) {
	r = pair.Request{
		Move: move, ToNamespace: move.Spec.Namespace,
		Replace: o.replace, Clone: o.clone, Live: o.live, Path: o.route.path(),
	}
	if o.toName != "" {
		if r.ToName, err = objectName(string(o.toName), "pvc", "persistentvolumeclaim"); err != nil {
			return r, err
		}
	}
	if o.toNamespace != "" {
		if r.ToNamespace, err = objectName(string(o.toNamespace), "namespace", "ns"); err != nil {
			return r, err
		}
	}
	switch {
	case o.toNamespace != "" && len(validation.IsDNS1123Label(r.ToNamespace)) > 0:
		return r, exit.Usage("%q is not the name of a namespace", r.ToNamespace)
	case r.ToName != "" && len(move.Spec.Claims) > 1:
		return r, exit.Usage("--to-name is for one claim")
	case o.live && move.Spec.Verify == api.VerifyFull:
		return r, exit.Usage("--verify full needs a source that stays still, so it does not go with --live")
	}
	return r, nil
}

// checkDestination refuses flags that say of no other place, or that are not for the kind of place that they name.
func (o *startOptions) checkDestination(r pair.Request, otherCluster bool) error {
	spec := r.Move.Spec
	paired := otherCluster || r.Renames()
	const orElsewhere = "--to-name, --to-namespace or the --to-context of another cluster"
	switch {
	case !paired && r.Clone:
		return exit.Usage("say where the clone goes, with " + orElsewhere)
	case !paired && r.Replace:
		return exit.Usage("--replace needs " + orElsewhere)
	case !paired && spec.TargetNode == "" && spec.To == api.Storage{}:
		return exit.Usage("give the node to move to, with --to-node, or else " + orElsewhere)
	case paired && len(r.Move.Name) > longestPairName:
		return exit.Usage("--name takes up to %d characters here, since a second move is named after it",
			longestPairName)
	}
	return o.pair.route.check(otherCluster)
}

// otherCluster is the one that the flags name, or nil if there is none or it is this one.
func (a *app) otherCluster(ctx context.Context, c *cluster.Client) (*cluster.Client, error) {
	if !a.abroad.given() {
		return nil, nil
	}
	other, err := c.Abroad("")
	if err != nil {
		return nil, err
	}
	if same, err := pair.SameCluster(ctx, c, other); same || err != nil {
		return nil, err
	}
	return other, nil
}

func (a *app) startPair(ctx context.Context, d *pair.Draft, r pair.Request, o startOptions) error {
	if attached, err := a.attach(ctx, d, o.runFlags); attached || err != nil {
		return err
	}
	if err := d.Describe(ctx, r); err != nil {
		return err
	}
	return a.launchPair(ctx, d, o.runFlags, o.pair.yes)
}

func (a *app) revertPair(ctx context.Context, sent pair.Half, r pair.Revert, o runFlags) error {
	d, err := pair.Back(sent, r)
	if err != nil {
		return err
	}
	if !r.Gone {
		if attached, err := a.attach(ctx, d, o); attached || err != nil {
			return err
		}
	}
	alone, err := d.DescribeBack(ctx, sent, r)
	switch {
	case err != nil:
		return err
	case alone:
		return a.launch(ctx, sent.Client, d.Receiver.Move, o)
	}
	return a.launchPair(ctx, d, o, true)
}

// attach follows the pair that a draft asks for to its end, if that is under way already.
func (a *app) attach(ctx context.Context, d *pair.Draft, o runFlags) (attached bool, err error) {
	if o.dryRun {
		return false, nil
	}
	sender, err := d.UnderWay(ctx)
	if sender == nil {
		return false, err
	}
	if err := d.Reroute(ctx, sender); err != nil {
		return true, err
	}
	return true, a.followLaunch(ctx, d.Sender.Client, cluster.Launch{Move: sender, Attached: true}, o)
}

// launchPair checks a draft, creates it, and follows it to its end.
func (a *app) launchPair(ctx context.Context, d *pair.Draft, o runFlags, yes bool) error {
	if err := d.Check(ctx); err != nil {
		return err
	}
	refused := d.Plan.Refusals.Err()
	if o.dryRun {
		return errors.Join(refused, show(a, d.Plan, report.Plan(d.Plan)))
	}
	if refused != nil {
		return refused
	}
	if replaced := d.Replaced(); len(replaced) > 0 {
		question := "Put aside the data of " + strings.Join(replaced, " and ") + d.Plan.Places.Partners +
			", and restart any pods that use it?"
		if err := confirm(ctx, yes, question); err != nil {
			return err
		}
	}
	if err := confirmOverwrite(ctx, yes, d.Receiver.Move, d.Plan); err != nil {
		return err
	}
	if err := d.Create(ctx); err != nil {
		return err
	}
	return a.followLaunch(ctx, d.Sender.Client, cluster.Launch{Move: d.Sender.Move, Plan: d.Plan}, o)
}

// steer applies a change, or with --other-cluster-gone the one that settles the move without its partner.
func (a *app) steer(ctx context.Context, c *cluster.Client, move *api.VolumeMove, usual, alone cluster.Change) error {
	if !a.abroad.gone {
		return c.Steer(ctx, move, usual)
	}
	if err := (pair.Half{Client: c, Move: move}).CheckGone(ctx); err != nil {
		return err
	}
	return c.Steer(ctx, move, alone)
}

// steerable refuses a receiver, which does as its sender says.
func steerable(move *api.VolumeMove) *problem.Problem {
	if !move.Receives() || move.PartnerGone() {
		return nil
	}
	return wrongPhase(move, "only receives").WithRemedy("name its sender, %s", move.Spec.Partner.Move)
}

func bindAlone(move *api.VolumeMove) *problem.Problem {
	if !move.InDoubt() || move.Spec.Cancel {
		return wrongPhase(move, "has sealed no copy, so there is none to bind").
			WithRemedy("end it with `mover-ctl transfer cancel %s --other-cluster-gone`", move.Name)
	}
	move.Spec.Link.Gone = true
	return nil
}

// cancelAlone also undoes a sender that has committed, but for the claims of which it has heard that they are bound.
func cancelAlone(move *api.VolumeMove) *problem.Problem {
	if move.Status.Talk.Unheard { // it has ended, and only stays to tell
		move.Spec.Link.Gone = true
		return nil
	}
	awaitsBinding := move.Sends() && len(move.Status.Talk.Heard.Bound) < len(move.Status.Volumes)
	if move.Status.CommittedAt != nil && move.Status.Abort == nil && !awaitsBinding {
		return wrongPhase(move, "has moved its claims").
			WithRemedy("go back with `mover-ctl transfer revert %s --discard-new-writes --other-cluster-gone`",
				move.Name)
	}
	move.Spec.Link.Gone = true
	move.Spec.Cancel = true
	return nil
}
