package move

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/gate"
	"volume-mover/internal/move/destination"
	"volume-mover/internal/move/scope"
	"volume-mover/internal/problem"
	"volume-mover/transfer"
)

// deleteNew removes what an undone move made on the target. It waits for a target that
// is away, while the workload runs on the source. What has to stay is left to a cleanup.
func (m *move) deleteNew(ctx context.Context) error {
	if abort := m.Status.Abort; len(abort.Problems) == 0 {
		return m.adoptAbort()
	}
	var kept problem.List
	err := m.Each(ctx, func(ctx context.Context, v scope.Volume) error {
		why, err := m.deleteOrKeep(ctx, v)
		kept = append(kept, why...)
		return err
	})
	if err != nil {
		return err
	}
	if len(kept) > 0 {
		kept = slices.Concat(m.Status.Abort.KeptFor, kept)
		return m.restAt(api.StepDone, false, api.ReasonCopyKept, kept.Error(), kept)
	}
	return m.restAt(api.StepDone, true, "Done", "", nil)
}

// deleteOrKeep returns why something of a claim stays.
func (m *move) deleteOrKeep(ctx context.Context, v scope.Volume) (problem.List, error) {
	kept := problem.List{*problem.New(problem.CopyKept, v.Object(), "a copy of claim %s is kept", v.Claim).
		WithRemedy("free it with `mover-ctl transfer cleanup %s`", m.Name)}
	if hasMoved(v) {
		return kept, nil
	}
	given, ours, err := m.newCopy(ctx, v)
	if !ours || err != nil {
		return nil, err
	}
	source, err := m.API.Node(ctx, m.Status.SourceNode)
	if err != nil {
		return nil, err
	}
	abort := m.Status.Abort
	if !mustKeep(abort, v, source != nil, given.Volume != nil) {
		err := destination.Of(v).Discard(ctx, given)
		refusals := problem.In(err)
		if len(refusals) == 0 {
			return m.keptSource(ctx, v, err)
		}
		abort.KeptFor = append(abort.KeptFor, refusals...)
		abort.KeepCopy = true
		return nil, scope.ErrJournalFirst
	}
	stays, err := destination.Of(v).Keep(ctx)
	if !stays {
		return m.keptSource(ctx, v, err)
	}
	return kept, err
}

// keptSource tells of a source that only the move has kept from being deleted with its claim.
func (m *move) keptSource(ctx context.Context, v scope.Volume, pending error) (problem.List, error) {
	if pending != nil {
		return nil, pending
	}
	pv, err := m.abandonedVolume(ctx, v)
	if pv == nil || err != nil {
		return nil, err
	}
	return problem.List{*problem.New(problem.CopyKept, problem.Volume(pv.Name),
		"claim %s is gone, and its volume %s is kept", v.Claim, pv.Name).
		WithRemedy("free it with `mover-ctl transfer cleanup %s`", m.Name)}, nil
}

// mustKeep reports whether a copy may hold data that is nowhere else.
func mustKeep(abort *api.Abort, v scope.Volume, sourceExists, volumeExists bool) bool {
	// The first release did not journal that it had begun to write.
	written := v.Written() || volumeExists && problem.List(abort.Problems).Reason() == problem.EarlierRelease
	return written && (abort.KeepCopy || !sourceExists)
}

// newCopy describes the new volume of a claim that has not moved, once its agent has let go of it.
// It is not ours if some claim has taken it.
func (m *move) newCopy(ctx context.Context, v scope.Volume) (given destination.Copy, ours bool, err error) {
	if given.Target, err = m.API.Node(ctx, m.Spec.TargetNode); err != nil {
		return given, false, err
	}
	if err := awaitRelease(ctx, v, given.Target); err != nil {
		return given, false, err
	}
	if given.Volume, err = m.API.Volume(ctx, v.NewVolume); err != nil {
		return given, false, err
	}
	cluster, err := m.claimFacts(ctx, v)
	if err != nil {
		return given, false, err
	}
	given.Request = gate.Request{
		Place: v.NewPlace(), Pin: v.PinOfCopy(), MustBeEmpty: !v.Written() && !v.MayHoldData(),
	}
	given.Request.Survivor, given.Request.SurvivorPin = v.Survivor(cluster)
	pv := given.Volume
	if pv == nil {
		return given, true, nil
	}
	given.Request.Place = gate.PlaceOf(pv, scope.NodeWith(cluster, pv, m.Spec.TargetNode), v.TargetShared)
	given.Request.Own = []problem.Object{problem.Volume(pv.Name)}
	taken, err := m.Taken(ctx, pv)
	if taken { // only our own claim is left to remove
		return given, false, destination.DropTemporary(ctx, v)
	}
	return given, true, err
}

func awaitRelease(ctx context.Context, v scope.Volume, target *corev1.Node) error {
	if target == nil || v.Move.Sends() {
		return nil
	}
	if !facts.NodeReady(target) {
		return problem.New(problem.NodeNotReady, problem.Node(target.Name),
			"the partial copy is deleted once %s is back", target.Name).Wait()
	}
	known := v.CopyPin
	t, err := v.Transfer(ctx)
	switch {
	case t == nil || err != nil:
		return err
	case v.CopyPin != known:
		return scope.ErrJournalFirst
	case t.Status.Destination.Released:
		return nil
	case t.Status.Destination.Reason == transfer.ReasonStalled:
		return problem.New(problem.Stalled, problem.Node(target.Name),
			"the disk on %s has stalled, and the partial copy is deleted once it answers", target.Name).Wait()
	}
	return problem.New(problem.AwaitingAgent, problem.Agent(target.Name),
		"waiting for the agent on %s to let go of the copy", target.Name).Wait()
}
