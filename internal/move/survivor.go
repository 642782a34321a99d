package move

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/move/scope"
	"volume-mover/internal/oldcopy"
	"volume-mover/internal/problem"
)

// claimFacts reads what it takes to tell where a claim's data is now: the nodes, the moves, the claim and its volume.
func (m *move) claimFacts(ctx context.Context, v scope.Volume) (*facts.Cluster, error) {
	var nodes corev1.NodeList
	if err := m.API.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	cluster := &facts.Cluster{Nodes: nodes.Items}
	claim, err := m.API.Claim(ctx, m.Spec.Namespace, v.Claim)
	switch {
	case err != nil:
		return nil, err
	case m.Paired() || claim != nil && claim.Status.Phase == corev1.ClaimLost: // another claim may have the data
		return cluster, m.readAllClaims(ctx, cluster)
	case claim == nil:
		return cluster, nil
	}
	cluster.Claims = append(cluster.Claims, *claim)
	if claim.UID != v.BoundClaimUID() { // a later move may have recreated it
		if err := m.readMoves(ctx, cluster); err != nil {
			return nil, err
		}
	}
	pv, err := m.API.Volume(ctx, claim.Spec.VolumeName)
	if pv != nil {
		cluster.Volumes = append(cluster.Volumes, *pv)
	}
	return cluster, err
}

func (m *move) readMoves(ctx context.Context, into *facts.Cluster) error {
	var moves api.VolumeMoveList
	err := m.API.List(ctx, &moves, client.UnsafeDisableDeepCopy)
	into.Moves = moves.Items
	return err
}

// readAllClaims also reads their volumes, and the moves.
func (m *move) readAllClaims(ctx context.Context, into *facts.Cluster) error {
	var claims corev1.PersistentVolumeClaimList
	if err := m.API.List(ctx, &claims, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	var volumes corev1.PersistentVolumeList
	if err := m.API.List(ctx, &volumes, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	into.Claims = claims.Items
	into.Volumes = volumes.Items
	return m.readMoves(ctx, into)
}

// senderLacksData refuses to delete the copy that a receiver has kept, if that may be the last.
func senderLacksData(cluster *facts.Cluster, v scope.Volume) *problem.Problem {
	if !v.Written() || v.Move.MayErase() {
		return nil
	}
	there, found := v.Counterpart(cluster)
	if found && oldcopy.Doubt(cluster, oldcopy.Heir(cluster, there.Move.VolumeMove, there.MovedVolume)) == "" {
		return nil
	}
	partner := v.Move.Spec.Partner
	return problem.New(problem.LastCopy, problem.Volume(v.NewVolume),
		"claim %s/%s%s is not known to have its data, so volume %s may be the last copy",
		partner.Namespace, partner.Claim(v.Claim).There, partner.Where(), v.NewVolume).
		WithRemedy("if it is not needed, run `mover-ctl transfer cleanup %s --other-cluster-gone`", v.Move.Name)
}
