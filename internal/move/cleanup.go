package move

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/gate"
	"volume-mover/internal/move/destination"
	"volume-mover/internal/move/destroy"
	"volume-mover/internal/move/pace"
	"volume-mover/internal/move/scope"
	"volume-mover/internal/problem"
	"volume-mover/rebind"
)

// cleanUp deletes the copies that no claim uses. It is the only step that deletes source data.
// Every copy is checked before any is touched, and again before each part.
func (m *move) cleanUp(ctx context.Context) error {
	if !m.CleanupRequested() {
		return m.stopCleaning(ctx, nil)
	}
	if err := m.Each(ctx, m.followAudit); err != nil {
		return err
	}
	others, err := m.allMoves(ctx)
	if err != nil {
		return err
	}
	// Only a move that has succeeded is sure to have no order to erase out until it says that it is erasing.
	if queued := pace.QueuedToCleanUp(m.VolumeMove, others, time.Now()); queued != nil && m.Status.Abort == nil {
		return queued.Wait()
	}
	err = m.Each(ctx, m.checkUnused)
	if err == nil {
		err = m.Each(ctx, m.deleteUnused)
	}
	if err == nil && m.Status.Abort != nil {
		err = m.Each(ctx, m.deleteAbandoned)
	}
	if refusals := problem.In(err); len(refusals) > 0 {
		return m.stopCleaning(ctx, refusals)
	}
	if err != nil {
		return err
	}
	source, err := m.API.Node(ctx, m.Status.SourceNode)
	if err != nil {
		return err
	}
	return m.restAt(api.StepDone, true, "Done", describeUndeleted(m.VolumeMove, source != nil), nil)
}

// stopCleaning takes back the orders to erase. With no refusals, it was the request that was taken back.
func (m *move) stopCleaning(ctx context.Context, refusals problem.List) error {
	if err := destroy.Withdraw(ctx, m.Move); err != nil {
		return err
	}
	step, reason := api.StepKeepOld, "OldCopyKept"
	if m.Status.Abort != nil {
		step, reason = api.StepDone, api.ReasonCopyKept
		if err := problem.IgnoreWait(m.Each(ctx, destination.DropTemporary)); err != nil {
			return err
		}
	}
	if len(refusals) > 0 {
		reason = api.ReasonRefused
	}
	return m.restAt(step, false, reason, refusals.Error(), refusals)
}

func describeUndeleted(m *api.VolumeMove, sourceExists bool) string {
	var notes []string
	for _, v := range m.Status.Volumes {
		switch {
		case v.OldCopy == "" && v.TargetOccupied:
			notes = append(notes, fmt.Sprintf("the new place of claim %s holds other data, which stays", v.Claim))
		case v.OldCopy != api.OldCopyGone || !v.Held():
		case v.Block:
			notes = append(notes, describeOldDevice(m, &v))
		case v.Deleter == api.DeleterNobody:
			notes = append(notes,
				fmt.Sprintf("no provisioner made volume %s, so its data is still on its server or disk", v.Volume))
		case m.Spec.SourceGone && !v.SourceShared:
		case !sourceExists && (!v.SourceShared || v.Deleter == api.DeleterAgent):
			notes = append(notes, fmt.Sprintf("node %s is gone, so %s could not be deleted from its disk",
				m.Status.SourceNode, v.Source()))
		}
	}
	return strings.Join(notes, ", and ")
}

func (m *move) checkUnused(ctx context.Context, v scope.Volume) error {
	cluster, err := m.claimFacts(ctx, v)
	if err != nil {
		return err
	}
	if !hasMoved(v) && m.Status.Abort != nil && m.Receives() {
		return senderLacksData(cluster, v).Err()
	}
	if !hasMoved(v) && m.Status.Abort != nil {
		return lastCopyOfFailure(cluster, v).Err()
	}
	old, err := m.readOldCopy(ctx, v, cluster)
	if err != nil || old.settled() {
		return err
	}
	if refusal := old.refusal(cluster); refusal != nil {
		return refusal
	}
	if old.State() == api.OldCopyErasing || old.unreachable || v.Block && old.Volume == nil {
		return nil
	}
	moves, err := m.allMoves(ctx)
	if err != nil {
		return err
	}
	if refusal := old.Wanted(moves); refusal != nil {
		return refusal
	}
	if err := old.checkAudit(); err != nil {
		return err
	}
	if err := m.checkSnapshots(ctx, old); err != nil {
		return err
	}
	return v.Pass(ctx, old.request)
}

