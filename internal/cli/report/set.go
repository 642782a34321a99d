package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/problem"
	"volume-mover/internal/text"
)

// SetResult is what move prints with -o, for many claims.
type SetResult struct {
	Name    string           `json:"name,omitempty"`
	Phase   api.Phase        `json:"phase"`
	Message string           `json:"message,omitempty"`
	Reason  problem.Reason   `json:"reason,omitempty"`
	Since   *metav1.Time     `json:"since,omitempty"`
	Groups  []api.DrainGroup `json:"groups"`
	Notes   []string         `json:"notes"`
}

// SummariseSet is a set for a program to read.
func SummariseSet(set *api.MoveSet) SetResult {
	s := set.Status
	return SetResult{
		Name: set.Name, Phase: cmp.Or(s.Phase, api.Pending), Message: s.Message, Reason: s.Reason, Since: s.Since,
		Groups: append([]api.DrainGroup{}, s.Groups...), Notes: append([]string{}, s.Notes...),
	}
}

// SetCommand is the one that attaches to a set.
func SetCommand(set *api.MoveSet) string { return "mover-ctl move --name " + set.Name }

// NothingSelected is for a selection that no claim passes.
func NothingSelected(set *api.MoveSet) string {
	if selection := set.Spec.Select; !selection.AllNamespaces {
		return "No claim of namespace " + selection.Namespace + " is selected. For all namespaces, add -A.\n"
	}
	return "No claim is selected.\n"
}

const nothingToMove = "No claim has to move.\n"

// SetPlan says which claims go where, and which stay.
func SetPlan(set *api.MoveSet) string {
	groups := set.Status.Groups
	if len(groups) == 0 {
		return nothingToMove
	}
	rows := table{{"  CLAIMS", "USED", "FROM", "TO"}}
	for _, g := range groups {
		rows.add("  "+claimsIn(g), sizeOf(g), cmp.Or(g.SourceNode, "-"), cmp.Or(g.TargetNode, "(stays)"))
	}
	pace := text.Count(int64(set.Spec.Parallel), "cutover")
	return fmt.Sprintf("Plan, with %s at a time:\n%s%s%s", pace, rows, groupsLeft(groups), notesOf(set))
}

func notesOf(set *api.MoveSet) string {
	var out strings.Builder
	for _, note := range set.Status.Notes {
		out.WriteString(paragraph("Note: ", note+"."))
	}
	return out.String()
}

// SetOutcome has a line for each claim of a set that has ended, and what is left to do.
func SetOutcome(set *api.MoveSet) string {
	groups := set.Status.Groups
	if len(groups) == 0 && set.Status.Phase == api.Succeeded {
		return nothingToMove
	}
	outcome := claimsAfter(groups, "").String()
	if set.Status.Phase == api.Cancelled {
		outcome += "Cancelled " + set.Name + ".\n"
	} else {
		outcome += groupsLeft(groups) + notesOf(set)
	}
	moved := slices.DeleteFunc(slices.Clone(groups), func(g api.DrainGroup) bool { return g.State != api.GroupMoved })
	if len(moved) > 0 {
		outcome += "The old copies stay. To free them:\n"
	}
	for _, g := range moved {
		outcome += "  mover-ctl transfer cleanup " + g.Move + "\n"
	}
	return outcome
}
