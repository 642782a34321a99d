package move

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"volume-mover/internal/move/destination"
	"volume-mover/internal/move/route"
	"volume-mover/internal/move/scope"
	"volume-mover/internal/preflight/volumes"
	"volume-mover/internal/problem"
	"volume-mover/rebind"
)

// creating gives the copy to a receiver's claim that has no volume, and as a rule does not exist.
type creating struct{ v scope.Volume }

func (c creating) rehearse(ctx context.Context) error {
	claim, err := scope.Recall[corev1.PersistentVolumeClaim](c.v.NewClaim)
	if err != nil || c.v.ClaimUID != "" {
		return err
	}
	return client.IgnoreAlreadyExists(c.v.Move.API.Create(ctx, claim, client.DryRunAll))
}

// prepare looks once more for a claim that has taken the name.
func (c creating) prepare(ctx context.Context) error {
	m := c.v.Move
	claim, err := m.API.Claim(ctx, m.Spec.Namespace, c.v.Claim)
	if err != nil {
		return err
	}
	if taken := volumes.NameTaken(claim, c.v.MovedVolume); taken != nil {
		return abandoned{taken}
	}
	return nil
}

func (c creating) run(ctx context.Context) (err error) {
	v, m := c.v, c.v.Move
	if v.NewClaimUID != "" {
		return nil
	}
	if err := route.Target(v).Release(ctx); err != nil {
		return err
	}
	plan := rebind.Recreate{NewVolume: v.NewVolume}
	if plan.Claim, err = scope.Recall[corev1.PersistentVolumeClaim](v.NewClaim); err != nil {
		return err
	}
	if plan.Policy, err = c.policy(); err != nil {
		return err
	}
	v.NewClaimUID, err = m.Rebinder().Create(ctx, plan)
	if v.NewClaimUID != "" || err != nil {
		return err
	}
	return problem.New(problem.AwaitingBinding, v.Object(),
		"waiting for claim %s to be bound to the copy", v.Claim).Wait()
}

// policy is Retain unless the source and the new volume agree on another. An old copy gets back what it had.
func (c creating) policy() (corev1.PersistentVolumeReclaimPolicy, error) {
	own, err := destination.Of(c.v).Policy()
	if err != nil {
		return "", err
	}
	if own == "" {
		parked, err := scope.Recall[corev1.PersistentVolume](c.v.NewVolumeBefore)
		if err != nil {
			return "", err
		}
		_, keeper := rebind.LockedBy(parked)
		return rebind.Rebinder{OwnerUID: keeper}.HeldPolicy(parked), nil
	}
	source, err := c.v.Before()
	if err != nil || source.Spec.PersistentVolumeReclaimPolicy != own {
		return corev1.PersistentVolumeReclaimRetain, err
	}
	return own, nil
}

// done first keeps any later claim from getting the volume, so that its answer holds for good.
func (c creating) done(ctx context.Context) (bool, error) {
	if c.v.NewClaimUID != "" {
		return true, nil
	}
	if err := c.undo(ctx); err != nil {
		return false, err
	}
	pv, err := c.v.Move.API.Volume(ctx, c.v.NewVolume)
	if pv == nil || err != nil {
		return false, err
	}
	if ref := pv.Spec.ClaimRef; ref != nil && problem.Claim(ref.Namespace, ref.Name) == c.v.Object() {
		c.v.NewClaimUID = ref.UID
	}
	return c.v.NewClaimUID != "", nil
}

func (creating) tidy(context.Context) error { return nil }

func (c creating) undo(ctx context.Context) error {
	if c.v.NewVolume == "" {
		return nil
	}
	if err := c.v.Move.Rebinder().Unreserve(ctx, c.v.Binding(), c.v.NewVolume); err != nil {
		return err
	}
	return c.v.Move.Rebinder().Uncreate(ctx, c.v.Binding(), c.v.NewVolume)
}
