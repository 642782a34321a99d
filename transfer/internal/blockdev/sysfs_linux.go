package blockdev

import (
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

func (n Number) dir() string { return "/sys/dev/block/" + n.String() }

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
	file := n.Disk().attribute("loop/backing_file")
	loopsOfOneFile := file != "" && n.Disk() != other.Disk() && file == other.Disk().attribute("loop/backing_file")
	return n == other || loopsOfOneFile || slices.Contains(n.Beneath(), other) || slices.Contains(other.Beneath(), n)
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
