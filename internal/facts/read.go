package facts

import (
	"context"
	"slices"
	"sort"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"volume-mover/internal/api"
)

// NodeOfPod is the field by which pods are listed for a node. A cache needs an index of that name.
const NodeOfPod = "spec.nodeName"

// reading is a Cluster whose lists are being fetched, all at once.
type reading struct {
	ctx     context.Context
	reader  client.Reader
	group   *errgroup.Group
	cluster *Cluster
}

func startReading(ctx context.Context, reader client.Reader) reading {
	group, ctx := errgroup.WithContext(ctx)
	return reading{ctx, reader, group, &Cluster{Templates: map[types.UID]corev1.PodTemplateSpec{}}}
}

func fetch[L any, P interface {
	*L
	client.ObjectList
}](r reading, keep func(*L), options ...client.ListOption) {
	r.group.Go(func() error {
		list := new(L)
		err := r.reader.List(r.ctx, P(list), append(options, client.UnsafeDisableDeepCopy)...)
		keep(list)
		return err
	})
}

func (r reading) sites() {
	c := r.cluster
	fetch(r, func(l *corev1.NodeList) { c.Nodes = l.Items })
	fetch(r, func(l *api.MoverAgentList) { c.Agents = l.Items })
	fetch(r, func(l *corev1.PodList) { c.AgentPods = l.Items },
		client.InNamespace(api.Namespace), client.MatchingLabels{api.NameLabel: api.AgentName})
}

// storage fetches all that can name a directory, but for pods.
func (r reading) storage() {
	c := r.cluster
	fetch(r, func(l *corev1.PersistentVolumeList) {
		c.Volumes = slices.DeleteFunc(l.Items, func(pv corev1.PersistentVolume) bool {
			return api.IsPlaceholder(&pv) || api.IsLoan(&pv)
		})
	})
	fetch(r, func(l *api.TransferList) { c.Transfers = l.Items })
	fetch(r, func(l *appsv1.ReplicaSetList) { c.ReplicaSets = l.Items })
	fetch(r, func(l *appsv1.StatefulSetList) { c.StatefulSets = l.Items })
	fetch(r, func(l *batchv1.CronJobList) { c.CronJobs = l.Items })
}

func (r reading) finish() (*Cluster, error) {
	if err := r.group.Wait(); err != nil {
		return nil, err
	}
	c := r.cluster
	c.sort()
	for _, set := range c.ReplicaSets {
		c.Templates[set.UID] = set.Spec.Template
	}
	for _, set := range c.StatefulSets {
		c.Templates[set.UID] = set.Spec.Template
	}
	return c, nil
}

// Sites reads no more of the cluster than its Site method needs.
func Sites(ctx context.Context, reader client.Reader) (*Cluster, error) {
	r := startReading(ctx, reader)
	r.sites()
	return r.finish()
}

// Storage reads the sites, and all that can use a directory of a node. With node "" it reads the pods of all.
func Storage(ctx context.Context, reader client.Reader, node string) (*Cluster, error) {
	r := startReading(ctx, reader)
	r.sites()
	r.storage()
	r.group.Go(func() (err error) {
		r.cluster.Neighbours, err = PodsOn(r.ctx, reader, node)
		return err
	})
	return r.finish()
}

// Gather reads all but the Neighbours, for a namespace or with "" for every one.
func Gather(ctx context.Context, reader client.Reader, namespace string) (*Cluster, error) {
	r := startReading(ctx, reader)
	r.sites()
	r.storage()
	c := r.cluster
	fetch(r, func(l *storagev1.StorageClassList) { c.Classes = l.Items })
	fetch(r, func(l *storagev1.CSIDriverList) { c.Drivers = l.Items })
	fetch(r, func(l *storagev1.CSINodeList) { c.CSINodes = l.Items })
	fetch(r, func(l *storagev1.CSIStorageCapacityList) { c.Capacities = l.Items })
	fetch(r, func(l *api.VolumeMoveList) { c.Moves = l.Items })
	in := client.InNamespace(namespace)
	fetch(r, func(l *corev1.ResourceQuotaList) { c.Quotas = l.Items }, in)
	fetch(r, func(l *corev1.PersistentVolumeClaimList) { c.Claims = l.Items }, in)
	fetch(r, func(l *corev1.PodList) { c.Pods = l.Items }, in)
	fetch(r, func(l *policyv1.PodDisruptionBudgetList) { c.Budgets = l.Items }, in)
	fetch(r, func(l *appsv1.DeploymentList) { c.Deployments = l.Items }, in)
	return r.finish()
}

// PodsOn lists the pods of a node, or with node "" all pods.
func PodsOn(ctx context.Context, reader client.Reader, node string) ([]corev1.Pod, error) {
	options := []client.ListOption{client.UnsafeDisableDeepCopy}
	if node != "" {
		options = append(options, client.MatchingFields{NodeOfPod: node})
	}
	var pods corev1.PodList
	err := reader.List(ctx, &pods, options...)
	sortByName(pods.Items)
	return pods.Items, err
}

// sort puts the lists in the API server's order, which a cache does not keep, so that a decision is the same from both.
func (c *Cluster) sort() {
	sortByName(c.Nodes)
	sortByName(c.Volumes)
	sortByName(c.Moves)
	sortByName(c.Transfers)
	sortByName(c.ReplicaSets)
	sortByName(c.StatefulSets)
	sortByName(c.CronJobs)
	sortByName(c.Claims)
	sortByName(c.Pods)
	sortByName(c.Budgets)
	sortByName(c.Quotas)
	sortByName(c.Deployments)
}

func sortByName[T any, P named[T]](objects []T) {
	// It takes indexes, since the objects are too large to be passed by value.
	sort.Slice(objects, func(i, j int) bool {
		a, b := P(&objects[i]), P(&objects[j])
		if a.GetNamespace() != b.GetNamespace() {
			return a.GetNamespace() < b.GetNamespace()
		}
		return a.GetName() < b.GetName()
	})
}
