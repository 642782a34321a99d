package agent

import (
	"cmp"
	"context"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"volume-mover/internal/api"
	"volume-mover/internal/text"
	"volume-mover/transfer"
)

// end is one side of a Transfer. It has a goroutine of its own, so that it holds no other up.
type end struct {
	*node
	side     api.Side
	agent    *transfer.Agent
	id       string
	finished atomic.Bool

	mu     sync.Mutex
	latest *api.Transfer      // nil once it is gone
	rouse  context.CancelFunc // ends the goroutine's wait

	// For the goroutine alone.
	submitted  transfer.Order
	overlapped time.Time // since when another transfer has been in the order's way
	published  *api.SideStatus
	uid        types.UID // of the Transfer in which that is
	postman    postman
	quietUntil time.Time     // no mere progress is published before it
	roundTrip  time.Duration // the least so far, to the API server
	meter      text.Meter
	erasure    *erasure
	audit      *audit
	notBefore  time.Time // of the next erasure or audit
}

// update changes nothing once the Transfer has been seen to be gone.
func (e *end) update(t *api.Transfer) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.latest != nil && t != e.latest {
		e.latest = t
		e.rouseLocked()
	}
}

func (e *end) rouseLocked() {
	if e.rouse != nil {
		e.rouse()
	}
}

// current returns the Transfer, and a context that ends when there is a newer one.
func (e *end) current() (t *api.Transfer, unchanged context.Context) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.rouseLocked()
	if e.latest == nil {
		return nil, nil
	}
	unchanged, e.rouse = context.WithCancel(e.lifetime)
	return e.latest, unchanged
}

// follow keeps the agent in step with the Transfer, until that is gone.
func (e *end) follow() {
	defer e.signal() // a Transfer with a remote end may have been made again, under the same ID
	defer e.finished.Store(true)
	defer e.postman.hangUp()
	for e.lifetime.Err() == nil {
		t, unchanged := e.current()
		if t == nil {
			e.forget()
			return
		}
		ctx, cancel := context.WithTimeout(e.lifetime, apiTimeout)
		wait, err := e.sync(ctx, t)
		cancel()
		if err != nil {
			e.log.Warn("cannot follow a transfer", "transfer", t.Name, "error", err)
			wait = pauseFor(retryAfter)
		}
		wait(unchanged)
	}
}

// waiter returns when an end should be looked at again, or when its context ends.
type waiter func(context.Context)

func pauseFor(pause time.Duration) waiter {
	return func(ctx context.Context) { awaitClosed(ctx, nil, pause) }
}

func awaitClosed(ctx context.Context, done <-chan struct{}, limit time.Duration) {
	select {
	case <-done:
	case <-time.After(limit):
	case <-ctx.Done():
	}
}

func (e *end) forget() {
	e.withdrawErasure()
	e.withdrawAudit()
	if err := e.agent.Remove(e.lifetime, e.id); err != nil && e.lifetime.Err() == nil {
		e.log.Warn("cannot remove a checkpoint", "transfer", e.id, "error", err)
	}
}

func (e *end) sync(ctx context.Context, t *api.Transfer) (waiter, error) {
	if e.uid != t.UID { // after that, the cache may not have our latest write yet
		e.uid = t.UID
		e.published = new(t.Report(e.side))
	}
	if t.Spec.Letter != nil {
		return e.carryLetters(ctx, t)
	}
	if !t.Spec.Closed && !t.Spec.Paused && !t.Finished() {
		return e.run(ctx, t)
	}
	e.submitted = transfer.Order{}
	e.meter = text.Meter{}
	letGo := e.letGo(ctx)
	status, err := e.agent.Status(ctx, e.id)
	if err != nil {
		return nil, err
	}
	report := stopping(*e.published, status)
	switch {
	case !letGo:
		return pauseFor(0), e.publish(ctx, t, report)
	case !t.Spec.Closed:
		return pauseFor(idleLookEvery), e.publish(ctx, t, report)
	}
	return e.close(ctx, t, report, status)
}

