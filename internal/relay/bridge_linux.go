package relay

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A frame is a run of packets, all of one size but the last: that size, the run's length, and the run.
// The kernel hands a run over in one call, and takes one so.
const (
	headerSize = 4
	longestRun = 1<<16 - 1
	// queuedFrames wait for the tunnel. Any more are lost, as at a router.
	queuedFrames = 256
	// linger is how long a frame waits for company. Each write to a tunnel wakes seven processes, whatever its size.
	linger       = 10 * time.Millisecond
	socketBuffer = 4 << 20
	// mostTunnels bounds the memory. One more ends the oldest.
	mostTunnels = 4
	acceptPause = 100 * time.Millisecond
)

var loopback = net.IPv4(127, 0, 0, 1)

// Bridge is a UDP socket on the loopback that stands for a far agent. It is safe for concurrent use.
type Bridge struct {
	socket  *net.UDPConn
	workers sync.WaitGroup

	mu       sync.Mutex
	closed   bool
	listener net.Listener
	// tunnels are all read. The newest is written to, since an older one may be of a machine that has gone to sleep.
	tunnels []*tunnel
}

type tunnel struct {
	io.ReadWriteCloser
	// frames is written by forward, and closed by Carry, both under the bridge's lock.
	frames chan []byte
}

// Open makes a bridge for the agent on a UDP port of this machine.
func Open(agentPort int) (*Bridge, error) {
	socket, err := net.DialUDP("udp4", &net.UDPAddr{IP: loopback}, &net.UDPAddr{IP: loopback, Port: agentPort})
	if err != nil {
		return nil, err
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return nil, errors.Join(err, socket.Close())
	}
	// Without these it is only slower.
	_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_UDP, unix.UDP_GRO, 1) })
	_ = socket.SetReadBuffer(socketBuffer)
	b := &Bridge{socket: socket}
	b.workers.Go(b.forward)
	return b, nil
}

// Address is where the near agent finds the far one.
func (b *Bridge) Address() string { return b.socket.LocalAddr().String() }

// Listen accepts tunnels on the loopback, and returns the TCP port.
func (b *Bridge) Listen() (int, error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: loopback})
	if err != nil {
		return 0, err
	}
	b.mu.Lock()
	b.listener = listener
	b.mu.Unlock()
	b.workers.Go(func() {
		for {
			conn, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			}
			if err != nil { // as when there are no descriptors left
				time.Sleep(acceptPause)
				continue
			}
			b.workers.Go(func() { _ = b.Carry(conn) }) // whoever made it makes another
		}
	})
	return listener.Addr().(*net.TCPAddr).Port, nil
}

// Close ends the tunnels.
func (b *Bridge) Close() {
	b.mu.Lock()
	b.closed = true
	open := []io.Closer{b.socket}
	for _, t := range b.tunnels {
		open = append(open, t)
	}
	if b.listener != nil {
		open = append(open, b.listener)
	}
	b.mu.Unlock()
	for _, one := range open {
		_ = one.Close() // nothing is buffered that QUIC would not send again
	}
	b.workers.Wait()
}

// Carry uses a stream as a tunnel until it fails, and closes it.
func (b *Bridge) Carry(stream io.ReadWriteCloser) error {
	t := &tunnel{stream, make(chan []byte, queuedFrames)}
	b.mu.Lock()
	if b.closed {
		b.mu.Unlock()
		return errors.Join(net.ErrClosed, stream.Close())
	}
	if len(b.tunnels) == mostTunnels {
		_ = b.tunnels[0].Close()
		b.tunnels = b.tunnels[1:]
	}
	b.tunnels = append(b.tunnels, t)
	b.mu.Unlock()

	var writer sync.WaitGroup
	writer.Go(t.write)
	err := b.deliver(stream)
	_ = stream.Close()

	b.mu.Lock()
	b.tunnels = slices.DeleteFunc(b.tunnels, func(other *tunnel) bool { return other == t })
	close(t.frames)
	b.mu.Unlock()
	writer.Wait()
	return err
}

func (t *tunnel) write() {
	out := bufio.NewWriterSize(t, 2*longestRun)
	for frame := range t.frames {
		_, _ = out.Write(frame) // Flush has the error
		t.gather(out)
		if err := out.Flush(); err != nil {
			_ = t.Close() // which ends the reading too
			return
		}
	}
}

// gather adds the frames that come within a moment.
func (t *tunnel) gather(out io.Writer) {
	moment := time.NewTimer(linger)
	defer moment.Stop()
	for {
		select {
		case <-moment.C:
			return
		case frame, open := <-t.frames:
			if _, err := out.Write(frame); !open || err != nil {
				return
			}
		}
	}
}

// forward frames what the agent sends.
func (b *Bridge) forward() {
	frame := make([]byte, headerSize+longestRun)
	control := make([]byte, unix.CmsgSpace(4))
	for {
		length, controlLength, _, _, err := b.socket.ReadMsgUDP(frame[headerSize:], control)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // an earlier packet found no agent
			continue
		}
		size := length
		if controlLength == len(control) {
			size = int(binary.NativeEndian.Uint32(control[unix.CmsgLen(0):]))
		}
		binary.BigEndian.PutUint16(frame, uint16(size))
		binary.BigEndian.PutUint16(frame[2:], uint16(length))
		b.enqueue(slices.Clone(frame[:headerSize+length]))
	}
}

func (b *Bridge) enqueue(frame []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.tunnels) == 0 {
		return
	}
	select {
	case b.tunnels[len(b.tunnels)-1].frames <- frame:
	default:
	}
}

// deliver gives the agent what comes through a tunnel.
func (b *Bridge) deliver(stream io.Reader) error {
	in := bufio.NewReaderSize(stream, 2*longestRun)
	buffer := make([]byte, longestRun)
	for {
		if _, err := io.ReadFull(in, buffer[:headerSize]); err != nil {
			return err
		}
		size := binary.BigEndian.Uint16(buffer)
		run := buffer[:binary.BigEndian.Uint16(buffer[2:])]
		if _, err := io.ReadFull(in, run); err != nil {
			return err
		}
		var control []byte
		if int(size) < len(run) {
			control = segmentsOf(size)
		}
		_, _, _ = b.socket.WriteMsgUDP(run, control, nil) // QUIC sends again what is lost
	}
}

// segmentsOf has the kernel cut a run into packets.
func segmentsOf(size uint16) []byte {
	control := make([]byte, unix.CmsgSpace(2))
	header := (*unix.Cmsghdr)(unsafe.Pointer(&control[0]))
	header.Level = unix.IPPROTO_UDP
	header.Type = unix.UDP_SEGMENT
	header.SetLen(unix.CmsgLen(2))
	binary.NativeEndian.PutUint16(control[unix.CmsgLen(0):], size)
	return control
}
