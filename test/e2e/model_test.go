//go:build e2e

package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"volume-mover/internal/api"
	"volume-mover/test/harness"
)

var (
	modelSeed    = flag.Uint64("seed", 1, "the seed of the model check's draws")
	modelActions = flag.Int("actions", 50, "the least number of actions in the model check")
)

const actionsPerSubject = 3

// model is one run of the model check. It goes in rounds:
//
//  1. The subjects are each dealt a few actions, which do not wait for each other.
//  2. All settles, and each subject is checked.
//  3. A subject that has a fault, or too much litter, is replaced. Intruders and hindrances come and go.
//
// The seed fixes the draws, but not the timing, and so not the state that a draw meets.
type model struct {
	t        *testing.T
	began    time.Time
	moves    *moveLog
	subjects []*subject
	tally    tally
	// commands are the actions that are under way, and removals the subjects that are being removed.
	commands, removals sync.WaitGroup
}

func TestModel(t *testing.T) {
	awaitAgents(t)
	m := &model{t: t, began: time.Now(), moves: watchMoves(t)}
	t.Cleanup(m.leave)
	startMonitor(t)
	applyForTest(t, evictionPolicy)
	for _, layout := range modelLayouts {
		if *full || layout.name != "csidevice" {
			m.subjects = append(m.subjects, newSubject(t, layout))
		}
	}
	m.settleAndCheck()

	// However short the run, it puts the gate to the test.
	for round := uint64(1); m.tally.total() < *modelActions || m.tally.cleanupsOfUsedCopies < 2; round++ {
		if m.tally.total() > *modelActions+200 {
			t.Fatal("cleanups do not meet old copies that are in use")
		}
		m.logf("Round %d of seed %d", round, *modelSeed)
		random := rand.New(rand.NewPCG(*modelSeed, round))
		for _, s := range m.subjects {
			s.keepSpares(t)
		}
		m.playRound(random)
		m.endDrain()
		m.settleAndCheck()
		for _, s := range m.subjects {
			m.liftHindrance(s)
			m.changeIntruder(s, random)
			m.hinder(s, random)
		}
	}
}

func (m *model) logf(format string, args ...any) {
	m.t.Helper()
	m.t.Logf("%6.1fs %s", time.Since(m.began).Seconds(), fmt.Sprintf(format, args...))
}

func (m *model) playRound(random *rand.Rand) {
	var players sync.WaitGroup
	for _, s := range m.subjects {
		own := rand.New(rand.NewPCG(random.Uint64(), 0))
		// Two claims on one directory are mostly refused, which is soon seen.
		if len(s.layout.owners) == 1 || own.IntN(4) == 0 {
			players.Go(func() { m.play(s, own) })
		}
	}
	players.Wait()
	m.commands.Wait()
}

func (m *model) play(s *subject, random *rand.Rand) {
	for i := range actionsPerSubject {
		act := drawAction(situation{s, m.moves.present(s), random})
		done := make(chan struct{})
		m.commands.Go(func() {
			defer close(done)
			m.perform(s, act)
		})
		if i == actionsPerSubject-1 {
			return
		}
		switch random.IntN(5) {
		case 0:
			time.Sleep(time.Duration(random.IntN(2000)) * time.Millisecond)
		case 1, 2:
			m.awaitStep(s, done, oneOf(random, cutoverSteps))
		default:
			m.awaitStep(s, done, api.StepDone)
		}
	}
}

// awaitStep returns when a move of the subject is at that step of a cutover or a later one,
// or when the command is done and no move has anything to do.
func (m *model) awaitStep(s *subject, done <-chan struct{}, step api.Step) {
	const longest, watchLag = 12 * time.Second, 300 * time.Millisecond
	lastBusy := time.Now()
	for began := time.Now(); time.Since(began) < longest && time.Since(lastBusy) < watchLag; {
		time.Sleep(10 * time.Millisecond)
		select {
		case <-done:
		default:
			lastBusy = time.Now()
		}
		for _, move := range m.moves.present(s) {
			if hasReached(move, step) {
				return
			}
			if !move.AtRest() && !waitsForUser(move) {
				lastBusy = time.Now()
			}
		}
	}
}

// endDrain gives a drain a little longer, and then has the node back as it was.
func (m *model) endDrain() {
	const longest = 10 * time.Second
	for began := time.Now(); ; time.Sleep(200 * time.Millisecond) {
		drains := harness.Must(mover.Drains.List(m.t.Context(), list))(m.t).Items
		if len(drains) == 0 {
			return
		}
		if drains[0].Status.Phase.Ended() {
			m.logf("The drain is %s: %s", drains[0].Status.Phase, drains[0].Status.Message)
			break
		}
		if time.Since(began) > longest {
			// Not with mover-ctl, which would wait for a pod whose claim has yet to be made anew.
			kubectl(m.t, "patch", "nodedrain", bystander, "--type=merge", "-p", `{"spec":{"cancel":true}}`)
			m.logf("The drain is cancelled")
			time.Sleep(time.Second)
			break
		}
	}
	removeDrain(m.t)
}

func removeDrain(t *testing.T) {
	kubectl(t, "delete", "nodedrain", bystander, "--ignore-not-found")
	kubectl(t, "uncordon", bystander)
}

// replace gives a subject's place to a new one of the same layout.
func (m *model) replace(i int) {
	old := m.subjects[i]
	m.subjects[i] = newSubject(m.t, old.layout)
	m.logf("%s is replaced by %s", old.namespace, m.subjects[i].namespace)
	m.remove(old)
}

func (m *model) remove(s *subject) {
	m.removals.Go(func() {
		if err := s.remove(); err != nil {
			m.t.Errorf("%s cannot be removed: %v", s.namespace, err)
		}
	})
}

// leave prints the counts, and takes all that the run has made out of the cluster.
func (m *model) leave() {
	defer m.removals.Wait()
	m.commands.Wait()
	m.logf("Seed %d:\n%s%s", *modelSeed, &m.tally, m.moves.outcomes())
	for _, s := range m.subjects {
		m.remove(s)
	}
	removeDrain(m.t)
}

func oneOf[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }

// briefly puts a program's output on one line of the log.
func briefly(text string) string {
	return fmt.Sprintf("%.260s", strings.Join(strings.Fields(text), " "))
}
