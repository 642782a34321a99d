package lenders

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/objects"
	"volume-mover/rebind"
)

// retryPodAfter keeps a lender that fails at once from being made again and again.
const retryPodAfter = 3 * time.Second

// twin is a second volume on a device, with its claim and its pod. Any of them may be nil.
//
// The volume has no class and no provisioner, and is on Retain, so nothing ever deletes its data.
type twin struct {
	volume *corev1.PersistentVolume
	claim  *corev1.PersistentVolumeClaim
	pod    *corev1.Pod
}

func (r *reconciler) readTwin(ctx context.Context, name string) (t twin, err error) {
	if t.volume, err = r.Volume(ctx, name); err != nil {
		return t, err
	}
	if t.claim, err = r.Claim(ctx, api.Namespace, name); err != nil {
		return t, err
	}
	t.pod, err = r.OwnPod(ctx, name)
	return t, err
}

// spent reports whether it has to go before it can serve again.
func (t twin) spent() bool {
	if t.volume == nil {
		return t.claim != nil || t.pod != nil
	}
	return t.volume.DeletionTimestamp != nil || t.volume.Status.Phase == corev1.VolumeReleased ||
		t.claim != nil && t.claim.DeletionTimestamp != nil
}

func (r *reconciler) remove(ctx context.Context, t twin) (err error) {
	if t.pod != nil {
		err = r.Remove(ctx, t.pod)
	}
	if t.claim != nil {
		err = errors.Join(err, r.Remove(ctx, t.claim))
	}
	if t.volume != nil {
		err = errors.Join(err, r.Remove(ctx, t.volume))
	}
	return err
}

// advance takes the next step to a lender that runs. Each waits for the last to have
// been seen by Kubernetes, whose binder would otherwise look again only after 15 s.
func (r *reconciler) advance(ctx context.Context, c *facts.Cluster, d device, t twin) error {
	metadata := metav1.ObjectMeta{
		Namespace:       api.Namespace,
		Name:            d.name(),
		Labels:          map[string]string{api.LoanLabel: "true"},
		OwnerReferences: objects.OwnedBy("MoverAgent", facts.Find(c.Agents, d.node)),
	}
	switch {
	case t.volume == nil:
		return r.create(ctx, twinVolume(metadata, d.path, facts.Find(c.Nodes, d.node)))
	case t.claim == nil && t.volume.Status.Phase == corev1.VolumeAvailable:
		return r.create(ctx, twinClaim(metadata))
	case t.claim == nil || t.claim.Status.Phase != corev1.ClaimBound:
		return nil
	case t.pod == nil:
		agent, err := r.AgentPod(ctx, d.node)
		if agent == nil {
			return err
		}
		return r.create(ctx, &corev1.Pod{ObjectMeta: metadata, Spec: objects.Lending(agent, d.name(), d.path)})
	case facts.Finished(t.pod) && time.Since(t.pod.CreationTimestamp.Time) > retryPodAfter:
		return r.Remove(ctx, t.pod)
	}
	return nil
}

func (r *reconciler) create(ctx context.Context, object client.Object) error {
	return client.IgnoreAlreadyExists(r.Create(ctx, object))
}

// token is the size of both. The device's own does not matter, and would count against a quota.
var token = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1")}

func twinVolume(metadata metav1.ObjectMeta, path string, node *corev1.Node) *corev1.PersistentVolume {
	metadata.Namespace = ""
	metadata.Annotations = map[string]string{
		"kubernetes.io/description": "A second name for another volume's device, by which volume-mover reaches it.",
	}
	return &corev1.PersistentVolume{ObjectMeta: metadata, Spec: corev1.PersistentVolumeSpec{
		Capacity:                      token.DeepCopy(),
		AccessModes:                   []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		VolumeMode:                    new(corev1.PersistentVolumeBlock),
		PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimRetain,
		PersistentVolumeSource:        corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: path}},
		NodeAffinity:                  facts.AffinityTo(node),
		ClaimRef:                      rebind.Reservation(api.Namespace, metadata.Name),
	}}
}

func twinClaim(metadata metav1.ObjectMeta) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: metadata, Spec: corev1.PersistentVolumeClaimSpec{
		StorageClassName: new(""),
		VolumeName:       metadata.Name,
		VolumeMode:       new(corev1.PersistentVolumeBlock),
		AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:        corev1.VolumeResourceRequirements{Requests: token.DeepCopy()},
	}}
}
