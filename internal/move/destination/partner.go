package destination

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
)

// partner is a sender's: the receiver has the new volume, and does all that is to be done about it.
type partner struct{}

func (partner) Acquire(context.Context) error                         { return nil }
func (partner) Open(context.Context) (api.Endpoint, error)            { return api.Endpoint{}, nil }
func (partner) Policy() (corev1.PersistentVolumeReclaimPolicy, error) { return "", nil }
func (partner) Bound(context.Context) error                           { return nil }
func (partner) Keep(context.Context) (bool, error)                    { return false, nil }
func (partner) Discard(context.Context, Copy) error                   { return nil }
