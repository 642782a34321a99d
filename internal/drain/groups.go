package drain

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"volume-mover/internal/facts"
)

// group is claims that must be on one node.
type group struct {
	claims []claim
	// pods are those that name the claims, and those that a set would make.
	pods []*corev1.Pod
}

// group ties claims together by their pods. A workload that is scaled to zero
// counts too: with its claims on two nodes, it could never start again.
func (p *planner) group(claims []claim) (groups []group) {
	slices.SortFunc(claims, byName)
	toBe := p.podsToBe(claims)
	ungrouped := map[types.NamespacedName]claim{}
	for _, c := range claims {
		ungrouped[claimKey(c.Namespace, c.Name)] = c
	}
	var join func(*group, types.NamespacedName)
	join = func(g *group, key types.NamespacedName) {
		c, free := ungrouped[key]
		if !free {
			return
		}
		delete(ungrouped, key)
		g.claims = append(g.claims, c)
		for _, pod := range slices.Concat(p.podsOf[key], toBe[key]) {
			if slices.Contains(g.pods, pod) {
				continue
			}
			g.pods = append(g.pods, pod)
			for _, name := range facts.ClaimsOf(pod) {
				join(g, claimKey(key.Namespace, name))
			}
		}
	}
	for _, c := range claims {
		var g group
		join(&g, claimKey(c.Namespace, c.Name))
		if len(g.claims) > 0 {
			slices.SortFunc(g.claims, byName)
			groups = append(groups, g)
		}
	}
	return groups
}

func byName(a, b claim) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// podsToBe are the pods that the sets would make, by the claims that they name.
func (p *planner) podsToBe(claims []claim) map[types.NamespacedName][]*corev1.Pod {
	pods := map[types.NamespacedName][]*corev1.Pod{}
	add := func(namespace string, spec corev1.PodSpec) {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}, Spec: spec}
		for _, name := range facts.ClaimsOf(pod) {
			key := claimKey(namespace, name)
			pods[key] = append(pods[key], pod)
		}
	}
	for i := range p.ReplicaSets {
		set := &p.ReplicaSets[i]
		add(set.Namespace, set.Spec.Template.Spec)
	}
	for i := range p.StatefulSets {
		set := &p.StatefulSets[i]
		add(set.Namespace, set.Spec.Template.Spec)
		for _, c := range claims {
			if ordinal := ordinalOf(set, c); ordinal != "" {
				add(set.Namespace, facts.SpecOf(set, set.Name+"-"+ordinal))
			}
		}
	}
	return pods
}

// ordinalOf returns "" unless the claim has the name of one of the set's.
func ordinalOf(set *appsv1.StatefulSet, c claim) string {
	if set.Namespace != c.Namespace {
		return ""
	}
	stem, ordinal := facts.SplitOrdinal(c.Name)
	for i := range set.Spec.VolumeClaimTemplates {
		if stem == set.Spec.VolumeClaimTemplates[i].Name+"-"+set.Name {
			return ordinal
		}
	}
	return ""
}
