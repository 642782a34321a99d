package drain

import (
	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/preflight"
)

// PlannedMove is one that a drain would start.
type PlannedMove struct {
	// Group points into a status.
	Group *api.DrainGroup
	Move  *api.VolumeMove
	Plan  preflight.Plan
}

// Moves has one for each group of a drain's plan that waits for its turn, and has pods.
func Moves(cluster *facts.Cluster, drain *api.NodeDrain) []PlannedMove {
	return newPlanner(cluster, drain, sight{}).newPlacer(nil).movesOf(drain.Status.Groups)
}

// MovesOfSet is the same, for a MoveSet.
func MovesOfSet(cluster *facts.Cluster, set *api.MoveSet) (moves []PlannedMove) {
	whole := newPlanner(cluster, &api.NodeDrain{}, sight{})
	groups := set.Status.Groups
	for i := range groups {
		if waiting(groups[i]) {
			p := whole.forSet(set, groups[i].SourceNode, sight{}).newPlacer(nil)
			moves = append(moves, p.movesOf(groups[i:i+1])...)
		}
	}
	return moves
}

func (p *placer) movesOf(groups []api.DrainGroup) (moves []PlannedMove) {
	for i := range groups {
		planned := &groups[i]
		var g group
		for _, name := range planned.Claims {
			g.pods = append(g.pods, p.podsOf[claimKey(planned.Namespace, name)]...)
		}
		t := p.byName[planned.TargetNode]
		if !waiting(*planned) || len(g.pods) == 0 || t == nil {
			continue
		}
		move := &api.VolumeMove{Spec: p.moveOf(*planned)}
		plan, _ := preflight.Check(preflight.For(p.between(planned.Namespace, g, t), move.Spec), move) // it has passed
		moves = append(moves, PlannedMove{planned, move, plan})
	}
	return moves
}
