package move

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/move/scope"
	"volume-mover/internal/problem"
)

// sender is the half of a pair that has the data. Its commit is the pair's.
type sender struct{ *move }

func (s sender) heed(step api.Step) error {
	heard := s.Status.Talk.Heard
	sealed := step == api.StepFinalPass && heard.Sealed == s.Status.Fence.Number
	switch {
	case sealed && len(heard.Bound) > 0: // it was told that this cluster is gone, so the fence must stay
		s.journalCommit()
		return skipTo(api.StepRebind)
	case !canUndo(step) || s.cancelled():
		return nil
	case heard.Abort != "":
		return s.partnerFailed()
	case s.partnerLost() != nil:
		return s.partnerLost()
	case !behindFence(step) && len(heard.Bound) > 0:
		partner := s.Spec.Partner
		return problem.New(problem.PartnerGone, problem.Move(partner.Move),
			"move %s%s was told that this cluster is gone, and has bound its copy, so both may be in use",
			partner.Move, partner.Where()).WithRemedy("stop one of the two workloads")
	case behindFence(step) && heard.GaveUp == s.Status.Fence.Number && heard.GaveUpFor != nil:
		return abandoned{&s.toldByPartner([]problem.Problem{*heard.GaveUpFor})[0]}
	case sealed && s.Status.Fence.Idle:
		return s.limitDoubt()
	}
	return nil
}

// limitDoubt is the deadline of an idle fence. The receiver's agent is done with a sealed
// copy, so if its result was lost on the way, the pass would never end here.
func (s sender) limitDoubt() error {
	talk := &s.Status.Talk
	if talk.SealHeardAt == nil || talk.SealHeardAt.Before(&s.Status.Fence.StartedAt) {
		talk.SealHeardAt = new(metav1.NowMicro())
		return nil
	}
	if time.Since(talk.SealHeardAt.Time) <= s.Spec.MaxDowntime.Duration {
		return nil
	}
	return abandoned{problem.New(problem.CutoverTimedOut, problem.Move(s.Name),
		"the copies were sealed, but the result of the final pass has not come back")}
}

func (s sender) runPasses(ctx context.Context) error {
	if !s.Status.Talk.Heard.Open {
		return s.awaitReceiver("have its new volumes")
	}
	err := s.leadPasses(ctx)
	// Only the receiver's agent knows that its disk is full, or hangs.
	told := s.toldByPartner(s.Status.Talk.Heard.Problems)
	knowsMore := told.Reason() == problem.DiskFull || told.Reason() == problem.Stalled
	if problem.IsWait(err) && knowsMore && !s.paused() {
		return problem.Wait{For: told}
	}
	return err
}

// awaitReceiver gives the receiver's own reason, if it has one.
func (s sender) awaitReceiver(what string) error {
	if told := s.Status.Talk.Heard.Problems; len(told) > 0 && s.post.trouble == "" {
		return problem.Wait{For: s.toldByPartner(told)}
	}
	wait := s.awaitPartner(what)
	if s.post.trouble != "" {
		wait = s.withWayOut(wait, "cancel", "ends the move here")
	}
	return wait.Wait()
}

func (s sender) consult() error {
	talk := &s.Status.Talk
	talk.Says.Asks = s.Status.Passes.Round
	if talk.Heard.Ready != talk.Says.Asks {
		return s.awaitReceiver("be ready for the cutover")
	}
	talk.Promised = true
	return nil
}

func (sender) awaitFinalPass(p pass) error { return p.pending() }

func (s sender) agree() error {
	if s.Status.Talk.Heard.Sealed != s.Status.Fence.Number {
		return s.awaitReceiver("seal its copies")
	}
	return nil
}

// awaitRebind makes no check that could end in a rollback: the receiver may be binding its claims.
func (s sender) awaitRebind(ctx context.Context) error {
	if s.Clones() {
		if err := s.giveBack(ctx); err != nil {
			return err
		}
	}
	heard := s.Status.Talk.Heard
	if heard.Abort != "" || len(heard.Bound) == len(s.Status.Volumes) {
		return nil
	}
	if s.PartnerGone() {
		return nil
	}
	wait := s.awaitPartner("bind its claims")
	if len(heard.Problems) > 0 {
		wait.Detail += ", and it says: " + problem.List(heard.Problems).Error()
	}
	if s.outOfTouch() {
		wait = s.withWayOut(wait, "cancel", "gives the claims back here")
	}
	return wait.Wait()
}

// keepsCopy is for the receiver to act on. What went wrong there is no danger to the source.
func (s sender) keepsCopy(endangered bool) bool { return endangered && s.Status.Talk.Heard.Abort == "" }

func (s sender) write(says *api.Letter) {
	status := &s.Status
	says.Round = status.Passes.Round
	says.KeepFree = s.Spec.KeepFree
	says.MaxDowntime = s.Spec.MaxDowntime
	says.Committed = status.CommittedAt != nil
	says.Fence = 0
	if abort := status.Abort; abort != nil {
		says.Abort = abort.Phase
		says.KeepCopy = abort.KeepCopy
		says.Problems = abort.Problems
		return
	}
	if status.Fence != nil && status.Step != api.StepUnfence {
		says.Fence = status.Fence.Number
	}
}

// leaving is the rebinding of a sender's claim. Another follows, once the receiver's claim has the copy.
type leaving struct {
	rebinding
	m *move
	v scope.Volume
}

func (l leaving) arrived() bool {
	return l.m.Status.Talk.Heard.BoundUID(l.m.Spec.Partner.Claim(l.v.Claim).There) != ""
}

func (l leaving) run(ctx context.Context) error {
	switch {
	case l.arrived():
		return l.rebinding.run(ctx)
	case l.m.Status.Talk.Heard.Abort != "":
		return l.m.partnerFailed()
	}
	return l.m.partnerLost().Err()
}

// done keeps a claim whose data is in use elsewhere from being given back, whatever else has failed.
func (l leaving) done(ctx context.Context) (bool, error) {
	if l.v.Rebind == api.RebindLeave {
		return l.arrived(), nil
	}
	return l.rebinding.done(ctx)
}
