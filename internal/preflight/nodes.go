package preflight

import (
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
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

// Site describes a node, and says why its agent cannot be used, or returns "".
func (c *Cluster) Site(name string) (Site, string) {
	node, agent := Find(c.Nodes, name), Find(c.Agents, name)
	running := slices.ContainsFunc(c.AgentPods, func(pod corev1.Pod) bool { return pod.Spec.NodeName == name && PodReady(&pod) != nil })
	switch {
	case node == nil:
		return Site{Node: name}, fmt.Sprintf("there is no node %q; see `kubectl get nodes`", name)
	case !NodeReady(node):
		return Site{Node: name}, fmt.Sprintf("node %s is not Ready; bring it back first", name)
	case !running || agent == nil:
		return Site{Node: name}, fmt.Sprintf("no agent is ready on %s; see `kubectl -n %s get pods -o wide`", name, api.Namespace)
	}
	return Site{name, ExternalHosts(node), agent}, ""
}

// OutOfReach describes the problem if an agent cannot get at a host directory,
// or with dir "" at the volumes that the kubelet mounts. Otherwise it returns "".
func OutOfReach(agent *api.MoverAgent, dir string) string {
	switch {
	case dir == "" && agent.Status.KubeletPods == "":
		return fmt.Sprintf("the agent on %s cannot reach CSI and NFS volumes; run `mover-ctl install --csi`", agent.Name)
	case dir == "" || slices.ContainsFunc(agent.Status.Roots, func(root api.Root) bool { return Within(root.Path, dir) }):
		return ""
	case RootFor(dir) == "":
		return fmt.Sprintf("%q is outside the roots of the agent on %s, and is a system directory; use one below it", dir, agent.Name)
	}
	return fmt.Sprintf("%q is outside the roots of the agent on %s; run `mover-ctl install --root %q`", dir, agent.Name, RootFor(dir))
}

// MountPath is where the kubelet mounts a volume for a pod.
func MountPath(agent *api.MoverAgent, pod *corev1.Pod, mount string) string {
	return path.Join(agent.Status.KubeletPods, string(pod.UID), "volumes", mount)
}

func (c *checker) checkNodes() {
	for _, site := range []*Site{&c.plan.Source, &c.plan.Target} {
		if site == &c.plan.Source && c.move.Spec.DiscardNewWrites { // nothing is read there
			continue
		}
		var problem string
		if *site, problem = c.Site(site.Node); problem != "" && site == &c.plan.Source && c.reverted != nil {
			c.refuse("%s, or give up what was written there with --discard-new-writes", problem)
		} else if problem != "" {
			c.refuse("%s", problem)
		}
	}
	for i := range c.plan.Volumes {
		v := &c.plan.Volumes[i]
		if agent := c.plan.Source.Agent; agent != nil && c.reaches(agent, v.SourcePath) {
			v.From = v.SourcePath
			if pod := Mounter(Users(c.Pods, []string{v.Claim}), agent.Name); pod != nil && v.SourceMount != "" {
				v.From = MountPath(agent, pod, v.SourceMount)
			}
		}
		if agent := c.plan.Target.Agent; agent != nil {
			v.To = c.newPlace(agent, v)
		}
	}
}

func (c *checker) reaches(agent *api.MoverAgent, dir string) bool {
	problem := OutOfReach(agent, dir)
	if problem != "" {
		c.refuse("%s", problem)
	}
	return problem == ""
}

func (c *checker) newPlace(agent *api.MoverAgent, v *Volume) string {
	class := Find(c.Classes, v.StorageClass)
	if v.TargetPath != "" || v.TargetMount != "" || class != nil && Find(c.Drivers, class.Provisioner) != nil {
		if c.reaches(agent, v.TargetPath) {
			return v.TargetPath
		}
		return ""
	}
	// A provisioner is likely to put it beside the others of its class, and above all those on the target.
	guess := ""
	for _, pv := range c.Volumes {
		dir := Directory(&pv)
		if dir != "" && pv.Spec.StorageClassName == v.StorageClass && madeBy(class, &pv) && (guess == "" || Reaches(c.target, &pv)) {
			guess = path.Join(path.Dir(dir), "new-volume")
		}
	}
	if guess == "" || OutOfReach(agent, guess) != "" {
		return ""
	}
	return guess
}
