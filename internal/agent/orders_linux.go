package agent

import (
	"cmp"
	"context"
	"reflect"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"volume-mover/internal/api"
	"volume-mover/internal/text"
	"volume-mover/transfer"
)

type endKey struct {
	uid  types.UID
	side api.Side
}

// end is one side of a Transfer, and what this process has done about it.
type end struct {
	*node
	side        api.Side
	agent       *transfer.Agent
	submitted   transfer.Order
	published   *api.SideStatus
	publishedAt time.Time
	meter       text.Meter
	watched     atomic.Bool // a helper waits for the round to end
	erased      chan error  // gets the result of an erase that is under way
	notBefore   time.Time   // of the next erase
}

// syncAll follows the Transfers that name this node, and returns when to look again.
func (n *node) syncAll(ctx context.Context) time.Duration {
	pause, wanted := idleLookEvery, map[types.UID]bool{}
	for _, object := range n.orders.List() {
		t, ok := object.(*api.Transfer)
		for _, side := range []api.Side{api.Destination, api.Source} {
			if !ok || t.End(side).Node != n.nodeName {
				continue
			}
			wanted[t.UID] = true
			if err := n.sync(ctx, t, side); err != nil {
				n.log.Warn("cannot follow a transfer", "transfer", t.Name, "error", err)
				pause = retryAfter
			} else if !t.Spec.Closed && !t.Spec.Paused && !t.Finished() {
				pause = min(pause, progressEvery)
			}
		}
	}
	n.forgetOthers(ctx, wanted)
	return pause
}

func (n *node) forgetOthers(ctx context.Context, wanted map[types.UID]bool) {
	for key := range n.ends {
		if !wanted[key.uid] {
			delete(n.ends, key)
		}
	}
	for _, agent := range []*transfer.Agent{n.agent, n.twin} {
		if agent == nil {
			continue
		}
		for _, id := range agent.IDs() {
			if wanted[types.UID(id)] {
				continue
			}
			if err := agent.Remove(ctx, id); err != nil {
				n.log.Warn("cannot remove a checkpoint", "transfer", id, "error", err)
			}
		}
	}
}

func (n *node) sync(ctx context.Context, t *api.Transfer, side api.Side) error {
	key := endKey{t.UID, side}
	if n.ends[key] == nil {
		agent, err := n.agentFor(t, side)
		if err != nil {
			return err
		}
		n.ends[key] = &end{node: n, side: side, agent: agent}
	}
	e := n.ends[key]
	report := t.Report(side)
	if e.published != nil {
		report = *e.published // the cache may not have it yet
	}
	switch {
	case t.Spec.Closed:
		return e.close(ctx, t, report)
	case t.Spec.Paused || t.Finished():
		e.agent.Suspend(string(t.UID))
		e.submitted, e.meter = transfer.Order{}, text.Meter{}
		return nil
	}
	return e.run(ctx, t, report.Pin)
}

func (e *end) close(ctx context.Context, t *api.Transfer, report api.SideStatus) error {
	e.agent.Suspend(string(t.UID))
	if !report.Released { // from here on, a message is about erasing
		status, err := e.agent.Status(ctx, string(t.UID))
		if err != nil {
			return err
		}
		report.Released, report.Message, report.Pin = true, "", describe(status, e.side, report.Pin).Pin
	}
	if e.side == api.Source { // one whose writes were discarded never had an order
		report.Pin = cmp.Or(report.Pin, t.Spec.Source.Pin)
	}
	if t.Spec.Erase == e.side && !report.Erased {
		e.erase(t.End(e.side), &report)
	}
	return e.publish(ctx, t, report)
}

func (e *end) run(ctx context.Context, t *api.Transfer, pin string) error {
	order, err := e.order(t)
	if err != nil {
		return err
	}
	if !reflect.DeepEqual(order, e.submitted) {
		if refusal := cmp.Or(e.checkPath(order.Dir), e.agent.Check(ctx, order)); refusal != nil {
			return e.publish(ctx, t, api.SideStatus{Round: order.Round, State: string(transfer.Failed), Message: refusal.Error(), Pin: pin})
		}
		if submitted, err := e.submit(ctx, t, order); !submitted {
			return err
		}
		e.submitted = order
	}
	status, err := e.agent.Status(ctx, order.ID)
	if err != nil {
		return err
	}
	if !status.State.Ended() && e.watched.CompareAndSwap(false, true) {
		e.helpers.Go(func() {
			_, _ = e.agent.Await(e.lifetime, order.ID, idleLookEvery) // the next sync reads the status
			e.watched.Store(false)
			e.signal()
		})
	}
	report := describe(status, e.side, pin)
	report.BytesPerSecond = int64(e.meter.Rate(report.DoneBytes, time.Now()))
	return e.publish(ctx, t, report)
}

// submit starts a round only if the API server, asked just now, still wants it.
// A cache may be old, and a copy that is sealed may have gone into use.
func (e *end) submit(ctx context.Context, cached *api.Transfer, order transfer.Order) (bool, error) {
	if order.Role == transfer.Destination && cached.Sealed() {
		return false, nil
	}
	live, err := e.client.Transfers.Get(ctx, cached.Name, metav1.GetOptions{})
	if err != nil || live.UID != cached.UID || live.Generation != cached.Generation || order.Role == transfer.Destination && live.Sealed() {
		return false, err
	}
	err = e.agent.Submit(ctx, order)
	return err == nil, err
}

func (e *end) order(t *api.Transfer) (transfer.Order, error) {
	near, far := t.End(e.side), t.End(e.side.Other())
	peer, err := e.peer(far.Node, far.Hosts)
	order := transfer.Order{
		ID: string(t.UID), Role: transfer.Source, Dir: near.Path, Mounted: near.Mounted, Peer: peer,
		Round: t.Spec.Round, Mode: cmp.Or(transfer.Mode(t.Spec.Mode), transfer.Live), Audit: t.Spec.Audit,
		Overwrite: t.Spec.Overwrite, Devices: t.Spec.Devices, RateLimit: t.Spec.BytesPerSecond,
		Pins: transfer.Pins{Source: t.Status.Source.Pin, Destination: cmp.Or(t.Status.Destination.Pin, t.Spec.Destination.Pin)},
	}
	if t.Spec.Final {
		order.Mode = transfer.Final
	}
	if e.side == api.Destination {
		order.Role, order.KeepFree = transfer.Destination, reserve(near, t.Spec.KeepFree)
		if far.Node == near.Node { // the twin does not listen
			order.Peer.Addresses = nil
		}
	}
	return order, err
}

// erase deletes a directory in the background, since that can take hours, and
// notes the outcome in report once there is one.
func (e *end) erase(dir api.Endpoint, report *api.SideStatus) {
	select {
	case err := <-e.erased:
		e.erased, e.notBefore = nil, time.Now().Add(idleLookEvery)
		if report.Erased, report.Message = err == nil, ""; err != nil {
			report.Message = err.Error()
		}
		return
	default:
	}
	if e.erased != nil || time.Now().Before(e.notBefore) {
		return
	}
	done, pin := make(chan error, 1), report.Pin
	e.erased = done
	e.helpers.Go(func() {
		remove := e.agent.Erase
		if found, _ := e.agent.Inspect(dir.Path); found.Mount || dir.KeepDirectory { // an error comes again below
			remove = e.agent.Empty
		}
		done <- remove(dir.Path, pin)
		e.signal()
	})
}
