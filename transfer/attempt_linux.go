package transfer

import (
	"errors"
	"time"

	"volume-mover/transfer/internal/fault"
	"volume-mover/transfer/internal/mirror"
	"volume-mover/transfer/internal/tree"
)

// attempt is one end's work on a round in one session. It has the directory open, and needs a slot.
//
// The source takes its slot first, and the destination when the round is opened. A source that hears
// that the destination has none gives its own back meanwhile. Any end that gets nowhere for a while,
// whatever the cause, lends its slot to the next. So no two transfers wait for each other for good.
type attempt struct {
	*job
	session      *session
	order        Order
	location     tree.Location
	turn         turn
	stopWatchdog func()
	queuedFor    time.Duration

	lent bool // for the watchdog alone
}

// standing is what a round has had of the queue, in all its attempts.
type standing struct {
	round int64
	due   time.Time
	share time.Duration
}

var (
	errGaveWay = errors.New("the copy has made way for one that was waiting, and carries on in its turn")

	queuedHere   = fault.New(fault.Queued, "queued behind other copies of this agent")
	queuedAtPeer = fault.New(fault.Queued, "queued behind other copies of the destination's agent")
)

func (j *job) beginAttempt(s *session, order Order) (*attempt, error) {
	location, err := j.agent.checkDir(order.Dir, order.Lent)
	location.Depth = order.Depth
	if err != nil {
		return nil, err
	}
	location.Watch = new(tree.Watch)
	group := j.agent.group
	a := &attempt{job: j, session: s, order: order, location: location}
	a.turn = turn{queue: &group.sending, final: order.Mode == Final}
	if order.Role == Destination {
		a.turn.queue = &group.receiving
	}
	group.forgetWarm(s.pipe)
	if order.Peer.Tunnelled {
		s.pipe.NoteTunnel()
	}

	j.mu.Lock()
	j.open = true
	if j.standing.round != order.Round {
		j.standing = standing{round: order.Round, due: time.Now(), share: group.limits.share}
	}
	j.mu.Unlock()
	a.stopWatchdog = startWatchdog(location.Watch, group.limits.patience, a.heed)
	location.NoteDevice()
	return a, nil
}

func (a *attempt) end() {
	a.stopWatchdog()
	a.turn.leave()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.open = false
	a.heldUp = nil
	a.stall = stall{}
}

// awaitTurn returns once there is a slot, and no other transfer hangs on the same
// disk: that would only fill more buffers. If it has to wait, it calls queued first.
func (a *attempt) awaitTurn(queued func()) error {
	a.mu.Lock()
	due := a.standing.due
	a.mu.Unlock()
	for {
		if err := a.takeSlot(due, queued); err != nil {
			return err
		}
		if !a.diskHangs() {
			return nil
		}
		a.turn.leave()
		queued()
		if err := a.awaitDisk(); err != nil {
			return err
		}
	}
}

// diskHangs goes by the transfers of the same device, whose trouble may be a mount inside them. So a final pass tries.
func (a *attempt) diskHangs() bool {
	return a.order.Mode != Final && a.agent.group.hangs(a.order, a.location.Watch.Device())
}

func (a *attempt) awaitDisk() error {
	defer a.holdUp(stalledFault(a.order.Dir))()
	for a.diskHangs() {
		if err := sleep(a.session.conn.Context(), a.agent.group.limits.patience/10); err != nil {
			return err
		}
	}
	return nil
}

// regainSlot is for an attempt that has had its turn, and may have given the slot up. It goes first.
func (a *attempt) regainSlot() error { return a.takeSlot(time.Time{}, func() {}) }

func (a *attempt) takeSlot(due time.Time, queued func()) error {
	over := func() {}
	err := a.turn.take(a.session.conn.Context(), due, func() {
		over = a.holdUp(queuedHere)
		queued()
	})
	over()
	return err
}

// holdUp has the status say why the attempt waits, until over is called.
func (a *attempt) holdUp(why *fault.Error) (over func()) {
	began := time.Now()
	a.setHeldUp(why)
	return func() {
		a.setHeldUp(nil)
		a.queuedFor += time.Since(began)
	}
}

func (a *attempt) setHeldUp(why *fault.Error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.heldUp = why
}

// heed is the watchdog's report.
func (a *attempt) heed(state diskState) {
	a.noteStall(state == diskStalled)
	if state != diskWorking {
		if a.turn.lend() {
			a.lent = true
		}
		return
	}
	if a.lent {
		a.turn.reclaim()
		a.lent = false
	}
	a.giveWayIfDue()
}

func (a *attempt) noteStall(stalled bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case !stalled:
		a.stall = stall{}
	case a.stall.why == nil:
		a.log.Warn("the disk has stalled", "round", a.order.Round, "directory", a.order.Dir)
		a.stall = stall{why: stalledFault(a.order.Dir), device: a.location.Watch.Device()}
	}
}

// giveWayIfDue ends the session of a long copy, which loses little by it. A comparison would lose all.
func (a *attempt) giveWayIfDue() {
	if a.progress.Activity() != mirror.Copying || a.order.Mode == Compare || a.session.conn.Context().Err() != nil {
		return
	}
	a.mu.Lock()
	share := a.standing.share
	a.mu.Unlock()
	if !a.turn.shouldGiveWay(share) {
		return
	}
	a.mu.Lock()
	a.standing.due = time.Now().Add(share)
	a.standing.share = 2 * share
	a.mu.Unlock()
	a.session.pipe.Close(errGaveWay)
}
