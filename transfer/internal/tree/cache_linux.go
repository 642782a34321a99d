package tree

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// BypassCache makes reads come from the disk. The file can then not be written.
func (f *File) BypassCache() {
	f.direct = f.turnDirect() == nil
	if !f.direct {
		f.DropCache()
	}
}

func (f *File) turnDirect() error {
	if device := f.dir.device; device != nil { // all the descriptors that write to one share their flags
		return unix.Dup3(device.reading, f.fd, unix.O_CLOEXEC)
	}
	_, err := unix.FcntlInt(uintptr(f.fd), unix.F_SETFL, unix.O_DIRECT|unix.O_NOATIME)
	if errors.Is(err, unix.EPERM) {
		_, err = unix.FcntlInt(uintptr(f.fd), unix.F_SETFL, unix.O_DIRECT)
	}
	return err
}

// Shareable reports whether several goroutines may read the file at once. They
// may once a direct read has worked, since no read then changes how the next is made.
func (f *File) Shareable() bool {
	_, err := f.ReadAt(NewBuffer(1), 0, pageSize)
	return err == nil && f.direct
}

// DropCache evicts the file's clean pages. It is advice, and may do nothing.
func (f *File) DropCache() {
	defer f.dir.watch.enter().leave()
	_ = unix.Fadvise(f.fd, 0, 0, unix.FADV_DONTNEED)
}

// writeBehind has the disk start on a large file while more is being written,
// which leaves less for the next sync to wait for.
func (f *File) writeBehind(from, to int64) {
	const step = 4 << 20
	if from/step != to/step {
		_ = unix.SyncFileRange(f.fd, to/step*step-step, step, unix.SYNC_FILE_RANGE_WRITE)
	}
}

// A stretch is larger than any usual read-ahead.
const stretchSize = 16 << 20

// stretch notes which pages of a part of a file were cached before we read it.
type stretch struct {
	offset int64
	cached []byte // as from mincore
}

// readSparingly reads without leaving in the page cache anything that was not
// there, and without evicting what was, which is the workload's own.
func (f *File) readSparingly(into []byte, offset int64) (int, error) {
	if f.stretches == nil {
		n, err := unix.Preadv2(f.fd, [][]byte{into}, offset, unix.RWF_DONTCACHE)
		if !isAny(err, unix.ENOTSUP, unix.ENOSYS) {
			return n, err
		}
	}
	// Before Linux 6.14, and on some filesystems since, we keep track ourselves.
	if start := offset / stretchSize * stretchSize; f.stretches == nil || f.stretches[0].offset != start {
		f.moveOn(start)
	}
	return unix.Pread(f.fd, into, offset)
}

// moveOn notes the stretch at start, and the next, which read-ahead reaches into.
func (f *File) moveOn(start int64) {
	var current stretch
	if f.stretches != nil && f.stretches[1].offset == start {
		current = f.stretches[1]
		f.stretches[1] = stretch{}
		f.dropWhatWeRead()
	} else {
		f.dropWhatWeRead()
		current = f.noteCached(start)
	}
	f.stretches = &[2]stretch{current, f.noteCached(start + stretchSize)}
}

// noteCached notes no pages if it cannot tell, and so none are dropped.
func (f *File) noteCached(offset int64) stretch {
	s := stretch{offset: offset}
	length := min(stretchSize, f.Opened.Size-offset)
	if length <= 0 {
		return s
	}
	mapped, err := unix.Mmap(f.fd, offset, int(length), unix.PROT_NONE, unix.MAP_SHARED)
	if err != nil {
		return s
	}
	defer func() { _ = unix.Munmap(mapped) }()
	cached := make([]byte, (len(mapped)+os.Getpagesize()-1)/os.Getpagesize())
	if mincore(mapped, cached) == nil {
		s.cached = cached
	}
	return s
}

func mincore(mapped, cached []byte) error {
	_, _, errno := unix.Syscall(unix.SYS_MINCORE,
		uintptr(unsafe.Pointer(&mapped[0])), uintptr(len(mapped)), uintptr(unsafe.Pointer(&cached[0])))
	if errno != 0 {
		return errno
	}
	return nil
}

func (f *File) dropWhatWeRead() {
	if f.stretches == nil {
		return
	}
	page := int64(os.Getpagesize())
	for _, s := range f.stretches {
		for from := 0; from < len(s.cached); from++ {
			to := from
			for to < len(s.cached) && s.cached[to]&1 == 0 {
				to++
			}
			if to > from {
				_ = unix.Fadvise(f.fd, s.offset+int64(from)*page, int64(to-from)*page, unix.FADV_DONTNEED)
			}
			from = to
		}
	}
}
