package transfer

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"syscall"
	"time"

	"volume-mover/internal/paths"
	"volume-mover/transfer/internal/fault"
	"volume-mover/transfer/internal/manifest"
	"volume-mover/transfer/internal/mirror"
	"volume-mover/transfer/internal/tree"
	"volume-mover/transfer/internal/wire"
)

// receiveRound waits for the source to open a round, and runs the destination's
// side of it. Nothing is written but in a round that our own order has left open.
func (j *job) receiveRound(ctx context.Context, s *session) error {
	conn := s.conn
	c, err := receiveControl(conn)
	if err != nil {
		return err
	}
	if c.Open == nil {
		return errOutOfTurn
	}
	r, err := j.await(conn.Context(), func(r record) bool { return r.Order.Round >= c.Open.Round })
	if err != nil {
		return err
	}
	j.setWorking(c.Open.Round)
	switch {
	case r.Order.Round > c.Open.Round:
		return errSuperseded
	case r.Round.Failure != nil:
		return r.Round.Failure
	case r.Round.Result != nil:
		return sendControl(conn, control{Result: r.Round.Result})
	}
	a, err := j.beginAttempt(s, r.Order)
	if err != nil {
		return err
	}
	result, err := a.receive(ctx, c.Open)
	a.end()
	if err != nil {
		return err
	}
	if r.Order.Mode != Live {
		defer j.forgetPasses()
	}
	result.VerifiedAt = time.Now()
	if err := j.succeed(r.Order.Round, result); err != nil {
		return err
	}
	return sendControl(conn, control{Result: result})
}

func (a *attempt) receive(ctx context.Context, open *opening) (*Result, error) {
	conn := a.session.conn
	tellSource := sync.OnceFunc(func() {
		if slices.Contains(a.session.peerCan, canQueue) {
			_ = sendControl(conn, control{Queued: true}) // a session that has ended also ends the wait
		}
	})
	if err := a.awaitTurn(tellSource); err != nil {
		return nil, err
	}
	r := a.snapshot() // the directory may have been taken over during the wait
	if r.Order.Round != a.order.Round {
		return nil, errSuperseded
	}
	root, err := a.claim(r, open)
	if err != nil {
		return nil, mirror.DestinationFault(err)
	}
	defer root.Close()
	traits := root.Traits()
	omit := tree.Agree(traits, open.Traits, open.DropACLs).Omit
	omit.Owners = r.Order.DropOwners
	root.Omit(omit)
	root.padTo(open.Shape, r.Order)
	answer := control{Pins: a.snapshot().Pins, Place: root.place, Traits: &traits, Shape: root.shape}
	if err := sendControl(conn, answer); err != nil {
		return nil, err
	}
	tracking, _ := a.track() // without it, the survey only takes longer
	result, err := a.servePasses(r.Order, &mirror.Destination{
		Conn: conn, Store: a.store(), Root: root.Dir, Progress: &a.progress, Devices: r.Order.Devices,
		Source: root.place.Neighbour(open.Place), Lifetime: ctx, KeepFree: r.Order.KeepFree,
		Resume: a.resume.In(a.order.Round), AllowFSGroup: r.Order.allowsFSGroup(), Tracking: tracking,
	})
	if err != nil {
		return nil, err
	}
	return result, root.intact()
}

// servePasses returns the source's result, once our own digest bears it out.
func (a *attempt) servePasses(order Order, destination *mirror.Destination) (*Result, error) {
	verified := ""
	for {
		m, err := destination.Conn.Receive(wire.Begin, wire.Audit, wire.Control)
		if err != nil {
			return nil, err
		}
		if m.Kind == wire.Control {
			return acceptResult(order, m, verified)
		}
		if err := a.regainSlot(); err != nil {
			return nil, err
		}
		switch {
		case m.Kind == wire.Begin && order.writes():
			verified, err = destination.Pass(m)
		case m.Kind == wire.Audit:
			verified, err = destination.Audit()
			if err == nil && verified == "" && order.writes() {
				err = manifest.Clear(destination.Store) // it has been proved wrong
			}
		default:
			err = errOutOfTurn
		}
		if err != nil {
			return nil, err
		}
	}
}

func acceptResult(order Order, m *wire.Message, verified string) (*Result, error) {
	c, err := decodeControl(m)
	switch {
	case err != nil:
		return nil, err
	case c.Result == nil:
		return nil, errOutOfTurn
	case order.Mode == Compare && c.Result.DifferenceCount > 0, verified != "" && verified == c.Result.Digest:
		return c.Result, nil
	case order.allowsFSGroup() && verified != "": // the digests cover what was passed over
		return c.Result, nil
	}
	return nil, wire.Malformed(errors.New("it reported a digest that was not verified"))
}

