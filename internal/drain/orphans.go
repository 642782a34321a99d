package drain

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"volume-mover/internal/api"
	"volume-mover/internal/objects"
)

// orphanage cancels the moves whose turn will never come, since their sequence was deleted.
// To let them all go would take several replicas down at once.
type orphanage struct{ *reconciler }

func (o orphanage) register(mgr manager.Manager) error {
	held := predicate.NewPredicateFuncs(func(object client.Object) bool {
		move, isMove := object.(*api.VolumeMove)
		return isMove && isHeld(move)
	})
	return builder.ControllerManagedBy(mgr).
		Named("orphans").
		For(&api.VolumeMove{}, builder.WithPredicates(held)).
		WithOptions(objects.QuickRetries(1)).
		Complete(o)
}

func isHeld(move *api.VolumeMove) bool {
	untouched := move.Status.Fence == nil && !move.Status.Phase.Ended() && !move.Spec.Cancel
	return move.Spec.AwaitTurn && move.Labels[api.DrainLabel] != "" && untouched
}

// Reconcile looks at a move for as long as it is held.
func (o orphanage) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, objects.ReconcileLimit)
	defer cancel()
	move, err := o.cached.Move(ctx, request.Name)
	if move == nil || err != nil || !isHeld(move) {
		return reconcile.Result{}, err
	}
	for _, reader := range []objects.Client{o.cached, o.live} {
		all, err := sequencesIn(ctx, reader)
		if err != nil || slices.ContainsFunc(all, func(q sequence) bool { return q.owns(move) }) {
			return objects.Requeue(err, objects.Poll)
		}
	}
	move.Spec.Cancel = true
	return objects.Requeue(o.live.Update(ctx, move), 0)
}
