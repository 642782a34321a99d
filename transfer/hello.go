package transfer

import (
	"context"
	"errors"
	"time"

	"volume-mover/transfer/internal/codec"
	"volume-mover/transfer/internal/fault"
	"volume-mover/transfer/internal/lanes"
	"volume-mover/transfer/internal/wire"
)

// versions is a range of versions of the protocol.
type versions struct{ Oldest, Newest int }

var spoken = versions{Oldest: 1, Newest: 1}

// agree checks that the dialler's versions overlap those of the agent that it called.
func (dialler versions) agree(called versions, calledName string) error {
	const advice = "%s speaks protocol %d at most, and its peer needs %d or later; upgrade %[1]s"
	switch {
	case dialler.Newest < called.Oldest:
		diallerName := "the program that called " + calledName
		return fault.New(fault.Incompatible, advice, diallerName, dialler.Newest, called.Oldest)
	case called.Newest < dialler.Oldest:
		return fault.New(fault.Incompatible, advice, calledName, called.Newest, dialler.Oldest)
	}
	return nil
}

// capability is something that not every agent of one version of the protocol can do.
type capability string

const (
	// canQueue is that a source understands a destination that says that it is queued.
	canQueue capability = "Queue"
	// canPatch is that a destination says which pages of a chunk it has, and takes the others alone.
	canPatch capability = "Pages"
	// canBranch is that a destination makes a digest by branches, and passes a result's Tracked on.
	canBranch capability = "Branches"
	// canExpandS2 is that an end takes messages that are compressed with S2.
	canExpandS2 capability = "S2"
	// canTakeRaw is that a destination understands the Shape of an opening.
	canTakeRaw capability = "Raw"
)

var capabilities = []capability{canQueue, canPatch, canBranch, canExpandS2, canTakeRaw}

type verb string

const (
	verbJoin   verb = "Join" // turn this pipe into the session of a transfer
	verbTalk   verb = "Talk" // or into one of a line
	verbCheck  verb = "Check"
	verbSubmit verb = "Submit"
	verbStatus verb = "Status"
	verbCancel verb = "Cancel"
	verbRemove verb = "Remove"
)

// request is what the end that dialled says, and reply the answer to it.
type request struct {
	Versions versions
	Verb     verb
	ID       string
	Round    int64
	Order    *Order
	// Role is the dialler's, in a Join.
	Role Role
	// Listens says, in a Join, that the dialler can be dialled where it calls from.
	Listens bool
	// Wait is how long a Status may be held back for the round to end.
	Wait         time.Duration
	Capabilities []capability
}

type reply struct {
	Versions     versions
	Failure      *fault.Error
	Status       Status
	Capabilities []capability
}

const replyTimeout = 15 * time.Second

var errNoReply = errors.New("the peer did not answer in time")

// receiveWithin closes the pipe if ctx ends, or the time runs out, first.
func receiveWithin[T any](ctx context.Context, pipe *lanes.Pipe, limit time.Duration) (value T, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, errNoReply)
	defer cancel()
	defer context.AfterFunc(ctx, func() { pipe.Close(context.Cause(ctx)) })()
	raw, err := pipe.Receive()
	if err != nil {
		return value, err
	}
	if value, _, err = codec.Decode[T](raw); err != nil {
		return value, wire.Malformed(err)
	}
	return value, nil
}

// ask sends a request. The agent's refusal comes back as an error.
func ask(ctx context.Context, pipe *lanes.Pipe, req request) (reply, error) {
	req.Versions = spoken
	req.Capabilities = capabilities
	if err := pipe.Send(codec.Encode(&req)); err != nil {
		return reply{}, err
	}
	answer, err := receiveWithin[reply](ctx, pipe, replyTimeout)
	if err != nil {
		return reply{}, err
	}
	if err := spoken.agree(answer.Versions, "the agent at "+pipe.Remote().String()); err != nil {
		return reply{}, err
	}
	if answer.Failure != nil {
		return reply{}, answer.Failure
	}
	return answer, nil
}
