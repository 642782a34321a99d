package doctor

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/problem"
	"volume-mover/internal/text"
)

const (
	// wantedBuffers is what QUIC asks for, and a little more.
	wantedBuffers = 7_500_000
	// lowSpace is the percentage of a disk below which it is worth a warning, unless the kubelet wants more.
	lowSpace = 5
)

func (f Facts) checkVersion(agent *api.MoverAgent) Finding {
	state := "agent " + agent.Status.Version + " is ready"
	if agent.Status.Version == f.Version {
		return passed("version", agent.Name, state)
	}
	mixed := problem.New(problem.MixedReleases, problem.Agent(agent.Name),
		"%s, but this command is %s", state, f.Version).
		WithRemedy("use one release for both: load its image, and run its `mover-ctl install`")
	return findingOf(Warning, "version", agent.Name, mixed)
}

// capabilities are those of this release, each with what it costs to be without it.
var capabilities = []struct {
	name api.Capability
	cost string
}{
	{api.CanLocate, "it cannot see mounts or symlinks that lead to a directory, so a cleanup through a " +
		"provisioner is refused there, and so is --discard-new-writes onto an old copy of unknown state"},
	{api.CanQueue, "it runs all its passes at once, whatever memory that takes, and a stuck disk can hold up all"},
	{api.CanAllowFSGroup, "a workload with an fsGroup that cannot start on another node may not come back by itself"},
	{api.CanKeepLayout, "a copy to or from it loses `chattr +C`, reserved space, shared extents and SELinux labels, " +
		"and one off NFSv4 fails"},
	{api.CanSendPages, "a copy to or from it sends 128 KiB for each change, and tracks no writes"},
	{api.CanPair, "its claims cannot be cloned, copied, or moved to another name, namespace or cluster"},
}

func checkCapabilities(agent *api.MoverAgent) (findings []Finding) {
	for _, capability := range capabilities {
		if agent.Can(capability.name) {
			continue
		}
		tooOld := problem.New(problem.AgentTooOld, problem.Agent(agent.Name),
			"the agent lacks the capability %s: %s", capability.name, capability.cost).
			WithRemedy("upgrade it with `mover-ctl install`")
		findings = append(findings, findingOf(Warning, "capabilities", agent.Name, tooOld))
	}
	return findings
}

// checkRoots looks at the volumes that are tied to the node alone. It names one for each remedy.
func (f Facts) checkRoots(agent *api.MoverAgent) (findings []Finding) {
	for i := range f.Volumes {
		pv := &f.Volumes[i]
		if !f.coversVolume(pv) || !movable(pv) || !slices.Equal(facts.NodesOf(f.Nodes, pv), []string{agent.Name}) {
			continue
		}
		outside := facts.Unreached(agent, facts.FormOf(pv), facts.Directory(pv))
		sameFix := func(other Finding) bool { return other.Fix == outside.Remedy }
		if outside == nil || slices.ContainsFunc(findings, sameFix) {
			continue
		}
		outside.Detail = "volume " + pv.Name + " cannot move: " + outside.Detail
		findings = append(findings, findingOf(Problem, "roots", agent.Name, outside))
	}
	return findings
}

func (f Facts) coversVolume(pv *corev1.PersistentVolume) bool {
	if claim := pv.Spec.ClaimRef; claim != nil {
		return f.covers(claim.Namespace)
	}
	return f.Namespace == ""
}

func movable(pv *corev1.PersistentVolume) bool {
	return facts.Directory(pv) != "" || facts.Mount(pv) != ""
}

func checkSpace(agent *api.MoverAgent) (findings []Finding) {
	for _, root := range agent.Status.Roots {
		findings = append(findings, checkSpaceOf(agent.Name, root))
	}
	return findings
}

func checkSpaceOf(node string, root api.Root) Finding {
	state := fmt.Sprintf("root %q has %s free", root.Path, text.Bytes(root.FreeBytes))
	switch {
	case root.FreeBytes < root.Disk.Reserve(api.DefaultKeepFree):
		return findingOf(Warning, "space", node, problem.New(problem.RootLowOnSpace, problem.Node(node),
			"%s, under the %d%% that a move leaves to the kubelet", state, api.DefaultKeepFree).
			WithRemedy("make room, or move with a lower --keep-free"))
	case root.FreeBytes < root.Disk.Bytes/100*lowSpace:
		return findingOf(Warning, "space", node, problem.New(problem.RootLowOnSpace, problem.Node(node), "%s", state).
			WithRemedy("make room before moving volumes here; `mover-ctl transfer list` shows old copies"))
	}
	return passed("space", node, state)
}

func (f Facts) checkBuffers() []Finding {
	var small []string
	for _, site := range f.readySites() {
		if limit := site.Agent.Status.SocketBufferBytes; limit > 0 && limit < wantedBuffers {
			small = append(small, fmt.Sprintf("%s on %s", text.Bytes(limit), site.Node))
		}
	}
	if len(small) == 0 {
		return nil
	}
	slow := problem.New(problem.SmallSocketBuffers, problem.Object{},
		"the kernel allows only %s, which slows a fast link", strings.Join(small, ", ")).
		WithRemedy("there, run `sysctl -w net.core.rmem_max=%d net.core.wmem_max=%[1]d`, and restart the agent",
			wantedBuffers)
	return []Finding{findingOf(Warning, "buffers", "socket buffers", slow)}
}
