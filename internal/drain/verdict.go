package drain

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/problem"
	"volume-mover/internal/text"
)

// verdict is whether a node is safe to remove, and why not.
type verdict struct {
	phase   api.Phase
	reason  problem.Reason
	message string
	remains []api.Remain
}

// verdictOn is for a drain that has nothing more to move.
func verdictOn(node string, groups []api.DrainGroup, remains []api.Remain) verdict {
	claims, others := Left(api.NodeDrainStatus{Standing: api.Standing{Groups: groups}, Remains: remains})
	for _, remain := range remains {
		if remain.Reason == problem.ClaimOnNode || remain.Reason == problem.ClaimOfOtherNamespace {
			claims++
			others--
		}
	}
	var left []string
	if claims > 0 {
		left = append(left, text.Count(claims, "claim"))
	}
	if others > 0 {
		left = append(left, text.Count(others, "other place")+" with live data")
	}
	if len(left) == 0 {
		return verdict{api.Succeeded, "", node + " is safe to remove: no live data is left on it", remains}
	}
	message := node + " must not be removed yet: it still has " + strings.Join(left, " and ")
	return verdict{api.Failed, problem.LiveDataLeft, message, remains}
}

// judgeAgain is the verdict of now on a node that has been safe. It must be in the cluster.
func judgeAgain(cluster *facts.Cluster, drain *api.NodeDrain, seen sight) verdict {
	p := newPlanner(cluster, drain, seen)
	if other := replaced(drain, p.node); other != nil {
		return failure(other)
	}
	claims, remains := p.census()
	for _, c := range claims {
		remains = append(remains, p.claimLeft(c))
	}
	now := verdictOn(drain.Name, nil, slices.Concat(remains, p.movesUnderWay(nil), p.hostData()))

	// Hope keeps a verdict when a drained machine is switched off. It never makes a node safe again.
	if seen.hopeful && now.phase == api.Succeeded && drain.Status.Phase != api.Succeeded && len(p.questions()) > 0 {
		return failure(problem.New(problem.AgentNotReady, problem.Agent(drain.Name),
			"%s must not be removed yet: its agent is away, and cannot show that no live data is left", drain.Name).
			WithRemedy("bring it back first"))
	}
	return now
}

// MayHaveData reports whether a node of the cluster could have live data, for all that is known without its agent.
func MayHaveData(cluster *facts.Cluster) func(node string, spec api.NodeDrainSpec) bool {
	whole := newPlanner(cluster, &api.NodeDrain{}, sight{})
	return func(node string, spec api.NodeDrainSpec) bool {
		p := whole.on(node, spec, sight{fearful: true})
		claims, remains := p.census()
		if len(claims) > 0 {
			return true
		}
		remains = slices.Concat(remains, p.movesUnderWay(nil), p.hostData())
		return slices.ContainsFunc(remains, func(remain api.Remain) bool { return remain.Live })
	}
}

func failure(why *problem.Problem) verdict {
	return verdict{phase: api.Failed, reason: why.Reason, message: why.Error()}
}

// replaced is the problem if a Node is not the one that was drained, or nil. The first release stored no UID.
func replaced(drain *api.NodeDrain, node *corev1.Node) *problem.Problem {
	same := node.UID == drain.Status.NodeUID
	if drain.Status.NodeUID == "" {
		same = !drain.CreationTimestamp.Before(&node.CreationTimestamp)
	}
	if same {
		return nil
	}
	return problem.New(problem.NodeReplaced, problem.Node(node.Name), "%s is not the node that was drained", node.Name).
		WithRemedy("to retire this one too, run `mover-ctl drain %s`", node.Name)
}

// changes reports whether a verdict differs from a status in more than its notes.
func (v verdict) changes(status *api.NodeDrainStatus) bool {
	onlyLive := func(remains []api.Remain) []api.Remain {
		return slices.DeleteFunc(slices.Clone(remains), func(remain api.Remain) bool { return !remain.Live })
	}
	sameOutcome := v.phase == status.Phase && v.reason == status.Reason
	return !sameOutcome || !slices.Equal(onlyLive(v.remains), onlyLive(status.Remains))
}

func (v verdict) writeTo(status *api.NodeDrainStatus) {
	status.Phase = v.phase
	status.Reason = v.reason
	status.Message = v.message
	status.Remains = v.remains
	status.WasSafe = status.WasSafe || v.phase == api.Succeeded
}

// watched reports whether a drain has been safe, and so is judged for as long as it exists.
func watched(drain *api.NodeDrain) bool {
	return drain.Status.WasSafe || drain.Status.Phase == api.Succeeded
}
