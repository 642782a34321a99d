package objects

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/loan"
)

// Evict stops a pod within its grace period. With force it is deleted, whatever its disruption budget allows.
func Evict(ctx context.Context, core typedcorev1.CoreV1Interface, pod *corev1.Pod, force bool, dryRun ...string) error {
	if pod.DeletionTimestamp != nil {
		return nil
	}
	options := metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID)), DryRun: dryRun}
	if ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, 1) == 0 { // it would be gone before its kubelet had heard
		options.GracePeriodSeconds = new(int64(1))
	}
	if force {
		return client.IgnoreNotFound(core.Pods(pod.Namespace).Delete(ctx, pod.Name, options))
	}
	eviction := &policyv1.Eviction{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}, DeleteOptions: &options,
	}
	request := core.RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name)
	// Without MaxRetries the client would sit out a budget's Retry-After, with the fence up.
	return client.IgnoreNotFound(request.SubResource("eviction").MaxRetries(0).Body(eviction).Do(ctx).Error())
}

// Powerless is the security context of the containers that a move makes.
func Powerless() *corev1.SecurityContext {
	return &corev1.SecurityContext{
		RunAsUser:                new(int64(65534)),
		RunAsNonRoot:             new(true),
		AllowPrivilegeEscalation: new(false),
		ReadOnlyRootFilesystem:   new(true),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
}

// Idling is a pod that does nothing. It uses the image of an agent, which every node is known to have.
func Idling(agent *corev1.PodSpec) corev1.PodSpec {
	return corev1.PodSpec{
		AutomountServiceAccountToken:  new(false),
		TerminationGracePeriodSeconds: new(int64(1)),
		Containers: []corev1.Container{{
			Name:            "hold",
			Image:           agent.Containers[0].Image,
			ImagePullPolicy: agent.Containers[0].ImagePullPolicy,
			Command:         []string{"/usr/local/bin/mover-ctl", "hold"},
			SecurityContext: Powerless(),
		}},
	}
}

// Holding is a pod that only has a claim mounted, or mapped. It has no fsGroup, so the kubelet changes nothing in it.
func Holding(agent *corev1.PodSpec, claim string, form api.Form) corev1.PodSpec {
	pod := Idling(agent)
	if form == api.FormDevice {
		pod.Containers[0].VolumeDevices = []corev1.VolumeDevice{{Name: "held", DevicePath: loan.Device}}
	} else {
		pod.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "held", MountPath: "/held", ReadOnly: true}}
	}
	pod.Volumes = []corev1.Volume{{Name: "held", VolumeSource: corev1.VolumeSource{
		PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim},
	}}}
	return pod
}

// Beside has a pod run wherever, and whenever, an agent does.
func Beside(agent *corev1.PodSpec, pod corev1.PodSpec) corev1.PodSpec {
	pod.NodeName = agent.NodeName
	pod.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	pod.PriorityClassName = agent.PriorityClassName
	pod.ImagePullSecrets = agent.ImagePullSecrets
	return pod
}

// AgentPod is the spec of the agent's pod on a node, or nil.
func (c Client) AgentPod(ctx context.Context, node string) (*corev1.PodSpec, error) {
	var agents corev1.PodList
	err := c.List(ctx, &agents, client.InNamespace(api.Namespace),
		client.MatchingLabels{api.NameLabel: api.AgentName}, client.MatchingFields{facts.NodeOfPod: node})
	if err != nil || len(agents.Items) == 0 {
		return nil, err
	}
	return &agents.Items[0].Spec, nil
}
