package tree

import (
	"context"
	"errors"
	"os"
	"regexp"
	"strconv"

	"golang.org/x/sys/unix"
)

// An ordinary user is bound by the modes of the copy, and must lift them to change it.
var boundByModes = os.Geteuid() != 0

// Make creates an entry that is not a regular file. It stays private until SetMeta.
func (d *Dir) Make(name string, meta Meta) error {
	defer d.watch.enter().leave()
	var err error
	switch meta.Kind() {
	case Directory:
		err = unix.Mkdirat(d.fd, name, 0o700)
		if errors.Is(err, unix.EEXIST) && d.depth == 0 && name == lostAndFound && d.isEmptyDir(name) {
			err = nil
		}
	case Symlink:
		err = unix.Symlinkat(meta.Target, d.fd, name)
	case FIFO, Socket, CharDev, BlockDev:
		err = unix.Mknodat(d.fd, name, uint32(meta.Kind())|0o600, int(meta.Device))
	default:
		err = unix.EINVAL
	}
	return d.fail("create", name, err)
}

// Link gives the entry oldName of from a further name in d.
func (d *Dir) Link(from *Dir, oldName, name string) error {
	defer d.watch.enter().leave()
	return d.fail("link", name, unix.Linkat(from.fd, oldName, d.fd, name, 0))
}

// Move renames the entry oldName of from to name in d.
func (d *Dir) Move(from *Dir, oldName, name string) error {
	defer d.watch.enter().leave()
	return d.fail("rename to", name, unix.Renameat(from.fd, oldName, d.fd, name))
}

// Remove deletes an entry and all below it, but never enters another filesystem.
func (d *Dir) Remove(name string) error { return d.remove(context.Background(), name) }

func (d *Dir) unlink(name string, flags int) error {
	defer d.watch.enterLengthy().leaveLengthy()
	return unix.Unlinkat(d.fd, name, flags)
}

func (d *Dir) remove(ctx context.Context, name string) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	err := d.unlink(name, 0)
	if !errors.Is(err, unix.EISDIR) {
		return d.fail("remove", name, err)
	}
	if d.IsMountPoint(name) {
		return d.fail("remove", name, ErrMountPoint)
	}
	if err := d.Unlock(name); err != nil {
		return err
	}
	sub, err := d.OpenDir(name)
	if err != nil {
		return err
	}
	defer sub.Close()
	if err := sub.removeAll(ctx); err != nil {
		return err
	}
	return d.fail("remove", name, d.unlink(name, unix.AT_REMOVEDIR))
}

func (d *Dir) removeAll(ctx context.Context) error {
	names, err := d.Names()
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := d.remove(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// IsMountPoint reports whether something is mounted on the entry, a bind mount included.
func (d *Dir) IsMountPoint(name string) bool {
	defer d.watch.enter().leave()
	var raw unix.Statx_t
	if unix.Statx(d.fd, name, unix.AT_SYMLINK_NOFOLLOW, 0, &raw) != nil {
		return false
	}
	otherDevice := unix.Mkdev(raw.Dev_major, raw.Dev_minor) != d.rootDev
	switch {
	case otherDevice && Kind(raw.Mode&kindMask) == Directory:
		return true
	case raw.Attributes_mask&unix.STATX_ATTR_MOUNT_ROOT == 0: // before Linux 5.8
		return d.mountOf(name) != d.mountOf(above(name))
	}
	return raw.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}

// above names the directory that holds an entry.
func above(name string) string {
	if name == Self {
		return ".."
	}
	return Self
}

var mountID = regexp.MustCompile(`(?m)^mnt_id:.*$`)

// mountOf tells the mount that an entry is in from all others. It is "" if that cannot be seen.
func (d *Dir) mountOf(name string) string {
	fd, err := d.open(name, unix.O_PATH, 0)
	if err != nil {
		return ""
	}
	defer func() { _ = unix.Close(fd) }()
	info, _ := os.ReadFile("/proc/self/fdinfo/" + strconv.Itoa(fd))
	return string(mountID.Find(info))
}

// withEntry runs use on an entry that cannot be swapped for a symlink meanwhile.
func (d *Dir) withEntry(name string, use func(fd int, st Stat) error) error {
	defer d.watch.enter().leave()
	fd, err := d.open(name, unix.O_PATH, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(fd) }()
	st, err := d.statAt(fd, "")
	if err != nil {
		return d.fail("stat", name, err)
	}
	return use(fd, st)
}

// Unlock lets the owner change a read-only file or directory, until SetMeta.
func (d *Dir) Unlock(name string) error {
	if !boundByModes || d.raw != nil {
		return nil
	}
	return d.withEntry(name, func(fd int, st Stat) error {
		mode := st.Mode | 0o600
		if st.Kind() == Directory {
			mode |= 0o100
		}
		if mode == st.Mode {
			return nil
		}
		return d.fail("change the mode of", name, unix.Chmod(procPath(fd), mode&^kindMask))
	})
}

// SetMeta gives an entry the owner, attributes, mode and mtime of meta.
func (d *Dir) SetMeta(name string, meta Meta) error {
	if d.raw != nil {
		return nil
	}
	return d.withEntry(name, func(fd int, st Stat) error {
		if st.Kind() != meta.Kind() {
			return d.fail("open", name, errSwapped)
		}
		chmod := func(mode uint32) error { return unix.Chmod(procPath(fd), mode) }
		return d.setMeta(name, fd, st.Meta, meta, pathXattrs(fd), chmod)
	})
}

// setMeta keeps to this order: a change of owner clears setuid and
// capabilities, and an ACL changes the mode.
func (d *Dir) setMeta(name string, fd int, had, meta Meta, attrs xattrs, chmod func(uint32) error) error {
	defer d.watch.enter().leave()
	if had.UID != meta.UID || had.GID != meta.GID {
		if err := unix.Fchownat(fd, "", int(meta.UID), int(meta.GID), unix.AT_EMPTY_PATH); err != nil {
			return d.fail("set the owner of", name, err)
		}
	}
	if err := writeXattrs(fd, attrs, meta, d.omissions); err != nil {
		return d.fail("set the extended attributes of", name, err)
	}
	if meta.Kind() != Symlink {
		if err := chmod(meta.Mode &^ kindMask); err != nil {
			return d.fail("set the mode of", name, err)
		}
	}
	times := []unix.Timespec{{Nsec: unix.UTIME_OMIT}, {Sec: meta.Sec, Nsec: int64(meta.Nsec)}}
	return d.fail("set the mtime of", name, unix.UtimesNanoAt(d.fd, name, times, unix.AT_SYMLINK_NOFOLLOW))
}
