package controller

import (
	"context"
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	"volume-mover/internal/api"
	"volume-mover/internal/preflight"
)

// checkSpare refuses unless the old copy is a spare that nothing else uses.
func (m *move) checkSpare(ctx context.Context, v *api.MovedVolume, source *corev1.Node) error {
	if v.ReusedBy != "" {
		return nil
	}
	if err := m.checkLiveCopy(ctx, v); err != nil || source == nil {
		return err
	}
	if !preflight.NodeReady(source) && (v.SourcePath != "" || !v.SourceShared) {
		return refusal("node " + source.Name + " is not Ready; bring it back, or delete the Node if it is gone for good")
	}
	user, err := m.findUser(ctx, v, source)
	if err == nil && user != "" {
		return refusal(fmt.Sprintf("%s uses %s on %s; remove that first", user, v.Source(), source.Name))
	}
	return err
}

func (m *move) checkLiveCopy(ctx context.Context, v *api.MovedVolume) error {
	claim, err := m.claim(ctx, m.Spec.Namespace, v.Claim)
	if err != nil {
		return err
	}
	heirs, err := m.heirs(ctx, m.rebound(v).ClaimUID)
	if err != nil {
		return err
	}
	if claim == nil || !slices.Contains(heirs, claim.UID) || claim.Status.Phase != corev1.ClaimBound {
		return refusal(fmt.Sprintf("claim %s is gone or not Bound, so volume %s may be the last copy; if it is not needed, delete it and %s on %s by hand",
			v.Claim, v.OldVolume, v.Source(), m.Status.SourceNode))
	}
	nodes, err := m.core.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	live, err := m.volume(ctx, claim.Spec.VolumeName)
	if err == nil && (live == nil || live.Name == v.OldVolume || len(preflight.NodesOf(nodes.Items, live)) == 0) {
		return refusal(fmt.Sprintf("the new copy of claim %s is gone, so volume %s may be the last; keep it", v.Claim, v.OldVolume))
	}
	return err
}

// heirs is a claim's UID, and those of the claims that later moves have made of it.
func (m *move) heirs(ctx context.Context, uid types.UID) ([]types.UID, error) {
	moves, err := m.mover.Moves.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	next := map[types.UID]types.UID{}
	for _, later := range moves.Items {
		for _, v := range later.Status.Volumes {
			if v.NewClaimUID != "" {
				next[v.ClaimUID] = v.NewClaimUID
			}
		}
	}
	var heirs []types.UID
	for ; uid != "" && !slices.Contains(heirs, uid); uid = next[uid] {
		heirs = append(heirs, uid)
	}
	return heirs, nil
}

// findUser names another object that uses the old copy, or returns "".
func (m *move) findUser(ctx context.Context, v *api.MovedVolume, source *corev1.Node) (string, error) {
	old, err := recall[corev1.PersistentVolume](&v.VolumeBefore)
	if err != nil {
		return "", err
	}
	volumes, err := m.core.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	for _, pv := range volumes.Items {
		same := preflight.Overlap(v.SourcePath, preflight.Directory(&pv)) && preflight.Reaches(source, &pv) ||
			old.Spec.CSI != nil && pv.Spec.CSI != nil && old.Spec.CSI.Driver == pv.Spec.CSI.Driver && old.Spec.CSI.VolumeHandle == pv.Spec.CSI.VolumeHandle
		if same && (pv.Name != v.OldVolume || !m.rebinder.Keeps(&pv)) {
			return "volume " + pv.Name, nil
		}
	}
	if v.SourcePath == "" {
		return "", nil
	}
	transfers, err := m.mover.Transfers.List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	for _, t := range transfers.Items {
		for _, end := range []api.Endpoint{t.Spec.Source, t.Spec.Destination} {
			if !t.Spec.Closed && !t.Finished() && end.Node == source.Name && preflight.Overlap(v.SourcePath, end.Path) {
				return "transfer " + t.Name, nil
			}
		}
	}
	pods, err := m.core.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", source.Name).String()})
	if err != nil {
		return "", err
	}
	for _, pod := range pods.Items {
		for _, volume := range pod.Spec.Volumes {
			// A pod that mounts a parent, as agents and monitors do, is no user of this directory.
			if volume.HostPath != nil && !preflight.Finished(&pod) && preflight.Within(v.SourcePath, path.Clean(volume.HostPath.Path)) {
				return "pod " + pod.Namespace + "/" + pod.Name, nil
			}
		}
	}
	return "", nil
}
