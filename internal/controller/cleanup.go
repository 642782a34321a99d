package controller

import (
	"context"
	"errors"
	"fmt"
	"path"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"volume-mover/internal/api"
	"volume-mover/internal/preflight"
	"volume-mover/rebind"
)

// keepOld is where a move that has succeeded stays, until a cleanup is asked for.
// A request that was refused is spent: it must not go ahead some other day.
func (m *move) keepOld(context.Context) (api.Step, error) {
	if !wantsCleanup(m.VolumeMove) {
		return stay, nil
	}
	m.setCondition(api.ConditionCleanedUp, false, "DeletingCopy", "")
	return api.StepDeleteOld, nil
}

func wantsCleanup(m *api.VolumeMove) bool {
	c := meta.FindStatusCondition(m.Status.Conditions, api.ConditionCleanedUp)
	return m.Spec.Cleanup && (c == nil || c.Reason != api.ReasonRefused || c.ObservedGeneration != m.Generation)
}

// checkUnused refuses unless the old copy is a spare that nothing else uses.
func (m *move) checkUnused(ctx context.Context, v *api.MovedVolume, source *corev1.Node) error {
	claim, err := found(m.core.CoreV1().PersistentVolumeClaims(m.Spec.Namespace).Get(ctx, v.Claim, metav1.GetOptions{}))
	if err != nil {
		return err
	}
	if claim == nil || claim.UID != v.ClaimUID || claim.Status.Phase != corev1.ClaimBound {
		return refusal(fmt.Sprintf("claim %s is gone or not Bound, so volume %s may be the last copy; if it is not needed, delete it and %q on %s by hand",
			v.Claim, v.OldVolume, v.SourcePath, m.Status.SourceNode))
	}
	target, err := m.node(ctx, m.Spec.TargetNode)
	if err != nil {
		return err
	}
	if live, err := m.volume(ctx, v.Volume); err != nil {
		return err
	} else if live == nil || target == nil && preflight.Directory(live) == v.TargetPath {
		return refusal(fmt.Sprintf("the new copy of claim %s is gone, so volume %s may be the last; keep it", v.Claim, v.OldVolume))
	}
	if source == nil {
		return nil
	}
	if !preflight.NodeReady(source) {
		return refusal("node " + source.Name + " is not Ready; bring it back, or delete the Node if it is gone for good")
	}
	user, err := m.findUser(ctx, v, source)
	if err == nil && user != "" {
		return refusal(fmt.Sprintf("%s uses %q on %s; remove that first", user, v.SourcePath, source.Name))
	}
	return err
}

// findUser names another object that uses the old directory, or returns "".
func (m *move) findUser(ctx context.Context, v *api.MovedVolume, source *corev1.Node) (string, error) {
	overlaps := func(dir string) bool {
		return dir != "" && (preflight.Within(v.SourcePath, dir) || preflight.Within(dir, v.SourcePath))
	}
	volumes, err := m.core.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	for _, pv := range volumes.Items {
		parked := pv.Name == v.OldVolume && pv.Spec.ClaimRef != nil && pv.Spec.ClaimRef.Namespace == api.Namespace
		if !parked && overlaps(preflight.Directory(&pv)) && preflight.Reaches(source, &pv) {
			return "volume " + pv.Name, nil
		}
	}
	transfers, err := m.mover.Transfers.List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	for _, t := range transfers.Items {
		for _, end := range []api.Endpoint{t.Spec.Source, t.Spec.Destination} {
			if !t.Spec.Closed && end.Node == source.Name && overlaps(end.Path) {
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

// deleteOld is the only step that deletes source data. It checks again before each part.
func (m *move) deleteOld(ctx context.Context) (api.Step, error) {
	if !m.Spec.Cleanup {
		return m.stopDeleting(ctx, "OldCopyKept", "")
	}
	source, err := m.node(ctx, m.Status.SourceNode)
	if err != nil {
		return stay, err
	}
	done, err := m.everyVolume(func(v *api.MovedVolume) (bool, error) { return true, m.checkUnused(ctx, v, source) })
	if done {
		done, err = m.everyVolume(func(v *api.MovedVolume) (bool, error) { return m.deleteOldVolume(ctx, v, source) })
	}
	if _, refused := errors.AsType[refusal](err); refused || errors.Is(err, rebind.ErrVolumeChanged) {
		return m.stopDeleting(ctx, api.ReasonRefused, err.Error())
	}
	if !done {
		return stay, err
	}
	note := ""
	if source == nil {
		note = "node " + m.Status.SourceNode + " is gone, so the old copy could not be deleted from its disk"
	}
	m.setCondition(api.ConditionCleanedUp, true, "Done", note)
	return api.StepDone, nil
}

func (m *move) deleteOldVolume(ctx context.Context, v *api.MovedVolume, source *corev1.Node) (bool, error) {
	remove := m.rebinder.Reclaim
	if source == nil {
		remove = m.forgetVolume
	}
	if gone, err := remove(ctx, v.OldVolume); !gone {
		return false, err
	}
	t, err := m.transfer(ctx, v)
	if err != nil {
		return false, err
	}
	return m.retireTransfer(ctx, t, api.Source, source != nil)
}

// stopDeleting takes back the agents' orders to erase.
func (m *move) stopDeleting(ctx context.Context, reason, message string) (api.Step, error) {
	_, err := m.everyVolume(func(v *api.MovedVolume) (bool, error) {
		t, err := m.transfer(ctx, v)
		if t != nil {
			_, err = m.changeTransfer(ctx, t, func(spec *api.TransferSpec) { spec.Erase = "" })
		}
		return true, err
	})
	if err != nil {
		return stay, err
	}
	m.setCondition(api.ConditionCleanedUp, false, reason, message)
	return api.StepKeepOld, nil
}
