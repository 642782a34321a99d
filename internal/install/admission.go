package install

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"volume-mover/internal/api"
	"volume-mover/internal/problem"
	"volume-mover/internal/text"
)

// settling is how long a pod may be refused for a cause that passes, such as a quota that has no status yet.
const settling = 15 * time.Second

func warningsIn(ctx context.Context, core kubernetes.Interface) ([]corev1.Event, error) {
	events, err := core.CoreV1().Events(api.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "type=Warning"})
	if err != nil {
		return nil, err
	}
	return events.Items, nil
}

// refusals are the events of owners that still lack pods which the API server has refused.
func refusals(warnings []corev1.Event, sets []appsv1.DaemonSet, controller *appsv1.Deployment) (found []corev1.Event) {
	for _, e := range warnings {
		if e.Reason == "FailedCreate" && lacksPods(e.InvolvedObject, sets, controller) {
			found = append(found, e)
		}
	}
	return found
}

func lacksPods(owner corev1.ObjectReference, sets []appsv1.DaemonSet, controller *appsv1.Deployment) bool {
	if owner.Kind == "ReplicaSet" {
		return slices.ContainsFunc(controller.Status.Conditions, func(c appsv1.DeploymentCondition) bool {
			return c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue
		})
	}
	return slices.ContainsFunc(sets, func(set appsv1.DaemonSet) bool {
		return set.UID == owner.UID && set.Status.CurrentNumberScheduled < set.Status.DesiredNumberScheduled
	})
}

// admitted counts the pods of the owners that were refused others.
func admitted(pods []corev1.Pod, refusals []corev1.Event) (count int) {
	for i := range pods {
		owner := metav1.GetControllerOf(&pods[i])
		refused := func(e corev1.Event) bool { return e.InvolvedObject.UID == owner.UID }
		if owner != nil && slices.ContainsFunc(refusals, refused) {
			count++
		}
	}
	return count
}

// Admission tells a refusal of our pods that lasts from one that passes. The events alone cannot: after
// a few refusals Kubernetes waits for up to 16 minutes to try again, and drops the events that repeat.
type Admission struct {
	// since is when the refusal was first seen, or a pod was last made in spite of it.
	since    time.Time
	admitted int
}

// Check has the pods that were refused tried again. It returns the problem once that has not helped for a while.
func (a *Admission) Check(ctx context.Context, core kubernetes.Interface, r Rollout) (*problem.Problem, error) {
	if a.lasts(r, time.Now()) {
		return notAdmitted(r.refusals), nil
	}
	return nil, retry(ctx, core, r.refusals)
}

func (a *Admission) lasts(r Rollout, now time.Time) bool {
	if len(r.refusals) == 0 {
		*a = Admission{}
		return false
	}
	if a.since.IsZero() || r.admitted > a.admitted {
		a.since = now
	}
	a.admitted = r.admitted
	return now.Sub(a.since) >= settling
}

func notAdmitted(refusals []corev1.Event) *problem.Problem {
	latest := slices.MaxFunc(refusals, func(a, b corev1.Event) int {
		return a.LastTimestamp.Compare(b.LastTimestamp.Time)
	})
	age := max(time.Since(latest.LastTimestamp.Time), 0).Round(time.Second)
	owner := latest.InvolvedObject
	object := problem.Object{Kind: owner.Kind, Namespace: owner.Namespace, Name: owner.Name}
	return problem.New(problem.PodsNotAdmitted, object,
		"the pods of %s %s are not admitted, as last reported %s ago: %s",
		owner.Kind, owner.Name, text.Duration(age), latest.Message).
		WithRemedy("exempt the namespace %[1]s from that rule, and run this again; on OpenShift, run "+
			"`oc adm policy add-scc-to-user privileged -n %[1]s -z %[2]s` and "+
			"`oc adm policy add-scc-to-user nonroot-v2 -n %[1]s -z %[3]s`",
			api.Namespace, agentName, api.ControllerName)
}

func retry(ctx context.Context, core kubernetes.Interface, refusals []corev1.Event) error {
	touched := map[types.UID]bool{}
	for _, e := range refusals {
		owner := e.InvolvedObject
		if touched[owner.UID] {
			continue
		}
		touched[owner.UID] = true
		if err := touch(ctx, core, owner); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// touch changes an owner at most once a second, and with that wakes its controller.
func touch(ctx context.Context, core kubernetes.Interface, owner corev1.ObjectReference) (err error) {
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {"mover.storage/retried-at": %q}}}`,
		time.Now().UTC().Format(time.RFC3339))
	apps := core.AppsV1()
	var options metav1.PatchOptions
	switch owner.Kind {
	case "DaemonSet":
		_, err = apps.DaemonSets(api.Namespace).Patch(ctx, owner.Name, types.MergePatchType, patch, options)
	case "ReplicaSet":
		_, err = apps.ReplicaSets(api.Namespace).Patch(ctx, owner.Name, types.MergePatchType, patch, options)
	}
	return err
}
