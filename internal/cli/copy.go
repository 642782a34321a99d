package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"volume-mover/internal/api"
	"volume-mover/internal/cli/direct"
	"volume-mover/internal/cli/follow"
	"volume-mover/internal/cli/report"
	"volume-mover/internal/exit"
	"volume-mover/internal/problem"
	"volume-mover/transfer"
)

const endpointHelp = "SRC and DST are local directories, or pvc://NAMESPACE/CLAIM[/DIR] or\n" +
	"node://NODE/dir in the cluster, or mover://HOST:PORT/dir on a mover-agent\n" +
	"that runs without one. Either may be a block device or a block claim, and the\n" +
	"other is then one too, or an image file."

var (
	errCopyGoesOn = problem.New(problem.Detached, problem.Object{}, "the agents carry on").
			WithRemedy("run the same command to watch, or with --cancel to stop")
	errCopyInterrupted = errInterrupted.WithRemedy("run the same command to resume")
	errCopyDetached    = fmt.Errorf("detached: %w", errCopyGoesOn)
	errDetachLocal     = exit.Usage("--detach needs two agents, since this command serves the local directory")
)

type copyOptions struct {
	direct.Options
	keepFree       percent
	detach, cancel bool
}

func (a *app) copyCommand() *cobra.Command {
	var o copyOptions
	o.Order.Mode = transfer.Copy
	o.keepFree = api.DefaultKeepFree
	cmd := &cobra.Command{
		Use:   "copy SRC DST",
		Short: "Make one directory an exact, verified mirror of another",
		Long: "Make DST an exact, verified mirror of SRC. Run it again to resume, or to send\n" +
			"what has changed; that also deletes from DST whatever SRC does not have.\n\n" + endpointHelp +
			"\n\nA DST in the cluster is refused if a pod, or another claim, uses it.",
		Example: "  mover-ctl transfer copy pvc://shop/uploads ./uploads\n" +
			"  mover-ctl transfer copy node://old/var/platform node://new/var/platform\n" +
			"  mover-ctl transfer copy pvc://vms/disk ./disk.img\n" +
			"  mover-ctl transfer copy /srv/db mover://new:7443/srv/db --secret-file secret",
		Args: needs("SRC", "DST"),
		RunE: a.run(func(cmd *cobra.Command, args []string) error { return a.copy(cmd.Context(), args, o) }),
	}
	flags := cmd.Flags()
	flags.StringVar(&o.SecretFile, "secret-file", "", "`FILE` with the agents' secret")
	flags.StringVar(&o.StateDir, "state-dir", "",
		"`DIR` for a local directory's checkpoints (default: the user's cache)")
	flags.Var((*rate)(&o.Order.RateLimit), "bwlimit", bwlimitHelp)
	flags.Var(&o.keepFree, "keep-free", keepFreeHelp)
	flags.BoolVar(&o.Order.Overwrite, "overwrite", false, "replace other data in DST, deleting what SRC does not have")
	flags.BoolVar(&o.Order.Devices, "devices", false, devicesHelp)
	flags.BoolVar(&o.Order.DropACLs, "drop-acls", false, dropACLsHelp)
	flags.BoolVar(&o.Order.AllowOtherSectorSize, otherSectorSizeFlag, false, otherSectorSizeHelp)
	flags.BoolVar(&o.detach, "detach", false, "return once two agents have taken the copy on")
	flags.BoolVar(&o.cancel, "cancel", false, "stop this copy, keeping what has arrived")
	cmd.MarkFlagsMutuallyExclusive("detach", "cancel")
	return cmd
}

