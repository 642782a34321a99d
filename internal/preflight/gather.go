package preflight

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"volume-mover/internal/api"
	"volume-mover/internal/kube"
)

// Run reads the cluster, and checks a move against it. A move with no target is given the default.
func Run(ctx context.Context, core kubernetes.Interface, mover *kube.Client, move *api.VolumeMove) (Plan, error) {
	cluster, err := Gather(ctx, core, mover, move.Spec.Namespace)
	if err != nil {
		return Plan{}, err
	}
	if move.Spec.TargetNode == "" {
		if move.Spec.TargetNode, err = defaultTarget(cluster, move); err != nil {
			return Plan{}, err
		}
	}
	which := fields.OneTermEqualSelector("spec.nodeName", move.Spec.TargetNode)
	if slices.ContainsFunc(cluster.Pods, hasPodAffinity) {
		which = fields.OneTermNotEqualSelector("spec.nodeName", "")
	}
	neighbours, err := core.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: which.String()})
	if err != nil {
		return Plan{}, err
	}
	cluster.Neighbours = neighbours.Items
	return Check(cluster, move)
}

// Sites reads no more of the cluster than its Site method needs.
func Sites(ctx context.Context, core kubernetes.Interface, mover *kube.Client) (*Cluster, error) {
	all, c := fetchSites(ctx, core, mover)
	return c, all.Wait()
}

type lists struct {
	ctx context.Context
	*errgroup.Group
}

func fetch[L any](all lists, list func(context.Context, metav1.ListOptions) (*L, error), options metav1.ListOptions, keep func(*L)) {
	all.Go(func() error {
		result, err := list(all.ctx, options)
		if err == nil {
			keep(result)
		}
		return err
	})
}

func fetchSites(ctx context.Context, core kubernetes.Interface, mover *kube.Client) (all lists, c *Cluster) {
	all.Group, all.ctx = errgroup.WithContext(ctx)
	c, v1 := &Cluster{Templates: map[types.UID]corev1.PodTemplateSpec{}}, core.CoreV1()
	fetch(all, v1.Nodes().List, metav1.ListOptions{}, func(l *corev1.NodeList) { c.Nodes = l.Items })
	fetch(all, mover.Agents.List, metav1.ListOptions{}, func(l *api.MoverAgentList) { c.Agents = l.Items })
	fetch(all, v1.Pods(api.Namespace).List, metav1.ListOptions{LabelSelector: api.AgentSelector}, func(l *corev1.PodList) { c.AgentPods = l.Items })
	return all, c
}

// Gather reads all but the Neighbours, from a namespace or with "" from every one.
func Gather(ctx context.Context, core kubernetes.Interface, mover *kube.Client, ns string) (*Cluster, error) {
	all, c := fetchSites(ctx, core, mover)
	v1, every := core.CoreV1(), metav1.ListOptions{}

	fetch(all, v1.PersistentVolumes().List, every, func(l *corev1.PersistentVolumeList) { c.Volumes = l.Items })
	fetch(all, core.StorageV1().StorageClasses().List, every, func(l *storagev1.StorageClassList) { c.Classes = l.Items })
	fetch(all, core.StorageV1().CSIDrivers().List, every, func(l *storagev1.CSIDriverList) { c.Drivers = l.Items })
	fetch(all, mover.Moves.List, every, func(l *api.VolumeMoveList) { c.Moves = l.Items })
	fetch(all, v1.ResourceQuotas(ns).List, every, func(l *corev1.ResourceQuotaList) { c.Quotas = l.Items })
	fetch(all, v1.PersistentVolumeClaims(ns).List, every, func(l *corev1.PersistentVolumeClaimList) { c.Claims = l.Items })
	fetch(all, v1.Pods(ns).List, every, func(l *corev1.PodList) { c.Pods = l.Items })
	fetch(all, core.PolicyV1().PodDisruptionBudgets(ns).List, every, func(l *policyv1.PodDisruptionBudgetList) { c.Budgets = l.Items })
	fetch(all, core.AppsV1().ReplicaSets(ns).List, every, func(l *appsv1.ReplicaSetList) { c.ReplicaSets = l.Items })
	fetch(all, core.AppsV1().StatefulSets(ns).List, every, func(l *appsv1.StatefulSetList) { c.StatefulSets = l.Items })
	if err := all.Wait(); err != nil {
		return nil, err
	}
	for _, set := range c.ReplicaSets {
		c.Templates[set.UID] = set.Spec.Template
	}
	for _, set := range c.StatefulSets {
		c.Templates[set.UID] = set.Spec.Template
	}
	return c, nil
}

// For is the part of a whole cluster that Check needs for a move.
func (c *Cluster) For(spec api.VolumeMoveSpec) *Cluster {
	part := *c
	part.Claims, part.Pods = InNamespace(c.Claims, spec.Namespace), InNamespace(c.Pods, spec.Namespace)
	part.Budgets, part.Quotas = InNamespace(c.Budgets, spec.Namespace), InNamespace(c.Quotas, spec.Namespace)
	everywhere := slices.ContainsFunc(part.Pods, hasPodAffinity)
	for i := range c.Pods {
		if node := c.Pods[i].Spec.NodeName; node == spec.TargetNode || everywhere && node != "" {
			part.Neighbours = append(part.Neighbours, c.Pods[i])
		}
	}
	return &part
}

// InNamespace returns the objects of one namespace.
func InNamespace[T any, P named[T]](objects []T, namespace string) (kept []T) {
	for i := range objects {
		if P(&objects[i]).GetNamespace() == namespace {
			kept = append(kept, objects[i])
		}
	}
	return kept
}