// letGo reports whether the transfer touches its directory no more. On a disk that hangs, that takes as long.
func (e *end) letGo(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, progressEvery)
	defer cancel()
	return e.agent.Stop(ctx, e.id) == nil
}

func (e *end) close(
	ctx context.Context, t *api.Transfer, report api.SideStatus, status transfer.Status,
) (waiter, error) {
	if !report.Released {
		report.Released = true
		report.Message = "" // from here on, a message is about erasing
		report.Pin = describe(status, e.side, report.Pin).Pin
	}
	if e.side == api.Source { // a Transfer that only erases never had a round
		report.Pin = cmp.Or(report.Pin, t.Spec.Source.Pin)
	}
	if e.side == api.Source && t.Spec.AuditSource && t.Spec.Erase == "" && !report.Audit.Made() {
		wait := e.auditSource(t.Spec.Source.Path, &report)
		return wait, e.publish(ctx, t, report)
	}
	e.withdrawAudit()
	if t.Spec.Erase != e.side || report.Erased {
		e.withdrawErasure()
		return pauseFor(idleLookEvery), e.publish(ctx, t, report)
	}
	wait, err := e.erase(ctx, t, &report)
	if err != nil {
		return nil, err
	}
	return wait, e.publish(ctx, t, report)
}

func (e *end) run(ctx context.Context, t *api.Transfer) (waiter, error) {
	if t.Guards(e.side) && !t.Cleared() {
		e.submitted = transfer.Order{}
		e.letGo(ctx) // a clearance can be withdrawn in mid-round
		return pauseFor(idleLookEvery), e.publish(ctx, t, api.SideStatus{
			Round: t.Spec.Round, State: string(transfer.Waiting), Pin: e.published.Pin,
			Reason: api.ReasonNotCleared, Message: "the controller has yet to check what uses the " + string(e.side),
		})
	}
	order, err := e.order(t)
	if err != nil {
		return nil, err
	}
	if e.side == api.Destination {
		order.KeepFree, err = e.keepFree(t)
	}
	if err == nil && !reflect.DeepEqual(order, e.submitted) {
		err = e.check(ctx, order)
	}
	if err != nil {
		return pauseFor(retryAfter), e.refuse(ctx, t, err)
	}
	e.overlapped = time.Time{}
	if !reflect.DeepEqual(order, e.submitted) {
		submitted, err := e.submit(ctx, t, order)
		if !submitted {
			return pauseFor(retryAfter), err
		}
	}
	status, err := e.agent.Status(ctx, e.id)
	if err != nil {
		return nil, err
	}
	report := withPeersStall(describe(status, e.side, e.published.Pin), t.Report(e.side.Other()))
	report.APIRoundTrip.Duration = e.roundTrip
	if status.State.Ended() || report.State == string(transfer.Waiting) {
		e.meter = text.Meter{}
	} else {
		report.BytesPerSecond = int64(e.meter.Rate(report.DoneBytes, time.Now()))
	}
	if status.State.Ended() {
		return pauseFor(idleLookEvery), e.publish(ctx, t, report)
	}
	return e.awaitRound, e.publish(ctx, t, report)
}

func (e *end) awaitRound(ctx context.Context) {
	_, _ = e.agent.Await(ctx, e.id, progressEvery) // the next sync reads the status
}

func (e *end) check(ctx context.Context, order transfer.Order) error {
	if err := e.checkPath(order.Dir); err != nil {
		return err
	}
	return e.agent.Check(ctx, order)
}

// refuse says why the order does not run. A transfer that is in its way is given
// a moment: it may have been closed at the same time, and not have heard yet.
func (e *end) refuse(ctx context.Context, t *api.Transfer, refusal error) error {
	reason := reasonOf(refusal)
	if reason == transfer.ReasonOverlap {
		e.overlapped = cmp.Or(e.overlapped, time.Now())
		if time.Since(e.overlapped) < retryAfter {
			return nil
		}
	}
	state := transfer.Failed
	if reason == transfer.ReasonInterrupted || reason == transfer.ReasonStalled {
		state = transfer.Waiting
	}
	return e.publish(ctx, t, api.SideStatus{
		Round: t.Spec.Round, State: string(state), Reason: reason, Message: refusal.Error(), Pin: e.published.Pin,
	})
}

