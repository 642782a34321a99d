package drain

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
)

// largeScene has 500 nodes, and 10,000 claims with a pod each in one namespace. The node old has 100 of them.
func largeScene(b *testing.B, changePod func(*corev1.Pod)) *scene {
	const nodes, claims, onOld = 500, 10_000, 100
	s := newScene(b)
	for i := len(s.Nodes); i < nodes; i++ {
		s.node(fmt.Sprint("node-", i), 1<<30)
	}
	for i := range claims {
		name := fmt.Sprint("claim-", i)
		pv := s.claim(name, 1<<20)
		pod := s.pod("ReplicaSet", name)
		if i < onOld {
			changePod(pod)
			continue
		}
		node := &s.Nodes[3+i%(nodes-3)]
		pv.Spec.NodeAffinity = facts.AffinityTo(node)
		pod.Spec.NodeName = node.Name
	}
	return s
}

func BenchmarkInventory(b *testing.B) {
	s := newScene(b)
	for i := range 1000 {
		name := fmt.Sprint("claim-", i)
		s.claim(name, 1)
		if i%10 == 0 {
			s.pod("ReplicaSet", name)
		}
	}
	for b.Loop() {
		if entry := NewInventory(&s.Cluster, "", "").Entries(nil)[0]; entry.State != Movable {
			b.Fatalf("the first is %+v", entry)
		}
	}
}

func BenchmarkPlan(b *testing.B) {
	for _, c := range []struct {
		name      string
		changePod func(*corev1.Pod)
		want      api.GroupState
	}{
		{"movable", func(*corev1.Pod) {}, api.GroupWaiting},
		{"bare pods", func(pod *corev1.Pod) { pod.OwnerReferences = nil }, api.GroupBlocked},
		{"no node has the CPU", func(pod *corev1.Pod) {
			pod.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2")}
		}, api.GroupBlocked},
	} {
		b.Run(c.name, func(b *testing.B) {
			s := largeScene(b, c.changePod)
			pods := s.Pods
			for b.Loop() {
				s.Pods = slices.Clone(pods) // a plan changes them
				groups, _ := Plan(&s.Cluster, &s.drain, s.answers())
				if got := count(groups, func(g api.DrainGroup) bool { return g.State == c.want }); got != 100 {
					b.Fatalf("%d groups are %s, and the first is %+v", got, c.want, groups[0])
				}
			}
		})
	}
}
