package move

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/move/pace"
	"volume-mover/internal/move/route"
	"volume-mover/internal/move/scope"
	"volume-mover/internal/preflight"
	"volume-mover/internal/preflight/workloads"
	"volume-mover/internal/problem"
)

// copy runs passes while the workload runs, until it is time to cut over.
// It may last for days and risks nothing, so until then it reads from the caches.
func (m *move) copy(ctx context.Context) error {
	m.API = m.cached
	if err := m.checkGround(ctx); err != nil {
		return err
	}
	if err := problem.IgnoreWait(m.returnPods(ctx)); err != nil {
		return err
	}
	return m.party.runPasses(ctx)
}

// leadPasses orders each pass, and decides when they have done what they can.
func (m *move) leadPasses(ctx context.Context) error {
	passes := &m.Status.Passes
	if passes.Converged {
		m.Status.Phase = api.Ready
	}
	p, err := m.way.runPass(ctx, false)
	switch {
	case err != nil:
		return err
	case m.paused():
		return problem.New(problem.Paused, problem.Move(m.Name), "paused").
			WithRemedy("carry on with `mover-ctl transfer resume %s`", m.Name).Wait()
	case passes.Converged && p.waits.Reason() == problem.Queued: // a final pass would not have to wait
		return m.considerCutover(ctx)
	case p.running:
		return problem.Wait{For: waitsOfPass(m.VolumeMove, p)}
	case passes.Ended != passes.Round:
		passes.Converged = pace.Converged(*passes, p.took)
		if passes.Round == passes.Approach { // what a hook writes out will not have to be sent again
			p.took = min(p.took, passes.Last.Duration)
		}
		passes.Ended = passes.Round
		passes.EndedAt = new(metav1.Now())
		passes.Last.Duration = p.took
		passes.TargetRoundTrip.Duration = p.roundTrip
		if err := m.studyPods(ctx); err != nil {
			return err
		}
	}
	if !passes.Converged {
		return m.nextRound()
	}
	return m.considerCutover(ctx)
}

func (m *move) nextRound() error {
	m.Status.Passes.Round++
	return scope.ErrJournalFirst
}

// waitsOfPass is what a move says while a live pass runs. A refresh changes nothing about why it waits in Ready.
func waitsOfPass(m *api.VolumeMove, p pass) (waits problem.List) {
	trouble := problem.Awaited(p.pending())
	if m.Status.Passes.Converged && (len(trouble) == 0 || m.Status.Abandoned != "") {
		waits.Add(pace.Hold(m, time.Now()))
	}
	return append(waits, trouble...)
}

func (m *move) considerCutover(ctx context.Context) error {
	moves, err := m.allMoves(ctx)
	if err != nil {
		return err
	}
	now := time.Now()
	hold := pace.Hold(m.VolumeMove, now)
	if hold == nil {
		hold = pace.QueuedToCutOver(m.VolumeMove, m.way.nodes(), moves, now)
	}
	held := waitFor(hold)
	if held == nil {
		held = m.beginCutover(ctx, now)
	}
	if !problem.IsWait(held) || pace.OnItsWay(problem.Awaited(held).Reason()) {
		return held
	}
	m.Status.Phase = api.Ready
	if pace.RefreshDue(m.VolumeMove, moves, now) {
		return m.nextRound()
	}
	return held
}

// beginCutover journals the fence, if the rehearsal finds nothing in its way.
func (m *move) beginCutover(ctx context.Context, now time.Time) error {
	if err := m.awaitHooks(now); err != nil {
		return err
	}
	plan, err := m.rehearse(ctx)
	if refusals := problem.In(err); len(refusals) > 0 && m.way.attended() {
		return m.refuseCutover(ctx, refusals)
	}
	if err != nil {
		return err
	}
	moves, err := m.allMoves(ctx)
	if err != nil {
		return err
	}
	if queued := pace.QueuedAtOperator(m.VolumeMove, plan.Pauses, moves); queued != nil {
		return queued.Wait()
	}
	if pace.Stale(m.Status.Passes, now) {
		return m.nextRound()
	}
	if err := m.party.consult(); err != nil {
		return err
	}
	if err := m.way.approach(plan.Pods, time.Now()); err != nil {
		return err
	}
	mounted := slices.ContainsFunc(m.Volumes(), func(v scope.Volume) bool { return route.Source(v).Mounted() })
	m.journalFence(m.Status.Passes.Round+1, plan)
	m.Status.Fence.Idle = mounted && len(scheduled(plan.Pods)) == 0 || m.StopsNothing()
	return nil
}

// journalFence opens a cutover, whose final pass is the round of that number.
func (m *move) journalFence(number int64, plan preflight.Plan) {
	m.Status.Passes.Round = number
	m.Status.Fence = &api.Fence{
		Number:    number,
		StartedAt: metav1.NowMicro(),
		Expected:  &metav1.Duration{Duration: pace.ExpectedDowntime(m.VolumeMove).Round(time.Millisecond)},
		Pods:      max(m.way.replaced(plan.Pods), countReplaced(plan.Awaiting)),
	}
	countWorkload(m.Status.Fence, plan.Replacements)
	m.Status.Timeline = nil
	m.Status.Repins = plan.Repins
	m.Status.Pauses = plan.Pauses
	m.Status.CutoverRequests = m.Spec.CutoverRequests
	m.Status.Abandoned = ""
	m.Status.AbandonedReason = ""
	m.Status.Refusals = nil
}

// countWorkload journals how the pods stood, which is how they should stand again.
func countWorkload(fence *api.Fence, replacements []workloads.Replacement) {
	for _, r := range replacements {
		fence.Running++
		if facts.PodReady(r.Old) != nil {
			fence.Ready++
		}
		if !facts.OwnedBy(r.Old, "ReplicaSet") && !facts.OwnedBy(r.Old, "StatefulSet") {
			fence.Operated = true
		}
	}
}

// refuseCutover gives up one that has stopped nothing. The copy is kept fresh until another is asked for.
func (m *move) refuseCutover(ctx context.Context, refusals problem.List) error {
	if err := m.forgetImages(ctx); err != nil {
		return err
	}
	m.Status.CutoverRequests = m.Spec.CutoverRequests
	m.Status.Abandoned = refusals.Error()
	m.Status.AbandonedReason = refusals.Reason()
	m.Status.Refusals = refusals
	return waitFor(pace.Hold(m.VolumeMove, time.Now()))
}
