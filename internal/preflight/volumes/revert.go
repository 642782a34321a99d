package volumes

import (
	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/oldcopy"
	"volume-mover/internal/problem"
)

// Revert is the intent of a move that takes claims back onto the old copies of an earlier one.
type Revert struct {
	Forward
	Cluster *facts.Cluster
	// Reverted is that earlier move, or nil if it is gone.
	Reverted *api.VolumeMove
}

// RevertOf is the intent of a move that has spec.reverts.
func RevertOf(cluster *facts.Cluster, move *api.VolumeMove) Revert {
	return Revert{Forward{move}, cluster, facts.Find(cluster.Moves, move.Spec.Reverts)}
}

// NothingToRevert is the problem of a name that no move has.
func NothingToRevert(name string) *problem.Problem {
	return problem.New(problem.MoveNotFound, problem.Move(name), "there is no move %q to revert", name).
		WithRemedy("see `mover-ctl transfer list`")
}

// OldCopy is what the reverted move left of a claim, in whatever state.
func (r Revert) OldCopy(v *Volume) (oldcopy.Copy, *problem.Problem) {
	if r.Reverted == nil {
		return oldcopy.Copy{}, NothingToRevert(r.Move.Spec.Reverts)
	}
	old := oldcopy.Copy{Keeper: r.Reverted, Journal: r.Reverted.Journal(v.Claim)}
	if old.Journal == nil || r.Reverted.Spec.Namespace != r.Move.Spec.Namespace {
		return old, v.Refusal(problem.OldCopyGone, "was not moved by %s, so it has no old copy", r.Reverted.Name).
			WithRemedy("move it back with `mover-ctl transfer start`")
	}
	if belongs(old, v) {
		old.Volume = facts.Find(r.Cluster.Volumes, old.Journal.OldVolume)
	}
	return old, nil
}

// belongs also holds for the old copy of a claim that its owner has deleted, as is usual once the data has left.
func belongs(old oldcopy.Copy, v *Volume) bool {
	return old.BelongsTo(v.PVC) || old.Journal.Rebind == api.RebindLeave && v.PVC.UID == ""
}

// checkKind keeps a revert from writing over data that is nowhere else, and half of a pair from going back alone.
func (r Revert) checkKind(v *Volume) *problem.Problem {
	reverted := r.Reverted
	switch {
	case r.Move.Paired() && reverted.Paired() && r.Move.Sends() != reverted.Sends():
	case !r.Move.Paired() && !reverted.Paired():
	case !r.Move.Paired() && reverted.Receives() && reverted.Spec.Partner.Clone && r.Move.Spec.DiscardNewWrites:
	default:
		return v.Refusal(problem.PairInvalid, "cannot go back in this way").
			WithRemedy("run `mover-ctl transfer revert %s`", reverted.Name)
	}
	return nil
}

// Storage names the old copy's volume. It asks for nothing if the claim is back already.
func (r Revert) Storage(v *Volume, node string) (api.Storage, *problem.Problem) {
	old, trouble := r.OldCopy(v)
	if trouble == nil {
		trouble = r.checkKind(v)
	}
	if trouble != nil {
		return api.Storage{}, trouble
	}
	if old.State() == api.OldCopyInUse && node == r.Move.Spec.TargetNode && !r.Move.Paired() {
		return api.Storage{}, nil
	}
	if trouble := old.CannotUpdate(); trouble != nil {
		return api.Storage{}, trouble
	}
	if failed := problem.In(oldcopy.AwaitAudits(old.Keeper)); len(failed) > 0 && !r.Move.Spec.DiscardNewWrites {
		return api.Storage{}, &failed[0]
	}
	return storageOf(old, v), nil
}

// storageOf undoes what the keeper changed. The old claim is gone if it was recreated,
// but its volume says what will fit.
func storageOf(old oldcopy.Copy, v *Volume) api.Storage {
	var changed api.Storage
	if old.Journal.Reason == "" {
		changed = old.Keeper.Spec.To
	}
	to := api.Storage{Volume: old.Volume.Name}
	size := old.Volume.Spec.Capacity.Storage()
	if changed.Size != "" || size.Cmp(*v.requested()) < 0 {
		to.Size = size.String()
	}
	if changed.AccessMode != "" && len(old.Volume.Spec.AccessModes) > 0 {
		to.AccessMode = old.Volume.Spec.AccessModes[0]
	}
	return to
}
