package agent

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"volume-mover/internal/api"
	"volume-mover/internal/kube"
	"volume-mover/internal/version"
	"volume-mover/transfer"
)

const (
	idleLookEvery = 10 * time.Second
	retryAfter    = time.Second
	registerEvery = time.Minute
	apiTimeout    = 15 * time.Second
)

// node connects a transfer agent to the cluster.
type node struct {
	name    string
	agent   *transfer.Agent
	client  *kube.Client
	log     *slog.Logger
	peers   cache.Store
	orders  cache.Store
	wake    chan struct{} // holds at most one signal from the informers and the helpers
	tracked map[string]*tracked
	// lifetime bounds helpers, which erase directories and wait for rounds to end.
	lifetime context.Context
	helpers  sync.WaitGroup
}

func runInCluster(ctx context.Context, o *options, agent *transfer.Agent, key ed25519.PrivateKey, log *slog.Logger, ready *atomic.Bool) error {
	klog.SetSlogLogger(log)
	config, err := rest.InClusterConfig()
	if err != nil {
		return fmt.Errorf("--node works only in a pod (%w); elsewhere, use --secret-file", err)
	}
	config.QPS = -1
	n := &node{name: o.node, agent: agent, log: log, lifetime: ctx, wake: make(chan struct{}, 1), tracked: map[string]*tracked{}}
	if n.client, err = kube.New(config); err != nil {
		return err
	}
	var background sync.WaitGroup
	defer background.Wait()
	defer n.helpers.Wait()
	var peers, orders cache.Controller
	n.peers, peers = n.inform("moveragents", &api.MoverAgent{})
	n.orders, orders = n.inform("transfers", &api.Transfer{})
	background.Go(func() { peers.RunWithContext(ctx) })
	background.Go(func() { orders.RunWithContext(ctx) })
	background.Go(func() { // first, since it says so when the API server cannot be reached, and informers do not
		repeat(ctx, nil, func(ctx context.Context) time.Duration {
			if err := n.register(ctx, o, key); err != nil {
				log.Warn("cannot publish this agent", "error", err)
				return retryAfter
			}
			ready.Store(true)
			return registerEvery
		})
	})
	if cache.WaitForCacheSync(ctx.Done(), peers.HasSynced, orders.HasSynced) {
		repeat(ctx, n.wake, n.syncAll)
	}
	return nil
}

// repeat runs work until ctx ends, after the pause that work asks for or a wake.
func repeat(ctx context.Context, wake <-chan struct{}, work func(context.Context) time.Duration) {
	for ctx.Err() == nil {
		bounded, cancel := context.WithTimeout(ctx, apiTimeout)
		pause := work(bounded)
		cancel()
		select {
		case <-time.After(pause):
		case <-wake:
		case <-ctx.Done():
		}
	}
}

func (n *node) signal() {
	select {
	case n.wake <- struct{}{}:
	default:
	}
}

func (n *node) inform(resource string, kind runtime.Object) (cache.Store, cache.Controller) {
	return cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(n.client.REST, resource, "", fields.Everything()),
		ObjectType:    kind,
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(any) { n.signal() },
			UpdateFunc: func(_, _ any) { n.signal() },
			DeleteFunc: func(any) { n.signal() },
		},
	})
}

func (n *node) register(ctx context.Context, o *options, key ed25519.PrivateKey) error {
	status := api.MoverAgentStatus{Version: version.String(), PublicKey: key[ed25519.SeedSize:], Hosts: o.hosts}
	if address, ok := n.agent.Addr().(*net.UDPAddr); ok {
		status.Port = int32(address.Port)
	}
	for _, root := range o.roots {
		var fs unix.Statfs_t
		if err := unix.Statfs(root, &fs); err != nil {
			n.log.Warn("cannot measure a root", "root", root, "error", err)
		}
		status.Roots = append(status.Roots, api.Root{Path: root, FreeBytes: int64(fs.Bavail) * fs.Bsize})
	}
	published, err := n.client.Agents.Get(ctx, n.name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		_, err = n.client.Agents.Create(ctx, &api.MoverAgent{ObjectMeta: metav1.ObjectMeta{Name: n.name}, Status: status}, metav1.CreateOptions{})
		return err
	}
	if err != nil {
		return err
	}
	published.Status = status
	_, err = n.client.Agents.Update(ctx, published, metav1.UpdateOptions{})
	return err
}
