package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"volume-mover/internal/api"
	"volume-mover/rebind"
)

// finalizer has a move that is deleted undone, or finished, first. One that is
// at rest has none, so that it can go when the controller has.
const finalizer = "mover.storage/resolve"

// stay is what a step returns to be run again after the next event.
const stay api.Step = ""

type step struct {
	// phase is set on entering the step, unless it is empty.
	phase api.Phase
	// undoable steps come before the commit, and give way to a cancel.
	undoable bool
	run      func(*move, context.Context) (api.Step, error)
}

func stepNamed(name api.Step) (step, bool) {
	s, known := map[api.Step]step{
		api.StepPreflight: {api.Pending, true, (*move).preflight},
		api.StepLock:      {api.Pending, true, (*move).lock},
		api.StepProvision: {api.Provisioning, true, (*move).provision},
		api.StepMeasure:   {api.Provisioning, true, (*move).measure},
		api.StepCopy:      {api.Copying, true, (*move).copy},
		api.StepFence:     {api.CuttingOver, true, (*move).fence},
		api.StepEvict:     {api.CuttingOver, true, (*move).evict},
		api.StepFinalPass: {api.CuttingOver, true, (*move).finalPass}, // ends with the commit
		api.StepRebind:    {api.CuttingOver, false, (*move).rebind},
		api.StepTidy:      {api.CuttingOver, false, (*move).tidy},
		api.StepRestart:   {api.CuttingOver, false, (*move).restart},
		api.StepKeepOld:   {api.Succeeded, false, (*move).keepOld},
		api.StepDeleteOld: {api.Succeeded, false, (*move).deleteOld},
		api.StepDone:      {"", false, func(*move, context.Context) (api.Step, error) { return stay, nil }},

		api.StepUnfence:   {api.CuttingOver, true, (*move).unfence},
		api.StepRollBack:  {"", false, (*move).rollBack},
		api.StepDeleteNew: {"", false, (*move).deleteNew},
	}[name]
	return s, known
}

// move is one VolumeMove during one reconcile.
type move struct {
	*reconciler
	*api.VolumeMove
	saved    api.VolumeMoveStatus
	rebinder rebind.Rebinder
}

func (r *reconciler) newMove(object *api.VolumeMove) *move {
	return &move{
		reconciler: r, VolumeMove: object, saved: *object.Status.DeepCopy(),
		rebinder: rebind.Rebinder{Client: r.core.CoreV1(), Owner: object.Name, OwnerUID: object.UID, ParkingNamespace: api.Namespace},
	}
}

// advance runs steps until one has to wait, journalling each before it runs.
func (m *move) advance(ctx context.Context) error {
	if m.Status.Step == "" {
		m.enter(api.StepPreflight)
	}
	if m.DeletionTimestamp == nil && !m.AtRest() && controllerutil.AddFinalizer(m, finalizer) {
		if err := m.saveMetadata(ctx); err != nil {
			return err
		}
	}
	for {
		next, err := m.runStep(ctx)
		if err != nil && !apierrors.IsConflict(err) && !m.Status.Phase.Ended() {
			m.Status.Message = "trying again after: " + err.Error()
			m.noteFault(err.Error())
		}
		if next != stay {
			m.enter(next)
		}
		if err := cmp.Or(m.save(ctx), err); err != nil {
			return err
		}
		if next == stay {
			break
		}
	}
	if m.AtRest() && controllerutil.RemoveFinalizer(m, finalizer) {
		return m.saveMetadata(ctx)
	}
	return nil
}

func (m *move) runStep(ctx context.Context) (api.Step, error) {
	s, known := stepNamed(m.Status.Step)
	if !known {
		return stay, fmt.Errorf("the step %q is from a later release; upgrade the controller", m.Status.Step)
	}
	if s.undoable && (m.Spec.Cancel || m.DeletionTimestamp != nil) {
		return m.abort(api.Abort{Phase: api.Cancelled, Message: "the move was cancelled"}), nil
	}
	if !m.Status.Phase.Ended() && m.Status.Abort == nil {
		m.Status.Message = ""
	}
	next, err := s.run(m, ctx)
	_, refused := errors.AsType[refusal](err)
	switch {
	case m.Status.Abort != nil || m.Status.Phase.Ended():
	case refused:
		return m.fail("%v", err), nil
	case errors.Is(err, rebind.ErrLocked):
		return m.fail("%v; wait for that move to end, or cancel it", err), nil
	case interfered(err):
		return m.abort(api.Abort{Phase: api.Failed, Message: err.Error(), KeepCopy: true}), nil
	}
	return next, err
}

// refusal is a reason to give up that no retry will remove.
type refusal string

func (r refusal) Error() string { return string(r) }

// interfered reports whether someone has changed what the move depends on.
func interfered(err error) bool {
	return errors.Is(err, rebind.ErrClaimGone) || errors.Is(err, rebind.ErrVolumeChanged) || errors.Is(err, rebind.ErrFenceLifted)
}

func (m *move) enter(name api.Step) {
	s, _ := stepNamed(name)
	m.Status.Step, m.Status.Phase = name, cmp.Or(s.phase, m.Status.Phase)
}

func (m *move) abort(abort api.Abort) api.Step {
	m.Status.Abort, m.Status.Message = &abort, abort.Message
	return api.StepRollBack
}

func (m *move) fail(format string, args ...any) api.Step {
	return m.abort(api.Abort{Phase: api.Failed, Message: fmt.Sprintf(format, args...)})
}

// wait says what the current step is waiting for.
func (m *move) wait(format string, args ...any) (api.Step, error) {
	m.Status.Message = fmt.Sprintf(format, args...)
	return stay, nil
}

func (m *move) saveMetadata(ctx context.Context) error {
	updated, err := m.mover.Moves.Update(ctx, m.VolumeMove, metav1.UpdateOptions{})
	if err == nil {
		m.ObjectMeta = updated.ObjectMeta
	}
	return err
}

func (m *move) binding(v *api.MovedVolume) rebind.Binding {
	return rebind.Binding{Namespace: m.Spec.Namespace, Claim: v.Claim, ClaimUID: v.ClaimUID, Volume: v.Volume, VolumeUID: v.VolumeUID}
}

// rebound is the binding as it is after the rebind.
func (m *move) rebound(v *api.MovedVolume) rebind.Binding {
	if v.NewClaimUID == "" {
		return m.binding(v)
	}
	return rebind.Binding{Namespace: m.Spec.Namespace, Claim: v.Claim, ClaimUID: v.NewClaimUID, Volume: v.NewVolume}
}

func (m *move) eachVolume(act func(*api.MovedVolume) error) error {
	_, err := m.everyVolume(func(v *api.MovedVolume) (bool, error) { return true, act(v) })
	return err
}

func (m *move) anyVolume(holds func(api.MovedVolume) bool) bool {
	return slices.ContainsFunc(m.Status.Volumes, holds)
}

// everyVolume runs act on each volume, and reports whether all are done.
func (m *move) everyVolume(act func(*api.MovedVolume) (bool, error)) (bool, error) {
	all := true
	for i := range m.Status.Volumes {
		done, err := act(&m.Status.Volumes[i])
		if err != nil {
			return false, err
		}
		all = all && done
	}
	return all, nil
}
