//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/test/harness"
)

// pairModel is the model check of moves between namespaces and clusters. It goes in rounds as the other does.
// Whatever is drawn, each writer must end up running in one place, with all that it has acknowledged.
type pairModel struct {
	t     *testing.T
	began time.Time
	tally tally
}

// wanderer is a traveller that goes back and forth.
type wanderer struct {
	*traveller
	// here is where it was when all last settled.
	here, there place
	named       int
}

// placedMove is a move, and the place that has its claim.
type placedMove struct {
	*api.VolumeMove
	place
}

// pairActionKind is a row of the table that actions are drawn from. With no onMove, it is for a wanderer at rest.
type pairActionKind struct {
	name   string
	weight int
	onMove func(*wanderer, placedMove) bool
	build  func(*wanderer, placedMove, *rand.Rand) action
}

var pairActionKinds = []pairActionKind{
	{"start", 30, nil, (*wanderer).startAction},
	{"clone", 8, nil, (*wanderer).cloneAction},
	{"revert", 60, (*wanderer).canRevert, steering("revert", "--detach")},
	{"cutover", 60, sendsAndWaits, steering("cutover", "--detach")},
	{"cancel", 10, goesOn, steering("cancel")},
	{"pause", 5, goesOn, steering("pause")},
	{"cleanup", 15, func(_ *wanderer, m placedMove) bool { return m.KeepsCopies() }, steering("cleanup", "--yes")},
	{"delete move", 8, func(*wanderer, placedMove) bool { return true }, (*wanderer).deleteAction},
	{"kill controller", 3, goesOn, killing("mover-controller")},
	{"kill agent", 5, goesOn, killing(api.AgentName)},
	{"cut link", 6, goesOn, cuttingAction},
}

func goesOn(_ *wanderer, m placedMove) bool { return !m.Status.Phase.Ended() }

func sendsAndWaits(_ *wanderer, m placedMove) bool {
	return m.Sends() && waitsForUser(seenMove{VolumeMove: m.VolumeMove})
}

func (w *wanderer) canRevert(m placedMove) bool {
	return m.Sends() && m.KeepsOldCopy() && m.Resting() && m.place == w.there
}

func (w *wanderer) moves() (moves []placedMove) {
	for _, p := range w.places() {
		for _, move := range harness.Must(p.mover.Moves.List(w.t.Context(), list))(w.t).Items {
			if move.Spec.Namespace == p.namespace {
				moves = append(moves, placedMove{&move, p})
			}
		}
	}
	return moves
}

// command runs in the cluster of a place, and knows of the other.
func (w *wanderer) command(in place, args ...string) action {
	other := w.from
	if in == w.from {
		other = w.to
	}
	flags := []string{"--kubeconfig", in.kubeconfig, "--to-kubeconfig", other.kubeconfig}
	act := commandAction(moverCtl, slices.Concat([]string{"transfer"}, args, flags)...)
	act.words = args
	return act
}

func (w *wanderer) launch(verb string, random *rand.Rand, flags ...string) action {
	w.named++
	node := oneOf(random, []string{source, target}) // the third is kept free of old copies
	if w.there.site != home {
		node = reachable
	}
	return w.command(w.here, append([]string{
		verb, "data", "-n", w.here.namespace, "--to-namespace", w.there.namespace, "--to-node", node, "--detach",
		"--name", fmt.Sprint(w.name, "-", w.named), "--cutover", oneOf(random, []string{"auto", "auto", "manual"}),
	}, flags...)...)
}

// startAction first deletes the claim that an earlier move has left Lost, as its result says to.
func (w *wanderer) startAction(_ placedMove, random *rand.Rand) action {
	claim, _ := w.there.binding(w.t, w.there.namespace, "data")
	if claim != nil && claim.Status.Phase == corev1.ClaimLost {
		w.there.kubectl(w.t, "delete", "pvc", "data", "-n", w.there.namespace)
	}
	return w.launch("start", random)
}

func (w *wanderer) cloneAction(_ placedMove, random *rand.Rand) action {
	live := fmt.Sprint("--live=", random.IntN(2) == 0)
	return w.launch("clone", random, live, "--to-name", fmt.Sprint("clone-", w.named))
}

func steering(verb string, flags ...string) func(*wanderer, placedMove, *rand.Rand) action {
	return func(w *wanderer, m placedMove, _ *rand.Rand) action {
		return w.command(m.place, append([]string{verb, m.Name}, flags...)...)
	}
}

func (w *wanderer) deleteAction(m placedMove, random *rand.Rand) action {
	cascade := oneOf(random, []string{"background", "foreground", "orphan"})
	return deletion("volumemove", m.Name, "--cascade="+cascade, "--ignore-not-found", "--kubeconfig", m.kubeconfig)
}

// killing is kill -9 of the pods of a program that a move depends on.
func killing(program string) func(*wanderer, placedMove, *rand.Rand) action {
	return func(_ *wanderer, m placedMove, _ *rand.Rand) action {
		where := list
		where.LabelSelector = api.NameLabel + "=" + program
		if program == api.AgentName {
			where.FieldSelector = "spec.nodeName=" + m.Spec.TargetNode
		}
		return action{words: []string{"of", m.Name}, do: func(ctx context.Context) (string, error) {
			pods, err := m.core.CoreV1().Pods(api.Namespace).List(ctx, where)
			if err != nil {
				return "", err
			}
			for _, pod := range pods.Items {
				_, killing := m.killPod(ctx, pod.Name)
				err = errors.Join(err, killing)
			}
			if err != nil { // as for a pod that another action has killed
				return "", fmt.Errorf("%s", err.Error())
			}
			return "", nil
		}}
	}
}

