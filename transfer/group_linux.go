package transfer

import (
	"slices"
	"sync"
	"time"

	"volume-mover/internal/paths"
	"volume-mover/transfer/internal/fault"
	"volume-mover/transfer/internal/lanes"
	"volume-mover/transfer/internal/tree"
)

// limits are what keeps an agent small and fair, however many transfers it has.
type limits struct {
	// slots is the number of passes that send at once, and of those that receive.
	slots int
	// warm is the number of sessions that keep their lanes between rounds.
	warm int
	// underWay bounds the transfers that run or wait for a slot.
	underWay int
	// share is how long a pass may keep a slot that another waits for. It doubles each time that it runs out.
	share time.Duration
	// patience is how long a pass may get nowhere before it lends its slot, or its disk is called stalled.
	patience time.Duration
}

var usualLimits = limits{slots: 4, warm: 16, underWay: 4096, share: time.Minute, patience: 10 * time.Second}

// group is what an agent shares with its siblings: the limits, and who uses which directory.
type group struct {
	limits             limits
	sending, receiving queue

	mu       sync.Mutex
	agents   []*Agent
	starting []*Order   // accepted, and not running yet
	erasing  []*Erasure // under way
	warm     []*lanes.Pipe
}

func newGroup(l limits) *group {
	return &group{limits: l, sending: queue{slots: l.slots}, receiving: queue{slots: l.slots}}
}

func (g *group) add(a *Agent) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.agents = append(g.agents, a)
}

func (g *group) remove(a *Agent) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.agents = without(g.agents, a)
}

// use is how a transfer stands to its directory.
type use struct {
	order Order
	// underWay says that it has a round to finish, and open that it has not let go of the directory.
	underWay, open bool
	// betweenRounds says that whoever gives the orders has yet to ask for the last pass.
	betweenRounds bool
	// stalledOn is the device on which it hangs, or 0.
	stalledOn uint64
}

// uses needs the lock.
func (g *group) uses() (uses []use) {
	for _, order := range g.starting {
		uses = append(uses, use{order: *order, underWay: true})
	}
	for _, a := range g.agents {
		for _, j := range a.allJobs() {
			uses = append(uses, j.use())
		}
	}
	return uses
}

// refusal says why an order cannot run beside the others, or is nil. It needs the lock.
func (g *group) refusal(order Order) error {
	for _, erasure := range g.erasing {
		if paths.Overlap(order.Dir, erasure.Dir) {
			return fault.New(fault.Overlap, "%s is being erased; wait for that to end", tree.Quote(erasure.Dir))
		}
	}
	underWay := 0
	for _, other := range g.uses() {
		if other.order.ID == order.ID || other.order.Mode == Compare {
			continue
		}
		clash := (order.writes() || other.order.writes()) && paths.Overlap(order.Dir, other.order.Dir)
		switch {
		case clash && other.underWay:
			return inUse(other.order)
		case clash && other.open:
			return fault.New(fault.Interrupted, "transfer %s has not let go of %s yet; try again once it has",
				other.order.ID, tree.Quote(other.order.Dir))
		case other.underWay:
			underWay++
		}
	}
	if underWay >= g.limits.underWay {
		return fault.New(fault.Interrupted, "the agent already runs %d transfers; wait for one to end", underWay)
	}
	return nil
}

func inUse(by Order) error {
	return fault.New(fault.Overlap, "%s is in use by transfer %s; wait for it or cancel it", tree.Quote(by.Dir), by.ID)
}

func (g *group) check(order Order) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.refusal(order)
}

// reserve keeps an order's directory for it while its job is started, which takes a write to the checkpoint.
func (g *group) reserve(order Order) (release func(), err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := g.refusal(order); err != nil {
		return nil, err
	}
	g.starting = append(g.starting, &order)
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.starting = without(g.starting, &order)
	}, nil
}

// reserveToErase keeps transfers out of a directory, provided that none uses it under any name.
func (g *group) reserveToErase(erasure Erasure, isAlias func(dir string) bool) (release func(), err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, other := range g.uses() {
		if !other.underWay && !other.open && !other.betweenRounds {
			continue
		}
		if paths.Overlap(erasure.Dir, other.order.Dir) || isAlias(other.order.Dir) {
			return nil, inUse(other.order)
		}
	}
	g.erasing = append(g.erasing, &erasure)
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.erasing = without(g.erasing, &erasure)
	}, nil
}

// hangs reports whether an order would hang on a device, as another does. A frozen disk can still be read.
func (g *group) hangs(order Order, device uint64) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return device != 0 && slices.ContainsFunc(g.uses(), func(other use) bool {
		return other.stalledOn == device && (order.writes() || !other.order.writes())
	})
}

// keepWarm notes that a session is between rounds, and ends the one that has been so for longest if there are too many.
func (g *group) keepWarm(pipe *lanes.Pipe) {
	g.mu.Lock()
	var coldest *lanes.Pipe
	g.warm = append(g.warm, pipe)
	if len(g.warm) > g.limits.warm {
		coldest = g.warm[0]
		g.warm = without(g.warm, coldest)
	}
	g.mu.Unlock()
	hangUp(coldest, errIdle)
}

// forgetWarm notes that a session is in a round again, or has ended.
func (g *group) forgetWarm(pipe *lanes.Pipe) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.warm = without(g.warm, pipe)
}
