package blockdev

import (
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Identity tells a device from any that later has its name or its number.
type Identity struct {
	Pin string
	// Passing says that the device has no name of its own, and so gets another pin at the next boot.
	Passing bool
	// Worldwide names its disk, if that is the same on every machine that has it. It is "" otherwise.
	Worldwide string
}

// Names are those that the caller has for a device. Either may be "".
type Names struct {
	// Label lasts, and tells apart the volumes of a driver that gives them all one serial number.
	Label string
	// Path is the one by which it was reached.
	Path string
}

// serials are the attributes in which drivers give a name that lasts, the best first.
var serials = []string{"dm/uuid", "md/uuid", "wwid", "device/wwid", "serial", "device/serial"}

// registered begin the names that a maker gets from a registry. Virtual disks often have one of the others in common.
var registered = []string{"naa.", "eui.", "uuid."}

// multipath gives a map the name that its paths have.
var multipath = strings.NewReplacer("mpath-3", "naa.", "mpath-2", "eui.", "mpath-", "")

// Identify takes an open device.
func Identify(fd int, number Number, names Names) Identity {
	disk := number.Disk()
	name := disk.serial()
	if loop := LoopOf(fd, disk); loop != nil {
		name = fmt.Sprintln("loop", loop.Device, loop.Inode, loop.Offset, unix.ByteSliceToString(loop.File_name[:]))
	}
	if name == "" && path.Dir(names.Path) == "/dev/disk/by-partuuid" {
		name = names.Path
	}
	var identity Identity
	if names.Label == "" && number.isOfRegisteredDisk() {
		identity.Worldwide = name
	}
	if name == "" && names.Label == "" {
		identity.Passing = true
		name = fmt.Sprintln(readLine("/proc/sys/kernel/random/boot_id"), disk, disk.attribute("diskseq"))
	}
	whole := fmt.Sprintf("%q %q %q", names.Label, name, number.attribute("start"))
	identity.Pin = fmt.Sprintf("device-%.12x", sha256.Sum256([]byte(whole)))
	return identity
}

// serial is the name that a whole disk has of its own, or "".
func (n Number) serial() string {
	for _, attribute := range serials {
		if name := n.attribute(attribute); strings.Trim(name, "0-") != "" {
			return multipath.Replace(name)
		}
	}
	return ""
}

// registeredName is the serial of a whole disk, if no other disk has that. Each path to the disk has it.
func (n Number) registeredName() string {
	name := n.serial()
	if !slices.ContainsFunc(registered, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
		return ""
	}
	return name
}

// isOfRegisteredDisk also holds for a logical volume or an array on one.
func (n Number) isOfRegisteredDisk() bool {
	return slices.ContainsFunc(append(n.Beneath(), n), func(part Number) bool { return part.registeredName() != "" })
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
