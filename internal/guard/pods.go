package guard

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"volume-mover/internal/api"
	"volume-mover/internal/clusterapi"
	"volume-mover/internal/facts"
	"volume-mover/internal/objects"
)

// A node that must not go has two pods of ours, which `kubectl drain` tries to evict like any other.
//
// The guard pod keeps it waiting. A budget refuses its eviction, with or without a controller. A budget does not cover
// a pod that has yet to start, or a plain deletion, so it also has a finalizer: kubectl waits until a pod is gone.
//
// The tripwire is a pod that has finished, and that nothing protects. An eviction that is refused leaves no trace, so
// if the webhook is out of reach, only the loss of this pod shows that the node is being drained.
const (
	// guardsLabel is on the guard pod, for its budget to select.
	guardsLabel = "mover.storage/guards"
	// awaitedLabel is on one that was deleted from a cordoned node. To let it go would let that drain return.
	awaitedLabel = "mover.storage/awaited"
	// replaceAfter is how long a guard pod that has failed stays.
	replaceAfter = 30 * time.Second
)

// nameFor fits any node's name into a label's value.
func nameFor(node string) string {
	return fmt.Sprintf("%s-%.8x", api.GuardName, sha256.Sum256([]byte(node)))
}

func isOurs(pod *corev1.Pod) bool {
	return pod.Namespace == api.Namespace && pod.Labels[api.NameLabel] == api.GuardName
}

func ourPods(ctx context.Context, reader client.Reader, options ...client.ListOption) ([]corev1.Pod, error) {
	var pods corev1.PodList
	ours := []client.ListOption{client.InNamespace(api.Namespace), client.MatchingLabels{api.NameLabel: api.GuardName}}
	err := reader.List(ctx, &pods, append(ours, options...)...)
	return pods.Items, err
}

func isGuardPod(pod corev1.Pod) bool { return pod.Labels[guardsLabel] != "" }

// guards reports whether a pod keeps a drain waiting.
func guards(pod corev1.Pod) bool { return isGuardPod(pod) && facts.PodReady(&pod) != nil }

func isTripwire(pod corev1.Pod) bool { return !isGuardPod(pod) && pod.DeletionTimestamp == nil }

// tripped reports whether someone has taken the tripwire away.
func (s *situation) tripped() bool {
	watched := s.guard.Status.Tripwire
	stands := func(pod corev1.Pod) bool { return pod.Name == watched && isTripwire(pod) }
	return watched != "" && !slices.ContainsFunc(s.pods, stands)
}

func (s *situation) tripwireToWatch(now standing) string {
	i := slices.IndexFunc(s.pods, isTripwire)
	if now.phase != api.Guarding || i < 0 {
		return ""
	}
	return s.pods[i].Name
}

func (o *round) tendPods(s *situation, now standing) (writes []write) {
	if !o.OnDrain || !now.phase.Holds() {
		return o.withdrawPods(s)
	}
	if s.budget == nil {
		writes = append(writes, o.add(newBudget(s.guard)))
	}
	hasGuard := false
	for i := range s.pods {
		pod := &s.pods[i]
		if s.spent(pod) {
			writes = append(writes, o.withdraw(pod)...)
			continue
		}
		hasGuard = hasGuard || isGuardPod(*pod) && pod.DeletionTimestamp == nil
		writes = append(writes, o.relabel(pod, s.labelsFor(pod))...)
	}
	if len(o.AgentPods) == 0 {
		return writes
	}
	if !hasGuard {
		writes = append(writes, o.addGuardPod(s))
	}
	if now.phase == api.Guarding && !slices.ContainsFunc(s.pods, isTripwire) {
		writes = append(writes, o.add(s.newTripwire(o.agentSpec(s.name))))
	}
	return writes
}

// addGuardPod remembers the first refusal only: each names another pod, and so would change the status.
func (o *round) addGuardPod(s *situation) write {
	return func(ctx context.Context) error {
		err := o.live.Create(ctx, s.newGuardPod(o.agentSpec(s.name)))
		if err == nil {
			delete(o.refusals, s.name)
		} else if s.refusal == "" {
			o.refusals[s.name] = err.Error()
		}
		return err
	}
}

