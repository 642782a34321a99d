package drain

import (
	"fmt"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/problem"
)

// keptData names the node's own directories that have yet to be kept elsewhere, and those that it keeps for others.
func (p *planner) keptData() (remains []api.Remain) {
	add := func(left *problem.Problem) {
		if left != nil {
			remains = append(remains, *live(left.Reason, left.Object, left.Detail, left.Remedy))
		}
	}
	dirs, invalid := facts.DirsListed(p.node, api.KeepDirsAnnotation)
	add(invalid)
	for _, dir := range dirs {
		add(p.unkept(dir))
	}
	for i := range p.Kept {
		add(p.keptHere(&p.Kept[i]))
	}
	return remains
}

// unkept says why one of the node's directories would go with it, or returns nil.
func (p *planner) unkept(dir string) *problem.Problem {
	if never := facts.Unkeepable(p.agent, dir); never != nil {
		return never
	}
	kept := facts.KeptAway(p.Kept, p.node.Name, dir)
	if kept == nil || kept.Status.Phase != api.KeptAway || !kept.Status.Home.On(p.node) {
		return onItsWay(kept, fmt.Sprintf("the host's %q is to be kept on another node", dir))
	}
	if writer := facts.Writer(p.Pods, p.node.Name, dir); writer != nil {
		return facts.StillWrites(writer, dir)
	}
	if place := kept.Status.Copy; place != nil && !facts.NodeReady(facts.Find(p.Nodes, place.Node)) {
		return problem.New(problem.LastCopy, problem.Kept(kept.Name),
			"the host's %q is kept on %s, which is not Ready", dir, place.Node).WithRemedy("bring that back")
	}
	return nil
}

// keptHere is nil unless the node has a copy of another's directory, or is getting one.
func (p *planner) keptHere(kept *api.KeptDirectory) *problem.Problem {
	status := &kept.Status
	has := status.Copy != nil && status.Copy.Node == p.node.Name
	if !has && !status.Next.On(p.node) && !kept.AwaitedBy(p.node) {
		return nil
	}
	return onItsWay(kept, fmt.Sprintf("the node is needed for %q of %s", kept.Spec.Path, kept.Spec.Node))
}

// onItsWay has the reason that holds a kept directory up, if any does. The record may be nil.
func onItsWay(kept *api.KeptDirectory, what string) *problem.Problem {
	if kept == nil || kept.Status.Reason == "" {
		return problem.New(problem.KeptCopying, problem.Object{}, "%s", what).WithRemedy("a drain copies it")
	}
	return problem.New(kept.Status.Reason, problem.Kept(kept.Name), "%s", what).WithRemedy("%s", kept.Status.Message)
}
