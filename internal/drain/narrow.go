package drain

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"volume-mover/internal/facts"
)

// between is the cluster without what third nodes have, unless that bears on a group's move to a target.
// Preflight copies and searches its lists many times, which on the whole of a large cluster takes minutes.
func (p *placer) between(namespace string, g group, t *target) *facts.Cluster {
	var named []string
	for _, pod := range g.pods {
		named = append(named, facts.ClaimsOf(pod)...)
	}
	siblings := siblingsOf(g)

	volumes := map[string]bool{}
	mayMatter := p.volumesNear(g)
	for i, hostnames := range p.hostnames {
		if mayMatter(i) && (among(p.node, hostnames) || among(t.Node, hostnames)) {
			volumes[p.Volumes[i].Name] = true
		}
	}
	users := map[*corev1.Pod]bool{}
	part := *p.Cluster
	part.Claims = those(p.Claims, func(pvc *corev1.PersistentVolumeClaim) bool {
		return volumes[pvc.Spec.VolumeName] || pvc.Namespace == namespace && slices.Contains(named, pvc.Name)
	})
	for i := range part.Claims {
		pvc := &part.Claims[i]
		volumes[pvc.Spec.VolumeName] = true
		for _, pod := range p.podsOf[claimKey(pvc.Namespace, pvc.Name)] {
			users[pod] = true
		}
	}
	part.Volumes = those(p.Volumes, func(pv *corev1.PersistentVolume) bool { return volumes[pv.Name] })
	for i := range part.Volumes {
		if pv := &part.Volumes[i]; slices.Contains(p.setAside, pv.Name) {
			pv.Spec.ClaimRef = &corev1.ObjectReference{}
		}
	}
	if !slices.ContainsFunc(g.pods, mindsOthers) {
		part.Pods = those(p.Pods, func(pod *corev1.Pod) bool {
			node := pod.Spec.NodeName
			return node == p.node.Name || node == t.Name || users[pod] || repels(pod) || siblings(pod)
		})
	}
	return &part
}

// markOf is the same for two volumes that have the same data. If one lies in the other, it begins with that one's.
func markOf(pv *corev1.PersistentVolume) string {
	switch {
	case facts.Directory(pv) != "":
		return strings.TrimSuffix(path.Clean(facts.Directory(pv)), "/") + "/"
	case pv.Spec.CSI != nil:
		return pv.Spec.CSI.VolumeHandle + "/"
	}
	return ""
}

// hurry has the placer leave out the bound volumes that share no data with a group. That suits a survey of all
// claims, but not a plan: those volumes also count against a node's limits.
func (p *placer) hurry() *placer {
	for i := range p.Volumes {
		p.marks = append(p.marks, markOf(&p.Volumes[i]))
	}
	return p
}

// volumesNear returns a test of a volume, by its index.
func (p *placer) volumesNear(g group) func(int) bool {
	var own []string
	for _, c := range g.claims {
		own = append(own, markOf(c.volume))
	}
	return func(i int) bool {
		overlaps := func(mark string) bool {
			return strings.HasPrefix(mark, p.marks[i]) || strings.HasPrefix(p.marks[i], mark)
		}
		return p.marks == nil || p.Volumes[i].Status.Phase != corev1.VolumeBound || slices.ContainsFunc(own, overlaps)
	}
}

// siblingsOf returns a test of whether a pod belongs to the same StatefulSet as one of a group's.
func siblingsOf(g group) func(*corev1.Pod) bool {
	sets := map[types.UID]bool{}
	for _, pod := range g.pods {
		if facts.OwnedBy(pod, "StatefulSet") {
			sets[metav1.GetControllerOfNoCopy(pod).UID] = true
		}
	}
	return func(pod *corev1.Pod) bool {
		owner := metav1.GetControllerOfNoCopy(pod)
		return owner != nil && sets[owner.UID]
	}
}

func those[T any](objects []T, wanted func(*T) bool) []T {
	var places []int // the objects are too large to be copied each time that a slice grows
	for i := range objects {
		if wanted(&objects[i]) {
			places = append(places, i)
		}
	}
	kept := make([]T, len(places))
	for i, place := range places {
		kept[i] = objects[place]
	}
	return kept
}

// mindsOthers reports whether a pod's place may depend on the pods of any node.
func mindsOthers(pod *corev1.Pod) bool {
	return followsOthers(pod) || repels(pod)
}

// followsOthers reports whether a pod may fit a node only once others have gone there.
func followsOthers(pod *corev1.Pod) bool {
	attracted := pod.Spec.Affinity != nil && pod.Spec.Affinity.PodAffinity != nil
	return attracted || len(pod.Spec.TopologySpreadConstraints) > 0
}

func repels(pod *corev1.Pod) bool {
	affinity := pod.Spec.Affinity
	return affinity != nil && affinity.PodAntiAffinity != nil &&
		len(affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0
}
