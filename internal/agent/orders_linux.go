package agent

import (
	"time"

	"volume-mover/internal/api"
	"volume-mover/transfer"
)

// endKey names one end of a Transfer as its checkpoint does, which may be all that is left of it.
type endKey struct {
	agent *transfer.Agent
	id    string
}

// dispatch hands each Transfer that names this node to the goroutine of its end, and returns when
// to look again. It waits for no volume's disk, and for no API call.
func (n *node) dispatch() time.Duration {
	pause := idleLookEvery
	for key, e := range n.ends {
		if e.finished.Load() {
			delete(n.ends, key)
		}
	}
	transfers := listed[*api.Transfer](n.orders)
	if err := n.relays.keep(n.wantedRelays(transfers), n.port()); err != nil {
		n.log.Warn("cannot open a relay", "error", err)
		pause = retryAfter
	}
	wanted := map[endKey]bool{}
	for _, t := range transfers {
		for _, side := range []api.Side{api.Destination, api.Source} {
			if t.End(side).Node != n.nodeName {
				continue
			}
			agent, err := n.agentFor(t, side)
			if err != nil {
				n.log.Warn("cannot follow a transfer", "transfer", t.Name, "error", err)
				pause = retryAfter
				continue
			}
			key := endKey{agent, t.OrderID()}
			wanted[key] = true
			n.tell(key, side, t)
		}
	}
	for _, key := range n.knownEnds() {
		if !wanted[key] {
			n.tell(key, "", nil)
		}
	}
	return pause
}

// knownEnds are those that have a goroutine or a checkpoint.
func (n *node) knownEnds() (keys []endKey) {
	for key := range n.ends {
		keys = append(keys, key)
	}
	for _, agent := range n.site.agents() {
		for _, id := range agent.IDs() {
			keys = append(keys, endKey{agent, id})
		}
	}
	return keys
}

// tell gives an end its Transfer, or nil if that is gone, and starts its goroutine if need be.
func (n *node) tell(key endKey, side api.Side, t *api.Transfer) {
	if e := n.ends[key]; e != nil {
		e.update(t)
		return
	}
	e := &end{node: n, side: side, agent: key.agent, id: key.id, latest: t}
	n.ends[key] = e
	n.workers.Go(e.follow)
}
