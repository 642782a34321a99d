package tree

import (
	"errors"
	"fmt"
	"math"
	"os"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"

	"volume-mover/transfer/internal/blockdev"
)

var (
	// ErrBusy means that a device cannot be had exclusively.
	ErrBusy = errors.New("it is mounted, or claimed by another program or device")

	errLargeSectors = errors.New("its logical sectors are larger than 4 KiB")
)

// Loan is a device that another process opens, since this one may not.
type Loan struct {
	// Open takes the flags of open(2).
	Open func(flags int) (*os.File, error)
	// Label is a name for it that outlasts a reboot, or "".
	Label string
}

// device is an open block device. It is read past the cache, which may be stale, and is the workload's own.
type device struct {
	blockdev.Device
	identity blockdev.Identity
	boot     string
	// reading bypasses the cache. writing does not, and holds the device exclusively; it is -1 for a reader.
	reading, writing int
	// held is what Holds found once it had been claimed for writing.
	held string
	// scratch is for the one goroutine that writes.
	scratch []byte
}

// look has the kernel's count of writes stand in for a ctime. That is no ground to leave anything unread.
func (d *device) look() (Stat, error) {
	now, err := blockdev.Describe(d.reading)
	stamp := xxhash.Sum64String(fmt.Sprintln(d.boot, now, d.Number.Written()))
	return Stat{Meta: Meta{Size: d.Bytes}, Ctime: int64(stamp>>1) | 1, allocated: d.Bytes}, err
}

func (d *device) open(writing bool) (fd int, direct bool, err error) {
	fd = d.reading
	if writing {
		fd = d.writing
	}
	fd, err = unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	return fd, !writing, err
}

// flush writes out what any process has left in the device's cache. No syncfs does, nor a close while we have it.
func (d *device) flush() error { return unix.Fsync(d.reading) }

func (d *device) identify() (string, error) { return d.identity.Pin, nil }

func (d *device) close() {
	if d.writing >= 0 {
		_ = unix.Close(d.writing)
		ownClaims.CompareAndDelete(d.Number, d)
	}
}

// ownClaims has the devices that this process holds exclusively. The kernel does not say whose a claim is.
var ownClaims sync.Map

// ClaimedHere reports whether it is this process that holds the tree's device exclusively.
func (d *Dir) ClaimedHere() bool {
	_, claimed := ownClaims.Load(d.device.Number)
	return claimed
}

// IsDevice reports whether the location is a device that may be opened: one that is lent, or is itself a root.
// A device node below a root is not, since whoever can write there may have made it.
func (l Location) IsDevice() bool {
	if l.Loan != nil || l.belowRoot() != "" {
		return l.Loan != nil
	}
	defer l.Watch.enter().leave()
	var st unix.Stat_t
	return unix.Stat(l.Root, &st) == nil && Kind(st.Mode&kindMask) == BlockDev
}

// IsStrayDevice reports whether the location is a device node below a root.
func (l Location) IsStrayDevice() bool { return l.kindOfEntry() == BlockDev }

// openNode leaves the error of a lender as it is, since that says nothing of the device.
func (l Location) openNode(flags int) (int, error) {
	defer l.Watch.enter().leave()
	if l.Loan == nil {
		fd, err := unix.Open(l.Root, flags|unix.O_CLOEXEC, 0)
		return fd, l.cannotOpen(err)
	}
	lent, err := l.Loan.Open(flags)
	if errors.Is(err, unix.EBUSY) {
		return -1, l.cannotOpen(unix.EBUSY)
	}
	if err != nil {
		return -1, err
	}
	defer func() { _ = lent.Close() }()
	return unix.FcntlInt(lent.Fd(), unix.F_DUPFD_CLOEXEC, 0)
}

func (l Location) cannotOpen(err error) error {
	if err == nil {
		return nil
	}
	return &Error{"open", l.Dir, err}
}

// openAlone tries a few times, since the kubelet claims a device for a moment to see whether it is in use.
func (l Location) openAlone(access int) (int, error) {
	const tries, pause = 4, 50 * time.Millisecond
	for range tries {
		fd, err := l.openNode(access | unix.O_EXCL)
		if !errors.Is(err, unix.EBUSY) {
			return fd, err
		}
		time.Sleep(pause)
	}
	return -1, l.cannotOpen(ErrBusy)
}

