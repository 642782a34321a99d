package transfer

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"volume-mover/checkpoint"
	"volume-mover/transfer/internal/fault"
	"volume-mover/transfer/internal/lanes"
	"volume-mover/transfer/internal/mirror"
)

// job is one end of a transfer: its state, and the goroutine that drives it.
type job struct {
	agent    *Agent
	log      *slog.Logger
	progress mirror.Progress
	sent     atomic.Int64
	announce sync.Once

	// For the runner alone.
	setbacks setbacks
	resume   mirror.Resume
	pages    mirror.PageMemory
	tracking *mirror.Tracking
	lastPass time.Time // with its monotonic reading

	// saving is held through each change of the record, and is taken before mu.
	// So whoever only reads does not wait for the checkpoint's disk.
	saving sync.Mutex

	mu       sync.Mutex
	journal  *journal
	halt     context.CancelFunc // nil unless a runner is wanted
	stopped  chan struct{}      // closed once the latest runner has ended
	changed  chan struct{}      // closed, and replaced, at every change that the runner waits for
	pipe     *lanes.Pipe        // of the session in use
	offered  *session           // one that the peer dialled, until the runner takes it
	working  int64              // the round that the session is in, or 0
	trouble  *fault.Error       // what ended the last session of this round
	open     bool               // an attempt is under way
	heldUp   *fault.Error       // why the attempt waits for its turn
	stall    stall
	standing standing
}

// stall is a disk that hangs under an attempt. It is zero if there is none.
type stall struct {
	why    *fault.Error
	device uint64
}

func newJob(agent *Agent, journal *journal) *job {
	j := &job{agent: agent, journal: journal, changed: make(chan struct{}), stopped: make(chan struct{})}
	close(j.stopped)
	j.log = agent.config.Log.With("transfer", journal.record.Order.ID)
	j.sent.Store(journal.record.Traffic.SentBytes)
	j.progress.Content.Store(journal.record.Traffic.ContentBytes)
	return j
}

// start does not wait for an earlier runner, which may hang on its disk. The new one does.
func (j *job) start() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.halt != nil {
		return
	}
	ctx, halt := context.WithCancel(j.agent.ctx)
	earlier := j.stopped
	stopped := make(chan struct{})
	j.halt = halt
	j.stopped = stopped
	go func() {
		defer close(stopped)
		<-earlier
		j.run(ctx)
		j.forgetPasses()
	}()
}

// stop ends the runner, and waits for it unless ctx ends first.
func (j *job) stop(ctx context.Context) error {
	j.mu.Lock()
	if j.halt != nil {
		j.halt()
	}
	offered := j.offered
	stopped := j.stopped
	j.halt = nil
	j.offered = nil
	j.mu.Unlock()
	offered.hangUp(context.Canceled)
	select {
	case <-stopped:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func hangUp(pipe *lanes.Pipe, cause error) {
	if pipe != nil {
		pipe.Close(cause)
	}
}

func (j *job) close() error { return j.store().Close() }

func (j *job) store() *checkpoint.Store {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.journal.store
}

func (j *job) started() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.halt != nil
}

func (j *job) snapshot() record {
	r, _ := j.watch()
	return r
}

// watch returns the record, and a channel that closes at the next change.
func (j *job) watch() (record, <-chan struct{}) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.journal.record, j.changed
}

func (j *job) notify() {
	close(j.changed)
	j.changed = make(chan struct{})
}

