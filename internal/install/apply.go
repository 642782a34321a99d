package install

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"volume-mover/internal/api"
)

const goneEvery = 300 * time.Millisecond

type action func(client.Client, *unstructured.Unstructured) error

func (m Manifests) each(config *rest.Config, verb string, act action) error {
	c, err := client.New(config, client.Options{})
	if err != nil {
		return err
	}
	for _, document := range m {
		object := &unstructured.Unstructured{}
		if err := object.UnmarshalJSON(document); err != nil {
			return err
		}
		if err := act(c, object); err != nil {
			return fmt.Errorf("%s %s %s: %w", verb, object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}

// Apply creates or updates every object, by server-side apply.
func (m Manifests) Apply(ctx context.Context, config *rest.Config) error {
	return m.each(config, "apply", func(c client.Client, object *unstructured.Unstructured) error {
		unstructured.RemoveNestedField(object.Object, "status")
		wanted := client.ApplyConfigurationFromUnstructured(object)
		return c.Apply(ctx, wanted, client.FieldOwner("mover-ctl"), client.ForceOwnership)
	})
}

// Remove deletes every object, and waits until it is gone. The moves go first,
// while the controller is still there to undo one that has just begun.
func Remove(ctx context.Context, config *rest.Config) error {
	all, err := load(Guards{}.files(false))
	if err != nil {
		return err
	}
	moves := slices.DeleteFunc(slices.Clone(all), func(document json.RawMessage) bool {
		var object metav1.PartialObjectMetadata
		return json.Unmarshal(document, &object) != nil || object.Name != "volumemoves."+api.GroupVersion.Group
	})
	if err := moves.remove(ctx, config); err != nil {
		return err
	}
	return all.remove(ctx, config)
}

// removeExisting needs no right to delete what is not there.
func (m Manifests) removeExisting(ctx context.Context, config *rest.Config) error {
	return m.each(config, "delete", func(c client.Client, object *unstructured.Unstructured) error {
		if err := c.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
			return client.IgnoreNotFound(err)
		}
		return client.IgnoreNotFound(c.Delete(ctx, object))
	})
}

func (m Manifests) remove(ctx context.Context, config *rest.Config) error {
	err := m.each(config, "delete", func(c client.Client, object *unstructured.Unstructured) error {
		background := client.PropagationPolicy(metav1.DeletePropagationBackground)
		return client.IgnoreNotFound(c.Delete(ctx, object, background))
	})
	if err != nil {
		return err
	}
	return m.each(config, "wait for the end of", func(c client.Client, object *unstructured.Unstructured) error {
		return wait.PollUntilContextCancel(ctx, goneEvery, true, func(ctx context.Context) (bool, error) {
			err := c.Get(ctx, client.ObjectKeyFromObject(object), object)
			return apierrors.IsNotFound(err), client.IgnoreNotFound(err)
		})
	})
}
