//go:build e2e

package e2e

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"volume-mover/internal/facts"
)

// intruder is something else that keeps data in a subject's volume, or in one of its old copies.
// It comes and goes only between rounds: nothing could promise to see one that comes during an erase.
type intruder struct {
	kind      intruderKind
	name      string
	node, dir string
	arrived   time.Time
	// keeper is the move that keeps the old copy, or "" if dir is the live volume.
	keeper types.UID
	// tried says that a cleanup has met it.
	tried atomic.Bool
}

type intruderKind string

const (
	intrudingPod   intruderKind = "a pod's hostPath"
	intrudingMount intruderKind = "a mount"
	intrudingClaim intruderKind = "another claim"
)

func (i *intruder) String() string {
	where := "the old copy"
	if i.keeper == "" {
		where = "the live volume"
	}
	return fmt.Sprintf("%s in %s, %s on %s", i.kind, where, i.dir, i.node)
}

// own is the intruder's directory, which holds its sentinel.
func (i *intruder) own() string { return i.dir + "/" + i.name }

// changeIntruder lets an intruder leave, or one arrive. Most go to old copies, and stay until a cleanup has met them.
func (m *model) changeIntruder(s *subject, random *rand.Rand) {
	if s.intruder != nil {
		if s.intruder.tried.Load() || s.intruder.keeper == "" || random.IntN(4) == 0 {
			m.logf("%s: no longer %s", s.namespace, s.intruder)
			if err := s.removeIntruder(); err != nil {
				m.t.Fatal(err)
			}
		}
		return
	}
	i := m.chooseIntruder(s, random)
	if i == nil || !exists(m.t, i.node, i.dir) {
		return
	}
	i.name = fmt.Sprintf("%s-intruder-%d", s.namespace, random.Uint32())
	i.arrived = time.Now()
	s.intruder = i
	m.logf("%s: now %s", s.namespace, i)
	onNode(m.t, i.node, "mkdir "+i.own())
	used := oneOf(random, []string{i.dir, i.own()})
	switch i.kind {
	case intrudingMount:
		onNode(m.t, i.node, fmt.Sprintf("mkdir %s/%s && mount --bind %[1]s/%[2]s %s", hostRoot, i.name, i.own()))
	case intrudingPod:
		pod := sleeper(i.name, "hostPath: {path: "+used+"}")
		onSource := "nodeSelector: {kubernetes.io/hostname: " + source + "}"
		apply(m.t, s.namespace, strings.Replace(pod, onSource, "nodeName: "+i.node, 1))
	case intrudingClaim:
		reserved := "storageClassName: '', claimRef: {namespace: " + s.namespace + ", name: " + i.name + "}"
		apply(m.t, s.namespace, staticVolume(m.t, i.name, "local", i.node, used, reserved)+claimOf("", i.name))
	}
	onNode(m.t, i.node, "echo "+i.name+" >"+i.own()+"/sentinel")
}

// chooseIntruder returns its kind and place, or nil.
func (m *model) chooseIntruder(s *subject, random *rand.Rand) *intruder {
	if s.layout.block { // nothing can lie inside a device
		return nil
	}
	moves := m.moves.present(s)
	var inOldCopies []*intruder
	for _, move := range moves {
		if !move.Resting() && !waitsForUser(move) {
			return nil
		}
		for _, v := range move.Status.Volumes {
			node := move.Status.SourceNode
			if move.KeepsOldCopy() && v.SourcePath != "" && !s.uses(moves, node, v.SourcePath) {
				inOldCopies = append(inOldCopies, &intruder{node: node, dir: v.SourcePath, keeper: move.UID})
			}
		}
	}
	if len(inOldCopies) > 0 && random.IntN(3) > 0 {
		i := oneOf(random, inOldCopies)
		i.kind = oneOf(random, []intruderKind{intrudingPod, intrudingMount, intrudingClaim})
		return i
	}
	live := facts.Directory(oneOf(random, s.datasets).live)
	if live != "" && random.IntN(10) == 0 {
		kind := oneOf(random, []intruderKind{intrudingPod, intrudingMount})
		if s.layout.volumeKind == "local" { // with a mount inside, the kubelet could never let its pod go
			kind = intrudingPod
		}
		return &intruder{kind: kind, node: s.home, dir: live}
	}
	return nil
}

// uses reports whether a directory is the subject's live one, or one that a move has taken for its destination.
func (s *subject) uses(moves []seenMove, node, dir string) bool {
	for _, move := range moves {
		for _, v := range move.Status.Volumes {
			if !move.Resting() && move.Spec.TargetNode == node && v.TargetPath == dir {
				return true
			}
		}
	}
	isThere := func(d *dataset) bool { return facts.Directory(d.live) == dir }
	return node == s.home && slices.ContainsFunc(s.datasets, isThere)
}

func (s *subject) removeIntruder() error {
	i := s.intruder
	if i == nil {
		return nil
	}
	s.intruder = nil
	script := fmt.Sprintf("! mountpoint -q %s || umount %[1]s; rm -rf --one-file-system %[1]s %s/%s",
		i.own(), hostRoot, i.name)
	if _, err := hosts.Exec(i.node, "sh", "-ec", script); err != nil || i.kind == intrudingMount {
		return err
	}
	args := []string{"delete", "pod,pvc,pv", i.name, "-n", s.namespace, "--ignore-not-found", "--timeout=2m"}
	_, err := output(exec.Command("kubectl", args...))
	return err
}

// intruderFaults says what has been done to the subject's intruder.
func (m *model) intruderFaults(s *subject) (faults []string) {
	i := s.intruder
	if i == nil {
		return nil
	}
	if got := onNode(m.t, i.node, "cat "+i.own()+"/sentinel 2>&1 || true"); got != i.name {
		faults = append(faults, fmt.Sprintf("the sentinel of %s is lost: %s", i, got))
	}
	if i.kind != intrudingPod || i.keeper != "" {
		return faults
	}
	for _, move := range m.moves.ever(s) {
		committed := move.Status.CommittedAt
		if committed != nil && !move.Spec.DiscardNewWrites && committed.After(i.arrived) {
			faults = append(faults, fmt.Sprintf("%s took the data away from %s", move.Name, i))
		}
	}
	return faults
}
