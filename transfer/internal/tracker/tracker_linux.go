package tracker

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"volume-mover/transfer/internal/tree"
)

// Tracker watches one tree, for one destination. Snapshot, Confirm and Close must not overlap any other call.
type Tracker struct {
	location tree.Location
	dir      *tree.Dir
	// root is the same directory, open for reading.
	root    opened
	probe   *probe
	trace   *trace
	watcher *watcher
	// releases undo the steps of Start.
	releases []func()

	// These have built up since the last pass that was confirmed.
	unconfirmed *changes
	written     marks
	doubt       *Reason

	baselines *baselines
	// current is the only snapshot that can be confirmed.
	current *Snapshot
}

// Start begins to track a tree, and keeps its filesystem busy until Close. Its error is always a *[Reason].
func Start(location tree.Location) (*Tracker, error) {
	t := &Tracker{
		location:    location,
		unconfirmed: newChanges(),
		baselines:   newBaselines(),
		doubt:       firstPass(),
	}
	for _, step := range []func() error{t.openRoot, t.startPrograms, t.tryKernel, t.startWatcher} {
		if err := step(); err != nil {
			t.Close()
			return nil, reasonOf(err)
		}
	}
	return t, nil
}

// Close stops tracking. It may be called again.
func (t *Tracker) Close() {
	for _, release := range slices.Backward(t.releases) {
		release()
	}
	t.releases = nil
	t.current = nil
}

func (t *Tracker) onClose(release func()) { t.releases = append(t.releases, release) }

func (t *Tracker) openRoot() (err error) {
	t.dir, err = t.location.Open()
	if err != nil {
		return err
	}
	t.onClose(t.dir.Close)
	st, err := t.dir.Stat(tree.Self)
	if err != nil {
		return err
	}
	t.root, err = adopt(unix.Open(t.path(), unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0))
	if err != nil {
		return fmt.Errorf("open %s: %w", tree.Quote(t.path()), err)
	}
	t.onClose(t.root.close)
	if t.root.Ino != st.Inode.Ino {
		return t.replaced()
	}
	return nil
}

func (t *Tracker) path() string { return t.dir.Path(tree.Self) }

func (t *Tracker) replaced() *Reason {
	return &Reason{TreeReplaced, tree.Quote(t.path()) + " is no longer the directory whose writes are tracked"}
}

func (t *Tracker) startPrograms() error {
	dev, err := supportedDevice(t.dir.Filesystem(), t.root.Dev)
	if err != nil {
		return err
	}
	l, err := readLayout(t.dir.Filesystem())
	if err != nil {
		return err
	}
	t.trace, err = startTrace(l, t.dir.Filesystem(), dev)
	if err != nil {
		return err
	}
	t.onClose(t.trace.close)
	t.written = newMarks(t.trace.grid)
	t.probe, err = newProbe(l)
	if err != nil {
		return err
	}
	t.onClose(t.probe.close)
	return nil
}

// tryKernel makes the calls that would otherwise first fail in the middle of a copy.
func (t *Tracker) tryKernel() error {
	h, err := t.root.handle()
	if err != nil {
		return refusal(UnsupportedKernel, "use file handles", err)
	}
	root, err := t.root.byHandle(h)
	if err != nil {
		return refusal(UnsupportedKernel, "use file handles", err)
	}
	defer root.close()
	if _, err := t.probe.usage(root); err != nil {
		return refusal(UnsupportedKernel, "run a BPF program", err)
	}
	return nil
}

func (t *Tracker) startWatcher() (err error) {
	t.watcher, err = newWatcher(t.root, t.probe)
	if err != nil {
		return err
	}
	t.onClose(t.watcher.queue.close)
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { t.watcher.run(ctx) })
	t.onClose(running.Wait)
	t.onClose(stop)
	return nil
}

// checkPlace fails if a pass would see files whose events we do not get.
func (t *Tracker) checkPlace() error {
	var st unix.Stat_t
	if err := unix.Stat(t.path(), &st); err != nil || !t.root.is(opened{Stat_t: st}) {
		return t.replaced()
	}
	path, err := t.location.Resolved()
	if err != nil {
		return err
	}
	mounts, err := tree.ReadMounts()
	if err != nil {
		return err
	}
	if points := mounts.Below(path); len(points) > 0 {
		return &Reason{NestedMount, "writes are not tracked in what is mounted at " + tree.Quote(points[0])}
	}
	return nil
}
