package controller

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"volume-mover/internal/api"
	"volume-mover/internal/preflight"
)

// provisionLimit is how long a provisioner may take.
const provisionLimit = 3 * time.Minute

func (m *move) preflight(ctx context.Context) (api.Step, error) {
	plan, err := preflight.Run(ctx, m.core, m.mover, m.VolumeMove)
	if refusal, ok := errors.AsType[preflight.Refusal](err); ok {
		return m.fail("%v", refusal), nil
	}
	if err != nil {
		return stay, err
	}
	if len(plan.Volumes) == 0 {
		m.Status.Phase, m.Status.Message = api.Succeeded, "already on "+m.Spec.TargetNode
		return api.StepDone, nil
	}
	m.Status.SourceNode = plan.SourceNode
	for _, v := range plan.Volumes {
		unique := fmt.Sprintf("%.5x", sha256.Sum256([]byte(string(m.UID)+v.Claim.Name)))
		// The new directory is named after the temporary claim, and should say whose it is.
		whose := strings.ReplaceAll(fmt.Sprintf("%.48s", m.Spec.Namespace+"-"+v.Claim.Name), ".", "-")
		before, err := json.Marshal(corev1.PersistentVolume{
			ObjectMeta: metav1.ObjectMeta{Name: v.Volume.Name, Labels: v.Volume.Labels, Annotations: v.Volume.Annotations}, Spec: v.Volume.Spec,
		})
		if err != nil {
			return stay, err
		}
		m.Status.Volumes = append(m.Status.Volumes, api.MovedVolume{
			Claim: v.Claim.Name, ClaimUID: v.Claim.UID, Volume: v.Volume.Name, VolumeUID: v.Volume.UID, SourcePath: v.Path,
			Helper: whose + "-" + unique, OldVolume: "mover-old-" + unique, VolumeBefore: runtime.RawExtension{Raw: before},
		})
	}
	return api.StepLock, nil
}

func (m *move) lock(ctx context.Context) (api.Step, error) {
	if err := m.holdLocks(ctx); err != nil {
		return stay, err
	}
	m.announce(ctx, corev1.EventTypeNormal, "MoveStarted", fmt.Sprintf("copying from %s to %s", m.Status.SourceNode, m.Spec.TargetNode))
	return api.StepProvision, nil
}

// holdLocks takes the locks, or checks that what they guard is still as it was.
func (m *move) holdLocks(ctx context.Context) error {
	_, err := m.everyVolume(func(v *api.MovedVolume) (bool, error) { return true, m.rebinder.Lock(ctx, m.binding(v)) })
	return err
}

// refusal is a reason to fail the move that no retry will remove.
type refusal string

func (r refusal) Error() string { return string(r) }

func (m *move) provision(ctx context.Context) (api.Step, error) {
	if err := m.holdLocks(ctx); err != nil {
		return stay, err
	}
	done, err := m.everyVolume(func(v *api.MovedVolume) (bool, error) { return m.provisionVolume(ctx, v) })
	if reason, ok := errors.AsType[refusal](err); ok {
		return m.fail("%s", reason), nil
	}
	if err != nil || !done {
		return stay, err
	}
	m.Status.Passes.Round = 1
	return api.StepCopy, nil
}

func (m *move) helperClaim(ctx context.Context, v *api.MovedVolume) (*corev1.PersistentVolumeClaim, error) {
	return found(m.core.CoreV1().PersistentVolumeClaims(api.Namespace).Get(ctx, v.Helper, metav1.GetOptions{}))
}

func (m *move) volume(ctx context.Context, name string) (*corev1.PersistentVolume, error) {
	if name == "" {
		return nil, nil
	}
	return found(m.core.CoreV1().PersistentVolumes().Get(ctx, name, metav1.GetOptions{}))
}

func (m *move) node(ctx context.Context, name string) (*corev1.Node, error) {
	return found(m.core.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{}))
}

