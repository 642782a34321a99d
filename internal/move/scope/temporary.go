package scope

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/problem"
	"volume-mover/rebind"
)

// ClaimLike is a temporary claim that a volume like this one would satisfy.
func (m *Move) ClaimLike(name string, pv *corev1.PersistentVolume) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: api.Namespace, Name: name, Labels: m.Labels()},
		Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName:          &pv.Spec.StorageClassName,
			VolumeAttributesClassName: pv.Spec.VolumeAttributesClassName,
			AccessModes:               pv.Spec.AccessModes,
			VolumeMode:                pv.Spec.VolumeMode,
			Resources: corev1.VolumeResourceRequirements{
				Requests: corev1.ResourceList{corev1.ResourceStorage: *pv.Spec.Capacity.Storage()},
			},
		},
	}
}

// Reshape gives a claim the class, size and access modes of the plan.
func (v Volume) Reshape(spec *corev1.PersistentVolumeClaimSpec, oldClass string) {
	if v.StorageClass != oldClass {
		spec.VolumeAttributesClassName = nil // it belongs to the old driver
	}
	spec.StorageClassName = new(v.StorageClass)
	spec.AccessModes = v.AccessModes
	spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: *v.Size}
}

// ReservedFor reports whether a volume has, or waits for, the temporary claim of that name.
func ReservedFor(pv *corev1.PersistentVolume, name string) bool {
	if pv == nil || pv.Spec.ClaimRef == nil {
		return false
	}
	return pv.Spec.ClaimRef.Namespace == api.Namespace && pv.Spec.ClaimRef.Name == name
}

// ClaimVolume makes the temporary claim that a volume is reserved for, and waits until that is bound.
func (m *Move) ClaimVolume(ctx context.Context, name, volume string) error {
	claim, err := m.API.Claim(ctx, api.Namespace, name)
	if err != nil {
		return err
	}
	if claim != nil && claim.Status.Phase == corev1.ClaimBound && claim.DeletionTimestamp == nil {
		return nil
	}
	if claim == nil {
		if err := m.createClaimOf(ctx, name, volume); err != nil {
			return err
		}
	}
	return problem.New(problem.AwaitingBinding, problem.Claim(api.Namespace, name),
		"waiting for the temporary claim %s to be bound to volume %s", name, volume).Wait()
}

func (m *Move) createClaimOf(ctx context.Context, name, volume string) error {
	pv := &corev1.PersistentVolume{}
	if err := m.API.Get(ctx, client.ObjectKey{Name: volume}, pv); err != nil {
		return err
	}
	if ReservedFor(pv, name) && pv.Spec.ClaimRef.UID != "" { // released by an earlier claim of the name
		pv.Spec.ClaimRef = rebind.Reservation(api.Namespace, name)
		if err := m.API.Update(ctx, pv); err != nil {
			return err
		}
	}
	claim := m.ClaimLike(name, pv)
	claim.Spec.VolumeName = volume
	if facts.Block(pv) && facts.ParkedBy(pv, m.VolumeMove) { // it stays for an audit, after the move has ended
		claim.OwnerReferences = m.Owned(name).OwnerReferences
	}
	return m.API.Create(ctx, claim)
}

// DeleteClaim deletes a temporary claim, and waits until it is gone.
func (m *Move) DeleteClaim(ctx context.Context, name string) error {
	claim, err := m.API.Claim(ctx, api.Namespace, name)
	if claim == nil || err != nil {
		return err
	}
	if err := m.API.Remove(ctx, claim); err != nil {
		return err
	}
	return problem.New(problem.AwaitingDeletion, problem.Claim(api.Namespace, name),
		"waiting for the temporary claim %s to go", name).Wait()
}

// Retain keeps Kubernetes from deleting a volume's data.
func (m *Move) Retain(ctx context.Context, pv *corev1.PersistentVolume) error {
	if pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRetain {
		return nil
	}
	pv.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain
	return m.API.Update(ctx, pv)
}

// Forget deletes a PersistentVolume but not its data, and waits until it is gone.
func (m *Move) Forget(ctx context.Context, name string) error {
	pv, err := m.API.Volume(ctx, name)
	if pv == nil || err != nil {
		return err
	}
	if err := m.Retain(ctx, pv); err != nil {
		return err
	}
	if err := m.API.Remove(ctx, pv); err != nil {
		return err
	}
	return problem.New(problem.AwaitingDeletion, problem.Volume(name), "waiting for volume %s to go", name).Wait()
}

// Taken reports whether a volume has, or waits for, a claim that is not one of our temporary ones.
func (m *Move) Taken(ctx context.Context, pv *corev1.PersistentVolume) (bool, error) {
	ref := pv.Spec.ClaimRef
	if ref == nil || ref.Namespace == api.Namespace {
		return false, nil
	}
	claim, err := m.API.Claim(ctx, ref.Namespace, ref.Name)
	return ref.UID == "" || claim != nil && claim.UID == ref.UID, err
}