func (a *app) copy(ctx context.Context, args []string, o copyOptions) error {
	if inCluster(args) {
		return a.copyInCluster(ctx, args, o)
	}
	p, err := direct.Parse(args[0], args[1])
	if err != nil {
		return err
	}
	if o.detach && p.HasLocalEnd() {
		return errDetachLocal
	}
	defer closePair(p)
	if err := p.Connect(o.Options); err != nil {
		return err
	}
	if o.cancel {
		if err := p.Cancel(ctx); err != nil {
			return err
		}
		return a.showCancelled()
	}
	if err := p.Start(ctx); err != nil {
		return err
	}
	if o.detach {
		return a.showDetached()
	}
	status, err := followPair(ctx, p)
	switch {
	case err != nil && p.HasLocalEnd():
		return errors.Join(errCopyInterrupted, p.Cancel(ctx))
	case err != nil:
		return errCopyDetached
	case status.Result == nil:
		_ = p.Cancel(ctx) // the other end may not have heard; if this fails, it asks and is told
	}
	return a.showOutcome(p.Source(), p.Destination(), o.Order, status)
}

func (a *app) verifyCommand() *cobra.Command {
	o := direct.Options{Order: transfer.Order{Mode: transfer.Compare}}
	cmd := &cobra.Command{
		Use:   "verify SRC DST",
		Short: "Compare two directories, reading both whole",
		Long: "Compare two directories, reading both whole with SHA-256 and trusting no saved\n" +
			"state. The exit status is 3 if they differ.\n\n" + endpointHelp,
		Args: needs("SRC", "DST"),
		RunE: a.run(func(cmd *cobra.Command, args []string) error { return a.verify(cmd.Context(), args, o) }),
	}
	cmd.Flags().StringVar(&o.SecretFile, "secret-file", "", "`FILE` with the agents' secret")
	cmd.Flags().StringVar(&o.StateDir, "state-dir", "",
		"`DIR` for a local directory's temporary state (default: the system's)")
	cmd.Flags().BoolVar(&o.Order.DropACLs, "drop-acls", false, dropACLsHelp)
	return cmd
}

func (a *app) verify(ctx context.Context, args []string, o direct.Options) error {
	if inCluster(args) {
		return a.copyInCluster(ctx, args, copyOptions{Options: o})
	}
	p, err := direct.Parse(args[0], args[1])
	if err != nil {
		return err
	}
	defer closePair(p)
	if err := p.Connect(o); err != nil {
		return err
	}
	return a.compare(ctx, p, o.Order)
}

func (a *app) compare(ctx context.Context, p *direct.Pair, order transfer.Order) error {
	if err := p.Start(ctx); err != nil {
		return err
	}
	status, err := followPair(ctx, p)
	_ = p.Remove(ctx) // what is left behind expires
	if err != nil {
		return err
	}
	return a.showOutcome(p.Source(), p.Destination(), order, status)
}

func closePair(p *direct.Pair) {
	if err := p.Close(); err != nil {
		remark("warning: %v", err)
	}
}

func followPair(ctx context.Context, p *direct.Pair) (transfer.Status, error) {
	next, stop := p.Watch(ctx)
	defer stop()
	return followTransfer(ctx, next, errInterrupted)
}

// followTransfer shows progress until the round ends.
func followTransfer(
	ctx context.Context, next func(context.Context) (transfer.Status, error), interrupted error,
) (transfer.Status, error) {
	work := follow.Work[transfer.Status]{
		Next:        next,
		Ended:       func(s transfer.Status) bool { return s.State.Ended() },
		View:        report.TransferView,
		Interrupted: interrupted,
	}
	return work.Follow(ctx, os.Stderr, transfer.Status{})
}

func (a *app) showCancelled() error {
	return show(a, report.CopyResult{State: transfer.Cancelled}, "The copy is stopped. What has arrived stays.\n")
}

func (a *app) showDetached() error {
	return show(a, report.CopyResult{State: transfer.Copying}, "Started: "+errCopyGoesOn.Error()+".\n")
}

func (a *app) showOutcome(source, destination string, order transfer.Order, status transfer.Status) error {
	result := report.SummariseCopy(status)
	result.OwnersDropped = order.DropOwners
	if status.Result == nil {
		return errors.Join(problem.New(result.Reason, problem.Object{}, "%s", status.Message), show(a, result, ""))
	}
	if status.State != transfer.Different {
		return show(a, result, report.Verified(source, destination, order, status.Result))
	}
	if err := show(a, result, report.Differences(status.Result)); err != nil {
		return err
	}
	return exit.ErrDifferent
}
