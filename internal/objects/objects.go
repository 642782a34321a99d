// Package objects has the reads and writes that moves and drains have in common.
// Each write has a precondition, and none destroys data.
package objects

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"volume-mover/internal/api"
)

// Client reads single objects as nil if they do not exist.
type Client struct{ client.Client }

func get[T any, P interface {
	*T
	client.Object
}](ctx context.Context, reader client.Reader, namespace, name string) (*T, error) {
	if name == "" {
		return nil, nil
	}
	object := new(T)
	err := reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, P(object))
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return object, nil
}

// Volume reads a PersistentVolume. A placeholder counts as none.
func (c Client) Volume(ctx context.Context, name string) (*corev1.PersistentVolume, error) {
	pv, err := get[corev1.PersistentVolume](ctx, c, "", name)
	if pv != nil && api.IsPlaceholder(pv) {
		return nil, nil
	}
	return pv, err
}

// Claim reads a PersistentVolumeClaim.
func (c Client) Claim(ctx context.Context, namespace, name string) (*corev1.PersistentVolumeClaim, error) {
	return get[corev1.PersistentVolumeClaim](ctx, c, namespace, name)
}

// OwnPod reads a pod of our namespace.
func (c Client) OwnPod(ctx context.Context, name string) (*corev1.Pod, error) {
	return get[corev1.Pod](ctx, c, api.Namespace, name)
}

// Node reads a Node.
func (c Client) Node(ctx context.Context, name string) (*corev1.Node, error) {
	return get[corev1.Node](ctx, c, "", name)
}

// Agent reads the MoverAgent of a node.
func (c Client) Agent(ctx context.Context, node string) (*api.MoverAgent, error) {
	return get[api.MoverAgent](ctx, c, "", node)
}

// Move reads a VolumeMove.
func (c Client) Move(ctx context.Context, name string) (*api.VolumeMove, error) {
	return get[api.VolumeMove](ctx, c, "", name)
}

// Drain reads the NodeDrain of a node.
func (c Client) Drain(ctx context.Context, node string) (*api.NodeDrain, error) {
	return get[api.NodeDrain](ctx, c, "", node)
}

// Guard reads the NodeGuard of a node.
func (c Client) Guard(ctx context.Context, node string) (*api.NodeGuard, error) {
	return get[api.NodeGuard](ctx, c, "", node)
}

// Kept reads a KeptDirectory.
func (c Client) Kept(ctx context.Context, name string) (*api.KeptDirectory, error) {
	return get[api.KeptDirectory](ctx, c, "", name)
}

// Set reads a MoveSet.
func (c Client) Set(ctx context.Context, name string) (*api.MoveSet, error) {
	return get[api.MoveSet](ctx, c, "", name)
}

// Transfer reads a Transfer.
func (c Client) Transfer(ctx context.Context, name string) (*api.Transfer, error) {
	return get[api.Transfer](ctx, c, "", name)
}

// Survey reads a Survey.
func (c Client) Survey(ctx context.Context, name string) (*api.Survey, error) {
	return get[api.Survey](ctx, c, "", name)
}

// Remove deletes an object, unless it has changed since it was read or is on its way out already.
func (c Client) Remove(ctx context.Context, object client.Object) error {
	if object.GetDeletionTimestamp() != nil {
		return nil
	}
	exactly := client.Preconditions{UID: new(object.GetUID()), ResourceVersion: new(object.GetResourceVersion())}
	return client.IgnoreNotFound(c.Delete(ctx, object, exactly))
}

// Ask orders a survey, unless there is one of that name, and returns it as it stands.
// One with nothing to ask needs no agent.
func (c Client) Ask(ctx context.Context, metadata metav1.ObjectMeta, spec api.SurveySpec) (*api.Survey, error) {
	if spec.Empty() {
		return &api.Survey{Status: api.SurveyStatus{Answered: true}}, nil
	}
	survey, err := c.Survey(ctx, metadata.Name)
	if survey != nil || err != nil {
		return survey, err
	}
	survey = &api.Survey{ObjectMeta: metadata, Spec: spec}
	return survey, c.Create(ctx, survey)
}

// DeleteSurveys deletes those that have a label.
func (c Client) DeleteSurveys(ctx context.Context, label, value string) error {
	var surveys api.SurveyList
	if err := c.List(ctx, &surveys, client.MatchingLabels{label: value}); err != nil {
		return err
	}
	for i := range surveys.Items {
		if err := c.Delete(ctx, &surveys.Items[i]); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// BindPod gives a waiting pod a node, in the scheduler's place.
func (c Client) BindPod(ctx context.Context, pod *corev1.Pod, node string) error {
	binding := &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID},
		Target:     corev1.ObjectReference{Kind: "Node", Name: node},
	}
	return client.IgnoreNotFound(c.SubResource("binding").Create(ctx, pod.DeepCopy(), binding))
}

// OwnedBy has an object deleted with one of our kinds.
func OwnedBy(kind string, owner metav1.Object) []metav1.OwnerReference {
	return []metav1.OwnerReference{{
		APIVersion: api.GroupVersion.String(), Kind: kind, Name: owner.GetName(), UID: owner.GetUID(),
		Controller: new(true),
	}}
}
