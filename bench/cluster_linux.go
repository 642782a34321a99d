package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"volume-mover/test/wan/link"
)

// The Makefile's ON_CLUSTER names the groups that need the test cluster; see test/testbed/with-cluster.
const (
	testbed   = "test/testbed/cluster"
	namespace = "bench"
	patience  = 15 * time.Minute
)

var (
	untilPatienceEnds = fmt.Sprint("--timeout=", patience)

	// clusterPrefix starts the names of the cluster's network namespaces.
	clusterPrefix = cmp.Or(os.Getenv("TESTBED_NAME"), "mover") + "-"
	source        = link.Host{Namespace: clusterPrefix + "node-1", IP: "10.200.0.11", Device: "uplink"}
	target        = link.Host{Namespace: clusterPrefix + "node-2", IP: "10.200.0.12", Device: "uplink"}
)

func nodeName(host link.Host) string { return strings.TrimPrefix(host.Namespace, clusterPrefix) }

// onNode is a node's directory as this machine sees it.
func onNode(host link.Host, dir string) string {
	return filepath.Join(filepath.Dir(os.Getenv("KUBECONFIG")), nodeName(host), dir)
}

func kubectl(args ...string) string {
	return run("kubectl", append([]string{"-n", namespace}, args...)...)
}

func apply(manifest string) {
	cmd := exec.Command("kubectl", "-n", namespace, "apply", "-f", "-")
	cmd.Stdin = strings.NewReader(manifest)
	output(cmd)
}

// await asks twice a second until the answer is yes.
func await(what string, done func() bool) {
	began := time.Now()
	for !done() {
		stopIfInterrupted()
		if time.Since(began) > patience {
			check(fmt.Errorf("waited %s for %s", patience, what))
		}
		time.Sleep(500 * time.Millisecond)
	}
}
