package agent

import (
	"context"
	"encoding/json"
	"reflect"

	"volume-mover/internal/api"
	"volume-mover/transfer"
)

// postman is an end that copies nothing, and carries letters between the halves of a pair.
type postman struct {
	line *transfer.Line
	peer transfer.Peer
}

func (p *postman) hangUp() {
	if p.line != nil {
		p.line.Close()
	}
	*p = postman{}
}

// carryLetters sends the Transfer's letter, and publishes the latest that has come.
func (e *end) carryLetters(ctx context.Context, t *api.Transfer) (waiter, error) {
	line, err := e.lineOf(t)
	if err != nil {
		return nil, err
	}
	body, err := json.Marshal(t.Spec.Letter)
	if err != nil {
		return nil, err
	}
	line.Say(transfer.Note{Sequence: t.Spec.Letter.Sequence(), Body: body})

	note, changed, trouble := line.Heard()
	report := api.SideStatus{Heard: e.published.Heard}
	if note.Sequence > report.Heard.Sequence() {
		report.Heard = &api.Letter{}
		if err := json.Unmarshal(note.Body, report.Heard); err != nil {
			return nil, err
		}
	}
	if trouble != nil {
		report.State = string(transfer.Waiting)
		report.Reason = transfer.ReasonInterrupted
		report.Message = trouble.Error()
	}
	wait := func(ctx context.Context) { awaitClosed(ctx, changed, progressEvery) }
	return wait, e.publish(ctx, t, report)
}

func (e *end) lineOf(t *api.Transfer) (_ *transfer.Line, err error) {
	peer, err := e.peerAt(t.End(e.side.Other()))
	if err != nil {
		return nil, err
	}
	if e.postman.line == nil || !reflect.DeepEqual(peer, e.postman.peer) {
		e.postman.hangUp()
		e.postman.peer = peer
		e.postman.line, err = e.agent.OpenLine(e.id, peer)
	}
	return e.postman.line, err
}
