package facts

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// ControllerOf finds a pod's controller among some workloads, or returns nil.
func ControllerOf[T any, P interface {
	*T
	metav1.Object
}](object metav1.Object, workloads []T) P {
	for i := range workloads {
		if workload := P(&workloads[i]); metav1.IsControlledBy(object, workload) {
			return workload
		}
	}
	return nil
}

// PodNamesOf lists the pods that a StatefulSet is to have, in order.
func PodNamesOf(set *appsv1.StatefulSet) (names []string) {
	first := ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start
	for i := range ptr.Deref(set.Spec.Replicas, 1) {
		names = append(names, fmt.Sprintf("%s-%d", set.Name, first+i))
	}
	return names
}

// SpecOf is the spec of the pod of that name, as a StatefulSet's template has it now.
func SpecOf(set *appsv1.StatefulSet, pod string) corev1.PodSpec {
	spec := *set.Spec.Template.Spec.DeepCopy()
	spec.Hostname = pod
	spec.Subdomain = set.Spec.ServiceName
	for i := range set.Spec.VolumeClaimTemplates {
		volume := corev1.Volume{Name: set.Spec.VolumeClaimTemplates[i].Name}
		volume.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: volume.Name + "-" + pod}
		spec.Volumes = slices.DeleteFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Name == volume.Name })
		spec.Volumes = append(spec.Volumes, volume)
	}
	return spec
}

// HeldBack reports whether a StatefulSet would make a pod from its current revision, and not from its template.
func HeldBack(set *appsv1.StatefulSet, pod string) bool {
	index := int32(slices.Index(PodNamesOf(set), pod))
	strategy := set.Spec.UpdateStrategy
	if strategy.RollingUpdate != nil {
		return index < ptr.Deref(strategy.RollingUpdate.Partition, 0)
	}
	return strategy.Type == appsv1.RollingUpdateStatefulSetStrategyType && index < set.Status.CurrentReplicas
}

// Mounts reports whether a pod of that spec would have any of the claims.
func Mounts(spec corev1.PodSpec, claims []string) bool {
	return slices.ContainsFunc(spec.Volumes, func(volume corev1.Volume) bool {
		return volume.PersistentVolumeClaim != nil && slices.Contains(claims, volume.PersistentVolumeClaim.ClaimName)
	})
}

// PodsWanted counts the pods with any of the claims that some sets of their namespace are to have.
func PodsWanted(replicaSets []appsv1.ReplicaSet, statefulSets []appsv1.StatefulSet, claims []string) (count int32) {
	for i := range replicaSets {
		if set := &replicaSets[i]; set.DeletionTimestamp == nil && Mounts(set.Spec.Template.Spec, claims) {
			count += ptr.Deref(set.Spec.Replicas, 1)
		}
	}
	for i := range statefulSets {
		set := &statefulSets[i]
		for _, pod := range PodNamesOf(set) {
			if set.DeletionTimestamp == nil && Mounts(SpecOf(set, pod), claims) {
				count++
			}
		}
	}
	return count
}

// SplitOrdinal takes the name of a StatefulSet's claim apart. The stem is
// its template's name and the set's. Both are "" for a name of another form.
func SplitOrdinal(claim string) (stem, ordinal string) {
	dash := strings.LastIndex(claim, "-")
	if _, err := strconv.ParseUint(claim[dash+1:], 10, 32); dash < 0 || err != nil {
		return "", ""
	}
	return claim[:dash], claim[dash+1:]
}
