package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"volume-mover/internal/api"
	"volume-mover/internal/move/scope"
	"volume-mover/internal/objects"
	"volume-mover/internal/problem"
)

// finalizer has a move that is deleted undone, or finished, first. One that is
// at rest has none, so that it can go when the controller has.
const finalizer = "mover.storage/resolve"

// move is one VolumeMove during one reconcile.
type move struct {
	*scope.Move
	// live is what decisions that destroy or commit read from, and cached is what the rest may.
	live, cached objects.Client
	log          *slog.Logger
	hooks        hooks
	way          way
	party        party
	post         post
	saved        api.VolumeMoveStatus
	// pause is how long until it is looked at again if nothing happens, or 0 for never.
	pause time.Duration
}

// abandoned gives up a cutover. The move stays, and waits to be asked for another.
type abandoned struct{ why *problem.Problem }

func (a abandoned) Error() string { return a.why.Error() }

// skipTo leaves a step for another.
type skipTo api.Step

func (s skipTo) Error() string { return "go on with " + string(s) }

// busy is the wait for work that is under way, and needs no explanation.
var busy = problem.Wait{}

func stepNamed(steps []step, name api.Step) (step, bool) {
	i := slices.IndexFunc(steps, func(s step) bool { return s.name == name })
	if i < 0 {
		return step{}, false
	}
	return steps[i], true
}

// advance runs steps until one has to wait, journalling each before it runs.
func (m *move) advance(ctx context.Context) error {
	if m.Status.Step == "" {
		m.enter(api.StepPreflight)
	}
	var sendErr error // which holds no step up
	for again := true; again; {
		if err := m.holdFinalizer(ctx); err != nil {
			return err
		}
		if err := m.listen(ctx); err != nil {
			return err
		}
		var stepErr error
		again, stepErr = m.settle(m.runStep(ctx))
		changed, err := m.save(ctx)
		if err != nil {
			return err
		}
		sendErr = m.send(ctx)
		if stepErr != nil {
			return stepErr
		}
		again = again && changed
	}
	if sendErr != nil {
		return sendErr
	}
	if m.AtRest() && controllerutil.ContainsFinalizer(m, finalizer) {
		return m.changeFinalizers(ctx, controllerutil.RemoveFinalizer)
	}
	return nil
}

func (m *move) holdFinalizer(ctx context.Context) error {
	if m.DeletionTimestamp != nil || m.AtRest() || controllerutil.ContainsFinalizer(m, finalizer) {
		return nil
	}
	return m.changeFinalizers(ctx, controllerutil.AddFinalizer)
}

func (m *move) changeFinalizers(ctx context.Context, change func(client.Object, string) bool) error {
	updated := m.DeepCopy()
	change(updated, finalizer)
	if err := m.live.Update(ctx, updated); err != nil {
		return err
	}
	m.ObjectMeta = updated.ObjectMeta
	return nil
}

// runStep returns a skipTo for a step that is done.
func (m *move) runStep(ctx context.Context) error {
	m.API = m.live
	m.pause = objects.Poll
	s, known := stepNamed(slices.Concat(undoable, committed, undoing), m.Status.Step)
	if !known {
		return fmt.Errorf("the step %q is from a later release; upgrade the controller", m.Status.Step)
	}
	if err := m.party.heed(s.name); err != nil {
		return err
	}
	if canUndo(s.name) && m.cancelled() {
		return problem.New(problem.Cancelled, problem.Move(m.Name), "the move was cancelled")
	}
	if err := s.run(m, ctx); err != nil {
		return err
	}
	m.explain(nil)
	return skipTo(s.then)
}

func (m *move) cancelled() bool { return m.Spec.Cancel || m.DeletionTimestamp != nil }

// settle notes in the status how a step has ended, and reports whether another is to run at once.
// It returns the errors that are worth trying again.
func (m *move) settle(outcome error) (again bool, err error) {
	next, skips := errors.AsType[skipTo](outcome)
	givenUp, abandons := errors.AsType[abandoned](outcome)
	problems := problem.In(outcome)
	switch {
	case skips:
		m.enter(api.Step(next))
	case errors.Is(outcome, scope.ErrJournalFirst):
	case problem.IsWait(outcome):
		m.explain(problem.Awaited(outcome))
		return false, nil
	case abandons && !m.way.attended():
		m.abort(problem.List{*givenUp.why})
	case abandons:
		m.abandon(givenUp.why)
	case len(problems) > 0 && m.Status.Abort == nil && !m.Status.Phase.Ended():
		m.abort(problems)
	case lostRace(outcome):
		return false, outcome
	default:
		retrying := problem.New(problem.Retrying, problem.Move(m.Name), "trying again after: %v", outcome)
		m.explain(problem.List{*retrying})
		m.noteFault(retrying.Reason, outcome.Error())
		return false, outcome
	}
	return true, nil
}

// lostRace reports whether a write failed only because what it rested on was old.
func lostRace(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }

func (m *move) enter(name api.Step) {
	s, _ := stepNamed(slices.Concat(undoable, committed, undoing), name)
	timeStep(&m.Status, time.Now())
	m.Status.Step = name
	m.Status.Phase = cmp.Or(s.phase, m.Status.Phase)
}

func (m *move) abandon(why *problem.Problem) {
	m.Status.Abandoned = why.Error()
	m.Status.AbandonedReason = why.Reason
	m.noteFault(why.Reason, why.Error())
	m.explain(nil)
	m.Status.Passes.Round++ // ends the final pass, and voids its seal
	m.enter(api.StepUnfence)
}

func (m *move) abort(problems problem.List) {
	begun := len(m.Status.Volumes) > 0
	m.Status.Abort = abortFor(problems, begun)
	m.Status.Abort.KeepCopy = begun && m.party.keepsCopy(m.Status.Abort.KeepCopy)
	m.explain(problems)
	m.enter(api.StepRollBack)
}

// endangering are the failures after which the copy may hold data that is nowhere else.
var endangering = []problem.Reason{
	problem.ClaimGone, problem.VolumeChanged, problem.FenceLifted, problem.SourceNodeDeleted,
	problem.DirectoryReplaced, problem.DirectoryUnreadable,
}

func abortFor(problems problem.List, begun bool) *api.Abort {
	abort := &api.Abort{Phase: api.Failed, Message: problems.Error(), Problems: problems}
	if problems.Reason() == problem.Cancelled {
		abort.Phase = api.Cancelled
	}
	abort.KeepCopy = begun && slices.ContainsFunc(problems, func(p problem.Problem) bool {
		return slices.Contains(endangering, p.Reason)
	})
	return abort
}
