package loan

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// ErrNoLender means that no pod lends the device now.
var ErrNoLender = errors.New("no pod lends it to the agent")

const dialEvery = 20 * time.Millisecond

// Borrow has the lender of a path open its device. It waits for one to listen until ctx ends.
func Borrow(ctx context.Context, dir, hostPath string, flags int) (*os.File, error) {
	for {
		device, err := ask(dir, hostPath, uint32(flags))
		if !errors.Is(err, ErrNoLender) {
			return device, err
		}
		select {
		case <-time.After(dialEvery):
		case <-ctx.Done():
			return nil, err
		}
	}
}

// Dismiss ends the lender of a path.
func Dismiss(dir, hostPath string) { _, _ = ask(dir, hostPath, dismissal) }

func ask(dir, hostPath string, flags uint32) (*os.File, error) {
	address := socketOf(dir, hostPath)
	conn, err := net.DialUnix(address.Net, nil, address)
	if err != nil {
		return nil, ErrNoLender
	}
	defer func() { _ = conn.Close() }()
	_ = conn.SetDeadline(time.Now().Add(exchangeLimit))
	if binary.Write(conn, binary.NativeEndian, flags) != nil {
		return nil, ErrNoLender
	}
	var errno [4]byte
	control := make([]byte, unix.CmsgSpace(4))
	n, controlBytes, _, _, err := conn.ReadMsgUnix(errno[:], control)
	if err != nil || n < len(errno) {
		return nil, ErrNoLender
	}
	if failure := unix.Errno(binary.NativeEndian.Uint32(errno[:])); failure != 0 {
		return nil, failure
	}
	// The lender hangs up once it has closed its own descriptor, which would prolong an exclusive claim.
	_, _ = io.Copy(io.Discard, conn)
	return received(control[:controlBytes], hostPath)
}

func received(control []byte, name string) (*os.File, error) {
	messages, err := unix.ParseSocketControlMessage(control)
	if err != nil || len(messages) != 1 {
		return nil, fmt.Errorf("its lender sent no descriptor: %w", errors.Join(unix.EPROTO, err))
	}
	descriptors, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(descriptors[0]), name), nil
}
