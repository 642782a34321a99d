package transfer

import (
	"time"

	"volume-mover/transfer/internal/fault"
)

// State is how far a round has come.
type State string

// The states of a round that is under way.
const (
	Connecting State = "Connecting"
	Scanning   State = "Scanning"
	Copying    State = "Copying"
	Verifying  State = "Verifying"
	// Waiting follows a fault that may pass. Status.Message says which.
	Waiting State = "Waiting"
)

// The states in which a round ends.
const (
	Verified State = "Verified"
	// Different is the end of a [Compare] that found differences.
	Different State = "Different"
	Failed    State = "Failed"
	Cancelled State = "Cancelled"
)

// Ended reports whether the round is over.
func (s State) Ended() bool { return s == Verified || s == Different || s == Failed || s == Cancelled }

// The values of Status.Reason that callers act on.
const (
	ReasonSourceChanged = string(fault.SourceChanged)
	ReasonNotEmpty      = string(fault.NotEmpty)
	ReasonOverlap       = string(fault.Overlap)
	ReasonReplaced      = string(fault.Replaced)
	ReasonUnreadable    = string(fault.Unreadable)
	ReasonNoSpace       = string(fault.NoSpace)
	ReasonOutsideRoots  = string(fault.OutsideRoots)
	// ReasonQueued is that the pass waits for its turn.
	ReasonQueued = string(fault.Queued)
	// ReasonStalled is that this end's disk does not answer.
	ReasonStalled = string(fault.Stalled)
	// ReasonInterrupted is any other fault that may pass.
	ReasonInterrupted = string(fault.Interrupted)
)

// The reasons for which a device is refused.
const (
	ReasonDeviceBusy     = string(fault.Busy)
	ReasonDeviceTooSmall = string(fault.TooSmall)
	ReasonSectorSize     = string(fault.SectorSize)
)

// The reasons for which only an [Erasure] is refused.
const (
	ReasonMountInside      = string(fault.MountInside)
	ReasonMountedElsewhere = string(fault.MountedElsewhere)
)

// ReasonOf classifies an error of this package, which must not be nil, as Status.Reason does.
func ReasonOf(err error) string { return string(fault.Of(err).Reason) }

// Status is one end's view of a transfer. Only the source counts bytes.
type Status struct {
	// Round is that of the latest order, or 0 if the agent has none.
	Round int64
	State State
	// Reason and Message say why the round failed, or is waiting.
	Reason  string
	Message string
	// DoneBytes of TotalBytes have been sent, or found to be there already.
	// TotalBytes is 0 until the source has been measured.
	DoneBytes  int64
	TotalBytes int64
	// Traffic covers all rounds.
	Traffic Traffic
	Pins    Pins
	// Result is set in the states Verified and Different.
	Result *Result
}

// Traffic counts what the source has sent.
type Traffic struct {
	// SentBytes is what went to the peer, compressed, the listing included.
	SentBytes int64
	// ContentBytes is the file content in that, before compression.
	ContentBytes int64
	// Resumes is the number of times that a round was taken up again after a fault.
	Resumes int64
}

func (t Traffic) since(start Traffic) Traffic {
	return Traffic{
		SentBytes:    t.SentBytes - start.SentBytes,
		ContentBytes: t.ContentBytes - start.ContentBytes,
		Resumes:      t.Resumes - start.Resumes,
	}
}

// Result describes a round that ran to its end.
type Result struct {
	// Files counts every name but those of directories.
	Files int64
	// Bytes adds up the sizes of the files, and StoredBytes does so without holes.
	Bytes       int64
	StoredBytes int64
	// Digest is the SHA-256 that both ends arrived at, or else the source's.
	Digest  string
	Traffic Traffic
	// Duration leaves out the time spent in a queue.
	Duration time.Duration
	// Raw says that the source is a block device, or an image of one.
	Raw bool `cbor:",omitempty"`
	// Tracked says that the last pass read only what the source's write tracker named. If the order
	// allowed that, and the agent tracks writes, Untracked says why it did not.
	Tracked   bool   `cbor:",omitempty"`
	Untracked string `cbor:",omitempty"`
	// Warmup is the part of Duration that went to passes by which the tracker earned trust.
	Warmup time.Duration `cbor:",omitempty"`
	// VerifiedAt is by the destination's clock, and later than all that the round wrote there.
	// It is zero if that agent is of the first release.
	VerifiedAt time.Time
	// Differences lists the first 100 of DifferenceCount.
	Differences     []Difference
	DifferenceCount int64
	// TrustedXattrs is false if the source's agent lacks CAP_SYS_ADMIN, without
	// which the kernel hides any trusted.* attributes.
	TrustedXattrs bool
}

// Difference is a path, relative to both directories, at which they disagree.
type Difference struct {
	Path   string
	Detail string
}
