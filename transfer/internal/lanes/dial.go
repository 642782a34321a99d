package lanes

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/quic-go/quic-go"
)

// Dial opens a pipe to whoever has the key peer, at whichever of its
// addresses (HOST:PORT) answers first.
func (e *Endpoint) Dial(ctx context.Context, addresses []string, peer ed25519.PublicKey) (*Pipe, error) {
	conn, rtt, err := e.reach(ctx, addresses, peer)
	if err != nil {
		return nil, err
	}
	var id pipeID
	_, _ = rand.Read(id[:]) // documented never to fail
	stream, err := greet(conn, opensPipe, id)
	if err != nil {
		return nil, err
	}
	pipe := e.newPipe(id, conn, rtt, true)
	pipe.addLane(conn, stream)
	return pipe, nil
}

// Ping returns the round trip to whoever has the key peer. The peer need not
// trust this end: it proves its key before it sees ours.
func (e *Endpoint) Ping(ctx context.Context, addresses []string, peer ed25519.PublicKey) (time.Duration, error) {
	conn, rtt, err := e.reach(ctx, addresses, peer)
	if err != nil {
		return 0, err
	}
	hangUp(conn, codeLane, "")
	return rtt, nil
}

// reach also returns the round trip, or more.
func (e *Endpoint) reach(
	ctx context.Context, addresses []string, peer ed25519.PublicKey,
) (*quic.Conn, time.Duration, error) {
	targets, err := resolve(ctx, addresses)
	if err != nil {
		return nil, 0, err
	}
	began := time.Now()
	conn, err := e.race(ctx, targets, peer)
	if _, silent := errors.AsType[*quic.IdleTimeoutError](err); silent {
		const remedy = "check that the agent runs and that no firewall drops that port"
		return nil, 0, fmt.Errorf("no answer from %s over UDP; %s", strings.Join(addresses, " or "), remedy)
	}
	if errors.Is(err, ErrWrongKey) { // without the number of a TLS alert
		err = ErrWrongKey
	}
	if err != nil {
		return nil, 0, fmt.Errorf("connect to %s: %w", strings.Join(addresses, " or "), err)
	}
	return conn, cmp.Or(measured(conn).MinRTT, time.Since(began)), nil
}

func resolve(ctx context.Context, addresses []string) ([]net.Addr, error) {
	var targets []net.Addr
	failure := errors.New("the peer has no address")
	for _, address := range addresses {
		found, err := lookUp(ctx, address)
		if err != nil {
			failure = err
		}
		targets = append(targets, found...)
	}
	if len(targets) == 0 {
		return nil, failure
	}
	return targets, nil
}

func lookUp(ctx context.Context, address string) ([]net.Addr, error) {
	host, service, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	port, err := net.DefaultResolver.LookupPort(ctx, "udp", service)
	if err != nil {
		return nil, err
	}
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	var found []net.Addr
	for _, ip := range ips {
		found = append(found, net.UDPAddrFromAddrPort(netip.AddrPortFrom(ip.Unmap(), uint16(port))))
	}
	return found, err
}

// race returns the first connection to complete, and closes the others.
func (e *Endpoint) race(ctx context.Context, targets []net.Addr, peer ed25519.PublicKey) (*quic.Conn, error) {
	type attempt struct {
		conn *quic.Conn
		err  error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var dialling sync.WaitGroup
	defer dialling.Wait()
	attempts := make(chan attempt) // gets one from each goroutine, and is never closed
	for _, target := range targets {
		dialling.Go(func() {
			conn, err := e.connectPatiently(ctx, target, peer)
			attempts <- attempt{conn, err}
		})
	}
	var best attempt
	for range targets {
		switch next := <-attempts; {
		case next.conn != nil && best.conn != nil:
			hangUp(next.conn, codeLane, "another address answered first")
		case next.conn != nil:
			best = next
			cancel()
		case best.conn == nil && !errors.Is(best.err, ErrWrongKey):
			best = next
		}
	}
	return best.conn, best.err
}

func (e *Endpoint) connect(ctx context.Context, target net.Addr, peer ed25519.PublicKey) (*quic.Conn, error) {
	config := tlsConfig(e.cert, func(key ed25519.PublicKey) bool { return key.Equal(peer) })
	conn, err := e.transport.Dial(ctx, target, config, quicConfig)
	if err != nil {
		return nil, err
	}
	e.gate.know(target)
	return conn, nil
}

// connectPatiently tries again for a while if the peer's gate has no room.
func (e *Endpoint) connectPatiently(ctx context.Context, target net.Addr, peer ed25519.PublicKey) (*quic.Conn, error) {
	const longestPause = 100 * time.Millisecond
	deadline := time.Now().Add(2 * handshakeLimit) // by then, all that was pending has timed out
	for {
		conn, err := e.connect(ctx, target, peer)
		refusal, ok := errors.AsType[*quic.TransportError](err)
		if !ok || refusal.ErrorCode != quic.ConnectionRefused {
			return conn, err
		}
		if time.Now().After(deadline) {
			return nil, fmt.Errorf("%w there; find out what else calls that port", errBusy)
		}
		select {
		case <-time.After(mathrand.N(longestPause)):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func greet(conn *quic.Conn, purpose byte, id pipeID) (*quic.Stream, error) {
	stream, err := conn.OpenStream()
	if err == nil {
		_, err = stream.Write(append([]byte{purpose}, id[:]...))
	}
	if err != nil {
		hangUp(conn, codeLane, "")
	}
	return stream, err
}

// dialLane adds a lane to a pipe that this end opened. After a failure the
// governor tries again.
func (p *Pipe) dialLane() {
	if conn, err := p.endpoint.connect(p.ctx, p.remote, p.peer); err == nil {
		if stream, err := greet(conn, joinsPipe, p.id); err == nil {
			p.addLane(conn, stream)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dialling--
}
