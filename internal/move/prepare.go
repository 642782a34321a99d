package move

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"volume-mover/internal/api"
	"volume-mover/internal/move/destination"
	"volume-mover/internal/move/pace"
	"volume-mover/internal/move/scope"
	"volume-mover/internal/preflight"
	"volume-mover/internal/problem"
	"volume-mover/rebind"
)

// plan runs preflight, and opens the journal of each claim.
func (m *move) plan(ctx context.Context) error {
	plan, err := preflight.Run(ctx, m.live, m.VolumeMove)
	if err != nil {
		return err
	}
	if len(plan.Volumes) == 0 {
		m.setProblems(nil)
		m.Status.Phase = api.Succeeded
		m.Status.Message = "already on " + m.Spec.TargetNode
		return skipTo(api.StepDone)
	}
	r := m.rehearsalOf(plan)
	if err := r.AskAPIServer(ctx); err != nil {
		return err
	}
	if len(r.Problems) > 0 {
		return r.Problems
	}
	journals := make([]api.MovedVolume, len(plan.Volumes))
	for i := range plan.Volumes {
		if journals[i], err = openJournal(m.VolumeMove, &plan.Volumes[i]); err != nil {
			return err
		}
	}
	m.Status.Volumes = journals
	m.Status.SourceNode = plan.Source.Node
	m.warn(slices.Concat(plan.Warnings, r.Warnings))
	m.Status.HostPaths = plan.HostPaths
	return nil
}

func openJournal(m *api.VolumeMove, planned *preflight.Volume) (api.MovedVolume, error) {
	unique := fmt.Sprintf("%.5x", sha256.Sum256([]byte(string(m.UID)+planned.Claim)))
	// The new directory is named after the temporary claim, and should say whose it is.
	whose := strings.ReplaceAll(fmt.Sprintf("%.48s", m.Spec.Namespace+"-"+planned.Claim), ".", "-")
	v := api.MovedVolume{
		VolumePlan: planned.VolumePlan, ClaimUID: planned.PVC.UID, VolumeUID: planned.PV.UID,
		TempName: whose + "-" + unique, OldVolume: "mover-old-" + unique,
	}
	if v.Recreates() || !v.Arrives() {
		v.OldVolume = v.Volume
	}
	if v.Origin == api.OriginAgent {
		v.NewVolume = v.TempName
	}
	before, err := scope.Snapshot(planned.PV)
	if err != nil {
		return v, err
	}
	v.VolumeBefore = *before
	if !v.Held() {
		if v.NewClaim, err = claimToJournal(rebind.Successor(planned.PVC)); err != nil {
			return v, err
		}
	}
	if planned.Borrowed != nil {
		v.NewVolumeBefore, err = scope.Snapshot(planned.Borrowed)
	}
	return v, err
}

// lock takes the volumes, and waits for the move's turn at the target's provisioner.
func (m *move) lock(ctx context.Context) error {
	if err := m.checkGround(ctx); err != nil {
		return err
	}
	others, err := m.allMoves(ctx)
	if err != nil {
		return err
	}
	if queued := pace.QueuedToProvision(m.VolumeMove, others, time.Now()); queued != nil {
		return queued.Wait()
	}
	return m.startPull(ctx)
}

// allMoves must not be changed.
func (m *move) allMoves(ctx context.Context) ([]api.VolumeMove, error) {
	var moves api.VolumeMoveList
	err := m.cached.List(ctx, &moves, client.UnsafeDisableDeepCopy)
	return moves.Items, err
}

// waitFor is nil if there is no problem.
func waitFor(p *problem.Problem) error {
	if p == nil {
		return nil
	}
	return p.Wait()
}

// provision gets each claim its new volume.
func (m *move) provision(ctx context.Context) error {
	if err := m.checkGround(ctx); err != nil {
		return err
	}
	return m.Each(ctx, func(ctx context.Context, v scope.Volume) error { return destination.Of(v).Acquire(ctx) })
}

// checkGround takes the locks, or checks that what they guard is still as it was, and that the nodes are there.
func (m *move) checkGround(ctx context.Context) error {
	if err := m.Each(ctx, holdLock); err != nil {
		return err
	}
	return m.checkNodes(ctx, m.way.nodes())
}

func holdLock(ctx context.Context, v scope.Volume) error {
	if !v.Held() {
		return nil
	}
	pv, err := v.Move.API.Volume(ctx, v.Volume)
	if err != nil {
		return err
	}
	claim, err := v.Move.API.Claim(ctx, v.Move.Spec.Namespace, v.Claim)
	if err != nil || v.Move.Rebinder().Locked(v.Binding(), pv, claim) {
		return err
	}
	return v.Move.Rebinder().Lock(ctx, v.Binding())
}

func (m *move) checkNodes(ctx context.Context, names []string) error {
	return missingNode(m.VolumeMove, names, func(name string) (bool, error) {
		node, err := m.API.Node(ctx, name)
		if node == nil && err == nil { // a cache may only be late
			node, err = m.live.Node(ctx, name)
		}
		return node != nil, err
	})
}

func missingNode(m *api.VolumeMove, names []string, exists func(string) (bool, error)) error {
	for _, name := range names {
		found, err := exists(name)
		switch {
		case err != nil:
			return err
		case !found && name == m.Status.SourceNode:
			return problem.New(problem.SourceNodeDeleted, problem.Node(name), "node %s was deleted", name)
		case !found:
			return problem.New(problem.TargetNodeDeleted, problem.Node(name), "node %s was deleted", name)
		}
	}
	return nil
}
