package blockdev

import (
	"errors"
	"io"

	"golang.org/x/sys/unix"
)

// Device is one as it was when it was described.
type Device struct {
	Number Number
	Bytes  int64
	// SectorBytes is the size of a logical sector.
	SectorBytes int64
}

// ErrNoMedium is the state of a device that has been detached, such as a loop device with no file.
var ErrNoMedium = errors.New("the device has nothing attached, or no size")

// Describe takes an open device.
func Describe(fd int) (Device, error) {
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return Device{}, err
	}
	if st.Mode&unix.S_IFMT != unix.S_IFBLK {
		return Device{}, unix.ENOTBLK
	}
	bytes, err := unix.Seek(fd, 0, io.SeekEnd)
	if err != nil {
		return Device{}, err
	}
	if bytes == 0 {
		return Device{}, ErrNoMedium
	}
	sector, err := unix.IoctlGetUint32(fd, unix.BLKSSZGET)
	return Device{Number(st.Rdev), bytes, int64(sector)}, err
}
