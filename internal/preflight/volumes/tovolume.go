package volumes

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/gate"
	"volume-mover/internal/oldcopy"
	"volume-mover/internal/paths"
	"volume-mover/internal/problem"
)

// toVolume borrows a volume that exists: a ready-made one, or the claim's own old copy.
func (s *selector) toVolume(v *Volume, name string) *problem.Problem {
	v.Origin = api.OriginReadyMade
	pv := facts.Find(s.Cluster.Volumes, name)
	if pv == nil {
		return problem.New(problem.DestinationNotFound, problem.Volume(name),
			"claim %s cannot go to volume %q, since there is none", v.Claim, name).WithRemedy("see `kubectl get pv`")
	}
	s.borrow(v, pv)
	if v.Origin == api.OriginOldCopy && s.move.Spec.Reverts == "" {
		s.Warn("the old copy of claim %s on %s, volume %s, is brought up to date and used",
			v.Claim, s.target.Name, name)
	}
	return s.checkBorrowed(v, pv)
}

// borrow makes a volume the claim's new one.
func (s *selector) borrow(v *Volume, pv *corev1.PersistentVolume) {
	v.Borrowed = pv
	v.NewVolume = pv.Name
	v.TargetPath = facts.Directory(pv)
	v.TargetMount = facts.Mount(pv)
	v.TargetShared = facts.Shared(s.Nodes, pv)
	if s.isOldCopy(pv, v) {
		v.Origin = api.OriginOldCopy
	}
	if v.Block && v.Origin == api.OriginOldCopy && s.move.Spec.Reverts != "" {
		old, _ := oldcopy.Of(pv, s.Moves)
		v.OldCopyBytes = cmp.Or(old.Journal.DeviceBytes, pv.Spec.Capacity.Storage().Value())
	}
}

// isOldCopy reports whether a volume is an old copy of this very claim, that can go back into use.
func (s *selector) isOldCopy(pv *corev1.PersistentVolume, v *Volume) bool {
	old, found := oldcopy.Of(pv, s.Moves)
	if found && (old.Keeper.Paired() || s.move.Paired()) && s.move.Spec.Reverts != old.Keeper.Name {
		return false // it may be other data than the claim is to have
	}
	return found && belongs(old, v) && old.CannotUpdate() == nil
}

func (s *selector) checkBorrowed(v *Volume, pv *corev1.PersistentVolume) *problem.Problem {
	refusal := func(reason problem.Reason, which string, args ...any) *problem.Problem {
		args = append([]any{v.Claim, pv.Name}, args...)
		return problem.New(reason, problem.Volume(pv.Name), "claim %s cannot go to volume %s, which "+which, args...)
	}
	wanted := &corev1.PersistentVolumeClaim{Spec: corev1.PersistentVolumeClaimSpec{AccessModes: v.AccessModes}}
	capacity := pv.Spec.Capacity.Storage()
	switch {
	case pv.DeletionTimestamp != nil || pv.Spec.ClaimRef != nil && v.Origin != api.OriginOldCopy:
		return refusal(problem.DestinationUnavailable, "is not Available").WithRemedy("choose another")
	case facts.Block(pv) != v.Block:
		return refusal(problem.DestinationUnsuitable, "has another volumeMode").WithRemedy("choose another")
	case v.TargetPath == "" && v.TargetMount == "":
		return refusal(problem.DestinationUnsuitable, "is of a kind that no agent can reach").
			WithRemedy("choose another")
	case !facts.Reaches(s.target, pv):
		return refusal(problem.DestinationUnsuitable, "cannot be used on %s", s.target.Name).
			WithRemedy("leave out --to-node")
	case v.TargetPath != "" && !v.TargetShared && len(facts.NodesOf(s.Nodes, pv)) > 1:
		return refusal(problem.DestinationUnsuitable, "is a %s that is not tied to one node", v.Form().Noun()).
			WithRemedy("give it a node affinity")
	case s.namesSource(v, pv):
		return refusal(problem.DestinationIsSource, "has the same data").WithRemedy("choose another")
	case v.Block && capacity.Cmp(*v.Needs()) < 0:
		return refusal(problem.DeviceTooSmall, "is smaller: it has %s, and %s are needed", capacity, v.Needs()).
			WithRemedy("choose a larger one")
	case capacity.Cmp(*v.Size) < 0:
		return refusal(problem.DestinationUnsuitable, "has %s, and not the %s asked for", capacity, v.Size).
			WithRemedy("give a smaller --size")
	case !volumehelpers.CheckAccessModes(wanted, pv):
		return refusal(problem.DestinationUnsuitable, "has the access modes %v", pv.Spec.AccessModes).
			WithRemedy("give one of them with --access-mode")
	}
	return nil
}

// namesSource reports whether the names alone show that a volume has the data of the source.
func (s *selector) namesSource(v *Volume, pv *corev1.PersistentVolume) bool {
	if gate.SameRemote(v.PV.Spec.PersistentVolumeSource, pv.Spec.PersistentVolumeSource) {
		return true
	}
	sharedWithSource := v.TargetShared && slices.Contains(facts.NodesOf(s.Nodes, pv), s.SourceNode)
	return s.overlapsSource(v, v.TargetPath) || sharedWithSource && paths.Overlap(v.TargetPath, v.SourcePath)
}