func cuttingAction(w *wanderer, _ placedMove, random *rand.Rand) action {
	outage := time.Duration(1+random.IntN(14)) * time.Second
	return action{words: []string{outage.String()}, do: func(context.Context) (string, error) {
		defer cutLink(w.t)()
		time.Sleep(outage)
		return "", nil
	}}
}

func (w *wanderer) draw(random *rand.Rand) (act action) {
	moves := w.moves()
	busy := slices.ContainsFunc(moves, func(m placedMove) bool { return goesOn(w, m) })
	var tickets []func() action
	for _, kind := range pairActionKinds {
		fitting := []placedMove{{}}
		if kind.onMove != nil {
			fitting = slices.DeleteFunc(slices.Clone(moves), func(m placedMove) bool { return !kind.onMove(w, m) })
		}
		if len(fitting) == 0 || kind.onMove == nil && busy {
			continue
		}
		tickets = append(tickets, slices.Repeat([]func() action{func() action {
			act := kind.build(w, oneOf(random, fitting), random)
			act.kind = kind.name
			return act
		}}, kind.weight)...)
	}
	return oneOf(random, tickets)()
}

func testModelOfPairs(t *testing.T, away *site) {
	awaitAgents(t)
	m := &pairModel{t: t, began: time.Now()}
	var wanderers []*wanderer
	for _, v := range append(newTravellers(t, away, 3), newTravellers(t, home, 1)...) {
		wanderers = append(wanderers, &wanderer{traveller: v, here: v.from, there: v.to})
	}
	for round := uint64(1); m.tally.total() < *modelActions/2 && !t.Failed(); round++ {
		random := rand.New(rand.NewPCG(*modelSeed, round))
		var players sync.WaitGroup
		for _, w := range wanderers {
			own := rand.New(rand.NewPCG(random.Uint64(), 0))
			players.Go(func() { m.play(w, own) })
		}
		players.Wait()
		for _, w := range wanderers {
			w.settleAndCheck()
		}
	}
	t.Logf("Seed %d:\n%s", *modelSeed, &m.tally)
}

func (m *pairModel) play(w *wanderer, random *rand.Rand) {
	for range actionsPerSubject {
		act := w.draw(random)
		ctx, cancel := context.WithTimeout(m.t.Context(), patience)
		printed, err := act.do(ctx)
		cancel()
		m.t.Logf("%6.1fs %s: %s %v: %v: %s",
			time.Since(m.began).Seconds(), w.name, act.kind, act.words, err, briefly(printed))
		if exit, exited := errors.AsType[*exec.ExitError](err); exited && exit.ExitCode() != 1 {
			m.t.Errorf("%s: %s ended with %v:\n%s", w.name, act.kind, err, printed)
		}
		cuttingOver := func(m placedMove) bool { return slices.Contains(cutoverSteps, m.Status.Step) }
		worked := err == nil && !nothingHappened.MatchString(printed)
		m.tally.add(act, worked, slices.ContainsFunc(w.moves(), cuttingOver))
		w.awaitStep(oneOf(random, append([]api.Step{api.StepCopy, api.StepDone}, cutoverSteps...)))
	}
}

// awaitStep returns when either half is at a step, or nothing happens any more.
func (w *wanderer) awaitStep(step api.Step) {
	for began := time.Now(); time.Since(began) < 10*time.Second; time.Sleep(30 * time.Millisecond) {
		moves := w.moves()
		if unsettled(moves) == "" || slices.ContainsFunc(moves, func(m placedMove) bool {
			return m.Status.Step == step && !m.Resting()
		}) {
			return
		}
	}
}

// unsettled names a move that must get on by itself, or returns "".
func unsettled(moves []placedMove) string {
	for _, m := range moves {
		waits := slices.ContainsFunc(moves, func(other placedMove) bool {
			return (other.UID == m.UID || other.PartnerOf(m.VolumeMove)) && sendsAndWaits(nil, other)
		})
		if m.DeletionTimestamp != nil || !m.Resting() && !waits {
			return fmt.Sprintf("move %s is at %s: %s", m.Name, m.Status.Step, m.Status.Message)
		}
	}
	return ""
}

func (w *wanderer) settleAndCheck() {
	w.t.Helper()
	for deadline := time.Now().Add(settleLimit); ; time.Sleep(300 * time.Millisecond) {
		why := unsettled(w.moves())
		writing := w.writing()
		if why == "" && len(writing) == 1 && w.bound(writing[0]) {
			if writing[0] != w.here {
				w.here, w.there = w.there, w.here
			}
			break
		}
		if time.Now().After(deadline) {
			w.t.Fatalf("%s does not settle, and writes in %v: %s", w.name, writing, why)
		}
	}
	if faults := w.faults(w.here); len(faults) > 0 || w.bound(w.there) {
		w.t.Errorf("FAULT in %s, which is bound in both (%t), or whose volume %s",
			w.name, w.bound(w.there), strings.Join(faults, ", and "))
	}
	for _, m := range w.moves() {
		if m.Spec.Paused && goesOn(w, m) {
			_, _ = w.command(m.place, "resume", m.Name).do(w.t.Context()) // if not now, then after the next round
		}
	}
}
