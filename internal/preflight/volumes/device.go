package volumes

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/problem"
)

// Needs is the least capacity of a new volume. All of a device is copied, whatever its claim asks for.
func (v *Volume) Needs() *resource.Quantity {
	if v.OldCopyBytes > 0 {
		return v.Size
	}
	return v.SizeFor(v.PV)
}

// checkDevice is for a claim whose destination has been chosen.
func (s *selector) checkDevice(v *Volume, to api.Storage) *problem.Problem {
	if !v.Block {
		return nil
	}
	agreed := func(name string) bool { return name != "" && slices.Contains(s.move.Spec.Overwrite, name) }
	v.Overwrites = agreed(v.NewVolume) || agreed(v.TargetPath)
	if needs := v.Needs(); to.Size != "" && v.Size.Cmp(*needs) < 0 {
		return v.Refusal(problem.SizeTooSmall, "is a block device of %s, which cannot shrink to %s", needs, v.Size).
			WithRemedy("give a larger --size")
	}
	return nil
}

// noFreeDevice is noDestination, for a block claim. Its path on another node would be some other disk.
func (s *selector) noFreeDevice(v *Volume) *problem.Problem {
	return v.Refusal(problem.NoDestination,
		"is a block device, and %s has no Available block volume of its class with %s or more",
		s.target.Name, v.Needs()).
		WithRemedy("make one, or give --to-volume, --storage-class, or --to-path with a device")
}

func modeOf(block bool) *corev1.PersistentVolumeMode {
	if block {
		return new(corev1.PersistentVolumeBlock)
	}
	return nil
}

// oldDeviceFor names the claim's own old copy on the target, if that will do as its new device, or returns "".
func (s *selector) oldDeviceFor(v *Volume) string {
	for i := range s.Cluster.Volumes {
		pv := &s.Cluster.Volumes[i]
		if !facts.Block(pv) || pv.Spec.StorageClassName != v.StorageClass || !s.isOldCopy(pv, v) {
			continue
		}
		trial := *v
		s.borrow(&trial, pv)
		if s.checkBorrowed(&trial, pv) == nil {
			return pv.Name
		}
	}
	return ""
}

// partnersOldDevice is the size of the one that a sender's revert goes back to, as the first move heard it, or 0.
func (s *selector) partnersOldDevice(v *Volume) int64 {
	reverted := facts.Find(s.Moves, s.move.Spec.Reverts)
	if !v.Block || !reverted.Paired() {
		return 0
	}
	for _, size := range reverted.Status.Talk.Heard.Sizes {
		if size.Claim == v.Claim {
			return size.Bytes
		}
	}
	if like := reverted.Spec.Partner.Claim(v.Claim).Like; like != nil && like.DeviceCapacity != nil {
		return like.DeviceCapacity.Value()
	}
	return 0
}
