// Package controller is the wiring of the program that runs in the cluster: the manager, the election,
// the caches and the metrics. The work is done by the packages that it registers.
package controller

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	crlog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"volume-mover/internal/copyguard"
	"volume-mover/internal/drain"
	"volume-mover/internal/facts"
	"volume-mover/internal/hook"
	"volume-mover/internal/keptdir"
	"volume-mover/internal/lenders"
	"volume-mover/internal/move"
	"volume-mover/internal/nodehold"
	"volume-mover/internal/objects"
)

// Options sets the controller up.
type Options struct {
	// HTTPAddress is where /healthz, /readyz and /metrics are served; "" for nowhere.
	HTTPAddress string
	LeaderElect bool
	// Hooks has the pods' hooks run, which takes the right to pods/exec.
	Hooks bool
	// OnDrain and ClusterAPI say whom the guards hold up.
	OnDrain, ClusterAPI bool
	// ManagementSecretDir has the kubeconfig of the cluster that has the Machines; "" for this one.
	ManagementSecretDir string
	Log                 *slog.Logger
}

// Run runs the controller until ctx ends.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	crlog.SetLogger(logr.FromSlogHandler(options.Log.Handler()))
	klog.SetSlogLogger(options.Log)
	live, err := facts.NewClient(config)
	if err != nil {
		return err
	}
	guards := newGuards(config, live, options)
	mgr, err := newManager(config, options, guards.ready())
	if err != nil {
		return err
	}
	var hooks *hook.Runner
	if options.Hooks {
		exec, err := hook.InCluster(config)
		if err != nil {
			return err
		}
		lifetime, cutOff := context.WithCancel(ctx)
		hooks = hook.NewRunner(lifetime, exec)
		defer hooks.Wait()
		defer cutOff()
	}
	err = errors.Join(
		mgr.GetFieldIndexer().IndexField(ctx, &corev1.Pod{}, facts.NodeOfPod, nodeOfPod),
		move.Register(ctx, mgr, hooks, options.Log),
		drain.Register(mgr, live, options.Log),
		nodehold.Register(mgr, live, options.Log),
		keptdir.Register(mgr, live, options.Log),
		guards.register(mgr),
		copyguard.Register(mgr, live),
		lenders.Register(mgr),
		forgetAgents(mgr, objects.Client{Client: live}),
		expirePlaceholders(mgr, objects.Client{Client: live}),
		metrics.Registry.Register(collector{mgr.GetCache()}),
	)
	if err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func newManager(config *rest.Config, options Options, ready healthz.Checker) (manager.Manager, error) {
	lease, err := newLease(config)
	if err != nil {
		return nil, err
	}
	alive := healthz.CheckHandler{Checker: healthz.Ping}
	return manager.New(config, manager.Options{
		Scheme: facts.Scheme(),
		// With no discovery to do, it can start while the API server is away.
		MapperProvider: func(*rest.Config, *http.Client) (meta.RESTMapper, error) { return facts.Mapper(), nil },
		Cache:          cache.Options{DefaultTransform: cache.TransformStripManagedFields()},
		Metrics: metricsserver.Options{
			BindAddress:   cmp.Or(options.HTTPAddress, "0"),
			ExtraHandlers: map[string]http.Handler{"/healthz": alive, "/readyz": healthz.CheckHandler{Checker: ready}},
		},
		LeaderElection:                      options.LeaderElect,
		LeaderElectionID:                    lease.Describe(),
		LeaderElectionResourceLockInterface: lease,
		LeaderElectionReleaseOnCancel:       true,
	})
}

func nodeOfPod(object client.Object) []string { return []string{object.(*corev1.Pod).Spec.NodeName} }
