package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"volume-mover/internal/api"
	"volume-mover/internal/text"
)

// List is a table of moves. Their progress gets lines of its own, if it does not fit the width.
func List(moves []api.VolumeMove, layout Layout) string {
	if len(moves) == 0 {
		return "There are no moves.\n"
	}
	header := []string{"NAME", "CLAIMS", "FROM", "TO", "AGE", "PHASE"}
	if layout.Wide {
		header = slices.Insert(header, len(header)-1, wideColumns...)
	}
	wide, narrow := layout.begin(header), layout.begin(header)
	var below table
	var troubles strings.Builder
	for i := range moves {
		move := &moves[i]
		from, to := ends(move)
		cells := []string{move.Name, Claims(move), cmp.Or(from, "-"), to, Age(move.CreationTimestamp)}
		if layout.Wide {
			cells = append(cells, wideCells(move)...)
		}
		phase := []string{string(Phase(move))}
		details := standing(move)
		wide.add(slices.Concat(cells, []string{strings.Join(slices.Concat(phase, details), ", ")})...)
		narrow.add(slices.Concat(cells, phase)...)
		below.field(move.Name, strings.Join(details, ", "))
		troubles.WriteString(troubleOf(move))
	}
	if layout.Wide || wide.fits(layout.Width) {
		return wide.String() + troubles.String()
	}
	return narrow.String() + "\n" + below.String() + troubles.String()
}

var wideColumns = []string{"SENT", "DOWNTIME", "REASON"}

func wideCells(move *api.VolumeMove) []string {
	s := move.Status
	downtime := "-"
	if s.Downtime != nil {
		downtime = text.Duration(s.Downtime.Round(100 * time.Millisecond))
	}
	return []string{text.Bytes(s.Progress.SentBytes), downtime, cmp.Or(string(s.Reason), "-")}
}

// ends names the nodes of a move. One of another cluster comes after its context.
func ends(move *api.VolumeMove) (from, to string) {
	from, to = move.Nodes()
	if !move.CrossesClusters() {
		return from, to
	}
	abroad := cmp.Or(move.Spec.Partner.Context, "other") + ":"
	if move.Sends() {
		return from, abroad + to
	}
	return abroad + from, to
}

// standing is what there is to say of a move after its phase.
func standing(move *api.VolumeMove) (details []string) {
	s := move.Status
	if s.Progress.Summary != "" {
		details = append(details, s.Progress.Summary)
	} else if keepsAfterFailure(move) {
		details = append(details, "copy kept")
	}
	if s.ExpectedDowntime != nil {
		details = append(details, "expect "+s.ExpectedDowntime.Duration.String()+" down")
	}
	if s.Progress.Resumes > 0 && !s.Phase.Ended() {
		details = append(details, text.Count(s.Progress.Resumes, "resume"))
	}
	return details
}

// troubleOf is a line for below the list, which is too long for a column.
func troubleOf(move *api.VolumeMove) string {
	switch s := move.Status; {
	case s.Phase == api.Failed:
		return paragraph("", move.Name+" failed: "+s.Message)
	case s.LastError != nil && !s.Phase.Ended():
		last := s.LastError
		return paragraph("", fmt.Sprintf("%s had an error %s ago: %s", move.Name, Age(last.At), last.Message))
	}
	return ""
}
