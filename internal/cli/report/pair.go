package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"volume-mover/internal/api"
	"volume-mover/internal/cli/cluster"
	"volume-mover/internal/cli/kept"
	"volume-mover/internal/text"
)

// Pair is one half of a move to another name, namespace or cluster.
type Pair struct {
	Move *api.VolumeMove
	// Partner is the other half, or nil if that has not been read.
	Partner *api.VolumeMove
	Places  cluster.Places
	// Flags are what a command needs to find the other cluster.
	Flags string
}

func kindOf(pair *cluster.Pair) string {
	switch {
	case pair.Live:
		return "live clone"
	case pair.Clone:
		return "clone"
	}
	return "move"
}

// journey says which claims go where, within a sentence.
func journey(move *api.VolumeMove, places cluster.Places) string {
	partner := move.Spec.Partner
	var theirs []string
	for _, claim := range partner.Claims {
		theirs = append(theirs, claim.There)
	}
	here := Claims(move) + " on " + move.Spec.TargetNode + places.Own
	there := partner.Namespace + "/" + strings.Join(theirs, ",") + " on " + partner.Node + places.Partners
	if move.Sends() {
		return here + " to " + there
	}
	return there + " to " + here
}

// Replaced says what a receiver keeps.
func Replaced(move *api.VolumeMove) string {
	return fmt.Sprintf("What %s/%s held before is kept on %s, and is the only copy of that data.",
		move.Spec.Namespace, strings.Join(kept.MovedClaims(move), ","), move.Status.SourceNode)
}

// Summarise is the half for a program to read.
func (p Pair) Summarise() MoveResult {
	result := Summarise(p.Move)
	result.Pair.Pods = p.podsThere()
	result.Pair.Next = p.next()
	return result
}

// String is the half for a person to read.
func (p Pair) String() string {
	move := p.Move
	pair := cluster.PairOf(move)
	headline := fmt.Sprintf("%s: the %s of %s", Phase(move), kindOf(pair), journey(move, p.Places))
	var details table
	switch {
	case hasMoved(move) && pair.Clone:
		headline = "Cloned " + journey(move, p.Places)
	case hasMoved(move):
		headline = "Moved " + journey(move, p.Places)
	}
	if hasMoved(move) && pair.Live {
		details.field("Note", "the source was in use, so the clone is not of one instant")
	}
	for _, pod := range p.podsThere() {
		details.field("Pod", pod+" runs on "+move.Spec.Partner.Node+p.Places.Partners)
	}
	if s := move.Status; hasMoved(move) && move.Departs() && s.Fence != nil && s.Fence.Pods > 0 && s.Downtime != nil {
		untilBound := slices.DeleteFunc(slices.Clone(s.Timeline), func(t api.TimedStep) bool {
			return t.Step == api.StepRestart
		})
		details.field("Cutover", text.Duration(s.Downtime.Round(100*time.Millisecond))+describeTimeline(untilBound))
	}
	out := describe(move, headline, details)
	if next := p.next(); len(next) > 0 {
		out += "Next:\n"
		for i, step := range next {
			out += paragraph(fmt.Sprintf("  %d. ", i+1), step)
		}
	}
	out += howToFree(move, text.Safe(p.Flags))
	if p.Partner != nil && p.Partner.Receives() {
		out += howToFree(p.Partner, text.Safe(p.Flags))
	}
	return out
}

func (p Pair) podsThere() []string {
	if p.Partner == nil || !p.Partner.Receives() {
		return nil
	}
	return p.Partner.Status.Pods
}

// next is what a move that has succeeded leaves for the user to do.
func (p Pair) next() (steps []string) {
	move, partner := p.Move, p.Move.Spec.Partner
	if !hasMoved(move) || !move.Sends() || move.CleanedUp() && !move.Clones() {
		return nil
	}
	there := "namespace " + partner.Namespace + p.Places.Partners
	first := partner.Claims[0]
	inPlace := !partner.OtherCluster && partner.Namespace == move.Spec.Namespace
	down := ""
	if fence := move.Status.Fence; fence != nil && fence.Pods > 0 {
		down = " It is down until then."
	}
	switch {
	case len(p.podsThere()) > 0:
	case p.Partner != nil && p.Partner.Status.Fence != nil && p.Partner.Status.Fence.Pods > 0:
		steps = append(steps, fmt.Sprintf("The pods in %s are not ready yet. See `mover-ctl transfer status %s%s`.",
			there, partner.Move, p.Flags))
	case move.Clones():
		steps = append(steps, fmt.Sprintf("Use claim %s in %s.", first.There, there))
	case inPlace:
		steps = append(steps, fmt.Sprintf("Change the workload to use claim %s.%s", first.There, down))
	default:
		steps = append(steps, fmt.Sprintf("Apply the workload in %s.%s "+
			"A StatefulSet adopts a claim that has the name that it would give it.", there, down))
	}
	switch {
	case !move.Departs():
	case inPlace:
		steps = append(steps, fmt.Sprintf("Delete claim %s once nothing names it. It stays Lost until then.",
			first.Here))
	default:
		steps = append(steps, fmt.Sprintf("Delete the old workload%s, and only then %s. "+
			"That stays Lost meanwhile, so that nothing starts on old or empty data.", p.Places.Own, Claims(move)))
	}
	return steps
}
