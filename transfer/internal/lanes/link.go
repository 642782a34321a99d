package lanes

import (
	"sync"
	"time"

	"github.com/quic-go/quic-go"
	"golang.org/x/time/rate"
)

// paceSlack is how late a sender may wake and still make the time up.
const paceSlack = 10 * time.Millisecond

// pacer spreads bytes over time.
type pacer struct{ limiter *rate.Limiter }

func newPacer() pacer { return pacer{rate.NewLimiter(rate.Inf, 0)} }

// set takes bytes a second, or 0 for no limit.
func (p pacer) set(bytesPerSecond float64) {
	if bytesPerSecond <= 0 {
		p.limiter.SetLimit(rate.Inf)
		return
	}
	p.limiter.SetBurst(int(bytesPerSecond*paceSlack.Seconds()) + 2*minSegment)
	p.limiter.SetLimit(rate.Limit(bytesPerSecond))
}

// charge returns how long to pause for having sent some bytes.
func (p pacer) charge(now time.Time, bytes int) time.Duration {
	return p.limiter.ReserveN(now, min(bytes, p.limiter.Burst())).DelayFrom(now)
}

// link is the way to one peer. All the pipes on it share one budget, and those
// with a rate limit stay together within the highest of their limits.
type link struct {
	name  string
	users int // guarded by the endpoint's linksMu

	mu       sync.Mutex
	budget   budget
	pace     pacer
	seen     sample
	seenFrom time.Time
	limits   map[*Pipe]float64 // of the pipes that are sending
	limited  pacer
}

func newLink(name string, rtt time.Duration) *link {
	k := &link{
		name: name, budget: newBudget(firstRate, rtt), pace: newPacer(), seenFrom: time.Now(),
		limits: map[*Pipe]float64{}, limited: newPacer(),
	}
	k.pace.set(k.budget.rate())
	return k
}

// longRoundTrip stands for one that is not known. The first sample corrects a guess that is too
// long, but one that is too short is taken for a queue.
const longRoundTrip = time.Second

// measured is zero until a connection has timed a round trip. Before that quic-go gives a guess of 100 ms,
// as it does at the end of a handshake that took over twice as long.
func measured(conn *quic.Conn) quic.ConnectionStats {
	stats := conn.ConnectionStats()
	if stats.MeanDeviation == 0 {
		return quic.ConnectionStats{}
	}
	return stats
}

// useLink knows a peer by its key, since it may have several addresses, unless
// that is our own, which all who share a secret have.
func (e *Endpoint) useLink(conn *quic.Conn, rtt time.Duration) *link {
	name := conn.RemoteAddr().String()
	if key := peerKey(conn.ConnectionState().TLS); !key.Equal(e.key) {
		name = string(key)
	}
	e.linksMu.Lock()
	defer e.linksMu.Unlock()
	if e.links[name] == nil {
		e.links[name] = newLink(name, rtt)
	}
	e.links[name].users++
	return e.links[name]
}

func (e *Endpoint) leaveLink(p *Pipe) {
	p.link.claim(p, false, 0)
	e.linksMu.Lock()
	defer e.linksMu.Unlock()
	p.link.users--
	if p.link.users == 0 {
		delete(e.links, p.link.name)
	}
}

// conditions is a link's state at one moment.
type conditions struct {
	rate      float64 // bytes a second, or 0 on a short link
	settled   bool
	tunnelled bool
	senders   int
	base, rtt time.Duration
}

func (k *link) conditions() conditions {
	k.mu.Lock()
	defer k.mu.Unlock()
	b := &k.budget
	return conditions{b.rate(), b.settled(), b.tunnelled, len(k.limits), b.base, b.rtt}
}

// observe adds what one pipe has seen since it last reported.
func (k *link) observe(now time.Time, s sample) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.seen.offered += s.offered
	k.seen.packets += s.packets
	k.seen.lost += s.lost
	k.seen.rtt = least(k.seen.rtt, s.rtt)
	k.seen.elapsed = now.Sub(k.seenFrom)
	if k.seen.elapsed >= governTick*3/4 && k.seen.rtt > 0 {
		k.budget.update(k.seen)
		k.pace.set(k.budget.rate())
		k.seen = sample{}
		k.seenFrom = now
	}
}

// least takes 0 for no value.
func least[T time.Duration | float64](a, b T) T {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

// claim notes whether a pipe is sending, and its limit or 0.
func (k *link) claim(p *Pipe, sending bool, limit float64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.limits[p] = limit
	if !sending {
		delete(k.limits, p)
	}
	highest := 0.0
	for _, limit := range k.limits {
		highest = max(highest, limit)
	}
	k.limited.set(highest)
}

// charge returns how long a pipe must pause for having sent some bytes.
func (k *link) charge(p *Pipe, now time.Time, bytes int) time.Duration {
	k.mu.Lock()
	defer k.mu.Unlock()
	pause := k.pace.charge(now, bytes)
	if k.limits[p] > 0 {
		pause = max(pause, k.limited.charge(now, bytes))
	}
	return pause
}

// NoteTunnel says that the pipe's packets travel in a TCP stream.
func (p *Pipe) NoteTunnel() {
	p.link.mu.Lock()
	defer p.link.mu.Unlock()
	p.link.budget.tunnelled = true
}
