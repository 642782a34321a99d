package drain

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/gate"
	"volume-mover/internal/paths"
	"volume-mover/internal/problem"
)

var controlPlaneRoles = []string{
	"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master", "node-role.kubernetes.io/etcd",
}

// odds is how much speaks for data in a directory, before the agent has looked.
type odds int

const (
	// certain counts whatever the agent sees, since a pod may write there at any moment.
	certain odds = iota
	// likely counts unless it is seen to be empty.
	likely
	// usedElsewhere is the same, but is only noted if it is outside the agent's roots.
	usedElsewhere
	// unlikely counts only if it is seen to hold something.
	unlikely
)

// hostDir is a directory of the node that may hold data which no claim would take along.
type hostDir struct {
	path  string
	owner problem.Object
	// who starts the sentence that ends with the directory.
	who  string
	odds odds
	// keeper is the move that failed, if it is a copy that one keeps.
	keeper *api.VolumeMove
}

// hostData is what the node holds outside any volume. It names each directory once.
func (p *planner) hostData() (remains []api.Remain) {
	hasRole := func(role string) bool { return metav1.HasLabel(p.node.ObjectMeta, role) }
	if slices.ContainsFunc(controlPlaneRoles, hasRole) && !p.drain.Automatic() {
		remains = append(remains, *live(problem.ControlPlaneNode, problem.Node(p.node.Name),
			"the node is of the control plane, and may hold the cluster's datastore",
			"take it out of etcd, or move the datastore, as your distribution describes"))
	}
	dirs := p.hostDirs()
	slices.SortStableFunc(dirs, func(a, b hostDir) int { return int(a.odds - b.odds) })
	named := map[string]bool{}
	for _, dir := range dirs {
		if remain := p.judge(dir); remain != nil && !named[dir.path] {
			named[dir.path] = true
			remains = append(remains, *remain)
		}
	}
	return append(remains, p.keptData()...)
}

// judge returns nil for a directory of which there is nothing to say.
func (p *planner) judge(dir hostDir) *api.Remain {
	what := fmt.Sprintf("%s the host's %q", dir.who, dir.path)
	switch contents := p.contentsOf(dir.path); {
	case dir.odds != certain && contents == empty, dir.odds == unlikely && contents != occupied:
		return nil
	case dir.keeper != nil:
		return live(problem.KeptByFailedMove, dir.owner, what, keptAdvice(dir.keeper))
	case dir.odds == usedElsewhere && contents == outsideRoots:
		unseen := facts.Unreached(p.agent, p.formAt(dir.path), dir.path)
		advice := "it is in use on another node, and is not counted, since " + unseen.Error()
		return &api.Remain{Reason: problem.HostDataUnseen, Object: dir.owner, What: what, Advice: advice}
	}
	if p.drain.Automatic() {
		return live(problem.HostData, dir.owner, what,
			"list it in the Node's annotation "+api.KeepDirsAnnotation+", or in "+api.IgnoreHostPathsAnnotation)
	}
	const advice = "copy what is needed with `mover-ctl transfer copy`, and then add `--ignore-host-path %q`"
	return live(problem.HostData, dir.owner, what, fmt.Sprintf(advice, dir.path))
}

func (p *planner) hostDirs() []hostDir {
	dirs := slices.Concat(p.dirsOfPods(), p.dirsOfMoves(), p.dirsOfWorkloads(), p.dirsOfEvicted())
	keeps, _ := facts.DirsListed(p.node, api.KeepDirsAnnotation)
	return slices.DeleteFunc(dirs, func(dir hostDir) bool {
		return p.ignores(dir.path) || dir.keeper == nil && paths.AnyHolds(keeps, dir.path)
	})
}

// ofTheSystem reports whether a pod serves the node, and keeps nothing that outlives it.
func ofTheSystem(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	systemDaemon := pod.Namespace == metav1.NamespaceSystem && owner != nil && owner.Kind == "DaemonSet"
	return systemDaemon || pod.Namespace == api.Namespace || gate.OfProvisioner(pod)
}

// ofControlPlane reports whether a pod is one like etcd's, whose data is for whatever replaces the node to look after.
func ofControlPlane(pod *corev1.Pod) bool {
	return pod.Namespace == metav1.NamespaceSystem && facts.Static(pod)
}

// HostDataOf lists the directories of a pod that hold a drain up which has started by itself.
func HostDataOf(pod *corev1.Pod) []string {
	if ofTheSystem(pod) || ofControlPlane(pod) {
		return nil
	}
	return facts.HostData(pod)
}

