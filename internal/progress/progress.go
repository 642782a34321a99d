// Package progress shows how a transfer is going: a bar on a terminal, and a
// line every few seconds elsewhere.
package progress

import (
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"volume-mover/internal/text"
)

const (
	lineEvery  = 3 * time.Second
	rateWindow = 5 * time.Second
	barSteps   = 1000
)

// View is the state of a transfer at one moment.
type View struct {
	Phase       string
	Done, Total int64
	// Note is printed once, when it changes.
	Note string
}

type sample struct {
	at   time.Time
	done int64
}

// Display is for one goroutine. Close it before printing anything else.
type Display struct {
	out       *os.File
	container *mpb.Progress // nil unless out is a terminal
	bar       *mpb.Bar
	phase     atomic.Pointer[string]
	figures   atomic.Pointer[string]

	last      View
	printedAt time.Time
	samples   []sample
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
	figures := Figures(view, d.rate(view.Done, now))
	if d.container != nil {
		d.phase.Store(&view.Phase)
		d.figures.Store(&figures)
		d.bar.SetCurrent(int64(barSteps * min(1, float64(view.Done)/float64(max(view.Total, 1)))))
	} else if view.Phase != d.last.Phase && now.Sub(d.printedAt) > time.Second || now.Sub(d.printedAt) > lineEvery {
		d.println(fmt.Sprintf("%-12s %s", view.Phase, figures))
		d.printedAt = now
	}
	if view.Note != d.last.Note && view.Note != "" {
		d.println(text.Safe(view.Note))
	}
	d.last = view
}

func (d *Display) println(line string) {
	if d.container != nil {
		_, _ = fmt.Fprintln(d.container, line)
	} else {
		_, _ = fmt.Fprintln(d.out, line)
	}
}

// rate is in bytes a second, over the last few seconds of this pass.
func (d *Display) rate(done int64, now time.Time) float64 {
	if done < d.last.Done {
		d.samples = nil
	}
	d.samples = append(d.samples, sample{now, done})
	for len(d.samples) > 2 && now.Sub(d.samples[1].at) > rateWindow {
		d.samples = d.samples[1:]
	}
	if span := now.Sub(d.samples[0].at); span > time.Second/2 {
		return float64(done-d.samples[0].done) / span.Seconds()
	}
	return 0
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
