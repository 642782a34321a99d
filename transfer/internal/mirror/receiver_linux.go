package mirror

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"volume-mover/transfer/internal/fault"
	"volume-mover/transfer/internal/manifest"
	"volume-mover/transfer/internal/tree"
	"volume-mover/transfer/internal/wire"
)

// receiver applies the ops of one pass: to the disk first, then to book.
type receiver struct {
	*Destination
	book     *manifest.Manifest
	dirs     *dirCache
	flusher  *flusher
	maker    *maker
	answerer *answerer
	firstNew manifest.ID
	touched  map[manifest.ID]bool // directories whose attributes must be set at the end
	doubted  map[manifest.ID]bool
	current  *openFile
	buffer   []byte

	ahead []wire.Op // the rest of the message being applied
	data  []byte    // and of its data
}

// receive applies ops up to their End, which it returns, and leaves the result durable.
// After a failure it keeps what it can, so that little is sent again.
func receive(d *Destination, book *manifest.Manifest) (*wire.Message, error) {
	r := &receiver{
		Destination: d, book: book, firstNew: book.Next,
		dirs:     newDirCache(d.Root, book),
		flusher:  newFlusher(d.Root, book.Seed),
		answerer: newAnswerer(d.Conn, book.Seed),
		touched:  map[manifest.ID]bool{},
		doubted:  map[manifest.ID]bool{},
		buffer:   make([]byte, tree.ChunkSize),
	}
	r.maker = newMaker(d.Lifetime, d.Root.Crew(), book.Seed, r.flusher.maxFiles)
	go r.maker.stopSoonAfter(d.Conn.Context())
	defer r.dirs.close()
	end, err := d.Conn.Each(wire.Ops, func(m *wire.Message) error {
		err := r.applyAll(m)
		if err != nil {
			r.maker.abandon()
		}
		return err
	})
	r.answerer.close()
	err = cmp.Or(err, r.awaitMaker()) // what arrived before the connection ended is kept
	r.maker.abandon()
	if err == nil {
		err = r.finishDirs()
	}
	cutErr := r.checkpoint()
	flushErr := r.flusher.close()
	// A damaged manifest comes first, since it explains whatever else went wrong.
	return end, cmp.Or(book.Err(), err, cutErr, flushErr)
}

func (r *receiver) applyAll(m *wire.Message) error {
	if err := r.checkRoom(int64(len(m.Data) + r.maker.bytes)); err != nil {
		return err
	}
	if len(m.Questions) > 0 {
		if err := r.awaitMaker(); err != nil {
			return err
		}
	}
	if err := r.answerer.ask(m.Questions, r.openAsked); err != nil {
		return err
	}
	r.data = m.Data
	for r.ahead = m.Ops; len(r.ahead) > 0; {
		applied, err := r.applyNext()
		if err != nil {
			return err
		}
		r.ahead = r.ahead[applied:]
	}
	if err := r.leaveMessage(); err != nil {
		return err
	}
	return r.book.Err()
}

// openAsked is for when the maker has no directory in use.
func (r *receiver) openAsked(id manifest.ID) *tree.File {
	if r.current == nil {
		r.dirs.trim()
	}
	return r.openToRead(id)
}

// applyNext applies the next op, or hands those of a whole file over. It returns their number.
func (r *receiver) applyNext() (int, error) {
	op := r.ahead[0]
	if r.current != nil && (op.ID != r.current.id || op.Verb < wire.Shrink) {
		return 0, malformed("a file was left unfinished")
	}
	count, size := wholeFile(r.ahead)
	if r.dirs.crowded() || count == 0 && !r.passesMaker(op) {
		if err := r.awaitMaker(); err != nil {
			return 0, err
		}
		if r.current == nil {
			r.dirs.trim()
		}
	}
	if count > 0 {
		return count, r.handOver(r.ahead[:count], size)
	}
	r.flusher.note(op.Verb == wire.Write || op.Verb == wire.Finish && r.current != nil)
	if err := r.apply(op); err != nil {
		return 0, err
	}
	return 1, r.checkpointIfDue()
}

// passesMaker reports whether an op can be applied while files that came before it are still being made.
func (r *receiver) passesMaker(op wire.Op) bool {
	switch op.Verb {
	case wire.Create, wire.Finish:
		return op.Meta.Kind() != tree.Regular
	case wire.Flag, wire.Relabel:
		node, _ := r.book.Node(op.ID)
		return node.Meta.Kind() == tree.Directory
	}
	return false
}

