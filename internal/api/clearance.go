package api

import (
	"volume-mover/internal/problem"
	"volume-mover/transfer"
)

// Clearance is the controller's word on whether a round of a Copy or a Compare may begin.
type Clearance struct {
	Round int64 `json:"round"`
	// Problems are why it may not.
	Problems []problem.Problem `json:"problems,omitempty"`
}

// ReasonNotCleared is that of an end that waits for its Clearance.
const ReasonNotCleared = "NotCleared"

// NeedsClearance reports whether the controller Guards either end.
func (t *Transfer) NeedsClearance() bool { return t.Guards(Source) || t.Guards(Destination) }

// Guards reports whether an end has to wait for a clearance: one that is said to be a claim's, and one that is
// written to. A move has passed the gate itself.
func (t *Transfer) Guards(side Side) bool {
	return t.End(side).Claim != nil || side == Destination && t.WritesHere()
}

// WritesHere reports whether a transfer is a copy to a node of this cluster.
func (t *Transfer) WritesHere() bool {
	return t.Spec.Mode == string(transfer.Copy) && t.Spec.Destination.Remote == nil
}

// Cleared reports whether the round that is ordered may write.
func (t *Transfer) Cleared() bool {
	c := t.Status.Clearance
	return c != nil && c.Round == t.Spec.Round && len(c.Problems) == 0
}

// Refusals are why the round that is ordered may not write, if the controller has said so.
func (t *Transfer) Refusals() problem.List {
	if c := t.Status.Clearance; c != nil && c.Round == t.Spec.Round {
		return c.Problems
	}
	return nil
}
