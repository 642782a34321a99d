package blockdev

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"volume-mover/test/harness"
)

// machine has the files that sysfs would, for a disk on two paths with a multipath map
// and two logical volumes on that, and for two virtual disks.
const machine = `
sda/dev=8:0 sda/device/wwid=naa.600a sda/holders/dm-0/dev=253:0
sdb/dev=8:16 sdb/device/wwid=naa.600a
sdb/sdb1/dev=8:17 sdb/sdb1/partition=1 sdb/sdb1/start=2048
sdb/sdb2/dev=8:18 sdb/sdb2/partition=2 sdb/sdb2/start=4096
dm-0/dev=253:0 dm-0/dm/uuid=mpath-3600a dm-0/slaves/sda/dev=8:0
dm-1/dev=253:1 dm-1/dm/uuid=LVM-one dm-1/slaves/dm-0/dev=253:0
dm-2/dev=253:2 dm-2/dm/uuid=LVM-two dm-2/slaves/dm-0/dev=253:0
vda/dev=254:0 vda/vda1/dev=254:1 vda/vda1/partition=1 vda/vda1/holders/md0/dev=9:0
vdb/dev=254:16 vdb/serial=drive-1`

func describeMachine(t *testing.T) map[string]Number {
	top := t.TempDir()
	before := byNumber
	t.Cleanup(func() { byNumber = before })
	byNumber = t.TempDir() + "/"
	numbers := map[string]Number{}
	for entry := range strings.FieldsSeq(machine) {
		file, value, _ := strings.Cut(entry, "=")
		harness.Write(t, filepath.Join(top, file), []byte(value+"\n"))
		dir, isNumber := strings.CutSuffix(file, "/dev")
		if isNumber && strings.Count(dir, "/") < 2 {
			numbers[filepath.Base(dir)], _ = parseNumber(value)
			harness.Check(t, os.Symlink(filepath.Join(top, dir), byNumber+value))
		}
	}
	return numbers
}

func TestDevicesOverlapByWhatTheyAreMadeOf(t *testing.T) {
	numbers := describeMachine(t)
	for pair, want := range map[string]bool{
		"sda sdb": true, "sda sdb1": true, "dm-0 sdb": true, "dm-1 sdb": true, "vda vda1": true,
		"sdb1 sdb2": false, "dm-1 dm-2": false, "vda vdb": false, "sda vda": false,
	} {
		a, b, _ := strings.Cut(pair, " ")
		if numbers[a].Overlaps(numbers[b]) != want || numbers[b].Overlaps(numbers[a]) != want {
			t.Errorf("%s should overlap: %t", pair, want)
		}
	}
	for name, want := range map[string][]string{"sda": {"dm-0"}, "vda": {"md0"}, "vdb": nil} {
		if got := numbers[name].Holders(); !slices.Equal(got, want) {
			t.Errorf("%s has the holders %v", name, got)
		}
	}
}

func TestADeviceIsKnownByTheBestNameThatItHas(t *testing.T) {
	numbers := describeMachine(t)
	identify := func(name string, names Names) Identity { return Identify(unix.AT_FDCWD, numbers[name], names) }
	for name, want := range map[string]Identity{
		"sda": {Worldwide: "naa.600a"}, "sdb1": {Worldwide: "naa.600a"}, "dm-0": {Worldwide: "naa.600a"},
		"dm-1": {Worldwide: "LVM-one"}, "vda": {Passing: true}, "vdb": {},
	} {
		if got := identify(name, Names{}); got.Worldwide != want.Worldwide || got.Passing != want.Passing {
			t.Errorf("%s is %+v", name, got)
		}
	}
	pin := func(name string) string { return identify(name, Names{}).Pin }
	if pin("sda") != pin("dm-0") || pin("sdb1") == pin("sdb2") || pin("dm-1") == pin("dm-2") {
		t.Error("one disk has two pins, or two of its parts have one")
	}
	for _, names := range []Names{{Label: "pv"}, {Path: "/dev/disk/by-partuuid/0a-01"}} {
		if got := identify("vda1", names); got.Passing || got.Worldwide != "" {
			t.Errorf("with %+v, it is %+v", names, got)
		}
	}
}
