//go:build !linux

package lanes

import "net"

func coalescing(socket *net.UDPConn) net.PacketConn { return socket }
