package mirror

import (
	"cmp"
	"sync/atomic"

	"volume-mover/transfer/internal/manifest"
	"volume-mover/transfer/internal/tree"
	"volume-mover/transfer/internal/wire"
)

// content compares one file with the manifest, a span at a time, and sends the chunks that differ.
//
// It notes each span that it has read. On a later connection, a span whose note still holds, and whose checksums
// the destination turns out to have, is not read again.
type content struct {
	*sender
	chunks chunkWalk
	opened tree.Stat
	id     manifest.ID
	held   int64 // the destination's file is this long
	age    age
	done   int64 // what Progress.Done is to be after this file

	// changed means that the file's ctime is not that of its last Finish, and unfinished that it has had none.
	changed, unfinished bool

	// foreseen has the chunks that a tracker has named.
	foreseen chunkSet

	// rewritten tells the sieve to stop.
	rewritten atomic.Bool
	newInARow int // see newStretches

	patched bool  // its content has changed
	wrote   bool  // ops have changed the destination's file
	pastEnd int64 // the space that is reserved there
	// lasting means that any write since any span was read must have moved the ctime.
	lasting bool
}

// sendContent sends the chunks that differ.
//
// What the destination does not reach goes first. After a fault in the middle
// of a huge file, data then flows at once, and the rest is compared afterwards.
func (s *sender) sendContent(file *tree.File, m match, sums *manifest.Sums) (*content, error) {
	c := &content{
		sender: s,
		chunks: chunkWalk{ctx: s.Conn.Context(), file: file, sums: sums, buffer: s.buffer, progress: s.Progress},
		opened: file.Opened,
		id:     m.id,
		held:   m.node.Meta.Size,
		age:    s.ageOf(file.Opened),
		done:   s.Progress.Done.Load() + file.Opened.Stored(),
	}
	c.changed = m.node.Origin.Ctime != c.opened.Ctime
	c.unfinished = m.node.Origin.Ctime == 0
	size := c.opened.Size
	if s.guide.purpose != ignoring {
		c.foreseen = chunksNamed(s.guide.snapshot, file, min(size, c.held))
	}
	if s.guide.purpose == relying {
		c.chunks.only = c.foreseen
	}
	c.lasting = c.age == ageSettled && c.chunks.only == nil
	defer c.advance(size)
	if size < c.held {
		if err := c.shrink(); err != nil {
			return nil, err
		}
	}
	if c.held < size {
		c.advance(c.held)
	}
	if err := c.sendNoCOW(); err != nil {
		return nil, err
	}
	reached := c.held / spanSize
	if err := c.chunks.eachSpan(reached, spanCount(size), c.sendSpan); err != nil {
		return nil, err
	}
	if err := c.compare(reached); err != nil {
		return nil, err
	}
	return c, c.sendReservations()
}

func (c *content) advance(bytes int64) {
	c.Progress.Done.Store(min(c.Progress.Done.Load()+bytes, c.done))
}

func (c *content) shrink() error {
	c.held = c.opened.Size
	c.patched = true
	c.wrote = true
	c.chunks.sums.Trim(c.held)
	return c.ops.Op(wire.Op{Verb: wire.Shrink, ID: c.id, Size: c.held})
}

// compare goes over the spans up to a number.
func (c *content) compare(spans int64) error {
	if c.worthSieving(spans) {
		return c.sieve(spans)
	}
	return c.chunks.eachSpan(0, spans, c.sendSpan)
}

func (c *content) sendSpan(span int64) error { return c.sendSpanOf(span, c.chunks.only, nil) }

// sendSpanOf reads only some of a span's chunks, less those of which it is given sketches.
func (c *content) sendSpanOf(span int64, some chunkSet, sketches map[int64]*tree.Sketch) error {
	first := span * manifest.SpanChunks
	length := min(spanSize, c.opened.Size-span*spanSize)
	end := span*spanSize + length
	if end <= c.held {
		note := c.book.Reading(c.opened.Inode, span)
		if valid := judgeReading(note, c.reading(first, end), c.still); valid != readAgain {
			c.guide.spoiled = cmp.Or(c.guide.spoiled, errResumed) // this was read before the snapshot
			c.lasting = c.lasting && valid == holdsForGood
			c.advance(length)
			return c.sendShares(span*spanSize, length, false)
		}
	}
	whole := c.sharesWhole(span)
	chunks := c.chunks
	chunks.only = some
	err := chunks.eachIndex(first, tree.ChunkCount(end), func(index int64) error {
		written, err := c.sendChunk(index, sketches[index])
		if whole || err != nil {
			return err
		}
		return c.sendShares(index*tree.ChunkSize, tree.ChunkSize, written)
	})
	if whole && err == nil {
		err = c.sendShares(span*spanSize, length, true)
	}
	if err != nil {
		return err
	}
	return c.noteSpan(span, first, end)
}

// sendChunk takes a sketch only of a chunk that differs.
func (c *content) sendChunk(index int64, sketch *tree.Sketch) (written bool, err error) {
	was := c.chunks.sums.Get(index)
	if sketch != nil {
		c.advance(int64(sketch.Length))
		c.Progress.read(sketch.Length)
		return true, c.ops.WriteSketched(c.replace(index, sketch.Sum), c.chunks.file, sketch, was)
	}
	chunk, err := c.chunks.read(index)
	if err != nil {
		return false, err
	}
	c.advance(int64(len(chunk.Data)))
	sum := tree.Sum(c.book.Seed, chunk.Data)
	// Zeros that take space on the source are written too: a database counts on that space.
	allocates := (chunk.Holes != tree.AllPages || c.marksProgress(index)) && index*tree.ChunkSize >= c.held
	if sum == was && !allocates {
		return false, c.ops.Worked(int64(len(chunk.Data)))
	}
	return true, c.ops.Write(c.replace(index, sum), c.chunks.file, chunk, was)
}

// replace gives a chunk a new checksum, and returns the op that is to carry it.
func (c *content) replace(index int64, sum uint64) wire.Op {
	c.wrote = true
	c.patched = true
	if c.foreseen.next(index) != index {
		c.suspect(c.chunks.file.Path(), c.opened.Inode).add(index)
	}
	c.chunks.sums.Set(index, sum)
	return wire.Op{Verb: wire.Write, ID: c.id, Index: index, Sum: sum}
}

// reading is the note that would be made of a span that was found to be as the manifest now says.
func (c *content) reading(first, end int64) manifest.Reading {
	return manifest.Reading{
		Fingerprint: c.chunks.sums.Fingerprint(first, end),
		Ctime:       c.opened.Ctime,
		Epoch:       c.Epoch,
		Settled:     c.age == ageSettled,
		Pass:        c.Resume.pass,
	}
}

func (c *content) noteSpan(span, first, end int64) error {
	large := c.opened.Size > spanSize
	switch {
	case c.chunks.only != nil: // not all of it was read
		return nil
	case c.age == ageSettled && !large: // its Finish says as much, and is never far behind
		return nil
	case c.age == ageDirty && c.still: // this reading proves nothing
		return nil
	}
	c.book.PutReading(c.opened.Inode, span, c.reading(first, end))
	if !large {
		return nil
	}
	return c.book.SpillRegularly()
}
