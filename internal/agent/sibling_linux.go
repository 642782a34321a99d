package agent

import (
	"os"
	"path/filepath"

	"volume-mover/internal/api"
	"volume-mover/transfer"
)

// A transfer.Agent is one end of a transfer. For a transfer within this node the
// source is its sibling, which has the same key and only dials.

func (n *node) siblingDir() string { return filepath.Join(n.stateDir, "local") }

func (n *node) agentFor(t *api.Transfer, side api.Side) (*transfer.Agent, error) {
	if side == api.Destination || t.Spec.Destination.AgentNode() != n.nodeName {
		return n.agent, nil
	}
	return n.startSibling()
}

func (n *node) startSibling() (*transfer.Agent, error) {
	if sibling := n.site.sibling.Load(); sibling != nil {
		return sibling, nil
	}
	sibling, err := n.agent.StartSibling(n.siblingDir())
	if err != nil {
		return nil, err
	}
	n.site.sibling.Store(sibling)
	return sibling, nil
}

// resumeSibling starts the sibling if it has left checkpoints, which may have to be removed.
func (n *node) resumeSibling() error {
	left, _ := os.ReadDir(n.siblingDir()) // most nodes never have the directory
	if len(left) == 0 {
		return nil
	}
	_, err := n.startSibling()
	return err
}

func (n *node) closeSibling() error {
	if sibling := n.site.sibling.Load(); sibling != nil {
		return sibling.Close()
	}
	return nil
}
