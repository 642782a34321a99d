package facts

import (
	"path"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	resourcehelpers "k8s.io/component-helpers/resource"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"volume-mover/internal/api"
	"volume-mover/internal/paths"
	"volume-mover/internal/problem"
)

// NodeReady reports whether a node exists and is Ready.
func NodeReady(node *corev1.Node) bool {
	return node != nil && slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// ExternalHosts are the addresses of a node that its agent has no right to read.
func ExternalHosts(node *corev1.Node) (hosts []string) {
	for _, address := range node.Status.Addresses {
		if address.Type == corev1.NodeExternalIP {
			hosts = append(hosts, address.Address)
		}
	}
	return hosts
}

// Untolerated returns a taint, or a cordon, that keeps the scheduler from putting the pod on the node.
func Untolerated(node *corev1.Node, pod *corev1.Pod, effects ...corev1.TaintEffect) (corev1.Taint, bool) {
	taints := node.Spec.Taints
	if node.Spec.Unschedulable {
		cordon := corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}
		taints = append([]corev1.Taint{cordon}, taints...)
	}
	return schedulinghelpers.FindMatchingUntoleratedTaint(logr.Discard(), taints, pod.Spec.Tolerations,
		func(taint *corev1.Taint) bool { return slices.Contains(effects, taint.Effect) }, true)
}

// Wants reports whether a pod's node selector and node affinity allow the node.
func Wants(pod *corev1.Pod, node *corev1.Node) bool {
	fits, err := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node)
	return fits && err == nil
}

// KeptOut reports whether a pod waits for a node from which only a cordon or a NoSchedule taint keeps it.
func KeptOut(pod *corev1.Pod, node *corev1.Node) bool {
	if pod.Spec.NodeName != "" || pod.DeletionTimestamp != nil || len(pod.Spec.SchedulingGates) > 0 {
		return false
	}
	_, keptOut := Untolerated(node, pod, corev1.TaintEffectNoSchedule)
	_, thrownOut := Untolerated(node, pod, corev1.TaintEffectNoExecute)
	return keptOut && !thrownOut && Wants(pod, node)
}

// Site is a node as one end of a move. Agent is nil unless the node and its agent are ready.
type Site struct {
	Node  string
	Hosts []string
	Agent *api.MoverAgent
}

// NoSuchNode is the problem of a name that no node has.
func NoSuchNode(name string) *problem.Problem {
	return problem.New(problem.NodeNotFound, problem.Node(name), "there is no node %q", name).
		WithRemedy("see `kubectl get nodes`")
}

// Site describes a node, and says why its agent cannot be used, or returns nil.
func (c *Cluster) Site(name string) (Site, *problem.Problem) {
	site := Site{Node: name}
	node := Find(c.Nodes, name)
	if node == nil {
		return site, NoSuchNode(name)
	}
	if !NodeReady(node) {
		return site, problem.New(problem.NodeNotReady, problem.Node(name), "node %s is not Ready", name).
			WithRemedy("bring it back first")
	}
	agent := Find(c.Agents, name)
	if agent == nil || !c.agentRuns(name) {
		return site, problem.New(problem.AgentNotReady, problem.Agent(name), "no agent is ready on %s", name).
			WithRemedy("see `kubectl -n %s get pods -o wide`", api.Namespace)
	}
	return Site{name, ExternalHosts(node), agent}, nil
}

func (c *Cluster) agentRuns(node string) bool {
	for i := range c.AgentPods {
		if pod := &c.AgentPods[i]; pod.Spec.NodeName == node && PodReady(pod) != nil {
			return true
		}
	}
	return false
}

// Survey asks the site's agent to ping another's.
func (s Site) Survey(peer Site) api.SurveySpec {
	spec := api.SurveySpec{Node: s.Node}
	if s.Agent != nil && peer.Agent != nil && peer.Node != s.Node {
		spec.Peers = []api.PeerQuestion{{Node: peer.Node, Hosts: peer.Hosts}}
	}
	return spec
}

// Unreachable is the problem if neither of two agents could ping the other, or nil.
func Unreachable(a, b api.SurveyStatus) *problem.Problem {
	if len(a.Peers) == 0 || len(b.Peers) == 0 || a.Peers[0].Error == "" || b.Peers[0].Error == "" {
		return nil
	}
	there := a.Peers[0]
	return problem.New(problem.AgentsUnreachable, problem.Agent(there.Node),
		"the agents on %s and %s cannot reach each other: %s", b.Peers[0].Node, there.Node, there.Error)
}

// OutOfReach is the problem if an agent cannot get at a host directory, or with
// dir "" at the volumes that the kubelet mounts. Otherwise it is nil.
func OutOfReach(agent *api.MoverAgent, dir string) *problem.Problem {
	object := problem.Agent(agent.Name)
	if dir == "" && agent.Status.KubeletPods == "" {
		return problem.New(problem.MountsNotEnabled, object,
			"the agent on %s cannot reach CSI and NFS volumes", agent.Name).
			WithRemedy("run `mover-ctl install --csi`")
	}
	holdsDir := func(root api.Root) bool { return paths.Within(root.Path, dir) }
	if dir == "" || slices.ContainsFunc(agent.Status.Roots, holdsDir) {
		return nil
	}
	outside := problem.New(problem.OutsideRoots, object, "%q is outside the roots of the agent on %s", dir, agent.Name)
	root := paths.RootFor(dir)
	if root == "" {
		outside.Detail += ", and is a system directory"
		return outside.WithRemedy("use one below it")
	}
	return outside.WithRemedy("run `mover-ctl install --root %q`", root)
}

// Unreached is OutOfReach, for a path of any form. A link to a device must lie in a root, or in /dev.
func Unreached(agent *api.MoverAgent, form api.Form, dir string) *problem.Problem {
	switch {
	case form != api.FormDevice:
		return OutOfReach(agent, dir)
	case agent.Status.KubeletDevices == "":
		return problem.New(problem.BlockNotEnabled, problem.Agent(agent.Name),
			"the agent on %s cannot reach block volumes", agent.Name).WithRemedy("run `mover-ctl install --block`")
	case dir == "" || paths.Within("/dev", dir) || paths.Within(agent.Status.KubeletDevices, dir):
		return nil
	}
	return OutOfReach(agent, dir)
}

// MountPath is where the kubelet mounts, or maps, a volume for a pod.
func MountPath(agent *api.MoverAgent, pod *corev1.Pod, mount string) string {
	if mapping, isBlock := strings.CutPrefix(mount, mappings); isBlock {
		return path.Join(agent.Status.KubeletDevices, mapping, string(pod.UID))
	}
	return path.Join(agent.Status.KubeletPods, string(pod.UID), "volumes", mount)
}

// Uncounted are the extended resources that a pod requests, and that its node runs it without. The scheduler
// is set to pass over those, as for TopoLVM, whose request for capacity is only a mark for its own scheduler.
func Uncounted(pod *corev1.Pod, node *corev1.Node) (names []corev1.ResourceName) {
	if node == nil {
		return nil
	}
	for name := range resourcehelpers.PodRequests(pod, resourcehelpers.PodResourcesOptions{}) {
		if _, offered := node.Status.Allocatable[name]; !offered && strings.Contains(string(name), "/") {
			names = append(names, name)
		}
	}
	return names
}
