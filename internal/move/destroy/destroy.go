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
	"volume-mover/transfer"
)

// Directory has an agent delete a directory, and waits until it is gone. The order is a Transfer that
// copies nothing. Until the agent is done, the gate is passed again at each call.
func Directory(ctx context.Context, v scope.Volume, request gate.Request, side api.Side, dir api.Endpoint) error {
	name := v.EraseOrder(side)
	order, err := v.Move.API.Transfer(ctx, name)
	if err != nil || order != nil && order.Status.Source.Erased {
		return err
	}
	if order != nil && !order.Status.Source.Released && objects.OlderThan(order, objects.FreshFor) {
		// Its agent is away, and would come back to an order that rests on old answers.
		if err := v.Move.API.Remove(ctx, order); err != nil {
			return err
		}
		return problem.New(problem.AwaitingAgent, problem.Agent(dir.Node),
			"waiting for the agent on %s to come back", dir.Node).Wait()
	}
	request.Act = gate.Erase
	if err := v.Pass(ctx, request); err != nil {
		return err
	}
	if order == nil {
		spec := api.TransferSpec{Source: dir, Round: 1, Closed: true, Erase: api.Source}
		order = &api.Transfer{ObjectMeta: objects.Dated(v.Move.Owned(name)), Spec: spec}
		err = v.Move.API.Create(ctx, order)
	} else {
		err = v.Move.ChangeTransfer(ctx, order, func(spec *api.TransferSpec) { spec.Source.Path = dir.Path })
	}
	if err != nil {
		return err
	}
	switch report := order.Status.Source; {
	case report.Message == "":
	case report.Reason == transfer.ReasonOverlap || report.Reason == transfer.ReasonStalled: // these pass by themselves
		return problem.New(problem.Erasing, problem.Node(dir.Node), "%s", report.Message).Wait()
	default:
		return problem.New(problem.EraseFailed, problem.Node(dir.Node), "%s", report.Message).Wait()
	}
	return problem.New(problem.Erasing, problem.Node(dir.Node),
		"waiting for the agent on %s to delete %q", dir.Node, dir.Path).Wait()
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
