// Package facts reads a cluster, and answers plain questions about its nodes, volumes and pods.
// It decides nothing, and changes nothing.
package facts

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"

	"volume-mover/internal/api"
)

// Cluster is what the decisions look at. One that was read from a cache shares its objects' maps and
// slices with that cache, so they must not be changed.
type Cluster struct {
	Nodes      []corev1.Node
	Volumes    []corev1.PersistentVolume
	Classes    []storagev1.StorageClass
	Drivers    []storagev1.CSIDriver
	CSINodes   []storagev1.CSINode
	Capacities []storagev1.CSIStorageCapacity
	Moves      []api.VolumeMove
	Transfers  []api.Transfer
	Agents     []api.MoverAgent
	AgentPods  []corev1.Pod
	// Kept is read only for drains and guards.
	Kept []api.KeptDirectory

	// The workloads say what a pod would use when there is none. They are from all namespaces.
	ReplicaSets  []appsv1.ReplicaSet
	StatefulSets []appsv1.StatefulSet
	CronJobs     []batchv1.CronJob
	// Templates are those of the ReplicaSets and StatefulSets, by UID.
	Templates map[types.UID]corev1.PodTemplateSpec

	// These are from the namespace that was asked for.
	Claims      []corev1.PersistentVolumeClaim
	Pods        []corev1.Pod
	Budgets     []policyv1.PodDisruptionBudget
	Quotas      []corev1.ResourceQuota
	Deployments []appsv1.Deployment

	// Neighbours are the pods, of any namespace, on the nodes that matter.
	Neighbours []corev1.Pod
}

type named[T any] interface {
	*T
	GetName() string
	GetNamespace() string
}

// Find returns the object of that name, or nil.
func Find[T any, P named[T]](objects []T, name string) P {
	for i := range objects {
		if object := P(&objects[i]); object.GetName() == name {
			return object
		}
	}
	return nil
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
