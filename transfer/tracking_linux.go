package transfer

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"volume-mover/transfer/internal/fault"
	"volume-mover/transfer/internal/manifest"
	"volume-mover/transfer/internal/mirror"
	"volume-mover/transfer/internal/tree"
)

// maxWarmups bounds the passes that a round adds for its write tracker. Two are needed.
const maxWarmups = 3

var (
	errMountNotTracked = errors.New("writes are tracked only in host directories, and not through a pod's mount")
	errPeerCannotTrack = errors.New("the other agent is of an earlier release")
	errReadAnyway      = errors.New("a full verification reads everything")
)

// track returns the tracking for this attempt's passes. If that is nil although it is wanted, the error says why.
func (a *attempt) track() (*mirror.Tracking, error) {
	switch order := a.order; {
	case !a.agent.config.TrackWrites || !order.Track || order.Mode != Live && order.Mode != Final:
		return nil, nil
	case order.Role == Destination && a.location.IsDevice(): // it has no tree to survey
		return nil, nil
	case order.Mounted && !order.Lent: // a tracker would keep the filesystem from being unmounted
		return nil, errMountNotTracked
	case order.Audit:
		return nil, errReadAnyway
	case !slices.Contains(a.session.peerCan, canBranch):
		return nil, errPeerCannotTrack
	}
	if a.tracking == nil {
		a.tracking = mirror.Track(a.location)
	}
	return a.tracking, nil
}

// forgetPasses frees what is kept to make the next pass short. It is for the runner.
func (j *job) forgetPasses() {
	j.pages.Forget()
	j.tracking = j.tracking.Retire()
}

// Recheck reads the source of a transfer whole, and lists where it differs from what was sent. It needs
// no peer. The transfer must have been suspended after a [Final] round, and the source not have changed since.
func (a *Agent) Recheck(ctx context.Context, id string) (*Result, error) {
	return a.RecheckAt(ctx, id, "")
}

// RecheckAt is Recheck, for a source that is [Order.Mounted], and may have another path by now.
func (a *Agent) RecheckAt(ctx context.Context, id, dir string) (*Result, error) {
	if err := a.lock(ctx, id); err != nil {
		return nil, err
	}
	defer a.unlock(id)
	j := a.job(id)
	if j == nil {
		return nil, fault.New(fault.Invalid, "the agent has lost its record of what was sent")
	}
	r := j.snapshot()
	if use := j.use(); r.Order.Role != Source || r.Order.Mode != Final || j.started() || use.open {
		return nil, fault.New(fault.Invalid, "transfer %s is not a source that has ended, and been suspended", id)
	}
	// The destination's seal may not have got back here, but the pass that it seals has left a token.
	if r.Round.Result == nil && manifest.Load(j.store(), true).Token == 0 {
		return nil, fault.New(fault.Invalid, "the final pass of transfer %s was not verified", id)
	}
	r.Order.Dir = cmp.Or(dir, r.Order.Dir)
	location, err := a.checkDir(r.Order.Dir, r.Order.Lent)
	if err != nil {
		return nil, err
	}
	return j.recheck(ctx, location, r)
}

func (j *job) recheck(ctx context.Context, location tree.Location, r record) (*Result, error) {
	root, err := openSource(location, Order{Mounted: r.Order.Mounted})
	if err != nil {
		return nil, mirror.SourceFault(err)
	}
	defer root.Close()
	if root.identity != r.pins().Source {
		return nil, fault.New(fault.Replaced,
			"%s is not the directory that was copied; if its disk is unmounted, mount it", tree.Quote(r.Order.Dir))
	}
	root.Omit(r.Omit)
	j.progress.Done.Store(0)
	found, err := mirror.Recheck(ctx, root.Dir, j.store(), &j.progress)
	if err != nil {
		return nil, mirror.SourceFault(err)
	}
	result := &Result{DifferenceCount: found.Count, TrustedXattrs: tree.SeesTrustedXattrs()}
	for _, d := range found.Differences {
		result.Differences = append(result.Differences, Difference(d))
	}
	return result, root.intact()
}
