package drain

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/objects"
	"volume-mover/internal/problem"
	"volume-mover/internal/text"
)

type setReconciler struct{ *reconciler }

func (r setReconciler) register(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).
		For(&api.MoveSet{}).
		Owns(&api.Survey{}).
		Watches(&api.VolumeMove{}, r.lookSoon("MoveSet")).
		WithOptions(objects.QuickRetries(1)).
		Complete(r)
}

// rolling is one MoveSet during one reconcile.
type rolling struct {
	*sequencer
	set *api.MoveSet
}

// Reconcile takes a set one step on.
func (r setReconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, reconcileLimit)
	defer cancel()
	set, err := r.cached.Set(ctx, request.Name)
	if err != nil {
		return reconcile.Result{}, err
	}
	if set == nil || !set.UnderWay() {
		r.forgetSurveyors(request.Name)
		return reconcile.Result{}, nil
	}
	s := rolling{r.sequencerOf(ofSet(set)), set}
	return s.conclude(ctx, s.run(ctx))
}

func (s rolling) run(ctx context.Context) error {
	if s.status.Phase == "" {
		s.status.Phase = api.Pending
	}
	if err := s.followMoves(ctx); err != nil {
		return err
	}
	if !s.spec.Cancel {
		return s.advance(ctx, s.plan)
	}
	if err := s.cancelMoves(ctx); err != nil {
		return err
	}
	s.end(api.Cancelled, problem.DrainCancelled, "the moves were cancelled, and what had moved stays moved")
	return nil
}

func (s rolling) end(phase api.Phase, reason problem.Reason, message string) {
	s.status.Phase = phase
	s.status.Reason = reason
	s.status.Message = message
}

// plan looks afresh, since each move changes the cluster, and then names the next moves or ends the set.
func (s rolling) plan(ctx context.Context) error {
	answers, err := s.measure(ctx)
	if err != nil {
		return err
	}
	cluster, err := facts.Gather(ctx, s.live, metav1.NamespaceAll)
	if err != nil {
		return err
	}
	selected, invalid := Select(cluster, s.set)
	if invalid != nil {
		s.end(api.Failed, invalid.Reason, invalid.Error())
		return nil
	}
	s.status.Groups = selected.Plan(answers)
	s.status.Phase = api.Rolling
	if count(s.status.Groups, settled) < len(s.status.Groups) {
		s.nameMoves(cluster.Moves)
		return nil
	}
	s.set.Status.Notes = Notes(cluster, s.set)
	s.end(outcomeOf(s.status.Groups))
	return nil
}

// measure has each claim measured once, by the caches. One that they lack is planned by what it asks for.
func (s rolling) measure(ctx context.Context) (answers map[string][]api.SurveyStatus, wait error) {
	cached, err := facts.Gather(ctx, s.cached, metav1.NamespaceAll)
	if err != nil {
		return nil, err
	}
	if starting := agentStarting(cached, facts.NodeReady, time.Now()); starting != nil {
		return nil, starting.Wait()
	}
	selected, invalid := Select(cached, s.set)
	if invalid != nil { // only a live read ends the set
		return nil, nil
	}
	answers = map[string][]api.SurveyStatus{}
	for node, questions := range selected.Questions() {
		answers[node], err = s.surveyorOf(s.sequence, node).recall(ctx, questions)
		if problem.IsWait(err) {
			wait = err
		} else if err != nil {
			return nil, err
		}
	}
	return answers, wait
}

func outcomeOf(groups []api.DrainGroup) (api.Phase, problem.Reason, string) {
	var all, left int64
	for _, g := range groups {
		all += int64(len(g.Claims))
		if g.State != api.GroupMoved {
			left += int64(len(g.Claims))
		}
	}
	switch {
	case all == 0:
		return api.Succeeded, "", "no claim had to move"
	case left == 0:
		return api.Succeeded, "", "moved " + text.Count(all, "claim")
	}
	return api.Failed, problem.ClaimsLeft, fmt.Sprintf("could not move %d of %s", left, text.Count(all, "claim"))
}
