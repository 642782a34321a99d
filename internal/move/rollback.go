package move

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"volume-mover/internal/api"
	"volume-mover/internal/move/destroy"
	"volume-mover/internal/move/scope"
	"volume-mover/internal/problem"
)

// rollBack gives each claim that has not moved its source back, and finishes the others. It needs neither node.
func (m *move) rollBack(ctx context.Context) error {
	abort := m.Status.Abort
	if len(abort.Problems) == 0 {
		abort.Problems = problemsOfFirstRelease(m.VolumeMove)
	}
	if err := m.Each(ctx, m.noteIfMoved); err != nil {
		return err
	}
	if err := m.giveBack(ctx); err != nil {
		return err
	}
	m.Status.Fence = nil
	if err := m.Each(ctx, m.letGo); err != nil {
		return err
	}
	problems := problem.List(slices.Clone(abort.Problems))
	if abort.KeepCopy && !m.Status.Phase.Ended() {
		kept, err := m.describeKept(ctx)
		if err != nil {
			return err
		}
		problems.Add(kept)
	}
	m.setProblems(problems)
	m.Status.Phase = abort.Phase
	m.setCondition(api.ConditionCleanedUp, false, "DeletingCopy", "")
	return nil
}

// problemsOfFirstRelease types the abort of a release that stored only its message.
func problemsOfFirstRelease(m *api.VolumeMove) problem.List {
	reason := problem.EarlierRelease
	if m.Status.Abort.Phase == api.Cancelled {
		reason = problem.Cancelled
	}
	return problem.List{*problem.New(reason, problem.Move(m.Name), "%s", m.Status.Abort.Message)}
}

func (m *move) noteIfMoved(ctx context.Context, v scope.Volume) error {
	if hasMoved(v) || v.Move.Status.CommittedAt == nil {
		return nil
	}
	moved, err := m.rebindingOf(v).done(ctx)
	if moved {
		noteMoved(v)
	}
	return err
}

func (m *move) letGo(ctx context.Context, v scope.Volume) error {
	if hasMoved(v) {
		return m.tidyVolume(ctx, v)
	}
	if err := closeTransfer(ctx, v); err != nil {
		return err
	}
	err := m.rebindingOf(v).undo(ctx)
	if refusedByAdmission(err) && !v.MakesClaim() { // as by the rule that has refused the rebind
		m.note([]string{fmt.Sprintf("volume %s is left over, and names the live data; "+
			"once you may, run `kubectl delete pv %[1]s`, which erases nothing", v.OldVolume)})
	} else if err != nil {
		return err
	}
	return destroy.Unlock(ctx, v, v.Binding(), v.Move.Status.SourceNode, v.SourceShared)
}

func (m *move) describeKept(ctx context.Context) (*problem.Problem, error) {
	if m.Paired() {
		return m.describeKeptByReceiver(), nil
	}
	var volumes, sources, moved []string
	for _, v := range m.Volumes() {
		sources = append(sources, v.Source())
		if hasMoved(v) {
			moved = append(moved, v.Claim)
		}
		for _, name := range slices.Compact([]string{v.Volume, v.OldVolume, v.NewVolume}) {
			pv, err := m.API.Volume(ctx, name)
			if err != nil {
				return nil, err
			}
			if pv != nil {
				volumes = append(volumes, name)
			}
		}
	}
	detail := "nothing was deleted"
	if len(moved) > 0 {
		detail = "claim " + strings.Join(moved, " and claim ") + " did move, and " + detail
	}
	return problem.New(problem.CopyKept, problem.Move(m.Name), "%s", detail).WithRemedy(
		"look at the source, %s on %s, and at `kubectl get pv %s`, "+
			"and then free what is not in use with `mover-ctl transfer cleanup %s`",
		strings.Join(sources, " and "), m.Status.SourceNode, strings.Join(volumes, " "), m.Name), nil
}

func (m *move) describeKeptByReceiver() *problem.Problem {
	keeper, where := m.Name, ""
	if m.Sends() {
		keeper = m.Spec.Partner.Move
		where = m.Spec.Partner.Where()
	}
	return problem.New(problem.CopyKept, problem.Move(keeper), "nothing was deleted").WithRemedy(
		"look at the source, and then free the copy with `mover-ctl transfer cleanup %s`%s", keeper, where)
}
