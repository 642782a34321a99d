package tree

import (
	"errors"
	"path"

	"golang.org/x/sys/unix"

	"volume-mover/internal/paths"
)

// image is a regular file that has the bytes of a device.
type image struct{ fd int }

var errNotImage = errors.New("it is neither a device nor a regular file")

func (i image) look() (Stat, error) { return new(Dir).statAt(i.fd, "") }

func (i image) open(writing bool) (fd int, direct bool, err error) {
	access := unix.O_RDONLY
	if writing {
		access = unix.O_RDWR
	}
	fd, err = unix.Open(procPath(i.fd), access|unix.O_CLOEXEC, 0)
	return fd, false, err
}

func (image) flush() error { return nil }

func (i image) identify() (string, error) { return identityOf(i.fd) }

func (image) close() {}

// parent is where the directory lies that holds the location.
func (l Location) parent() Location {
	return Location{Root: l.Root, Dir: path.Dir(l.Dir), Watch: l.Watch}
}

// kindOfEntry is 0 if the location cannot be seen, or is a root.
func (l Location) kindOfEntry() Kind {
	if l.belowRoot() == "" {
		return 0
	}
	parent, missing, err := l.parent().descend()
	if err != nil {
		return 0
	}
	defer parent.Close()
	st, err := parent.Stat(path.Base(l.Dir))
	if err != nil || len(missing) > 0 {
		return 0
	}
	return st.Kind()
}

// CreateImage makes the file and its parents durably, if need be.
func (l Location) CreateImage() error {
	parent, err := l.parent().Create()
	if err != nil {
		return err
	}
	defer parent.Close()
	file, err := parent.openFile(path.Base(l.Dir), unix.O_RDWR|unix.O_CREAT, nil)
	if err != nil {
		return err
	}
	file.Close()
	return parent.Sync()
}

func (l Location) openImage() (*Dir, error) {
	parent, missing, err := l.parent().descend()
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	if len(missing) > 0 {
		return nil, &Error{"open", l.Dir, unix.ENOENT}
	}
	if kind := l.kindOfEntry(); kind != Regular && (kind != 0 || l.belowRoot() == "") {
		return nil, &Error{"open", l.Dir, errNotImage}
	}
	file, err := parent.openFile(path.Base(l.Dir), unix.O_RDONLY, nil)
	if err != nil {
		return nil, err
	}
	root := &Dir{fd: file.fd, name: l.Dir}
	root.inherited = inherited{filesystem: filesystemOf(file.fd), watch: l.Watch, raw: &raw{medium: image{file.fd}}}
	root.raw.length.Store(natural)
	return root, nil
}

// NotRaw reports whether err is that a path leads to something else than a device or an image.
func NotRaw(err error) bool { return isAny(err, errNotImage, unix.ENOTBLK) }

// IsImage reports whether the location is a regular file.
func (l Location) IsImage() bool { return l.kindOfEntry() == Regular }

// AmongDevices reports whether the location lies in /dev, where a new file would be a device's name that was mistyped.
func (l Location) AmongDevices() bool {
	return paths.Within("/dev", l.Dir) && !paths.Within("/dev/shm", l.Dir)
}
