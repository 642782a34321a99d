package pair

import (
	"context"
	"net"
	"slices"
	"strconv"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/problem"
)

// mostAddresses is as many as a Remote holds.
const mostAddresses = 32

// Path is how the agents of two clusters reach each other. The zero value is directly, dialled from either side.
type Path struct {
	// Via is an outside address of the other cluster's agent. With no port, it has the agent's own.
	Via string
	// Relay has mover-ctl carry the packets.
	Relay bool
}

// link gives each half the other's agent.
func (d *Draft) link() {
	sender, receiver := &d.Sender.Move.Spec, &d.Receiver.Move.Spec
	sender.Link = &api.Link{Node: sender.TargetNode, Remote: d.remoteOf(d.to, receiver.TargetNode)}
	receiver.Link = &api.Link{Node: receiver.TargetNode, Remote: d.remoteOf(d.from, sender.TargetNode)}
	near, _ := d.sides()
	far := &near.Move.Spec.Link.Remote
	if far.Key != "" && far.Key == d.known.Key {
		far.Addresses = joined(d.known.Addresses, far.Addresses)
	}
	if d.path.Via != "" {
		far.Addresses = joined([]string{withPort(d.path.Via, far.Addresses)}, far.Addresses)
	}
}

// remoteOf describes the agent of a node. If there is none, a plan says so.
func (d *Draft) remoteOf(cluster *facts.Cluster, name string) api.Remote {
	partner := d.Sender.Move.Spec.Partner
	node, agent := facts.Find(cluster.Nodes, name), facts.Find(cluster.Agents, name)
	switch {
	case node == nil || agent == nil:
		return api.Remote{}
	case !partner.OtherCluster:
		return api.Remote{Node: name, Addresses: facts.ExternalHosts(node)}
	case d.path.Relay:
		return api.Remote{Key: api.KeyOf(agent.Status.PublicKey), Relay: partner.ID}
	}
	var addresses []string
	for _, host := range slices.Concat(agent.Status.Hosts, facts.ExternalHosts(node)) {
		addresses = append(addresses, net.JoinHostPort(host, strconv.Itoa(int(agent.Status.Port))))
	}
	return api.Remote{Key: api.KeyOf(agent.Status.PublicKey), Addresses: joined(nil, addresses)}
}

func joined(first, more []string) (all []string) {
	for _, address := range slices.Concat(first, more) {
		if !slices.Contains(all, address) && len(all) < mostAddresses {
			all = append(all, address)
		}
	}
	return all
}

// withPort gives an address that has none the port of some others.
func withPort(address string, others []string) string {
	host, port, _ := net.SplitHostPort(address)
	if port == "" && len(others) > 0 {
		_, port, _ = net.SplitHostPort(others[0])
	}
	return net.JoinHostPort(host, port)
}

func (d *Draft) noPath(cause string) *problem.Problem {
	near, _ := d.sides()
	node, partner := near.Move.Spec.TargetNode, near.Move.Spec.Partner
	none := problem.New(problem.NoDirectPath, problem.Agent(partner.Node),
		"the agents on %s here and on %s%s cannot reach each other: %s", node, partner.Node, partner.Where(), cause)
	switch {
	case !partner.OtherCluster:
		return problem.New(problem.AgentsUnreachable, problem.Agent(partner.Node),
			"the agents on %s and %s cannot reach each other: %s", node, partner.Node, cause)
	case d.path.Via != "":
		return none.WithRemedy("have %s forward UDP to the agent on %s, or use --relay", d.path.Via, partner.Node)
	}
	return none.WithRemedy("add --relay to carry the data through this command, "+
		"or --via HOST:PORT if an outside address leads to the agent on %s", partner.Node)
}

// Reroute gives a pair that is under way the path of a draft that asks for one, if that opens.
func (d *Draft) Reroute(ctx context.Context, sender *api.VolumeMove) error {
	if !d.pathGiven || !sender.CrossesClusters() {
		return nil
	}
	receiver, err := Half{d.Sender.Client, sender}.Partner(ctx)
	if err != nil {
		return err
	}
	if err := d.gather(ctx); err != nil {
		return err
	}
	d.Sender.Move = sender.DeepCopy()
	d.Receiver.Move = receiver.Move.DeepCopy()
	target := d.Receiver.Move.Spec.TargetNode
	paths := d.tryPaths(ctx, []string{target})
	defer paths.stop()
	failure, err := paths.await(target)
	if err != nil {
		return err
	}
	if failure != "" {
		return d.noPath(failure)
	}
	for _, half := range d.halves() {
		wanted := half.Move.Spec.Link.Remote
		err := half.Steer(ctx, half.Move, func(move *api.VolumeMove) *problem.Problem {
			remote := &move.Spec.Link.Remote
			remote.Addresses = wanted.Addresses
			remote.Relay = wanted.Relay
			return nil
		})
		if err != nil {
			return d.blame(half, err)
		}
	}
	*sender = *d.Sender.Move
	return nil
}
