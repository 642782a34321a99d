package transfer

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"volume-mover/transfer/internal/fault"
	"volume-mover/transfer/internal/lanes"
)

// keepEnded is how long a checkpoint that nobody asks for stays, for later rounds.
const keepEnded = 30 * 24 * time.Hour

// Agent runs one end of any number of transfers. It is safe for concurrent use.
//
// Passes take turns, so that its memory is bounded. No call about one transfer waits for the disk of another.
type Agent struct {
	config   Config
	group    *group
	state    *stateDir
	endpoint *lanes.Endpoint
	ctx      context.Context
	stop     context.CancelFunc
	expiry   sync.WaitGroup

	mu    sync.Mutex
	jobs  map[string]*job
	lines []*Line
	// locked has the IDs whose job is being started or removed. A channel closes when that is done.
	locked   map[string]chan struct{}
	changing sync.WaitGroup // counts those
}

// Start starts an agent, which runs until Close.
func Start(config Config) (*Agent, error) { return start(config, newGroup(usualLimits)) }

// StartSibling starts a second agent with the same key and roots, which only dials, so that one process can
// be both ends of a transfer. The two share their limits, and keep out of each other's directories.
func (a *Agent) StartSibling(stateDir string) (*Agent, error) {
	config := a.config
	config.Listen = ""
	config.StateDir = stateDir
	return start(config, a.group)
}

func start(config Config, group *group) (_ *Agent, err error) {
	if len(config.Key) != ed25519.PrivateKeySize {
		return nil, errors.New("the agent needs an Ed25519 private key")
	}
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	a := &Agent{config: config, group: group, jobs: map[string]*job{}, locked: map[string]chan struct{}{}}
	if a.state, err = openStateDir(config.StateDir, config.Log); err != nil {
		return nil, err
	}
	if a.endpoint, err = lanes.Open(cmp.Or(config.Listen, ":0"), config.Key); err != nil {
		return nil, errors.Join(err, a.state.close())
	}
	a.ctx, a.stop = context.WithCancel(context.Background())
	if err := a.resume(); err != nil {
		return nil, errors.Join(err, a.Close())
	}
	a.expiry.Go(a.expireRegularly)
	return a, nil
}

func (a *Agent) resume() error {
	journals, err := a.state.openAll()
	if err != nil {
		return err
	}
	for _, journal := range journals {
		a.jobs[journal.record.Order.ID] = newJob(a, journal)
	}
	a.group.add(a)
	a.expire(time.Now())
	for _, j := range a.allJobs() {
		if a.config.Standalone {
			j.start()
		}
	}
	if a.config.Listen == "" {
		return nil
	}
	return a.endpoint.Serve(a.trusts, a.serve)
}

// Close stops the agent. Its transfers can be resumed by the next.
func (a *Agent) Close() error {
	a.mu.Lock() // no lock on an ID is granted after this
	a.stop()
	a.mu.Unlock()
	a.expiry.Wait()
	errs := []error{a.endpoint.Close()}
	a.changing.Wait()
	for _, j := range a.allJobs() {
		errs = append(errs, j.stop(context.Background()))
		errs = append(errs, j.close())
	}
	a.group.remove(a)
	return errors.Join(append(errs, a.state.close())...)
}

// Addr is the agent's UDP address.
func (a *Agent) Addr() net.Addr { return a.endpoint.Addr() }

// Ping returns the round trip to a peer, which needs no order to answer.
func (a *Agent) Ping(ctx context.Context, peer Peer) (time.Duration, error) {
	return a.endpoint.Ping(ctx, peer.Addresses, a.peerKey(Order{Peer: peer}))
}

func (a *Agent) job(id string) *job {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.jobs[id]
}

func (a *Agent) allJobs() []*job {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Collect(maps.Values(a.jobs))
}

// IDs lists the transfers that the agent has a checkpoint for.
func (a *Agent) IDs() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Sorted(maps.Keys(a.jobs))
}

