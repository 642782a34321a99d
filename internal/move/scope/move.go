// Package scope is what the parts of a move share: its journal, and the clients to act with.
package scope

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/objects"
	"volume-mover/internal/problem"
	"volume-mover/rebind"
)

// ErrJournalFirst has the move's status saved, and the step run again.
// It is how an intent is stored before it is acted on.
var ErrJournalFirst = errors.New("the journal has to be saved first")

// Move is one VolumeMove during one reconcile.
type Move struct {
	*api.VolumeMove
	API objects.Client
	// Cache is for what may be a moment old.
	Cache client.Reader
	Core  typedcorev1.CoreV1Interface
}

// Volumes lists the claims of the move. They point into its status, and last until that is saved.
func (m *Move) Volumes() []Volume {
	volumes := make([]Volume, len(m.Status.Volumes))
	for i := range volumes {
		volumes[i] = Volume{&m.Status.Volumes[i], m}
	}
	return volumes
}

// Each acts on every volume. One that has to wait does not hold the others up, and Each then waits too.
func (m *Move) Each(ctx context.Context, act func(context.Context, Volume) error) error {
	var pending error
	for _, v := range m.Volumes() {
		switch err := v.Explain(act(ctx, v)); {
		case errors.Is(err, ErrJournalFirst):
			pending = err
		case problem.IsWait(err) && pending == nil:
			pending = err
		case err != nil && !problem.IsWait(err):
			return err
		}
	}
	return pending
}

// Rebinder locks, fences and rebinds in this move's name.
func (m *Move) Rebinder() rebind.Rebinder {
	return rebind.Rebinder{Client: m.Core, Owner: m.Name, OwnerUID: m.UID, ParkingNamespace: api.Namespace}
}

// Labels are those of all that the move makes.
func (m *Move) Labels() map[string]string { return map[string]string{api.MoveLabel: m.Name} }

// Owned is the metadata of an object that goes when the move does. A move that is being
// deleted owns nothing new: in the foreground, that would be collected before it had done its work.
func (m *Move) Owned(name string) metav1.ObjectMeta {
	metadata := metav1.ObjectMeta{Name: name, Labels: m.Labels()}
	if m.DeletionTimestamp == nil {
		metadata.OwnerReferences = objects.OwnedBy("VolumeMove", m)
	}
	return metadata
}

// Pods lists those that use, or are waiting to use, the claims that are fenced or have moved.
func (m *Move) Pods(ctx context.Context) ([]corev1.Pod, error) {
	var claims []string
	for _, v := range m.Volumes() {
		if v.Fences() || !v.Held() && v.OldCopy != "" {
			claims = append(claims, v.Claim)
		}
	}
	all, err := m.AllPods(ctx)
	return facts.Users(all, claims), err
}

// EachFenced is Each, for the volumes that a cutover fences.
func (m *Move) EachFenced(ctx context.Context, act func(context.Context, Volume) error) error {
	return m.Each(ctx, func(ctx context.Context, v Volume) error {
		if !v.Fences() {
			return nil
		}
		return act(ctx, v)
	})
}

// Remote is the partner's agent, as the far end of one of a pair's transfers.
func (m *Move) Remote(purpose string) *api.Remote {
	remote := m.Spec.Link.Remote.DeepCopy()
	remote.ID = m.Spec.Partner.ID + "-" + purpose
	return remote
}

// Claims names those that move.
func (m *Move) Claims() (claims []string) {
	for _, v := range m.Volumes() {
		claims = append(claims, v.Claim)
	}
	return claims
}

// AllPods lists those of the claims' namespace. They must not be changed.
func (m *Move) AllPods(ctx context.Context) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := m.API.List(ctx, &pods, client.InNamespace(m.Spec.Namespace), client.UnsafeDisableDeepCopy)
	slices.SortFunc(pods.Items, func(a, b corev1.Pod) int { return strings.Compare(a.Name, b.Name) })
	return pods.Items, err
}

// Node reads a node without which the move cannot go on.
func (m *Move) Node(ctx context.Context, name string) (*corev1.Node, error) {
	node := &corev1.Node{}
	return node, m.API.Get(ctx, client.ObjectKey{Name: name}, node)
}

// Overdue reports whether a volume has taken too long to be made or mounted.
// The time for which its node was away does not count.
func Overdue(object metav1.Object, node *corev1.Node, limit time.Duration, now time.Time) bool {
	since := object.GetCreationTimestamp().Time
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady && condition.LastTransitionTime.After(since) {
			since = condition.LastTransitionTime.Time
		}
	}
	return facts.NodeReady(node) && now.Sub(since) > limit
}

// NodeAway is the wait for a node that is not Ready.
func NodeAway(name string) error {
	return problem.New(problem.NodeNotReady, problem.Node(name), "waiting for node %s to be Ready", name).Wait()
}
