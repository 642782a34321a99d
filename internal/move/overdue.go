package move

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/problem"
	"volume-mover/internal/rehearsal"
	"volume-mover/rebind"
)

// withNoWayBack are the steps that keep a workload down, and that no other step could take over from.
var withNoWayBack = []api.Step{api.StepRebind, api.StepUnfence, api.StepRollBack}

// waitedTooLong reports whether a move has had one reason for longer than its workload may take to start.
func waitedTooLong(m *api.VolumeMove, now time.Time) bool {
	since := m.Status.Since
	return since != nil && now.Sub(since.Time) > m.Spec.StartTimeout.Duration
}

// overdue reports whether only a person can bring the workload back. The move keeps trying.
func overdue(m *api.VolumeMove, now time.Time) bool {
	noWayBack := slices.Contains(withNoWayBack, m.Status.Step) || m.Status.Reason == problem.CannotPause
	return m.KeepsWorkloadDown() && noWayBack && waitedTooLong(m, now)
}

// noteOverdue sets the condition at which commands stop waiting, and takes it back.
func (m *move) noteOverdue(now time.Time) {
	if overdue(m.VolumeMove, now) {
		m.setCondition(api.ConditionWorkloadReady, false, api.ReasonOverdue, m.Status.Message)
	} else if m.Overdue() {
		meta.RemoveStatusCondition(&m.Status.Conditions, api.ConditionWorkloadReady)
	}
}

func refusedByAdmission(err error) bool { return rehearsal.Denied(err) && !apierrors.IsNotFound(err) }

// rebindDenied waits for a rule that has come since the rehearsal. In the end it
// fails the move, which lifts the fence, unless a claim or its volume has been deleted already.
func (m *move) rebindDenied(ctx context.Context, verdict error) error {
	denied := problem.New(problem.RebindDenied, problem.Move(m.Name), "the API server refuses the rebind: %v", verdict)
	if m.Sends() || m.Status.Reason != problem.RebindDenied || !waitedTooLong(m.VolumeMove, time.Now()) {
		return denied.WithRemedy("change the rule that it names").Wait()
	}
	for _, v := range m.Volumes() {
		if !v.Fences() {
			continue
		}
		held, err := m.Rebinder().Fenced(ctx, v.Binding(), m.Status.Fence.Number)
		gone := errors.Is(err, rebind.ErrClaimGone) || errors.Is(err, rebind.ErrVolumeChanged)
		if err != nil && !gone {
			return err
		}
		if !held {
			return denied.WithRemedy("change the rule that it names, since it is too late to go back").Wait()
		}
	}
	return problem.List{*denied.WithRemedy("change the rule that it names, and move again")}
}

// heldUp reports whether an object that we have deleted has taken longer to go than it should.
func heldUp(object metav1.Object) bool {
	const usual = 15 * time.Second
	deleted := object.GetDeletionTimestamp()
	return deleted != nil && time.Since(deleted.Time) > usual
}

func awaitFinalizers(object problem.Object, noun string, held metav1.Object) error {
	return problem.New(problem.AwaitingDeletion, object, "%s %s is being replaced, and is held by the finalizer %s",
		noun, held.GetName(), strings.Join(held.GetFinalizers(), " and ")).
		WithRemedy("have its owner remove that, or remove it yourself").Wait()
}
