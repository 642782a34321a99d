package route

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/move/scope"
	"volume-mover/internal/objects"
	"volume-mover/internal/problem"
	"volume-mover/internal/text"
	"volume-mover/rebind"
)

// unusedFor is longer than a workload takes to replace a pod.
const unusedFor = 5 * time.Second

// kubeletMount reaches a CSI or NFS volume where the kubelet has mounted it for a pod:
// the workload's own, or a mount pod, which is one of ours that does nothing.
type kubeletMount struct {
	v                   scope.Volume
	node, mount, volume string
	// pod and claim name the mount pod and its temporary claim.
	pod, claim string
	// ownsClaim says that the claim is there only for the mount pod.
	ownsClaim bool
}

func (kubeletMount) Mounted() bool { return true }

func (k kubeletMount) Beside(ctx context.Context) (string, error) {
	pods, err := k.v.Move.AllPods(ctx)
	if err != nil {
		return "", err
	}
	users := facts.Users(pods, []string{k.v.Claim})
	k.v.UnusedSince = unusedSince(k.v.UnusedSince, users, k.node, metav1.Now())
	if since := k.v.UnusedSince; since != nil && time.Since(since.Time) > unusedFor {
		return "", ErrUnused
	}
	pod := facts.Mounter(users, k.node)
	if pod == nil {
		return "", problem.New(problem.AwaitingMount, k.v.Object(),
			"waiting for a pod to mount claim %s on %s", k.v.Claim, k.node).Wait()
	}
	return k.pathIn(ctx, pod)
}

// unusedSince is nil while a pod has the volume on the node, or may be about to.
func unusedSince(since *metav1.Time, users []corev1.Pod, node string, now metav1.Time) *metav1.Time {
	expected := slices.ContainsFunc(users, func(pod corev1.Pod) bool {
		return pod.Spec.NodeName == node || pod.Spec.NodeName == "" && !unschedulable(&pod)
	})
	switch {
	case expected:
		return nil
	case since == nil:
		return &now
	}
	return since
}

func unschedulable(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse
	})
}

func (k kubeletMount) Alone(ctx context.Context) (string, error) {
	if err := k.v.Move.ClaimVolume(ctx, k.claim, k.volume); err != nil {
		return "", err
	}
	pod, err := k.v.Move.API.OwnPod(ctx, k.pod)
	switch {
	case err != nil:
	case pod == nil:
		err = k.createPod(ctx)
	case facts.Finished(pod):
		err = k.deletePod(ctx)
	case pod.DeletionTimestamp == nil && facts.HasStarted(pod):
		return k.pathIn(ctx, pod)
	}
	if err != nil {
		return "", err
	}
	return "", problem.New(problem.AwaitingMount, problem.Pod(api.Namespace, k.pod),
		"waiting for pod %s/%s to mount the volume on %s", api.Namespace, k.pod, k.node).Wait()
}

func (k kubeletMount) pathIn(ctx context.Context, pod *corev1.Pod) (string, error) {
	agent := &api.MoverAgent{}
	if err := k.v.Move.API.Get(ctx, client.ObjectKey{Name: k.node}, agent); err != nil {
		return "", err
	}
	if unreachable := facts.Unreached(agent, k.v.Form(), ""); unreachable != nil {
		return "", unreachable.Wait()
	}
	return facts.MountPath(agent, pod, k.mount), nil
}

func (k kubeletMount) CheckInTime(ctx context.Context) error {
	m := k.v.Move
	pod, err := m.API.OwnPod(ctx, k.pod)
	if pod == nil || err != nil || facts.HasStarted(pod) {
		return err
	}
	node, err := m.API.Node(ctx, k.node)
	limit := m.Spec.ProvisionTimeout.Duration
	if node == nil || err != nil || !scope.Overdue(pod, node, limit, time.Now()) {
		return err
	}
	return problem.New(problem.MountTimedOut, problem.Volume(k.volume),
		"a volume was not mounted on %s in %s%s", k.node, text.Duration(limit), m.Evidence(ctx, api.Namespace, k.pod)).
		WithRemedy("look at its driver's log, or raise --provision-timeout")
}

// Release need not wait, since the kubelet keeps a second mount off a volume that allows only one.
func (k kubeletMount) Release(ctx context.Context) error {
	if err := k.deletePod(ctx); err != nil || !k.ownsClaim {
		return err
	}
	claim, err := k.v.Move.API.Claim(ctx, api.Namespace, k.claim)
	if claim == nil || err != nil {
		return err
	}
	if err := k.unbind(ctx, claim); err != nil {
		return err
	}
	return k.v.Move.API.Remove(ctx, claim)
}

// unbind keeps the volume from becoming Released when its claim goes, since any manifest
// with the reclaim policy Delete would then have it erased.
func (k kubeletMount) unbind(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	pv, err := k.v.Move.API.Volume(ctx, k.volume)
	if pv == nil || err != nil {
		return err
	}
	ref := pv.Spec.ClaimRef
	switch {
	case ref != nil && ref.UID == claim.UID:
		pv.Spec.ClaimRef = rebind.Reservation(ref.Namespace, ref.Name)
		pv.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain
		return k.v.Move.API.Update(ctx, pv)
	case ref == nil, ref.UID == "" && scope.ReservedFor(pv, k.claim): // the binder may yet give it to the claim
		return k.v.Move.Retain(ctx, pv)
	}
	return nil
}

func (k kubeletMount) deletePod(ctx context.Context) error {
	pod, err := k.v.Move.API.OwnPod(ctx, k.pod)
	if pod == nil || err != nil || pod.DeletionTimestamp != nil {
		return err
	}
	return client.IgnoreNotFound(k.v.Move.API.Delete(ctx, pod, client.Preconditions{UID: &pod.UID}))
}

func (k kubeletMount) createPod(ctx context.Context) error {
	agent, err := k.v.Move.API.AgentPod(ctx, k.node)
	if agent == nil {
		return err
	}
	pod := &corev1.Pod{ObjectMeta: k.v.Move.Owned(k.pod), Spec: mountPod(agent, k.claim)}
	pod.Namespace = api.Namespace
	if k.v.Block { // it lends the device itself, which saves the start of a second pod
		mapping, err := k.pathIn(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: objects.OwnUID}})
		if err != nil {
			return err
		}
		pod.Spec = objects.Lending(agent, k.claim, mapping)
	}
	return k.v.Move.API.Create(ctx, pod)
}

func mountPod(agent *corev1.PodSpec, claim string) corev1.PodSpec {
	return objects.Beside(agent, objects.Holding(agent, claim, api.FormDirectory))
}
