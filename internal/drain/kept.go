package drain

import (
	"fmt"
	"slices"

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
	if facts.Restoring(p.node) && !facts.NodeReady(p.node) && !slices.ContainsFunc(p.Kept, p.hasCopyOf) {
		return nil // it has died before any pod could write, and its directories are still kept for the next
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
	if writer := facts.Writer(p.Pods, p.CronJobs, p.node.Name, dir); writer != nil {
		return writer
	}
	place := kept.Status.Copy
	if place == nil {
		return nil
	}
	if keeper := facts.Find(p.Nodes, place.Node); !place.On(keeper) || !facts.NodeReady(keeper) {
		return problem.New(problem.LastCopy, problem.Kept(kept.Name),
			"the host's %q is kept on %s, which is not Ready", dir, place.Node).WithRemedy("bring that back")
	}
	return nil
}

func (p *planner) hasCopyOf(kept api.KeptDirectory) bool {
	place := kept.Status.Copy
	return place != nil && place.Node == p.node.Name && kept.Status.Reason != problem.KeptCopyLost
}

// keptHere is nil unless the node has a copy of another's directory, or is getting one.
func (p *planner) keptHere(kept *api.KeptDirectory) *problem.Problem {
	status := &kept.Status
	if !p.hasCopyOf(*kept) && !status.Next.On(p.node) && !kept.AwaitedBy(p.node) {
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