func (j *job) use() use {
	j.mu.Lock()
	defer j.mu.Unlock()
	r := j.journal.record
	started := j.halt != nil
	return use{
		order:         r.Order,
		underWay:      started && !r.ended(),
		open:          j.open || !started && !isClosed(j.stopped),
		betweenRounds: started && !j.agent.config.Standalone && r.Order.Mode == Live && r.Round.Result != nil,
		stalledOn:     j.stall.device,
	}
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

func (j *job) expects(key ed25519.PublicKey) bool {
	return j.started() && j.agent.peerKey(j.snapshot().Order).Equal(key)
}

func (j *job) traffic(r record) Traffic {
	return Traffic{SentBytes: j.sent.Load(), ContentBytes: j.progress.Content.Load(), Resumes: r.Traffic.Resumes}
}

// save changes the record durably.
func (j *job) save(change func(*record)) error {
	j.saving.Lock()
	defer j.saving.Unlock()
	return j.saveLocked(change)
}

// saveLocked leaves the record as it was if it cannot be made durable.
func (j *job) saveLocked(change func(*record)) error {
	next := j.snapshot()
	next.Traffic = j.traffic(next)
	change(&next)
	if err := j.journal.write(&next); err != nil {
		return err
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if next.Order.Round != j.journal.record.Order.Round {
		j.trouble = nil
	}
	j.journal.record = next
	j.notify()
	return nil
}

var errSuperseded = errors.New("a new round has been ordered")

// saveRound is save, unless the round has ended or been superseded meanwhile.
func (j *job) saveRound(number int64, change func(*record)) error {
	j.saving.Lock()
	defer j.saving.Unlock()
	switch r := j.snapshot(); {
	case r.Order.Round != number:
		return errSuperseded
	case r.Round.Failure != nil:
		return r.Round.Failure
	case r.Round.Result != nil:
		return nil
	}
	j.mu.Lock()
	j.trouble = nil
	j.mu.Unlock()
	return j.saveLocked(change)
}

func (j *job) submit(order Order) error {
	j.saving.Lock()
	defer j.saving.Unlock()
	current := j.snapshot().Order
	if order.Round < current.Round {
		return nil
	}
	if err := j.saveLocked(func(r *record) { r.take(order) }); err != nil {
		return err
	}
	j.mu.Lock()
	pipe := j.pipe
	superseded := j.working != 0 && (j.working < order.Round || order.Dir != current.Dir)
	j.mu.Unlock()
	switch {
	case pipe == nil:
	case superseded || !pipe.Peer().Equal(j.agent.peerKey(order)):
		pipe.Close(errSuperseded)
	default:
		pipe.SetRate(order.RateLimit)
	}
	return nil
}

// take applies an order for this round or a later one.
func (r *record) take(order Order) {
	if order.Round > r.Order.Round {
		r.Order = order
		r.Round = round{}
		return
	}
	r.Order.Peer = order.Peer
	r.Order.RateLimit = order.RateLimit
	r.Order.Pins = order.Pins
	r.Order.Dir = order.Dir
	r.Order.KeepFree = order.KeepFree
	if r.Round.Begun.IsZero() {
		r.Order.Overwrite = order.Overwrite
		r.Order.Devices = order.Devices
		r.Order.DropACLs = order.DropACLs
		r.Order.AllowOtherSectorSize = order.AllowOtherSectorSize
	}
}

// cancel ends the round, unless something else has.
func (j *job) cancel() error {
	j.saving.Lock()
	defer j.saving.Unlock()
	if r := j.snapshot(); r.ended() {
		return nil
	}
	cause := fault.New(fault.Cancelled, "the transfer was cancelled")
	if err := j.saveLocked(func(r *record) { r.Round.Failure = cause }); err != nil {
		return err
	}
	j.mu.Lock()
	pipe := j.pipe
	j.mu.Unlock()
	hangUp(pipe, cause)
	return nil
}

// admit decides on a peer that calls about an unfinished round.
func (j *job) admit(number int64) error {
	switch r := j.snapshot(); {
	case r.Order.Round != number:
	case r.Round.Failure != nil:
		return r.Round.Failure
	case r.Round.Result != nil && r.Order.Role == Source: // the destination has lost its record
		return j.save(func(r *record) { r.Round.Result = nil })
	}
	return nil
}

// offer hands over a session. A peer dials only when it has none, so the one in use is dead.
func (j *job) offer(s *session) {
	j.mu.Lock()
	unwanted := s
	inUse := j.pipe
	if j.halt != nil {
		unwanted = j.offered
		j.offered = s
		j.notify()
	}
	j.mu.Unlock()
	cause := errors.New("the peer connected again")
	unwanted.hangUp(cause)
	hangUp(inUse, cause)
}

var activityStates = map[mirror.Activity]State{
	mirror.Idle: Connecting, mirror.Scanning: Scanning, mirror.Copying: Copying, mirror.Verifying: Verifying,
}

func (j *job) status() Status {
	j.mu.Lock()
	defer j.mu.Unlock()
	r := j.journal.record
	s := Status{
		Round: r.Order.Round, State: activityStates[j.progress.Activity()], Traffic: j.traffic(r), Pins: r.Pins,
		DoneBytes: j.progress.Done.Load(), TotalBytes: j.progress.Total.Load(), Result: r.Round.Result,
	}
	if s.TotalBytes > 0 {
		s.TotalBytes = max(s.TotalBytes, s.DoneBytes)
	}
	failure := r.Round.Failure
	wait := cmp.Or(j.stall.why, j.heldUp, j.trouble)
	switch {
	case s.Result != nil && s.Result.DifferenceCount > 0:
		s.State = Different
	case s.Result != nil:
		s.State = Verified
	case failure != nil && failure.Reason == fault.Cancelled:
		s.explain(Cancelled, failure)
	case failure != nil:
		s.explain(Failed, failure)
	case wait != nil:
		s.explain(Waiting, wait)
	case s.State == Connecting && j.working != 0 && !r.Round.Begun.IsZero():
		s.State = Verifying // between a pass and its result
	}
	return s
}

func (s *Status) explain(state State, why *fault.Error) {
	s.State = state
	s.Reason = string(why.Reason)
	s.Message = why.Message
}
