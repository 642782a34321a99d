// Package destroy has the only writes by which a move deletes data, or lets Kubernetes delete it.
// Each passes the gate first.
package destroy

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"volume-mover/internal/api"
	"volume-mover/internal/gate"
	"volume-mover/internal/move/scope"
	"volume-mover/internal/objects"
	"volume-mover/internal/problem"
	"volume-mover/internal/text"
	"volume-mover/rebind"
)

// Directory has an agent delete a directory, and waits until it is gone.
func Directory(ctx context.Context, v scope.Volume, request gate.Request, side api.Side, dir api.Endpoint) error {
	request.Act = gate.Erase
	pass := func() error { return v.Pass(ctx, request) }
	return gate.OrderErase(ctx, v.Move.API, v.Move.Owned(v.EraseOrder(side)), dir, pass)
}

// Withdraw takes back a move's orders to erase.
func Withdraw(ctx context.Context, m *scope.Move) error {
	return deleteTransfers(ctx, m, func(t *api.Transfer) bool { return t.Spec.Erase != "" })
}

// ForgetTransfers deletes a move's orders about directories, and with them the agents' checkpoints, but no data.
func ForgetTransfers(ctx context.Context, m *scope.Move) error {
	return deleteTransfers(ctx, m, func(t *api.Transfer) bool { return t.Spec.Letter == nil })
}

func deleteTransfers(ctx context.Context, m *scope.Move, matches func(*api.Transfer) bool) error {
	var orders api.TransferList
	if err := m.API.List(ctx, &orders, client.MatchingLabels(m.Labels())); err != nil {
		return err
	}
	for i := range orders.Items {
		if order := &orders.Items[i]; matches(order) {
			if err := m.API.Delete(ctx, order); client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	return nil
}

// Volume hands a volume that no claim has to its provisioner, and waits until that has deleted it.
// The write fails if the volume has changed since the caller read it.
func Volume(ctx context.Context, v scope.Volume, request gate.Request, pv *corev1.PersistentVolume) error {
	if pv == nil {
		return nil
	}
	if !HandedOver(v, pv) {
		request.Act = gate.Reclaim
		if err := v.Pass(ctx, request); err != nil {
			return err
		}
	}
	if !HandedOver(v, pv) || !objects.IsDated(pv) {
		if err := handOver(ctx, v, pv); err != nil {
			return err
		}
	}
	if limit := v.Move.Spec.ProvisionTimeout.Duration; objects.OlderThan(pv, limit) {
		return problem.New(problem.EraseFailed, problem.Volume(pv.Name),
			"the provisioner has not deleted volume %s in %s%s", pv.Name, text.Duration(limit),
			v.Move.Evidence(ctx, metav1.NamespaceDefault, pv.Name)).
			WithRemedy("see its log; it may still do so").Wait()
	}
	return problem.New(problem.AwaitingProvisioner, problem.Volume(pv.Name),
		"waiting for the provisioner to delete volume %s", pv.Name).Wait()
}

func handOver(ctx context.Context, v scope.Volume, pv *corev1.PersistentVolume) error {
	if pv.Spec.ClaimRef == nil {
		pv.Spec.ClaimRef = rebind.Reservation(api.Namespace, v.TempName)
	}
	pv.Spec.ClaimRef.UID = v.Move.UID // a UID that no claim has makes the volume Released
	pv.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimDelete
	pv.ObjectMeta = objects.Dated(pv.ObjectMeta)
	return v.Move.API.Update(ctx, pv)
}

// HandedOver reports whether [Volume] has given a volume to its provisioner.
func HandedOver(v scope.Volume, pv *corev1.PersistentVolume) bool {
	return pv.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete &&
		pv.Spec.ClaimRef != nil && pv.Spec.ClaimRef.UID == v.Move.UID
}

// Unlock gives a volume up. It gets the policy Delete back only if nothing else has its data there,
// and otherwise stays on Retain, with a warning.
func Unlock(ctx context.Context, v scope.Volume, binding rebind.Binding, node string, shared bool) error {
	pv, err := v.Move.API.Volume(ctx, binding.Volume)
	if pv == nil || err != nil {
		return err
	}
	rebinder := v.Move.Rebinder()
	if rebinder.HeldPolicy(pv) != corev1.PersistentVolumeReclaimDelete {
		return rebinder.Unlock(ctx, binding)
	}
	own := []problem.Object{problem.Volume(pv.Name)}
	err = v.Pass(ctx, gate.Request{Act: gate.RestorePolicy, Place: gate.PlaceOf(pv, node, shared), Own: own})
	if err == nil {
		return rebinder.Unlock(ctx, binding)
	}
	users := problem.In(err)
	if len(users) == 0 {
		return err
	}
	warning := "volume " + pv.Name + " stays on Retain, since " + users[0].Detail
	if warnings := &v.Move.Status.Warnings; !slices.Contains(*warnings, warning) {
		*warnings = append(*warnings, warning)
	}
	return rebinder.UnlockRetained(ctx, binding)
}