// agentSpec is that of the node's agent, whose image the node has, or else of another's.
func (o *round) agentSpec(node string) *corev1.PodSpec {
	i := slices.IndexFunc(o.AgentPods, func(pod corev1.Pod) bool { return pod.Spec.NodeName == node })
	return &o.AgentPods[max(i, 0)].Spec
}

func (o *round) add(object client.Object) write {
	return func(ctx context.Context) error { return o.live.Create(ctx, object) }
}

// spent reports whether a pod is of no more use, and no drain can be waiting for it to go.
func (s *situation) spent(pod *corev1.Pod) bool {
	failed := isGuardPod(*pod) && facts.Finished(pod) && s.now.Sub(pod.CreationTimestamp.Time) > replaceAfter
	return (pod.DeletionTimestamp != nil || failed) && !s.cordoned() && !metav1.HasLabel(pod.ObjectMeta, awaitedLabel)
}

// labelsFor has Cluster API's drain pass over a pod, but only while our hook holds the Machine in the pod's place.
func (s *situation) labelsFor(pod *corev1.Pod) map[string]string {
	labels := maps.Clone(pod.Labels)
	if isGuardPod(*pod) && pod.DeletionTimestamp != nil {
		labels[awaitedLabel] = "true"
	}
	switch {
	case s.machineTrouble != nil:
	case s.machine != nil && metav1.HasAnnotation(s.machine.ObjectMeta, clusterapi.PreTerminateHook):
		labels[clusterapi.DrainLabel] = "skip"
	default:
		delete(labels, clusterapi.DrainLabel)
	}
	return labels
}

func (o *round) relabel(pod *corev1.Pod, labels map[string]string) []write {
	if maps.Equal(labels, pod.Labels) {
		return nil
	}
	changed := pod.DeepCopy()
	changed.Labels = labels
	return []write{func(ctx context.Context) error {
		return client.IgnoreNotFound(o.live.Patch(ctx, changed, client.MergeFrom(pod)))
	}}
}

func (o *round) withdrawPods(s *situation) (writes []write) {
	for i := range s.pods {
		writes = append(writes, o.withdraw(&s.pods[i])...)
	}
	if s.budget != nil {
		writes = append(writes, o.remove(s.budget))
	}
	return writes
}

// withdraw does not wait for the kubelet, which may be gone.
func (o *round) withdraw(pod *corev1.Pod) (writes []write) {
	if controllerutil.ContainsFinalizer(pod, finalizer) {
		writes = append(writes, o.setFinalizer(pod, controllerutil.RemoveFinalizer))
	}
	return append(writes, func(ctx context.Context) error {
		exactly := client.Preconditions{UID: new(pod.UID)}
		return client.IgnoreNotFound(o.live.Delete(ctx, pod, client.GracePeriodSeconds(0), exactly))
	})
}

func newBudget(guard *api.NodeGuard) *policyv1.PodDisruptionBudget {
	name := nameFor(guard.Name)
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: api.Namespace, Name: name, OwnerReferences: objects.OwnedBy(kind, guard),
		},
		Spec: policyv1.PodDisruptionBudgetSpec{
			MinAvailable: new(intstr.FromInt32(1)),
			Selector:     &metav1.LabelSelector{MatchLabels: map[string]string{guardsLabel: name}},
		},
	}
}

func (s *situation) newGuardPod(agent *corev1.PodSpec) *corev1.Pod {
	pod := s.newPod("mover-guard", agent)
	pod.Labels[guardsLabel] = nameFor(s.name)
	pod.Finalizers = []string{finalizer}
	return pod
}

func (s *situation) newTripwire(agent *corev1.PodSpec) *corev1.Pod {
	pod := s.newPod("mover-tripwire", agent)
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	container := &pod.Spec.Containers[0]
	container.Command = []string{container.Command[0], "--version"}
	return pod
}

// newPod has no priority and asks for nothing, so that it never takes the place of a user's.
func (s *situation) newPod(stem string, agent *corev1.PodSpec) *corev1.Pod {
	pod := &corev1.Pod{Spec: objects.Idling(agent), ObjectMeta: metav1.ObjectMeta{
		Namespace:       api.Namespace,
		GenerateName:    stem + "-" + facts.NameStem(s.name),
		Labels:          map[string]string{api.NameLabel: api.GuardName},
		OwnerReferences: objects.OwnedBy(kind, s.guard),
	}}
	pod.Spec.NodeName = s.name
	pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	return pod
}
