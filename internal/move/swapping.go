package move

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"volume-mover/internal/api"
	"volume-mover/internal/move/destination"
	"volume-mover/internal/move/scope"
	"volume-mover/internal/problem"
	"volume-mover/rebind"
)

// swapping replaces the PersistentVolume by one of the same name, and keeps the claim.
type swapping struct{ v scope.Volume }

func (s swapping) rehearse(ctx context.Context) error {
	cluster := s.v.Move.API
	pv := &corev1.PersistentVolume{}
	if err := cluster.Get(ctx, client.ObjectKey{Name: s.v.Volume}, pv); err != nil {
		return err
	}
	parked := &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "mover-old-", Labels: pv.Labels, Annotations: pv.Annotations},
		Spec:       pv.Spec,
	}
	if err := cluster.Create(ctx, parked, client.DryRunAll); err != nil {
		return err
	}
	return cluster.Delete(ctx, pv, client.DryRunAll)
}

func (swapping) prepare(context.Context) error { return nil }

func (s swapping) run(ctx context.Context) error {
	v, m := s.v, s.v.Move
	bound, err := m.Rebinder().Swap(ctx, v.Binding(), rebind.Swap{
		NewVolume: v.NewVolume, Node: m.Spec.TargetNode, OldVolume: v.OldVolume, OldLabels: m.Labels(),
		TakeCapacity: v.Origin == api.OriginOldCopy,
	})
	if bound || err != nil {
		return err
	}
	return awaitBinding(ctx, v, "the copy")
}

// awaitBinding is the wait of a claim for the volume of its old name, or for what keeps that name from being free.
func awaitBinding(ctx context.Context, v scope.Volume, to string) error {
	pv, err := v.Move.API.Volume(ctx, v.Volume)
	if err != nil {
		return err
	}
	if pv != nil && heldUp(pv) {
		return awaitFinalizers(problem.Volume(pv.Name), "volume", pv)
	}
	return problem.New(problem.AwaitingBinding, v.Object(),
		"waiting for claim %s to be bound to %s", v.Claim, to).Wait()
}

func (s swapping) done(ctx context.Context) (bool, error) {
	pv, err := s.v.Move.API.Volume(ctx, s.v.Volume)
	return pv != nil && s.v.Move.Rebinder().Swapped(s.v.Binding(), pv), err
}

// tidy removes the new volume, which names the directory that is now in use.
func (s swapping) tidy(ctx context.Context) error { return destination.Forget(ctx, s.v) }

// undo removes the parked copy of the volume, if the source is known by its own name after all.
func (s swapping) undo(ctx context.Context) error {
	pv, err := s.v.Move.API.Volume(ctx, s.v.Volume)
	if pv == nil || err != nil || pv.DeletionTimestamp != nil {
		return err
	}
	parked, err := s.v.Move.API.Volume(ctx, s.v.OldVolume)
	if parked == nil || err != nil || !sameStorage(pv, parked) {
		return err
	}
	return s.v.Move.Forget(ctx, s.v.OldVolume)
}

func sameStorage(a, b *corev1.PersistentVolume) bool {
	return equality.Semantic.DeepEqual(a.Spec.PersistentVolumeSource, b.Spec.PersistentVolumeSource) &&
		equality.Semantic.DeepEqual(a.Spec.NodeAffinity, b.Spec.NodeAffinity)
}