// CheckUnclaimed fails with [ErrBusy] if a device is mounted, or claimed in any other way. It claims it for a moment.
func (l Location) CheckUnclaimed() error {
	fd, err := l.openAlone(unix.O_RDONLY)
	if err == nil {
		_ = unix.Close(fd)
	}
	return err
}

// OpenRaw opens a device, or else an image, as a tree of one file. A device that is to be
// written is held exclusively until Close, and its tree is empty if it is blank.
func (l Location) OpenRaw(writing bool) (*Dir, error) {
	if !l.IsDevice() {
		return l.openImage()
	}
	fd, err := l.openNode(unix.O_RDONLY | unix.O_DIRECT)
	if err != nil {
		return nil, err
	}
	d := &device{reading: fd, writing: -1}
	root := &Dir{fd: fd, name: l.Dir}
	root.inherited = inherited{filesystem: unix.BDEVFS_MAGIC, watch: l.Watch, raw: &raw{medium: d}, device: d}
	root.raw.length.Store(natural)
	err = l.describe(d)
	if err == nil && writing {
		err = l.claim(root)
	}
	if err != nil {
		root.Close()
		return nil, err
	}
	return root, nil
}

func (l Location) describe(d *device) (err error) {
	defer l.Watch.enter().leave()
	d.Device, err = blockdev.Describe(d.reading)
	if err != nil {
		return l.cannotOpen(err)
	}
	if d.SectorBytes > pageSize {
		return l.cannotOpen(errLargeSectors)
	}
	names := blockdev.Names{Path: l.Dir}
	if l.Loan != nil {
		names.Label = l.Loan.Label
	}
	d.identity = blockdev.Identify(d.reading, d.Number, names)
	if l.Watch != nil {
		l.Watch.device.Store(uint64(d.Number))
	}
	d.boot, err = bootID()
	return err
}

func (l Location) claim(root *Dir) (err error) {
	d := root.device
	d.writing, err = l.openAlone(unix.O_RDWR)
	if err != nil {
		return err
	}
	ownClaims.Store(d.Number, d)
	claimed, err := blockdev.Describe(d.writing)
	if err != nil || claimed != d.Device {
		return l.cannotOpen(errSwapped)
	}
	d.held, err = root.Holds()
	root.SetLength(d.Bytes)
	if d.held == "" {
		root.SetLength(absent)
	}
	return err
}

// Held is [Dir.Holds], as of when the device was opened for writing.
func (d *Dir) Held() string { return d.device.held }

// Holds says why a device is not blank, as in "an XFS filesystem", or returns "".
func (d *Dir) Holds() (string, error) {
	file, err := d.openRawFile(unix.O_RDONLY)
	if err != nil {
		return "", err
	}
	defer file.Close()
	buffer := NewBuffer(blockdev.Margin / ChunkSize)
	return blockdev.Holds(d.device.Bytes, func(offset int64, length int) ([]byte, error) {
		return file.ReadAt(buffer, offset, length)
	})
}

// Device describes the one that the tree stands for.
func (d *Dir) Device() (blockdev.Device, blockdev.Identity) {
	return d.device.Device, d.device.identity
}

// RawPlace is [Location.Place], for a raw tree. A device lies in all that it is made of, a loop device's file too.
func (d *Dir) RawPlace() (Place, error) {
	boot, err := bootID()
	if err != nil {
		return Place{}, err
	}
	if d.device == nil {
		st, err := d.raw.look()
		return Place{Boot: boot, Self: st.Inode}, d.fail("stat", Self, err)
	}
	asInode := func(n blockdev.Number) Inode { return Inode{Ino: math.MaxUint64, Dev: uint64(n)} }
	place := Place{Boot: boot, Self: asInode(d.device.Number)}
	for _, below := range d.device.Number.Beneath() {
		place.Above = append(place.Above, asInode(below))
	}
	if loop := blockdev.LoopOf(d.fd, d.device.Number); loop != nil {
		place.Above = append(place.Above, Inode{Ino: loop.Inode, Dev: loop.Device})
	}
	return place, nil
}

// OnDeviceOf reports whether the file is that of the device which another tree stands for.
func (f *File) OnDeviceOf(other *Dir) bool {
	return f.dir.device != nil && f.dir.device.Device == other.device.Device
}
