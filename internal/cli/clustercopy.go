package cli

import (
	"context"
	"errors"
	"os"
	"slices"

	"volume-mover/internal/api"
	"volume-mover/internal/cli/cluster"
	"volume-mover/internal/cli/direct"
	"volume-mover/internal/exit"
	"volume-mover/transfer"
)

// clusterCopy is a copy or a comparison of which a cluster has one directory, or both.
type clusterCopy struct {
	*app
	copyOptions
	c    *cluster.Client
	name string
	spec api.TransferSpec
	// source and destination are nil for the local directory, and local is nil if there is none.
	source, destination *clusterEnd
	local               *direct.Pair
}

func inCluster(args []string) bool { return slices.ContainsFunc(args, isClusterEnd) }

func (a *app) copyInCluster(ctx context.Context, args []string, o copyOptions) (err error) {
	k := &clusterCopy{app: a, copyOptions: o}
	err = k.parse(args)
	if k.local != nil {
		defer closePair(k.local)
	}
	if err != nil {
		return err
	}
	if k.c, err = a.connect(); err != nil {
		return err
	}
	if o.cancel {
		if err := errors.Join(k.c.StopTransfer(ctx, k.name), k.release(ctx)); err != nil {
			return err
		}
		return a.showCancelled()
	}
	held, err := k.describe(ctx)
	switch {
	case err == nil && held && o.detach:
		err = exit.Usage("--detach needs a pod that has the claim mounted, since this command's own goes when it ends")
	case err == nil && k.local != nil:
		err = k.runWithLocal(ctx)
	case err == nil:
		err = k.runOnNodes(ctx, held)
	}
	return errors.Join(err, k.release(ctx))
}

// parse also names the transfer.
func (k *clusterCopy) parse(args []string) (err error) {
	if k.source, err = parseClusterEnd(args[0]); err != nil {
		return err
	}
	if k.destination, err = parseClusterEnd(args[1]); err != nil {
		return err
	}
	switch {
	case k.source == nil:
		k.local, err = direct.ParseBeside(args[0], transfer.Source, k.destination.String())
	case k.destination == nil:
		k.local, err = direct.ParseBeside(args[1], transfer.Destination, k.source.String())
	case k.Order.Mode == transfer.Compare:
		k.name = direct.ComparisonName()
	default:
		k.name = direct.CopyName(k.source.String(), k.destination.String())
	}
	if k.local == nil || err != nil {
		return err
	}
	return k.prepareLocal()
}

// holder is what the command's own pods are named after. Each comparison has
// another name, so the next would not find the pod of one that was killed.
func (k *clusterCopy) holder() string {
	switch {
	case k.Order.Mode != transfer.Compare:
		return k.name
	case k.local != nil:
		return direct.CopyName("verify", k.local.Source(), k.local.Destination())
	}
	return direct.CopyName("verify", k.source.String(), k.destination.String())
}

func (k *clusterCopy) prepareLocal() error {
	if k.detach {
		return errDetachLocal
	}
	keepsOwners := os.Geteuid() == 0 || k.source == nil && k.Order.Mode == transfer.Copy
	k.Order.DropOwners = !keepsOwners
	err := k.local.Prepare(&k.Options)
	k.name = k.Order.ID
	return err
}

// describe writes the order. It reports whether that depends on a pod of this command's.
func (k *clusterCopy) describe(ctx context.Context) (held bool, err error) {
	order := k.Order
	k.spec = api.TransferSpec{
		Round: 1, Mode: string(order.Mode), Overwrite: order.Overwrite, Devices: order.Devices,
		DropACLs: order.DropACLs, DropOwners: order.DropOwners, AllowOtherSectorSize: order.AllowOtherSectorSize,
		BytesPerSecond: order.RateLimit, KeepFree: int32(k.keepFree),
	}
	k.spec.Source, held, err = k.source.locate(ctx, k.c, k.holder(), false)
	if err != nil {
		return held, err
	}
	var alsoHeld bool
	k.spec.Destination, alsoHeld, err = k.destination.locate(ctx, k.c, k.holder(), order.Mode == transfer.Copy)
	return held || alsoHeld, err
}

func (k *clusterCopy) release(ctx context.Context) error {
	return errors.Join(k.source.release(ctx, k.c, k.holder()), k.destination.release(ctx, k.c, k.holder()))
}

func (k *clusterCopy) runOnNodes(ctx context.Context, held bool) error {
	start, interrupted := k.c.StartCopy, errCopyDetached
	if k.Order.Mode == transfer.Compare {
		start, interrupted = k.c.StartComparison, errInterrupted
		defer k.c.EndComparison(ctx, k.name)
	} else if held {
		interrupted = errCopyInterrupted
	}
	t, err := start(ctx, k.name, k.spec)
	if err != nil {
		return err
	}
	if k.detach {
		return k.showDetached()
	}
	status, err := followTransfer(ctx, k.c.PollTransfer(t), interrupted)
	if status.State == transfer.Failed || err != nil && held {
		_ = k.c.StopTransfer(context.WithoutCancel(ctx), k.name) // the other end may not have heard
	}
	if err != nil {
		return err
	}
	return k.showOutcome(k.source.String(), k.destination.String(), k.Order, status)
}

func (k *clusterCopy) runWithLocal(ctx context.Context) error {
	side, local := api.Source, &k.spec.Destination
	if k.source == nil {
		side, local = api.Destination, &k.spec.Source
	}
	local.Block = k.local.HasLocalDevice()
	if err := k.local.Invite(ctx, k.c.Guest(side, k.spec), k.Options); err != nil {
		return err
	}
	if k.Order.Mode == transfer.Compare {
		return k.compare(ctx, k.local, k.Order)
	}
	if err := k.local.Start(ctx); err != nil {
		return err
	}
	status, err := followPair(ctx, k.local)
	stopping := k.local.Cancel(ctx) // a round that has ended keeps its result
	if err != nil {
		return errors.Join(errCopyInterrupted, stopping)
	}
	return k.showOutcome(k.local.Source(), k.local.Destination(), k.Order, status)
}
