package move

import (
	"context"
	"slices"
	"time"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/move/destroy"
	"volume-mover/internal/move/scope"
	"volume-mover/internal/oldcopy"
	"volume-mover/internal/problem"
)

// inspectEvery is how often an old copy is thought of again, if its state is not known or a pod holds it for an audit.
const inspectEvery = 5 * time.Second

// rest is where a move that has ended stays, until a cleanup is asked for.
func (m *move) rest(ctx context.Context) error {
	m.pause = 0
	if abort := m.Status.Abort; abort != nil && len(abort.Problems) == 0 {
		return m.adoptAbort()
	}
	if err := m.Each(ctx, m.followAudit); err != nil {
		return err
	}
	if slices.ContainsFunc(m.Volumes(), holdsForAudit) {
		m.pause = inspectEvery
	}
	if err := m.forgetOrders(ctx); err != nil {
		return err
	}
	if m.KeepsCopies() && m.WantsCleanup() {
		m.setCondition(api.ConditionCleanedUp, false, "DeletingCopy", "")
		return nil
	}
	if err := problem.IgnoreWait(m.Each(ctx, m.storeOldCopyState)); err != nil {
		return err
	}
	if err := m.noteLateWorkload(ctx); err != nil {
		return err
	}
	unused := func(v scope.Volume) bool { return v.OldCopy != api.OldCopyInUse && (v.Held() || !hasMoved(v)) }
	reused := slices.IndexFunc(m.Volumes(), func(v scope.Volume) bool { return v.OldCopy == api.OldCopyInUse })
	if !m.KeepsCopies() || reused < 0 || slices.ContainsFunc(m.Volumes(), unused) {
		return busy
	}
	note := "the old copy went back into use with " + m.Status.Volumes[reused].ReusedBy
	return m.restAt(api.StepDone, true, "Reused", note, nil)
}

// forgetOrders deletes what the agents were asked. That waits until the move rests, since
// a step that was repeated after a crash would otherwise ask it all again.
func (m *move) forgetOrders(ctx context.Context) error {
	if err := m.forgetImages(ctx); err != nil {
		return err
	}
	inspecting := slices.ContainsFunc(m.Volumes(), func(v scope.Volume) bool { return v.OldCopy == api.OldCopyUnknown })
	if !inspecting || m.WantsCleanup() || m.DeletionTimestamp != nil {
		if err := m.DeleteSurveys(ctx); err != nil {
			return err
		}
	}
	if m.Status.Step != api.StepDone || m.AwaitsAudit() {
		return nil
	}
	return destroy.ForgetTransfers(ctx, m.Move)
}

// adoptAbort takes up a move that the first release gave up. That release did not finish the claims
// that had moved, and called what it kept cleaned up, so such a move is undone once more.
func (m *move) adoptAbort() error {
	abort := m.Status.Abort
	abort.Problems = problemsOfFirstRelease(m.VolumeMove)
	m.setProblems(abort.Problems)
	if abort.KeepCopy {
		return skipTo(api.StepRollBack)
	}
	return scope.ErrJournalFirst
}

// storeOldCopyState gives an old copy of the first release its state, and has an agent look at one that bears no mark.
func (m *move) storeOldCopyState(ctx context.Context, v scope.Volume) error {
	if v.OldCopy != "" && v.OldCopy != api.OldCopyUnknown {
		return nil
	}
	pv, err := m.API.Volume(ctx, v.OldVolume)
	if err != nil {
		return err
	}
	old := oldcopy.Copy{Keeper: m.VolumeMove, Journal: v.MovedVolume, Volume: pv}
	v.OldCopy = old.State()
	if v.OldCopy != api.OldCopyUnknown || v.SourcePath == "" { // what must be mounted is looked at by a discard
		return nil
	}
	m.pause = inspectEvery
	agent, err := m.API.Agent(ctx, m.Status.SourceNode)
	if agent == nil || err != nil || !agent.Can(api.CanLocate) || pv == nil || !facts.ParkedBy(pv, m.VolumeMove) {
		return err
	}
	// The survey stays, so that a copy which cannot be judged is not walked again and again.
	question := api.DirectoryQuestion{Name: v.Claim, Path: v.SourcePath, Measure: true}
	spec := api.SurveySpec{Node: agent.Name, Directories: []api.DirectoryQuestion{question}}
	answers, err := m.Survey(ctx, "inspect", spec)
	if err != nil {
		return err
	}
	v.OldCopy = old.Inspected(answers[0].Directory(v.Claim))
	return nil
}
