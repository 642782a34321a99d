package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Loop is a block device of the test's own.
type Loop struct {
	t           testing.TB
	Path, Image string
}

// NewLoop makes a blank one, with options of losetup. It needs root.
func NewLoop(t testing.TB, size int64, options ...string) Loop {
	t.Helper()
	d := Loop{t: t, Image: filepath.Join(t.TempDir(), "image")}
	Check(t, os.WriteFile(d.Image, nil, 0o600))
	Check(t, os.Truncate(d.Image, size))
	printed := Must(exec.Command("losetup", append(options, "--find", "--show", d.Image)...).Output())(t)
	d.Path = strings.TrimSpace(string(printed))
	t.Cleanup(func() { Check(t, exec.Command("losetup", "--detach", d.Path).Run()) })
	return d
}

// Write writes through to the image.
func (d Loop) Write(offset int64, data []byte) {
	d.t.Helper()
	device := Must(os.OpenFile(d.Path, os.O_WRONLY|os.O_SYNC, 0))(d.t)
	Must(device.WriteAt(data, offset))(d.t)
	Check(d.t, device.Close())
}

// Bytes are those that have reached the image, and so would outlast a loss of the device's cache.
func (d Loop) Bytes() []byte {
	d.t.Helper()
	return Must(os.ReadFile(d.Image))(d.t)
}
