package guard

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/clusterapi"
	"volume-mover/internal/drain"
	"volume-mover/internal/facts"
	"volume-mover/internal/problem"
	"volume-mover/internal/text"
)

const (
	// passing is how long a drain that is at work may wait for something before the guard names that.
	passing = time.Minute
	// maxHostPaths is the most that a drain takes.
	maxHostPaths = 256
)

// situation is all that bears on the guard of one node. Any of the objects may be nil.
type situation struct {
	name   string
	now    time.Time
	guard  *api.NodeGuard
	node   *corev1.Node
	drain  *api.NodeDrain
	pods   []corev1.Pod
	budget *policyv1.PodDisruptionBudget

	machine        *clusterapi.Machine
	machineTrouble *problem.Problem

	agent       *api.MoverAgent
	agentAway   bool
	mayHaveData bool
	hostPaths   []string
	// refusal is why the guard pod could not be created, or "".
	refusal string
	// restoring is a kept directory that some new node has yet to get back.
	restoring *api.KeptDirectory
}

// see takes in what the rest of the cluster has to do with a guard and its Node.
func (s *situation) see(cluster survey) {
	_, unready := cluster.Site(s.name)
	s.agent = facts.Find(cluster.Agents, s.name)
	s.agentAway = unready != nil
	known := facts.Find(cluster.Nodes, s.name)
	s.hostPaths = s.withHostPathsOf(cluster.Pods)
	s.mayHaveData = known == nil || known.UID != s.node.UID || cluster.mayHaveData(s.name, s.newDrain().Spec)
	s.restoring = nil
	for i := range cluster.Kept {
		if kept := &cluster.Kept[i]; s.restoring == nil && kept.AwaitedBy(facts.Find(cluster.Nodes, kept.Spec.Node)) {
			s.restoring = kept
		}
	}
}

// withHostPathsOf is what the status is to have. An eviction that got past the webhook would leave no other trace.
func (s *situation) withHostPathsOf(pods []corev1.Pod) (dirs []string) {
	if s.cordoned() {
		dirs = slices.Clone(s.guard.Status.HostPaths)
	}
	for i := range pods {
		if pod := &pods[i]; pod.Spec.NodeName == s.name {
			dirs = append(dirs, drain.HostDataOf(pod)...)
		}
	}
	dirs = slices.Compact(slices.Sorted(slices.Values(dirs)))
	return dirs[:min(len(dirs), maxHostPaths)]
}

func (s *situation) cordoned() bool { return s.node.Spec.Unschedulable }

func (s *situation) machineDeleted() bool {
	return s.machine != nil && s.machine.DeletionTimestamp != nil
}

// leaving reports whether someone has begun to take the node away. A cordon alone is no sign of that.
func (s *situation) leaving() bool {
	status := &s.guard.Status
	begun := status.Phase == api.GuardHolding || len(status.Evictors) > 0 || s.tripped() ||
		s.drained() != nil && s.drain.Automatic() && s.drain.Status.Phase != api.Cancelled
	return s.machineDeleted() || s.cordoned() && begun
}

// drained is the status of the drain, unless there is none or it is of another Node.
func (s *situation) drained() *api.NodeDrainStatus {
	if s.drain == nil || s.node == nil || s.drain.Status.NodeUID != s.node.UID {
		return nil
	}
	return &s.drain.Status
}

// safe reports whether a drain finds no live data on the node, and none can come.
func (s *situation) safe() bool {
	return s.drained() != nil && s.drain.Status.Phase == api.Succeeded && s.cordoned()
}

// restsOnEmptiness reports whether a node that may be going would be let go with no drain's verdict.
func (s *situation) restsOnEmptiness() bool {
	if s.guard == nil || s.node == nil || s.mayHaveData {
		return false
	}
	return s.guard.Status.Phase.Holds() && s.cordoned() || s.machineDeleted() && s.agentAway
}

// standing is a guard's phase, and why it has that.
type standing struct {
	phase   api.GuardPhase
	reason  problem.Reason
	message string
}

