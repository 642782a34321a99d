package lanes

import "time"

const (
	maxLanes = 256
	// On a short link the CPU is the limit, and a few lanes spread the work best.
	shortLinkLanes = 4
	// A tunnel loses nothing, so its lanes' windows grow, and more lanes would only make for smaller writes.
	tunnelLanes = 8
	// quic-go refuses connections past an accept queue of 32, so they are dialled in waves.
	dialWave   = 16
	governTick = 25 * time.Millisecond
	// headroom is how far the lanes' congestion windows should exceed what is to be in flight.
	headroom = 1.6
	// firstWindow is a little less than a new lane sends in its first round
	// trip. More lanes would not hasten so little.
	firstWindow = 32 << 10

	// packetHeaders is what IPv4 and UDP add to a QUIC packet, and ipv6Extra what IPv6 adds to that.
	packetHeaders = 28
	ipv6Extra     = 20
	// usualOverhead is the bytes on the wire for each byte of a message, until that has been measured.
	usualOverhead = 1.05
	overheadSpan  = 4 << 20
)

// demand is what decides the number of lanes.
type demand struct {
	conditions     // with the pipe's part of the rate
	open       int // lanes
	windows    int // their congestion windows, added up
	waiting    int // bytes that no lane has taken yet
}

// laneCount is for a pipe with data waiting. The budget sets the rate; the
// lanes only have to be enough that QUIC's own control allows it.
func laneCount(wanted int, d demand) int {
	switch {
	case d.tunnelled:
		return max(wanted, tunnelLanes, headStart(d.base))
	case d.base < shortLink:
		return max(wanted, shortLinkLanes)
	case d.waiting <= firstWindow || d.open < wanted || float64(d.windows) >= headroom*d.rate*d.rtt.Seconds():
		return wanted
	}
	return min(max(2*wanted, headStart(d.base)), maxLanes)
}

// headStart is the number of lanes whose first congestion windows carry the first rate, twice over.
func headStart(rtt time.Duration) int { return min(1+int(rtt/(3500*time.Microsecond)), 64) }

// Widen opens lanes ahead of a large transfer, while its first messages go back and forth.
func (p *Pipe) Widen() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.setWanted(headStart(p.link.conditions().base))
}

func (p *Pipe) setWanted(count int) {
	if count > p.wanted {
		p.wanted = count
		p.announce()
		p.rouse()
	}
}

// rouse wakes the governor, if it has found nothing to do.
func (p *Pipe) rouse() {
	select {
	case p.roused <- struct{}{}:
	default:
	}
}

// govern runs until the pipe ends.
func (p *Pipe) govern() {
	for {
		select {
		case <-p.ctx.Done():
			return
		case <-p.roused:
		}
		p.forgetIdleTraffic()
		for p.tick() {
			select {
			case <-p.ctx.Done():
				return
			case <-time.After(governTick):
			}
		}
	}
}

// forgetIdleTraffic keeps keep-alives from being counted as the overhead of what comes next.
func (p *Pipe) forgetIdleTraffic() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, l := range p.lanes {
		l.refresh()
	}
}

// tick reports whether there is more to do.
func (p *Pipe) tick() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	d := demand{open: len(p.lanes), waiting: p.out.unsent}
	var wire int64
	for _, l := range p.lanes {
		before := l.refresh()
		packets := int64(l.stats.PacketsSent - before.PacketsSent)
		wire += int64(l.stats.BytesSent-before.BytesSent) + packets*p.packetHeaders
		p.seen.packets += packets
		p.seen.lost += int64(l.stats.PacketsLost - before.PacketsLost)
		d.windows += l.window
	}
	p.overhead.add(p.seen.offered, wire)
	p.link.observe(time.Now(), p.seen)
	p.seen = sample{}

	sending := p.out.unsent > 0 || len(p.out.inFlight) > 0
	p.applyLimit(sending)
	d.conditions = p.link.conditions()
	p.linkRate = d.rate
	p.patience = max(3*d.rtt, 200*time.Millisecond)
	d.rate = least(p.limit, d.rate/float64(max(d.senders, 1)))
	if d.waiting > 0 {
		p.setWanted(laneCount(p.wanted, d))
	}
	p.canDispatch.Signal() // a segment may have become overdue
	return p.dialMissing() || sending
}

// dialMissing reports whether any lanes are missing.
func (p *Pipe) dialMissing() bool {
	missing := max(p.wanted, p.peerWant) - len(p.lanes)
	if !p.dialled {
		return false
	}
	for range min(missing-p.dialling, dialWave) {
		p.dialling++
		p.workers.Go(p.dialLane)
	}
	return missing > 0
}

// overhead is a running measure of what headers and retransmissions add.
type overhead struct{ payload, wire float64 }

func (o *overhead) add(payload int, wire int64) {
	keep := overheadSpan / (overheadSpan + float64(payload))
	o.payload = keep*o.payload + float64(payload)
	o.wire = keep*o.wire + float64(wire)
}

func (o overhead) factor() float64 {
	const prior = 1 << 20
	return min(max((o.wire+prior*usualOverhead)/(o.payload+prior), 1), 1.5)
}
