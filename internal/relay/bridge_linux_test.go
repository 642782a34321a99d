package relay

import (
	"bytes"
	"crypto/ed25519"
	"io"
	"net"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"volume-mover/test/harness"
	"volume-mover/transfer"
)

// side is an agent that can be reached only through its bridge.
type side struct {
	*transfer.Agent
	bridge *Bridge
	port   int
	key    ed25519.PublicKey
	dir    string
}

func newSide(t *testing.T) *side {
	public, private, err := ed25519.GenerateKey(nil)
	harness.Check(t, err)
	root := t.TempDir()
	s := &side{key: public, dir: filepath.Join(root, "volume")}
	config := transfer.Config{Listen: "127.0.0.1:0", StateDir: t.TempDir(), Roots: []string{root}, Key: private}
	s.Agent = harness.Must(transfer.Start(config))(t)
	s.bridge = harness.Must(Open(s.Addr().(*net.UDPAddr).Port))(t)
	s.port = harness.Must(s.bridge.Listen())(t)
	t.Cleanup(func() {
		harness.Check(t, s.Close())
		s.bridge.Close()
	})
	return s
}

func (s *side) order(t *testing.T, role transfer.Role, other *side) {
	harness.Check(t, s.Submit(t.Context(), transfer.Order{
		ID: "test", Role: role, Dir: s.dir, Round: 1, Mode: transfer.Copy,
		Peer: transfer.Peer{Key: other.key, Addresses: []string{s.bridge.Address()}},
	}))
}

// relay joins two bridges until it has carried so many bytes from the first, or the test ends. It returns those.
func relay(t *testing.T, from, to *side, limit int64) (seen *harness.Log, done func()) {
	dial := func(s *side) net.Conn {
		return harness.Must(net.Dial("tcp", "127.0.0.1:"+strconv.Itoa(s.port)))(t)
	}
	a, b := dial(from), dial(to)
	hangUp := func() {
		_ = a.Close()
		_ = b.Close()
	}
	seen = &harness.Log{}
	var copies sync.WaitGroup
	copies.Go(func() { _, _ = io.Copy(a, b) })
	copies.Go(func() {
		defer hangUp()
		_, _ = io.CopyN(io.MultiWriter(b, seen), a, limit)
	})
	t.Cleanup(copies.Wait)
	t.Cleanup(hangUp)
	return seen, copies.Wait
}

func TestACopyGoesThroughOneRelayAfterAnotherAndNoneCanReadIt(t *testing.T) {
	from, to := newSide(t), newSide(t)
	data := harness.Noise(1, 8<<20)
	harness.Write(t, filepath.Join(from.dir, "a-telling-name"), data)
	from.order(t, transfer.Source, to)
	to.order(t, transfer.Destination, from)

	first, cut := relay(t, from, to, 3<<20+1) // in the middle of a frame
	cut()
	second, _ := relay(t, from, to, 1<<30)
	status := harness.Must(from.Await(t.Context(), "test", 2*time.Minute))(t)
	if status.State != transfer.Verified {
		t.Fatalf("the copy is %+v", status)
	}
	harness.SameTree(t, from.dir, to.dir)
	carried := []byte(first.String() + second.String())
	if len(carried) < len(data) {
		t.Errorf("only %d bytes went through the relays", len(carried))
	}
	for _, plain := range [][]byte{[]byte("a-telling-name"), data[:16], data[1<<20:][:16], data[7<<20:][:16]} {
		if bytes.Contains(carried, plain) {
			t.Errorf("a relay has seen %q", plain)
		}
	}
}

func TestABridgeKeepsOnlyItsNewestTunnels(t *testing.T) {
	s := newSide(t)
	const count = 20
	ended := make(chan struct{}, count)
	for range count {
		conn := harness.Must(net.Dial("tcp", "127.0.0.1:"+strconv.Itoa(s.port)))(t)
		t.Cleanup(func() { _ = conn.Close() })
		go func() {
			_, _ = io.Copy(io.Discard, conn)
			ended <- struct{}{}
		}()
	}
	for i := range count - mostTunnels {
		select {
		case <-ended:
		case <-time.After(time.Minute):
			t.Fatalf("only %d have been closed", i)
		}
	}
}