func (s *situation) judge() standing {
	if s.node == nil {
		return standing{phase: api.GuardAbsent, message: "there is no such Node"}
	}
	released := s.guard.Status.Phase == api.GuardReleased
	verdict := s.drained()
	safe := s.safe()
	// A machine that was let go, and has been switched off, cannot show again that it is empty.
	off := verdict != nil && s.cordoned() && verdict.WasSafe && released && s.agentAway
	deadAndEmpty := s.agentAway && !s.mayHaveData
	awaitsRestore := s.restoring != nil && !deadAndEmpty && (!released || !safe)
	switch {
	case facts.GivenUp(s.node):
		return standing{phase: api.GuardReleased, message: "the Node has " + api.AllowDeleteAnnotation}
	case off || safe && !awaitsRestore || s.leaving() && deadAndEmpty:
		return standing{phase: api.GuardReleased, message: "no live data is left on " + s.name}
	case s.leaving() && awaitsRestore:
		return holding(s.orGiveUp(s.awaitRestore()))
	case s.leaving():
		return holding(s.orGiveUp(s.awaitDrain()))
	case s.mayHaveData || awaitsRestore:
		return standing{phase: api.Guarding, message: "a drain of " + s.name + " will wait for its data to leave"}
	}
	return standing{phase: api.GuardIdle, message: s.name + " has no live data"}
}

func holding(why *problem.Problem) standing {
	return standing{api.GuardHolding, why.Reason, why.Error()}
}

func (s *situation) orGiveUp(wait *problem.Problem) *problem.Problem {
	if facts.NodeReady(s.node) {
		return wait
	}
	return wait.WithRemedy("if %s is gone for good, run `kubectl annotate node %[1]s %s=true`",
		s.name, api.AllowDeleteAnnotation)
}

func (s *situation) awaitRestore() *problem.Problem {
	kept := s.restoring
	return problem.New(problem.RestorePending, problem.Kept(kept.Name),
		"%q is not back on %s yet: %s", kept.Spec.Path, kept.Spec.Node, kept.Status.Message)
}

// specFor has the field of a NodeGuard that stands for the flag which a refusal may name.
var specFor = map[problem.Reason]string{
	problem.NodeNameSet:       "{repin: true}",
	problem.NodeNotSelected:   "{repin: true}",
	problem.BudgetTooStrict:   "{overrule: {disruptionBudgets: true}}",
	problem.UnknownOwner:      "{overrule: {unknownOwners: true}}",
	problem.BarePod:           "{overrule: {barePods: true}}",
	problem.OtherArchitecture: "{overrule: {architecture: true}}",
}

// awaitDrain passes on what the drain waits for, unless that comes and goes with its work.
func (s *situation) awaitDrain() *problem.Problem {
	object := problem.Drain(s.name)
	moving := problem.New(problem.DataLeaving, object, "the data of %s is moving to other nodes", s.name)
	status := s.drained()
	if status == nil || status.Phase.Ended() {
		return moving
	}
	atWork := slices.ContainsFunc(status.Groups, api.DrainGroup.Busy) || status.Reason == problem.DrainSurveying ||
		status.Reason == problem.KeptCopying
	brief := !status.Reason.Chosen() && (status.Since == nil || s.now.Sub(status.Since.Time) < passing)
	if status.Reason == "" || status.Reason == problem.AwaitingTurn || atWork && brief {
		if claims, _ := drain.Left(*status); claims > 0 {
			moving.Detail += fmt.Sprintf(", with %s to go", text.Count(claims, "claim"))
		}
		return moving
	}
	wait := problem.New(status.Reason, object, "%s", status.Message)
	if spec := specFor[status.Reason]; spec != "" && s.drain.Automatic() {
		return wait.WithRemedy("this drain gets that flag by `kubectl patch nodeguard %s --type=merge -p 'spec: %s'`",
			s.name, spec)
	}
	return wait
}

// unready lists what would keep a drain of the node from going as it should.
func (s *situation) unready(phase api.GuardPhase, options Options) (problems problem.List) {
	if phase == api.GuardAbsent {
		return problem.List{*facts.NoSuchNode(s.name)}
	}
	keeps, invalid := facts.DirsListed(s.node, api.KeepDirsAnnotation)
	problems.Add(invalid)
	_, invalid = facts.DirsListed(s.node, api.IgnoreHostPathsAnnotation)
	problems.Add(invalid)
	for _, dir := range keeps {
		problems.Add(facts.Unkeepable(s.agent, dir))
	}
	if !phase.Holds() && phase != api.GuardIdle {
		return problems
	}
	problems.Add(s.machineTrouble, s.unhooked())
	if options.OnDrain && phase.Holds() && (s.budget == nil || !slices.ContainsFunc(s.pods, guards)) {
		problems.Add(problem.New(problem.GuardPodNotRunning, problem.Node(s.name),
			"no guard pod runs on %s", s.name).
			WithRemedy("%s", cmp.Or(s.refusal, "see `kubectl -n "+api.Namespace+" get pods,events`")))
	}
	return problems
}
