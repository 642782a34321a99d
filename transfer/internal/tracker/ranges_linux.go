package tracker

import (
	"iter"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"volume-mover/transfer/internal/tree"
)

// MinRangedSize is the size below which a file is read whole. That keeps the room for the files that gain
// from it, and leaves out those whose data ext4 stores in the inode.
const MinRangedSize = 1 << 20

// Ranges lists, in order, the parts of a file that may differ from what the confirmed passes read of the same inode.
// Holes are always among them. The file must have been opened through the tracker's Location.
//
// Call it before reading the file, in a snapshot that is in doubt too: it notes where the file lies, and
// without that the next pass reads the file whole. Several goroutines may call it at once.
func (s *Snapshot) Ranges(file *tree.File) iter.Seq[Range] {
	return gaps(s.keeper.unchanged(s, file), file.Opened.Size)
}

func (t *Tracker) unchanged(s *Snapshot, file *tree.File) iter.Seq[run] {
	nothing := slices.Values([]run(nil))
	if t.current != s || file.Opened.Inode.Dev != 0 {
		return nothing
	}
	inode := file.Opened.Inode.Ino
	now := baseline{remaps: t.trace.remaps(inode)}
	before, known := t.baselines.files[inode]
	traced, landed := t.examine(file)
	if !traced {
		if known {
			s.note(inode, now)
		}
		return nothing
	}
	now.runs = collect(storedRuns(file), maxRuns)
	same := nothing
	if s.Doubt == nil && before.remaps == t.trace.remaps(inode) {
		same = unmarked(unmoved(before.runs, now.runs), t.written)
	}
	if !landed {
		// A direct write is marked when it is queued, and may land after this pass has read. So the pass
		// settles nothing, and what it reads stays to be read again.
		now.runs = collect(same, maxRuns)
	}
	s.note(inode, now)
	return same
}

func (s *Snapshot) note(inode uint64, file baseline) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.read.put(inode, file)
}

// examine reports whether marks are kept for a file, and whether the writes behind the snapshot's marks have ended.
func (t *Tracker) examine(file *tree.File) (traced, landed bool) {
	if file.Opened.Size < MinRangedSize {
		return false, false
	}
	// A tree.File does not give out its descriptor. While it is open, no other file can have its number.
	path := strings.TrimPrefix(file.Path(), t.path())
	ours, err := t.root.below(strings.TrimPrefix(path, "/"))
	if err != nil {
		return false, false
	}
	defer ours.close()
	if ours.Ino != file.Opened.Inode.Ino || !ours.isRegular() || !writesInPlace(ours) {
		return false, false
	}
	return true, t.probe.awaitDirectWrites(ours)
}

// writesInPlace reports whether a sync sends a file's data to where FIEMAP says, on our device.
// What Start refuses for a whole filesystem can also be set on one file.
func writesInPlace(file opened) bool {
	const (
		getAttributes = 0x801c581f // FS_IOC_FSGETXATTR
		realtime      = 0x1        // FS_XFLAG_REALTIME
	)
	fd, err := file.readable()
	if err != nil {
		return false
	}
	defer func() { _ = unix.Close(fd) }()
	var attributes [7]uint32
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), getAttributes, uintptr(unsafe.Pointer(&attributes)))
	if errno != 0 || attributes[0]&realtime != 0 {
		return false
	}
	var st unix.Statx_t
	err = unix.Statx(fd, "", unix.AT_EMPTY_PATH, 0, &st)
	return err == nil && st.Attributes&unix.STATX_ATTR_DAX == 0
}

// storedRuns lists the data that has a place on the device. If FIEMAP fails, the list is short, which is safe.
func storedRuns(file *tree.File) iter.Seq[run] {
	return func(yield func(run) bool) {
		for extent := range file.Extents(0, file.Opened.Size) {
			if extent.Unwritten || extent.Address == 0 { // the latter waits for its blocks
				continue
			}
			if !yield(run{Range{extent.Offset, extent.Length}, extent.Address}) {
				return
			}
		}
	}
}
