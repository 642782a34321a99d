//go:build root

package system

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"volume-mover/test/harness"
)

func command(t *testing.T, program string, args ...string) {
	t.Helper()
	out, err := exec.Command(program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, out)
	}
}

// sameTree is the comparison that also knows of holes, and of paths past PATH_MAX.
func (p *pair) sameTree() {
	p.t.Helper()
	command(p.t, "../trees/same-tree", p.from.dir, p.to.dir)
}

// disk is a filesystem on a loop device of its own, or a tmpfs.
type disk struct {
	t                *testing.T
	kind, image, dir string
}

func newDisk(t *testing.T, kind, size string, mkfsFlags ...string) *disk {
	d := &disk{t: t, kind: kind, image: filepath.Join(t.TempDir(), "image"), dir: t.TempDir()}
	if kind != "tmpfs" {
		command(t, "truncate", "-s", size, d.image)
		command(t, "mkfs."+kind, append(mkfsFlags, "-q", d.image)...)
	}
	d.mount()
	t.Cleanup(func() { _ = unix.Unmount(d.dir, unix.MNT_DETACH) }) // a test may have left it unmounted
	return d
}

func (d *disk) mount() {
	if d.kind == "tmpfs" {
		command(d.t, "mount", "-t", "tmpfs", "tmpfs", d.dir)
	} else {
		command(d.t, "mount", "-o", "loop", d.image, d.dir)
	}
}

func (d *disk) remount() {
	command(d.t, "umount", d.dir)
	// While another mount namespace has a copy of the mount, mounting would only find the old filesystem.
	harness.Eventually(d.t, time.Minute, 10*time.Millisecond, "the loop device to be released", func() bool {
		return len(harness.Must(exec.Command("losetup", "--associated", d.image).Output())(d.t)) == 0
	})
	d.mount()
}

// cutPower drops every write that has not been synced, and fails all that follow.
func (d *disk) cutPower() {
	const shutdown, noLogFlush = 0x8004587D, 2
	dir := harness.Must(os.Open(d.dir))(d.t)
	harness.Check(d.t, unix.IoctlSetPointerInt(int(dir.Fd()), shutdown, noLogFlush))
	harness.Check(d.t, dir.Close())
}

// damage flips a byte of some data underneath the filesystem and its cache.
func (d *disk) damage(data []byte) {
	command(d.t, "sync", "-f", d.dir)
	offset := bytes.Index(harness.Must(os.ReadFile(d.image))(d.t), data)
	if offset < 0 {
		d.t.Fatal("the data is not on the disk")
	}
	harness.Check(d.t, harness.WriteAt(d.image, int64(offset), []byte{^data[0]}))
}

func sourceOn(d *disk) func(*pair)      { return func(p *pair) { p.from.setRoot(d.dir) } }
func destinationOn(d *disk) func(*pair) { return func(p *pair) { p.to.setRoot(d.dir) } }
