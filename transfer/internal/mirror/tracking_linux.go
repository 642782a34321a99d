package mirror

import (
	"cmp"
	"context"
	"errors"
	"time"

	"volume-mover/transfer/internal/tracker"
	"volume-mover/transfer/internal/tree"
)

// A tracker is checked again after this long, or after ten times as long as the last check took.
const checkEvery = 5 * time.Minute

// trackerSlots bounds the memory that the trackers of one process take.
var trackerSlots = make(chan struct{}, 4)

var (
	errNoSlot   = errors.New("other copies are using all of the agent's write trackers")
	errResumed  = errors.New("the pass was interrupted")
	errMetMount = errors.New("something was mounted inside the volume during the pass")
)

// Tracker is what a pass needs of a write tracker.
type Tracker interface {
	Snapshot(context.Context) (*tracker.Snapshot, error)
	Close()
}

// Tracking is what one end knows, from pass to pass, of the writes to its tree. It is for one goroutine.
//
// A tracker earns trust in three passes. The first reads as if there were none, and gives it something to compare
// with. The second does so too, and checks that it foresaw each change. From the third on, only what it names is
// read. A pass that is interrupted, or a doubt of the tracker's own, is followed by one more like the first.
type Tracking struct {
	location tree.Location
	tracker  Tracker
	// refusal is why there will be no tracker.
	refusal error
	// token is the manifest's after the last pass that was confirmed, and branches are that pass's.
	token    uint64
	branches branches
	// nextCheck is zero until the first has been passed.
	nextCheck time.Time
	// suspects have yet to be judged. They outlast an interrupted check, which may have mended the copy.
	suspects []*suspect
}

// Track readies the tracking of a tree. It starts with the next pass.
func Track(location tree.Location) *Tracking {
	location.Watch = nil // it outlasts the attempt
	return &Tracking{location: location}
}

// Close stops the tracker. It does nothing to nil.
func (t *Tracking) Close() {
	if t != nil && t.tracker != nil {
		t.tracker.Close()
		t.tracker = nil
		t.suspects = nil
		<-trackerSlots
	}
}

// Retire is Close for a tree that may be tracked again. It returns what to go on with then, which is nil unless
// the tracker has been found to miss writes.
func (t *Tracking) Retire() *Tracking {
	t.Close()
	if t == nil || !errors.Is(t.refusal, errDistrusted) {
		return nil
	}
	return &Tracking{refusal: t.refusal}
}

func (t *Tracking) start() error {
	if t.tracker != nil || t.refusal != nil {
		return t.refusal
	}
	select {
	case trackerSlots <- struct{}{}:
	default:
		return errNoSlot
	}
	started, err := startTracker(t.location)
	if err != nil {
		<-trackerSlots
		t.refusal = err
		return err
	}
	t.tracker = started
	return nil
}

func startTracker(location tree.Location) (Tracker, error) {
	if location.IsDevice() {
		return tracker.StartOnDevice(location)
	}
	return tracker.Start(location)
}

func (t *Tracking) distrust(why error) {
	t.Close()
	t.refusal = why
}

// purpose is what a pass does with a tracker.
type purpose int

const (
	ignoring purpose = iota
	// teaching reads all that has a new ctime, and has the tracker note where the files lie.
	teaching
	// checking does the same, and notes each change that the tracker did not foresee.
	checking
	// relying reads only what the tracker names.
	relying
)

// guide is a tracker's part in one pass. The zero guide has none.
type guide struct {
	tracking *Tracking
	snapshot *tracker.Snapshot
	purpose  purpose
	// why says what keeps the pass from relying on the tracker, if that is more than its warming up.
	why error

	began time.Time
	// spoiled, unless it is nil, is why the tracker may not report a change to something that the pass has read.
	spoiled error
}

// consult takes a snapshot for a pass, which must then call [guide.decide]. It takes nil for no tracking.
func (t *Tracking) consult(ctx context.Context) *guide {
	g := &guide{tracking: t, began: time.Now()}
	if t == nil {
		return g
	}
	g.why = t.start()
	if g.why == nil {
		g.snapshot, g.why = t.tracker.Snapshot(ctx)
	}
	return g
}

// follows reports whether the snapshot has all that has happened since the pass that ended with a token.
func (g *guide) follows(token uint64) bool {
	return g.snapshot != nil && g.snapshot.Doubt == nil && token != 0 && token == g.tracking.token
}

// decide settles the purpose of a source's pass. The token is 0 if the two ends were not in step.
func (g *guide) decide(token uint64, still bool) {
	if g.snapshot == nil {
		return
	}
	nextCheck := g.tracking.nextCheck
	switch {
	case g.follows(token) && !nextCheck.IsZero() && (still || g.began.Before(nextCheck)):
		g.purpose = relying
	case still:
		g.why = errors.New("no live pass has been completed since the write tracker was last in doubt")
	case g.follows(token):
		g.purpose = checking
	default:
		g.purpose = teaching
	}
	if doubt := g.snapshot.Doubt; doubt != nil && (still || doubt.Cause != tracker.FirstPass) {
		g.why = doubt
	}
}

// names is the root of what may have changed. Unless the pass checks or relies, that is everything.
func (g *guide) names() names {
	if g.purpose == checking || g.purpose == relying {
		return names{g.snapshot.Names}
	}
	return everything
}

// namesNow is names from a new snapshot, which also has what has changed during the pass.
func (g *guide) namesNow(ctx context.Context) names {
	if g.purpose == relying && g.spoiled == nil {
		if now, err := g.tracking.tracker.Snapshot(ctx); err == nil {
			return names{now.Names}
		}
	}
	return everything
}

// summarise begins the digest by branches. Until the pass is confirmed, no other can use them.
func (g *guide) summarise() summary {
	t := g.tracking
	if t == nil {
		return newBranchSummary(branches{})
	}
	if g.purpose != relying {
		t.branches = branches{}
	}
	t.token = 0
	return newBranchSummary(t.branches)
}

// confirm is for a pass that was verified, and ended with a token. It reports whether the tracker has moved on.
func (g *guide) confirm(token uint64) bool {
	if g.purpose == ignoring || token == 0 {
		return false
	}
	if g.spoiled != nil {
		g.why = cmp.Or(g.why, g.spoiled)
		return false
	}
	g.snapshot.Confirm()
	g.tracking.token = token
	return true
}

// names is what a tracker has to say of an entry, and of all below it.
type names struct{ node *tracker.Node }

var everything = names{&tracker.Node{Changed: true, Everything: true}}

// quiet reports whether nothing has changed at or below the entry.
func (n names) quiet() bool { return n.node == nil }

func (n names) changed() bool { return n.node != nil && n.node.Changed }

func (n names) child(name string) names {
	if n.node == nil || n.node.Everything {
		return n
	}
	return names{n.node.Children[name]}
}

// trail has the names of the directories that a walk is in, by depth.
type trail []names

// visit returns those of the next entry of a walk that began with only the root's on the trail.
func (t *trail) visit(name string, depth int) names {
	if depth > 0 {
		*t = append((*t)[:depth], (*t)[depth-1].child(name))
	}
	return (*t)[depth]
}
