//go:build e2e

package e2e

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"volume-mover/internal/api"
	"volume-mover/internal/kube"
	"volume-mover/test/harness"
)

// The second cluster has a node that the source can dial, and one with the source's own name and address.
// Only a port of its gateway leads to that one.
const (
	reachable      = "node-4"
	namesake       = "node-1"
	outsideAddress = "10.201.0.2:7501"
)

// site is one cluster, for the tests that need to tell two apart.
type site struct {
	name, kubeconfig string
	hosts            machines
	nodes            []string
	config           *rest.Config
	core             kubernetes.Interface
	mover            *kube.Client
}

// home is the cluster of all the other tests.
var home *site

// newSecondCluster starts one that has the images, and nothing installed. It is removed when the test ends.
func newSecondCluster(t *testing.T) *site {
	second := testbed{second: true}
	harness.Check(t, second.do("down"))
	t.Cleanup(func() { harness.Check(t, second.do("down")) })
	harness.Check(t, second.do("up"))
	harness.Check(t, loadWorkloadImage(second))
	harness.Check(t, second.Load(filepath.Join(*buildDir, "dist", "image.tar")))
	s := &site{name: "away", hosts: second, nodes: []string{namesake, reachable}}
	s.kubeconfig = filepath.Join(filepath.Dir(home.kubeconfig), "other.conf")
	s.config = harness.Must(clientcmd.BuildConfigFromFlags("", s.kubeconfig))(t)
	s.config.QPS = -1
	s.config.Timeout = 15 * time.Second
	s.core = harness.Must(kubernetes.NewForConfig(s.config))(t)
	s.mover = harness.Must(kube.New(s.config))(t)
	return s
}

func (s *site) kubectl(t *testing.T, args ...string) string {
	t.Helper()
	return kubectl(t, append([]string{"--kubeconfig", s.kubeconfig}, args...)...)
}

func (s *site) ctl(t *testing.T, args ...string) harness.Result {
	t.Helper()
	return ctl(t, append(args, "--kubeconfig", s.kubeconfig)...)
}

func (s *site) apply(t *testing.T, namespace, manifest string) {
	t.Helper()
	apply(t, namespace, manifest, "--kubeconfig", s.kubeconfig)
}

func (s *site) onNode(t *testing.T, node, script string) string {
	t.Helper()
	return strings.TrimSpace(harness.Must(s.hosts.Exec(node, "sh", "-c", script))(t))
}

// move is nil if there is none.
func (s *site) move(t *testing.T, name string) *api.VolumeMove {
	t.Helper()
	move, err := s.mover.Moves.Get(t.Context(), name, get)
	if apierrors.IsNotFound(err) {
		return nil
	}
	return harness.Must(move, err)(t)
}

func (s *site) awaitMove(t *testing.T, name, what string, holds func(*api.VolumeMove) bool) (move *api.VolumeMove) {
	t.Helper()
	eventually(t, "move "+name+" to "+what, func() bool {
		move = s.move(t, name)
		return move != nil && holds(move)
	})
	return move
}

// binding has nil for what does not exist.
func (s *site) binding(t *testing.T, namespace, name string) (*corev1.PersistentVolumeClaim, *corev1.PersistentVolume) {
	t.Helper()
	claim, err := s.core.CoreV1().PersistentVolumeClaims(namespace).Get(t.Context(), name, get)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	harness.Check(t, err)
	if claim.Spec.VolumeName == "" {
		return claim, nil
	}
	volume, err := s.core.CoreV1().PersistentVolumes().Get(t.Context(), claim.Spec.VolumeName, get)
	if apierrors.IsNotFound(err) {
		return claim, nil
	}
	return claim, harness.Must(volume, err)(t)
}

// cutLink drops the agents' packets between the two clusters. Both API servers can still be reached.
func cutLink(t *testing.T) (mend func()) {
	t.Helper()
	const rules = "add table ip cut; add chain ip cut through { type filter hook forward priority 0; }; " +
		"add rule ip cut through iifname abroad meta l4proto udp drop; " +
		"add rule ip cut through oifname abroad meta l4proto udp drop"
	harness.Must(output(exec.Command("nft", rules)))(t)
	mend = func() { harness.Must(output(exec.Command("nft", "add table ip cut; delete table ip cut")))(t) }
	t.Cleanup(mend)
	return mend
}
