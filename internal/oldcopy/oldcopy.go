// Package oldcopy decides what may be done with the source of a claim that has moved.
//
// The state of an old copy is stored in the journal of the move that left it, which is its keeper.
// Whoever is about to change the copy stores the next state there first, and loses if another was faster.
//
//	Unknown ──> Whole ──> Overwritten ──> InUse
//	              │            │
//	              └────────────┴────────> Erasing ──> Gone
package oldcopy

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/problem"
)

// Copy is the source of one claim of a move.
type Copy struct {
	Keeper  *api.VolumeMove
	Journal *api.MovedVolume
	// Volume is its parked PersistentVolume, or nil if that is gone.
	Volume *corev1.PersistentVolume
}

// Of returns the old copy that a volume holds, if it is one and its keeper is among the moves.
func Of(pv *corev1.PersistentVolume, moves []api.VolumeMove) (Copy, bool) {
	if !facts.Parked(pv) {
		return Copy{}, false
	}
	keeper := facts.Find(moves, pv.Labels[api.MoveLabel])
	if keeper == nil || !facts.ParkedBy(pv, keeper) {
		return Copy{}, false
	}
	for i := range keeper.Status.Volumes {
		if c := (Copy{keeper, &keeper.Status.Volumes[i], pv}); c.Journal.OldVolume == pv.Name && c.State() != "" {
			return c, true
		}
	}
	return Copy{}, false
}

// State is the stored one, or "" if the claim has not moved. A release that stored
// none left marks on some copies that were not whole, but not on all.
func (c Copy) State() api.OldCopyState {
	switch status := c.Keeper.Status; {
	case c.Journal.OldCopy != "":
		return c.Journal.OldCopy
	case status.CommittedAt == nil || status.Abort != nil:
		return ""
	case c.Journal.ReusedBy != "":
		return api.OldCopyInUse
	case c.Keeper.CleanedUp():
		return api.OldCopyGone
	case c.mark() == c.Keeper.Name:
		return api.OldCopyErasing
	case c.mark() != "":
		return api.OldCopyOverwritten
	case status.Phase != api.Succeeded: // nothing could take it yet
		return api.OldCopyWhole
	}
	return api.OldCopyUnknown
}

func (c Copy) mark() string {
	if c.Volume == nil {
		return ""
	}
	return c.Volume.Annotations[api.OverwrittenAnnotation]
}

var next = map[api.OldCopyState][]api.OldCopyState{
	"":                     {api.OldCopyWhole},
	api.OldCopyUnknown:     {api.OldCopyWhole, api.OldCopyOverwritten, api.OldCopyInUse, api.OldCopyErasing},
	api.OldCopyWhole:       {api.OldCopyOverwritten, api.OldCopyInUse, api.OldCopyErasing},
	api.OldCopyOverwritten: {api.OldCopyInUse, api.OldCopyErasing},
	api.OldCopyErasing:     {api.OldCopyGone},
}

// Become notes a state in the keeper's status, for the caller to write. It reports whether the copy can have it.
func (c Copy) Become(state api.OldCopyState) bool {
	now := c.State()
	if now != state && !slices.Contains(next[now], state) {
		return false
	}
	c.Journal.OldCopy = state
	return true
}

// Inspected is the state of an Unknown copy whose tree an agent has measured. Any write
// moves a ctime, and the workload's last was before the commit.
func (c Copy) Inspected(seen *api.DirectoryAnswer) api.OldCopyState {
	if seen == nil || seen.Error != "" || seen.NewestChange == nil {
		return api.OldCopyUnknown
	}
	if pin := c.Journal.SourcePin; pin != "" && seen.Pin != pin { // it may only be unmounted
		return api.OldCopyUnknown
	}
	committed := c.Keeper.Status.CommittedAt.Add(time.Second) // it is stored in whole seconds
	if seen.NewestChange.After(committed) {
		return api.OldCopyOverwritten
	}
	return api.OldCopyWhole
}

// BelongsTo reports whether it is an old copy of this very claim. One from an
// earlier claim of the same name may be all that is left of that claim.
func (c Copy) BelongsTo(claim *corev1.PersistentVolumeClaim) bool {
	return c.Journal.BoundClaimUID() == claim.UID
}

// CannotUpdate says why the copy cannot be brought up to date and used, or returns nil.
func (c Copy) CannotUpdate() *problem.Problem {
	volume := problem.Volume(c.Journal.OldVolume)
	claim := c.Journal.Claim
	moveBack := fmt.Sprintf("move it back with `mover-ctl transfer start %s --to-node %s`",
		claim, c.Keeper.Status.SourceNode)
	state := c.State()
	if state == api.OldCopyErasing || c.mark() == c.Keeper.Name {
		return problem.New(problem.OldCopyErasing, volume,
			"claim %s has an old copy that a cleanup began to delete", claim).
			WithRemedy("finish that, and %s", moveBack)
	}
	kept := c.Volume != nil && facts.ParkedBy(c.Volume, c.Keeper) &&
		c.Volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRetain
	if !kept || !c.Keeper.Lends() || state == "" || state == api.OldCopyInUse || state == api.OldCopyGone {
		return problem.New(problem.OldCopyGone, volume,
			"claim %s has no old copy from %s any more", claim, c.Keeper.Name).
			WithRemedy("%s", moveBack)
	}
	return nil
}

// Wanted says that a move is about to take the copy, as one does that waits for its audit, or returns nil.
func (c Copy) Wanted(moves []api.VolumeMove) *problem.Problem {
	wants := func(v api.MovedVolume) bool {
		return v.Origin == api.OriginOldCopy && v.NewVolume == c.Journal.OldVolume
	}
	for i := range moves {
		move := &moves[i]
		if move.Name != c.Keeper.Name && !move.Status.Phase.Ended() && slices.ContainsFunc(move.Status.Volumes, wants) {
			return problem.New(problem.DataInUse, problem.Move(move.Name),
				"move %s is taking claim %s back to its old copy", move.Name, c.Journal.Claim).
				WithRemedy("wait for that to end, or cancel it")
		}
	}
	return nil
}

// NotWhole says why a copy in this state cannot be used as it is, or returns nil.
func (c Copy) NotWhole(state api.OldCopyState) *problem.Problem {
	volume := problem.Volume(c.Journal.OldVolume)
	remedy := "bring " + c.Keeper.Spec.TargetNode + " back, and revert without --discard-new-writes"
	switch state {
	case api.OldCopyWhole:
		return nil
	case api.OldCopyUnknown:
		return problem.New(problem.OldCopyUnknown, volume,
			"claim %s has an old copy from an earlier release, and the agent on %s cannot show that it is whole",
			c.Journal.Claim, c.Keeper.Status.SourceNode).WithRemedy("upgrade that agent, or %s", remedy)
	}
	return problem.New(problem.OldCopyOverwritten, volume,
		"claim %s has an old copy that %s began to write over, so it is of no use as it is", c.Journal.Claim,
		c.writer()).
		WithRemedy("%s", remedy)
}

func (c Copy) writer() string {
	for _, name := range []string{c.Journal.OverwrittenBy, c.mark()} {
		if name != "" {
			return "move " + name
		}
	}
	return "something"
}
