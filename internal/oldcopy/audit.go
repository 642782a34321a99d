package oldcopy

import (
	"volume-mover/internal/api"
	"volume-mover/internal/problem"
	"volume-mover/internal/text"
)

// Unaudited says why the copy may have writes that the claim's volume lacks, or returns nil.
// With the reason Auditing, that is expected to pass.
func (c Copy) Unaudited() *problem.Problem {
	v := c.Journal
	move := problem.Move(c.Keeper.Name)
	node := c.Keeper.Status.SourceNode
	switch {
	case !v.Unaudited():
		return nil
	case v.Audit == nil:
		return problem.New(problem.Auditing, move,
			"the agent on %s has yet to read all of the old copy of claim %s, to show that no write was missed",
			node, v.Claim)
	case !v.Audit.Made():
		return problem.New(problem.AuditFailed, move,
			"the old copy of claim %s on %s could not be audited: %s", v.Claim, node, v.Audit.Error).
			WithRemedy("mend that; or delete it all the same with `mover-ctl transfer cleanup %s --ignore-audit`",
				move.Name)
	}
	var paths []string
	for _, d := range v.Audit.Differences {
		paths = append(paths, d.Path)
	}
	return problem.New(problem.AuditFailed, move,
		"claim %s lacks writes that its old copy on %s has, in %s: %s",
		v.Claim, node, text.Count(v.Audit.DifferenceCount, "place"), text.Some(paths)).
		WithRemedy("go back with `mover-ctl transfer revert %s --discard-new-writes`, or take what you need "+
			"from %s and then run `mover-ctl transfer cleanup %[1]s --ignore-audit`", move.Name, v.Source())
}

// AwaitAudits is for whoever would change one of a move's old copies, which are of use only together.
// It returns a refusal if the audit of any has failed, and otherwise a wait while one runs.
func AwaitAudits(keeper *api.VolumeMove) error {
	var wait error
	for i := range keeper.Status.Volumes {
		switch doubt := (Copy{Keeper: keeper, Journal: &keeper.Status.Volumes[i]}).Unaudited(); {
		case doubt == nil:
		case doubt.Reason == problem.AuditFailed:
			return doubt
		default:
			wait = doubt.Wait()
		}
	}
	return wait
}
