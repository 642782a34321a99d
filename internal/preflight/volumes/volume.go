// Package volumes decides which claims have to move, where each one goes, and whether anything else
// uses the data at either end.
package volumes

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"volume-mover/internal/api"
	"volume-mover/internal/problem"
)

// Volume is a claim that has to move.
type Volume struct {
	api.VolumePlan
	// PVC and PV are nil only if a move that has begun has lost them, which is among its problems.
	PVC *corev1.PersistentVolumeClaim
	PV  *corev1.PersistentVolume
	// Borrowed is the new volume, if it exists before the move begins.
	Borrowed *corev1.PersistentVolume
	// From and To are where the agents can look at the data and at its new place
	// now, or "". Until a provisioner has chosen, To is a guess.
	From, To string
	// OldPin identifies the directory of an old copy, if that is known.
	OldPin string

	// nodes can use PV, and pods use the claim.
	nodes []string
	pods  []corev1.Pod
	// nowhereToGo is set if its destination has been refused.
	nowhereToGo bool
}

// Data is what the source's agent found in the volume, or nil if it could not look.
func (v *Volume) Data(source api.SurveyStatus) *api.DirectoryAnswer {
	data := source.Directory(v.Claim)
	if data == nil || data.Error != "" || data.Pin == "" || v.SourceMount != "" && !v.Block && !data.Mount {
		return nil
	}
	return data
}

// Guessed reports whether a provisioner has yet to choose the new place.
func (v *Volume) Guessed() bool { return v.Provisions() && v.NewVolume == "" }

// Refusal is a problem of the claim. The format continues "claim NAME".
func (v *Volume) Refusal(reason problem.Reason, format string, args ...any) *problem.Problem {
	args = append([]any{v.Claim}, args...)
	return problem.New(reason, problem.Claim(v.PVC.Namespace, v.Claim), "claim %s "+format, args...)
}

// requested is the size that the claim asks for now.
func (v *Volume) requested() *resource.Quantity { return v.PVC.Spec.Resources.Requests.Storage() }

// ChangesClaim reports whether the claim is to have another class, size or access mode.
func (v *Volume) ChangesClaim() bool {
	return v.StorageClass != v.PV.Spec.StorageClassName ||
		!v.Size.Equal(*v.requested()) ||
		!slices.Equal(v.AccessModes, v.PVC.Spec.AccessModes)
}

func provisionerOf(pv *corev1.PersistentVolume) string {
	return pv.Annotations[volumehelpers.AnnDynamicallyProvisioned]
}

func provisions(class *storagev1.StorageClass) bool {
	return class != nil && class.Provisioner != volumehelpers.NotSupportedProvisioner
}

func madeBy(class *storagev1.StorageClass, pv *corev1.PersistentVolume) bool {
	return provisions(class) && class.Provisioner == provisionerOf(pv)
}
