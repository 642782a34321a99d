//go:build root

package system

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"volume-mover/test/harness"
)

func betweenDevices(from, to harness.Loop) func(*pair) {
	return func(p *pair) {
		p.from.root, p.from.dir = from.Path, from.Path
		p.to.root, p.to.dir = to.Path, to.Path
	}
}

// expectHolds checks that a device or an image has some bytes, and after those only zeros.
func expectHolds(t *testing.T, got, want []byte) {
	t.Helper()
	if len(got) < len(want) || !bytes.Equal(got[:len(want)], want) {
		t.Fatal("the destination differs from the source")
	}
	if len(bytes.Trim(got[len(want):], "\x00")) > 0 {
		t.Fatal("old bytes show through past the source's end")
	}
}

func locally(t *testing.T, verb, from, to string, flags ...string) harness.Result {
	t.Helper()
	return harness.Start(t, "mover-ctl", append([]string{"transfer", verb, from, to}, flags...)...).Wait(patience)
}

func TestRootNoOldByteOfADeviceShowsThrough(t *testing.T) {
	const size = 24*mib + 512 // which ends inside a page
	from, to := harness.NewLoop(t, size), harness.NewLoop(t, 40*mib+1024)
	from.Write(5*mib+100, harness.Noise(1, 2*mib))
	from.Write(size-700, harness.Noise(2, 700))
	to.Write(2*mib, harness.Noise(3, 36*mib)) // it still counts as blank
	p := newPair(t, betweenDevices(from, to))
	if sent := p.copy().SentBytes; sent > 3*mib {
		t.Errorf("%d bytes were sent", sent)
	}
	expectHolds(t, to.Bytes(), from.Bytes())
	p.run("verify").Expect(0)

	to.Write(39*mib, []byte("late"))
	p.run("verify").Expect(3)
	from.Write(5*mib, make([]byte, mib))
	p.copy()
	expectHolds(t, to.Bytes(), from.Bytes())
}

func TestRootWhatAWriterHasLeftInADevicesCacheIsCopied(t *testing.T) {
	from, to := harness.NewLoop(t, 8*mib), harness.NewLoop(t, 8*mib)
	p := newPair(t, betweenDevices(from, to))
	cached := harness.Must(os.OpenFile(from.Path, os.O_RDWR, 0))(t)
	defer func() { harness.Check(t, cached.Close()) }()
	want := harness.Noise(1, 8*mib)
	harness.Must(cached.WriteAt(want, 0))(t)
	p.copy()
	expectHolds(t, to.Bytes(), want)

	// The cache knows nothing of this one, as it knows nothing of a write through another node of a shared disk.
	copy(want[3*mib:], "below")
	harness.Check(t, harness.WriteAt(from.Image, 3*mib, []byte("below")))
	p.copy()
	expectHolds(t, to.Bytes(), want)
}

func TestRootADeviceThatWillNotDoIsRefusedAndKeepsItsBytes(t *testing.T) {
	from := harness.NewLoop(t, 16*mib)
	from.Write(0, harness.Noise(1, mib))
	refused := func(to harness.Loop, complaint string, flags ...string) {
		t.Helper()
		before := to.Bytes()
		locally(t, "copy", from.Path, to.Path, flags...).Expect(1).Complains(complaint)
		if !bytes.Equal(to.Bytes(), before) {
			t.Errorf("a device that %s has changed", complaint)
		}
	}
	refused(from, "is the source", "--overwrite")
	refused(harness.NewLoop(t, 16*mib-512), "less than the source", "--overwrite")

	used := harness.NewLoop(t, 16*mib)
	used.Write(16*mib-1, []byte{1})
	refused(used, "is not blank: it has data in its last MiB")
	claim := harness.Must(os.OpenFile(used.Path, os.O_RDONLY|os.O_EXCL, 0))(t)
	refused(used, "is mounted, or claimed", "--overwrite")
	harness.Check(t, claim.Close())
	locally(t, "copy", from.Path, used.Path, "--overwrite").Expect(0)
	expectHolds(t, used.Bytes(), from.Bytes())

	large := harness.NewLoop(t, 16*mib, "--sector-size", "4096")
	refused(large, "sectors of 4096 bytes", "--overwrite")
	locally(t, "copy", from.Path, large.Path, "--allow-other-sector-size").Expect(0)
	expectHolds(t, large.Bytes(), from.Bytes())

	locally(t, "copy", from.Path, from.Image, "--overwrite").Expect(1).Complains("is the source")
	locally(t, "copy", t.TempDir(), harness.NewLoop(t, mib).Path).Expect(1).Complains("is a block device")
	locally(t, "copy", from.Path, t.TempDir()).Expect(1).Complains("a file for its image")
}

