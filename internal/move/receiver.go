package move

import (
	"context"
	"slices"

	"volume-mover/internal/api"
	"volume-mover/internal/move/scope"
	"volume-mover/internal/problem"
	"volume-mover/transfer"
)

// receiver is the half of a pair that gets the data. It runs the passes that the sender orders.
type receiver struct{ *move }

func (r receiver) heed(step api.Step) error {
	heard := r.Status.Talk.Heard
	switch {
	case step == api.StepFinalPass && r.InDoubt():
		return r.settleDoubt()
	case !canUndo(step) || r.cancelled():
		return nil
	case heard.Abort != "":
		return r.partnerFailed()
	case r.partnerLost() != nil:
		return r.partnerLost()
	case step == api.StepLock && heard.Number == 0:
		return r.awaitPartner("begin").Wait()
	case step == api.StepMeasure && heard.Round == 0:
		return r.awaitPartner("measure the data").Wait()
	case behindFence(step) && heard.Fence != r.Status.Fence.Number:
		return abandoned{problem.New(problem.AwaitingPartner, problem.Move(r.Spec.Partner.Move),
			"move %s%s has given the cutover up", r.Spec.Partner.Move, r.Spec.Partner.Where())}
	}
	return nil
}

// settleDoubt takes only the sender's word, or the user's that there is no sender.
func (r receiver) settleDoubt() error {
	switch {
	case r.PartnerGone() && r.Spec.Cancel:
		return r.partnerLost()
	case r.PartnerGone() || r.Status.Talk.Heard.Committed:
		r.journalCommit()
		return skipTo(api.StepRebind)
	}
	wait := r.awaitPartner("commit, or give the cutover up")
	if r.outOfTouch() {
		wait.Reason = problem.InDoubt
		wait = r.withWayOut(wait, "cutover", "binds the verified copy here")
	}
	return wait.Wait()
}

func (r receiver) runPasses(ctx context.Context) error {
	talk := &r.Status.Talk
	passes := &r.Status.Passes
	if talk.Heard.Fence > talk.Says.GaveUp {
		return r.joinCutover(ctx)
	}
	if talk.Heard.Fence == 0 && talk.Heard.Round > passes.Round {
		passes.Round = talk.Heard.Round
		return scope.ErrJournalFirst
	}
	p, err := r.way.runPass(ctx, false)
	if err != nil {
		return err
	}
	talk.Says.Open = true
	if !p.running {
		passes.Ended = passes.Round
		r.Status.Phase = api.Ready
	}
	if talk.Heard.Asks > talk.Says.Ready {
		return r.getReady(ctx)
	}
	if talk.Heard.Fence != 0 { // which this half has given up
		return r.awaitSender("lift its fence")
	}
	if r.post.trouble != "" { // it may have been deleted meanwhile
		return r.withWayOut(r.awaitPartner("go on"), "cancel", "ends the move here").Wait()
	}
	// A link that is down, or paused, is the sender's to tell of.
	lost := func(wait problem.Problem) bool { return wait.Reason == problem.Interrupted }
	return problem.Wait{For: slices.DeleteFunc(p.waits, lost)}
}

// awaitSender is for when its workload may be down, and nothing here can help that.
func (r receiver) awaitSender(what string) error {
	wait := r.awaitPartner(what)
	if r.outOfTouch() {
		wait.Detail += ", and its workload may be down"
		wait = r.withWayOut(wait, "cancel", "ends the move here, and keeps the partial copy")
	}
	return wait.Wait()
}

// awaitFinalPass has no deadline of its own, unless there are pods here.
func (r receiver) awaitFinalPass(p pass) error {
	if p.progress.State == string(transfer.Connecting) || p.waits.Reason() == problem.Interrupted {
		return r.awaitSender("run the final pass")
	}
	return p.pending()
}

// getReady waits for whatever would refuse a cutover, while the sender's workload runs.
func (r receiver) getReady(ctx context.Context) error {
	if _, err := r.rehearse(ctx); err != nil {
		return waitOn(err)
	}
	r.Status.Talk.Says.Ready = r.Status.Talk.Heard.Asks
	return busy
}

// joinCutover journals the sender's fence as its own. The sender's workload is stopping, so it waits for nothing.
func (r receiver) joinCutover(ctx context.Context) error {
	talk := &r.Status.Talk
	plan, err := r.checkPlan(ctx)
	if obstacles := problem.Awaited(err); len(obstacles) > 0 {
		talk.Says.GaveUp = talk.Heard.Fence
		talk.Says.GaveUpFor = &obstacles[0]
	}
	if err != nil {
		return err
	}
	held, err := r.Pods(ctx)
	if err != nil {
		return err
	}
	r.journalFence(talk.Heard.Fence, plan)
	r.Status.Fence.Idle = len(scheduled(held)) == 0
	return nil
}

func (receiver) consult() error { return nil }

// agree is the promise to bind the copies, or not to, as the sender says.
func (r receiver) agree() error {
	r.Status.Talk.Says.Sealed = r.Status.Fence.Number
	r.Status.Talk.Promised = true
	return scope.ErrJournalFirst
}

func (r receiver) awaitRebind(ctx context.Context) error { return r.checkBeforeRebind(ctx) }

// keepsCopy takes the sender's word that the source is safe. With no word, it assumes so only while in touch.
func (r receiver) keepsCopy(endangered bool) bool {
	heard := r.Status.Talk.Heard
	if heard.Abort != "" && r.Status.CommittedAt == nil {
		return heard.KeepCopy
	}
	return endangered || r.Status.CommittedAt != nil || r.partnerLost() != nil || r.post.trouble != ""
}

func (r receiver) write(says *api.Letter) {
	status := &r.Status
	if status.Step == api.StepUnfence {
		says.GaveUp = status.Fence.Number
		says.GaveUpFor = problem.New(status.AbandonedReason, problem.Move(r.Name), "%s", status.Abandoned)
	}
	says.Bound = nil
	for _, v := range r.Volumes() {
		if hasMoved(v) {
			says.Bound = append(says.Bound, api.BoundClaim{Claim: v.Claim, UID: v.BoundClaimUID()})
		}
	}
	// After a commit, only a rollback that has ended knows which claims have their copies.
	if abort := status.Abort; abort != nil && (status.CommittedAt == nil || status.Phase.Ended()) {
		says.Abort = abort.Phase
		says.Problems = abort.Problems
		return
	}
	says.Problems = nil
	allBound := len(says.Bound) > 0 && len(says.Bound) == len(status.Volumes)
	if status.Reason != problem.AwaitingPartner && status.Reason != problem.InDoubt && !allBound {
		says.Problems = status.Problems
	}
}
