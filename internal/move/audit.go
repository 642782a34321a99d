package move

import (
	"cmp"
	"context"
	"slices"

	"volume-mover/internal/api"
	"volume-mover/internal/move/route"
	"volume-mover/internal/move/scope"
	"volume-mover/internal/oldcopy"
	"volume-mover/internal/problem"
)

// followAudit has the old copy of a claim whose final pass was tracked audited, and journals what comes of that.
func followAudit(ctx context.Context, v scope.Volume) error {
	if !v.Tracked {
		return nil
	}
	if err := releaseAudited(ctx, v); err != nil || v.Audit.Made() {
		return err
	}
	t, err := v.Transfer(ctx)
	switch {
	case err != nil:
		return err
	case t == nil && v.AwaitsAudit():
		v.Audit = &api.Audit{Error: "transfer " + v.TempName + ", which had the record of what was sent, was deleted"}
		return nil
	case t == nil:
		return nil
	case v.AwaitsAudit():
		v.Audit = t.Status.Source.Audit
	}
	dir := ""
	if v.AwaitsAudit() {
		dir, err = route.Source(v).Alone(ctx)
	} else {
		err = releaseAudited(ctx, v)
	}
	if err != nil {
		return problem.IgnoreWait(err)
	}
	return v.Move.ChangeTransfer(ctx, t, func(spec *api.TransferSpec) {
		spec.Source.Path = cmp.Or(dir, spec.Source.Path)
		spec.AuditSource = v.AwaitsAudit()
		spec.Closed = spec.Closed || spec.AuditSource
	})
}

// releaseAudited lets go of the source, unless it has yet to be read for its audit.
func releaseAudited(ctx context.Context, v scope.Volume) error {
	if v.AwaitsAudit() {
		return nil
	}
	return route.Source(v).Release(ctx)
}

// noteAudits sets the condition Audited.
func (m *move) noteAudits() {
	var doubts problem.List
	tracked := false
	passed := true
	for _, v := range m.Volumes() {
		if v.Tracked && hasMoved(v) {
			tracked = true
			passed = passed && v.Audit.Passed()
			doubts.Add(oldcopy.Copy{Keeper: m.VolumeMove, Journal: v.MovedVolume}.Unaudited())
		}
	}
	failed := slices.IndexFunc(doubts, func(p problem.Problem) bool { return p.Reason == problem.AuditFailed })
	switch {
	case !tracked:
	case passed:
		m.setCondition(api.ConditionAudited, true, "NoDifference", "")
	case len(doubts) > 0:
		m.setCondition(api.ConditionAudited, false, string(doubts[max(failed, 0)].Reason), doubts.Error())
	default:
		m.setCondition(api.ConditionAudited, false, "Overruled",
			"the old copy was deleted, or used again, without having passed")
	}
}
