package drain

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/objects"
	"volume-mover/internal/problem"
)

// sequencer runs the moves of one sequence, during one reconcile.
type sequencer struct {
	*reconciler
	sequence
	// saved and before are the object and its standing as they were read.
	saved  client.Object
	before *api.Standing
}

func (r *reconciler) sequencerOf(q sequence) *sequencer {
	return &sequencer{r, q, q.DeepCopyObject().(client.Object), q.status.DeepCopy()}
}

// sequencesIn lists all NodeDrains and MoveSets. They must not be changed.
func sequencesIn(ctx context.Context, reader client.Reader) (all []sequence, err error) {
	var drains api.NodeDrainList
	if err := reader.List(ctx, &drains, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	var sets api.MoveSetList
	if err := reader.List(ctx, &sets, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	for i := range drains.Items {
		all = append(all, ofDrain(&drains.Items[i]))
	}
	for i := range sets.Items {
		all = append(all, ofSet(&sets.Items[i]))
	}
	return all, nil
}

// advance starts more moves, by way of plan, or else lets the next cut over.
func (q *sequencer) advance(ctx context.Context, plan func(context.Context) error) error {
	if err := q.steerMoves(ctx); err != nil {
		return err
	}
	switch {
	case q.spec.Paused:
		return problem.New(problem.Paused, q.object(), "paused").WithRemedy("carry on with --resume").Wait()
	case !q.mustWait():
		return plan(ctx)
	}
	around, err := q.surroundings(ctx)
	if err != nil {
		return err
	}
	for _, g := range q.idlers(around, time.Now()) {
		if err := q.takeTurnBack(ctx, g, facts.Find(around.moves, g.Move).DeepCopy()); err != nil {
			return err
		}
	}
	trial := q.sequence
	trial.status = q.status.DeepCopy()
	switch given, held := trial.giveTurns(around); {
	case held != nil:
		return held.Wait()
	case given:
		if err := q.giveTurnsAlone(ctx, around); err != nil {
			return err
		}
	}
	return q.awaited()
}

func (q *sequencer) surroundings(ctx context.Context) (s surroundings, err error) {
	var moves api.VolumeMoveList
	if err := q.cached.List(ctx, &moves, client.UnsafeDisableDeepCopy); err != nil {
		return s, err
	}
	s.moves = moves.Items
	namespaces := map[string]bool{}
	for _, g := range q.inLine(s.moves) {
		namespaces[g.Namespace] = true
	}
	for namespace := range namespaces {
		pods, err := podsIn(ctx, q.cached, namespace)
		if err != nil {
			return s, err
		}
		s.pods = append(s.pods, pods...)
	}
	s.others, err = q.otherGroups(ctx, q.cached)
	return s, err
}

func (q *sequencer) otherGroups(ctx context.Context, reader client.Reader) (groups []api.DrainGroup, err error) {
	all, err := sequencesIn(ctx, reader)
	for _, other := range all {
		for _, g := range other.status.Groups {
			unfollowed := other.status.Phase.Ended() && hasMove(g) // it will never say that the turn is over
			if other.GetUID() != q.GetUID() && !unfollowed {
				groups = append(groups, g)
			}
		}
	}
	return groups, err
}

// giveTurnsAlone keeps all other sequences from doing the same, from reading their turns until its own are stored.
func (q *sequencer) giveTurnsAlone(ctx context.Context, around surroundings) (err error) {
	q.turns.Lock()
	defer q.turns.Unlock()
	if around.others, err = q.otherGroups(ctx, q.live); err != nil {
		return err
	}
	if _, held := q.giveTurns(around); held != nil {
		return held.Wait()
	}
	return q.save(ctx)
}

// takeTurnBack writes to the move first, and as it was judged. That fails if it has journalled a fence since.
func (q *sequencer) takeTurnBack(ctx context.Context, g *api.DrainGroup, move *api.VolumeMove) error {
	if err := q.checkCurrent(ctx); err != nil {
		return err
	}
	move.Spec.AwaitTurn = true
	if err := q.live.Update(ctx, move); err != nil {
		return err
	}
	g.AwaitsTurn = true
	return nil
}

// conclude saves what a step has done, and says when to look again.
func (q *sequencer) conclude(ctx context.Context, err error) (reconcile.Result, error) {
	if errors.Is(err, errBehind) {
		return objects.Requeue(nil, gathering)
	}
	if apierrors.IsConflict(err) {
		return objects.Requeue(err, 0)
	}
	err = q.report(err)
	if saveErr := q.save(ctx); err == nil {
		err = saveErr
	}
	if q.status.Phase.Ended() {
		return objects.Requeue(err, watchPoll)
	}
	return objects.Requeue(err, objects.Poll)
}

// report has a sequence that is under way say what holds it up. It returns the error, unless that is only a wait.
func (q *sequencer) report(err error) error {
	awaited := problem.Awaited(err)
	switch {
	case q.status.Phase.Ended(): // it keeps its verdict
	case awaited != nil:
		q.status.Reason = awaited.Reason()
		q.status.Message = awaited.Error()
	case err != nil:
		q.status.Reason = problem.DrainRetrying
		q.status.Message = "trying again after: " + err.Error()
	default:
		q.status.Reason = ""
		q.status.Message = ""
	}
	if awaited != nil {
		return nil
	}
	return err
}

func (q *sequencer) save(ctx context.Context) error {
	status := q.status
	switch {
	case status.Reason == "":
		status.Since = nil
	case status.Reason != q.before.Reason:
		status.Since = new(metav1.Now())
	}
	objects.SetOutcome(&status.Conditions, q, cmp.Or(status.Phase, api.Pending), status.Reason, status.Message)
	if equality.Semantic.DeepEqual(q.saved, q.Object) {
		return nil
	}
	if err := q.live.Status().Update(ctx, q.Object); err != nil {
		return client.IgnoreNotFound(err)
	}
	if q.before.Phase != status.Phase {
		q.log.Info(strings.ToLower(q.kind), "name", q.GetName(),
			"phase", status.Phase, "reason", status.Reason, "message", status.Message)
	}
	q.announce(ctx)
	*q = *q.sequencerOf(q.sequence)
	return nil
}

// checkCurrent comes before any write but the status's own, since the sequence was read from the cache.
func (q *sequencer) checkCurrent(ctx context.Context) error {
	latest := &metav1.PartialObjectMetadata{}
	latest.SetGroupVersionKind(api.GroupVersion.WithKind(q.kind))
	err := q.live.Get(ctx, client.ObjectKeyFromObject(q), latest)
	if apierrors.IsNotFound(err) || err == nil && latest.ResourceVersion != q.GetResourceVersion() {
		return errBehind
	}
	return err
}
