package move

import (
	"context"
	"log/slog"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/hook"
	"volume-mover/internal/objects"
)

const (
	parallelMoves = 8
	// byConcern indexes the moves by the objects that they may be waiting for.
	byConcern = "concern"
)

// Register has a manager carry out the moves. With no runner, pods' hooks are ignored.
func Register(ctx context.Context, mgr manager.Manager, runner *hook.Runner, log *slog.Logger) error {
	r, err := newReconciler(mgr.GetConfig(), mgr.GetCache(), log)
	if err != nil {
		return err
	}
	r.offline.hooks = hooks{runner: runner}
	r.online.hooks = hooks{runner: runner, mayStart: true}
	if err := mgr.GetFieldIndexer().IndexField(ctx, &api.VolumeMove{}, byConcern, concernsOf); err != nil {
		return err
	}
	moves := builder.ControllerManagedBy(mgr).Named("volumemove").WithOptions(objects.QuickRetries(parallelMoves))
	for _, kind := range []client.Object{
		&api.VolumeMove{}, &api.Transfer{}, &api.Survey{},
		&corev1.PersistentVolume{}, &corev1.PersistentVolumeClaim{}, &corev1.Pod{},
	} {
		moves.Watches(kind, wakeConcerned(mgr.GetCache()))
	}
	return moves.Complete(r)
}

func moveKey(name string) string             { return "move/" + name }
func volumeKey(name string) string           { return "volume/" + name }
func claimKey(namespace, name string) string { return "claim/" + namespace + "/" + name }

func concernsOf(object client.Object) []string {
	keys := []string{moveKey(object.GetName())}
	m, ok := object.(*api.VolumeMove)
	if !ok || m.AtRest() {
		return keys
	}
	for _, v := range m.Status.Volumes {
		keys = append(keys, claimKey(m.Spec.Namespace, v.Claim))
		keys = append(keys, volumeKey(v.Volume), volumeKey(v.NewVolume), volumeKey(v.OldVolume))
	}
	return keys
}

// keysOf are those under which moves wait for an object.
func keysOf(object client.Object) (keys []string) {
	if name := object.GetLabels()[api.MoveLabel]; name != "" {
		keys = append(keys, moveKey(name))
	}
	switch object := object.(type) {
	case *api.VolumeMove:
		keys = append(keys, moveKey(object.Name))
		if object.Spec.IfUnchanged {
			keys = append(keys, moveKey(object.Spec.Reverts))
		}
		if object.Paired() && !object.CrossesClusters() {
			keys = append(keys, moveKey(object.Spec.Partner.Move))
		}
	case *corev1.PersistentVolume:
		keys = append(keys, volumeKey(object.Name))
	case *corev1.PersistentVolumeClaim:
		keys = append(keys, claimKey(object.Namespace, object.Name))
	case *corev1.Pod:
		for _, claim := range facts.ClaimsOf(object) {
			keys = append(keys, claimKey(object.Namespace, claim))
		}
	}
	return keys
}

// priorityOf puts a cutover ahead of all other work, since its time is downtime.
func priorityOf(m *api.VolumeMove) int {
	if m.Status.Phase == api.CuttingOver {
		return 1
	}
	return 0
}

func wakeConcerned(cache client.Reader) handler.Funcs {
	wake := func(ctx context.Context, object client.Object, q objects.Queue) {
		for _, key := range keysOf(object) {
			var moves api.VolumeMoveList
			// If this fails, the poll makes up for it.
			_ = cache.List(ctx, &moves, client.MatchingFields{byConcern: key}, client.UnsafeDisableDeepCopy)
			for i := range moves.Items {
				enqueue(q, &moves.Items[i])
			}
		}
	}
	return objects.OnChange(wake)
}

func enqueue(q objects.Queue, m *api.VolumeMove) {
	request := reconcile.Request{NamespacedName: client.ObjectKeyFromObject(m)}
	if ordered, ok := q.(priorityqueue.PriorityQueue[reconcile.Request]); ok {
		ordered.AddWithOpts(priorityqueue.AddOpts{Priority: new(priorityOf(m))}, request)
		return
	}
	q.Add(request)
}
