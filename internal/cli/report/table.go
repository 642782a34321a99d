// Package report draws results: as text for people, and as the values that -o json prints.
package report

import (
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"volume-mover/internal/text"
)

const hiddenXattrs = "any trusted.* attributes were not seen: that takes CAP_SYS_ADMIN"

// paragraph is a label and its text, which on a terminal is wrapped to fit.
func paragraph(label, body string) string {
	return text.Wrap(label, text.Safe(body), text.Width(os.Stdout))
}

// Layout is how a list is drawn.
type Layout struct {
	Width int
	// Wide adds columns, whatever the width. Headless is for rows that follow others.
	Wide, Headless bool
}

func (l Layout) begin(header []string) table {
	if l.Headless {
		return nil
	}
	return table{header}
}

// table lines up rows of cells.
type table [][]string

func (t *table) add(cells ...string) { *t = append(*t, cells) }

// field adds an indented label with its value, if there is one.
func (t *table) field(label, value string) {
	if value != "" {
		t.add("  "+label, value)
	}
}

func (t table) String() string {
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, row := range t {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = text.Safe(cell)
		}
		_, _ = fmt.Fprintln(w, strings.Join(cells, "\t")) // a Builder does not fail
	}
	_ = w.Flush()
	return out.String()
}

func (t table) fits(width int) bool {
	for line := range strings.Lines(t.String()) {
		if len(line)-len("\n") > width {
			return false
		}
	}
	return true
}

// Age is how long ago something was, as kubectl writes it.
func Age(since metav1.Time) string { return duration.HumanDuration(time.Since(since.Time)) }