func TestRootAnAgentOpensNoDeviceThatLiesInARoot(t *testing.T) {
	device := harness.NewLoop(t, mib)
	p := newPair(t)
	number := harness.Must(os.Stat(device.Path))(t).Sys().(*syscall.Stat_t).Rdev
	p.from.dir = filepath.Join(p.from.root, "node")
	harness.Check(t, unix.Mknod(p.from.dir, unix.S_IFBLK|0o600, int(number)))
	p.run("copy").Expect(1).Complains("only if it is given as a --root")
}

func TestRootAnImageOfADeviceStaysSparse(t *testing.T) {
	from, to := harness.NewLoop(t, 64*mib), harness.NewLoop(t, 64*mib)
	from.Write(9*mib, harness.Noise(1, 8*mib))
	image := filepath.Join(t.TempDir(), "disk.img")
	expectImage := func(limit int64) {
		t.Helper()
		locally(t, "copy", from.Path, image).Expect(0).Prints("a block device of 64 MiB")
		expectHolds(t, harness.Must(os.ReadFile(image))(t), from.Bytes())
		if stored := harness.Must(os.Stat(image))(t).Sys().(*syscall.Stat_t).Blocks * 512; stored > limit {
			t.Errorf("the image takes %d bytes", stored)
		}
	}
	expectImage(9 * mib)
	from.Write(10*mib, make([]byte, 7*mib))
	expectImage(2 * mib)

	harness.Check(t, os.Truncate(image, 60*mib+1))
	locally(t, "copy", image, to.Path).Expect(0)
	locally(t, "verify", from.Path, to.Path).Expect(0)
	expectHolds(t, to.Bytes(), from.Bytes())
}

func TestRootChaosOfDevices(t *testing.T) {
	const size = 48 * mib
	from, to := harness.NewLoop(t, size), harness.NewLoop(t, size+3*mib)
	p := newPair(t, betweenDevices(from, to)).overLink()
	p.chaos(func(round int, random *rand.Rand) {
		for range 20 {
			data := make([]byte, random.IntN(2*mib))
			if random.IntN(3) > 0 {
				data = harness.Noise(random.Int(), len(data))
			}
			from.Write(random.Int64N(size-2*mib), data)
		}
		from.Write(random.Int64N(size-20*mib), harness.Noise(round, 20*mib))
	}, func() { expectHolds(t, to.Bytes(), from.Bytes()) })
}

func TestRootOneFaultInsideADeviceDoesNotStartItOver(t *testing.T) {
	const size, faultAt = 128 * mib, 96 * mib
	for i, f := range crashes {
		from, to := harness.NewLoop(t, size), harness.NewLoop(t, size)
		data := harness.Noise(i, size)
		from.Write(0, data)
		p := newPair(t, betweenDevices(from, to)).overLink()
		p.detach("--bwlimit", "400Mbit")
		p.midway("", faultAt, data)
		f.inject(p)
		p.finish()
		expectHolds(t, to.Bytes(), data)
		if carried := p.link.Bytes.Load(); carried > size+64*mib {
			t.Errorf("with %q, the link has carried %d MiB", f.name, carried/mib)
		}
	}
}
