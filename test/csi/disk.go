//go:build e2e

package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const diskDir = "/var/lib/loop-csi"

// format puts a filesystem into an image. One for a block volume gets what an earlier user of a pool might have left.
func format(image *os.File, size int64, block bool) error {
	if block {
		stale := bytes.Repeat([]byte("stale"), 4096)
		_, first := image.WriteAt(stale, 0)
		_, last := image.WriteAt(stale, size-int64(len(stale)))
		return errors.Join(first, last)
	}
	mkfs := exec.Command("/sbin/mke2fs", "-q", "-F", "-t", "ext4", "-O", "^has_journal", "-m", "0", image.Name())
	if out, err := mkfs.CombinedOutput(); err != nil {
		return fmt.Errorf("mke2fs: %w: %s", err, out)
	}
	return nil
}

// makeDisk returns the loop device of a new volume.
func makeDisk(name string, size int64, block bool) (device string, err error) {
	image, err := os.Create(filepath.Join(diskDir, name))
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, image.Close()) }()
	if err := image.Truncate(size); err != nil {
		return "", err
	}
	if err := format(image, size, block); err != nil {
		return "", err
	}
	var number int
	err = onDevice("/dev/loop-control", func(fd int) (err error) {
		number, err = unix.IoctlRetInt(fd, unix.LOOP_CTL_GET_FREE)
		return err
	})
	if err != nil {
		return "", err
	}
	device = fmt.Sprint("/dev/loop", number)
	return device, onDevice(device, func(fd int) error {
		return unix.IoctlSetInt(fd, unix.LOOP_SET_FD, int(image.Fd()))
	})
}

// attachedTo reports whether a device is still a disk's, which it is not once its node has stopped.
// It goes by the name, since the image of a shared volume is on another node.
func attachedTo(device, name string) bool {
	image, err := os.ReadFile(filepath.Join("/sys/block", filepath.Base(device), "loop/backing_file"))
	return err == nil && strings.HasSuffix(string(image), "/"+name+"\n")
}

// deleteDisk detaches the device only if it is still this disk's: loop numbers are reused.
func deleteDisk(name, device string) error {
	path := filepath.Join(diskDir, name)
	var image unix.Stat_t
	if err := unix.Stat(path, &image); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	err := onDevice(device, func(fd int) error {
		loop, err := unix.IoctlLoopGetStatus64(fd)
		if err != nil || loop.Inode != image.Ino || loop.Device != image.Dev {
			return nil
		}
		return unix.IoctlSetInt(fd, unix.LOOP_CLR_FD, 0)
	})
	if err != nil {
		return err
	}
	return os.Remove(path)
}

func onDevice(path string, use func(fd int) error) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	return errors.Join(use(int(file.Fd())), file.Close())
}