// lock waits until nothing else starts or removes the job of an ID.
func (a *Agent) lock(ctx context.Context, id string) error {
	for {
		taken, err := a.tryLock(id)
		if taken == nil {
			return err
		}
		select {
		case <-taken:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// tryLock returns a channel to wait on if another has the lock.
func (a *Agent) tryLock(id string) (<-chan struct{}, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.ctx.Err() != nil {
		return nil, errors.New("the agent is stopping")
	}
	if taken := a.locked[id]; taken != nil {
		return taken, nil
	}
	a.locked[id] = make(chan struct{})
	a.changing.Add(1)
	return nil, nil
}

func (a *Agent) unlock(id string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	close(a.locked[id])
	delete(a.locked, id)
	a.changing.Done()
}

// Check reports whether Submit would refuse an order, and changes nothing.
func (a *Agent) Check(_ context.Context, order Order) error {
	if err := a.checkAlone(order); err != nil {
		return err
	}
	return a.group.check(order)
}

// checkAlone is the part of Check that does not depend on other transfers.
func (a *Agent) checkAlone(order Order) error {
	if err := order.validate(); err != nil {
		return err
	}
	if _, err := a.checkDir(order.Dir, order.Lent); err != nil {
		return err
	}
	if j := a.job(order.ID); j != nil && !j.snapshot().Order.sameDirectory(order) {
		return fault.New(fault.Invalid, "transfer %s is about another directory; use another ID", order.ID)
	}
	return nil
}

// Submit starts a transfer, or updates it. An order for the current round
// changes the peer, the pins, the limits and a mount's path, and until the ends
// have met also Overwrite, Devices, DropACLs and AllowOtherSectorSize.
// One for an earlier round changes nothing.
func (a *Agent) Submit(ctx context.Context, order Order) error {
	if err := a.lock(ctx, order.ID); err != nil {
		return err
	}
	defer a.unlock(order.ID)
	if err := a.checkAlone(order); err != nil {
		return err
	}
	release, err := a.group.reserve(order)
	if err != nil {
		return err
	}
	defer release()
	j := a.job(order.ID)
	if j == nil {
		journal, err := a.state.create(order)
		if err != nil {
			return err
		}
		j = newJob(a, journal)
		a.mu.Lock()
		a.jobs[order.ID] = j
		a.mu.Unlock()
	}
	if err := j.submit(order); err != nil {
		return err
	}
	j.start()
	return nil
}

// Status reports on a transfer. It is the zero Status for an unknown ID.
func (a *Agent) Status(_ context.Context, id string) (Status, error) {
	if j := a.job(id); j != nil {
		return j.status(), nil
	}
	return Status{}, nil
}

// Await is Status, once the round has ended or limit has passed.
func (a *Agent) Await(ctx context.Context, id string, limit time.Duration) (Status, error) {
	if j := a.job(id); j != nil {
		bounded, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		_, _ = j.await(bounded, record.ended) // the status tells which it was
	}
	return a.Status(ctx, id)
}

// Cancel ends the current round. What has been copied stays.
func (a *Agent) Cancel(_ context.Context, id string) error {
	if j := a.job(id); j != nil {
		return j.cancel()
	}
	return nil
}

// Suspend stops a transfer until the next Submit, and keeps its checkpoint.
// Once it returns, the transfer touches its directory no more.
func (a *Agent) Suspend(id string) {
	_ = a.Stop(context.Background(), id) // only the end of the context makes it fail
}

// Stop is Suspend, but fails if ctx ends before the transfer has let go, as on a disk that hangs.
// The transfer still stops as soon as it can.
func (a *Agent) Stop(ctx context.Context, id string) error {
	if j := a.job(id); j != nil {
		return j.stop(ctx)
	}
	return nil
}

// Remove stops a transfer and deletes its checkpoint, but no data.
// Like Suspend, it waits for the transfer to let go.
func (a *Agent) Remove(ctx context.Context, id string) error {
	if err := a.lock(ctx, id); err != nil {
		return err
	}
	defer a.unlock(id)
	return a.remove(id)
}

func (a *Agent) remove(id string) error {
	j := a.job(id)
	if j == nil {
		return nil
	}
	a.Suspend(id)
	a.mu.Lock()
	delete(a.jobs, id)
	a.mu.Unlock()
	return errors.Join(j.close(), a.state.remove(id))
}

func (a *Agent) expireRegularly() {
	ticker := time.NewTicker(time.Hour)
	defer ticker.Stop()
	for {
		select {
		case now := <-ticker.C:
			a.expire(now)
		case <-a.ctx.Done():
			return
		}
	}
}

func (a *Agent) expire(now time.Time) {
	for _, id := range a.IDs() {
		if taken, err := a.tryLock(id); taken != nil || err != nil {
			continue
		}
		if j := a.job(id); j != nil && j.expired(now) {
			err := a.remove(id)
			a.config.Log.Info("checkpoint expired", "transfer", id, "error", err)
		}
		a.unlock(id)
	}
}

func (j *job) expired(now time.Time) bool {
	r := j.snapshot()
	dormant := r.ended() || len(r.Order.Peer.Addresses) == 0
	unwanted := j.agent.config.Standalone || !j.started()
	return dormant && unwanted && !j.use().open && now.Sub(r.Updated) > keepEnded
}
