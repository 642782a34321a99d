package agent

import (
	"os"
	"path/filepath"

	"volume-mover/internal/api"
	"volume-mover/transfer"
)

// A transfer.Agent is one end of a transfer. For a transfer within this node the
// source is a second one, with the same key, that only dials.

func (n *node) twinDir() string { return filepath.Join(n.stateDir, "local") }

func (n *node) agentFor(t *api.Transfer, side api.Side) (*transfer.Agent, error) {
	if side == api.Destination || t.Spec.Destination.Node != n.nodeName {
		return n.agent, nil
	}
	err := n.startTwin()
	return n.twin, err
}

func (n *node) startTwin() (err error) {
	if n.twin == nil {
		config := n.config
		config.Listen, config.StateDir = "", n.twinDir()
		n.twin, err = transfer.Start(config)
		n.site.twin.Store(n.twin)
	}
	return err
}

// resumeTwin starts the twin if it has left checkpoints, which may have to be removed.
func (n *node) resumeTwin() error {
	if left, _ := os.ReadDir(n.twinDir()); len(left) > 0 {
		return n.startTwin()
	}
	return nil
}

func (n *node) closeTwin() error {
	if n.twin == nil {
		return nil
	}
	return n.twin.Close()
}
