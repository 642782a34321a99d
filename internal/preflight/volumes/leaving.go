package volumes

import (
	"volume-mover/internal/api"
	"volume-mover/internal/oldcopy"
	"volume-mover/internal/problem"
)

// planLeaving is plan, for a sender's claim. Where its data goes is for the receiver to decide.
func (s *selector) planLeaving(v *Volume) *problem.Problem {
	node, trouble := s.intent.Locate(v, s.SourceNode)
	if trouble == nil {
		trouble = s.checkMovable(v, node)
	}
	if trouble != nil {
		return trouble
	}
	s.SourceNode = node
	s.chooseDeleter(v)
	if !s.move.StopsNothing() {
		s.checkAffinity(v)
	}
	if s.restores(v) {
		trouble = s.planRestoring(v, node)
	} else {
		s.planStaying(v)
	}
	if trouble == nil {
		s.Selection.Volumes = append(s.Selection.Volumes, *v)
	}
	return trouble
}

func (s *selector) planStaying(v *Volume) {
	s.resolve(v, api.Storage{})
	v.Origin = api.OriginPartner
	v.TargetShared = v.SourceShared
	v.OldCopyBytes = s.partnersOldDevice(v)
	v.Rebind = api.RebindLeave
	if s.move.Clones() {
		v.Rebind = api.RebindGiveBack
	}
}

// restores reports whether the move is the revert of one that replaced the claim's data, which is still kept.
func (s *selector) restores(v *Volume) bool {
	old, trouble := RevertOf(s.Cluster, s.move).OldCopy(v)
	return trouble == nil && Restorable(old) && old.Volume != nil
}

// Restorable reports whether an old copy is other data than its claim has now, which a revert gives back.
func Restorable(old oldcopy.Copy) bool {
	return old.Keeper.Receives() && old.Journal.Held() && old.State() == api.OldCopyWhole
}

func (s *selector) planRestoring(v *Volume, node string) *problem.Problem {
	to, trouble := s.intent.Storage(v, node)
	if trouble != nil || s.target == nil {
		return trouble
	}
	s.resolve(v, to)
	trouble = s.toVolume(v, to.Volume)
	s.chooseRebind(v)
	return trouble
}
