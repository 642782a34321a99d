package tree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// ErrSymlink means that the path to a tree leads through a symlink.
var ErrSymlink = errors.New("it is a symlink, and none is followed below a root")

// Location is a directory at or below a root. Symlinks in the root's own path
// are the administrator's and are followed; none below it is.
type Location struct {
	Root, Dir string
	// Depth is how many levels Dir lies below the mount of its volume, for those who check on that.
	Depth int
	// Watch, if set, sees the calls of all that is opened through the location.
	Watch *Watch
	// Loan is set for a device that another process opens.
	Loan *Loan
}

// descend opens as much of the path as exists, and returns the names left over.
func (l Location) descend() (*Dir, []string, error) {
	defer l.Watch.enter().leave()
	fd, err := unix.Open(l.Root, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, nil, &Error{"open", l.Root, err}
	}
	dir := &Dir{fd: fd, name: l.Root, inherited: inherited{watch: l.Watch}}
	names := strings.FieldsFunc(l.belowRoot(), func(r rune) bool { return r == '/' })
	for ; len(names) > 0; names = names[1:] {
		next, err := dir.step(names[0])
		if errors.Is(err, unix.ENOENT) {
			break
		}
		dir.Close()
		if err != nil {
			return nil, nil, err
		}
		dir = next
	}
	return dir, names, nil
}

// Resolved is the directory's path with the symlinks in the root's own path followed.
func (l Location) Resolved() (string, error) {
	defer l.Watch.enter().leave()
	root, err := filepath.EvalSymlinks(l.Root)
	if err != nil {
		return "", err
	}
	return path.Join(root, l.belowRoot()), nil
}

func (l Location) belowRoot() string {
	return strings.TrimPrefix(path.Clean(l.Dir), path.Clean(l.Root))
}

// step needs only the right to search d.
func (d *Dir) step(name string) (*Dir, error) {
	fd, err := d.open(name, unix.O_PATH|unix.O_DIRECTORY, 0)
	if err == nil {
		return &Dir{fd: fd, name: d.Path(name), inherited: d.inherited}, nil
	}
	if st, statErr := d.Stat(name); statErr == nil && st.Kind() == Symlink {
		err = d.fail("open", name, ErrSymlink)
	}
	return nil, err
}

// Open opens the directory as the root of a tree.
func (l Location) Open() (*Dir, error) {
	dir, missing, err := l.descend()
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	if len(missing) > 0 {
		return nil, &Error{"open", l.Dir, unix.ENOENT}
	}
	return dir.asRoot()
}

func (d *Dir) asRoot() (*Dir, error) {
	st, err := d.Stat(Self)
	if err != nil {
		return nil, err
	}
	fd, err := d.open(Self, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer d.watch.enter().leave()
	root := &Dir{fd: fd, name: d.name}
	root.inherited = inherited{rootDev: st.Inode.Dev, filesystem: filesystemOf(fd), watch: d.watch}
	return root, nil
}

// Create is Open, after making the directory and its parents durably if need be.
func (l Location) Create() (*Dir, error) {
	defer l.Watch.enter().leave()
	dir, missing, err := l.descend()
	if err != nil {
		return nil, err
	}
	defer func() { dir.Close() }()
	for _, name := range missing {
		if err := unix.Mkdirat(dir.fd, name, 0o755); err != nil && !errors.Is(err, unix.EEXIST) {
			return nil, dir.fail("create", name, err)
		}
		next, err := dir.step(name)
		if err != nil {
			return nil, err
		}
		dir.Close()
		dir = next
	}
	root, err := dir.asRoot()
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(root.Sync(), l.syncWayTo(root)); err != nil {
		root.Close()
		return nil, err
	}
	return root, nil
}

// syncWayTo syncs the parents of the directory, unless its own sync has covered them. Any may be
// of our making, by an attempt that was cut off, but for those that we may not read.
func (l Location) syncWayTo(dir *Dir) error {
	if dir.filesystem.SyncsWhole() || path.Clean(l.Dir) == path.Clean(l.Root) {
		return nil
	}
	l.Dir = path.Dir(path.Clean(l.Dir))
	parent, err := l.Open()
	if errors.Is(err, fs.ErrPermission) {
		return nil
	}
	if err != nil {
		return err
	}
	defer parent.Close()
	return cmp.Or(parent.SyncNames(), l.syncWayTo(parent))
}

// Erase deletes the directory, which must lie below the root.
func (l Location) Erase(ctx context.Context) error {
	parent, err := l.parent().Open()
	if err != nil {
		return err
	}
	defer parent.Close()
	err = parent.remove(ctx, path.Base(l.Dir))
	return errors.Join(err, parent.Sync())
}

// Empty deletes all that is in the directory.
func (l Location) Empty(ctx context.Context) error {
	dir, err := l.Open()
	if err != nil {
		return err
	}
	defer dir.Close()
	err = dir.removeAll(ctx)
	return errors.Join(err, dir.Sync())
}

// Disk describes the filesystem on which the directory lies, or would lie once made.
func (l Location) Disk() (Disk, error) {
	dir, _, err := l.descend()
	if err != nil {
		return Disk{}, err
	}
	defer dir.Close()
	return dir.Disk()
}

// Traits are those of the filesystem on which the directory lies, or would lie once made.
func (l Location) Traits() (Filesystem, Traits, error) {
	dir, _, err := l.descend()
	if err != nil {
		return 0, Traits{}, err
	}
	defer dir.Close()
	nearest, err := dir.asRoot()
	if err != nil {
		return 0, Traits{}, err
	}
	defer nearest.Close()
	return nearest.filesystem, nearest.Traits(), nil
}

// Place finds where the directory lies, or would lie once made.
func (l Location) Place() (Place, error) {
	boot, err := bootID()
	if err != nil {
		return Place{}, err
	}
	dir, missing, err := l.descend()
	if err != nil {
		return Place{}, err
	}
	defer dir.Close()
	var chain []Inode
	for up := Self; ; up = path.Join(up, "..") {
		st, err := dir.Stat(up)
		if err != nil && len(chain) == 0 {
			return Place{}, err
		}
		if err != nil || len(chain) > 0 && st.Inode == chain[len(chain)-1] {
			break
		}
		chain = append(chain, st.Inode)
	}
	if len(missing) > 0 {
		return Place{Boot: boot, Above: chain}, nil
	}
	return Place{Boot: boot, Self: chain[0], Above: chain[1:]}, nil
}

// Identity tells this directory from any that later takes its path, such as
// the empty mount point that an unmounted disk leaves. It survives a reboot.
func (d *Dir) Identity() (string, error) {
	defer d.watch.enter().leave()
	identify := func() (string, error) { return identityOf(d.fd) }
	if d.raw != nil {
		identify = d.raw.identify
	}
	identity, err := identify()
	return identity, d.fail("stat", Self, err)
}

func identityOf(fd int) (string, error) {
	var raw unix.Statx_t
	if err := unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_INO|unix.STATX_BTIME, &raw); err != nil {
		return "", err
	}
	if raw.Mask&unix.STATX_BTIME == 0 {
		raw.Btime = unix.StatxTimestamp{}
	}
	return fmt.Sprintf("%d@%d.%09d", raw.Ino, raw.Btime.Sec, raw.Btime.Nsec), nil
}
