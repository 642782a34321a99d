package wire

import "volume-mover/transfer/internal/tree"

// A message is sent once it has this many bytes, or this many elements.
const (
	batchBytes    = 512 << 10
	batchElements = 2048
)

// Stream gathers many small things into few messages, so that they are
// compressed together and none waits for a round trip.
type Stream struct {
	conn    *Conn
	kind    Kind
	check   func() error
	message *Message
	bytes   int
}

// Stream starts a run of messages of one kind. Nothing is sent once check fails.
func (c *Conn) Stream(kind Kind, check func() error) *Stream {
	return &Stream{conn: c, kind: kind, check: check, message: &Message{Kind: kind}}
}

func weigh(meta tree.Meta) int {
	size := len(meta.Target)
	for _, x := range meta.Xattrs {
		size += len(x.Name) + len(x.Value)
	}
	return size
}

// Op adds an op that has no data.
func (s *Stream) Op(op Op) error {
	s.message.Ops = append(s.message.Ops, op)
	return s.grew(len(op.At.Name) + len(op.From.Name) + weigh(op.Meta))
}

// Write adds a Write op with the data of its chunk, and returns the length of that data.
func (s *Stream) Write(op Op, chunk tree.Chunk) (int, error) {
	if s.message.Data == nil {
		s.message.Data = make([]byte, 0, batchBytes+tree.ChunkSize)
	}
	before := len(s.message.Data)
	for run := range chunk.Holes.Runs(len(chunk.Data)) {
		if !run.Hole {
			s.message.Data = append(s.message.Data, chunk.Data[run.From:run.To]...)
		}
	}
	length := len(s.message.Data) - before
	op.Verb, op.Index, op.Size, op.Holes = Write, chunk.Index, int64(len(chunk.Data)), chunk.Holes
	s.bytes += length
	return length, s.Op(op)
}

// Entry adds a part of a manifest.
func (s *Stream) Entry(entry Entry) error {
	s.message.Entries = append(s.message.Entries, entry)
	if entry.Block != nil {
		return s.grew(len(entry.Block.Sums))
	}
	return s.grew(2*len(entry.At.Name) + weigh(entry.Node.Meta))
}

// Item adds a part of an inventory.
func (s *Stream) Item(item Item) error {
	s.message.Items = append(s.message.Items, item)
	return s.grew(len(item.Path) + weigh(item.Meta))
}

func (s *Stream) elements() int {
	return len(s.message.Ops) + len(s.message.Entries) + len(s.message.Items)
}

func (s *Stream) grew(bytes int) error {
	if s.bytes += bytes; s.bytes < batchBytes && s.elements() < batchElements {
		return nil
	}
	return s.flush()
}

func (s *Stream) flush() error {
	if err := s.check(); err != nil || s.elements() == 0 {
		return err
	}
	full := s.message
	s.message, s.bytes = &Message{Kind: s.kind}, 0
	return s.conn.Send(full)
}

// End sends what is left, and then End.
func (s *Stream) End() error {
	if err := s.flush(); err != nil {
		return err
	}
	return s.conn.Send(&Message{Kind: End})
}

// Each calls use with every message of a Stream of the given kind, up to its End.
func (c *Conn) Each(kind Kind, use func(*Message) error) error {
	for {
		m, err := c.Receive(kind, End)
		if err != nil || m.Kind == End {
			return err
		}
		if err := use(m); err != nil {
			return err
		}
	}
}
