package agent

import (
	"math"

	"golang.org/x/sys/unix"
)

// socketBufferLimit is the lower of net.core.rmem_max and wmem_max, or 0. It asks
// a socket, since a container's /proc may not show them.
func socketBufferLimit() int64 {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0
	}
	defer func() { _ = unix.Close(socket) }() // nothing was sent
	limit := math.MaxInt32
	for _, buffer := range []int{unix.SO_RCVBUF, unix.SO_SNDBUF} {
		if unix.SetsockoptInt(socket, unix.SOL_SOCKET, buffer, math.MaxInt32/2) != nil {
			return 0
		}
		doubled, err := unix.GetsockoptInt(socket, unix.SOL_SOCKET, buffer) // for the kernel's bookkeeping
		if err != nil {
			return 0
		}
		limit = min(limit, doubled/2)
	}
	return int64(limit)
}
