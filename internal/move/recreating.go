package move

import (
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/move/destination"
	"volume-mover/internal/move/route"
	"volume-mover/internal/move/scope"
	"volume-mover/internal/problem"
	"volume-mover/internal/rehearsal"
	"volume-mover/rebind"
)

// recreating deletes the claim, and creates it again on the new volume.
type recreating struct{ v scope.Volume }

// successor is the claim that takes its place.
func (r recreating) successor(ctx context.Context) (*corev1.PersistentVolumeClaim, error) {
	claim := &corev1.PersistentVolumeClaim{}
	key := client.ObjectKey{Namespace: r.v.Move.Spec.Namespace, Name: r.v.Claim}
	if err := r.v.Move.API.Get(ctx, key, claim); err != nil {
		return nil, err
	}
	old, err := r.v.Before()
	if err != nil {
		return nil, err
	}
	claim = rebind.Successor(claim)
	claim.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolumeClaim"}
	r.v.Reshape(&claim.Spec, old.Spec.StorageClassName)
	return claim, nil
}

func (r recreating) rehearse(ctx context.Context) error {
	claim, err := r.successor(ctx)
	if err != nil {
		return err
	}
	claim.ManagedFields = nil
	err = r.v.Move.API.Create(ctx, claim.DeepCopy(), client.DryRunAll)
	// A quota counts the old claim too, here, and preflight has done that sum.
	if client.IgnoreAlreadyExists(err) != nil && !rehearsal.OverQuota(err) {
		return err
	}
	return r.v.Move.API.Delete(ctx, claim, client.DryRunAll)
}

func (r recreating) prepare(ctx context.Context) error {
	claim, err := r.successor(ctx)
	if err != nil {
		return err
	}
	r.v.NewClaim, err = claimToJournal(claim)
	return err
}

func claimToJournal(claim *corev1.PersistentVolumeClaim) (*runtime.RawExtension, error) {
	raw, err := json.Marshal(claim)
	return &runtime.RawExtension{Raw: raw}, err
}

func (r recreating) run(ctx context.Context) (err error) {
	v, m := r.v, r.v.Move
	if v.NewClaimUID != "" {
		return nil
	}
	// The copy is sealed, and the workload may need to be the only one that mounts it.
	if err := route.Target(v).Release(ctx); err != nil {
		return err
	}
	if err := r.clearClaim(ctx); err != nil {
		return err
	}
	plan := rebind.Recreate{NewVolume: v.NewVolume, OldLabels: m.Labels()}
	if plan.Claim, err = scope.Recall[corev1.PersistentVolumeClaim](v.NewClaim); err != nil {
		return err
	}
	if plan.Policy, err = destination.Of(v).Policy(); err != nil {
		return err
	}
	v.NewClaimUID, err = m.Rebinder().Recreate(ctx, v.Binding(), plan)
	if v.NewClaimUID != "" || err != nil {
		return err
	}
	claim, err := m.API.Claim(ctx, m.Spec.Namespace, v.Claim)
	if err != nil {
		return err
	}
	if claim != nil && heldUp(claim) {
		return awaitFinalizers(v.Object(), "claim", claim)
	}
	return problem.New(problem.AwaitingBinding, v.Object(), "waiting for claim %s to be recreated", v.Claim).Wait()
}

// clearClaim evicts the pods that would keep the old claim from being deleted:
// those that have finished, and those that got to a node and cannot start.
func (r recreating) clearClaim(ctx context.Context) error {
	v, m := r.v, r.v.Move
	pods, err := m.AllPods(ctx) // first, so that none of them can be using a new claim
	if err != nil {
		return err
	}
	claim, err := m.API.Claim(ctx, m.Spec.Namespace, v.Claim)
	if claim == nil || err != nil || claim.UID != v.ClaimUID || claim.Status.Phase != corev1.ClaimLost {
		return err
	}
	for _, pod := range scheduled(pods) {
		if !slices.Contains(facts.ClaimsOf(&pod), v.Claim) {
			continue
		}
		if err := evictPod(ctx, m, &pod); err != nil {
			return err
		}
	}
	return nil
}

func (r recreating) done(context.Context) (bool, error) { return r.v.NewClaimUID != "", nil }

func (recreating) tidy(context.Context) error { return nil }

func (r recreating) undo(ctx context.Context) error {
	if r.v.NewVolume == "" {
		return nil
	}
	return r.v.Move.Rebinder().Unreserve(ctx, r.v.Binding(), r.v.NewVolume)
}

// rivalClaim tells of a claim that another controller was first to create, with its own idea of the spec.
func rivalClaim(v *api.MovedVolume, claim *corev1.PersistentVolumeClaim) *problem.Problem {
	if claim == nil || claim.UID != v.NewClaimUID {
		return nil
	}
	class := volumehelpers.GetPersistentVolumeClaimClass(claim)
	size := claim.Spec.Resources.Requests.Storage()
	if class == v.StorageClass && size.Equal(*v.Size) {
		return nil
	}
	return problem.New(problem.ClaimRecreatedByOther, problem.Claim(claim.Namespace, claim.Name),
		"someone else recreated claim %s, which has the new volume but still asks for %s of class %q", v.Claim, size,
		class)
}
