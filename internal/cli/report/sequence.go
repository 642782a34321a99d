package report

import (
	"cmp"
	"fmt"
	"strings"

	"volume-mover/internal/api"
	"volume-mover/internal/problem"
	"volume-mover/internal/progress"
	"volume-mover/internal/text"
)

func claimsIn(g api.DrainGroup) string { return g.Namespace + "/" + strings.Join(g.Claims, ",") }

func sizeOf(g api.DrainGroup) string {
	if g.Requested {
		return "unknown; " + text.Bytes(g.Bytes) + " requested"
	}
	return text.Bytes(g.Bytes)
}

// groupsLeft says why groups stay, and what to do next.
func groupsLeft(groups []api.DrainGroup) string {
	var out strings.Builder
	for _, g := range groups {
		switch words := claimsIn(g) + ": " + g.Message + "."; {
		case g.State == api.GroupFailed && g.Reason != problem.GroupMoveDeleted:
			out.WriteString(paragraph("Stays: ",
				words+" See `mover-ctl transfer status "+g.Move+"`, and then try again."))
		case g.State == api.GroupBlocked || g.State == api.GroupFailed:
			out.WriteString(paragraph("Stays: ", words))
		case g.State == api.GroupMoved && g.Message != "":
			out.WriteString(paragraph("Note: ", words))
		}
	}
	return out.String()
}

// claimsAfter has a line for each claim. It takes the node of a drain.
func claimsAfter(groups []api.DrainGroup, drained string) (rows table) {
	for _, g := range groups {
		where := "is still on " + cmp.Or(g.SourceNode, drained, "its node")
		switch {
		case g.State == api.GroupMoving:
			where = "is being moved by " + g.Move
		case g.State != api.GroupMoved && g.State != api.GroupStarting:
		case g.TargetNode == g.SourceNode:
			where = "has its new volume on " + g.TargetNode
		default:
			where = "moved to " + g.TargetNode
		}
		for _, claim := range g.Claims {
			rows.add(g.Namespace+"/"+claim, where)
		}
	}
	return rows
}

// SequenceNews remembers what has been told of a drain or a set. Its zero value is ready.
type SequenceNews struct {
	planned bool
	told    map[string]api.GroupState
}

// Of returns the lines that have not been told yet: the plan, and how each move begins and ends.
func (n *SequenceNews) Of(s *api.Standing, plan func() string) string {
	if n.told == nil {
		n.told = map[string]api.GroupState{}
	}
	var out strings.Builder
	if !n.planned && (s.Phase == api.Draining || s.Phase == api.Rolling) {
		n.planned = true
		out.WriteString(plan())
	}
	for _, g := range s.Groups {
		if line := groupNews(g); line != "" && n.told[claimsIn(g)] != g.State {
			n.told[claimsIn(g)] = g.State
			out.WriteString(text.Safe(line) + "\n")
		}
	}
	return out.String()
}

func groupNews(g api.DrainGroup) string {
	switch g.State {
	case api.GroupMoving:
		return fmt.Sprintf("Moving %s to %s, as %s.", claimsIn(g), g.TargetNode, g.Move)
	case api.GroupMoved:
		return fmt.Sprintf("Moved %s.", claimsIn(g))
	case api.GroupFailed:
		return fmt.Sprintf("Could not move %s: %s.", claimsIn(g), g.Message)
	}
	return ""
}

// SequenceView adds up the moves that are under way. If there are several, each has a line too.
func SequenceView(s *api.Standing, moves []api.VolumeMove) progress.View {
	view := progress.View{Phase: string(cmp.Or(s.Phase, api.Pending)), Note: s.Message, Reason: s.Reason}
	var lines table
	for i := range moves {
		move := &moves[i]
		one := MoveView(move)
		view.Done += one.Done
		view.Total += one.Total
		view.Fault = cmp.Or(view.Fault, one.Fault)
		if len(moves) == 1 {
			view.Phase = one.Phase
			view.Remark = one.Remark
			break
		}
		if move.Status.Reason == problem.AwaitingTurn {
			one.Remark = "waits for its turn"
		}
		lines.add("  "+Claims(move), one.Phase, cmp.Or(one.Remark, progress.Figures(one, 0)))
	}
	for line := range strings.Lines(lines.String()) {
		view.Parts = append(view.Parts, strings.TrimRight(line, " \n"))
	}
	return view
}
