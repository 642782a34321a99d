package mirror

import (
	"context"

	"volume-mover/transfer/internal/manifest"
	"volume-mover/transfer/internal/tree"
	"volume-mover/transfer/internal/wire"
)

// sendContent sends the chunks that differ, and reports whether there were any.
//
// What the destination does not reach goes first. After a fault in the middle
// of a huge file, data then flows at once, and the rest is compared afterwards.
func (s *sender) sendContent(file *tree.File, m match, sums *manifest.Sums) (wrote bool, err error) {
	size, held := file.Opened.Size, m.node.Meta.Size
	if size < held {
		held, wrote = size, true
		sums.Trim(size)
		if err := s.ops.Op(wire.Op{Verb: wire.Shrink, ID: m.id, Size: size}); err != nil {
			return false, err
		}
	}
	done := s.Progress.Done.Load()
	advance := func(bytes int64) {
		s.Progress.Done.Store(min(s.Progress.Done.Load()+bytes, done+file.Opened.Stored()))
	}
	defer advance(size)
	if held < size {
		advance(held)
	}
	send := func(chunk tree.Chunk) error {
		advance(int64(len(chunk.Data)))
		sum := tree.Sum(s.book.Seed, chunk.Data)
		// Zeros that take space on the source are written too: a database counts on that space.
		allocates := chunk.Holes != tree.AllHoles && chunk.Index*tree.ChunkSize >= held
		if sum == sums.Get(chunk.Index) && !allocates {
			return nil
		}
		wrote = true
		sums.Set(chunk.Index, sum)
		length, err := s.ops.Write(wire.Op{ID: m.id, Sum: sum}, chunk)
		s.Progress.Content.Add(int64(length))
		return err
	}
	chunks := chunkWalk{s.Conn.Context(), file, sums, s.buffer}
	if err := chunks.each(held/tree.ChunkSize, tree.ChunkCount(size), send); err != nil {
		return false, err
	}
	err = chunks.each(0, held/tree.ChunkSize, send)
	return wrote, err
}

// chunkWalk reads the chunks that hold data now, or did according to sums.
type chunkWalk struct {
	ctx    context.Context
	file   *tree.File
	sums   *manifest.Sums // may be nil
	buffer []byte
}

func (w chunkWalk) each(from, to int64, use func(tree.Chunk) error) error {
	for index := from; index < to; index++ {
		next, err := w.file.NextChunk(index)
		if err != nil {
			return err
		}
		if next > index && w.sums != nil {
			next = min(next, w.sums.Next(index))
		}
		if index = next; index >= to {
			break
		}
		chunk, err := w.file.ReadChunk(index, w.buffer)
		if err != nil {
			return err
		}
		if err := use(chunk); err != nil {
			return err
		}
		if w.ctx.Err() != nil {
			return context.Cause(w.ctx)
		}
	}
	return nil
}
