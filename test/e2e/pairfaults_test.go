//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/test/harness"
)

// moment is one in the commit of a pair: a half has journalled something, and has yet to act on it or tell of it.
type moment struct {
	when       string
	ofReceiver bool
	at         func(*api.VolumeMove) bool
	// committed says that the sender has.
	committed bool
}

var (
	momentSealed    = moment{"the receiver has sealed", true, (*api.VolumeMove).InDoubt, false}
	momentCommitted = moment{"the sender has committed", false, atStep(api.StepRebind), true}
	momentBound     = moment{"the receiver has bound", true, atStep(api.StepTidy), true}
	moments         = []moment{
		{"the sender fences", false, atStep(api.StepFence), false},
		{"the receiver has heard of the fence", true, atStep(api.StepFence), false},
		{"the workload has stopped", false, atStep(api.StepFinalPass), false},
		momentSealed,
		momentCommitted,
		{"the receiver has heard of the commit", true, atStep(api.StepRebind), true},
		momentBound,
	}
)

// heldPair is a move that stands at a moment.
type heldPair struct {
	*traveller
	moment
	release func()
}

// holdPairs brings a new move to each of some moments. A node cuts over no more than eight at once.
func holdPairs(t *testing.T, away *site, sending, receiving *ownController, at []moment, flags ...string) []heldPair {
	t.Helper()
	travellers := newTravellers(t, away, len(at))
	for _, v := range travellers {
		v.start(append(flags, "--cutover", "manual")...)
	}
	for _, v := range travellers {
		v.awaitPhase(api.Ready)
	}
	var held []heldPair
	var awaits []func()
	for i, v := range travellers {
		controller, name := sending, v.name
		if at[i].ofReceiver {
			controller, name = receiving, v.receiverName()
		}
		await, release := controller.arm(t, name, at[i].at)
		awaits = append(awaits, await)
		v.transfer("cutover", v.name, "--detach").Expect(0)
		held = append(held, heldPair{v, at[i], release})
	}
	for _, await := range awaits {
		await()
	}
	for _, h := range held {
		if givenUp := h.sender().Status.Abandoned; givenUp != "" {
			t.Fatalf("the moment where %s has passed: %s", h.when, givenUp)
		}
	}
	return held
}

func releaseAll(held []heldPair) {
	for _, h := range held {
		h.release()
	}
}

// awaitWorkloadOrAdvice waits until the writer runs in one place, or both halves say how to settle it.
func (h heldPair) awaitWorkloadOrAdvice() {
	h.t.Helper()
	eventually(h.t, "the workload, or advice, where "+h.when, func() bool {
		const advice = "--other-cluster-gone"
		if strings.Contains(h.sender().Status.Message, advice) &&
			strings.Contains(h.receiver().Status.Message, advice) {
			return true
		}
		if h.committed {
			return h.bound(h.to) && len(h.writing()) == 1
		}
		return h.sender().AwaitsRetry() && len(h.writing()) == 1
	})
}

func testFaultsOfTheCommit(t *testing.T, away *site) {
	sending, receiving := home.newOwnController(t, nil), away.newOwnController(t, nil)
	t.Run("the link is cut", func(t *testing.T) {
		testCutLink(t, holdPairs(t, away, sending, receiving, slices.Concat(toSettle, moments[2:5]), shortCutover...))
	})
	t.Run("the link is cut at the other moments", func(t *testing.T) {
		onlyInFull(t)
		others := slices.Concat(toSettle, moments[:2], moments[5:])
		testCutLink(t, holdPairs(t, away, sending, receiving, others, shortCutover...))
	})
	for _, side := range []string{"sender", "receiver"} {
		t.Run("the "+side+" is deleted", func(t *testing.T) {
			onlyInFull(t)
			held := holdPairs(t, away, sending, receiving, moments)
			for _, h := range held {
				s, name := home, h.name
				if side == "receiver" {
					s, name = away, h.receiverName()
				}
				s.kubectl(t, "delete", "volumemove", name, "--wait=false")
			}
			releaseAll(held)
			for _, h := range held {
				h.expectSettled(side == "receiver")
			}
		})
	}
}

