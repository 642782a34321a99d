package controller

import (
	"fmt"
	"strings"
	"time"

	"volume-mover/internal/api"
	"volume-mover/internal/text"
)

const (
	// A pass that is this short, or not this much shorter than the one before,
	// is as good as passes will get.
	shortPass  = time.Second
	shrinkage  = 0.8
	manyPasses = 10
	// A copy that waits is refreshed this often, or so that it is idle half the time.
	refreshEvery = 30 * time.Second
	// auditRate is a low guess, in bytes a second, at how fast a volume is read whole.
	auditRate = 100 << 20
	// rebindTime is what a cutover takes besides the final pass and the pods' own stop and start.
	rebindTime = 2 * time.Second
)

// converged reports whether another pass would make the final one no shorter.
func converged(passes api.Passes, took time.Duration) bool {
	if took < shortPass || passes.Round >= manyPasses {
		return true
	}
	return passes.Ended > 0 && took.Seconds() > shrinkage*passes.Last.Seconds()
}

// estimate is how long the final pass should take.
func estimate(m *api.VolumeMove) time.Duration {
	expected := m.Status.Passes.Last.Duration
	if m.Spec.Verify == api.VerifyFull {
		expected += time.Duration(float64(m.Status.Progress.TotalBytes) / auditRate * float64(time.Second))
	}
	return expected
}

// holdReason says why a converged move does not cut over now, or returns "".
func holdReason(m *api.VolumeMove) string {
	command := fmt.Sprintf("`mover-ctl transfer cutover %s`", m.Name)
	switch expected := estimate(m); {
	case m.Spec.CutoverRequests > m.Status.CutoverRequests:
		return ""
	case m.Status.Abandoned != "":
		return fmt.Sprintf("%s, so the workload is back on %s; try again with %s", m.Status.Abandoned, m.Status.SourceNode, command)
	case m.Spec.Cutover == api.CutoverManual:
		return "the copy is kept fresh until you run " + command
	case expected > m.Spec.MaxDowntime.Duration:
		return fmt.Sprintf("the final pass would take about %s, over the limit of %s; wait for a quieter time, or add --max-downtime to %s",
			text.Duration(expected), text.Duration(m.Spec.MaxDowntime.Duration), command)
	}
	return ""
}

// stale reports whether a copy that is waiting should be refreshed.
func stale(passes api.Passes, now time.Time) bool {
	return passes.EndedAt == nil || now.Sub(passes.EndedAt.Time) > max(refreshEvery, passes.Last.Duration)
}

// summary is a move's progress in a few words.
func summary(m *api.VolumeMove, paused bool) string {
	p := m.Status.Progress
	var parts []string
	if m.Status.Phase == api.Copying && p.TotalBytes > 0 {
		parts = append(parts, fmt.Sprintf("%d%% of %s", int(100*float64(p.DoneBytes)/float64(p.TotalBytes)), text.Bytes(p.TotalBytes)))
	}
	switch left := p.Left(); {
	case paused:
		parts = append(parts, "paused")
	case m.Status.Phase == api.Copying && left > 0:
		parts = append(parts, text.Bytes(p.BytesPerSecond)+"/s", left.String()+" left")
	case m.OldCopyBytes() > 0:
		parts = append(parts, "old copy kept, "+text.Bytes(m.OldCopyBytes()))
	case m.KeepsOldCopy():
		parts = append(parts, "old copy kept")
	}
	return strings.Join(parts, ", ")
}
