package tracker

import (
	"cmp"
	"context"
	"io/fs"
	"iter"
	"sync"

	"volume-mover/transfer/internal/tree"
)

// Snapshot is what one pass must read.
type Snapshot struct {
	// Doubt, unless it is nil, is why that is everything. Names and Ranges then say so too.
	Doubt *Reason
	// Names is the tree's root.
	Names *Node

	keeper keeper
	// lasting is a doubt that reading everything does not remove.
	lasting *Reason

	mu sync.Mutex
	// read has the files of this pass.
	read *baselines
}

// keeper is the tracker that has taken a snapshot.
type keeper interface {
	// unchanged lists the parts of a file that need not be read.
	unchanged(*Snapshot, *tree.File) iter.Seq[run]
	confirm(*Snapshot)
}

// Snapshot syncs the filesystem, and says what may have changed since the last pass that was confirmed.
// It takes the place of any earlier snapshot. It fails only if the context ends, or after Close.
func (t *Tracker) Snapshot(ctx context.Context) (*Snapshot, error) {
	if t.releases == nil {
		return nil, fs.ErrClosed
	}
	t.current = nil
	s := &Snapshot{keeper: t, read: newBaselines()}
	// What a pass reads in another mount is out of date when that mount goes, with no event to say so.
	s.lasting = reasonOf(t.checkPlace())
	t.doubtOn(s.lasting)
	t.gather()
	if t.doubt == nil {
		t.doubtOn(reasonOf(t.findNames(ctx, s)))
	}
	if t.doubt != nil {
		t.unconfirmed = newChanges()
		s.Doubt = t.doubt
		s.Names = &Node{Changed: true, Everything: true}
		s.lasting = cmp.Or(s.lasting, reasonOf(t.watcher.findWriters(ctx, s.Names)))
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	t.current = s
	return s, nil
}

// doubtOn keeps the first reason that there is.
func (t *Tracker) doubtOn(reason *Reason) { t.doubt = cmp.Or(t.doubt, reason) }

// gather takes over what the kernel has seen. The order matters: the sync gives a mark to each write whose
// event has been taken. An event taken after the sync could be used up by a pass that lacks the mark.
func (t *Tracker) gather() {
	recent, doubt := t.watcher.take()
	t.doubtOn(doubt)
	t.unconfirmed.merge(recent)
	t.doubtOn(reasonOf(t.unconfirmed.checkRoom()))
	t.doubtOn(reasonOf(t.dir.Sync()))
	t.doubtOn(reasonOf(t.trace.take(t.written)))
}

// findNames leaves no doubt behind if it is only interrupted: the next snapshot does all of this again.
func (t *Tracker) findNames(ctx context.Context, s *Snapshot) (err error) {
	s.Names, err = nameChanges(ctx, t.root, t.unconfirmed)
	if err == nil {
		err = t.watcher.findWriters(ctx, s.Names)
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// Confirm says that the pass visited all of Names, read all the Ranges that it asked for, and that the destination
// has committed them. Nothing else makes the tracker forget a change. It does nothing once there is a later snapshot.
func (s *Snapshot) Confirm() { s.keeper.confirm(s) }

func (t *Tracker) confirm(s *Snapshot) {
	if t.current != s {
		return
	}
	if s.Doubt == nil {
		s.read.inherit(t.baselines, t.written)
	}
	t.baselines = s.read
	t.unconfirmed = newChanges()
	clear(t.written.bits)
	t.doubt = s.lasting
	t.current = nil
}
