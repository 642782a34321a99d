package destination

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/rebind"
)

// directory is made by the agent, unless it is a device, and its PersistentVolume by the move.
type directory struct{ common }

func (d directory) Acquire(ctx context.Context) error {
	pv, err := d.Move.API.Volume(ctx, d.NewVolume)
	if err != nil {
		return err
	}
	if pv == nil {
		if err := d.createVolume(ctx); err != nil {
			return err
		}
	}
	return d.bindIfRecreated(ctx)
}

func (d directory) createVolume(ctx context.Context) error {
	old, err := d.Before()
	if err != nil {
		return err
	}
	target, err := d.Move.Node(ctx, d.Move.Spec.TargetNode)
	if err != nil {
		return err
	}
	return d.Move.API.Create(ctx, volumeOfDirectory(d.MovedVolume, old, d.Move.Status.SourceNode, target))
}

func volumeOfDirectory(
	v *api.MovedVolume, old *corev1.PersistentVolume, source string, target *corev1.Node,
) *corev1.PersistentVolume {
	pv := &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: v.NewVolume},
		Spec: corev1.PersistentVolumeSpec{
			StorageClassName:              v.StorageClass,
			AccessModes:                   v.AccessModes,
			VolumeMode:                    old.Spec.VolumeMode,
			Capacity:                      corev1.ResourceList{corev1.ResourceStorage: *v.SizeFor(old)},
			NodeAffinity:                  facts.AffinityTo(target),
			ClaimRef:                      rebind.Reservation(api.Namespace, v.TempName),
			PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimRetain,
		},
	}
	if old.Spec.HostPath != nil { // the kind stays, since the kubelet applies fsGroup to one and not to the other
		pv.Spec.HostPath = &corev1.HostPathVolumeSource{Path: v.TargetPath, Type: old.Spec.HostPath.Type}
	} else {
		pv.Spec.Local = &corev1.LocalVolumeSource{Path: v.TargetPath}
	}
	if !v.MakesClaim() { // a swap lays these over the old ones, by which a provisioner may find the node
		pv.Labels = retargeted(old.Labels, source, target.Name)
		pv.Annotations = retargeted(old.Annotations, source, target.Name)
	}
	return pv
}

// retargeted has the keys whose value is the source node, with the target for a value.
func retargeted(values map[string]string, source, target string) map[string]string {
	changed := map[string]string{}
	for key, value := range values {
		if value == source {
			changed[key] = target
		}
	}
	return changed
}

func (d directory) Open(context.Context) (api.Endpoint, error) {
	return api.Endpoint{KeepDirectory: d.TargetPin != ""}, nil
}

// Policy is Retain, since no provisioner would delete it.
func (directory) Policy() (corev1.PersistentVolumeReclaimPolicy, error) {
	return corev1.PersistentVolumeReclaimRetain, nil
}

func (d directory) Discard(ctx context.Context, given Copy) error {
	if err := d.erase(ctx, given, d.TargetPin != ""); err != nil {
		return err
	}
	if err := DropTemporary(ctx, d.Volume); err != nil {
		return err
	}
	return d.Move.Forget(ctx, d.NewVolume)
}