// claim opens the destination, provided that this transfer may write to it.
func (a *attempt) claim(r record, open *opening) (*root, error) {
	take := a.claimDirectory
	if open.Shape != nil {
		take = a.claimRaw
	}
	root, err := take(r, open)
	if err != nil {
		return nil, err
	}
	err = a.saveRound(r.Order.Round, func(r *record) {
		if r.Order.writes() {
			r.Pins = Pins{Source: open.Identity, Destination: root.identity}
			r.Revoked = false
		}
		r.Round.Begun = cmp.Or(r.Round.Begun, time.Now())
	})
	if err != nil {
		root.Close()
		return nil, err
	}
	return root, nil
}

func missingDestination(order Order) error {
	return fault.New(fault.Invalid, "the destination %s does not exist; check the path", tree.Quote(order.Dir))
}

func (a *attempt) claimDirectory(r record, open *opening) (*root, error) {
	if a.location.IsDevice() {
		return nil, fault.New(fault.Invalid,
			"the source is a directory, and the destination %s is a block device; choose a directory",
			tree.Quote(r.Order.Dir))
	}
	found, err := inspect(a.location, r.Order.Mounted)
	if errors.Is(err, syscall.ENOTDIR) || errors.Is(err, tree.ErrSymlink) {
		return nil, fault.New(fault.Invalid, "destination: %v; choose a directory", err)
	}
	if err != nil {
		return nil, err
	}
	if r.Order.Mode == Compare && found.identity == "" {
		return nil, missingDestination(r.Order)
	}
	fresh := false
	if r.Order.writes() {
		if fresh, err = mayWrite(r, open, found); err != nil {
			return nil, err
		}
		if err := checkNoMountInside(a.location); err != nil {
			return nil, err
		}
	}
	if fresh {
		if err := a.takeOver(a.location); err != nil {
			return nil, err
		}
		made, err := a.location.Create()
		if err != nil {
			return nil, err
		}
		made.Close()
	}
	return openRoot(a.location, r.Order.Mounted)
}

// checkNoMountInside keeps a pass from changing what is mounted in the destination. The pass would find a
// mount made since the last round only at its end, and a bind mount of a file of the same disk not at all.
func checkNoMountInside(location tree.Location) error {
	resolved, err := location.Resolved()
	if err != nil {
		return err
	}
	mounts, err := tree.ReadMounts()
	if err != nil {
		return err
	}
	if points := mounts.Below(resolved); len(points) > 0 {
		return &tree.Error{Op: "open", Path: points[0], Err: tree.ErrMountPoint}
	}
	return nil
}

// mayWrite decides whether the destination is this transfer's to change, and
// whether it is starting afresh there.
func mayWrite(r record, open *opening, found inspection) (fresh bool, err error) {
	dir := tree.Quote(r.Order.Dir)
	pins := r.pins().or(open.Pins)
	ours := found.identity != "" && found.identity == pins.Destination && !r.Revoked
	// Only a person who runs the command again may point it at other directories.
	asked := r.Order.Mode == Copy && !open.Begun && r.Round.Begun.IsZero()
	switch {
	case found.place.Overlaps(open.Place):
		return false, fault.New(fault.Overlap,
			"the destination %s is the source, or one lies in the other; choose another", dir)
	case asked && (r.Order.Overwrite || found.empty):
		return true, nil
	case ours && pins.Source != "" && pins.Source != open.Identity:
		return false, fault.New(fault.Replaced,
			"the source is not the directory that %s was copied from; if its disk is unmounted, mount it; "+
				"to copy what is there now, use --overwrite", dir)
	case ours:
		return false, nil
	case pins.Destination != "" && !asked:
		return false, fault.New(fault.Replaced,
			"the destination %s was removed or replaced; if its disk is unmounted, mount it and try again", dir)
	case found.empty:
		return true, nil
	case found.holds != "":
		return false, fault.New(fault.NotEmpty,
			"the destination %s is not blank: it has %s; choose another device, or give --overwrite", dir, found.holds)
	}
	remedy := "choose an empty directory, or replace the data with --overwrite"
	if open.Shape != nil {
		remedy = "choose a new file, or replace it with --overwrite"
	}
	if r.Order.Mode != Copy {
		remedy = "move that data away, and try again"
	}
	return false, fault.New(fault.NotEmpty, "the destination %s holds other data; %s", dir, remedy)
}

// takeOver makes a directory this transfer's, and no other's.
func (j *job) takeOver(location tree.Location) error {
	for _, other := range j.agent.allJobs() {
		order := other.snapshot().Order
		if other != j && order.writes() && paths.Overlap(order.Dir, location.Dir) {
			if err := other.save(func(r *record) { r.Revoked = true }); err != nil {
				return err
			}
		}
	}
	return manifest.Clear(j.store())
}
