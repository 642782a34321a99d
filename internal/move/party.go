package move

import (
	"context"
	"fmt"
	"time"

	"volume-mover/internal/api"
	"volume-mover/internal/problem"
)

// usualSilence is how long a partner may take to answer before that is remarked on.
const usualSilence = 10 * time.Second

// party is all that differs between a move that decides alone, and the two halves of a pair. Those run the
// same steps, each on its own claims, and the sender decides for both. They share nothing but letters:
//
//	sender                               receiver
//	Measure    ── Sizes, Round ────────> Measure
//	Copy       <─ Open ───────────────── Copy
//	           ── Asks ────────────────> rehearses
//	           <─ Ready ────────────────
//	Fence      ── Fence ───────────────> Fence
//	FinalPass  <─ Sealed ─────────────── FinalPass, and from then on in doubt
//	the commit ── Committed ───────────> Rebind
//	Rebind     <─ Bound ──────────────── Tidy
//
// A receiver in doubt neither binds nor erases until it is told. A sender that has committed lifts its
// fence only once the receiver has said that it will never bind. So the workload cannot run in both places.
type party interface {
	// heed returns what the partner's latest letter means for a step, or nil if that may run.
	heed(api.Step) error
	// runPasses is the Copy step, until it has journalled a fence.
	runPasses(context.Context) error
	// consult returns nil once the partner is ready for a fence, and agree once the move may commit.
	consult() error
	agree() error
	// awaitFinalPass is the wait for one that is still running.
	awaitFinalPass(pass) error
	// awaitRebind returns nil once the claims may be rebound.
	awaitRebind(context.Context) error
	// keepsCopy takes what the problems of an abort alone would decide.
	keepsCopy(endangered bool) bool
	// write brings the journal's letter up to date.
	write(*api.Letter)
}

func partyOf(m *move) party {
	switch {
	case m.Sends():
		return sender{m}
	case m.Receives() && !m.revertsAlone():
		return receiver{m}
	}
	return alone{m}
}

// revertsAlone reports whether a receiver takes old copies back into use, with no cluster left to send anything.
func (m *move) revertsAlone() bool {
	return m.Receives() && m.Spec.DiscardNewWrites && m.PartnerGone() && m.Status.Talk.Heard.Number == 0
}

// alone is a move within one claim's name.
type alone struct{ *move }

func (alone) heed(api.Step) error                     { return nil }
func (a alone) runPasses(ctx context.Context) error   { return a.leadPasses(ctx) }
func (alone) consult() error                          { return nil }
func (alone) awaitFinalPass(p pass) error             { return p.pending() }
func (alone) agree() error                            { return nil }
func (a alone) awaitRebind(ctx context.Context) error { return a.checkBeforeRebind(ctx) }
func (alone) keepsCopy(endangered bool) bool          { return endangered }
func (alone) write(*api.Letter)                       {}

// partnerFailed is the problem of a half whose partner has given the move up.
func (m *move) partnerFailed() problem.List {
	heard := m.Status.Talk.Heard
	partner := m.Spec.Partner
	if heard.Abort == api.Cancelled || len(heard.Problems) == 0 {
		return problem.List{*problem.New(problem.Cancelled, problem.Move(partner.Move),
			"move %s%s was cancelled", partner.Move, partner.Where())}
	}
	return m.toldByPartner(heard.Problems)
}

// toldByPartner says whose some problems are.
func (m *move) toldByPartner(problems []problem.Problem) (told problem.List) {
	told = append(told, problems...)
	if len(told) > 0 {
		told[0].Detail = "move " + m.Spec.Partner.Move + m.Spec.Partner.Where() + " says: " + told[0].Detail
	}
	return told
}

// partnerLost is the problem of a half whose partner will never act again, or nil.
func (m *move) partnerLost() *problem.Problem {
	partner := m.Spec.Partner
	object := problem.Move(partner.Move)
	switch {
	case m.PartnerGone():
		return problem.New(problem.PartnerGone, object, "move %s%s was said to be gone", partner.Move, partner.Where())
	case m.post.partnerDeleted:
		return problem.New(problem.PartnerGone, object, "move %s was deleted", partner.Move)
	}
	return nil
}

// awaitPartner is the wait for its next letter.
func (m *move) awaitPartner(what string) *problem.Problem {
	partner := m.Spec.Partner
	wait := problem.New(problem.AwaitingPartner, problem.Move(partner.Move),
		"waiting for move %s%s to %s", partner.Move, partner.Where(), what)
	if m.post.trouble != "" {
		wait.Detail += " (" + m.post.trouble + ")"
	}
	return wait
}

// outOfTouch reports whether a wait for the partner may need a person. The agents
// notice nothing if it is the other cluster's API server or controller that is away.
func (m *move) outOfTouch() bool {
	since := m.Status.Since
	late := m.Status.Reason == problem.InDoubt || since != nil && time.Since(since.Time) > usualSilence
	return m.post.trouble != "" || late && m.CrossesClusters()
}

// withWayOut adds to a wait what a person can do: in the last resort, a command that has an effect.
func (m *move) withWayOut(wait *problem.Problem, command, effect string) *problem.Problem {
	alone := fmt.Sprintf("if nothing can run there any more, `mover-ctl transfer %s %s --other-cluster-gone` %s",
		command, m.Name, effect)
	if !m.CrossesClusters() {
		return wait.WithRemedy("%s", alone)
	}
	return wait.WithRemedy("bring that cluster or the link back, or have `mover-ctl transfer status %s --watch` "+
		"carry the word; %s", m.sendersName(), alone)
}

func (m *move) sendersName() string {
	if m.Sends() {
		return m.Name
	}
	return m.Spec.Partner.Move
}

// behindFence are the steps from the fence to the commit.
func behindFence(step api.Step) bool {
	return step == api.StepFence || step == api.StepEvict || step == api.StepFinalPass
}

func canUndo(step api.Step) bool {
	_, found := stepNamed(undoable, step)
	return found
}
