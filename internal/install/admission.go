package install

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"volume-mover/internal/api"
	"volume-mover/internal/problem"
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

func isRefusal(e corev1.Event) bool { return e.Reason == "FailedCreate" }

// notAdmitted is the problem if the API server has kept on refusing our pods, or nil.
func notAdmitted(warnings []corev1.Event) *problem.Problem {
	first := map[types.UID]time.Time{}
	for _, e := range warnings {
		owner := e.InvolvedObject.UID
		if since, seen := first[owner]; isRefusal(e) && (!seen || e.FirstTimestamp.Time.Before(since)) {
			first[owner] = e.FirstTimestamp.Time
		}
	}
	i := slices.IndexFunc(warnings, func(e corev1.Event) bool {
		return isRefusal(e) && e.LastTimestamp.Sub(first[e.InvolvedObject.UID]) >= settling
	})
	if i < 0 {
		return nil
	}
	owner := warnings[i].InvolvedObject
	object := problem.Object{Kind: owner.Kind, Namespace: owner.Namespace, Name: owner.Name}
	return problem.New(problem.PodsNotAdmitted, object,
		"the pods of %s %s are not admitted: %s", owner.Kind, owner.Name, warnings[i].Message).
		WithRemedy("exempt the namespace %[1]s from that rule, and run this again; on OpenShift, run "+
			"`oc adm policy add-scc-to-user privileged -n %[1]s -z %[2]s` and "+
			"`oc adm policy add-scc-to-user nonroot-v2 -n %[1]s -z %[3]s`",
			api.Namespace, agentName, api.ControllerName)
}

// retryRefusals has Kubernetes try at once to make the pods that were refused. It would wait for up to 16 minutes.
func retryRefusals(ctx context.Context, core kubernetes.Interface) error {
	warnings, err := warningsIn(ctx, core)
	if err != nil {
		return err
	}
	for _, e := range warnings {
		if !isRefusal(e) {
			continue
		}
		err := core.CoreV1().Events(api.Namespace).Delete(ctx, e.Name, metav1.DeleteOptions{})
		if client.IgnoreNotFound(err) != nil {
			return err
		}
		if err := touch(ctx, core, e.InvolvedObject); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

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
