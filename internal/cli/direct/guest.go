package direct

import (
	"context"
	"crypto/ed25519"
	"net/netip"
	"path/filepath"

	"volume-mover/transfer"
)

// Guest is an agent of a cluster, as the partner of a local directory.
type Guest interface {
	agent
	// Meet opens the way for the local agent of a key and a UDP port, and returns how that reaches the guest.
	Meet(ctx context.Context, id string, key ed25519.PublicKey, port int) (transfer.Peer, error)
}

// ParseBeside is Parse for a local directory, as it was typed, that has a role beside a cluster's, of that name.
func ParseBeside(local string, role transfer.Role, name string) (*Pair, error) {
	dir, err := parseEndpoint(local)
	if err != nil {
		return nil, err
	}
	if !dir.local() {
		return nil, errNoStranger
	}
	p := &Pair{source: &end{endpoint: dir}, destination: &end{endpoint: endpoint{name: name}}}
	if role == transfer.Destination {
		p.source, p.destination = p.destination, p.source
	}
	return p, nil
}

// Invite is Connect, for such a pair, which has been through Prepare. Its key lasts as long as this process.
func (p *Pair) Invite(ctx context.Context, guest Guest, o Options) error {
	public, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	host, visitor := p.source, p.destination
	role, stateDir := transfer.Source, p.sourceState(o)
	if p.destination.local() {
		host, visitor = visitor, host
		role, stateDir = transfer.Destination, p.destinationState(o)
	}
	visitor.agent = guest
	visitor.order = o.Order
	visitor.order.Role = otherRole[role]
	self, err := host.connect(key, stateDir, "127.0.0.1:0")
	if err != nil {
		return err
	}
	address, err := netip.ParseAddrPort(self.Addresses[0])
	if err != nil {
		return err
	}
	peer, err := guest.Meet(ctx, o.Order.ID, public, int(address.Port()))
	host.writeOrder(o.Order, role, peer)
	return err
}

var otherRole = map[transfer.Role]transfer.Role{
	transfer.Source: transfer.Destination, transfer.Destination: transfer.Source,
}

func (p *Pair) sourceState(o Options) string { return filepath.Join(o.StateDir, "from-"+o.Order.ID) }

// destinationState is shared by all copies to one local directory, so that each knows of the others.
func (p *Pair) destinationState(o Options) string {
	return filepath.Join(o.StateDir, "to-"+shortHash(p.destination.dir))
}
