package move

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/move/route"
	"volume-mover/internal/move/scope"
	"volume-mover/internal/oldcopy"
	"volume-mover/internal/problem"
	"volume-mover/internal/rehearsal"
	"volume-mover/internal/text"
)

// followAudit has the old copy of a claim whose final pass was tracked audited, and journals what comes of that.
func (m *move) followAudit(ctx context.Context, v scope.Volume) error {
	if !v.Tracked {
		return nil
	}
	if v.Audit.Made() {
		return route.Source(v).Release(ctx)
	}
	t, err := v.Transfer(ctx)
	if err != nil {
		return err
	}
	if v.AwaitsAudit() {
		v.Audit = reportedAudit(v, t)
	}
	if t == nil {
		return route.Source(v).Release(ctx)
	}
	wanted, err := canAudit(ctx, v)
	if err != nil {
		return err
	}
	dir := ""
	if wanted {
		dir, err = m.reachForAudit(ctx, v)
	} else {
		err = route.Source(v).Release(ctx)
	}
	if err != nil {
		return problem.IgnoreWait(err)
	}
	return v.Move.ChangeTransfer(ctx, t, func(spec *api.TransferSpec) {
		spec.Source.Path = cmp.Or(dir, spec.Source.Path)
		spec.AuditSource = wanted
		spec.Closed = spec.Closed || wanted
	})
}

// reportedAudit takes nil for a transfer that has been deleted.
func reportedAudit(v scope.Volume, t *api.Transfer) *api.Audit {
	if t == nil {
		return &api.Audit{Error: "transfer " + v.TempName + ", which had the record of what was sent, was deleted"}
	}
	return t.Status.Source.Audit
}

// canAudit reports whether an audit is due, and has the old copy to itself.
// A revert that has borrowed a mounted one needs the mount, of which there may be only one.
func canAudit(ctx context.Context, v scope.Volume) (bool, error) {
	if !holdsForAudit(v) {
		return v.AwaitsAudit(), nil
	}
	pv, err := v.Move.API.Volume(ctx, v.Volume)
	if err != nil {
		return false, err
	}
	if pv == nil {
		v.Audit = &api.Audit{Error: "volume " + v.Volume + " was deleted"}
		return false, nil
	}
	return facts.ParkedBy(pv, v.Move.VolumeMove), nil
}

// holdsForAudit reports whether the audit that is due needs a pod of ours.
func holdsForAudit(v scope.Volume) bool { return v.AwaitsAudit() && route.Source(v).Mounted() }

// reachForAudit journals what keeps it from the old copy, and waits: the workload's restart must go on regardless.
func (m *move) reachForAudit(ctx context.Context, v scope.Volume) (string, error) {
	source := route.Source(v)
	dir := ""
	err := source.CheckInTime(ctx)
	if err == nil {
		dir, err = source.Alone(ctx)
	}
	switch {
	case err == nil || problem.IsWait(err) || errors.Is(err, errNeedsAPI):
		return dir, err
	case preventsAudit(err):
		v.Audit = &api.Audit{Error: text.Safe(err.Error())}
	default:
		m.log.Warn("cannot reach an old copy for its audit", "move", m.Name, "claim", v.Claim, "error", err)
	}
	return "", busy
}

// preventsAudit is false for a passing trouble of the API server, over which no cleanup or revert should be refused.
func preventsAudit(err error) bool { return len(problem.In(err)) > 0 || rehearsal.Denied(err) }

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
