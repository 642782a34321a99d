package drain

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcehelpers "k8s.io/component-helpers/resource"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/paths"
	"volume-mover/internal/repin"
)

// target is a node that a drain may move to, with what the plan has given it so far.
type target struct {
	*corev1.Node
	// agent is nil unless the node and its agent are ready.
	agent *api.MoverAgent
	bytes int64
	// provisioned is the size of the claims that it is to get, by class.
	provisioned map[string]int64
	// requested is by its pods.
	requested amounts
}

// amounts are in thousandths of their resource's unit.
type amounts map[corev1.ResourceName]int64

func (a amounts) add(pod *corev1.Pod) {
	for name, amount := range resourcehelpers.PodRequests(pod, resourcehelpers.PodResourcesOptions{}) {
		a[name] += amount.MilliValue()
	}
	a[corev1.ResourcePods] += 1000
}

// offer is what a target seems able to do for a group, by tests that cost little. Preflight has the last word.
type offer struct {
	*target
	// hopeless means that it is sure to be refused.
	hopeless bool
	// suits is false if a pod that does not exist now might not run there.
	suits bool
	// promised means that an earlier plan chose this node, and so the user has seen it.
	promised bool
	// room is what is left on the fullest of the disks that the data is likely to go to.
	room int64
}

// offers ranks the targets for a group, the best first.
func (p *placer) offers(g group, planned api.DrainGroup) []offer {
	promised := ""
	if i := slices.IndexFunc(p.drain.Status.Groups, g.claims[0].in); i >= 0 {
		promised = p.drain.Status.Groups[i].TargetNode
	}
	arriving := g.arriving()
	needed := amounts{}
	for _, pod := range arriving {
		needed.add(pod)
		for _, name := range facts.Uncounted(pod, p.node) {
			delete(needed, name)
		}
	}
	offers := make([]offer, len(p.targets))
	for i, t := range p.targets {
		offers[i] = offer{target: t, promised: t.Name == promised}
		offers[i].hopeless = t.agent == nil || !p.runs(t, arriving, needed) || p.tooFull(t, g, planned.Bytes)
		if !offers[i].hopeless {
			offers[i].suits = p.suits(t.Node, g.pods)
			offers[i].room = p.likelyRoom(t, g)
		}
	}
	slices.SortStableFunc(offers, func(a, b offer) int {
		return cmp.Or(
			trueFirst(!a.hopeless, !b.hopeless),
			trueFirst(a.suits, b.suits),
			trueFirst(a.promised, b.promised),
			cmp.Compare(b.room, a.room))
	})
	return offers
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// arriving lists the pods that a move would stop, and that would start again on its target.
func (g group) arriving() (pods []*corev1.Pod) {
	for _, pod := range g.pods {
		if facts.Replaced(pod) && !facts.Finished(pod) && pod.DeletionTimestamp == nil {
			pods = append(pods, pod)
		}
	}
	return pods
}

func (g group) measured() bool {
	return !slices.ContainsFunc(g.claims, func(c claim) bool { return !c.measured })
}

// runs is false if the pods, which need that much together, cannot run on the target.
func (p *placer) runs(t *target, arriving []*corev1.Pod, needed amounts) bool {
	if len(arriving) == 0 {
		return true
	}
	for name, amount := range needed {
		allocatable := t.Status.Allocatable[name]
		if amount > 0 && t.requested[name]+amount > allocatable.MilliValue() {
			return false
		}
	}
	alike := t.Status.NodeInfo.Architecture == p.node.Status.NodeInfo.Architecture
	return (alike || p.drain.Spec.Overrule.Architecture) && p.suits(t.Node, arriving)
}

// suits stands in for preflight where there is no pod to check. A claim that nothing names suits a node with no taint.
func (p *placer) suits(node *corev1.Node, pods []*corev1.Pod) bool {
	if len(pods) == 0 {
		pods = []*corev1.Pod{{}}
	}
	return !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		_, tainted := facts.Untolerated(node, pod, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute)
		return tainted || !facts.Wants(p.repinned(pod, node), node)
	})
}

// repinned is a pod as it would be after a move to a node.
func (p *placer) repinned(pod *corev1.Pod, node *corev1.Node) *corev1.Pod {
	if !p.drain.Spec.Repin {
		return pod
	}
	changed := &corev1.Pod{Spec: *pod.Spec.DeepCopy()}
	repin.Rewrite(&changed.Spec, repin.NamesOf(p.node), repin.NamesOf(node))
	return changed
}

// tooFull reports whether a group of directories fits in no root of the target, where no old copy could take it either.
func (p *placer) tooFull(t *target, g group, bytes int64) bool {
	mounted := slices.ContainsFunc(g.claims, func(c claim) bool { return facts.Directory(c.volume) == "" })
	fits := func(root api.Root) bool { return p.roomIn(t, root) >= bytes }
	if mounted || !g.measured() || slices.ContainsFunc(t.agent.Status.Roots, fits) {
		return false
	}
	for i := range p.Moves {
		if move := &p.Moves[i]; move.Status.SourceNode == t.Name && move.KeepsOldCopy() {
			return false
		}
	}
	return true
}

// likelyRoom supposes that each directory goes to the same place as it has now.
func (p *placer) likelyRoom(t *target, g group) int64 {
	var each []int64
	for _, c := range g.claims {
		room, published := p.roomInClass(t, cmp.Or(p.to.StorageClass, c.volume.Spec.StorageClassName))
		if !published {
			room, _ = p.roomFor(t, facts.Directory(c.volume))
		}
		each = append(each, room)
	}
	return slices.Min(each)
}

// roomInClass is by what the class's driver has published, less what the plan has given the target.
func (p *placer) roomInClass(t *target, name string) (bytes int64, published bool) {
	class := facts.Find(p.Classes, name)
	if class == nil {
		return 0, false
	}
	pools, published := p.Pools(class, t.Node)
	for _, pool := range pools {
		bytes = max(bytes, pool.Free)
	}
	return bytes - t.provisioned[name], published
}

// roomFor is by what the agent last published. The move measures the real place.
// Where the room is not known, it is the less the more the target has been given.
func (p *placer) roomFor(t *target, dir string) (bytes int64, known bool) {
	for _, root := range t.agent.Status.Roots {
		if paths.Within(root.Path, dir) {
			return p.roomIn(t, root), true
		}
	}
	return -t.bytes, false
}

func (p *placer) roomIn(t *target, root api.Root) int64 {
	return root.FreeBytes - root.Disk.Reserve(p.drain.Spec.KeepFree) - t.bytes
}
