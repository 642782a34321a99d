package agent

import (
	"context"
	"sync/atomic"
	"time"

	"volume-mover/internal/api"
	"volume-mover/transfer"
)

// erasure deletes a directory in the background, since that can take hours.
type erasure struct {
	cancel  context.CancelFunc
	stalled atomic.Pointer[error]
	done    chan struct{}
	err     error // set before done is closed
}

// erase sees to it that the end's directory is being deleted, and notes in report how that stands.
func (e *end) erase(ctx context.Context, t *api.Transfer, report *api.SideStatus) (waiter, error) {
	if e.erasure == nil {
		if pause := time.Until(e.notBefore); pause > 0 {
			return pauseFor(pause), nil
		}
		live, err := e.confirm(ctx, t)
		if live == nil {
			return pauseFor(retryAfter), err
		}
		e.erasure = e.startErasure(t.End(e.side), report.Pin)
	}
	running := e.erasure
	select {
	case <-running.done:
	default:
		running.noteStall(report)
		return func(ctx context.Context) { awaitClosed(ctx, running.done, progressEvery) }, nil
	}
	e.erasure = nil
	e.notBefore = time.Now().Add(idleLookEvery)
	noteEraseTrouble(report, running.err)
	report.Erased = running.err == nil
	if report.Reason == transfer.ReasonOverlap { // the other transfer may be just ending
		e.notBefore = time.Now().Add(2 * retryAfter)
	}
	return pauseFor(time.Until(e.notBefore)), nil
}

func (e *end) startErasure(dir api.Endpoint, pin string) *erasure {
	ctx, cancel := context.WithCancel(e.lifetime)
	started := &erasure{cancel: cancel, done: make(chan struct{})}
	e.workers.Go(func() {
		defer close(started.done)
		defer cancel()
		started.err = e.checkPath(dir.Path)
		if started.err != nil {
			return
		}
		started.err = e.agent.Delete(ctx, transfer.Erasure{
			Dir: dir.Path, Mounted: dir.Mounted, Pin: pin, KeepDirectory: dir.KeepDirectory, KeepMount: true,
			Lent: dir.Block, Stalled: func(err error) { started.stalled.Store(&err) },
		})
	})
	return started
}

// noteStall leaves an earlier failure in the report while the erasure is tried again.
func (r *erasure) noteStall(report *api.SideStatus) {
	if stalled := r.stalled.Load(); stalled != nil {
		noteEraseTrouble(report, *stalled)
	}
}

// noteEraseTrouble takes nil for none. A reason that has no message is that of the last round, and stays.
func noteEraseTrouble(report *api.SideStatus, trouble error) {
	switch {
	case trouble != nil:
		report.Reason = reasonOf(trouble)
		report.Message = trouble.Error()
	case report.Message != "":
		report.Reason = ""
		report.Message = ""
	}
}

func (e *end) withdrawErasure() {
	if e.erasure != nil {
		e.erasure.cancel()
		e.erasure = nil
	}
}
