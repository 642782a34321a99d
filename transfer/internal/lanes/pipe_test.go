package lanes

import (
	"bytes"
	"crypto/ed25519"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/quic-go/quic-go"
	"go.uber.org/goleak"

	"volume-mover/test/harness"
	"volume-mover/transfer/internal/fault"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type server struct {
	*Endpoint
	key      ed25519.PublicKey
	accepted chan *Pipe
}

func newEndpoint(t testing.TB) (*Endpoint, ed25519.PublicKey) {
	public, private, err := ed25519.GenerateKey(nil)
	harness.Check(t, err)
	e := harness.Must(Open("127.0.0.1:0", private))(t)
	t.Cleanup(func() { harness.Check(t, e.Close()) })
	return e, public
}

func newServer(t *testing.T, trusted ed25519.PublicKey) server {
	s := server{accepted: make(chan *Pipe, maxPipes+1)}
	s.Endpoint, s.key = newEndpoint(t)
	s.serve(t, trusted)
	return s
}

func (s server) serve(t testing.TB, trusted ed25519.PublicKey) {
	trusts := func(key ed25519.PublicKey) bool { return key.Equal(trusted) }
	harness.Check(t, s.Serve(trusts, func(p *Pipe) { s.accepted <- p }))
}

func TestMessagesStayInOrderOverLanesThatLoseAndDie(t *testing.T) {
	client, key := newEndpoint(t)
	s := newServer(t, key)
	var link harness.Link
	// The first address never answers.
	silent, _ := newEndpoint(t)
	addresses := []string{silent.Addr().String(), link.To(t, s.Addr().String())}
	near := harness.Must(client.Dial(t.Context(), addresses, s.key))(t)
	far := <-s.accepted
	link.LossPerMille.Store(20)

	const count = 200
	message := func(i int) []byte { return harness.Noise(i, 1+i*i*7) }
	var senders sync.WaitGroup
	defer senders.Wait()
	for _, pipe := range []*Pipe{near, far} {
		senders.Go(func() {
			for i := range count {
				if err := pipe.Send(message(i)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	killed := 0
	for i := range count {
		for _, pipe := range []*Pipe{near, far} {
			if got := harness.Must(pipe.Receive())(t); !bytes.Equal(got, message(i)) {
				t.Fatalf("message %d is wrong", i)
			}
		}
		near.mu.Lock()
		lanes := append([]*lane(nil), near.lanes...)
		near.setWanted(4)
		near.mu.Unlock()
		if i%20 == 0 && len(lanes) > 2 {
			hangUp(lanes[0].conn, codeLane, "")
			killed++
		}
		time.Sleep(time.Millisecond)
	}
	if killed == 0 {
		t.Error("there was never more than one lane")
	}

	link.LossPerMille.Store(0)
	near.Close(fault.New(fault.NotEmpty, "the reason"))
	if _, err := far.Receive(); *fault.Of(err) != (fault.Error{Reason: fault.NotEmpty, Message: "the reason"}) {
		t.Errorf("the peer was told %v", err)
	}
}

func TestBothEndsMustProveTheRightKey(t *testing.T) {
	client, key := newEndpoint(t)
	s := newServer(t, key)
	if _, err := client.Dial(t.Context(), []string{s.Addr().String()}, key); !errors.Is(err, ErrWrongKey) {
		t.Errorf("a server with another key gave %v", err)
	}
	stranger, _ := newEndpoint(t)
	for name, certificates := range map[string][]tls.Certificate{"no key": nil, "a wrong key": {stranger.cert}} {
		config := tlsConfig(tls.Certificate{}, func(ed25519.PublicKey) bool { return true })
		config.Certificates = certificates
		// In TLS 1.3 the client is done before the server has judged it.
		conn, err := stranger.transport.Dial(t.Context(), s.Addr(), config, quicConfig)
		if err == nil {
			_, _ = greet(conn, opensPipe, pipeID{1})
			_, err = conn.AcceptStream(t.Context())
		}
		refusal, ok := errors.AsType[*quic.TransportError](err)
		if !ok || !refusal.ErrorCode.IsCryptoError() || len(s.accepted) > 0 {
			t.Errorf("a client with %s got %v", name, err)
		}
	}
}

func TestSessionsPastTheLimitAreRefused(t *testing.T) {
	client, key := newEndpoint(t)
	s := newServer(t, key)
	dial := func() *Pipe { return harness.Must(client.Dial(t.Context(), []string{s.Addr().String()}, s.key))(t) }
	for range maxPipes {
		dial()
		<-s.accepted
	}
	if _, err := dial().Receive(); err == nil || !strings.Contains(err.Error(), "too many sessions") {
		t.Errorf("one more gave %v", err)
	}
}

func TestLaneCount(t *testing.T) {
	lan := conditions{base: time.Millisecond / 5, rtt: 9 * time.Millisecond}
	far := conditions{rate: 25e6, base: 170 * time.Millisecond, rtt: 180 * time.Millisecond}
	tunnel := conditions{rate: 40e6, tunnelled: true, base: 20 * time.Millisecond, rtt: 150 * time.Millisecond}
	slow := far
	slow.rate = 50e3
	for name, c := range map[string]struct {
		wanted int
		demand
		want int
	}{
		"a few on a LAN":                     {1, demand{lan, 1, 38e3, maxUnsent}, shortLinkLanes},
		"a head start on a long link":        {1, demand{far, 1, 38e3, maxUnsent}, 49},
		"double while the windows are short": {64, demand{far, 64, 5e6, maxUnsent}, 128},
		"wait for those being dialled":       {64, demand{far, 40, 2e6, maxUnsent}, 64},
		"hold once the windows are enough":   {64, demand{far, 64, 8e6, maxUnsent}, 64},
		"no more than a low limit needs":     {1, demand{slow, 1, 38e3, maxUnsent}, 1},
		"none for a small message":           {1, demand{far, 1, 38e3, 200}, 1},
		"no doubling in a tunnel":            {8, demand{tunnel, 8, 1e6, maxUnsent}, tunnelLanes},
		"never past the limit":               {200, demand{far, 200, 1e6, maxUnsent}, maxLanes},
	} {
		if got := laneCount(c.wanted, c.demand); got != c.want {
			t.Errorf("%s: %d lanes, not %d", name, got, c.want)
		}
	}
}

func TestSegmentsThatOverlapCannotLeaveAGap(t *testing.T) {
	var in inbox
	data := make([]byte, minSegment)
	harness.Must(in.add(segment{total: 2 * minSegment, data: data}))(t)
	_, err := in.add(segment{total: 2 * minSegment, offset: 1, data: data})
	if !errors.Is(err, errBadFrame) || in.pop() != nil {
		t.Errorf("a message with a gap gave %v", err)
	}
}

// FuzzFrames gives a pipe any headers. It must refuse them, or stay within its window.
func FuzzFrames(f *testing.F) {
	encode := func(headers ...header) []byte { return harness.Must(binary.Append(nil, binary.BigEndian, headers))(f) }
	f.Add(encode(header{Total: 5000, Length: 4096}, header{Total: 5000, Offset: 4096, Length: 904}))
	f.Add(encode(header{Total: 1, Offset: 1 << 31, Length: 1}, header{Arrived: 3, Consumed: 1 << 60}))
	var flood []header
	for i := range uint64(10) {
		flood = append(flood, header{Position: i + 1, Total: MaxMessage, Length: maxSegment})
	}
	f.Add(encode(flood...))
	data := make([]byte, maxSegment)
	f.Fuzz(func(t *testing.T, raw []byte) {
		p := &Pipe{}
		l := &lane{}
		for ; len(raw) >= headerSize; raw = raw[headerSize:] {
			h, err := decodeHeader(raw)
			if err != nil || p.deliver(l, h, data[:h.Length], 0) != nil {
				return
			}
			p.in.pop()
			held := 0
			for _, message := range p.in.partial {
				held += len(message.data) + messageCost
			}
			if held > window || p.peerWant > maxLanes || p.out.consumed > p.out.end {
				t.Fatalf("the pipe holds %d bytes, wants %d lanes, and has %d acknowledged",
					held, p.peerWant, p.out.consumed)
			}
		}
	})
}