func (m *move) provisionVolume(ctx context.Context, v *api.MovedVolume) (bool, error) {
	target, err := m.node(ctx, m.Spec.TargetNode)
	if err != nil {
		return false, err
	}
	if target == nil {
		return false, refusal("node " + m.Spec.TargetNode + " was deleted; choose another")
	}
	claim, err := m.helperClaim(ctx, v)
	switch {
	case err != nil:
		return false, err
	case claim == nil:
		return false, m.createHelperClaim(ctx, v)
	case claim.Status.Phase == corev1.ClaimBound:
	case !preflight.NodeReady(target):
		m.Status.Message = "waiting for node " + target.Name + " to be Ready"
		return false, nil
	case overdue(claim, target):
		return false, refusal(fmt.Sprintf("no volume was provisioned on %s in %s; look at the provisioner's log", target.Name, provisionLimit))
	default:
		return false, nil
	}
	v.NewVolume = claim.Spec.VolumeName
	pv, err := m.core.CoreV1().PersistentVolumes().Get(ctx, v.NewVolume, metav1.GetOptions{})
	if err != nil {
		return false, err
	}
	if err := m.setPolicy(ctx, pv, corev1.PersistentVolumeReclaimRetain); err != nil {
		return false, err
	}
	v.TargetPath = preflight.Directory(pv)
	return true, m.checkNewVolume(ctx, pv, target)
}

// overdue does not count the time for which the node was away.
func overdue(claim *corev1.PersistentVolumeClaim, node *corev1.Node) bool {
	since := claim.CreationTimestamp.Time
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady && condition.LastTransitionTime.After(since) {
			since = condition.LastTransitionTime.Time
		}
	}
	return time.Since(since) > provisionLimit
}

func (m *move) createHelperClaim(ctx context.Context, v *api.MovedVolume) error {
	source, err := m.core.CoreV1().PersistentVolumes().Get(ctx, v.Volume, metav1.GetOptions{})
	if err != nil {
		return err
	}
	_, err = m.core.CoreV1().PersistentVolumeClaims(api.Namespace).Create(ctx, &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{
			Name:        v.Helper,
			Labels:      map[string]string{api.MoveLabel: m.Name},
			Annotations: map[string]string{volumehelpers.AnnSelectedNode: m.Spec.TargetNode},
		},
		Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName: &source.Spec.StorageClassName,
			AccessModes:      source.Spec.AccessModes,
			Resources:        corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: *source.Spec.Capacity.Storage()}},
		},
	}, metav1.CreateOptions{})
	return err
}

func (m *move) checkNewVolume(ctx context.Context, pv *corev1.PersistentVolume, target *corev1.Node) error {
	source, err := m.node(ctx, m.Status.SourceNode)
	if err != nil {
		return err
	}
	dir := preflight.Directory(pv)
	if m.predates(pv) {
		return refusal(fmt.Sprintf("the temporary claim was bound to %s, which was there before and may hold data; delete or reserve the spare volumes of StorageClass %s",
			pv.Name, pv.Spec.StorageClassName))
	}
	if dir == "" || !preflight.Pinned(pv) || !preflight.Reaches(target, pv) || source != nil && preflight.Reaches(source, pv) {
		return refusal(fmt.Sprintf("StorageClass %s did not provision a directory on %s; check its provisioner's settings for that node",
			pv.Spec.StorageClassName, target.Name))
	}
	agent, err := m.mover.Agents.Get(ctx, target.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if problem := preflight.OutsideRoots(agent, dir); problem != "" {
		return refusal(problem)
	}
	return nil
}

// predates reports whether a volume cannot have been provisioned for this move.
func (m *move) predates(pv *corev1.PersistentVolume) bool {
	return pv.CreationTimestamp.Before(&m.CreationTimestamp)
}

func (m *move) setPolicy(ctx context.Context, pv *corev1.PersistentVolume, policy corev1.PersistentVolumeReclaimPolicy) error {
	if pv.Spec.PersistentVolumeReclaimPolicy == policy {
		return nil
	}
	pv.Spec.PersistentVolumeReclaimPolicy = policy
	updated, err := m.core.CoreV1().PersistentVolumes().Update(ctx, pv, metav1.UpdateOptions{})
	if err == nil {
		*pv = *updated
	}
	return err
}
