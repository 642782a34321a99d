package mirror

import (
	"volume-mover/transfer/internal/fault"
	"volume-mover/transfer/internal/manifest"
	"volume-mover/transfer/internal/tree"
	"volume-mover/transfer/internal/wire"
)

// openFile is the regular file that ops are changing, until its Finish.
type openFile struct {
	id       manifest.ID
	sums     *manifest.Sums
	size     int64
	proven   bool       // every chunk that we do not write is known to match sums
	file     *tree.File // nil after a checkpoint has taken it
	written  []writtenChunk
	reopened bool
}

// openCurrent makes id the current file, with a descriptor.
func (r *receiver) openCurrent(id manifest.ID) (*openFile, error) {
	if r.current != nil && r.current.file != nil {
		return r.current, nil
	}
	if r.current == nil {
		if node, now := r.stamp(id); node.Local.Ctime != 0 && now != node.Local {
			return nil, unknown(tree.Quote(node.Home.Name))
		}
	}
	dir, node, err := r.home(id)
	if err != nil {
		return nil, err
	}
	file, err := dir.EditFile(node.Home.Name, node.Local.Inode)
	if err != nil {
		return nil, err
	}
	if r.current == nil {
		r.current = &openFile{id: id, sums: r.book.Sums(id), size: file.Opened.Size, proven: node.Local.Ctime != 0}
		node.Local.Ctime = 0
		node.Reread = manifest.Reread{}
		r.book.Put(id, node)
	}
	r.current.file = file
	r.current.reopened = true
	return r.current, nil
}

// release passes the current descriptor on, to be read back.
func (r *receiver) release() {
	if f := r.current; f.file != nil {
		r.flusher.add(f.file, f.written)
		f.file = nil
		f.written = nil
	}
}

// overwrite is openCurrent for a change of content. A file from an earlier
// pass is first put in doubt, in one commit with all that are about to follow.
func (r *receiver) overwrite(id manifest.ID) (*openFile, error) {
	r.Resume.audit = 0 // what an interrupted audit has read may be about to change
	if r.needsDoubt(id) {
		ids := r.gatherDoubts(nil, r.ahead)
		for _, m := range r.Conn.Peek() {
			ids = r.gatherDoubts(ids, m.Ops)
		}
		if err := r.book.Doubt(ids); err != nil {
			return nil, err
		}
	}
	return r.openCurrent(id)
}

func (r *receiver) needsDoubt(id manifest.ID) bool { return id < r.firstNew && !r.doubted[id] }

// gatherDoubts adds to ids the files that ops will overwrite, and takes them to be in doubt from now on.
func (r *receiver) gatherDoubts(ids []manifest.ID, ops []wire.Op) []manifest.ID {
	for _, op := range ops {
		if (op.Verb == wire.Write || op.Verb == wire.Shrink) && r.needsDoubt(op.ID) {
			r.doubted[op.ID] = true
			ids = append(ids, op.ID)
		}
	}
	return ids
}

func (r *receiver) shrink(op wire.Op) error {
	f, err := r.overwrite(op.ID)
	if err != nil {
		return err
	}
	if err := f.file.Truncate(op.Size); err != nil {
		return err
	}
	f.size = op.Size
	f.sums.Trim(op.Size)
	return nil
}

func (r *receiver) write(op wire.Op) error {
	chunk, err := r.unpack(op)
	if err != nil {
		return err
	}
	if err := r.grow(op.ID, chunk.Index*tree.ChunkSize); err != nil {
		return err
	}
	f, err := r.overwrite(op.ID)
	if err != nil {
		return err
	}
	// Only reading it back can check a chunk that has come in part.
	if chunk.Kept == 0 && tree.Sum(r.book.Seed, chunk.Data) != op.Sum {
		return arrivedDamaged(f.file)
	}
	r.flusher.wrote(chunk, f.size)
	f.size, err = f.file.WriteChunk(chunk, f.size)
	if err != nil {
		return err
	}
	f.sums.Set(chunk.Index, op.Sum)
	f.written = append(f.written, writtenChunk{chunk.Index, len(chunk.Data), op.Sum})
	return nil
}

func arrivedDamaged(file *tree.File) error {
	return fault.New(fault.Diverged,
		"a chunk of %s arrived damaged; check the memory of both nodes", tree.Quote(file.Path()))
}

var errCutShort = malformed("a chunk is cut short")

func validChunk(write wire.Op) bool {
	return write.Size > 0 && write.Size <= tree.ChunkSize && validIndex(write.Index)
}

// unpack takes a chunk's data off the message, and fills its holes with zeros.
func (r *receiver) unpack(op wire.Op) (tree.Chunk, error) {
	if !validChunk(op) {
		return tree.Chunk{}, malformed("a chunk is out of range")
	}
	chunk := tree.Chunk{Index: op.Index, Holes: op.Holes, Kept: op.Kept, Data: r.buffer[:op.Size]}
	for run := range chunk.Runs {
		length := run.To - run.From
		switch {
		case run.Hole:
			clear(chunk.Data[run.From:run.To])
			continue
		case length > len(r.data):
			return tree.Chunk{}, errCutShort
		case length == len(chunk.Data):
			chunk.Data = r.data[:length]
		default:
			copy(chunk.Data[run.From:], r.data[:length])
		}
		r.data = r.data[length:]
	}
	return chunk, nil
}

// finishFile sets the size and attributes of a file, and returns its new stamp.
func (r *receiver) finishFile(op wire.Op) (manifest.Stamp, error) {
	if err := r.grow(op.ID, op.Meta.Size); err != nil {
		return manifest.Stamp{}, err
	}
	f, err := r.openCurrent(op.ID)
	if err != nil {
		return manifest.Stamp{}, err
	}
	if op.Meta.Size < f.size {
		return manifest.Stamp{}, unknown(tree.Quote(f.file.Path()))
	}
	// XFS keeps the space that it reserved past the end of a file that was opened more than once.
	if op.Meta.Size > f.size || f.reopened {
		if err := f.file.Truncate(op.Meta.Size); err != nil {
			return manifest.Stamp{}, err
		}
	}
	if err := r.reserveWithinRoom(f, op.Meta.Size, op.Size); err != nil {
		return manifest.Stamp{}, err
	}
	if err := f.file.SetMeta(op.Meta); err != nil {
		return manifest.Stamp{}, err
	}
	st, err := f.file.Stat()
	if err != nil {
		return manifest.Stamp{}, err
	}
	stamp := manifest.Stamp{Inode: st.Inode}
	if f.proven {
		stamp.Ctime = st.Ctime
	}
	f.sums.Flush()
	if r.doubted[f.id] {
		r.book.Settle(f.id)
		delete(r.doubted, f.id)
	}
	r.release()
	r.current = nil
	return stamp, nil
}
