package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"volume-mover/internal/drain"
	"volume-mover/internal/text"
)

// Volumes is a table of claims, and below it why those that cannot move cannot.
func Volumes(entries []drain.Entry, withNamespace bool, layout Layout) string {
	header := []string{"CLAIM", "NODE", "CLASS", "REQUESTED", "USED", "MEASURED", "WORKLOAD", "OLD COPIES", "CAN MOVE"}
	if layout.Wide {
		header = append(header, "VOLUME")
	}
	rows := layout.begin(header)
	var why strings.Builder
	for _, e := range entries {
		name := e.Claim
		if withNamespace {
			name = e.Namespace + "/" + name
		}
		used, measured := usage(e)
		cells := []string{
			name, e.Node, e.StorageClass, text.Bytes(e.RequestedBytes), used, measured,
			strings.Join(e.Workloads, ","), oldCopies(e, layout.Wide), mobility(e, layout.Wide),
		}
		if layout.Wide {
			cells = append(cells, e.Volume)
		}
		for i := range cells {
			cells[i] = cmp.Or(cells[i], "-")
		}
		rows.add(cells...)
		if e.State == drain.Blocked {
			why.WriteString(paragraph(name+": ", e.Message+"."))
		}
	}
	if why.Len() > 0 {
		return rows.String() + "\n" + why.String()
	}
	return rows.String()
}

func usage(e drain.Entry) (used, measured string) {
	switch {
	case e.Block:
		return "block", ""
	case e.UsedBytes == nil && e.Measuring:
		return "", "under way"
	case e.UsedBytes == nil:
		return "", ""
	}
	used = text.Bytes(*e.UsedBytes)
	if e.RequestedBytes > 0 {
		used += fmt.Sprintf(" (%.0f%%)", 100*float64(*e.UsedBytes)/float64(e.RequestedBytes))
	}
	return used, Age(*e.MeasuredAt) + " ago"
}

func oldCopies(e drain.Entry, wide bool) string {
	var each []string
	for _, old := range e.OldCopies {
		if wide {
			each = append(each, fmt.Sprintf("%s (%s, by %s)", old.Node, text.Bytes(old.Bytes), old.Move))
		} else if !slices.Contains(each, old.Node) {
			each = append(each, old.Node)
		}
	}
	return strings.Join(each, ",")
}

func mobility(e drain.Entry, wide bool) string {
	switch {
	case e.State == drain.Movable && wide:
		return "yes, to " + e.TargetNode
	case e.State == drain.Movable:
		return "yes"
	case e.State == drain.Moving:
		return "moving, as " + e.Move
	case e.State == drain.Blocked:
		return "no: " + string(e.Reason)
	}
	return "no need: " + e.Message
}
