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
	// Note is printed once, when it changes.
	Note string
}

// Display is for one goroutine. Close it before printing anything else.
type Display struct {
	out       *os.File
	container *mpb.Progress // nil unless out is a terminal
	bar       *mpb.Bar
	phase     atomic.Pointer[string]
	figures   atomic.Pointer[string]

	last      View
	printed   string
	printedAt time.Time
	meter     text.Meter
}

// New starts a display on out.
func New(out *os.File) *Display {
	d := &Display{out: out}
	d.phase.Store(new(""))
	d.figures.Store(new(""))
	if term.IsTerminal(int(out.Fd())) && os.Getenv("TERM") != "dumb" {
		d.container = mpb.New(mpb.WithOutput(out), mpb.WithWidth(40))
		d.bar = d.container.AddBar(barSteps+1, // never full, since a later pass starts it again
			mpb.PrependDecorators(decor.Any(func(decor.Statistics) string { return fmt.Sprintf("%-12s", *d.phase.Load()) })),
			mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return fmt.Sprintf("%-46s", *d.figures.Load()) })),
		)
	}
	return d
}

// Show updates the display.
func (d *Display) Show(view View) {
	now := time.Now()
	figures := cmp.Or(view.Remark, Figures(view, d.meter.Rate(view.Done, now)))
	if d.container != nil {
		d.phase.Store(&view.Phase)
		d.figures.Store(&figures)
		d.bar.SetCurrent(int64(barSteps * min(1, float64(view.Done)/float64(max(view.Total, 1)))))
	} else if view.Phase != d.last.Phase && now.Sub(d.printedAt) > time.Second || now.Sub(d.printedAt) > lineEvery {
		// A wait of days should not fill a log.
		if line := strings.TrimSpace(fmt.Sprintf("%-12s %s", view.Phase, figures)); line != d.printed || now.Sub(d.printedAt) > repeatEvery {
			d.println(line)
			d.printed, d.printedAt = line, now
		}
	}
	if view.Note != d.last.Note && view.Note != "" {
		d.Print(text.Wrap("", text.Safe(view.Note), text.Width(d.out)))
	}
	d.last = view
}

// Print writes whole lines above the bar.
func (d *Display) Print(lines string) { d.println(strings.TrimSuffix(lines, "\n")) }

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
		d.bar.Abort(true)
		d.container.Wait()
	}
}
