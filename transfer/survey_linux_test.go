package transfer

import (
	"os"
	"strings"
	"testing"

	"volume-mover/test/harness"
)

func TestASurveyCountsBlocksAndEachInodeOnce(t *testing.T) {
	r := newRig(t)
	r.write("dir/file", harness.Noise(1, 5000))
	r.write("sparse", nil)
	harness.Check(t, os.Truncate(r.from.path("sparse"), 1<<30))
	harness.Check(t, os.Link(r.from.path("dir/file"), r.from.path("link")))
	usage := harness.Must(r.from.Measure(t.Context(), r.from.dir))(t)
	if usage != (Usage{Files: 3, Inodes: 4, Bytes: 4 * 4096}) {
		t.Errorf("the usage is %+v", usage)
	}
	there := harness.Must(r.from.Inspect(r.from.dir))(t)
	absent := harness.Must(r.to.Inspect(r.to.path("deep")))(t)
	if there.Pin == "" || there.Empty || there.Mount || absent.Pin != "" || !absent.Empty || absent.Disk.Free <= 0 {
		t.Errorf("the directories are %+v and %+v", there, absent)
	}
	harness.Check(t, r.from.Empty(r.from.dir, there.Pin))
	if emptied := harness.Must(r.from.Inspect(r.from.dir))(t); emptied.Pin != there.Pin || !emptied.Empty {
		t.Errorf("after Empty it is %+v", emptied)
	}
}

func TestAPingNeedsThePeersKeyButNoOrder(t *testing.T) {
	near, far := newHost(t, newKey(t), false), newHost(t, newKey(t), false)
	peer := Peer{Key: publicKey(far.config.Key), Addresses: []string{far.config.Listen}}
	for range 20 { // the peer's refusal of our key must never win the race
		if took, err := near.Ping(t.Context(), peer); err != nil || took <= 0 {
			t.Fatalf("the ping took %s (%v)", took, err)
		}
	}
	peer.Key = publicKey(newKey(t))
	if _, err := near.Ping(t.Context(), peer); err == nil {
		t.Error("another agent was taken for the peer")
	}
}

func TestAnUnmountedVolumeIsNeverTakenForAnEmptyOne(t *testing.T) {
	r := newRig(t)
	r.write("file", []byte("data"))
	r.copy()
	defer unchanged(t, r.to.dir)()
	harness.Check(t, os.Remove(r.from.path("file")))
	r.round++
	source, destination := r.orders(Order{Mode: Live})
	source.Mounted = true
	source.Peer.Dir = ""
	destination.Peer.Dir = ""
	harness.Check(t, r.to.Submit(t.Context(), destination))
	harness.Check(t, r.from.Submit(t.Context(), source))
	r.from.await("the source to wait", func(s Status) bool {
		return s.State == Waiting && strings.Contains(s.Message, "no volume is mounted")
	})
}

func TestNothingIsMadeBelowAVolumeThatIsNotMounted(t *testing.T) {
	r := newRig(t)
	r.write("file", []byte("data"))
	harness.Check(t, os.Mkdir(r.to.dir, 0o755))
	defer unchanged(t, r.to.dir)()
	r.round++
	source, destination := r.orders(Order{})
	destination.Dir = r.to.path("in/depth")
	destination.Mounted = true
	destination.Depth = 2
	harness.Check(t, r.to.Submit(t.Context(), destination))
	harness.Check(t, r.from.Submit(t.Context(), source))
	r.to.await("the destination to wait", func(s Status) bool {
		return s.State == Waiting && strings.Contains(s.Message, "no volume is mounted")
	})
}

func TestACopyWaitsRatherThanFillTheReserve(t *testing.T) {
	r := newRig(t)
	r.write("file", harness.Noise(1, mib))
	r.begin(Order{KeepFree: 1 << 60})
	r.from.await("the copy to wait", func(s Status) bool { return s.Reason == ReasonNoSpace })
	if info, err := os.Stat(r.to.path("file")); err == nil && info.Size() > 0 {
		t.Error("data was written")
	}
	_, destination := r.orders(Order{})
	harness.Check(t, r.to.Submit(t.Context(), destination))
	r.verified()
}
