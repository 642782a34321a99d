// Package drain plans many moves, and runs them in order: those that empty a node, and those of a MoveSet.
//
// The decisions are pure, and --dry-run prints them:
//
//	questions.go                      what a node's agent is asked
//	census.go, hostdata.go, kept.go   what is on a node
//	homes.go, selection.go            where each claim is, and which a MoveSet means
//	groups.go                         what moves together
//	offers.go, place.go, narrow.go    where to
//	progress.go, turns.go             how far a group has come, and which goes next
//	verdict.go                        whether a node is safe to remove
//	inventory.go                      all that, for every claim
//
// The rest acts on them. sequencer.go and moves.go run the moves of both kinds. run.go is a
// drain until it has ended, watch.go from then on, and rolling.go a MoveSet. automatic.go has
// what a drain that started by itself does besides.
package drain

import (
	"slices"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/problem"
)

// Plan keeps the groups of a drain that have a move, and plans all the others afresh. The answers are
// those to [Questions]. The node must be in the cluster.
func Plan(cluster *facts.Cluster, drain *api.NodeDrain, answers []api.SurveyStatus) ([]api.DrainGroup, []api.Remain) {
	future := *cluster
	future.Pods = slices.Clone(cluster.Pods) // each is given the node that it will have
	p := newPlanner(&future, drain, sightOf(answers))
	claims, remains := p.census()
	groups := p.begun(claims)
	groups = append(groups, p.startedByOthers(groups)...)

	var unplanned []claim
	for _, c := range claims {
		i := slices.IndexFunc(groups, c.in)
		switch {
		case i < 0 && p.covers(c.Namespace):
			unplanned = append(unplanned, c)
		case i < 0 || groups[i].State == api.GroupMoved:
			remains = append(remains, p.claimLeft(c))
		}
	}
	remains = append(remains, p.movesUnderWay(groups)...)
	remains = append(remains, p.hostData()...) // before the pods are placed elsewhere

	targets := p.newPlacer(groups)
	for _, g := range p.group(unplanned) {
		planned := targets.place(g)
		if planned.State == api.GroupMoved { // whatever preflight says, the census has found it here
			planned = with(planned, api.GroupBlocked, problem.ClaimOnNode, "no move would take it off the node")
		}
		groups = append(groups, planned)
	}
	return groups, remains
}

// begun lists the groups that have a move, but for those that failed and have left the node since.
func (p *planner) begun(claims []claim) (groups []api.DrainGroup) {
	for _, g := range p.drain.Status.Groups {
		if g.Move == "" {
			continue
		}
		if g.State != api.GroupFailed || slices.ContainsFunc(claims, func(c claim) bool { return c.in(g) }) {
			groups = append(groups, g)
		}
	}
	return groups
}

// startedByOthers makes a group of each move off the node that someone else has started.
func (p *planner) startedByOthers(known []api.DrainGroup) (groups []api.DrainGroup) {
	for i := range p.Moves {
		move := &p.Moves[i]
		leaving := move.Status.SourceNode == p.node.Name && move.Spec.TargetNode != p.node.Name && !move.Paired()
		if !leaving || move.Status.Phase.Ended() || !p.covers(move.Spec.Namespace) || follows(known, move) {
			continue
		}
		givenUp := func(g api.DrainGroup) bool { return g.Move == move.Name && g.Retries >= maxRetries }
		if slices.ContainsFunc(known, givenUp) {
			continue
		}
		groups = append(groups, api.DrainGroup{
			Namespace:  move.Spec.Namespace,
			Claims:     claimsOf(move),
			Bytes:      move.Status.Progress.TotalBytes,
			State:      api.GroupMoving,
			TargetNode: move.Spec.TargetNode,
			Workloads:  p.workloadsOf(move.Spec.Namespace, claimsOf(move)),
			Move:       move.Name,
			AwaitsTurn: move.Spec.AwaitTurn,
		})
	}
	return groups
}

func follows(groups []api.DrainGroup, move *api.VolumeMove) bool {
	return slices.ContainsFunc(groups, func(g api.DrainGroup) bool { return g.Move == move.Name && !settled(g) })
}

func claimsOf(move *api.VolumeMove) (claims []string) {
	for i := range move.Status.Volumes {
		claims = append(claims, move.Status.Volumes[i].Claim)
	}
	return claims
}

// moveOf is the move that takes a group to its target.
func moveOf(method api.Method, to api.Storage, g api.DrainGroup) api.VolumeMoveSpec {
	spec := api.VolumeMoveSpec{
		Namespace: g.Namespace, Claims: g.Claims, TargetNode: g.TargetNode, To: to, Method: method,
	}
	if len(g.Claims) == 1 && len(g.FreeVolumes) == 1 && to.StorageClass == "" {
		// Or two moves that start together would choose the same.
		spec.To.Volume = g.FreeVolumes[0]
	}
	return spec
}

// Left counts the claims that have not moved, and the other things that hold live data.
func Left(status api.NodeDrainStatus) (claims, others int64) {
	for _, g := range status.Groups {
		if g.State != api.GroupMoved {
			claims += int64(len(g.Claims))
		}
	}
	for _, remain := range status.Remains {
		if remain.Live {
			others++
		}
	}
	return claims, others
}
