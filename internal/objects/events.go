package objects

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"volume-mover/internal/api"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// News is what an event says.
type News struct{ Type, Reason, Message string }

// Normal is news that needs nobody.
func Normal(reason, message string) News { return News{corev1.EventTypeNormal, reason, message} }

// Warning is news that may.
func Warning(reason, message string) News { return News{corev1.EventTypeWarning, reason, message} }

// Subject is an object of one of our kinds, as an event names it.
func Subject(kind string, object metav1.Object) corev1.ObjectReference {
	return corev1.ObjectReference{
		APIVersion: api.GroupVersion.String(), Kind: kind, Name: object.GetName(), UID: object.GetUID(),
	}
}

// NodeSubject is the same for a Node.
func NodeSubject(name string, uid types.UID) corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: name, UID: uid}
}

// Announce puts an event on each of some objects.
func (c Client) Announce(ctx context.Context, n News, subjects ...corev1.ObjectReference) (err error) {
	now := metav1.Now()
	for _, subject := range subjects {
		err = errors.Join(err, c.Create(ctx, &corev1.Event{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: cmp.Or(subject.Namespace, metav1.NamespaceDefault),
				Name:      fmt.Sprintf("%s.%x", subject.UID, time.Now().UnixNano()),
			},
			InvolvedObject: subject,
			Type:           n.Type,
			Reason:         n.Reason,
			Message:        n.Message,
			Source:         corev1.EventSource{Component: "volume-mover"},
			FirstTimestamp: now,
			LastTimestamp:  now,
			Count:          1,
		}))
	}
	return err
}
