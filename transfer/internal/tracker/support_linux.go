package tracker

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"volume-mover/transfer/internal/tree"
)

// device is the block device that a filesystem writes to. What lies beneath it, as under
// device-mapper or a loop device, does not matter: each layer queues writes of its own.
type device struct {
	major, minor uint32
	name         string
	// start is the sector of the disk at which a partition begins.
	start uint64
	bytes uint64
	// withPartitions also takes in what is written through the partitions of a whole disk.
	withPartitions bool
}

const sectorShift = 9

// supportedDevice finds the device of a filesystem, and fails unless writes to it can be traced.
func supportedDevice(kind tree.Filesystem, number uint64) (device, error) {
	if kind != unix.EXT4_SUPER_MAGIC && kind != unix.XFS_SUPER_MAGIC {
		message := fmt.Sprintf("writes are tracked on ext4 and XFS, and not on %s", kind)
		return device{}, &Reason{UnsupportedFilesystem, message}
	}
	if err := checkKernel(); err != nil {
		return device{}, err
	}
	dev, err := readDevice(number)
	if err != nil {
		return device{}, fmt.Errorf("look up the block device: %w", err)
	}
	options, err := mountOptions(kind, dev)
	if err != nil {
		return device{}, err
	}
	return dev, judgeOptions(options)
}

func checkKernel() error {
	var system unix.Utsname
	if err := unix.Uname(&system); err != nil {
		return fmt.Errorf("ask for the kernel's version: %w", err)
	}
	return judgeKernel(unix.ByteSliceToString(system.Release[:]))
}

// judgeKernel refuses those that may hide a write. Before 6.3, one that a cgroup has throttled may bypass the
// tracepoint. Before 6.4, a sync of ext4 may leave journaled data in the journal, away from the file's blocks.
func judgeKernel(release string) error {
	var major, minor int
	_, err := fmt.Sscanf(release, "%d.%d", &major, &minor)
	if err != nil || major < 6 || major == 6 && minor < 4 {
		return &Reason{UnsupportedKernel, "write tracking needs Linux 6.4 or later, and this is " + release}
	}
	return nil
}

func judgeOptions(options []string) error {
	for _, option := range options {
		switch {
		case option == "dax", option == "dax=always":
			return &Reason{DirectAccess, "with DAX, writes bypass the block layer, where they are tracked"}
		case strings.HasPrefix(option, "rtdev="):
			return &Reason{RealtimeDevice, "writes to the realtime device of XFS are not tracked"}
		}
	}
	return nil
}

func readDevice(number uint64) (device, error) {
	dev := device{major: unix.Major(number), minor: unix.Minor(number)}
	dir := fmt.Sprintf("/sys/dev/block/%d:%d", dev.major, dev.minor)
	target, err := os.Readlink(dir)
	if err != nil {
		return device{}, err
	}
	dev.name = path.Base(target)
	sectors, err := readNumber(dir + "/size")
	if err != nil {
		return device{}, err
	}
	dev.bytes = sectors << sectorShift
	dev.start, err = readNumber(dir + "/start")
	if errors.Is(err, fs.ErrNotExist) { // it is a whole disk
		return dev, nil
	}
	return dev, err
}

func readNumber(file string) (uint64, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return 0, err
	}
	return strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
}

func mountOptions(kind tree.Filesystem, dev device) ([]string, error) {
	if kind == unix.EXT4_SUPER_MAGIC {
		// The mount table leaves out the options that the superblock sets.
		text, err := os.ReadFile("/proc/fs/ext4/" + dev.name + "/options")
		if errors.Is(err, fs.ErrNotExist) {
			return nil, &Reason{UnsupportedFilesystem, "/proc/fs/ext4 does not list " + dev.name + "; it may be ext2"}
		}
		return strings.Fields(string(text)), err
	}
	mounts, err := mountinfo.GetMounts(nil)
	if err != nil {
		return nil, fmt.Errorf("read the mount table: %w", err)
	}
	for _, mount := range mounts {
		if mount.Major == int(dev.major) && mount.Minor == int(dev.minor) {
			return strings.Split(mount.VFSOptions, ","), nil
		}
	}
	return nil, fmt.Errorf("the mount table does not list %s", dev.name)
}

// refusal explains why something that the tracker needs of the kernel could not be had.
func refusal(cause Cause, what string, err error) *Reason {
	if errors.Is(err, unix.EPERM) {
		const advice = "write tracking needs CAP_SYS_ADMIN and CAP_DAC_READ_SEARCH in the node's own user namespace"
		return &Reason{MissingPrivilege, fmt.Sprintf("not permitted to %s; %s", what, advice)}
	}
	return &Reason{cause, fmt.Sprintf("cannot %s: %v", what, err)}
}
