package drain

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/objects"
)

const (
	// gathering is how long events are collected before a drain is looked at, which bounds what a busy cluster costs.
	gathering = 300 * time.Millisecond
	// reconcileLimit is long, since a plan reads the whole cluster, and no workload is down meanwhile.
	reconcileLimit = 2 * time.Minute
)

type reconciler struct {
	// live is for whatever starts a move or changes a verdict, and cached for all that only waits.
	live, cached objects.Client
	log          *slog.Logger
	// turns is shared by the reconcilers of both kinds.
	turns *sync.Mutex
	// surveyors need no lock, since there is one worker.
	surveyors map[surveyed]*surveyor
}

// Register has a manager carry out NodeDrains and MoveSets. The client must read live.
func Register(mgr manager.Manager, live client.Client, log *slog.Logger) error {
	var turns sync.Mutex
	another := func() *reconciler {
		return &reconciler{
			live:      objects.Client{Client: live},
			cached:    objects.Client{Client: mgr.GetClient()},
			log:       log,
			turns:     &turns,
			surveyors: map[surveyed]*surveyor{},
		}
	}
	return errors.Join(
		another().register(mgr),
		setReconciler{another()}.register(mgr),
		orphanage{another()}.register(mgr),
	)
}

func (r *reconciler) register(mgr manager.Manager) error {
	soon := r.lookSoon("NodeDrain")
	newTemplate := builder.WithPredicates(predicate.GenerationChangedPredicate{})
	return builder.ControllerManagedBy(mgr).
		For(&api.NodeDrain{}).
		Owns(&api.Survey{}).
		Watches(&api.VolumeMove{}, soon).
		Watches(&api.KeptDirectory{}, soon).
		Watches(&corev1.Node{}, soon).
		Watches(&corev1.PersistentVolume{}, soon).
		Watches(&corev1.PersistentVolumeClaim{}, soon).
		Watches(&corev1.Pod{}, soon, builder.WithPredicates(predicate.NewPredicateFuncs(hasStorage))).
		Watches(&appsv1.ReplicaSet{}, soon, newTemplate).
		Watches(&appsv1.StatefulSet{}, soon, newTemplate).
		Watches(&batchv1.CronJob{}, soon, newTemplate).
		WithOptions(objects.QuickRetries(1)).
		Complete(r)
}

func hasStorage(object client.Object) bool {
	pod, isPod := object.(*corev1.Pod)
	return isPod && len(facts.ClaimsOf(pod))+len(facts.HostMounts(pod)) > 0
}

// lookSoon has any event lead to a look at each sequence of a kind that it could concern.
func (r *reconciler) lookSoon(kind string) handler.Funcs {
	add := func(ctx context.Context, _ client.Object, q objects.Queue) {
		all, _ := sequencesIn(ctx, r.cached) // the poll makes up for an error
		for _, one := range all {
			drain, isDrain := one.Object.(*api.NodeDrain)
			if one.kind == kind && (!one.status.Phase.Ended() || isDrain && watched(drain)) {
				q.AddAfter(reconcile.Request{NamespacedName: client.ObjectKeyFromObject(one)}, gathering)
			}
		}
	}
	return objects.OnChange(add)
}

// draining is one NodeDrain during one reconcile.
type draining struct {
	*reconciler
	*api.NodeDrain
	moves    *sequencer
	surveyor *surveyor
}

// errBehind is that the cache has yet to hear of a change. The event will come.
var errBehind = errors.New("the cache is behind")

// Reconcile takes a drain one step on, or judges again one that has been safe.
func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, reconcileLimit)
	defer cancel()
	drain, err := r.cached.Drain(ctx, request.Name)
	if err != nil {
		return reconcile.Result{}, err
	}
	if drain == nil || !drain.UnderWay() && !watched(drain) {
		r.forgetSurveyors(request.Name)
		return reconcile.Result{}, nil
	}
	d := &draining{r, drain, r.sequencerOf(ofDrain(drain)), r.surveyorOf(ofDrain(drain), drain.Name)}
	step := d.run
	if watched(drain) {
		step = d.watch
	}
	return d.moves.conclude(ctx, step(ctx))
}

// gather reads the whole cluster, which has the drain's node.
func (d *draining) gather(ctx context.Context, reader client.Reader) (*facts.Cluster, error) {
	cluster, err := facts.GatherWithKept(ctx, reader)
	if err != nil {
		return nil, err
	}
	if facts.Find(cluster.Nodes, d.Name) == nil {
		return nil, errBehind
	}
	return cluster, nil
}
