// Package progress shows how a transfer is going: a bar on a terminal, and a
// line every few seconds elsewhere.
package progress

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"volume-mover/internal/problem"
	"volume-mover/internal/text"
)

const (
	lineEvery   = 3 * time.Second
	repeatEvery = time.Minute
	barSteps    = 1000
)

// View is the state of a transfer at one moment.
type View struct {
	Phase       string
	Done, Total int64
	// Remark is shown in place of the figures.
	Remark string
	// Parts are lines for the pieces of the work.
	Parts []string
	// Note says what the work waits for. It is printed once, if that wait lasts.
	Note string
	// Reason, if set, tells one wait from the next while the words of Note change.
	Reason problem.Reason
	// Fault is an error or an outage. It is printed once, at once, in place of Note.
	Fault string
}

// Display is for one goroutine. Close it before printing anything else.
type Display struct {
	out       *os.File
	container *mpb.Progress // nil unless out is a terminal
	bar       *mpb.Bar
	phase     atomic.Pointer[string]
	figures   atomic.Pointer[string]
	parts     []part

	notes     notes
	lastPhase string
	printed   string
	printedAt time.Time
	meter     text.Meter
}

// part is a line below the bar.
type part struct {
	bar  *mpb.Bar
	text *atomic.Pointer[string]
}

// New starts a display on out.
func New(out *os.File) *Display {
	d := &Display{out: out}
	d.phase.Store(new(""))
	d.figures.Store(new(""))
	if term.IsTerminal(int(out.Fd())) && os.Getenv("TERM") != "dumb" {
		d.container = mpb.New(mpb.WithOutput(out), mpb.WithWidth(40))
		d.bar = d.container.AddBar(barSteps+1, // never full, since a later pass starts it again
			mpb.PrependDecorators(column(&d.phase, 12)),
			mpb.AppendDecorators(column(&d.figures, 46)),
		)
	}
	return d
}

func column(content *atomic.Pointer[string], width int) decor.Decorator {
	return decor.Any(func(decor.Statistics) string { return fmt.Sprintf("%-*s", width, *content.Load()) })
}

// Show updates the display.
func (d *Display) Show(view View) {
	now := time.Now()
	figures := cmp.Or(view.Remark, Figures(view, d.meter.Rate(view.Done, now)))
	if d.container != nil {
		d.phase.Store(&view.Phase)
		d.figures.Store(&figures)
		d.bar.SetCurrent(int64(barSteps * min(1, float64(view.Done)/float64(max(view.Total, 1)))))
		d.showParts(view.Parts)
	} else {
		d.log(view, figures, now)
	}
	if note := d.notes.due(view, now); note != "" {
		d.Print(text.Wrap("", text.Safe(note), text.Width(d.out)))
	}
}

func (d *Display) showParts(lines []string) {
	for _, spare := range d.parts[min(len(lines), len(d.parts)):] {
		spare.bar.Abort(true)
	}
	d.parts = d.parts[:min(len(lines), len(d.parts))]
	for i, line := range lines {
		if i < len(d.parts) {
			d.parts[i].text.Store(&line)
			continue
		}
		content := &atomic.Pointer[string]{}
		content.Store(&line)
		bar := d.container.New(0, mpb.NopStyle(), mpb.PrependDecorators(column(content, 0)))
		d.parts = append(d.parts, part{bar, content})
	}
}

// log prints a line now and then, in place of the bar.
func (d *Display) log(view View, figures string, now time.Time) {
	phase := view.Phase
	quiet := now.Sub(d.printedAt)
	due := quiet > lineEvery || phase != d.lastPhase && quiet > time.Second
	d.lastPhase = phase
	line := strings.TrimSpace(fmt.Sprintf("%-12s %s", phase, figures))
	line = strings.Join(append([]string{line}, view.Parts...), "\n")
	if due && (line != d.printed || quiet > repeatEvery) { // a wait of days should not fill a log
		d.println(line)
		d.printed = line
		d.printedAt = now
	}
}

// Print writes whole lines, if there are any, above the bar.
func (d *Display) Print(lines string) {
	if lines != "" {
		d.println(strings.TrimSuffix(lines, "\n"))
	}
}

func (d *Display) println(line string) {
	if d.container != nil {
		_, _ = fmt.Fprintln(d.container, line)
	} else {
		_, _ = fmt.Fprintln(d.out, line)
	}
}

// Figures writes the bytes, the rate and the time left, as far as they are known.
func Figures(view View, rate float64) string {
	if view.Done == 0 && view.Total == 0 {
		return ""
	}
	figures := text.Bytes(view.Done)
	if view.Total > 0 {
		figures += " of " + text.Bytes(view.Total)
	}
	if rate >= 1 && view.Done != view.Total {
		figures += ", " + text.Bytes(int64(rate)) + "/s"
		if seconds := float64(view.Total-view.Done) / rate; seconds > 0 && seconds < 1e7 {
			figures += ", " + (time.Duration(seconds+1) * time.Second).String() + " left"
		}
	}
	return figures
}

// Close takes the bar off the screen.
func (d *Display) Close() {
	if d.container != nil {
		d.showParts(nil)
		d.bar.Abort(true)
		d.container.Wait()
	}
}
