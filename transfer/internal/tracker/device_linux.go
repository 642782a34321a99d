package tracker

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"volume-mover/transfer/internal/blockdev"
	"volume-mover/transfer/internal/tree"
)

// A write is marked when it is queued, and may land after a pass has read its place. So a mark is kept until it is
// a tick old and the device has been seen with no write under way, or else until the kernel would have given up on it.
const (
	landingTick  = time.Second
	landingLimit = 30 * time.Second
)

// DeviceTracker is a [Tracker] for the tree that stands for a block device. It needs only the marks.
type DeviceTracker struct {
	dir    *tree.Dir
	number blockdev.Number
	trace  *trace
	stop   func()

	// written and doubt are for the next pass, and current is the only snapshot that can be confirmed.
	written marks
	doubt   *Reason
	current *Snapshot

	mu sync.Mutex
	// missed is a doubt that no snapshot has taken yet.
	missed *Reason
	// Marks go from the kernel to fresh, to landing, and to landed, where a snapshot takes them.
	fresh, landing, landed marks
	landingSince           time.Time
}

// StartOnDevice is [Start] for a device, which it keeps open until Close.
func StartOnDevice(location tree.Location) (*DeviceTracker, error) {
	dir, err := location.OpenRaw(false)
	if err != nil {
		return nil, reasonOf(err)
	}
	described, _ := dir.Device()
	trace, err := traceDevice(described.Number)
	if err != nil {
		dir.Close()
		return nil, reasonOf(err)
	}
	t := &DeviceTracker{
		dir: dir, number: described.Number, trace: trace, doubt: firstPass(), landingSince: time.Now(),
		written: newMarks(trace.grid), fresh: newMarks(trace.grid),
		landing: newMarks(trace.grid), landed: newMarks(trace.grid),
	}
	ctx, cancel := context.WithCancel(context.Background())
	var ageing sync.WaitGroup
	ageing.Go(func() { t.ageMarks(ctx) })
	t.stop = sync.OnceFunc(func() {
		cancel()
		ageing.Wait()
		trace.close()
		dir.Close()
	})
	return t, nil
}

func traceDevice(number blockdev.Number) (*trace, error) {
	if err := checkKernel(); err != nil {
		return nil, err
	}
	dev, err := readDevice(uint64(number))
	if err != nil {
		return nil, err
	}
	dev.withPartitions = number.Disk() == number
	l, err := readLayout(unix.BDEVFS_MAGIC)
	if err != nil {
		return nil, err
	}
	return startTrace(l, unix.BDEVFS_MAGIC, dev)
}

// Close stops tracking. It may be called again.
func (t *DeviceTracker) Close() {
	t.stop()
	t.current = nil
}

func (t *DeviceTracker) ageMarks(ctx context.Context) {
	const looksInATick = 20
	ticker := time.NewTicker(landingTick / looksInATick)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		waited := time.Since(t.landingSince)
		if waited >= landingLimit || waited >= landingTick && t.number.Quiet() {
			t.land()
		}
	}
}

func (t *DeviceTracker) land() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.landed.add(t.landing)
	t.missed = cmp.Or(t.missed, reasonOf(t.trace.take(t.fresh)))
	copy(t.landing.bits, t.fresh.bits)
	clear(t.fresh.bits)
	t.landingSince = time.Now()
}

// Snapshot is as [Tracker.Snapshot]. The marks that have yet to land are in the next one too.
func (t *DeviceTracker) Snapshot(context.Context) (*Snapshot, error) {
	flushErr := t.dir.Sync()
	t.mu.Lock()
	defer t.mu.Unlock()
	missed := t.trace.take(t.fresh)
	t.doubt = cmp.Or(t.doubt, t.missed, reasonOf(flushErr), reasonOf(missed))
	t.missed = nil
	for _, some := range []marks{t.fresh, t.landing, t.landed} {
		t.written.add(some)
	}
	clear(t.landed.bits)
	t.current = &Snapshot{Doubt: t.doubt, Names: &Node{Changed: true, Everything: true}, keeper: t}
	return t.current, nil
}

// unchanged knows nothing of another device, which the same path may lead to by now.
func (t *DeviceTracker) unchanged(s *Snapshot, file *tree.File) iter.Seq[run] {
	if t.current != s || s.Doubt != nil || !file.OnDeviceOf(t.dir) {
		return slices.Values([]run(nil))
	}
	return unmarked(slices.Values([]run{{Range: Range{0, file.Opened.Size}}}), t.written)
}

func (t *DeviceTracker) confirm(s *Snapshot) {
	if t.current != s {
		return
	}
	clear(t.written.bits)
	t.current = nil
	t.doubt = nil
}
