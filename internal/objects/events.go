package objects

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// News is what an event says.
type News struct{ Type, Reason, Message string }

// Normal is news that needs nobody.
func Normal(reason, message string) News { return News{corev1.EventTypeNormal, reason, message} }

// Warning is news that may.
func Warning(reason, message string) News { return News{corev1.EventTypeWarning, reason, message} }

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
