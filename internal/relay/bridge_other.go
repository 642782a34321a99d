//go:build !linux

package relay

import (
	"errors"
	"io"
)

// Bridge stands beside an agent, and those run only on Linux.
type Bridge struct{}

// Open fails.
func Open(int) (*Bridge, error) { return nil, errors.ErrUnsupported }

// Address is empty.
func (*Bridge) Address() string { return "" }

// Carry fails.
func (*Bridge) Carry(io.ReadWriteCloser) error { return errors.ErrUnsupported }

// Close does nothing.
func (*Bridge) Close() {}
