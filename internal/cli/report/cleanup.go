package report

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"volume-mover/internal/api"
	"volume-mover/internal/cli/cluster"
	"volume-mover/internal/cli/kept"
	"volume-mover/internal/text"
)

var keptKinds = map[kept.Kind]string{
	kept.OldCopy:    "Claim %s has moved. A cleanup deletes its old copy, %s on %s.",
	kept.TargetCopy: "Claim %s has not moved. A cleanup deletes its copy on the target, %s on %s.",
	kept.Source: "Claim %s was deleted, and its volume had the policy Delete. " +
		"A cleanup deletes its source too, %s on %s, and leaves none of its data.",
}

// KeptCopy says what a cleanup would delete, and why it is there.
func KeptCopy(c kept.Copy) string { return fmt.Sprintf(keptKinds[c.Kind], c.Claim, c.Name(), c.Node) }

// Copies names what a move keeps, within a sentence.
func Copies(move *api.VolumeMove, copies []kept.Copy) string {
	if move.Status.Phase != api.Succeeded || len(copies) == 0 {
		return "the copies of move " + move.Name
	}
	names := make([]string, len(copies))
	for i, c := range copies {
		names[i] = c.Name()
	}
	return strings.Join(names, " and ") + " on " + move.Status.SourceNode
}

// CleanedUp is the outcome of a cleanup that has been done. The controller notes what it could not delete.
func CleanedUp(move *api.VolumeMove, what string) string {
	c := meta.FindStatusCondition(move.Status.Conditions, api.ConditionCleanedUp)
	switch {
	case c == nil || c.Message == "":
		return "Deleted " + what + ".\n"
	case slices.ContainsFunc(move.Status.Volumes, func(v api.MovedVolume) bool { return v.DeletedBy != "" }):
		return text.Safe("The cleanup of "+what+" has ended: "+c.Message) + ".\n"
	case move.Status.Phase == api.Succeeded:
		return text.Safe("Removed the old volume, but "+c.Message) + ".\n"
	}
	return text.Safe("Cleaned up after move "+move.Name+", but "+c.Message) + ".\n"
}

// NoOldCopies is for a node that has none to clean up.
func NoOldCopies(node string, scope cluster.Scope) string {
	if scope == "" {
		return "No move has an old copy on " + node + ".\n"
	}
	return fmt.Sprintf("No move has an old copy on %s, in %s.\n", node, text.Safe(scope.String()))
}
