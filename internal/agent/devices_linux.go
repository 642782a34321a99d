package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
	"time"

	"volume-mover/internal/api"
	"volume-mover/internal/loan"
	"volume-mover/internal/paths"
)

const (
	// hostDev is where the agent sees the names in its node's /dev. It can open none of them.
	hostDev = "/host/dev"
	// openPatience is how long a transfer waits for a lender before it says so, and lenderPatience a survey.
	openPatience   = 5 * time.Second
	lenderPatience = 2 * time.Minute
	maxSymlinks    = 40
)

var errOutOfSight = errors.New("the agent cannot follow")

// devices are those of the node, as its lenders hand them over.
type devices struct{ *options }

func (d devices) sockets() string { return path.Join(d.stateDir, loan.Sockets) }

// Open is that of a [transfer.Lender].
func (d devices) Open(hostPath string, flags int) (*os.File, error) {
	ctx, cancel := context.WithTimeout(context.Background(), openPatience)
	defer cancel()
	return d.borrow(ctx, hostPath, flags)
}

// Label is the name of a CSI volume, which its driver keeps for the same data.
func (d devices) Label(hostPath string) string {
	below, mapped := strings.CutPrefix(hostPath, d.kubeletDevices+"/")
	if !mapped {
		return ""
	}
	volume, _, _ := strings.Cut(below, "/")
	return volume
}

// borrow takes only the device that the path names now. A lender has the one that it named when its pod started.
func (d devices) borrow(ctx context.Context, hostPath string, flags int) (*os.File, error) {
	for {
		device, err := loan.Borrow(ctx, d.sockets(), hostPath, flags)
		if errors.Is(err, loan.ErrNoLender) {
			return nil, fmt.Errorf("device %q: %w; see `kubectl -n %s describe pod %s`, or else the controller's log",
				hostPath, err, api.Namespace, api.LoanName(d.nodeName, hostPath))
		}
		if err != nil {
			return nil, fmt.Errorf("device %q: %w", hostPath, err)
		}
		stale, err := d.isStale(device, hostPath)
		if err == nil && !stale {
			return device, nil
		}
		_ = device.Close()
		if err != nil {
			return nil, err
		}
		loan.Dismiss(d.sockets(), hostPath)
	}
}

func (d devices) isStale(device *os.File, hostPath string) (bool, error) {
	named, err := d.numberAt(hostPath)
	if err != nil {
		return false, err
	}
	lent, err := device.Stat()
	return err == nil && numberOf(lent) != named, err
}

func numberOf(device fs.FileInfo) uint64 { return device.Sys().(*syscall.Stat_t).Rdev }

// numberAt follows a path of the host to its block device.
func (d devices) numberAt(hostPath string) (uint64, error) {
	name := hostPath
	for range maxSymlinks {
		seenAt, err := d.inSight(name)
		if err != nil {
			return 0, err
		}
		info, err := os.Lstat(seenAt)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return 0, fmt.Errorf("device %q: %w", hostPath, fs.ErrNotExist)
		case err != nil:
			return 0, err
		case info.Mode().Type() == fs.ModeDevice:
			return numberOf(info), nil
		case info.Mode().Type() != fs.ModeSymlink:
			return 0, fmt.Errorf("%q is not a block device", hostPath)
		}
		target, err := os.Readlink(seenAt)
		if err != nil {
			return 0, err
		}
		if !path.IsAbs(target) {
			target = path.Join(path.Dir(name), target)
		}
		name = path.Clean(target)
	}
	return 0, fmt.Errorf("device %q: %w", hostPath, syscall.ELOOP)
}

// inSight is where the agent has a path of the host.
func (d devices) inSight(hostPath string) (string, error) {
	switch {
	case paths.Within("/dev", hostPath):
		return path.Join(path.Dir(hostDev), hostPath), nil
	case paths.Within(d.kubeletDevices, hostPath), paths.AnyHolds(d.roots, hostPath):
		return hostPath, nil
	}
	return "", fmt.Errorf("%w %q; run `mover-ctl install --root %q`", errOutOfSight, hostPath, path.Dir(hostPath))
}
