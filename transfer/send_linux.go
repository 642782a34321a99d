package transfer

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"volume-mover/transfer/internal/mirror"
	"volume-mover/transfer/internal/tree"
)

// keepWarm is how long a session, with its lanes, waits for the next round.
const keepWarm = 5 * time.Minute

var errIdle = errors.New("the session was idle")

// sendRound waits for a round to be ordered, and runs the source's side of it.
func (j *job) sendRound(s *session) error {
	waiting, cancel := context.WithTimeoutCause(s.conn.Context(), keepWarm, errIdle)
	defer cancel()
	r, err := j.await(waiting, func(r record) bool { return !r.ended() })
	if err != nil {
		return err
	}
	j.setWorking(r.Order.Round)
	j.progress.Done.Store(0)
	a, err := j.beginAttempt(s, r.Order)
	if err != nil {
		return err
	}
	result, err := a.send(r)
	a.end()
	if err != nil {
		return err
	}
	if r.Order.Mode != Live { // no pass is likely to follow
		defer j.forgetPasses()
	}
	return j.succeed(r.Order.Round, result)
}

// send returns a result that the destination has saved.
func (a *attempt) send(r record) (*Result, error) {
	conn := a.session.conn
	if err := a.awaitTurn(func() {}); err != nil {
		return nil, err
	}
	if a.order.Round == 1 || a.order.Mode == Final {
		conn.Widen()
	}
	root, err := openSource(a.location, a.order)
	if err != nil {
		return nil, mirror.SourceFault(err)
	}
	defer root.Close()

	if root.IsRaw() && !slices.Contains(a.session.peerCan, canTakeRaw) {
		return nil, errPeerKnowsNoDevices
	}
	traits := root.Traits()
	answer, announced, err := a.openRound(&opening{
		Round: a.order.Round, Begun: !r.Round.Begun.IsZero(),
		Identity: root.identity, Place: root.place, Pins: r.pins(),
		Traits: &traits, DropACLs: a.order.DropACLs, Shape: root.shape,
	})
	if err != nil || answer.Result != nil {
		return answer.Result, err
	}
	terms := tree.Agree(traits, answer.Traits, a.order.DropACLs)
	terms.Omit.Owners = a.order.DropOwners
	if err := a.noteBegun(answer.Pins, terms.Omit); err != nil {
		return nil, err
	}
	root.Omit(terms.Omit)
	root.padTo(answer.Shape, a.order)
	beforeSending := func() error {
		if err := a.regainSlot(); err != nil || root.IsDevice() { // which stays the same while it is open
			return err
		}
		return root.intact()
	}
	source := &mirror.Source{
		Conn: conn, Store: a.store(), Root: root.Dir, Progress: &a.progress, Devices: a.order.Devices,
		Intact: beforeSending, Destination: root.place.Neighbour(answer.Place), Resume: a.resume.In(a.order.Round),
		Terms: terms, Announced: announced,
	}
	if slices.Contains(a.session.peerCan, canPatch) {
		source.Pages = &a.pages
	}
	var untracked error
	source.Tracking, untracked = a.track()
	result, err := a.runPasses(a.order, source)
	if err != nil {
		return nil, root.explain(err)
	}
	if root.IsRaw() {
		result.Raw = true
		result.Bytes = root.shape.Bytes
	}
	if untracked != nil {
		result.Untracked = untracked.Error()
	}
	if err := root.intact(); err != nil {
		return nil, err
	}
	r = a.snapshot()
	result.Traffic = a.traffic(r).since(r.Round.Traffic)
	result.Duration = max(0, time.Since(r.Round.Begun)-r.Round.Queued-a.queuedFor)
	_, err = exchange(conn, control{Result: result})
	return result, err
}

// openRound returns the destination's answer, and whether the first pass has been announced.
func (a *attempt) openRound(open *opening) (answer control, announced bool, err error) {
	if err := sendControl(a.session.conn, control{Open: open}); err != nil {
		return control{}, false, err
	}
	// The destination may have a result for a round that has begun before, and would then expect no pass.
	if !open.Begun && a.order.Mode != Compare {
		announced, err = mirror.Announce(a.session.conn, a.store())
		if err != nil {
			return control{}, false, err
		}
	}
	answer, err = a.awaitOpening()
	return answer, announced, err
}

// awaitOpening returns the destination's answer, once both ends have a slot.
func (a *attempt) awaitOpening() (control, error) {
	answer, err := receiveControl(a.session.conn)
	if err == nil && answer.Queued {
		a.turn.leave()
		over := a.holdUp(queuedAtPeer)
		answer, err = receiveControl(a.session.conn)
		over()
	}
	switch {
	case err != nil || answer.Result != nil:
		return answer, err
	case answer.Queued:
		return control{}, errOutOfTurn
	}
	return answer, a.regainSlot()
}

func (a *attempt) noteBegun(pins Pins, omit tree.Omissions) error {
	queuedFor := a.queuedFor
	a.queuedFor = 0
	return a.saveRound(a.order.Round, func(r *record) {
		if a.order.Mode != Compare {
			r.Pins = pins
			r.Omit = omit
		}
		if r.Round.Begun.IsZero() {
			r.Round.Begun = time.Now()
			r.Round.Traffic = r.Traffic
		} else {
			r.Round.Queued += queuedFor
			r.Traffic.Resumes++
		}
	})
}

func (r record) pins() Pins {
	return r.Pins.or(r.Order.Pins)
}

// or fills in the pins that are missing.
func (p Pins) or(other Pins) Pins {
	return Pins{Source: cmp.Or(p.Source, other.Source), Destination: cmp.Or(p.Destination, other.Destination)}
}
