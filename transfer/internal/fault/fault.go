// Package fault classifies the errors that both ends of a transfer must agree on.
package fault

import (
	"errors"
	"fmt"
)

// Reason names a kind of failure. Reasons cross the wire and are stored.
type Reason string

// The reasons that end a round.
const (
	Invalid       Reason = "Invalid"
	OutsideRoots  Reason = "OutsideRoots"
	NotEmpty      Reason = "DestinationNotEmpty"
	Overlap       Reason = "Overlap"
	Replaced      Reason = "DirectoryReplaced"
	SourceChanged Reason = "SourceChanged"
	Unreadable    Reason = "Unreadable"
	Unwritable    Reason = "Unwritable"
	Mismatch      Reason = "Mismatch"
	Incompatible  Reason = "Incompatible"
	Cancelled     Reason = "Cancelled"
)

// The reasons for which a device is refused. They end a round too.
const (
	Busy       Reason = "DeviceBusy"
	TooSmall   Reason = "DeviceTooSmall"
	SectorSize Reason = "SectorSizeDiffers"
)

// The reasons after which a round is tried again.
const (
	// NoSpace means that the destination is full.
	NoSpace Reason = "NoSpace"
	// Diverged means that the destination is not as its manifest says.
	Diverged Reason = "Diverged"
	// Interrupted is everything else that may pass, such as a dropped link.
	Interrupted Reason = "Interrupted"
)

// The reasons for which an erasure is refused.
const (
	MountInside      Reason = "MountInside"
	MountedElsewhere Reason = "MountedElsewhere"
)

// The reasons for which a round waits within a session. No peer is sent these: the first release would give up.
const (
	// Queued means that the agent runs as many passes as it may.
	Queued Reason = "Queued"
	// Stalled means that a call to the disk does not return.
	Stalled Reason = "Stalled"
)

// Passing reports whether trying again may help.
func (r Reason) Passing() bool { return r == NoSpace || r == Diverged || r == Interrupted }

// Error is a failure with its reason.
type Error struct {
	Reason  Reason `cbor:"1,keyasint"`
	Message string `cbor:"2,keyasint"`
}

func (e *Error) Error() string { return e.Message }

// New makes an Error. The message should end with what to do next.
func New(reason Reason, format string, args ...any) *Error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Of classifies err. One with no reason of its own is an interruption.
func Of(err error) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	return &Error{Reason: Interrupted, Message: err.Error()}
}
