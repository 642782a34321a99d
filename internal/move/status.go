package move

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/move/pace"
	"volume-mover/internal/objects"
	"volume-mover/internal/problem"
	"volume-mover/internal/text"
)

// explain says what the move waits for. Once it has ended, its message stays, and waits are those of a cleanup.
func (m *move) explain(problems problem.List) {
	switch abort := m.Status.Abort; {
	case m.Status.Phase.Ended():
		m.explainCleanup(problems)
	case len(problems) == 0 && abort != nil:
		m.setProblems(abort.Problems)
	default:
		m.setProblems(problems)
	}
}

func (m *move) setProblems(problems problem.List) {
	s := &m.Status
	s.Since = since(s.Since, s.Problems, problems)
	s.Problems = problems
	s.Reason = problems.Reason()
	s.Message = problems.Error()
}

func (m *move) setCleanupProblems(problems problem.List) {
	s := &m.Status
	s.CleanupSince = since(s.CleanupSince, s.CleanupProblems, problems)
	s.CleanupProblems = problems
}

// since is when a move first had the reason that it has now, for the same object.
func since(began *metav1.Time, before, now problem.List) *metav1.Time {
	switch {
	case len(now) == 0:
		return nil
	case began != nil && before.Reason() == now.Reason() && before[0].Object == now[0].Object:
		return began
	}
	return new(metav1.Now())
}

func (m *move) warn(warnings []string) { m.Status.Warnings = appendNew(m.Status.Warnings, warnings) }
func (m *move) note(notes []string)    { m.Status.Notes = appendNew(m.Status.Notes, notes) }

func appendNew(all, more []string) []string {
	for _, one := range more {
		if !slices.Contains(all, one) {
			all = append(all, one)
		}
	}
	return all
}

// explainCleanup gives the condition a message only for what a person must know of, since commands stop at one.
func (m *move) explainCleanup(problems problem.List) {
	if m.Resting() {
		return
	}
	m.setCleanupProblems(problems)
	switch problems.Reason() {
	case problem.EraseFailed:
		m.setCondition(api.ConditionCleanedUp, false, api.ReasonEraseFailed, problems.Error())
	case problem.Stalled:
		m.setCondition(api.ConditionCleanedUp, false, api.ReasonStalled, problems.Error())
	case problem.NodeNotReady:
		m.setCondition(api.ConditionCleanedUp, false, api.ReasonNodeAway, problems.Error())
	default:
		m.setCondition(api.ConditionCleanedUp, false, "DeletingCopy", "")
	}
}

// restAt ends the move's work, with what is left of its copies.
func (m *move) restAt(step api.Step, cleanedUp bool, reason, message string, problems problem.List) error {
	m.setCondition(api.ConditionCleanedUp, cleanedUp, reason, message)
	m.setCleanupProblems(problems)
	return skipTo(step)
}

func (m *move) setCondition(kind string, holds bool, reason, message string) {
	meta.SetStatusCondition(&m.Status.Conditions, objects.Condition(m, kind, holds, reason, message))
}

// paused reports whether a pause has taken hold. A cutover that has begun runs to its end.
func (m *move) paused() bool { return m.Spec.Paused && m.Status.Step == api.StepCopy }

func (m *move) noteFault(reason problem.Reason, message string) {
	if last := m.Status.LastError; !m.Status.Phase.Ended() && (last == nil || last.Message != message) {
		m.Status.LastError = &api.Fault{Reason: reason, Message: message, At: metav1.Now()}
	}
}

// sumUp derives the fields that are only for people to read.
func (m *move) sumUp() {
	s := &m.Status
	objects.SetOutcome(&s.Conditions, m, s.Phase, s.Reason, s.Message)
	m.setCondition(api.ConditionReady, s.Phase == api.Ready && !m.paused(), string(s.Phase), "")
	m.setCondition(api.ConditionPaused, m.paused(), string(s.Phase), "")
	if s.Step != api.StepCopy && s.Step != api.StepFinalPass || m.paused() {
		s.Progress.BytesPerSecond = 0
	}
	m.noteAudits()
	m.noteOverdue(time.Now())
	s.Progress.Summary = summary(m.VolumeMove, m.paused())
	s.ExpectedDowntime = nil
	if s.Step == api.StepCopy && s.Passes.Converged {
		s.ExpectedDowntime = &metav1.Duration{Duration: pace.ExpectedDowntime(m.VolumeMove).Round(time.Second)}
	}
}

// summary is a move's progress in a few words.
func summary(m *api.VolumeMove, paused bool) string {
	p := m.Status.Progress
	var parts []string
	if m.Status.Phase == api.Copying && p.TotalBytes > 0 {
		percent := int(100 * float64(p.DoneBytes) / float64(p.TotalBytes))
		parts = append(parts, fmt.Sprintf("%d%% of %s", percent, text.Bytes(p.TotalBytes)))
	}
	switch left := p.Left(); {
	case paused:
		parts = append(parts, "paused")
	case m.Status.Reason == problem.Queued:
		parts = append(parts, "queued")
	case m.Status.Reason == problem.Stalled:
		parts = append(parts, "stalled")
	case m.Status.Phase == api.Copying && left > 0:
		parts = append(parts, text.Bytes(p.BytesPerSecond)+"/s", left.String()+" left")
	case m.OldCopyBytes() > 0:
		parts = append(parts, "old copy kept, "+text.Bytes(m.OldCopyBytes()))
	case m.KeepsOldCopy():
		parts = append(parts, "old copy kept")
	case m.KeepsCopies():
		parts = append(parts, "copy kept")
	}
	return strings.Join(parts, ", ")
}

// save fails if the move has changed since it was read, so a cancel and the commit cannot both win.
func (m *move) save(ctx context.Context) (changed bool, err error) {
	m.writeLetter(time.Now())
	m.sumUp()
	if equality.Semantic.DeepEqual(m.saved, m.Status) {
		return false, nil
	}
	if err := m.live.Status().Update(ctx, m.VolumeMove); err != nil {
		return false, err
	}
	before := m.saved
	m.saved = *m.Status.DeepCopy()
	if s := m.Status; before.Step != s.Step {
		m.log.Info("step", "move", m.Name, "step", s.Step, "phase", s.Phase, "reason", s.Reason, "message", s.Message)
	}
	for _, e := range eventsBetween(&before, m.VolumeMove) {
		m.announce(ctx, e)
	}
	return true, nil
}