// mayBeRecreating reports whether it may have been the move, and not the user, that deleted the claim.
func mayBeRecreating(v scope.Volume) bool {
	return v.Recreates() && v.Move.Status.CommittedAt != nil && v.NewClaimUID == ""
}

// lastCopyOfFailure refuses if only the copy may have the data, unless the claim was deleted and has not come back.
func lastCopyOfFailure(cluster *facts.Cluster, v scope.Volume) *problem.Problem {
	if !v.Written() || len(cluster.Claims) == 0 && !mayBeRecreating(v) {
		return nil
	}
	if survivor, _ := v.Survivor(cluster); facts.NodeReady(facts.Find(cluster.Nodes, survivor.Node)) {
		return nil
	}
	return problem.New(problem.LastCopy, problem.Volume(v.NewVolume),
		"the source of claim %s is gone or its node is not Ready, so volume %s may be the last copy", v.Claim,
		v.NewVolume).
		WithRemedy("bring the source back, or delete the claim if its data is not needed")
}

func (m *move) deleteUnused(ctx context.Context, v scope.Volume) error {
	if hasMoved(v) || m.Status.Abort == nil {
		return m.deleteOldCopy(ctx, v)
	}
	given, ours, err := m.newCopy(ctx, v)
	if !ours || err != nil {
		return err
	}
	given.Request.AwaitSurvivor = v.Written() && (v.Held() || m.Receives())
	return destination.Of(v).Discard(ctx, given)
}

// abandonedVolume is the volume of a claim that was deleted during the move, if Kubernetes would have
// deleted it too but for our lock. If the name has a claim again, the deletion may have been a mistake, and it is nil.
func (m *move) abandonedVolume(ctx context.Context, v scope.Volume) (*corev1.PersistentVolume, error) {
	claim, err := m.API.Claim(ctx, m.Spec.Namespace, v.Claim)
	if err != nil || claim != nil && claim.DeletionTimestamp == nil || mayBeRecreating(v) {
		return nil, err
	}
	before, err := v.Before()
	if err != nil {
		return nil, err
	}
	policy := before.Spec.PersistentVolumeReclaimPolicy
	if policy != corev1.PersistentVolumeReclaimDelete || !provisionerDeletes(v.MovedVolume) {
		return nil, nil
	}
	pv, err := m.API.Volume(ctx, v.Rebound().Volume)
	if pv == nil && err == nil && !hasMoved(v) { // a swap had got half way
		pv, err = m.API.Volume(ctx, v.OldVolume)
	}
	if pv == nil || err != nil || !leftBy(v, pv) {
		return nil, err
	}
	return pv, nil
}

// leftBy reports whether a volume is still as this move left it for a claim that is gone.
func leftBy(v scope.Volume, pv *corev1.PersistentVolume) bool {
	if facts.ParkedBy(pv, v.Move.VolumeMove) || destroy.HandedOver(v, pv) {
		return true
	}
	owner, _ := rebind.LockedBy(pv)
	ours := pv.UID == v.VolumeUID || v.Move.Rebinder().Swapped(v.Binding(), pv) ||
		pv.Name == v.NewVolume && v.Provisions()
	return ours && owner == "" && pv.Spec.ClaimRef != nil && pv.Spec.ClaimRef.UID == v.BoundClaimUID()
}

func (m *move) deleteAbandoned(ctx context.Context, v scope.Volume) error {
	pv, err := m.abandonedVolume(ctx, v)
	if pv == nil || err != nil {
		return err
	}
	taken, err := m.Taken(ctx, pv)
	if err != nil {
		return err
	}
	if taken {
		return problem.New(problem.DataInUse, v.Object(), "claim %s is still being deleted", v.Claim).
			WithRemedy("delete the pods that name it")
	}
	node, shared, pin := m.Status.SourceNode, v.SourceShared, v.SourcePin
	if hasMoved(v) {
		node, shared, pin = m.Spec.TargetNode, v.TargetShared, v.PinOfCopy()
	}
	switch host, err := m.API.Node(ctx, node); {
	case err != nil:
		return err
	case host == nil:
		return m.Forget(ctx, pv.Name)
	case !facts.NodeReady(host):
		return nodeNotReady(node)
	}
	own := []problem.Object{problem.Volume(pv.Name)}
	return destroy.Volume(ctx, v, gate.Request{Place: gate.PlaceOf(pv, node, shared), Pin: pin, Own: own}, pv)
}