func (p *planner) dirsOfEvicted() []hostDir {
	dir := hostDir{owner: problem.Node(p.node.Name), who: "a pod that has left wrote to", odds: likely}
	return dir.at(p.drain.Spec.HostPaths)
}

func (p *planner) dirsOfPods() (dirs []hostDir) {
	for i := range p.Pods {
		pod := &p.Pods[i]
		if pod.Spec.NodeName != p.node.Name || ofTheSystem(pod) {
			continue
		}
		if p.drain.Automatic() && ofControlPlane(pod) {
			continue
		}
		dir := hostDir{owner: problem.Pod(pod.Namespace, pod.Name), odds: certain}
		dir.who = "pod " + pod.Namespace + "/" + pod.Name + " writes to"
		if facts.Finished(pod) {
			dir.odds = likely
		}
		dirs = append(dirs, dir.at(facts.HostData(pod))...)
	}
	return dirs
}

func (d hostDir) at(each []string) (dirs []hostDir) {
	for _, path := range each {
		d.path = path
		dirs = append(dirs, d)
	}
	return dirs
}

func (p *planner) dirsOfMoves() (dirs []hostDir) {
	for i := range p.Moves {
		move := &p.Moves[i]
		dir := hostDir{owner: problem.Move(move.Name), odds: likely}
		switch status := &move.Status; {
		case move.CreationTimestamp.Before(&p.node.CreationTimestamp): // it was about another machine
		case move.Spec.TargetNode == p.node.Name && status.Abort != nil && status.Abort.KeepCopy && move.KeepsCopies():
			dir.who = "there is a copy in"
			dir.keeper = move
			dirs = append(dirs, dir.at(p.copiesWithNoVolume(move))...)
		case status.SourceNode == p.node.Name && status.CommittedAt != nil:
			dir.who = "the pods of " + move.Name + " have moved without"
			dirs = append(dirs, dir.at(status.HostPaths)...)
		}
	}
	return dirs
}

func (p *planner) copiesWithNoVolume(move *api.VolumeMove) (dirs []string) {
	for i := range move.Status.Volumes {
		if v := &move.Status.Volumes[i]; v.TargetPath != "" && !v.Block && facts.Find(p.Volumes, v.NewVolume) == nil {
			dirs = append(dirs, v.TargetPath)
		}
	}
	return dirs
}

// dirsOfWorkloads are those in which a pod that is gone may have left data.
func (p *planner) dirsOfWorkloads() (dirs []hostDir) {
	elsewhere := p.workloadsElsewhere()
	for _, workload := range p.Workloads() {
		if ofTheSystem(workload.Pod) {
			continue
		}
		object := workload.Object
		dir := hostDir{owner: object, odds: likely}
		dir.who = fmt.Sprintf("%s %s/%s may have data in", object.Kind, object.Namespace, object.Name)
		mayRunHere := workload.MayRunOn(p.node)
		tied := mayRunHere && !p.mayRunElsewhere(workload)
		switch {
		case !mayRunHere: // its template may have been changed since
			dir.odds = unlikely
		case !tied && elsewhere[object]:
			dir.odds = usedElsewhere
		}
		each := facts.HostData(workload.Pod)
		if !tied { // the whole of /var or /tmp is not one workload's data
			each = slices.DeleteFunc(each, paths.OfTheSystem)
		}
		dirs = append(dirs, dir.at(each)...)
	}
	return dirs
}

func (p *planner) mayRunElsewhere(workload facts.Workload) bool {
	for i := range p.Nodes {
		if node := &p.Nodes[i]; node != p.node && workload.MayRunOn(node) {
			return true
		}
	}
	return false
}

// workloadsElsewhere has those with a pod on another node. A CronJob is never among them: each run may be anywhere.
func (p *planner) workloadsElsewhere() map[problem.Object]bool {
	ownerOfSet := p.ownersOfSets()
	elsewhere := map[problem.Object]bool{}
	for i := range p.Pods {
		pod := &p.Pods[i]
		owner := metav1.GetControllerOfNoCopy(pod)
		if owner == nil || pod.Spec.NodeName == "" || pod.Spec.NodeName == p.node.Name || facts.Finished(pod) {
			continue
		}
		if top := ownerOfSet[owner.UID]; top != nil {
			owner = top
		}
		elsewhere[problem.Object{Kind: owner.Kind, Namespace: pod.Namespace, Name: owner.Name}] = true
	}
	return elsewhere
}
