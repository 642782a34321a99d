package blockdev

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Number is a device's major and minor number. Another device may have it after a reboot.
type Number uint64

func (n Number) String() string {
	return fmt.Sprintf("%d:%d", unix.Major(uint64(n)), unix.Minor(uint64(n)))
}

// byNumber is another in the tests, since they cannot make most kinds of device.
var byNumber = "/sys/dev/block/"

func (n Number) dir() string { return byNumber + n.String() }

// attribute is "" if the device lacks it.
func (n Number) attribute(name string) string { return readLine(n.dir() + "/" + name) }

func readLine(file string) string {
	text, _ := os.ReadFile(file)
	return strings.TrimSpace(string(text))
}

func parseNumber(text string) (Number, bool) {
	var major, minor uint32
	_, err := fmt.Sscanf(text, "%d:%d", &major, &minor)
	return Number(unix.Mkdev(major, minor)), err == nil
}

// Partition is its number on its disk, or "" for a whole disk.
func (n Number) Partition() string { return n.attribute("partition") }

// Disk is the whole disk that a partition is on. Any other device is its own.
func (n Number) Disk() Number {
	if disk, found := parseNumber(n.attribute("../dev")); found && n.Partition() != "" {
		return disk
	}
	return n
}

// Beneath lists the devices that it is a part of, or is built from, all the way down.
func (n Number) Beneath() (all []Number) {
	var next []Number
	if disk := n.Disk(); disk != n {
		next = append(next, disk)
	}
	members, _ := filepath.Glob(n.dir() + "/slaves/*/dev") // the pattern is valid
	for _, file := range members {
		if member, found := parseNumber(readLine(file)); found {
			next = append(next, member)
		}
	}
	for _, below := range next {
		all = append(all, below)
		all = append(all, below.Beneath()...)
	}
	return all
}

// Overlaps reports whether a write to one device can change the other.
func (n Number) Overlaps(other Number) bool {
	return slices.ContainsFunc(append(n.Beneath(), n), other.isSame) || slices.ContainsFunc(other.Beneath(), n.isSame)
}

// isSame also holds for two paths to one disk, and for two loop devices of one file.
func (n Number) isSame(other Number) bool {
	disk := n.Disk()
	name := cmp.Or(disk.registeredName(), disk.attribute("loop/backing_file"))
	otherName := cmp.Or(other.Disk().registeredName(), other.Disk().attribute("loop/backing_file"))
	return n == other || name != "" && name == otherName && n.Partition() == other.Partition()
}

// Holders names the devices that the machine has built on this one, or on its partitions.
func (n Number) Holders() (names []string) {
	own, _ := filepath.Glob(n.dir() + "/holders/*") // the patterns are valid
	ofPartitions, _ := filepath.Glob(n.dir() + "/*[0-9]/holders/*")
	for _, holder := range slices.Concat(own, ofPartitions) {
		names = append(names, filepath.Base(holder))
	}
	return names
}

// The columns of a device's stat file, from the kernel's Documentation/block/stat.rst.
const (
	sectorsWritten   = 6
	sectorsDiscarded = 13
)

// Written counts the sectors that have been written or discarded. It stands still where the kernel keeps no counts.
func (n Number) Written() (sectors uint64) {
	columns := strings.Fields(n.attribute("stat"))
	for _, column := range []int{sectorsWritten, sectorsDiscarded} {
		if column < len(columns) {
			count, _ := strconv.ParseUint(columns[column], 10, 64)
			sectors += count
		}
	}
	return sectors
}

// Quiet reports whether the device is known to have no write under way.
func (n Number) Quiet() bool {
	readsAndWrites := strings.Fields(n.attribute("inflight"))
	return n.Disk().attribute("queue/iostats") == "1" && len(readsAndWrites) == 2 && readsAndWrites[1] == "0"
}