// toSettle are the moments of the three moves that a person settles while the link is down.
var toSettle = []moment{momentCommitted, momentCommitted, momentSealed}

var shortCutover = []string{"--max-downtime", "20s"}

// testCutLink takes those three, and then any that are to carry on once it is back.
func testCutLink(t *testing.T, held []heldPair) {
	carried, givenBack, boundAlone, others := held[0], held[1], held[2], held[3:]
	mend := cutLink(t)
	kubectl(t, "delete", "deployment", "writer", "-n", boundAlone.from.namespace)
	releaseAll(held)
	for _, h := range append([]heldPair{carried, givenBack}, others...) {
		h.awaitWorkloadOrAdvice()
	}
	kubectl(t, "patch", "volumemove", carried.name, "--type=merge", "-p", `{"spec":{"startTimeout":"1s"}}`)
	home.awaitMove(t, carried.name, "be overdue", (*api.VolumeMove).Overdue)
	carried.transfer("status", carried.name, "--watch").Expect(0)
	carried.expectAt(carried.to)
	testGivingBack(t, givenBack.traveller)
	testBindingAlone(t, boundAlone.traveller)
	mend()
	for _, h := range others {
		h.transfer("cutover", h.name, "--detach").Expect(0)
	}
	for _, h := range others {
		h.awaitPhase(api.Succeeded)
		h.expectAt(h.to)
	}
	givenBack.to.awaitMove(t, givenBack.receiverName(), "end", (*api.VolumeMove).Resting)
	givenBack.expectAt(givenBack.from)
	home.awaitMove(t, boundAlone.name, "warn", func(move *api.VolumeMove) bool {
		return strings.Contains(move.Status.Message, "both may be in use")
	})
}

// expectSettled checks a pair of which one half was deleted. A receiver that has sealed still does as it is told.
func (h heldPair) expectSettled(receiverDeleted bool) {
	h.t.Helper()
	eventually(h.t, "both halves to end where "+h.when, func() bool {
		deleted, other := h.sender(), h.receiver()
		if receiverDeleted {
			deleted, other = other, deleted
		}
		return deleted == nil && other.Resting()
	})
	// Before the seal, the deletion races with the commit.
	sealed := h.when == momentSealed.when
	if h.committed || sealed && receiverDeleted || !sealed && h.bound(h.to) {
		h.expectAt(h.to)
		return
	}
	h.expectUndone()
}

// testGivingBack is for a sender that has committed, and whose receiver has not heard.
func testGivingBack(t *testing.T, v *traveller) {
	t.Helper()
	v.transfer("cancel", v.name).Expect(1).Complains("is committed")
	v.to.ctl(t, "transfer", "cancel", v.receiverName()).Expect(1).Complains("does as its sender decides")
	v.transfer("cancel", v.name, "--other-cluster-gone").Expect(1).Complains("is there")
	ctl(t, "transfer", "cancel", v.name, "--other-cluster-gone").Expect(0)
	v.expectAt(v.from)
}

// testBindingAlone is for a receiver that has sealed, and whose sender will never run the workload again.
func testBindingAlone(t *testing.T, v *traveller) {
	t.Helper()
	v.to.awaitMove(t, v.receiverName(), "be in doubt", func(move *api.VolumeMove) bool {
		return strings.Contains(move.Status.Message, "cutover "+move.Name+" --other-cluster-gone")
	})
	v.to.ctl(t, "transfer", "cutover", v.receiverName(), "--other-cluster-gone").Expect(0)
	v.expectAt(v.to)
}