func (r *receiver) checkpointIfDue() error {
	if r.flusher.full() || r.book.Full() {
		return r.checkpoint()
	}
	return nil
}

func malformed(format string, args ...any) error { return wire.Malformed(fmt.Errorf(format, args...)) }

// unknown is for an op that does not fit the manifest. Starting over gives the
// source a fresh copy of it.
func unknown(what string) error {
	return fault.New(fault.Diverged, "the source and the destination disagree about %s", what)
}

func (r *receiver) apply(op wire.Op) error {
	switch op.Verb {
	case wire.Create:
		return r.create(op)
	case wire.Link:
		return r.link(op)
	case wire.Move:
		return r.move(op)
	case wire.Remove:
		return r.remove(op)
	case wire.Shrink:
		return r.shrink(op)
	case wire.Write:
		return r.write(op)
	case wire.Finish:
		return r.finish(op)
	case wire.Flag:
		return r.flag(op)
	case wire.Reserve:
		return r.reserve(op)
	case wire.Share:
		return r.share(op)
	case wire.Relabel:
		return r.relabel(op)
	}
	return malformed("unknown op %d", op.Verb)
}

// checkpoint hands all that has been applied to the flusher.
func (r *receiver) checkpoint() error {
	if r.current != nil {
		r.current.sums.Flush()
		r.noteLength(r.current)
		r.release()
	}
	batch, err := r.book.Cut()
	if err != nil {
		return err
	}
	return r.flusher.cut(batch)
}

// touch readies a directory for a change, which will disturb its attributes.
func (r *receiver) touch(id manifest.ID) (*tree.Dir, error) {
	dir, err := r.dirs.open(id)
	if err != nil || r.touched[id] {
		return dir, err
	}
	r.touched[id] = true
	return dir, dir.Unlock(tree.Self)
}

// edit readies the directory of a name, which must be in use or free as stated.
func (r *receiver) edit(at manifest.Spot, inUse bool) (*tree.Dir, error) {
	if !tree.ValidName(at.Name) {
		return nil, malformed("%s is not a file name", tree.Quote(at.Name))
	}
	if id, _ := r.book.At(at); (id != 0) != inUse {
		return nil, unknown(tree.Quote(at.Name))
	}
	return r.touch(at.Parent)
}

// admit checks a Create, and returns its directory.
func (r *receiver) admit(op wire.Op) (*tree.Dir, error) {
	dir, err := r.edit(op.At, false)
	switch {
	case err != nil:
		return nil, err
	case op.ID < r.book.Next || op.ID+1 == 0:
		return nil, malformed("node %d is not new", op.ID)
	case op.Meta.IsDevice() && !r.Devices:
		return nil, deviceFault(dir.Path(op.At.Name))
	}
	return dir, nil
}

func (r *receiver) create(op wire.Op) error {
	dir, err := r.admit(op)
	if err != nil {
		return err
	}
	node := manifest.Node{
		Meta:   tree.Meta{Mode: uint32(op.Meta.Kind()), Target: op.Meta.Target, Device: op.Meta.Device},
		Origin: op.Origin,
	}
	if op.Meta.Kind() == tree.Regular {
		file, err := dir.Create(op.At.Name)
		if err != nil {
			return err
		}
		node.Local.Inode = file.Opened.Inode
		r.book.Link(op.ID, &node, op.At)
		r.current = &openFile{id: op.ID, file: file, sums: r.book.NoSums(op.ID), proven: true}
		return nil
	}
	if err := dir.Make(op.At.Name, node.Meta); err != nil {
		return err
	}
	st, err := dir.Stat(op.At.Name)
	if err != nil {
		return err
	}
	node.Local.Inode = st.Inode
	r.book.Link(op.ID, &node, op.At)
	return nil
}

// home finds a node on the disk.
func (r *receiver) home(id manifest.ID) (*tree.Dir, manifest.Node, error) {
	node, found := r.book.Node(id)
	if !found || id == manifest.Root {
		return nil, node, unknown(fmt.Sprint("node ", id))
	}
	dir, err := r.dirs.open(node.Home.Parent)
	return dir, node, err
}

