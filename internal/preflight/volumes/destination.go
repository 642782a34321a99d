package volumes

import (
	"cmp"
	"path"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/paths"
	"volume-mover/internal/problem"
)

// resolve fills in the class, size and access modes that a claim is to have.
func (s *selector) resolve(v *Volume, to api.Storage) {
	v.StorageClass = cmp.Or(to.StorageClass, v.PV.Spec.StorageClassName)
	if pv := facts.Find(s.Cluster.Volumes, to.Volume); pv != nil {
		v.StorageClass = pv.Spec.StorageClassName
	}
	v.Size = v.requested()
	if size, err := resource.ParseQuantity(to.Size); err == nil {
		v.Size = &size
	}
	v.AccessModes = v.PVC.Spec.AccessModes
	if to.AccessMode != "" {
		v.AccessModes = []corev1.PersistentVolumeAccessMode{to.AccessMode}
	}
}

// has reports whether a claim that has been resolved has all that was asked for already.
func (v *Volume) has(to api.Storage) bool {
	sameVolume := to.Volume == "" || to.Volume == v.Volume
	samePath := to.Path == "" || path.Clean(to.Path) == v.SourcePath
	return sameVolume && samePath && !v.ChangesClaim()
}

// chooseDestination decides where the new volume comes from.
func (s *selector) chooseDestination(v *Volume, to api.Storage) *problem.Problem {
	class := facts.Find(s.Classes, v.StorageClass)
	otherClass := v.StorageClass != v.PV.Spec.StorageClassName
	switch {
	case to.Volume != "":
		return s.toVolume(v, to.Volume)
	case class == nil && otherClass:
		return v.noSuchClass()
	case to.Path != "":
		return s.toDirectory(v, path.Clean(to.Path))
	case provisions(class) && (otherClass || s.provisioned(v) || v.SourceMount != ""):
		return s.toClass(v, class, to)
	case v.Block && s.oldDeviceFor(v) != "":
		return s.toVolume(v, s.oldDeviceFor(v))
	case s.freeVolumeFor(v) != "":
		return s.toVolume(v, s.freeVolumeFor(v))
	case v.Block:
		return s.noFreeDevice(v)
	case v.SourcePath != "":
		return s.toDirectory(v, v.SourcePath)
	}
	return v.noDestination()
}

func (v *Volume) noSuchClass() *problem.Problem {
	return v.Refusal(problem.ClassNotFound, "cannot have the StorageClass %q, since there is none", v.StorageClass).
		WithRemedy("see `kubectl get storageclass`")
}

func (v *Volume) noDestination() *problem.Problem {
	return v.Refusal(problem.NoDestination, "has no StorageClass that could make it a new volume").
		WithRemedy("give --storage-class, --to-volume or --to-path")
}

// provisioned reports whether a provisioner made the source, and could delete it.
func (s *selector) provisioned(v *Volume) bool {
	if v.SourceMount != "" {
		return provisionerOf(v.PV) != ""
	}
	// minikube's provisioner knows of one node only, and gives its volumes no affinity.
	return madeBy(facts.Find(s.Classes, v.PV.Spec.StorageClassName), v.PV) && facts.HasAffinity(v.PV)
}

// overlapsSource reports whether the names alone show that a directory of the target has the source's data.
func (s *selector) overlapsSource(v *Volume, dir string) bool {
	sameFiles := s.SourceNode == s.target.Name || v.SourceShared && facts.Reaches(s.target, v.PV)
	return sameFiles && paths.Overlap(dir, v.SourcePath)
}
