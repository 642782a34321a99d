package agent

import (
	"context"
	"time"

	"volume-mover/internal/api"
	"volume-mover/internal/text"
	"volume-mover/transfer"
)

// auditAgainAfter is the pause after an audit that could not be made.
const auditAgainAfter = 30 * time.Second

// audit reads an old copy in the background, since that can take hours.
type audit struct {
	cancel  context.CancelFunc
	done    chan struct{}
	outcome api.Audit // set before done is closed
}

// auditSource sees to it that the source is being audited, and notes in report what has come of that.
func (e *end) auditSource(dir string, report *api.SideStatus) waiter {
	if e.audit == nil {
		e.audit = e.startAudit(dir)
	}
	running := e.audit
	select {
	case <-running.done:
	default:
		return func(ctx context.Context) { awaitClosed(ctx, running.done, idleLookEvery) }
	}
	if e.lifetime.Err() != nil { // it was only cut off
		return pauseFor(0)
	}
	report.Audit = &running.outcome
	if running.outcome.Made() { // it is kept, in case the report does not get through
		return pauseFor(idleLookEvery)
	}
	e.audit = nil
	e.notBefore = time.Now().Add(auditAgainAfter)
	return pauseFor(0)
}

func (e *end) startAudit(dir string) *audit {
	ctx, cancel := context.WithCancel(e.lifetime)
	started := &audit{cancel: cancel, done: make(chan struct{})}
	pause := pauseFor(time.Until(e.notBefore))
	e.workers.Go(func() {
		defer close(started.done)
		defer cancel()
		pause(ctx)
		found, err := e.recheckInTurn(ctx, dir)
		if err != nil {
			started.outcome.Error = text.Safe(err.Error())
			return
		}
		started.outcome.DifferenceCount = found.DifferenceCount
		started.outcome.Differences = describeDifferences(found.Differences)
	})
	return started
}

func (e *end) recheckInTurn(ctx context.Context, dir string) (*transfer.Result, error) {
	if err := e.checkPath(dir); err != nil {
		return nil, err
	}
	if err := e.auditing.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer e.auditing.Release(1)
	return e.agent.RecheckAt(ctx, e.id, dir)
}

func (e *end) withdrawAudit() {
	if e.audit != nil {
		e.audit.cancel()
		e.audit = nil
	}
}
