package tracker

import (
	"errors"
	"fmt"
)

// Cause is one word for why a tree cannot be tracked, or a pass must read all of it.
type Cause string

// The causes for which Start refuses.
const (
	UnsupportedFilesystem Cause = "UnsupportedFilesystem"
	DirectAccess          Cause = "DirectAccess"
	RealtimeDevice        Cause = "RealtimeDevice"
	UnsupportedKernel     Cause = "UnsupportedKernel"
	NoTracepoint          Cause = "NoTracepoint"
	MissingPrivilege      Cause = "MissingPrivilege"
)

// The causes for which a snapshot is in doubt.
const (
	FirstPass      Cause = "FirstPass"
	EventsLost     Cause = "EventsLost"
	WritesMissed   Cause = "WritesMissed"
	TooManyChanges Cause = "TooManyChanges"
	NestedMount    Cause = "NestedMount"
	TreeReplaced   Cause = "TreeReplaced"
)

// Failed means that a call failed. It can be the cause of either.
const Failed Cause = "Failed"

// Reason is a cause with a sentence for an operator.
type Reason struct {
	Cause   Cause
	Message string
}

func (r *Reason) Error() string { return r.Message }

// reasonOf is nil for no error.
func reasonOf(err error) *Reason {
	if err == nil {
		return nil
	}
	if reason, ok := errors.AsType[*Reason](err); ok {
		return reason
	}
	return &Reason{Failed, fmt.Sprintf("write tracking failed: %v", err)}
}

func tooMany(what string) *Reason {
	return &Reason{TooManyChanges, "more " + what + " than the write tracker has room for"}
}

func firstPass() *Reason {
	return &Reason{FirstPass, "no pass has been completed since write tracking began"}
}
