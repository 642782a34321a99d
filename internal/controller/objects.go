package controller

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"volume-mover/internal/api"
)

// found turns the error of an object that does not exist into a nil object.
func found[T any](object *T, err error) (*T, error) {
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return object, err
}

func exactly(object metav1.Object) metav1.DeleteOptions {
	return metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: new(object.GetUID()), ResourceVersion: new(object.GetResourceVersion())}}
}

// owned is the metadata of an object that goes when the move does.
func (m *move) owned(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name:            name,
		Labels:          map[string]string{api.MoveLabel: m.Name},
		OwnerReferences: ownedBy("VolumeMove", m),
	}
}

func ownedBy(kind string, owner metav1.Object) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: api.GroupVersion.String(), Kind: kind, Name: owner.GetName(), UID: owner.GetUID(), Controller: new(true)}}
}

func (r *reconciler) claim(ctx context.Context, namespace, name string) (*corev1.PersistentVolumeClaim, error) {
	return found(r.core.CoreV1().PersistentVolumeClaims(namespace).Get(ctx, name, metav1.GetOptions{}))
}

func (r *reconciler) volume(ctx context.Context, name string) (*corev1.PersistentVolume, error) {
	if name == "" {
		return nil, nil
	}
	return found(r.core.CoreV1().PersistentVolumes().Get(ctx, name, metav1.GetOptions{}))
}

func (r *reconciler) node(ctx context.Context, name string) (*corev1.Node, error) {
	return found(r.core.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{}))
}

func (r *reconciler) updateVolume(ctx context.Context, pv *corev1.PersistentVolume) error {
	updated, err := r.core.CoreV1().PersistentVolumes().Update(ctx, pv, metav1.UpdateOptions{})
	if err == nil {
		*pv = *updated
	}
	return err
}

func (r *reconciler) setPolicy(ctx context.Context, pv *corev1.PersistentVolume, policy corev1.PersistentVolumeReclaimPolicy) error {
	if pv.Spec.PersistentVolumeReclaimPolicy == policy {
		return nil
	}
	pv.Spec.PersistentVolumeReclaimPolicy = policy
	return r.updateVolume(ctx, pv)
}

// forgetVolume deletes a PersistentVolume but not its data, and reports whether it is gone.
func (r *reconciler) forgetVolume(ctx context.Context, name string) (bool, error) {
	pv, err := r.volume(ctx, name)
	if pv == nil || err != nil {
		return err == nil, err
	}
	if err := r.setPolicy(ctx, pv, corev1.PersistentVolumeReclaimRetain); err != nil || pv.DeletionTimestamp != nil {
		return false, err
	}
	return false, client.IgnoreNotFound(r.core.CoreV1().PersistentVolumes().Delete(ctx, name, exactly(pv)))
}

// deleteOwnClaim deletes a claim in our namespace, and reports whether it is gone.
func (r *reconciler) deleteOwnClaim(ctx context.Context, name string) (bool, error) {
	claim, err := r.claim(ctx, api.Namespace, name)
	if claim == nil || err != nil || claim.DeletionTimestamp != nil {
		return claim == nil && err == nil, err
	}
	return false, client.IgnoreNotFound(r.core.CoreV1().PersistentVolumeClaims(api.Namespace).Delete(ctx, name, exactly(claim)))
}

// evidence is the latest warning about an object in our namespace, ready to append to a message.
func (r *reconciler) evidence(ctx context.Context, name string) string {
	selector := fields.Set{"involvedObject.name": name, "type": corev1.EventTypeWarning}.String()
	events, err := r.core.CoreV1().Events(api.Namespace).List(ctx, metav1.ListOptions{FieldSelector: selector})
	if err != nil || len(events.Items) == 0 {
		return ""
	}
	return " (" + events.Items[len(events.Items)-1].Message + ")"
}
