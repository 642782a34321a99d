package guard

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
)

// waitAnnotation says, on a Node and its Machine, why they are held.
const waitAnnotation = "mover.storage/waits-for"

// bequest is what the next Node of the same name is to have of this one's annotations.
func bequest(node *corev1.Node) map[string]string {
	annotations := map[string]string{}
	for _, key := range []string{api.KeepDirsAnnotation, api.IgnoreHostPathsAnnotation} {
		if value, has := node.Annotations[key]; has {
			annotations[key] = value
		}
	}
	return annotations
}

func (o *round) changeNode(node *corev1.Node, change func(*metav1.ObjectMeta)) []write {
	if node == nil {
		return nil
	}
	changed := node.DeepCopy()
	change(&changed.ObjectMeta)
	if equality.Semantic.DeepEqual(node.ObjectMeta, changed.ObjectMeta) {
		return nil
	}
	patch := client.MergeFromWithOptions(node, client.MergeFromWithOptimisticLock{})
	return []write{func(ctx context.Context) error { return client.IgnoreNotFound(o.live.Patch(ctx, changed, patch)) }}
}

// bequeath gives a new Node the label and the annotations, but for those that it has come with.
func (o *round) bequeath(s *situation) []write {
	return o.changeNode(s.node, func(node *metav1.ObjectMeta) {
		if !metav1.HasLabel(*node, api.OnDrainLabel) {
			metav1.SetMetaDataLabel(node, api.OnDrainLabel, api.OnDrainMove)
		}
		for key, value := range s.guard.Status.NodeAnnotations {
			if !metav1.HasAnnotation(*node, key) {
				metav1.SetMetaDataAnnotation(node, key, value)
			}
		}
	})
}

// markNode keeps the Node as the guard's spec wants it, and has it say why it is held.
func (o *round) markNode(s *situation, now standing) []write {
	return o.changeNode(s.node, func(node *metav1.ObjectMeta) {
		if !facts.OptedIn(s.node) {
			metav1.SetMetaDataLabel(node, api.OnDrainLabel, api.OnDrainMove)
		}
		if dirs := s.guard.Spec.KeepDirs; len(dirs) > 0 {
			metav1.SetMetaDataAnnotation(node, api.KeepDirsAnnotation, strings.Join(dirs, ","))
		}
		delete(node.Annotations, waitAnnotation)
		if now.phase == api.GuardHolding {
			metav1.SetMetaDataAnnotation(node, waitAnnotation, now.message)
		}
	})
}

// unmarkNode leaves a label that has been put on again since it was taken off.
func (o *round) unmarkNode(s *situation) []write {
	return o.changeNode(s.node, func(node *metav1.ObjectMeta) {
		delete(node.Annotations, waitAnnotation)
		if facts.OptedIn(s.node) && !metav1.HasAnnotation(s.guard.ObjectMeta, unlabelledAnnotation) {
			delete(node.Labels, api.OnDrainLabel)
		}
	})
}

// unlabelledAnnotation is on a guard that is deleted because its Node has lost the label.
const unlabelledAnnotation = "mover.storage/unlabelled"

// retire deletes a guard that is no longer wanted.
func (o *round) retire(guard *api.NodeGuard) []write {
	note := func(ctx context.Context) error {
		metav1.SetMetaDataAnnotation(&guard.ObjectMeta, unlabelledAnnotation, "true")
		return o.live.Update(ctx, guard)
	}
	return []write{note, o.remove(guard)}
}
