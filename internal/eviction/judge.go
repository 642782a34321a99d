// Package eviction is the webhook that keeps a drain from evicting a pod before its data has moved.
// It fails open: the guard pod is what holds the node, and this only spares the workload its downtime.
package eviction

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"volume-mover/internal/api"
	"volume-mover/internal/drain"
	"volume-mover/internal/facts"
	"volume-mover/internal/paths"
	"volume-mover/internal/problem"
)

// retriesWithin is how soon after a pod is replaced an evictor that retries by name is sure to have tried again.
const retriesWithin = 2 * time.Minute

// request is an eviction, with all that bears on it.
type request struct {
	user string
	now  time.Time
	pod  *corev1.Pod
	// node and guard are nil if the pod has none.
	node  *corev1.Node
	guard *api.NodeGuard
	// tied names a claim of the pod that only its node has the data of, or is "".
	tied string
	// movedFrom is the node off which a drain of this user's is taking, or has taken, a claim of the pod. It may be "".
	movedFrom string
}

// beingDrained reports whether the eviction is from a cordoned node that has yet to be released.
func (r request) beingDrained() bool {
	if r.node == nil || !r.node.Spec.Unschedulable || !facts.OptedIn(r.node) || facts.GivenUp(r.node) {
		return false
	}
	return r.guard == nil || r.guard.Status.NodeUID != r.node.UID || r.guard.Status.Phase != api.GuardReleased
}

// mayBeReplacement reports whether a pod may have taken the name of the one that is meant.
func (r request) mayBeReplacement() bool {
	generated := facts.OwnedBy(r.pod, "ReplicaSet") || facts.JobOf(r.pod) != ""
	young := r.now.Sub(r.pod.CreationTimestamp.Time) < retriesWithin
	return young && !generated && (r.node == nil || !r.node.Spec.Unschedulable)
}

// heldDirectory is one for which the pod should stay, or "". One that is kept has its
// pods evicted last, so that they are not down for as long as anything else takes.
func (r request) heldDirectory() string {
	free := facts.Ignored(r.node, r.guard)
	if r.guard != nil && r.guard.Status.Reason == problem.KeptInUse {
		keeps, _ := facts.DirsListed(r.node, api.KeepDirsAnnotation)
		free = append(free, keeps...)
	}
	for _, dir := range drain.HostDataOf(r.pod) {
		if !paths.AnyHolds(free, dir) {
			return dir
		}
	}
	return ""
}

func (r request) ours(name string) bool {
	return r.pod.Namespace == api.Namespace && r.pod.Labels[api.NameLabel] == name
}

func (r request) judge() admission.Response {
	holds := r.guard != nil && r.guard.Status.Phase.Holds()
	switch {
	case facts.Finished(r.pod) || r.pod.DeletionTimestamp != nil:
		return admission.Allowed("")
	case r.beingDrained() && r.tied != "":
		return r.later(fmt.Sprintf("the pod will move with its claim %s", r.tied))
	case r.beingDrained() && r.heldDirectory() != "":
		return r.later(fmt.Sprintf("the pod has data in the host's %q", r.heldDirectory()))
	case r.beingDrained() && holds && r.ours(api.ControllerName):
		return r.later("this controller stays while data is moving")
	case holds && r.ours(api.GuardName) && r.pod.Spec.RestartPolicy != corev1.RestartPolicyNever:
		return r.later(r.node.Name + " must not go yet")
	case r.movedFrom != "":
		return refusal(http.StatusNotFound, metav1.StatusReasonNotFound,
			fmt.Sprintf("the pod of this name on %s is gone, and this one has taken its place", r.movedFrom))
	case r.tied != "" && !facts.OptedIn(r.node):
		return admission.Allowed("").WithWarnings(fmt.Sprintf(
			"pod %s/%s is tied to %s by its claim %s; to have a drain move that, label the node %s=%s",
			r.pod.Namespace, r.pod.Name, r.node.Name, r.tied, api.OnDrainLabel, api.OnDrainMove))
	}
	return admission.Allowed("")
}

// later is the answer that makes an evictor try again, as a disruption budget does.
func (r request) later(message string) admission.Response {
	switch {
	case !r.node.Spec.Unschedulable:
		message += ": it is not cordoned, so its data stays"
	case r.guard != nil && r.guard.Status.Phase == api.GuardHolding:
		message += ": " + r.guard.Status.Message
	}
	return refusal(http.StatusTooManyRequests, metav1.StatusReasonTooManyRequests, message)
}

func refusal(code int32, reason metav1.StatusReason, message string) admission.Response {
	response := admission.Denied(message)
	response.Result.Code = code
	response.Result.Reason = reason
	return response
}

// movesClaimOf reports whether a drain has, or has had, a move for one of a pod's claims.
func movesClaimOf(d *api.NodeDrain, pod *corev1.Pod) bool {
	claims := facts.ClaimsOf(pod)
	return d != nil && slices.ContainsFunc(d.Status.Groups, func(g api.DrainGroup) bool {
		shares := slices.ContainsFunc(g.Claims, func(claim string) bool { return slices.Contains(claims, claim) })
		return g.Move != "" && g.Namespace == pod.Namespace && shares
	})
}
