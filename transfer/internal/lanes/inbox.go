package lanes

import "volume-mover/transfer/internal/fault"

var errBadFrame = fault.New(fault.Incompatible, "the peer sent a frame outside the protocol's limits")

// inbox puts segments back together, and messages back in order.
type inbox struct {
	partial  map[uint64]*assembly // by position
	buffered uint64
	consumed uint64 // the position of the next message
}

type assembly struct {
	data    []byte
	missing int
	offsets map[int]bool // a segment that is sent twice is cut the same way twice
}

// add copies a segment in, and reports whether the next message is now whole.
func (in *inbox) add(s segment) (bool, error) {
	if s.position < in.consumed {
		return false, nil
	}
	message, err := in.assemblyFor(s)
	if err != nil {
		return false, err
	}
	if !message.offsets[s.offset] {
		message.offsets[s.offset] = true
		message.missing -= copy(message.data[s.offset:], s.data)
	}
	return s.position == in.consumed && message.missing <= 0, nil
}

func (in *inbox) assemblyFor(s segment) (*assembly, error) {
	end := s.offset + len(s.data)
	if s.total > MaxMessage || s.offset < 0 || len(s.data) == 0 || end > s.total || len(s.data) < minSegment && end != s.total {
		return nil, errBadFrame
	}
	if message := in.partial[s.position]; message != nil {
		if len(message.data) != s.total {
			return nil, errBadFrame
		}
		return message, nil
	}
	if in.buffered+cost(s.total) > window {
		return nil, errBadFrame
	}
	if in.partial == nil {
		in.partial = map[uint64]*assembly{}
	}
	in.buffered += cost(s.total)
	in.partial[s.position] = &assembly{data: make([]byte, s.total), missing: s.total, offsets: map[int]bool{}}
	return in.partial[s.position], nil
}

// pop returns the next message, or nil if it is not whole yet.
func (in *inbox) pop() []byte {
	message := in.partial[in.consumed]
	if message == nil || message.missing > 0 {
		return nil
	}
	delete(in.partial, in.consumed)
	in.buffered -= cost(len(message.data))
	in.consumed += cost(len(message.data))
	return message.data
}
