package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"syscall"

	securejoin "github.com/cyphar/filepath-securejoin"

	"volume-mover/internal/paths"
)

// hostDev is where the agent sees the names in its node's /dev. It can open none of them.
const hostDev = "/host/dev"

var errOutOfSight = errors.New("the agent cannot follow")

func numberOf(device fs.FileInfo) uint64 { return device.Sys().(*syscall.Stat_t).Rdev }

// numberAt follows a path of the host to its block device, through links in any part of it.
func (d devices) numberAt(hostPath string) (uint64, error) {
	resolved, err := securejoin.SecureJoinVFS("/", hostPath, hostView{d})
	if err != nil {
		return 0, fmt.Errorf("device %q: %w", hostPath, err)
	}
	seenAt, err := d.inSight(resolved)
	if err != nil {
		return 0, err
	}
	info, err := os.Lstat(seenAt)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return 0, fmt.Errorf("device %q: %w", hostPath, fs.ErrNotExist)
	case err != nil:
		return 0, err
	case info.Mode().Type() != fs.ModeDevice:
		return 0, fmt.Errorf("%q is not a block device", hostPath)
	}
	return numberOf(info), nil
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

// hostView is a [securejoin.VFS] with the host's names. What is out of sight seems missing, and is left as it is.
type hostView struct{ devices }

func (h hostView) Lstat(hostPath string) (fs.FileInfo, error) {
	seenAt, err := h.inSight(path.Clean(hostPath))
	if err != nil {
		return nil, fs.ErrNotExist
	}
	return os.Lstat(seenAt)
}

func (h hostView) Readlink(hostPath string) (string, error) {
	seenAt, err := h.inSight(path.Clean(hostPath))
	if err != nil {
		return "", err
	}
	return os.Readlink(seenAt)
}
