// Package guard keeps `kubectl drain` and Cluster API from finishing with a node until its data has left.
//
// judge.go decides how a NodeGuard stands, and tend.go lists the writes that this calls for. They are in pods.go
// for kubectl, machine.go for Cluster API, marks.go for the Node, and drains.go for the NodeDrain that moves the data.
// replaced.go forgets the old copies that have gone with a machine.
package guard

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"volume-mover/internal/api"
	"volume-mover/internal/clusterapi"
	"volume-mover/internal/drain"
	"volume-mover/internal/facts"
	"volume-mover/internal/objects"
)

const (
	kind = "NodeGuard"
	// gathering is how long events are collected before a round.
	gathering = 200 * time.Millisecond
	// poll is for Machines, and for all else that is not watched.
	poll       = 4 * time.Second
	roundLimit = 2 * time.Minute
)

// Options say whom the guards hold up.
type Options struct {
	// OnDrain has them run the pods that `kubectl drain` waits for.
	OnDrain bool
	// Machines is nil unless they set the hooks of Cluster API.
	Machines *clusterapi.Machines
}

type reconciler struct {
	Options
	live, cached objects.Client
	log          *slog.Logger
	// refusals have what the API server has said against a guard's pods. There is one worker, and so no lock.
	refusals map[string]string
}

// Register has a manager run the guards. The client must read live.
func Register(mgr manager.Manager, live client.Client, options Options, log *slog.Logger) error {
	cached := objects.Client{Client: mgr.GetClient()}
	r := &reconciler{options, objects.Client{Client: live}, cached, log, map[string]string{}}
	matters := func(object client.Object) bool {
		pod := object.(*corev1.Pod)
		return isOurs(pod) || len(facts.HostData(pod)) > 0
	}
	soon := roundSoon()
	guards := builder.ControllerManagedBy(mgr).
		Named("guards").
		Watches(&api.NodeGuard{}, soon).
		Watches(&api.NodeDrain{}, soon).
		Watches(&api.KeptDirectory{}, soon).
		Watches(&api.VolumeMove{}, soon, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&corev1.Node{}, soon).
		Watches(&corev1.PersistentVolume{}, soon).
		Watches(&corev1.Pod{}, soon, builder.WithPredicates(predicate.NewPredicateFuncs(matters))).
		WithOptions(objects.QuickRetries(1))
	return errors.Join(guards.Complete(r), mourner{r}.register(mgr))
}

// roundSoon has any event lead to a round over all the guards, which share one reading of the cluster.
func roundSoon() handler.Funcs {
	return objects.OnChange(func(_ context.Context, _ client.Object, q objects.Queue) {
		q.AddAfter(reconcile.Request{}, gathering)
	})
}

// survey is a reading of the whole cluster.
type survey struct {
	*facts.Cluster
	mayHaveData func(node string, spec api.NodeDrainSpec) bool
}

func readSurvey(ctx context.Context, reader client.Reader) (survey, error) {
	cluster, err := facts.GatherWithKept(ctx, reader)
	if err != nil {
		return survey{}, err
	}
	return survey{cluster, drain.MayHaveData(cluster)}, nil
}

// round is one look at all the guards.
type round struct {
	*reconciler
	survey
	// liveSurvey is read only if a node is about to be let go for what the caches say.
	liveSurvey func() (survey, error)
}

// Reconcile is a round. A guard that fails holds no other up.
func (r *reconciler) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, roundLimit)
	defer cancel()
	names, err := r.concerned(ctx)
	if len(names) == 0 || err != nil {
		return reconcile.Result{}, err
	}
	cached, err := readSurvey(ctx, r.cached)
	if err != nil {
		return reconcile.Result{}, err
	}
	o := &round{r, cached, sync.OnceValues(func() (survey, error) { return readSurvey(ctx, r.live) })}
	pause := poll
	for _, name := range names {
		switch err := o.visit(ctx, name); {
		case apierrors.IsConflict(err):
			pause = gathering
		case err != nil:
			r.log.Warn("cannot tend a guard", "node", name, "error", err)
		}
	}
	return reconcile.Result{RequeueAfter: pause}, nil
}

// concerned names the nodes that have a guard, ask for one, or have its pods.
func (r *reconciler) concerned(ctx context.Context) ([]string, error) {
	var guards api.NodeGuardList
	if err := r.cached.List(ctx, &guards, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	var nodes corev1.NodeList
	if err := r.cached.List(ctx, &nodes, client.HasLabels{api.OnDrainLabel}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	pods, err := ourPods(ctx, r.cached, client.UnsafeDisableDeepCopy)
	names := map[string]bool{}
	for i := range guards.Items {
		names[guards.Items[i].Name] = true
	}
	for i := range nodes.Items {
		names[nodes.Items[i].Name] = true
	}
	for i := range pods {
		names[pods[i].Spec.NodeName] = true
	}
	return slices.Sorted(maps.Keys(names)), err
}

// visit asks the API server only if the caches call for a write, and then does what live reads call for.
func (o *round) visit(ctx context.Context, name string) error {
	s, err := o.read(ctx, o.cached, name)
	if err != nil || len(o.due(s)) == 0 {
		return err
	}
	s, err = o.read(ctx, o.live, name)
	if err != nil {
		return err
	}
	if s.restsOnEmptiness() {
		now, err := o.liveSurvey()
		if err != nil {
			return err
		}
		s.see(now)
	}
	return inOrder(ctx, o.due(s))
}

func (o *round) read(ctx context.Context, reader objects.Client, name string) (s *situation, err error) {
	s = &situation{name: name, now: time.Now(), refusal: o.refusals[name]}
	if s.guard, err = reader.Guard(ctx, name); err != nil {
		return nil, err
	}
	if s.node, err = reader.Node(ctx, name); err != nil {
		return nil, err
	}
	if s.drain, err = reader.Drain(ctx, name); err != nil {
		return nil, err
	}
	if s.pods, err = ourPods(ctx, reader, client.MatchingFields{facts.NodeOfPod: name}); err != nil {
		return nil, err
	}
	budget := &policyv1.PodDisruptionBudget{}
	err = reader.Get(ctx, client.ObjectKey{Namespace: api.Namespace, Name: nameFor(name)}, budget)
	if client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	if err == nil {
		s.budget = budget
	}
	if s.guard == nil || s.node == nil {
		return s, nil
	}
	if o.Machines != nil {
		s.machine, s.machineTrouble = o.Machines.Of(ctx, s.node)
	}
	s.see(o.survey)
	return s, nil
}
