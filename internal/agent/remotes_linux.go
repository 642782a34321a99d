package agent

import (
	"encoding/hex"
	"fmt"
	"sync"

	"volume-mover/internal/api"
	"volume-mover/internal/relay"
	"volume-mover/transfer"
)

// relays are the bridges through which mover-ctl carries packets, by the names that Transfers give them.
type relays struct {
	mu   sync.Mutex
	open map[string]bridge
}

type bridge struct {
	*relay.Bridge
	port int32
}

// keep opens the bridges that are wanted, and closes the others.
func (r *relays) keep(wanted map[string]bool, agentPort int) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for name, b := range r.open {
		if !wanted[name] {
			b.Close()
			delete(r.open, name)
		}
	}
	for name := range wanted {
		if _, open := r.open[name]; open {
			continue
		}
		b, err := relay.Open(agentPort)
		if err != nil {
			return err
		}
		port, err := b.Listen()
		if err != nil {
			b.Close()
			return err
		}
		r.open[name] = bridge{b, int32(port)}
	}
	return nil
}

// of returns the zero bridge for an end that has none.
func (r *relays) of(far api.Endpoint) bridge {
	if far.Remote == nil {
		return bridge{}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.open[far.Remote.Relay]
}

// wantedRelays names those of this node's Transfers that still have something to send.
func (n *node) wantedRelays(transfers []*api.Transfer) map[string]bool {
	wanted := map[string]bool{}
	for _, t := range transfers {
		here := t.Spec.Source.Node == n.nodeName || t.Spec.Destination.Node == n.nodeName
		if remote := t.Remote(); here && remote != nil && remote.Relay != "" && !t.Spec.Closed && !t.Spec.Paused {
			wanted[remote.Relay] = true
		}
	}
	return wanted
}

// peerAt is the agent of the far end of a Transfer.
func (n *node) peerAt(far api.Endpoint) (transfer.Peer, error) {
	remote := far.Remote
	if remote == nil {
		return n.peer(far.Node, far.Hosts)
	}
	if remote.Node != "" {
		return n.peer(remote.Node, remote.Addresses)
	}
	key, err := hex.DecodeString(string(remote.Key))
	if len(key) == 0 || err != nil { // which an order would take for this agent's own
		return transfer.Peer{}, fmt.Errorf("the order for transfer %s has no key for its peer", remote.ID)
	}
	if remote.Relay == "" {
		return transfer.Peer{Key: key, Addresses: remote.Addresses}, nil
	}
	b := n.relays.of(far)
	if b.Bridge == nil {
		return transfer.Peer{}, fmt.Errorf("the relay %s is not open", remote.Relay)
	}
	return transfer.Peer{Key: key, Addresses: []string{b.Address()}, Tunnelled: true}, nil
}
