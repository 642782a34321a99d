//go:build e2e

package e2e

import (
	"fmt"
	"os/exec"
	"strings"
)

// machines is all that the tests need of a cluster beyond its API server, which
// they reach through KUBECONFIG. The cluster must have three nodes, local-path
// as its default class, and node addresses that this process can reach.
type machines interface {
	// Nodes names the three nodes, and ControlPlane the host of the API server.
	Nodes() [3]string
	ControlPlane() string
	// SharedDirectory is the path at which every node has one and the same directory.
	SharedDirectory() string
	// KubeletLog is a command that prints the log of a node's kubelet.
	KubeletLog() string
	// Exec runs a command on a node, and returns its output.
	Exec(node string, command ...string) (string, error)
	// Load gives an image archive to every node.
	Load(archive string) error
	// LoadTree gives every node an image that is made of a directory.
	LoadTree(image, dir string) error
	// Stop cuts a host's power, and Start boots it again.
	Stop(host string) error
	Start(host string) error
	// Renew boots a new machine, with an empty disk, in place of a node that is stopped. It registers with the taint.
	Renew(node, taint string) error
}

// testbed is the cluster of test/testbed, or the second one beside it.
type testbed struct{ second bool }

func (testbed) Nodes() [3]string     { return [3]string{"node-1", "node-2", "node-3"} }
func (testbed) ControlPlane() string { return "control" }

func (testbed) SharedDirectory() string { return "/var/shared" }
func (testbed) KubeletLog() string      { return "cat /var/log/kubelet.log" }

func (b testbed) Exec(node string, command ...string) (string, error) {
	return b.run(append([]string{"exec", node}, command...)...)
}

func (b testbed) Load(archive string) error        { return b.do("load", archive) }
func (b testbed) LoadTree(image, dir string) error { return b.do("load", image, dir) }
func (b testbed) Stop(host string) error           { return b.do("stop", host) }
func (b testbed) Start(host string) error          { return b.do("start", host) }
func (b testbed) Renew(node, taint string) error   { return b.do("renew", node, taint) }

func (b testbed) do(args ...string) error {
	_, err := b.run(args...)
	return err
}

func (b testbed) run(args ...string) (string, error) {
	if b.second {
		args = append([]string{"second"}, args...)
	}
	return output(exec.Command("../testbed/cluster", args...))
}

func output(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s%s", cmd, err, out, &stderr)
	}
	return string(out), err
}
