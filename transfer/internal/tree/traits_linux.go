package tree

import (
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Filesystem is a kind of filesystem, by the number that statfs gives.
type Filesystem uint32

const zfsMagic = 0x2fc12fc1

var filesystemNames = map[Filesystem]string{
	unix.EXT4_SUPER_MAGIC: "ext4", unix.XFS_SUPER_MAGIC: "XFS", unix.BTRFS_SUPER_MAGIC: "btrfs", zfsMagic: "ZFS",
	unix.F2FS_SUPER_MAGIC: "F2FS", unix.TMPFS_MAGIC: "tmpfs", unix.OVERLAYFS_SUPER_MAGIC: "overlayfs",
	unix.NFS_SUPER_MAGIC: "NFS", unix.FUSE_SUPER_MAGIC: "FUSE", unix.BDEVFS_MAGIC: "block",
}

func (f Filesystem) String() string {
	if name, known := filesystemNames[f]; known {
		return name
	}
	return fmt.Sprintf("filesystem %#x", uint32(f))
}

// TracksWrites reports whether every write that follows a Sync is known to move the file's ctime,
// writes through mmap included.
func (f Filesystem) TracksWrites() bool {
	return f == unix.EXT4_SUPER_MAGIC || f == unix.XFS_SUPER_MAGIC || f == unix.BTRFS_SUPER_MAGIC
}

// SyncsWhole reports whether [Dir.Sync] is enough to make writes durable. The kernel
// does not pass that on to a FUSE filesystem, where each file and directory needs its own.
func (f Filesystem) SyncsWhole() bool { return f != unix.FUSE_SUPER_MAGIC }

// mapsSpace reports whether it is known to report holes exactly.
func (f Filesystem) mapsSpace() bool {
	return f.TracksWrites() || f == unix.F2FS_SUPER_MAGIC || f == unix.TMPFS_MAGIC || f == unix.BDEVFS_MAGIC
}

// filesystemOf is 0 if the kernel does not say.
func filesystemOf(fd int) Filesystem {
	var fs unix.Statfs_t
	if unix.Fstatfs(fd, &fs) != nil {
		return 0
	}
	return Filesystem(fs.Type)
}

// Filesystem is that of the tree's root.
func (d *Dir) Filesystem() Filesystem { return d.filesystem }

// Omit has a tree's root, and all that is opened through it from now on, pass over some attributes.
func (d *Dir) Omit(omissions Omissions) { d.omissions = omissions }

// Traits are those of the tree's root.
func (d *Dir) Traits() Traits {
	if d.raw != nil {
		return Traits{}
	}
	defer d.watch.enter().leave()
	btrfs := d.filesystem == unix.BTRFS_SUPER_MAGIC
	return Traits{
		NoCOW:     btrfs,
		Sharing:   btrfs || d.filesystem == unix.XFS_SUPER_MAGIC && d.hasReflinks(),
		Reserving: d.filesystem.mapsSpace() && d.filesystem != unix.TMPFS_MAGIC,
		POSIXACLs: d.knowsXattr(posixACL),
		NFS4ACLs:  d.knowsXattr(nfs4ACL),
		// A server's files all show the label of the mount.
		Labels: (d.filesystem.mapsSpace() || d.filesystem == zfsMagic) && d.Label(Self) != "",
	}
}

func (d *Dir) knowsXattr(name string) bool {
	_, err := unix.Fgetxattr(d.fd, name, nil)
	return !errors.Is(err, unix.ENOTSUP)
}

// hasReflinks asks XFS, on which mkfs decides that.
func (d *Dir) hasReflinks() bool {
	const getGeometry, reflinks = 0x8070587c, 1 << 20 // XFS_IOC_FSGEOMETRY_V4, XFS_FSOP_GEOM_FLAGS_REFLINK
	var geometry struct {
		_     [92]byte
		flags uint32
		_     [16]byte
	}
	return ioctl(d.fd, getGeometry, &geometry) == nil && geometry.flags&reflinks != 0
}

func ioctl[T any](fd int, request uintptr, argument *T) error {
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(argument)))
	if errno != 0 {
		return errno
	}
	return nil
}
