package drain

import (
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/paths"
)

// planner has a whole cluster, from all namespaces, with the indexes that keep a large one quick.
type planner struct {
	*facts.Cluster
	drain *api.NodeDrain
	node  *corev1.Node
	// agent is the node's, as it last described itself, or nil.
	agent *api.MoverAgent
	sight sight
	// to is the storage that a MoveSet asks for, and stays says that its claims keep this node.
	to    api.Storage
	stays bool

	// claimOf is the claim that names a volume, even while that is fenced.
	claimOf      map[string]*corev1.PersistentVolumeClaim
	claimsByName map[types.NamespacedName]*corev1.PersistentVolumeClaim
	// podsOf are the pods that name a claim, finished ones too.
	podsOf map[types.NamespacedName][]*corev1.Pod
	// devices has the paths of the block volumes of all nodes.
	devices map[string]bool
	// users are the workloads of each claim. They are found when first needed.
	users func() map[types.NamespacedName][]string
}

func newPlanner(cluster *facts.Cluster, drain *api.NodeDrain, seen sight) *planner {
	p := &planner{
		Cluster:      cluster,
		drain:        drain,
		node:         facts.Find(cluster.Nodes, drain.Name),
		agent:        facts.Find(cluster.Agents, drain.Name),
		sight:        seen,
		claimOf:      map[string]*corev1.PersistentVolumeClaim{},
		claimsByName: map[types.NamespacedName]*corev1.PersistentVolumeClaim{},
		podsOf:       map[types.NamespacedName][]*corev1.Pod{},
		devices:      map[string]bool{},
	}
	p.users = sync.OnceValue(p.findUsers)
	for i := range p.Volumes {
		if pv := &p.Volumes[i]; facts.Block(pv) {
			p.devices[facts.Directory(pv)] = true
		}
	}
	for i := range p.Claims {
		pvc := &p.Claims[i]
		p.claimsByName[claimKey(pvc.Namespace, pvc.Name)] = pvc
		hasVolume := pvc.Status.Phase != corev1.ClaimPending && pvc.Labels[api.MoveLabel] == ""
		if hasVolume && p.claimOf[pvc.Spec.VolumeName] == nil {
			p.claimOf[pvc.Spec.VolumeName] = pvc
		}
	}
	for i := range p.Pods {
		pod := &p.Pods[i]
		for _, name := range facts.ClaimsOf(pod) {
			key := claimKey(pod.Namespace, name)
			p.podsOf[key] = append(p.podsOf[key], pod)
		}
	}
	return p
}

// on is the same planner, for the claims of one node of the cluster.
func (p *planner) on(node string, spec api.NodeDrainSpec, seen sight) *planner {
	there := *p
	there.drain = &api.NodeDrain{Spec: spec}
	there.drain.Name = node
	there.node = facts.Find(p.Nodes, node)
	there.agent = facts.Find(p.Agents, node)
	there.sight = seen
	return &there
}

func (p *planner) moveOf(g api.DrainGroup) api.VolumeMoveSpec {
	return moveOf(p.drain.Spec.Method, p.to, g)
}

func claimKey(namespace, name string) types.NamespacedName {
	return types.NamespacedName{Namespace: namespace, Name: name}
}

// covers reports whether the drain may move the claims of a namespace.
func (p *planner) covers(namespace string) bool {
	return p.drain.Spec.Namespace == "" || p.drain.Spec.Namespace == namespace
}

// ignores reports whether the user has said that a host directory holds nothing that is needed.
func (p *planner) ignores(dir string) bool {
	return paths.AnyHolds(p.drain.Spec.IgnoreHostPaths, dir)
}

// podsUsing lists the pods that name a volume's claim, finished ones too.
func (p *planner) podsUsing(pv *corev1.PersistentVolume) []*corev1.Pod {
	pvc := p.claimOf[pv.Name]
	if pvc == nil {
		return nil
	}
	return p.podsOf[claimKey(pvc.Namespace, pvc.Name)]
}

// anotherNodeReaches reports whether any other node that qualifies can use a volume. It stops at the first.
func (p *planner) anotherNodeReaches(pv *corev1.PersistentVolume, qualifies func(*corev1.Node) bool) bool {
	for i := range p.Nodes {
		node := &p.Nodes[i]
		if node != p.node && qualifies(node) && mayReach(node, pv) && facts.Reaches(node, pv) {
			return true
		}
	}
	return false
}

// hostnamesOf lists the host names to which a volume is confined. It is nil if its affinity has another form.
func hostnamesOf(pv *corev1.PersistentVolume) []string {
	if !facts.HasAffinity(pv) || len(pv.Spec.NodeAffinity.Required.NodeSelectorTerms) != 1 {
		return nil
	}
	for _, rule := range pv.Spec.NodeAffinity.Required.NodeSelectorTerms[0].MatchExpressions {
		if rule.Key == corev1.LabelHostname && rule.Operator == corev1.NodeSelectorOpIn {
			return rule.Values
		}
	}
	return nil
}

// mayReach rules a node out for most volumes, at a small part of the cost of [facts.Reaches].
func mayReach(node *corev1.Node, pv *corev1.PersistentVolume) bool {
	return among(node, hostnamesOf(pv))
}

// among takes nil for all host names.
func among(node *corev1.Node, hostnames []string) bool {
	return hostnames == nil || slices.Contains(hostnames, node.Labels[corev1.LabelHostname])
}