func testEveryWriteOfAPair(t *testing.T, away *site) {
	type variant struct{ way, ending string }
	var all []variant
	for _, way := range []string{dies, replyLost, refused} {
		all = append(all, variant{way, "revert"}, variant{way, "cancel"})
	}
	for _, c := range sample(all, variant{dies, "cleanup"}) {
		t.Run(c.way+", up to a "+c.ending, func(t *testing.T) {
			v := newTravellers(t, away, 1)[0]
			saboteurs := []*saboteur{v.sabotage(home, c.way), v.sabotage(away, c.way)}
			v.start()
			switch c.ending {
			case "cancel":
				home.awaitMove(t, v.name, "fence", func(move *api.VolumeMove) bool { return move.Status.Fence != nil })
				v.transfer("cancel", v.name).Expect(0)
				v.expectUndone()
			case "revert":
				v.awaitPhase(api.Succeeded)
				v.expectAt(v.to)
				v.transfer("revert", v.name).Expect(0)
				v.transfer("cleanup", v.name+"-back", "--yes").Expect(0)
				v.expectAt(v.from)
			default:
				v.awaitPhase(api.Succeeded)
				v.expectAt(v.to)
				v.transfer("cleanup", v.name, "--yes").Expect(0)
			}
			eventually(t, "one copy to be left", func() bool { return v.copiesIn(home)+v.copiesIn(away) == 1 })
			for _, s := range saboteurs {
				s.stop(t)
			}
		})
	}
}

// sabotage replaces the controller of a cluster by one whose every write goes wrong.
func (v *traveller) sabotage(in *site, way string) *saboteur {
	s := &saboteur{way: way, tried: map[string]bool{}, check: v.checkInvariants}
	controller := in.newOwnController(v.t, s.intercept)
	s.kill = func() {
		controller.Kill()
		controller.start()
	}
	s.victim.Store(&v.name)
	return s
}

// checkInvariants is what must hold of two clusters after any write at all.
func (v *traveller) checkInvariants(after string) {
	offers := func(p place) (offered bool) {
		volumes, err := p.core.CoreV1().PersistentVolumes().List(v.t.Context(), list)
		if err != nil {
			return false
		}
		for _, pv := range volumes.Items {
			ref := pv.Spec.ClaimRef
			offered = offered || ref != nil && ref.Namespace == p.namespace && pv.Status.Phase != corev1.VolumeReleased
		}
		return offered
	}
	// The other controller goes on meanwhile, so one look at each could see the data before and after it has moved.
	if offers(v.from) && offers(v.to) && offers(v.from) && offers(v.to) {
		v.t.Errorf("after %s, the claims of both clusters can have a volume", after)
	}
}

// testAPIServerAway cuts the power of either control plane, with a move at each moment.
func testAPIServerAway(t *testing.T, away *site) {
	onlyInFull(t)
	for _, s := range []*site{away, home} {
		t.Run(s.name, func(t *testing.T) {
			sending, receiving := home.newOwnController(t, nil), away.newOwnController(t, nil)
			held := holdPairs(t, away, sending, receiving, moments, shortCutover...)
			harness.Check(t, s.hosts.Stop(s.hosts.ControlPlane()))
			restart := sync.OnceFunc(func() {
				harness.Check(t, s.hosts.Start(s.hosts.ControlPlane()))
				eventually(t, "the API server", func() bool {
					_, err := s.mover.Moves.List(t.Context(), list)
					return err == nil
				})
			})
			defer restart()
			releaseAll(held)
			for _, h := range held {
				h.awaitWithout(s)
			}
			restart()
			for _, h := range held {
				home.awaitMove(t, h.name, "go on, or go back", func(move *api.VolumeMove) bool {
					return move.AwaitsRetry() || move.Status.Phase.Ended()
				})
				h.transfer("cutover", h.name).Expect(0)
				h.expectAt(h.to)
			}
		})
	}
}

// awaitWithout waits until the writer runs, or the half that can still be read says how to settle it.
func (h heldPair) awaitWithout(gone *site) {
	h.t.Helper()
	left := h.sender
	if gone == home {
		left = h.receiver
	}
	eventually(h.t, "the workload, or advice, where "+h.when, func() bool {
		return len(h.writing()) == 1 || strings.Contains(left().Status.Message, "--other-cluster-gone")
	})
}