func (r *receiver) link(op wire.Op) error {
	to, err := r.edit(op.At, false)
	if err != nil {
		return err
	}
	from, node, err := r.home(op.ID)
	if err != nil {
		return err
	}
	return r.keepingStamp(op.ID, func() error {
		if err := to.Link(from, node.Home.Name, op.At.Name); err != nil {
			return err
		}
		r.book.Link(op.ID, &node, op.At)
		return nil
	})
}

func (r *receiver) move(op wire.Op) error {
	to, err := r.edit(op.At, false)
	if err != nil {
		return err
	}
	from, err := r.edit(op.From, true)
	if err != nil {
		return err
	}
	id, node := r.book.At(op.From)
	if node.Meta.Kind() == tree.Directory { // its ".." changes
		if _, err := r.touch(id); err != nil {
			return err
		}
	}
	return r.keepingStamp(id, func() error {
		if err := to.Move(from, op.From.Name, op.At.Name); err != nil {
			return err
		}
		r.book.Move(op.From, op.At)
		return nil
	})
}

func (r *receiver) remove(op wire.Op) error {
	dir, err := r.edit(op.At, true)
	if err != nil {
		return err
	}
	id, _ := r.book.At(op.At)
	r.dirs.forget(id)
	delete(r.touched, id)
	return r.keepingStamp(id, func() error {
		if err := dir.Remove(op.At.Name); err != nil {
			return err
		}
		r.book.Remove(op.At)
		return nil
	})
}

// keepingStamp runs a change of names or label, which moves a file's ctime, and keeps
// the file from being read again because of it.
func (r *receiver) keepingStamp(id manifest.ID, change func() error) error {
	node, before := r.stamp(id)
	if err := change(); err != nil || before != node.Local || before.Ctime == 0 {
		return err
	}
	if node, after := r.stamp(id); after.Ctime != 0 && after.Inode == before.Inode {
		node.Local = after
		r.book.Put(id, node)
	}
	return nil
}

// stamp looks at a regular file now. The stamp is zero if there is none to be found.
func (r *receiver) stamp(id manifest.ID) (manifest.Node, manifest.Stamp) {
	dir, node, err := r.home(id)
	if err != nil || node.Meta.Kind() != tree.Regular {
		return node, manifest.Stamp{}
	}
	st, _ := dir.Stat(node.Home.Name)
	return node, manifest.Stamp{Inode: st.Inode, Ctime: st.Ctime}
}

func (r *receiver) finish(op wire.Op) error {
	id, node := r.book.At(op.At)
	if id == 0 || id != op.ID || node.Meta.Kind() != op.Meta.Kind() {
		return unknown(tree.Quote(op.At.Name))
	}
	node.Home = op.At
	node.Origin = op.Origin
	var err error
	switch {
	case r.current == nil && id < r.firstNew && node.Meta.Differs(op.Meta) == "" && op.Size == 0:
	case op.Meta.Kind() == tree.Regular:
		node.Local, err = r.finishFile(op)
	case op.Meta.Kind() == tree.Directory:
		_, err = r.touch(id)
	default:
		err = r.finishSpecial(op)
	}
	if err != nil {
		return err
	}
	node.Meta = op.Meta
	r.book.Put(id, node)
	return nil
}

// finishSpecial is for all that is neither a regular file nor a directory.
func (r *receiver) finishSpecial(op wire.Op) error {
	dir, err := r.dirs.open(op.At.Parent)
	if err != nil {
		return err
	}
	return dir.SetMeta(op.At.Name, op.Meta)
}

// finishDirs comes last, since any change inside a directory moves its mtime.
func (r *receiver) finishDirs() error {
	if r.current != nil {
		return malformed("a file was left unfinished")
	}
	for _, id := range slices.Backward(slices.Sorted(maps.Keys(r.touched))) {
		r.flusher.note(false)
		r.dirs.trim()
		dir, err := r.dirs.open(id)
		if err != nil {
			return err
		}
		node, _ := r.book.Node(id)
		if err := r.book.Err(); err != nil {
			return err
		}
		if err := finishDir(dir, node.Meta); err != nil {
			return err
		}
	}
	return nil
}

func finishDir(dir *tree.Dir, meta tree.Meta) error {
	if err := dir.SetMeta(tree.Self, meta); err != nil || dir.Filesystem().SyncsWhole() {
		return err
	}
	return dir.SyncNames()
}
