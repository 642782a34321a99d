package mirror

import (
	"errors"
	"slices"
	"syscall"

	"volume-mover/transfer/internal/fault"
	"volume-mover/transfer/internal/tree"
)

func hasErrno(err error, errnos ...syscall.Errno) bool {
	errno, ok := errors.AsType[syscall.Errno](err)
	return ok && slices.Contains(errnos, errno)
}

func mayPass(err error) bool {
	return hasErrno(err,
		syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.EAGAIN, syscall.ETIMEDOUT, syscall.ENOTCONN)
}

// SourceFault classifies an error from reading the source.
func SourceFault(err error) error {
	if _, onDisk := errors.AsType[*tree.Error](err); !onDisk || mayPass(err) {
		return err
	}
	return fault.New(fault.Unreadable, "source: %v; make sure that it is there and that the agent can read it", err)
}

// DestinationFault classifies an error from reading or changing the destination.
func DestinationFault(err error) error {
	_, onDisk := errors.AsType[*tree.Error](err)
	switch {
	case !onDisk || mayPass(err):
		return err
	case errors.Is(err, tree.ErrPastEnd):
		return fault.New(fault.TooSmall, "destination: %v; choose a larger device", err)
	case hasErrno(err, syscall.ENOSPC, syscall.EDQUOT):
		return fault.New(fault.NoSpace, "destination: %v; the copy carries on once there is room", err)
	case hasErrno(err, syscall.EIO, syscall.EUCLEAN):
		return fault.New(fault.Interrupted, "destination: %v; the copy carries on once the disk works", err)
	case tree.RefusedACL(err):
		return fault.New(fault.Unwritable,
			"destination: %v; use a filesystem that has such ACLs, or leave them out with --drop-acls", err)
	case tree.Vanished(err) || hasErrno(err, syscall.EEXIST, syscall.ENOTEMPTY, syscall.EISDIR):
		return fault.New(fault.Diverged, "destination: %v; something else is changing it", err)
	}
	return fault.New(fault.Unwritable,
		"destination: %v; use a filesystem that can store it, and an agent with the right to", err)
}

func deviceFault(path string) error {
	return fault.New(fault.Invalid,
		"%s is a device node; remove it, or allow device nodes with --devices", tree.Quote(path))
}

func overlapFault(path string) error {
	return fault.New(fault.Overlap,
		"%s is the other directory of this copy, under another path; choose directories that lie apart",
		tree.Quote(path))
}
