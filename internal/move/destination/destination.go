// Package destination is where a claim's new volume comes from. Each kind is a file.
package destination

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/gate"
	"volume-mover/internal/move/destroy"
	"volume-mover/internal/move/route"
	"volume-mover/internal/move/scope"
	"volume-mover/internal/problem"
	"volume-mover/internal/text"
)

// Destination is the new volume of one claim. Each method is safe to repeat, and may return a [problem.Wait].
type Destination interface {
	// Acquire gets the volume: on Retain, and reserved for the temporary claim.
	Acquire(context.Context) error
	// Open is called before the first write to it. It returns how its agent is to treat the directory.
	Open(context.Context) (api.Endpoint, error)
	// Policy is the reclaim policy that it came with, or "" for that of the old volume.
	Policy() (corev1.PersistentVolumeReclaimPolicy, error)
	// Bound is called once the claim has it.
	Bound(context.Context) error
	// Keep leaves a copy that may hold data which is nowhere else, and
	// reports whether it is the move's to delete later.
	Keep(context.Context) (bool, error)
	// Discard undoes Acquire, and deletes the copy. It returns the gate's problems if that has to stay.
	Discard(context.Context, Copy) error
}

// Of returns the destination that a claim's plan has chosen.
func Of(v scope.Volume) Destination {
	switch v.Origin {
	case api.OriginAgent:
		return directory{common{v}}
	case api.OriginReadyMade:
		return readyMade{common{v}}
	case api.OriginOldCopy:
		return oldCopy{common{v}}
	case api.OriginPartner:
		return partner{}
	}
	return provisioned{common{v}}
}

// Copy is what is known of a new volume that is given up.
type Copy struct {
	// Volume is nil if there is none.
	Volume *corev1.PersistentVolume
	// Target is nil if the node is gone.
	Target *corev1.Node
	// Request is what the gate is asked before it is deleted.
	Request gate.Request
}

// common has what most kinds do alike.
type common struct{ scope.Volume }

func (common) Bound(context.Context) error { return nil }

func (c common) Keep(ctx context.Context) (bool, error) { return true, DropTemporary(ctx, c.Volume) }

// ownPolicy is that of the new volume as it was journalled.
func (c common) ownPolicy() (corev1.PersistentVolumeReclaimPolicy, error) {
	pv, err := scope.Recall[corev1.PersistentVolume](c.NewVolumeBefore)
	if err != nil {
		return "", err
	}
	return pv.Spec.PersistentVolumeReclaimPolicy, nil
}

// bindIfRecreated binds the temporary claim where rebind needs one to take the volume from.
func (c common) bindIfRecreated(ctx context.Context) error {
	if !c.MakesClaim() {
		return nil
	}
	pending := c.Move.ClaimVolume(ctx, c.TempName, c.NewVolume)
	if !problem.IsWait(pending) {
		return pending
	}
	return c.awaitClaim(ctx, pending)
}

// awaitClaim returns the wait for the temporary claim, unless that has lasted too long.
func (c common) awaitClaim(ctx context.Context, wait error) error {
	m := c.Move
	claim, err := m.API.Claim(ctx, api.Namespace, c.TempName)
	if err != nil {
		return err
	}
	target, err := m.Node(ctx, m.Spec.TargetNode)
	if err != nil {
		return err
	}
	limit := m.Spec.ProvisionTimeout.Duration
	switch {
	case !facts.NodeReady(target):
		return scope.NodeAway(target.Name)
	case claim != nil && scope.Overdue(claim, target, limit, time.Now()):
		return problem.New(problem.ProvisionTimedOut, problem.Claim(api.Namespace, claim.Name),
			"no volume was provisioned on %s in %s%s", target.Name, text.Duration(limit),
			m.Evidence(ctx, api.Namespace, claim.Name)).
			WithRemedy("look at the provisioner's log, or raise --provision-timeout")
	}
	return wait
}

// DropTemporary deletes the temporary claim and its mount pod, and waits until they are gone.
func DropTemporary(ctx context.Context, v scope.Volume) error {
	if err := route.Target(v).Release(ctx); err != nil {
		return err
	}
	return v.Move.DeleteClaim(ctx, v.TempName)
}

// erase has the agent delete what it wrote. A directory that was there before stays.
func (c common) erase(ctx context.Context, given Copy, keepDirectory bool) error {
	if !c.Written() || given.Target == nil || c.PinOfCopy() == "" {
		return nil
	}
	if c.Block && given.Volume == nil { // a device that is no volume's may be anybody's by now
		return nil
	}
	way := route.Target(c.Volume)
	dir, err := way.Alone(ctx)
	if err != nil {
		return err
	}
	return destroy.Directory(ctx, c.Volume, given.Request, api.Destination, api.Endpoint{
		Node: given.Target.Name, Path: dir, Mounted: way.Mounted(), Pin: c.PinOfCopy(), KeepDirectory: keepDirectory,
		Block: c.Block,
	})
}
