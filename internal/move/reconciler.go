package move

import (
	"context"
	"errors"
	"log/slog"
	"net/http"

	snapshotv1 "github.com/kubernetes-csi/external-snapshotter/client/v8/apis/volumesnapshot/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"volume-mover/internal/facts"
	"volume-mover/internal/move/scope"
	"volume-mover/internal/objects"
)

var errNeedsAPI = errors.New("this takes a call to the API server")

// noNetwork is a transport that sends nothing.
type noNetwork struct{}

func (noNetwork) RoundTrip(*http.Request) (*http.Response, error) { return nil, errNeedsAPI }

// readFrom reads from a cache, and leaves the rest to a client.
type readFrom struct {
	client.Client
	cache client.Reader
}

func (r readFrom) Get(
	ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption,
) error {
	if _, foreign := object.(*metav1.PartialObjectMetadata); foreign { // of a kind that we may not watch
		return r.Client.Get(ctx, key, object, options...)
	}
	return r.cache.Get(ctx, key, object, options...)
}

func (r readFrom) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	if _, optional := list.(*snapshotv1.VolumeSnapshotContentList); optional { // a cache would wait for its definition
		return r.Client.List(ctx, list, options...)
	}
	return r.cache.List(ctx, list, options...)
}

// clients are what a move acts with.
type clients struct {
	live, cached objects.Client
	core         typedcorev1.CoreV1Interface
	log          *slog.Logger
	hooks        hooks
}

func newClients(config *rest.Config, cache client.Reader, log *slog.Logger) (clients, error) {
	live, err := facts.NewClient(config)
	if err != nil {
		return clients{}, err
	}
	core, err := typedcorev1.NewForConfig(config)
	cached := objects.Client{Client: readFrom{live, cache}}
	return clients{live: objects.Client{Client: live}, cached: cached, core: core, log: log}, err
}

// reconciler looks at a move twice. The first look sees only the caches, and can change nothing. If the move
// gets through it, it is only waiting, and the API server is not asked: that is how most reconciles end.
// An old cache does no harm there, since it raises an event when it catches up.
type reconciler struct{ offline, online clients }

func newReconciler(config *rest.Config, cache client.Reader, log *slog.Logger) (r reconciler, err error) {
	if r.online, err = newClients(config, cache, log); err != nil {
		return r, err
	}
	nowhere := &rest.Config{Host: config.Host, Transport: noNetwork{}, QPS: -1}
	r.offline, err = newClients(nowhere, cache, slog.New(slog.DiscardHandler))
	r.offline.live = r.offline.cached
	return r, err
}

func (r reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, objects.ReconcileLimit)
	defer cancel()
	if result, err := r.offline.advance(ctx, request.Name); err == nil {
		return result, nil
	}
	result, err := r.online.advance(ctx, request.Name)
	if lostRace(err) {
		result.RequeueAfter = objects.FirstRetry
		return result, nil
	}
	return result, err
}

func (c clients) advance(ctx context.Context, name string) (reconcile.Result, error) {
	object, err := c.live.Move(ctx, name)
	if object == nil || err != nil {
		return reconcile.Result{}, err
	}
	m := &move{
		Move: &scope.Move{VolumeMove: object, API: c.live, Cache: c.cached, Core: c.core},
		live: c.live, cached: c.cached, log: c.log, hooks: c.hooks, saved: *object.Status.DeepCopy(),
	}
	m.way = wayOf(m)
	m.party = partyOf(m)
	result := reconcile.Result{}
	if err = m.advance(ctx); err == nil {
		result.RequeueAfter = m.pause
	}
	result.Priority = new(priorityOf(m.VolumeMove))
	return result, err
}
