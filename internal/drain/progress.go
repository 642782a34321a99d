package drain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/oldcopy"
	"volume-mover/internal/problem"
	"volume-mover/rebind"
)

const (
	// agentRestart is how long a new agent's pod is waited for, as during an upgrade.
	agentRestart = 2 * time.Minute
	// A cutover that is given up is tried maxRetries more times, each after the workload has had retryAfter to recover.
	maxRetries = 2
	retryAfter = 10 * time.Second
)

func waiting(g api.DrainGroup) bool { return g.State == api.GroupWaiting }

// settled reports whether a group's move is over.
func settled(g api.DrainGroup) bool { return !g.Busy() && !waiting(g) }

func count(groups []api.DrainGroup, matches func(api.DrainGroup) bool) (count int) {
	for _, g := range groups {
		if matches(g) {
			count++
		}
	}
	return count
}

// awaitedAudit is one that runs on the node, if the drain has nothing else to do. Otherwise it is nil.
func awaitedAudit(drain *api.NodeDrain, moves []api.VolumeMove) *problem.Problem {
	if drain.Status.Phase != api.Draining || count(drain.Status.Groups, settled) < len(drain.Status.Groups) {
		return nil
	}
	for i := range moves {
		move := &moves[i]
		for j := range move.Status.Volumes {
			v := &move.Status.Volumes[j]
			if move.Status.SourceNode == drain.Name && v.AwaitsAudit() && v.Audit == nil {
				return oldcopy.Copy{Keeper: move, Journal: v}.Unaudited()
			}
		}
	}
	return nil
}

func with(g api.DrainGroup, state api.GroupState, reason problem.Reason, message string) api.DrainGroup {
	g.State = state
	g.Reason = reason
	g.Message = message
	return g
}

// follow brings a busy group up to date with its move, which is nil if that is gone. The pods are its namespace's.
func follow(q sequence, g api.DrainGroup, move *api.VolumeMove, pods []corev1.Pod) api.DrainGroup {
	if move == nil {
		return with(g, api.GroupFailed, problem.GroupMoveDeleted, "its move was deleted")
	}
	g.Copied = move.Status.Passes.Converged
	g.Stopped = g.Stopped || hasStopped(move)
	if !q.owns(move) || move.Status.Fence != nil {
		g.AwaitsTurn = move.Spec.AwaitTurn && move.Status.Fence == nil
	}
	switch status := &move.Status; {
	case !q.owns(move) && move.Spec.AwaitTurn && move.Spec.Cancel: // its sequence has gone, so it is planned afresh
		if !move.Resting() {
			return g
		}
		return api.DrainGroup{Namespace: g.Namespace, Claims: g.Claims, State: api.GroupWaiting}
	case move.AwaitsRetry() && isDrainsToRetry(move) && g.Retries >= maxRetries:
		return with(g, api.GroupFailed, status.Reason,
			fmt.Sprintf("its cutover was given up %d times, and its move waits: %s", maxRetries+1, status.Message))
	case !status.Phase.Ended():
		return with(g, g.State, status.Reason, status.Message)
	case status.Phase != api.Succeeded:
		return with(g, api.GroupFailed, cmp.Or(status.Reason, problem.GroupMoveFailed), status.Message)
	case workloadIsBack(move, pods) && status.Reason == problem.ClaimRecreatedByOther:
		return with(g, api.GroupMoved, status.Reason, status.Message)
	case workloadIsBack(move, pods):
		return with(g, api.GroupMoved, "", "")
	case count(q.status.Groups, yetToCutOver) == 0:
		return with(g, api.GroupMoved, problem.GroupPodsNotReady, status.Message)
	}
	// It goes on waiting where the move has given up, so that it takes down one workload at most.
	advice := fmt.Sprintf("; to go on without them, run `kubectl delete %s %s`, and start it again",
		strings.ToLower(q.kind), q.GetName())
	return with(g, api.GroupStarting, problem.GroupPodsNotReady, move.Status.Message+advice)
}

// hasStopped reports whether a cutover has stopped a move's pods, now or earlier.
func hasStopped(move *api.VolumeMove) bool {
	return move.Status.Fence != nil || len(move.Status.Timeline) > 0
}

// isDrainsToRetry leaves a cutover to the user who has chosen to ask for each.
func isDrainsToRetry(move *api.VolumeMove) bool {
	return move.Spec.Cutover != api.CutoverManual && !move.Spec.Paused
}

// retryDue reports whether a group's cutover, which was given up, is to be asked for again now.
func retryDue(g api.DrainGroup, move *api.VolumeMove, now time.Time) bool {
	since := move.Status.Since
	rested := since != nil && now.Sub(since.Time) >= retryAfter
	return g.State == api.GroupMoving && move.AwaitsRetry() && isDrainsToRetry(move) && rested
}

func workloadIsBack(move *api.VolumeMove, pods []corev1.Pod) bool {
	if move.Status.Fence == nil || move.Status.Downtime != nil {
		return true
	}
	var ready int32
	for _, pod := range facts.Users(pods, claimsOf(move)) {
		if facts.Replaced(&pod) && facts.PodReady(&pod) != nil {
			ready++
		}
	}
	return ready >= cmp.Or(move.Status.Fence.Ready, move.Status.Fence.Pods)
}

// agentAway holds the plan up while it would only show that an agent is restarting. Otherwise it is nil.
func agentAway(sites *facts.Cluster, drain *api.NodeDrain, now time.Time) *problem.Problem {
	if _, unusable := sites.Site(drain.Name); unusable != nil {
		return unusable
	}
	return agentStarting(sites, func(node *corev1.Node) bool { return isCandidate(node, drain) }, now)
}

// agentStarting is the wait for one of a node that matters, or nil.
func agentStarting(sites *facts.Cluster, matters func(*corev1.Node) bool, now time.Time) *problem.Problem {
	for i := range sites.AgentPods {
		pod := &sites.AgentPods[i]
		changed := cmp.Or(pod.DeletionTimestamp, &pod.CreationTimestamp)
		if facts.PodReady(pod) != nil || now.Sub(changed.Time) >= agentRestart {
			continue
		}
		if node := facts.Find(sites.Nodes, pod.Spec.NodeName); node != nil && matters(node) {
			return problem.New(problem.AgentNotReady, problem.Agent(node.Name),
				"waiting for the agent on %s to start", node.Name)
		}
	}
	return nil
}

// claimsStaying lists by namespace the claims that are on the node, and that no move looks after now.
func claimsStaying(status *api.NodeDrainStatus) map[string][]string {
	claims := map[string][]string{}
	for _, g := range status.Groups {
		if !g.Busy() && g.State != api.GroupMoved {
			claims[g.Namespace] = append(claims[g.Namespace], g.Claims...)
		}
	}
	for _, remain := range status.Remains {
		if claim := remain.Object; remain.Reason == problem.ClaimOfOtherNamespace {
			claims[claim.Namespace] = append(claims[claim.Namespace], claim.Name)
		}
	}
	return claims
}

// usableOn reports whether all of a pod's volumes exist and can be used on a node, and none is moving.
func usableOn(node *corev1.Node, volumes []*corev1.PersistentVolume) bool {
	return !slices.ContainsFunc(volumes, func(pv *corev1.PersistentVolume) bool {
		if pv == nil {
			return true
		}
		owner, _ := rebind.LockedBy(pv)
		return owner != "" || !facts.Reaches(node, pv)
	})
}
