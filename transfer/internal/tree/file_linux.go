package tree

import "golang.org/x/sys/unix"

// File is an open regular file.
type File struct {
	fd   int
	dir  *Dir // must stay open for SetMeta
	name string
	// Opened is the file as it was when opened, without extended attributes.
	Opened Stat

	loaded    *loaded
	direct    bool
	stretches *[2]stretch // nil unless the kernel cannot read sparingly by itself
	ahead     readAhead   // of a device
	lastGap   int64       // where the last hole that was left by writing ends
	// The last extent looked up: a hole from holeFrom, then data up to dataTo.
	holeFrom, dataFrom, dataTo int64
}

// Create makes an empty file, which stays private until SetMeta.
func (d *Dir) Create(name string) (*File, error) {
	return d.openFile(name, unix.O_RDWR|unix.O_CREAT|unix.O_EXCL, nil)
}

// OpenFile opens for reading the regular file that name must still be.
func (d *Dir) OpenFile(name string, inode Inode) (*File, error) {
	return d.openFile(name, unix.O_RDONLY, &inode)
}

// EditFile is OpenFile for reading and writing.
func (d *Dir) EditFile(name string, inode Inode) (*File, error) {
	if err := d.Unlock(name); err != nil {
		return nil, err
	}
	return d.openFile(name, unix.O_RDWR, &inode)
}

func (d *Dir) openFile(name string, flags int, inode *Inode) (*File, error) {
	if d.raw != nil {
		return d.openRawFile(flags)
	}
	fd, err := d.open(name, flags|unix.O_NONBLOCK, 0o600) // the name may have become a FIFO
	if err != nil {
		return nil, err
	}
	f := &File{fd: fd, dir: d, name: name}
	f.Opened, err = f.Stat()
	if err == nil && (f.Opened.Kind() != Regular || inode != nil && f.Opened.Inode != *inode) {
		err = f.fail("open", errSwapped)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// Again opens the same file once more, for another goroutine or to outlast this one. It must not be loaded.
func (f *File) Again() (*File, error) {
	if f.dir.device != nil {
		return f.dir.openRawFile(unix.O_RDONLY)
	}
	defer f.dir.watch.enter().leave()
	fd, err := unix.Open(procPath(f.fd), unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NOATIME|unix.O_NONBLOCK, 0)
	if err != nil { // a duplicate needs no rights, but shares the kernel's read-ahead
		fd, err = unix.FcntlInt(uintptr(f.fd), unix.F_DUPFD_CLOEXEC, 0)
	}
	if err != nil {
		return nil, f.fail("open", err)
	}
	return &File{fd: fd, dir: f.dir, name: f.name, Opened: f.Opened}, nil
}

// Close releases the descriptor, and may be called again. Write errors surface in Sync and in reading back.
func (f *File) Close() {
	f.release()
	if f.loaded != nil {
		loadBuffers.Put(f.loaded.buffer)
		f.loaded = nil
	}
}

func (f *File) release() {
	if f.fd < 0 {
		return
	}
	defer f.dir.watch.enter().leave()
	f.ahead.drop()
	f.dropWhatWeRead()
	_ = unix.Close(f.fd)
	f.fd = -1
}

// Path is the full path of the file.
func (f *File) Path() string { return f.dir.Path(f.name) }

func (f *File) fail(op string, err error) error { return f.dir.fail(op, f.name, err) }

// Stat looks at the file now, or tells how it was after it had been loaded.
func (f *File) Stat() (Stat, error) {
	if f.loaded != nil {
		return f.loaded.after, nil
	}
	defer f.dir.watch.enter().leave()
	st, err := f.dir.statAt(f.fd, "")
	if err != nil {
		return Stat{}, f.fail("stat", err)
	}
	return st, nil
}

// Xattrs reads the extended attributes.
func (f *File) Xattrs() ([]Xattr, error) {
	if f.loaded != nil {
		return f.loaded.xattrs, nil
	}
	if f.dir.raw != nil {
		return nil, nil
	}
	defer f.dir.watch.enter().leave()
	found, err := openXattrs(f.fd).read(f.dir.omissions)
	return found, f.fail("read the extended attributes of", err)
}

// SetMeta gives the file the owner, attributes, mode and mtime of meta.
func (f *File) SetMeta(meta Meta) error {
	if f.dir.raw != nil { // it has none, but a device's Ctime moves for as long as writes are on their way
		return f.Sync()
	}
	chmod := func(mode uint32) error { return unix.Fchmod(f.fd, mode) }
	return f.dir.setMeta(f.name, f.fd, f.Opened.Meta, meta, openXattrs(f.fd), chmod)
}

// Sync makes the file's content and attributes durable, but not its name.
func (f *File) Sync() error {
	defer f.dir.watch.enterLengthy().leaveLengthy()
	return f.fail("sync", unix.Fsync(f.fd))
}

// Truncate sets the size.
func (f *File) Truncate(size int64) error {
	defer f.dir.watch.enterLengthy().leaveLengthy()
	if f.dir.device != nil {
		return f.resizeDevice(size)
	}
	return f.fail("resize", unix.Ftruncate(f.fd, size))
}

// WriteChunk puts a chunk in place. Holes at or past size, the length of the
// file so far, need no work. It returns the new length.
func (f *File) WriteChunk(chunk Chunk, size int64) (int64, error) {
	defer f.dir.watch.enter().leave()
	if f.dir.device != nil {
		return f.writeDevice(chunk, size)
	}
	start := chunk.Index * ChunkSize
	for run := range chunk.Runs {
		offset := start + int64(run.From)
		data := chunk.Data[run.From:run.To]
		if run.Hole && (offset >= size || f.punch(offset, len(data))) {
			continue
		}
		if offset > size {
			if err := f.leaveGap(size, offset); err != nil {
				return size, err
			}
		}
		if err := f.writeAt(data, offset); err != nil {
			return size, err
		}
		size = max(size, offset+int64(len(data)))
	}
	f.writeBehind(start, start+int64(len(chunk.Data)))
	return size, nil
}

func (f *File) writeAt(data []byte, offset int64) error {
	for len(data) > 0 {
		n, err := retry(func() (int, error) { return unix.Pwrite(f.fd, data, offset) })
		if err != nil {
			return f.fail("write", err)
		}
		offset += int64(n)
		data = data[n:]
	}
	return nil
}

// leaveGap comes before a write past the end. XFS reserves space beyond a file
// that grows by large writes, and the hole would keep that space for good.
func (f *File) leaveGap(size, offset int64) error {
	const guessesFrom = 64 << 10
	dense := size - f.lastGap
	f.lastGap = offset
	if dense < guessesFrom {
		return nil
	}
	return f.Truncate(size)
}

// punch reports whether the filesystem made the hole. If not, zeros will do.
func (f *File) punch(offset int64, length int) bool {
	return unix.Fallocate(f.fd, unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, offset, int64(length)) == nil
}
