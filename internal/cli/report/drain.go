package report

import (
	"cmp"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/problem"
	"volume-mover/internal/text"
)

// DrainResult is what drain prints with -o.
type DrainResult struct {
	Node         string           `json:"node"`
	Namespace    string           `json:"namespace,omitempty"`
	Phase        api.Phase        `json:"phase"`
	Message      string           `json:"message,omitempty"`
	Reason       problem.Reason   `json:"reason,omitempty"`
	Since        *metav1.Time     `json:"since,omitempty"`
	SafeToRemove bool             `json:"safeToRemove"`
	Groups       []api.DrainGroup `json:"groups"`
	Remains      []api.Remain     `json:"remains"`
}

// SummariseDrain is a drain for a program to read.
func SummariseDrain(d *api.NodeDrain) DrainResult {
	s := d.Status
	return DrainResult{
		Node: d.Name, Namespace: d.Spec.Namespace,
		Phase: cmp.Or(s.Phase, api.Pending), SafeToRemove: s.Phase == api.Succeeded,
		Message: s.Message, Reason: s.Reason, Since: s.Since,
		Groups: append([]api.DrainGroup{}, s.Groups...), Remains: append([]api.Remain{}, s.Remains...),
	}
}

// DrainCommand is the one that attaches to a drain.
func DrainCommand(d *api.NodeDrain) string {
	return "mover-ctl drain " + d.Name + text.NamespaceFlag(d.Spec.Namespace)
}

// DrainPlan says which claims go where, and what stays.
func DrainPlan(d *api.NodeDrain) string {
	if len(d.Status.Groups) == 0 && d.Spec.Namespace != "" {
		return fmt.Sprintf("No claim of %s has its volume on %s.\n%s", d.Spec.Namespace, d.Name, whatStays(d))
	}
	if len(d.Status.Groups) == 0 {
		return "No claim has its volume on " + d.Name + ".\n" + whatStays(d)
	}
	rows := table{{"  CLAIMS", "USED", "TO"}}
	for _, g := range d.Status.Groups {
		rows.add("  "+claimsIn(g), sizeOf(g), cmp.Or(g.TargetNode, "(stays)"))
	}
	pace := text.Count(int64(d.Spec.Parallel), "cutover")
	return fmt.Sprintf("Plan for %s, with %s at a time:\n%s%s", d.Name, pace, rows, whatStays(d))
}

func whatStays(d *api.NodeDrain) string {
	var out strings.Builder
	out.WriteString(groupsLeft(d.Status.Groups))
	for _, remain := range d.Status.Remains {
		label := "Note: "
		if remain.Live {
			label = "Stays: "
		}
		out.WriteString(paragraph(label, remain.What+"; "+remain.Advice+"."))
	}
	return out.String()
}

// DrainOutcome has a line for each claim of a drain that has ended.
func DrainOutcome(d *api.NodeDrain) string {
	rows := claimsAfter(d.Status.Groups, d.Name)
	if d.Status.Phase == api.Cancelled {
		return rows.String()
	}
	return rows.String() + whatStays(d)
}

// DrainCancelled says how a drain that was cancelled has left its node.
func DrainCancelled(d *api.NodeDrain) string {
	if d.Status.Cordoned {
		return "The drain was cancelled, and " + d.Name + " is uncordoned.\n"
	}
	return "The drain was cancelled, and " + d.Name + " stays cordoned, as it was before.\n"
}

// AfterDrain says what to do with a node that is safe to remove.
func AfterDrain(d *api.NodeDrain, hasOldCopies bool) string {
	next := text.Safe(d.Status.Message) + ". Next:\n"
	if hasOldCopies {
		scope := text.NamespaceFlag(d.Spec.Namespace)
		next += "  mover-ctl transfer cleanup --node " + d.Name + scope + "   # deletes the old copies\n"
	}
	return next + fmt.Sprintf("  kubectl drain %s --ignore-daemonsets\n  kubectl delete node %[1]s\n", d.Name)
}
