package tree

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Self names a directory within itself.
const Self = "."

// mkfs puts this directory at the top of a filesystem. While empty, it is not data.
const lostAndFound = "lost+found"

var (
	// errSwapped means that a name leads to another file than it just did.
	errSwapped = errors.New("it was replaced")
	// ErrMountPoint means that a change would reach into another filesystem.
	ErrMountPoint = errors.New("another filesystem is mounted there; unmount it")

	errTooDeep = fmt.Errorf("directories are nested more than %d deep", MaxDepth)
)

// Error is a failed operation on a path.
type Error struct {
	Op   string
	Path string
	Err  error
}

func (e *Error) Error() string { return fmt.Sprintf("%s %s: %v", e.Op, Quote(e.Path), e.Err) }
func (e *Error) Unwrap() error { return e.Err }

// Vanished reports whether err comes from an entry being removed or replaced.
func Vanished(err error) bool {
	return isAny(err, errSwapped, unix.ENOENT, unix.ENOTDIR, unix.ELOOP, unix.ENXIO, unix.ESTALE)
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

// Dir is an open directory.
type Dir struct {
	fd     int
	parent *Dir // for messages only; it may be closed
	name   string
	depth  int
	inherited
}

// inherited is the same for all directories of a tree.
type inherited struct {
	rootDev    uint64
	filesystem Filesystem
	omissions  Omissions
	watch      *Watch
	// raw is set if the tree stands for a device or an image, and device for the first.
	raw    *raw
	device *device
}

// Close releases the descriptor. Nothing written depends on it.
func (d *Dir) Close() {
	if d.raw != nil {
		d.raw.close()
	}
	_ = unix.Close(d.fd)
}

// Depth is 0 for the root of a tree, 1 for its subdirectories, and so on.
func (d *Dir) Depth() int { return d.depth }

// Path is the full path of a name in d. It may be too long for a system call.
func (d *Dir) Path(name string) string {
	if d.raw != nil {
		return d.name
	}
	parts := []string{name}
	for ; d != nil; d = d.parent {
		parts = append(parts, d.name)
	}
	slices.Reverse(parts)
	return path.Join(parts...)
}

func (d *Dir) fail(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &Error{Op: op, Path: d.Path(name), Err: err}
}

// procPath reaches a descriptor for the calls that take only a path.
func procPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// retry repeats a call that a signal interrupted, as happens on network filesystems.
func retry[T int | int64](call func() (T, error)) (T, error) {
	for {
		if n, err := call(); !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}

// open leaves the access time alone where it may.
func (d *Dir) open(name string, flags int, mode uint32) (int, error) {
	defer d.watch.enter().leave()
	flags |= unix.O_NOFOLLOW | unix.O_CLOEXEC | unix.O_NOCTTY
	fd, err := retry(func() (int, error) { return unix.Openat(d.fd, name, flags|unix.O_NOATIME, mode) })
	if errors.Is(err, unix.EPERM) {
		fd, err = retry(func() (int, error) { return unix.Openat(d.fd, name, flags, mode) })
	}
	return fd, d.fail("open", name, err)
}

// OpenDir opens a subdirectory.
func (d *Dir) OpenDir(name string) (*Dir, error) {
	if d.depth >= MaxDepth {
		return nil, d.fail("open", name, errTooDeep)
	}
	fd, err := d.open(name, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	return &Dir{fd: fd, parent: d, name: name, depth: d.depth + 1, inherited: d.inherited}, nil
}

var listingBuffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// Names lists the directory in byte order, without an empty top-level lost+found.
func (d *Dir) Names() ([]string, error) {
	if d.raw != nil {
		names, err := d.raw.names()
		return names, d.fail("measure", Self, err)
	}
	fd, err := d.open(Self, unix.O_RDONLY|unix.O_DIRECTORY, 0) // with an offset of its own
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Close(fd) }()
	buffer := listingBuffers.Get().(*[32 << 10]byte)
	defer listingBuffers.Put(buffer)
	var names []string
	for {
		n, err := d.list(fd, buffer[:])
		if err != nil {
			return nil, d.fail("list", Self, err)
		}
		if n == 0 {
			break
		}
		_, _, names = unix.ParseDirent(buffer[:n], -1, names)
	}
	slices.Sort(names)
	names = slices.Compact(names) // a directory that changes can list a name twice
	if i, found := slices.BinarySearch(names, lostAndFound); found && d.depth == 0 && d.isEmptyDir(lostAndFound) {
		names = slices.Delete(names, i, i+1)
	}
	return names, nil
}

func (d *Dir) list(fd int, into []byte) (int, error) {
	defer d.watch.enter().leave()
	return retry(func() (int, error) { return unix.Getdents(fd, into) })
}

func (d *Dir) isEmptyDir(name string) bool {
	sub, err := d.OpenDir(name)
	if err != nil {
		return false
	}
	defer sub.Close()
	names, err := sub.Names()
	return err == nil && len(names) == 0
}

// Stat looks at an entry, leaving out its link target and extended attributes.
func (d *Dir) Stat(name string) (Stat, error) {
	defer d.watch.enter().leave()
	st, err := d.statAt(d.fd, name)
	if err != nil {
		return Stat{}, d.fail("stat", name, err)
	}
	return st, nil
}

// statAt takes "" for what the descriptor itself has open.
func (d *Dir) statAt(fd int, name string) (Stat, error) {
	if d.raw != nil {
		return d.raw.stat(name)
	}
	flags := unix.AT_SYMLINK_NOFOLLOW | unix.AT_NO_AUTOMOUNT
	if name == "" {
		flags |= unix.AT_EMPTY_PATH
	}
	var raw unix.Statx_t
	if err := unix.Statx(fd, name, flags, unix.STATX_BASIC_STATS, &raw); err != nil {
		return Stat{}, err
	}
	st := Stat{
		Meta:      Meta{Mode: uint32(raw.Mode), UID: raw.Uid, GID: raw.Gid, Sec: raw.Mtime.Sec, Nsec: raw.Mtime.Nsec},
		Inode:     Inode{Ino: raw.Ino},
		Ctime:     time.Unix(raw.Ctime.Sec, int64(raw.Ctime.Nsec)).UnixNano(),
		Links:     uint64(raw.Nlink),
		Mounted:   raw.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0,
		allocated: int64(raw.Blocks) * 512,
	}
	if d.omissions.Owners {
		st.UID = 0
		st.GID = 0
		st.Mode &^= unix.S_ISUID | unix.S_ISGID
	}
	if dev := unix.Mkdev(raw.Dev_major, raw.Dev_minor); dev != d.rootDev {
		st.Inode.Dev = dev
	}
	if st.Kind() == Regular {
		st.Size = int64(raw.Size)
	}
	if st.IsDevice() || st.Kind() == CharDev {
		st.Device = unix.Mkdev(raw.Rdev_major, raw.Rdev_minor)
	}
	return st, nil
}

// Describe adds the link target and the extended attributes to st.
func (d *Dir) Describe(name string, st *Stat) (err error) {
	if d.raw != nil {
		return nil
	}
	defer d.watch.enter().leave()
	if st.Kind() == Symlink {
		var target [unix.PathMax]byte
		n, err := unix.Readlinkat(d.fd, name, target[:])
		if errors.Is(err, unix.EINVAL) {
			err = errSwapped
		}
		if err != nil {
			return d.fail("read link", name, err)
		}
		st.Target = string(target[:n])
	}
	st.Xattrs, err = namedXattrs(procPath(d.fd) + "/" + name).read(d.omissions)
	return d.fail("read the extended attributes of", name, err)
}

// Sync makes everything written to the directory's filesystem durable, if
// that [Filesystem.SyncsWhole]. Otherwise it does so for the directory alone.
func (d *Dir) Sync() error {
	defer d.watch.enterLengthy().leaveLengthy()
	if d.device != nil {
		return d.fail("sync", Self, d.device.flush())
	}
	if err := unix.Syncfs(d.fd); err != nil || d.filesystem.SyncsWhole() {
		return d.fail("sync", Self, err)
	}
	return d.SyncNames()
}

// SyncNames makes the directory's own entries and attributes durable, if its filesystem has a way to.
func (d *Dir) SyncNames() error {
	defer d.watch.enterLengthy().leaveLengthy()
	err := unix.Fsync(d.fd)
	if isAny(err, unix.EINVAL, unix.ENOTSUP) {
		return nil
	}
	return d.fail("sync", Self, err)
}
