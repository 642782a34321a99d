package blockdev

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Identity tells a device from any that later has its name or its number.
type Identity struct {
	Pin string
	// Worldwide says that the device has the same on every machine, and that no other has it on any.
	Worldwide bool
}

// serials are the attributes in which drivers give a name that lasts, the best first.
var serials = []string{"dm/uuid", "md/uuid", "wwid", "device/wwid", "serial", "device/serial"}

// registered begin the names that a maker gets from a registry. Virtual disks often have one of the others in common.
var registered = []string{"naa.", "eui.", "uuid."}

// Identify takes an open device. The label, which may be "", is a lasting name that the caller has for it.
// A device with neither that nor a name of its own is known only until the next reboot.
func Identify(fd int, device Device, label string) Identity {
	disk := device.Number.Disk()
	name := ownName(fd, disk)
	if name == "" && label == "" {
		name = fmt.Sprintln(readLine("/proc/sys/kernel/random/boot_id"), disk, disk.attribute("diskseq"))
	}
	whole := fmt.Sprintf("%q %q %q", label, name, device.Number.attribute("start"))
	isRegistered := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	return Identity{
		Pin:       fmt.Sprintf("device-%.12x", sha256.Sum256([]byte(whole))),
		Worldwide: label == "" && slices.ContainsFunc(registered, isRegistered),
	}
}

func ownName(fd int, disk Number) string {
	if loop := LoopOf(fd, disk); loop != nil {
		return fmt.Sprintln("loop", loop.Device, loop.Inode, loop.Offset, unix.ByteSliceToString(loop.File_name[:]))
	}
	for _, attribute := range serials {
		if name := disk.attribute(attribute); strings.Trim(name, "0-") != "" {
			return name
		}
	}
	return ""
}

// LoopOf describes the file behind an open device of that number. It is nil for any but a loop device.
func LoopOf(fd int, number Number) *unix.LoopInfo64 {
	if number.Disk().attribute("loop/offset") == "" {
		return nil
	}
	loop, err := unix.IoctlLoopGetStatus64(fd)
	if err != nil {
		return nil
	}
	return loop
}
