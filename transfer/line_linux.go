package transfer

import (
	"context"
	"crypto/ed25519"
	"errors"
	"slices"
	"sync"

	"volume-mover/transfer/internal/codec"
	"volume-mover/transfer/internal/fault"
	"volume-mover/transfer/internal/lanes"
	"volume-mover/transfer/internal/wire"
)

// Note is what one end of a [Line] has to say. It takes the place of any with a lower Sequence.
type Note struct {
	Sequence int64
	Body     []byte
}

// Line gives whoever orders two agents a way to talk. Each end's latest note reaches the
// other sooner or later, through any fault. Nothing is stored. It is safe for concurrent use.
type Line struct {
	agent   *Agent
	id      string
	ctx     context.Context
	stop    context.CancelFunc
	dialler sync.WaitGroup

	mu          sync.Mutex
	peer        Peer
	says, heard Note
	pipes       int
	trouble     error
	changed     chan struct{} // closed, and made anew, at each change of the above
}

var errNoCall = errors.New("the other agent has not called")

// OpenLine opens one end of a line. The other needs the same ID. The peer's key is accepted until Close.
func (a *Agent) OpenLine(id string, peer Peer) (*Line, error) {
	if !validID.MatchString(id) || len(peer.Key) != ed25519.PublicKeySize {
		return nil, fault.New(fault.Invalid, "a line needs an ID like that of a transfer, and the peer's key")
	}
	l := &Line{agent: a, id: id, peer: peer, trouble: errNoCall, changed: make(chan struct{})}
	l.ctx, l.stop = context.WithCancel(a.ctx)
	a.mu.Lock()
	a.lines = append(a.lines, l)
	a.mu.Unlock()
	l.dialler.Go(l.keepDialling)
	return l, nil
}

// Close hangs up.
func (l *Line) Close() {
	l.agent.mu.Lock()
	l.agent.lines = without(l.agent.lines, l)
	l.agent.mu.Unlock()
	l.stop()
	l.dialler.Wait()
}

// Say replaces this end's note, unless that is as late.
func (l *Line) Say(note Note) { l.keepLater(&l.says, note) }

// Heard returns the other end's latest note, and a channel that is closed when there may be more to know.
// The error says why the two are out of touch now.
func (l *Line) Heard() (Note, <-chan struct{}, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.pipes > 0 {
		return l.heard, l.changed, nil
	}
	return l.heard, l.changed, l.trouble
}

func (l *Line) keepLater(kept *Note, note Note) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if note.Sequence > kept.Sequence {
		*kept = note
		l.notify()
	}
}

func (l *Line) notify() {
	close(l.changed)
	l.changed = make(chan struct{})
}

func (l *Line) noteTouch(pipes int, trouble error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pipes += pipes
	l.trouble = trouble
	l.notify()
}

// lineFor is nil if no line expects that key. With the ID "", any line will do.
func (a *Agent) lineFor(id string, key ed25519.PublicKey) *Line {
	a.mu.Lock()
	defer a.mu.Unlock()
	i := slices.IndexFunc(a.lines, func(l *Line) bool { return (id == "" || id == l.id) && l.peer.Key.Equal(key) })
	if i < 0 {
		return nil
	}
	return a.lines[i]
}

// keepDialling calls whenever there is no pipe. If both ends get through, both pipes are used.
func (l *Line) keepDialling() {
	for pause := firstPause; len(l.peer.Addresses) > 0; pause = min(2*pause, longestPause) {
		if _, _, trouble := l.Heard(); trouble != nil {
			l.dial()
		}
		if sleep(l.ctx, pause) != nil {
			return
		}
	}
}

func (l *Line) dial() {
	pipe, err := l.agent.endpoint.Dial(l.ctx, l.peer.Addresses, l.peer.Key)
	if err != nil {
		l.noteTouch(0, err)
		return
	}
	if _, err := ask(l.ctx, pipe, request{Verb: verbTalk, ID: l.id}); err != nil {
		pipe.Close(context.Canceled)
		l.noteTouch(0, err)
		return
	}
	l.use(pipe)
}

// use exchanges notes on a pipe until that fails, or the line is closed.
func (l *Line) use(pipe *lanes.Pipe) {
	defer context.AfterFunc(l.ctx, func() { pipe.Close(errors.New("the other agent has closed the line")) })()
	l.noteTouch(1, errNoCall)
	var speaker sync.WaitGroup
	speaker.Go(func() { l.speak(pipe) })
	err := l.listen(pipe)
	pipe.Close(err)
	speaker.Wait()
	l.noteTouch(-1, err)
}

func (l *Line) speak(pipe *lanes.Pipe) {
	var sent int64
	for pipe.Context().Err() == nil {
		l.mu.Lock()
		note, changed := l.says, l.changed
		l.mu.Unlock()
		if note.Sequence > sent {
			if err := pipe.Send(codec.Encode(&note)); err != nil {
				pipe.Close(err)
			}
			sent = note.Sequence
		}
		select {
		case <-changed:
		case <-pipe.Context().Done():
		}
	}
}

func (l *Line) listen(pipe *lanes.Pipe) error {
	for {
		raw, err := pipe.Receive()
		if err != nil {
			return err
		}
		note, _, err := codec.Decode[Note](raw)
		if err != nil {
			return wire.Malformed(err)
		}
		l.keepLater(&l.heard, note)
	}
}
