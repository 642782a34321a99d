package loan

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

const (
	allowedFlags = unix.O_RDWR | unix.O_EXCL | unix.O_DIRECT
	// dismissal stands for the flags, to say that the path has come to name another device.
	dismissal = ^uint32(0)
	// exchangeLimit is how long one side waits for the other.
	exchangeLimit = 30 * time.Second
)

var errDismissed = errors.New("its path names another device now")

func socketOf(dir, hostPath string) *net.UnixAddr {
	name := fmt.Sprintf("%.12x", sha256.Sum256([]byte(hostPath)))
	return &net.UnixAddr{Net: "unix", Name: filepath.Join(dir, name)}
}

// Serve lends a device node, as that of a path of the host, until ctx ends. It fails
// once the device is no longer that path's, since only a new pod is given the one that is.
func Serve(ctx context.Context, dir, hostPath, node string) error {
	address := socketOf(dir, hostPath)
	_ = os.Remove(address.Name) // of a lender that was killed
	listener, err := net.ListenUnix(address.Net, address)
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	stop := context.AfterFunc(ctx, func() { _ = listener.Close() })
	defer stop()
	for {
		conn, err := listener.AcceptUnix()
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
		if err := answer(conn, node); err != nil {
			return fmt.Errorf("cannot lend %q any more: %w", hostPath, err)
		}
	}
}

// answer fails only for the device's sake. An agent that has gone asks again.
func answer(conn *net.UnixConn, node string) error {
	defer func() { _ = conn.Close() }()
	_ = conn.SetDeadline(time.Now().Add(exchangeLimit))
	var flags uint32
	if binary.Read(conn, binary.NativeEndian, &flags) != nil {
		return nil
	}
	if flags == dismissal {
		return errDismissed
	}
	device, err := os.OpenFile(node, int(flags&allowedFlags), 0)
	if err != nil {
		var errno unix.Errno
		errors.As(err, &errno)
		reply(conn, errno, nil)
		if errno == unix.EBUSY || errno == unix.EROFS || errno == unix.EACCES {
			return nil
		}
		return err
	}
	defer func() { _ = device.Close() }()
	reply(conn, 0, unix.UnixRights(int(device.Fd())))
	return nil
}

func reply(conn *net.UnixConn, errno unix.Errno, rights []byte) {
	_, _, _ = conn.WriteMsgUnix(binary.NativeEndian.AppendUint32(nil, uint32(errno)), rights, nil)
}
