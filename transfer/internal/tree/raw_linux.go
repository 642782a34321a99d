package tree

import (
	"math"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// raw shows a block device, or an image of one, as a tree of one file, which has no attributes but its size.
// The descriptor of that tree's [Dir] is no directory's, so every change of a name fails.
type raw struct {
	medium
	// length is that of the file, or else absent or natural.
	length atomic.Int64
}

const (
	// absent means that the tree is empty.
	absent = -1
	// natural means that the file is as long as its medium, and that the tree is empty if that is.
	natural = -2
)

// medium is a device or an image.
type medium interface {
	// look gives the size, the allocation, and a Ctime that moves with any write that is seen.
	look() (Stat, error)
	// open returns a descriptor of its own, and whether that bypasses the cache.
	open(writing bool) (fd int, direct bool, err error)
	// flush comes before a look that must take in what others have written.
	flush() error
	identify() (string, error)
	close()
}

// No filesystem gives a file these numbers.
var rawTop, rawFile = Inode{Ino: math.MaxUint64 - 1}, Inode{Ino: math.MaxUint64 - 2}

func (r *raw) names() ([]string, error) {
	st, err := r.stat("")
	if err != nil || r.length.Load() == absent || r.length.Load() == natural && st.Size == 0 {
		return nil, err
	}
	return []string{RawName}, nil
}

// stat takes "" for the file while it is open.
func (r *raw) stat(name string) (Stat, error) {
	if name == Self {
		return Stat{Meta: Meta{Mode: uint32(Directory) | 0o700}, Inode: rawTop, Ctime: 1, Links: 1}, nil
	}
	if name != "" {
		if err := r.flush(); err != nil {
			return Stat{}, err
		}
	}
	found, err := r.look()
	st := Stat{
		Meta: Meta{Mode: uint32(Regular) | 0o600, Size: found.Size}, Inode: rawFile, Ctime: found.Ctime, Links: 1,
		allocated: max(found.allocated, reservesFrom), // so that it is never loaded whole
	}
	if length := r.length.Load(); length != natural {
		st.Size = max(0, length)
	}
	return st, err
}

func (d *Dir) openRawFile(flags int) (*File, error) {
	defer d.watch.enter().leave()
	if flags&unix.O_CREAT != 0 {
		d.raw.length.CompareAndSwap(absent, 0)
	}
	fd, direct, err := d.raw.open(flags&unix.O_RDWR != 0)
	if err != nil {
		return nil, d.fail("open", RawName, err)
	}
	f := &File{fd: fd, dir: d, name: RawName, direct: direct}
	f.Opened, err = f.Stat()
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// Shape is nil for a tree of directories.
func (d *Dir) Shape() (*Shape, error) {
	if d.raw == nil {
		return nil, nil
	}
	st, err := d.raw.look()
	shape := &Shape{Bytes: st.Size}
	if d.device != nil {
		shape.SectorBytes = d.device.SectorBytes
	}
	return shape, d.fail("measure", Self, err)
}

// IsRaw reports whether the tree stands for a device or an image.
func (d *Dir) IsRaw() bool { return d.raw != nil }

// IsDevice reports whether it stands for a device.
func (d *Dir) IsDevice() bool { return d.device != nil }

// SetLength gives the file of a raw tree a length, and changes no byte. Past the end of the medium it reads as zeros.
// What a device has past that length is no part of the file, and is zeroed as the file grows over it.
func (d *Dir) SetLength(length int64) { d.raw.length.Store(length) }

// HoldsFrom reports whether a raw tree has anything but zeros from an offset on.
func (d *Dir) HoldsFrom(offset int64, interrupted func() error) (bool, error) {
	file, err := d.openRawFile(unix.O_RDONLY)
	if err != nil {
		return false, err
	}
	defer file.Close()
	buffer := NewBuffer(1)
	for start := offset / ChunkSize * ChunkSize; start < file.Opened.Size; start += ChunkSize {
		if err := interrupted(); err != nil {
			return false, err
		}
		data, err := file.ReadAt(buffer, start, ChunkSize)
		if err != nil {
			return false, err
		}
		if !isZero(data[max(0, offset-start):]) {
			return true, nil
		}
	}
	return false, nil
}