// submit starts a round only if the API server, asked just now, still wants it.
// A cache may be old, and a copy that is sealed may have gone into use.
func (e *end) submit(ctx context.Context, cached *api.Transfer, order transfer.Order) (bool, error) {
	if e.side == api.Destination && cached.Sealed() {
		return false, nil
	}
	live, err := e.confirm(ctx, cached)
	if live == nil || e.side == api.Destination && live.Sealed() {
		return false, err
	}
	if err := e.agent.Submit(ctx, order); err != nil {
		return false, err
	}
	if order.Round != e.submitted.Round { // a short round is told of once, at its end
		e.quietUntil = time.Now().Add(progressEvery)
	}
	e.submitted = order
	return true, nil
}

// confirm reads a Transfer from the API server. It returns nil unless that has the same order as the cache.
func (e *end) confirm(ctx context.Context, cached *api.Transfer) (*api.Transfer, error) {
	asked := time.Now()
	live, err := e.client.Transfers.Get(ctx, cached.Name, metav1.GetOptions{})
	if err != nil || live.UID != cached.UID || live.Generation != cached.Generation {
		return nil, err
	}
	took := time.Since(asked).Round(time.Microsecond)
	e.roundTrip = min(cmp.Or(e.roundTrip, took), took)
	return live, nil
}

func (e *end) order(t *api.Transfer) (transfer.Order, error) {
	near := t.End(e.side)
	far := t.End(e.side.Other())
	peer, err := e.peerAt(far)
	if err != nil {
		return transfer.Order{}, err
	}
	order := transfer.Order{
		ID: e.id, Role: transfer.Source, Dir: near.Path, Mounted: near.Mounted, Peer: peer,
		Round: t.Spec.Round, Mode: cmp.Or(transfer.Mode(t.Spec.Mode), transfer.Live), Audit: t.Spec.Audit,
		Overwrite: t.Spec.Overwrite, Devices: t.Spec.Devices, RateLimit: t.Spec.BytesPerSecond,
		AllowFSGroup: t.Spec.AllowFSGroup, DropACLs: t.Spec.DropACLs, Track: t.Spec.Track,
		DropOwners: t.Spec.DropOwners, Depth: e.depthInMount(near.Path),
		Lent: near.Block, ExpectedPin: near.ExpectedPin,
		AllowOtherSectorSize: t.Spec.AllowOtherSectorSize, AllowSmaller: t.Spec.AllowSmaller,
		Pins: transfer.Pins{
			Source:      cmp.Or(t.Status.Source.Pin, t.Spec.Source.Pin),
			Destination: cmp.Or(t.Status.Destination.Pin, t.Spec.Destination.Pin),
		},
	}
	if t.Spec.Final && !t.Spec.Live {
		order.Mode = transfer.Final
	}
	if e.side == api.Destination {
		order.Role = transfer.Destination
		if far.AgentNode() == near.Node { // the sibling does not listen
			order.Peer.Addresses = nil
		}
	}
	return order, nil
}

// keepFree is the number of bytes to leave on the destination's disk. Once the
// order has been given, a disk that hangs is for the transfer itself to report.
func (e *end) keepFree(t *api.Transfer) (int64, error) {
	to := t.Spec.Destination
	if err := e.checkPath(to.Path); err != nil || t.Spec.KeepFree == 0 || to.Block {
		return 0, err
	}
	bytes, err := e.reserve(to, t.Spec.KeepFree)
	if err != nil && e.submitted.Round != 0 {
		return e.submitted.KeepFree, nil
	}
	return bytes, err
}
