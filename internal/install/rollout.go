package install

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/problem"
)

// Rollout is how far the pods have come.
type Rollout struct {
	// Waiting is what is not ready yet, or nil. Broken is what never will be.
	Waiting, Broken *problem.Problem
	// Absent lists the nodes that are not Ready.
	Absent []string
	// Missing are the roots that keep agents from starting.
	Missing []MissingRoot

	refusals []corev1.Event
	admitted int
}

// Inspect looks at the installed pods.
func Inspect(ctx context.Context, core kubernetes.Interface) (Rollout, error) {
	var r Rollout
	sets, err := core.AppsV1().DaemonSets(api.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return r, err
	}
	controller, err := core.AppsV1().Deployments(api.Namespace).Get(ctx, api.ControllerName, metav1.GetOptions{})
	if err != nil {
		return r, err
	}
	nodes, err := core.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: corev1.LabelOSStable + "=linux"})
	if err != nil {
		return r, err
	}
	pods, err := core.CoreV1().Pods(api.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return r, err
	}
	if !rolledOut(controller, pods.Items) {
		r.Waiting = problem.New(problem.ControllerNotReady, problem.Object{}, "the controller is not ready")
	}
	for _, node := range nodes.Items {
		current := slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool {
			return pod.Spec.NodeName == node.Name && facts.PodReady(&pod) != nil && upToDate(&pod, sets.Items)
		})
		if !facts.NodeReady(&node) {
			r.Absent = append(r.Absent, node.Name)
		} else if !current {
			r.Waiting = problem.New(problem.AgentNotReady, problem.Agent(node.Name),
				"the agent on %s is not ready", node.Name)
		}
	}
	r.Broken = missingImage(pods.Items, controller.Spec.Template.Spec.Containers[0].Image)
	if r.Waiting == nil {
		return r, nil
	}
	warnings, err := warningsIn(ctx, core)
	r.refusals = refusals(warnings, sets.Items, controller)
	r.admitted = admitted(pods.Items, r.refusals)
	for i := range pods.Items {
		if pod := &pods.Items[i]; upToDate(pod, sets.Items) {
			r.Missing = append(r.Missing, unmountable(pod, warnings)...)
		}
	}
	return r, err
}

// upToDate reports whether a pod is as one of the DaemonSets wants it now.
func upToDate(pod *corev1.Pod, sets []appsv1.DaemonSet) bool {
	owner := facts.ControllerOf(pod, sets)
	return owner != nil && pod.DeletionTimestamp == nil &&
		pod.Labels["pod-template-generation"] == owner.Annotations[appsv1.DeprecatedTemplateGeneration]
}

func rolledOut(controller *appsv1.Deployment, pods []corev1.Pod) bool {
	s := controller.Status
	if s.ObservedGeneration < controller.Generation || s.UpdatedReplicas == 0 || s.ReadyReplicas < s.UpdatedReplicas {
		return false
	}
	return !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return outdated(&pod, controller) })
}

// outdated reports whether a pod is a controller from before an upgrade, which could still be the leader.
func outdated(pod *corev1.Pod, controller *appsv1.Deployment) bool {
	template := controller.Spec.Template
	if !labels.SelectorFromSet(template.Labels).Matches(labels.Set(pod.Labels)) || facts.PodReady(pod) == nil {
		return false
	}
	return pod.Spec.Containers[0].Image != template.Spec.Containers[0].Image ||
		!slices.Equal(pod.Spec.Containers[0].Args, template.Spec.Containers[0].Args) ||
		pod.Annotations[versionAnnotation] != template.Annotations[versionAnnotation]
}

var imageTroubles = []string{"ErrImageNeverPull", "ImagePullBackOff", "InvalidImageName"}

// imageTrouble is the kubelet's word for why it cannot get a pod's image, or "".
func imageTrouble(pod *corev1.Pod) string {
	for _, container := range pod.Status.ContainerStatuses {
		waiting := container.State.Waiting
		if waiting != nil && pod.DeletionTimestamp == nil && slices.Contains(imageTroubles, waiting.Reason) {
			return waiting.Reason
		}
	}
	return ""
}

func missingImage(pods []corev1.Pod, image string) *problem.Problem {
	for _, pod := range pods {
		if reason := imageTrouble(&pod); reason != "" && pod.Spec.Containers[0].Image == image {
			return problem.New(problem.ImageUnavailable, problem.Node(pod.Spec.NodeName),
				"%s cannot get the image %s (%s)", pod.Spec.NodeName, image, reason).
				WithRemedy("import its archive on every node, or push it and give --image")
		}
	}
	return nil
}

// RetryImages replaces the pods that could not get their image. It may be there
// by now, and the kubelet would take its time to look again.
func RetryImages(ctx context.Context, core kubernetes.Interface) error {
	pods := core.CoreV1().Pods(api.Namespace)
	all, err := pods.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, pod := range all.Items {
		if imageTrouble(&pod) == "" {
			continue
		}
		if err := pods.Delete(ctx, pod.Name, metav1.DeleteOptions{}); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
