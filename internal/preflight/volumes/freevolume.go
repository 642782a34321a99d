package volumes

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/paths"
)

// ofStaticProvisioner reports whether a claim has one of the disks that a provisioner found, and did not make.
func (s *selector) ofStaticProvisioner(v *Volume) bool {
	class := facts.Find(s.Classes, v.PV.Spec.StorageClassName)
	return class != nil && !provisions(class) && provisionerOf(v.PV) != ""
}

// freeVolumeFor names the smallest volume of its class on the target that a claim can have, or returns "".
// A directory that was made by hand keeps its path, unless the target has a volume there.
func (s *selector) freeVolumeFor(v *Volume) string {
	var best *corev1.PersistentVolume
	wanted := v.Block || s.ofStaticProvisioner(v) || !v.Held() && v.StorageClass != ""
	for i := range s.Cluster.Volumes {
		pv := &s.Cluster.Volumes[i]
		if pv.Spec.StorageClassName != v.StorageClass || pv.Status.Phase != corev1.VolumeAvailable ||
			!facts.HasAffinity(pv) || !facts.Reaches(s.target, pv) {
			continue
		}
		wanted = wanted || paths.Overlap(facts.Directory(pv), v.SourcePath)
		trial := *v
		if s.spokenFor(pv.Name) || s.toVolume(&trial, pv.Name) != nil {
			continue
		}
		if best == nil || pv.Spec.Capacity.Storage().Cmp(*best.Spec.Capacity.Storage()) < 0 {
			best = pv
		}
	}
	if best == nil || !wanted {
		return ""
	}
	return best.Name
}

// spokenFor reports whether another claim of this move, or another move, is about to take a volume.
func (s *selector) spokenFor(name string) bool {
	for i := range s.Moves {
		move := &s.Moves[i]
		takes := move.Spec.To.Volume == name ||
			slices.ContainsFunc(move.Status.Volumes, func(v api.MovedVolume) bool { return v.NewVolume == name })
		if takes && !move.Status.Phase.Ended() {
			return true
		}
	}
	return slices.ContainsFunc(s.Selection.Volumes, func(v Volume) bool { return v.NewVolume == name })
}
