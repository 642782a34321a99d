package loan

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"volume-mover/test/harness"
)

// lend has a file stand for a device, and returns the lender's end.
func lend(t *testing.T, dir, hostPath, node string) <-chan error {
	ended := make(chan error, 1)
	go func() { ended <- Serve(t.Context(), dir, hostPath, node) }()
	return ended
}

func TestALenderOpensItsOwnDeviceAndNoMore(t *testing.T) {
	dir := t.TempDir()
	node := filepath.Join(dir, "node")
	harness.Write(t, node, []byte("data"))
	ended := lend(t, dir, "/dev/a", node)

	device := harness.Must(Borrow(t.Context(), dir, "/dev/a", os.O_RDWR|os.O_TRUNC))(t)
	if got := harness.Must(io.ReadAll(device))(t); string(got) != "data" {
		t.Errorf("the device has %q", got)
	}
	harness.Check(t, device.Close())

	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Borrow(impatient, dir, "/dev/b", os.O_RDONLY); !errors.Is(err, ErrNoLender) {
		t.Errorf("another path gives %v", err)
	}
	Dismiss(dir, "/dev/a")
	if err := <-ended; !errors.Is(err, errDismissed) {
		t.Errorf("a lender that was dismissed ends with %v", err)
	}
}

func TestALenderWhoseDeviceHasGoneSaysSoAndEnds(t *testing.T) {
	dir := t.TempDir()
	ended := lend(t, dir, "/dev/a", filepath.Join(dir, "gone"))
	if _, err := Borrow(t.Context(), dir, "/dev/a", os.O_RDONLY); !errors.Is(err, unix.ENOENT) {
		t.Errorf("the borrower gets %v", err)
	}
	if <-ended == nil {
		t.Error("the lender ends with no error")
	}
}
