package lanes

import (
	"slices"
	"time"
)

const (
	maxLanes = 256
	// On a short link the CPU is the limit, and a few lanes spread the work best.
	shortLink      = 3 * time.Millisecond
	shortLinkLanes = 4
	// A long link starts with this many, since each doubling takes round trips.
	longLinkLanes = 16
	// quic-go refuses connections past an accept queue of 32.
	maxDialling = 32
	governTick  = 50 * time.Millisecond
)

// signals is what the governor knows of the link.
type signals struct {
	minRTT     time.Duration
	rtt        time.Duration // the median over the lanes that carry data
	open       int
	backlogged bool // data mostly had to wait for a lane
}

// laneCount adds lanes while the round trip stays near its minimum, and sheds
// them when a queue builds: the link also carries the cluster's own traffic.
func laneCount(active int, s signals) int {
	queue := s.rtt - s.minRTT
	switch {
	case s.minRTT < shortLink && s.backlogged:
		return shortLinkLanes
	case s.minRTT < shortLink:
		return active
	case queue > max(s.minRTT/5, 10*time.Millisecond):
		return max(1, active*7/8)
	case !s.backlogged || s.open < active || queue > max(s.minRTT/16, 3*time.Millisecond):
		return active
	case s.open == 1:
		return longLinkLanes
	case s.open > active: // lanes were shed, so the limit is near
		return min(active+1+active/8, maxLanes)
	default:
		return min(active*2, maxLanes)
	}
}

// govern runs until the pipe ends.
func (p *Pipe) govern() {
	ticker := time.NewTicker(governTick)
	defer ticker.Stop()
	var ticks, backlogged int
	for {
		select {
		case <-p.ctx.Done():
			return
		case <-ticker.C:
		}
		p.mu.Lock()
		ticks++
		if p.out.unsent > 0 {
			backlogged++
		}
		if len(p.out.inFlight) > 0 {
			s := p.measure()
			p.patience = max(2*s.rtt, 200*time.Millisecond)
			if time.Duration(ticks)*governTick > s.rtt {
				s.backlogged = 2*backlogged > ticks
				p.setActive(laneCount(p.active, s))
				ticks, backlogged = 0, 0
			}
			p.wakeIdleLane()
		} else {
			ticks, backlogged = 0, 0
		}
		p.dialMissing()
		p.mu.Unlock()
	}
}

func (p *Pipe) measure() signals {
	s := signals{open: len(p.lanes), minRTT: time.Hour}
	var recent []time.Duration
	for _, l := range p.lanes {
		stats := l.conn.ConnectionStats()
		s.minRTT = min(s.minRTT, stats.MinRTT)
		if len(l.carrying) > 0 {
			recent = append(recent, stats.LatestRTT)
		}
	}
	if s.rtt = s.minRTT; len(recent) > 0 {
		slices.Sort(recent)
		s.rtt = recent[len(recent)/2]
	}
	return s
}

func (p *Pipe) setActive(count int) {
	if count != p.active {
		p.active = count
		p.announce()
	}
}

func (p *Pipe) dialMissing() {
	for p.dialled && p.dialling < maxDialling && len(p.lanes)+p.dialling < max(p.active, p.peerWant) {
		p.dialling++
		p.workers.Go(p.dialLane)
	}
}
