package scope

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"volume-mover/internal/api"
	"volume-mover/internal/gate"
	"volume-mover/internal/problem"
	"volume-mover/rebind"
)

// Volume is one claim of a move.
type Volume struct {
	*api.MovedVolume
	Move *Move
}

// Object names the claim.
func (v Volume) Object() problem.Object { return problem.Claim(v.Move.Spec.Namespace, v.Claim) }

// Fences reports whether a cutover takes the claim's volume from it.
func (v Volume) Fences() bool { return v.Held() && !v.Move.StopsNothing() }

// OldPlace is where the source's node has the data, if that is a path of the host.
func (v Volume) OldPlace() gate.Place {
	return gate.Place{Node: v.Move.Status.SourceNode, Dir: v.SourcePath, Form: v.Form(), Shared: v.SourceShared}
}

// NewPlace is the same for the target.
func (v Volume) NewPlace() gate.Place {
	return gate.Place{Node: v.Move.Spec.TargetNode, Dir: v.TargetPath, Form: v.Form(), Shared: v.TargetShared}
}

// Binding is the claim and the volume that the move began with.
func (v Volume) Binding() rebind.Binding {
	return rebind.Binding{
		Namespace: v.Move.Spec.Namespace, Claim: v.Claim, ClaimUID: v.ClaimUID, Volume: v.Volume,
		VolumeUID: v.VolumeUID,
	}
}

// Rebound is the binding as it is after the rebind.
func (v Volume) Rebound() rebind.Binding {
	if v.NewClaimUID == "" {
		return v.Binding()
	}
	return rebind.Binding{
		Namespace: v.Move.Spec.Namespace, Claim: v.Claim, ClaimUID: v.NewClaimUID, Volume: v.NewVolume,
	}
}

// Explain turns the errors by which rebind tells of other people's changes into problems.
func (v Volume) Explain(err error) error {
	switch {
	case errors.Is(err, rebind.ErrLocked):
		return problem.New(problem.AlreadyMoving, v.Object(), "%v", err).
			WithRemedy("wait for that move to end, or cancel it")
	case errors.Is(err, rebind.ErrClaimGone):
		return problem.New(problem.ClaimGone, v.Object(), "%v", err)
	case errors.Is(err, rebind.ErrVolumeChanged):
		return problem.New(problem.VolumeChanged, v.Object(), "%v", err)
	case errors.Is(err, rebind.ErrNameTaken):
		return problem.New(problem.ClaimExists, v.Object(), "%v", err).WithRemedy("move again, with --replace")
	case errors.Is(err, rebind.ErrFenceLifted):
		return problem.New(problem.FenceLifted, v.Object(), "%v", err)
	}
	return err
}

// Snapshot is what it takes to make a volume again.
func Snapshot(pv *corev1.PersistentVolume) (*runtime.RawExtension, error) {
	raw, err := json.Marshal(corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: pv.Name, Labels: pv.Labels, Annotations: pv.Annotations}, Spec: pv.Spec,
	})
	return &runtime.RawExtension{Raw: raw}, err
}

// Recall reads an object back from the journal.
func Recall[T corev1.PersistentVolume | corev1.PersistentVolumeClaim](saved *runtime.RawExtension) (*T, error) {
	if saved == nil {
		return nil, errors.New("the move's status has lost an object that it needs")
	}
	object := new(T)
	return object, json.Unmarshal(saved.Raw, object)
}

// Before is the claim's volume as the move found it.
func (v Volume) Before() (*corev1.PersistentVolume, error) {
	return Recall[corev1.PersistentVolume](&v.VolumeBefore)
}

// Transfer reads the order by which the claim is copied, and journals the pins that the agents have reported in it.
// The journal is what counts, since anyone may delete the order.
func (v Volume) Transfer(ctx context.Context) (*api.Transfer, error) {
	t, err := v.Move.API.Transfer(ctx, v.TempName)
	if t != nil {
		v.SourcePin = cmp.Or(v.SourcePin, t.Status.Source.Pin, t.Spec.Source.Pin)
		v.CopyPin = cmp.Or(v.CopyPin, t.Status.Destination.Pin)
	}
	return t, err
}

// EraseOrder names the Transfer by which an agent is told to delete one of the claim's directories.
func (v Volume) EraseOrder(side api.Side) string { return v.TempName + "-erase-" + string(side) }

// Comparison names the Transfer by which the claim's two copies are compared.
func (v Volume) Comparison() string { return v.TempName + "-compare" }

// Written reports whether an agent is known to have begun to write to the new volume.
func (v Volume) Written() bool {
	return !v.Move.Sends() && !v.CopyErased && (v.CopyPin != "" || v.Result != nil)
}

// PinOfCopy identifies the new directory, if that is known.
func (v Volume) PinOfCopy() string { return cmp.Or(v.CopyPin, v.TargetPin) }

// ChangeTransfer writes a change to an order, if it is one.
func (m *Move) ChangeTransfer(ctx context.Context, t *api.Transfer, change func(*api.TransferSpec)) error {
	before := t.Spec.DeepCopy()
	change(&t.Spec)
	if equality.Semantic.DeepEqual(*before, t.Spec) {
		return nil
	}
	return m.API.Update(ctx, t)
}
