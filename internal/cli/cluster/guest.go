package cluster

import (
	"context"
	"crypto/ed25519"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"volume-mover/internal/api"
	"volume-mover/internal/cli/follow"
	"volume-mover/internal/cli/tunnel"
	"volume-mover/internal/problem"
	"volume-mover/internal/relay"
	"volume-mover/transfer"
)

// Guest is the agent of a node, as the partner of one that runs inside this command. It takes its orders through a
// Transfer, and its packets through a port-forward. The methods that give orders act as those of a [transfer.Client].
type Guest struct {
	c    *Client
	side api.Side
	spec api.TransferSpec

	ordered *api.Transfer
	bridge  *relay.Bridge
	stop    context.CancelFunc
	carrier sync.WaitGroup
	trouble atomic.Pointer[error]
}

// Guest is for one side of a spec. The other side says only whether it is a device.
func (c *Client) Guest(side api.Side, spec api.TransferSpec) *Guest {
	return &Guest{c: c, side: side, spec: spec}
}

// Meet opens the way for the local agent of a key and a UDP port, and returns how that reaches the guest.
func (g *Guest) Meet(ctx context.Context, id string, key ed25519.PublicKey, port int) (transfer.Peer, error) {
	local := &api.Remote{ID: id, Key: api.KeyOf(key), Relay: id}
	node := g.spec.Source.Node
	if g.side == api.Source {
		g.spec.Destination.Remote = local
	} else {
		node = g.spec.Destination.Node
		g.spec.Source.Remote = local
	}
	agent, err := g.c.pairable(ctx, node)
	if err != nil {
		return transfer.Peer{}, err
	}
	if err := g.c.CheckForwarding(ctx, node); err != nil {
		return transfer.Peer{}, err
	}
	if g.bridge, err = relay.Open(port); err != nil {
		return transfer.Peer{}, err
	}
	ctx, g.stop = context.WithCancel(context.WithoutCancel(ctx)) // a cancel has to get through after Ctrl-C
	carry := func(stream io.ReadWriteCloser) { _ = g.bridge.Carry(stream) }
	report := func(err error) { g.trouble.Store(&err) }
	g.carrier.Go(func() { tunnel.Keep(ctx, g.c.Bridge(id, g.side), carry, report) })
	return transfer.Peer{Key: agent.Status.PublicKey, Addresses: []string{g.bridge.Address()}, Tunnelled: true}, nil
}

// Close ends the port-forward.
func (g *Guest) Close() error {
	if g.bridge != nil {
		g.stop()
		g.carrier.Wait()
		g.bridge.Close()
	}
	return nil
}

// Check leaves it all to Submit.
func (*Guest) Check(context.Context, transfer.Order) error { return nil }

// Submit takes the options from the spec, and only the name and the round from the order.
func (g *Guest) Submit(ctx context.Context, order transfer.Order) (err error) {
	spec := g.spec
	spec.Round = order.Round
	if order.Mode == transfer.Compare {
		g.ordered, err = g.c.StartComparison(ctx, order.ID, spec)
	} else {
		g.ordered, err = g.c.StartCopy(ctx, order.ID, spec)
	}
	return err
}

// Status counts a round as ended until one has been submitted, since that of an earlier command had another key.
func (g *Guest) Status(ctx context.Context, id string) (transfer.Status, error) {
	t, err := g.c.Objects().Transfer(ctx, id)
	switch {
	case err != nil:
		return transfer.Status{}, Explain(err)
	case g.ordered == nil && t == nil:
		return transfer.Status{}, nil
	case g.ordered == nil:
		return transfer.Status{Round: t.Spec.Round, State: transfer.Cancelled}, nil
	case t == nil || t.UID != g.ordered.UID || t.Spec.Round != g.ordered.Spec.Round:
		return transfer.Status{
			Round: g.ordered.Spec.Round, State: transfer.Failed, Reason: string(problem.WorkDeleted),
			Message: "transfer " + id + " was deleted, or taken over by another command",
		}, nil
	}
	status := StatusOf(t)
	status.Round = t.Spec.Round
	if trouble := g.trouble.Load(); trouble != nil && !status.State.Ended() {
		return status, Explain(*trouble)
	}
	return status, nil
}

// Await only polls.
func (g *Guest) Await(ctx context.Context, id string, limit time.Duration) (transfer.Status, error) {
	follow.Pause(ctx, limit)
	return g.Status(ctx, id)
}

// Cancel also has the agent refuse the local key from then on.
func (g *Guest) Cancel(ctx context.Context, id string) error { return g.c.StopTransfer(ctx, id) }

// Remove is for a comparison.
func (g *Guest) Remove(ctx context.Context, id string) error {
	g.c.EndComparison(ctx, id)
	return nil
}
