package transfer

import (
	"crypto/ed25519"
	"log/slog"
	"os"
)

// Config sets an agent up.
type Config struct {
	// Listen is a UDP address, HOST:PORT. If empty, the agent only dials.
	Listen string
	// StateDir holds the checkpoints, and is for one agent at a time.
	StateDir string
	// Roots are the absolute paths outside which nothing is read or written. One may be a block device.
	Roots []string
	Key   ed25519.PrivateKey
	// Standalone has the agent take orders from whoever has the same Key, and
	// take up its unfinished transfers when it starts. Otherwise a transfer runs
	// only once Submit has been called for it.
	Standalone bool
	// TrackWrites lets orders have [Order.Track]. It takes more privilege; docs/tracker.md says which.
	TrackWrites bool
	// Lender, if set, lets orders have [Order.Lent].
	Lender Lender
	// Log may be nil.
	Log *slog.Logger
}

// Lender opens block devices for an agent that may not do so itself.
type Lender interface {
	// Open takes the flags of open(2). An error other than EBUSY is taken to pass.
	Open(path string, flags int) (*os.File, error)
	// Label is a name for the device that outlasts a reboot, or "". It becomes a part of its pin.
	Label(path string) string
}
