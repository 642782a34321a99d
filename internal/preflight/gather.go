package preflight

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/preflight/findings"
	"volume-mover/internal/preflight/placement"
	"volume-mover/internal/preflight/volumes"
	"volume-mover/internal/problem"
)

// Run reads the cluster, and checks a move against it. A move with no target is given the default.
func Run(ctx context.Context, reader client.Reader, move *api.VolumeMove) (Plan, error) {
	cluster, err := facts.Gather(ctx, reader, move.Spec.Namespace)
	if err != nil {
		return Plan{}, err
	}
	if move.Spec.TargetNode == "" {
		move.Spec.TargetNode, err = defaultTarget(cluster, move)
		if err != nil {
			return Plan{}, err
		}
	}
	for _, node := range neighbourhood(cluster, move) {
		pods, err := facts.PodsOn(ctx, reader, node)
		if err != nil {
			return Plan{}, err
		}
		cluster.Neighbours = append(cluster.Neighbours, pods...)
	}
	return Check(cluster, move)
}

// For is the part of a whole cluster that Check needs for a move. It shares the whole's lists.
func For(whole *facts.Cluster, spec api.VolumeMoveSpec) *facts.Cluster {
	part := *whole
	part.Claims = inNamespace(whole.Claims, spec.Namespace)
	part.Pods = inNamespace(whole.Pods, spec.Namespace)
	part.Budgets = inNamespace(whole.Budgets, spec.Namespace)
	part.Quotas = inNamespace(whole.Quotas, spec.Namespace)
	part.Deployments = inNamespace(whole.Deployments, spec.Namespace)
	part.Neighbours = podsOn(whole.Pods, neighbourhood(&part, &api.VolumeMove{Spec: spec}))
	return &part
}

// everyNode stands for all of them, as it does for facts.PodsOn.
const everyNode = ""

// neighbourhood names the nodes whose pods, of all namespaces, bear on a move.
func neighbourhood(cluster *facts.Cluster, move *api.VolumeMove) []string {
	for i := range cluster.Pods {
		if placement.HasPodAffinity(&cluster.Pods[i]) {
			return []string{everyNode}
		}
	}
	selection := volumes.Select(&findings.Findings{}, cluster, move, courseOf(cluster, move))
	for i := range selection.Volumes {
		if selection.Volumes[i].Widespread() {
			return []string{everyNode}
		}
	}
	if selection.SourceNode == "" || selection.SourceNode == move.Spec.TargetNode {
		return []string{move.Spec.TargetNode}
	}
	return []string{selection.SourceNode, move.Spec.TargetNode}
}

func podsOn(pods []corev1.Pod, nodes []string) (kept []corev1.Pod) {
	if slices.Contains(nodes, everyNode) {
		return slices.Clip(pods)
	}
	for i := range pods {
		if slices.Contains(nodes, pods[i].Spec.NodeName) {
			kept = append(kept, pods[i])
		}
	}
	return kept
}

// inNamespace is facts.InNamespace, but copies nothing if the objects lie together, as they do in a sorted list.
func inNamespace[T any, P interface {
	*T
	GetName() string
	GetNamespace() string
}](objects []T, namespace string) []T {
	var start, count int
	for i := range objects {
		if P(&objects[i]).GetNamespace() != namespace {
			continue
		}
		if count == 0 {
			start = i
		}
		if i != start+count {
			return facts.InNamespace[T, P](objects, namespace)
		}
		count++
	}
	return slices.Clip(objects[start : start+count])
}

// defaultTarget is for a change of storage with no node named: that of the
// ready-made volume, or else the one that the data is on.
func defaultTarget(cluster *facts.Cluster, move *api.VolumeMove) (string, error) {
	if pv := facts.Find(cluster.Volumes, move.Spec.To.Volume); pv != nil {
		nodes := facts.NodesOf(cluster.Nodes, pv)
		if len(nodes) == 1 {
			return nodes[0], nil
		}
	}
	if _, err := Check(cluster, move); err != nil {
		return "", err
	}
	node, trouble := NodeOf(cluster, move)
	if trouble != nil {
		return "", problem.List{*trouble}
	}
	return node, nil
}

// NodeOf finds the node that has the data of the first claim that a move names.
func NodeOf(cluster *facts.Cluster, move *api.VolumeMove) (string, *problem.Problem) {
	return volumes.NodeOf(cluster, move, courseOf(cluster, move))
}
