//go:build root

package system

import (
	"crypto/ed25519"
	"math/rand/v2"
	"os"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"volume-mover/test/harness"
	"volume-mover/transfer"
)

// roundsBetween returns a function that runs the next pass of a move, which only a cluster orders of the programs.
func roundsBetween(t *testing.T, from, to harness.Loop, order transfer.Order) func(transfer.Mode) transfer.Status {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	start := func(device harness.Loop) *transfer.Agent {
		agent := harness.Must(transfer.Start(transfer.Config{
			Listen: "127.0.0.1:0", StateDir: t.TempDir(), Roots: []string{device.Path}, Key: key, TrackWrites: true,
		}))(t)
		t.Cleanup(func() { harness.Check(t, agent.Close()) })
		return agent
	}
	sender, receiver := start(from), start(to)
	order.ID = "device"
	submit := func(agent, peer *transfer.Agent, role transfer.Role, device harness.Loop) {
		order.Role = role
		order.Dir = device.Path
		order.Peer.Addresses = []string{peer.Addr().String()}
		harness.Check(t, agent.Submit(t.Context(), order))
	}
	return func(mode transfer.Mode) transfer.Status {
		t.Helper()
		order.Round++
		order.Mode = mode
		submit(receiver, sender, transfer.Destination, to)
		submit(sender, receiver, transfer.Source, from)
		return harness.Must(sender.Await(t.Context(), order.ID, patience))(t)
	}
}

func TestRootATrackedPassHasEveryKindOfWriteToADevice(t *testing.T) {
	const size, page = 64 * mib, 4096
	from, to := harness.NewLoop(t, size), harness.NewLoop(t, size)
	from.Write(0, harness.Noise(1, size))
	round := roundsBetween(t, from, to, transfer.Order{Track: true})
	pass := func(mode transfer.Mode) *transfer.Result {
		status := round(mode)
		if status.Result == nil {
			t.Fatalf("round %d is %s: %s", status.Round, status.State, status.Message)
		}
		return status.Result
	}
	cached := harness.Must(os.OpenFile(from.Path, os.O_RDWR, 0))(t)
	defer func() { harness.Check(t, cached.Close()) }()
	direct := harness.Must(os.OpenFile(from.Path, os.O_RDWR|unix.O_DIRECT, 0))(t)
	defer func() { harness.Check(t, direct.Close()) }()
	mapped := harness.Must(unix.Mmap(int(cached.Fd()), 0, size, unix.PROT_WRITE, unix.MAP_SHARED))(t)
	defer func() { harness.Check(t, unix.Munmap(mapped)) }()
	aligned := harness.Must(unix.Mmap(-1, 0, page, unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE))(t)
	defer func() { harness.Check(t, unix.Munmap(aligned)) }()

	random := rand.New(rand.NewPCG(*seed, 0))
	onRange := func(request uintptr) func(int64) {
		return func(offset int64) {
			span := [2]int64{offset, page}
			_, _, errno := unix.Syscall(unix.SYS_IOCTL, direct.Fd(), request, uintptr(unsafe.Pointer(&span)))
			if errno != 0 {
				t.Fatal(errno)
			}
		}
	}
	writes := []func(offset int64){
		func(offset int64) { harness.Must(cached.WriteAt(harness.Noise(random.Int(), 100), offset+7))(t) },
		func(offset int64) { copy(mapped[offset:], harness.Noise(random.Int(), page)) },
		func(offset int64) {
			copy(aligned, harness.Noise(random.Int(), page))
			harness.Must(direct.WriteAt(aligned, offset))(t)
		},
		onRange(unix.BLKDISCARD),
		onRange(unix.BLKZEROOUT),
	}

	harness.Eventually(t, time.Minute, time.Millisecond, "trust", func() bool { return pass(transfer.Live).Tracked })
	for _, mode := range []transfer.Mode{transfer.Live, transfer.Live, transfer.Live, transfer.Final} {
		for _, write := range writes {
			write(random.Int64N(size/page) * page)
		}
		if result := pass(mode); !result.Tracked {
			t.Errorf("a pass has read everything, since %s", result.Untracked)
		}
		harness.Check(t, cached.Sync())
		expectHolds(t, to.Bytes(), from.Bytes())
	}
}

func TestRootABlankDeviceIsNotWrittenInPlaceOfTheOneThatWasExpected(t *testing.T) {
	from, to := harness.NewLoop(t, mib), harness.NewLoop(t, mib)
	from.Write(0, []byte("data"))
	status := roundsBetween(t, from, to, transfer.Order{ExpectedPin: "device-0"})(transfer.Live)
	if status.Reason != transfer.ReasonReplaced {
		t.Errorf("the pass is %s: %s", status.State, status.Message)
	}
	expectHolds(t, to.Bytes(), nil)
}
