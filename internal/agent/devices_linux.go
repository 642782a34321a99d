package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"
	"time"

	"volume-mover/internal/api"
	"volume-mover/internal/loan"
)

const (
	// openPatience is how long a transfer waits for a lender before it says so, and lenderPatience a survey.
	openPatience   = 5 * time.Second
	lenderPatience = 2 * time.Minute
)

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
