package lanes

import (
	"encoding/binary"
	"io"
	"slices"
	"time"

	"github.com/quic-go/quic-go"
)

const (
	minSegment = 4 << 10
	maxSegment = 128 << 10
)

// header starts every frame. Its first three fields report on the other
// direction; the rest describe the segment that follows, if Length is not 0.
type header struct {
	Consumed uint64 // the position up to which messages have been taken
	Arrived  uint32 // segments received on this lane since its last frame
	Want     uint16 // the number of lanes that the sender would like
	Position uint64
	Total    uint32
	Offset   uint32
	Length   uint32
}

var headerSize = binary.Size(header{})

func decodeHeader(raw []byte) (h header, err error) {
	if _, err := binary.Decode(raw, binary.BigEndian, &h); err != nil || h.Length > maxSegment {
		return h, errBadFrame
	}
	return h, nil
}

// lane is one QUIC connection with one stream, a reader and a writer.
type lane struct {
	conn   *quic.Conn
	stream *quic.Stream
	wake   chan struct{} // holds at most one signal for the writer

	// Guarded by the pipe's mutex.
	idle     bool       // the writer waits for wake
	report   bool       // the writer owes the peer a header
	arrived  uint32     // segments received and not yet reported
	carrying []*segment // sent on this lane and not yet reported, oldest first
}

func (l *lane) signal() {
	l.idle = false
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (p *Pipe) addLane(conn *quic.Conn, stream *quic.Stream) {
	p.mu.Lock()
	admitted := p.ctx.Err() == nil && len(p.lanes) < maxLanes
	if admitted {
		l := &lane{conn: conn, stream: stream, wake: make(chan struct{}, 1)}
		p.lanes = append(p.lanes, l)
		p.workers.Go(func() { p.dropLane(l, p.read(l)) })
		p.workers.Go(func() { p.write(l) })
	}
	p.mu.Unlock()
	if !admitted {
		hangUp(conn, codeLane, "the pipe takes no more lanes")
	}
}

// dropLane retires a lane. What it carried becomes overdue, and is sent again.
func (p *Pipe) dropLane(l *lane, err error) {
	over, cause := p.explain(err)
	p.mu.Lock()
	if over = over || len(p.lanes) <= 1; over {
		p.fail(cause) // shutDown closes the lane
	} else {
		p.lanes = slices.DeleteFunc(p.lanes, func(other *lane) bool { return other == l })
		p.announce() // the last announcement may have gone down with it
	}
	p.mu.Unlock()
	if !over {
		hangUp(l.conn, codeLane, "")
	}
}

func (p *Pipe) read(l *lane) error {
	raw := make([]byte, headerSize)
	var data []byte
	for {
		if _, err := io.ReadFull(l.stream, raw); err != nil {
			return err
		}
		h, err := decodeHeader(raw)
		if err != nil {
			return err
		}
		data = slices.Grow(data[:0], int(h.Length))[:h.Length]
		if _, err := io.ReadFull(l.stream, data); err != nil {
			return err
		}
		if err := p.deliver(l, h, data); err != nil {
			return err
		}
	}
}

func (p *Pipe) deliver(l *lane, h header, data []byte) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if uint64(h.Arrived) > uint64(len(l.carrying)) {
		return errBadFrame
	}
	for i, s := range l.carrying[:h.Arrived] {
		s.arrived, l.carrying[i] = true, nil
	}
	l.carrying = l.carrying[h.Arrived:]
	p.out.acknowledge(h.Consumed)
	p.peerWant = max(p.peerWant, min(int(h.Want), maxLanes))
	p.canSend.Signal()
	if len(data) == 0 {
		return nil
	}
	whole, err := p.in.add(segment{position: h.Position, total: int(h.Total), offset: int(h.Offset), data: data})
	if whole {
		p.canTake.Signal()
	}
	l.arrived++
	l.report = true
	l.signal()
	return err
}

// write pulls work for the lane. The stream's Write returns when congestion
// control has let the bytes out, so each lane takes as much as it can carry.
// The reader meets any error that the writer does, and reports it.
func (p *Pipe) write(l *lane) {
	var frame []byte
	for {
		h, data, ok := p.nextFrame(l)
		if !ok {
			select {
			case <-l.wake:
				continue
			case <-l.conn.Context().Done():
				return
			}
		}
		frame, _ = binary.Append(frame[:0], binary.BigEndian, h) // fails only for types of no fixed size
		frame = append(frame, data...)
		if _, err := l.stream.Write(frame); err != nil {
			return
		}
	}
}

func (p *Pipe) nextFrame(l *lane) (h header, data []byte, ok bool) {
	// Half a congestion window leaves within a round trip, even on a slow lane.
	size := min(max(int(l.conn.ConnectionStats().CongestionWindow/2), minSegment), maxSegment)
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.nextSegment(l, size)
	if s == nil && !l.report {
		l.idle = true
		return h, nil, false
	}
	h = header{Consumed: p.in.consumed, Arrived: l.arrived, Want: uint16(p.active)}
	l.idle, l.report, l.arrived = false, false, 0
	if s == nil {
		return h, nil, true
	}
	l.carrying = append(l.carrying, s)
	h.Position, h.Total, h.Offset, h.Length = s.position, uint32(s.total), uint32(s.offset), uint32(len(s.data))
	return h, s.data, true
}

func (p *Pipe) nextSegment(l *lane, size int) *segment {
	if !slices.Contains(p.activeLanes(), l) {
		return nil
	}
	now := time.Now()
	s := p.out.take(size, now)
	if s == nil && len(l.carrying) == 0 {
		if s = p.out.overdue(p.patience, now); s != nil {
			s.sent = now
		}
	}
	if s != nil {
		p.canSend.Signal()
		p.wakeIdleLane()
	}
	return s
}

func (p *Pipe) activeLanes() []*lane { return p.lanes[:min(p.active, len(p.lanes))] }

// wakeIdleLane wakes the idle lane with the least on its way. A lane that
// finds work wakes the next.
func (p *Pipe) wakeIdleLane() {
	var best *lane
	for _, l := range p.activeLanes() {
		if l.idle && (best == nil || len(l.carrying) < len(best.carrying)) {
			best = l
		}
	}
	if best != nil {
		best.signal()
	}
}

// announce has a header sent soon, on two lanes in case one is stalled.
func (p *Pipe) announce() {
	for range min(2, len(p.lanes)) {
		p.turn = (p.turn + 1) % len(p.lanes)
		p.lanes[p.turn].report = true
		p.lanes[p.turn].signal()
	}
}
