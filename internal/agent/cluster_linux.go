package agent

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"volume-mover/internal/api"
	"volume-mover/internal/kube"
	"volume-mover/internal/text"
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
	*options
	key    ed25519.PrivateKey
	agent  *transfer.Agent
	client *kube.Client
	log    *slog.Logger
	site   *site
	pings  singleflight.Group
	relays relays
	// auditing lets one audit read at a time, since a later cutover may need the same disk.
	auditing *semaphore.Weighted

	peers, orders, surveys cache.Store

	// lifetime bounds the workers, which follow Transfers, erase directories and answer Surveys.
	lifetime context.Context
	workers  sync.WaitGroup

	wake chan struct{} // holds at most one signal from the informers
	// For the loop that they wake alone.
	ends      map[endKey]*end
	surveying map[types.UID]context.CancelFunc
}

func runInCluster(ctx context.Context, o *options, settings transfer.Config, site *site) (err error) {
	klog.SetSlogLogger(settings.Log)
	config, err := rest.InClusterConfig()
	if err != nil {
		return fmt.Errorf("--node works only in a pod (%w); elsewhere, use --secret-file", err)
	}
	config.QPS = -1
	n := &node{
		auditing: semaphore.NewWeighted(1), relays: relays{open: map[string]bridge{}},
		options: o, key: settings.Key, agent: site.agent, log: settings.Log, site: site, lifetime: ctx,
		wake: make(chan struct{}, 1), ends: map[endKey]*end{}, surveying: map[types.UID]context.CancelFunc{},
	}
	if n.client, err = kube.New(config); err != nil {
		return err
	}
	if err := n.resumeSibling(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, n.closeSibling()) }()
	defer func() { err = errors.Join(err, n.relays.keep(nil, 0)) }()
	defer n.workers.Wait()
	var peers, orders, surveys cache.Controller
	n.peers, peers = n.inform("moveragents", &api.MoverAgent{})
	n.orders, orders = n.inform("transfers", &api.Transfer{})
	n.surveys, surveys = n.inform("surveys", &api.Survey{})
	for _, informer := range []cache.Controller{peers, orders, surveys} {
		n.workers.Go(func() { informer.RunWithContext(ctx) })
	}
	// This comes first, since it says so when the API server cannot be reached, and informers do not.
	n.workers.Go(func() { repeat(ctx, nil, n.keepRegistered) })
	if cache.WaitForCacheSync(ctx.Done(), peers.HasSynced, orders.HasSynced) {
		repeat(ctx, n.wake, func(context.Context) time.Duration {
			n.takeUpSurveys()
			return n.dispatch()
		})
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

// listed is what an informer has.
func listed[T runtime.Object](store cache.Store) (objects []T) {
	for _, item := range store.List() {
		if object, ok := item.(T); ok {
			objects = append(objects, object)
		}
	}
	return objects
}

func (n *node) keepRegistered(ctx context.Context) time.Duration {
	if err := n.register(ctx); err != nil {
		n.log.Warn("cannot publish this agent", "error", err)
		return retryAfter
	}
	n.site.ready.Store(true)
	return registerEvery
}

func (n *node) register(ctx context.Context) error {
	status := n.describeSelf()
	published, err := n.client.Agents.Get(ctx, n.nodeName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		fresh := &api.MoverAgent{ObjectMeta: metav1.ObjectMeta{Name: n.nodeName}, Status: status}
		_, err = n.client.Agents.Create(ctx, fresh, metav1.CreateOptions{})
		return err
	}
	if err != nil {
		return err
	}
	published.Status = status
	_, err = n.client.Agents.Update(ctx, published, metav1.UpdateOptions{})
	return err
}

func (n *node) describeSelf() api.MoverAgentStatus {
	status := api.MoverAgentStatus{
		Version:           version.String(),
		PublicKey:         n.key[ed25519.SeedSize:],
		Hosts:             n.hosts,
		Port:              int32(n.port()),
		KubeletPods:       n.kubeletPods,
		KubeletDevices:    n.kubeletDevices,
		TracksWrites:      n.trackWrites,
		SocketBufferBytes: socketBufferLimit(),
		Capabilities: []api.Capability{
			api.CanLocate, api.CanQueue, api.CanAllowFSGroup, api.CanKeepLayout, api.CanSendPages, api.CanPair,
		},
	}
	for _, root := range n.site.disks.measureAll(n.roots) {
		status.Roots = append(status.Roots, n.describeRoot(root))
	}
	return status
}

func (n *node) port() int { return n.agent.Addr().(*net.UDPAddr).Port }

func (n *node) describeRoot(measured *measurement) api.Root {
	disk, err := measured.result()
	root := api.Root{Path: measured.path, FreeBytes: disk.Free, Disk: describeDisk(disk)}
	if err == nil {
		root.Filesystem = api.Filesystem(measured.filesystem)
		err = measured.unusable
	}
	if err != nil {
		n.log.Warn("cannot use a root", "root", root.Path, "error", err)
		root.Error = text.Safe(err.Error())
	}
	return root
}

// peer is the agent of a node, at the addresses that it publishes and at some more.
func (n *node) peer(name string, hosts []string) (transfer.Peer, error) {
	object, _, err := n.peers.GetByKey(name)
	if err != nil {
		return transfer.Peer{}, err
	}
	published, ok := object.(*api.MoverAgent)
	if !ok || len(published.Status.PublicKey) == 0 {
		return transfer.Peer{}, fmt.Errorf("the agent on %s has not published its key", name)
	}
	peer := transfer.Peer{Key: published.Status.PublicKey}
	for _, host := range slices.Concat(published.Status.Hosts, hosts) {
		peer.Addresses = append(peer.Addresses, net.JoinHostPort(host, strconv.Itoa(int(published.Status.Port))))
	}
	return peer, nil
}
