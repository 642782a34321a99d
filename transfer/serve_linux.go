package transfer

import (
	"context"
	"crypto/ed25519"
	"errors"
	"slices"
	"time"

	"volume-mover/transfer/internal/codec"
	"volume-mover/transfer/internal/fault"
	"volume-mover/transfer/internal/lanes"
	"volume-mover/transfer/internal/wire"
)

// clientIdle is how long a caller may stay connected without a request.
const clientIdle = time.Minute

func (a *Agent) peerKey(order Order) ed25519.PublicKey {
	if len(order.Peer.Key) == 0 {
		return publicKey(a.config.Key)
	}
	return order.Peer.Key
}

func (a *Agent) obeys(key ed25519.PublicKey) bool {
	return a.config.Standalone && key.Equal(publicKey(a.config.Key))
}

// trusts decides who may complete a handshake.
func (a *Agent) trusts(key ed25519.PublicKey) bool {
	expected := slices.ContainsFunc(a.allJobs(), func(j *job) bool { return j.expects(key) })
	return a.obeys(key) || expected || a.lineFor("", key) != nil
}

// serve answers requests until one makes the pipe a session.
func (a *Agent) serve(pipe *lanes.Pipe) {
	for {
		req, err := receiveWithin[request](a.ctx, pipe, clientIdle)
		if err != nil {
			pipe.Close(err)
			return
		}
		answer := reply{Versions: spoken, Capabilities: capabilities}
		var joined *job
		var line *Line
		err = req.Versions.agree(spoken, "this agent")
		switch {
		case err != nil:
		case req.Verb == verbJoin:
			joined, err = a.join(pipe, req)
		case req.Verb == verbTalk:
			line, err = a.answerLine(pipe, req)
		default:
			answer.Status, err = a.obey(pipe.Context(), pipe.Peer(), req)
		}
		if err != nil {
			answer.Failure = fault.Of(err)
		}
		if err := pipe.Send(codec.Encode(&answer)); err != nil {
			pipe.Close(err)
			return
		}
		if joined != nil {
			joined.offer(&session{pipe: pipe, peerCan: req.Capabilities})
			return
		}
		if line != nil {
			line.use(pipe)
			return
		}
	}
}

func (a *Agent) answerLine(pipe *lanes.Pipe, req request) (*Line, error) {
	line := a.lineFor(req.ID, pipe.Peer())
	if line == nil || req.ID == "" {
		return nil, errors.New("the other agent has no order for this line yet")
	}
	return line, nil
}

func (a *Agent) obey(ctx context.Context, caller ed25519.PublicKey, req request) (Status, error) {
	if !a.obeys(caller) {
		return Status{}, fault.New(fault.Invalid, "this agent takes no orders over the network")
	}
	switch {
	case req.Verb == verbCheck && req.Order != nil:
		return Status{}, a.Check(ctx, *req.Order)
	case req.Verb == verbSubmit && req.Order != nil:
		return Status{}, a.Submit(ctx, *req.Order)
	case req.Verb == verbStatus:
		return a.Await(ctx, req.ID, min(req.Wait, replyTimeout/3))
	case req.Verb == verbCancel:
		return Status{}, a.Cancel(ctx, req.ID)
	case req.Verb == verbRemove:
		return Status{}, a.Remove(ctx, req.ID)
	}
	return Status{}, wire.Malformed(errors.New("an unknown request"))
}

// join finds the job that a peer calls for. A standalone agent that has lost
// the order, or missed it, takes it from the peer.
func (a *Agent) join(pipe *lanes.Pipe, req request) (*job, error) {
	j := a.job(req.ID)
	if req.Order != nil && a.obeys(pipe.Peer()) && (j == nil || j.snapshot().Order.Round < req.Round) {
		if j == nil {
			a.config.Log.Info("there is no checkpoint for a peer's transfer; taking the order from the peer",
				"transfer", req.Order.ID)
		}
		if req.Listens {
			req.Order.Peer.Addresses = []string{pipe.Remote().String()}
		}
		if err := a.Submit(pipe.Context(), *req.Order); err != nil {
			return nil, err
		}
		j = a.job(req.ID)
	}
	if j == nil || !j.expects(pipe.Peer()) {
		return nil, errors.New("the peer has no order for this transfer yet")
	}
	if j.snapshot().Order.Role == req.Role {
		return nil, errors.New("the peer's address leads back to this agent; use one that both agents can reach")
	}
	if err := j.admit(req.Round); err != nil {
		return nil, err
	}
	return j, nil
}
