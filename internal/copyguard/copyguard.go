// Package copyguard clears each round of a `transfer copy` or `verify`, whoever has ordered it. It takes a
// destination through the gate, and checks that a directory which is said to be a claim's is that claim's.
// The agent waits until a round is cleared, and is stopped if a pod takes its destination meanwhile.
package copyguard

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"volume-mover/internal/api"
	"volume-mover/internal/gate"
	"volume-mover/internal/objects"
	"volume-mover/internal/problem"
)

type guard struct{ live, cached objects.Client }

// Register has a manager guard the copies.
func Register(mgr manager.Manager, live client.Client) error {
	isCopy := predicate.NewPredicateFuncs(func(object client.Object) bool {
		t, ok := object.(*api.Transfer)
		return ok && t.NeedsClearance()
	})
	return builder.ControllerManagedBy(mgr).
		For(&api.Transfer{}, builder.WithPredicates(isCopy)).
		Owns(&api.Survey{}).
		WithOptions(objects.QuickRetries(1)).
		Complete(guard{objects.Client{Client: live}, objects.Client{Client: mgr.GetClient()}})
}

func (g guard) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, objects.ReconcileLimit)
	defer cancel()
	t, err := g.cached.Transfer(ctx, request.Name)
	if t == nil || err != nil || !t.NeedsClearance() || t.Spec.Paused || t.Spec.Closed || t.Finished() {
		return reconcile.Result{}, err
	}
	return objects.Requeue(problem.IgnoreWait(g.check(ctx, t)), objects.Poll)
}

func (g guard) check(ctx context.Context, t *api.Transfer) error {
	if len(t.Refusals()) > 0 {
		return g.pause(ctx, t)
	}
	// While it runs, the cache is watched, and only a refusal is worth a live read.
	if t.Cleared() && g.judge(ctx, g.cached, t) == nil {
		return nil
	}
	err := g.judge(ctx, g.live, t)
	refusals := problem.In(err)
	if err != nil && len(refusals) == 0 {
		return err
	}
	before := t.DeepCopy()
	t.Status.Clearance = &api.Clearance{Round: t.Spec.Round, Problems: refusals}
	// Without the lock, it could land on another Transfer that has taken the name.
	patch := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
	if err := g.live.Status().Patch(ctx, t, patch); err != nil {
		return err
	}
	return g.live.DeleteSurveys(ctx, api.TransferLabel, string(t.UID))
}

func (g guard) judge(ctx context.Context, reader objects.Client, t *api.Transfer) error {
	for _, end := range []api.Endpoint{t.Spec.Source, t.Spec.Destination} {
		if err := checkClaim(ctx, reader, end); err != nil {
			return err
		}
	}
	if !t.WritesHere() {
		return nil
	}
	if err := checkUnused(ctx, reader, t); err != nil {
		return err
	}
	return gate.Check(ctx, reader, g.asker(t), gate.ForCopy(t))
}

func (g guard) pause(ctx context.Context, t *api.Transfer) error {
	t.Spec.Paused = true
	return g.live.Update(ctx, t)
}

func (g guard) asker(t *api.Transfer) gate.Asker {
	return func(ctx context.Context, specs ...api.SurveySpec) (answers []api.SurveyStatus, wait error) {
		for _, spec := range specs {
			answer, err := g.live.Answer(ctx, metav1.ObjectMeta{
				Name:            fmt.Sprintf("%s-%d-%.200s", t.UID, t.Spec.Round, spec.Node),
				Labels:          map[string]string{api.TransferLabel: string(t.UID)},
				OwnerReferences: objects.OwnedBy("Transfer", t),
			}, spec, objects.OldOrPartial)
			if err != nil {
				return nil, err
			}
			if !answer.Answered {
				wait = problem.Wait{}
			}
			answers = append(answers, answer)
		}
		return answers, wait
	}
}
