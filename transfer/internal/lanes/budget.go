package lanes

import (
	"math"
	"slices"
	"time"
)

const (
	// Below this round trip the CPU is the limit, and QUIC's own control is enough.
	shortLink = 3 * time.Millisecond

	firstRate = 6 << 20 // bytes a second
	leastRate = 16 << 10

	// While no queue builds, the rate grows by a share in each round trip, and
	// that share itself grows. What is sent in the round trip before the queue
	// shows is too much, so the share is bounded.
	mostBoost   = 0.4
	usualBoost  = 0.01
	leastBoost  = 0.002
	boostGrowth = 1.5

	// The gains of a proportional-integral control of the queue. It sees each
	// effect a round trip late, and oscillates if they are much higher.
	proportionalGain = 0.5
	integralGain     = 0.1

	// lossPackets is the least that a loss rate is taken over, and lossMemory
	// the number of such rates that say what is usual for the link.
	lossPackets = 300
	lossMemory  = 12

	// tunnelQueue is the target in a tunnel. Its processes delay packets by tens of milliseconds when they are
	// busy, and its own TCP gives way to other flows.
	tunnelQueue = 150 * time.Millisecond

	// startOverAfter is how long a queue may stand before it is taken for a longer route.
	startOverAfter = 20 * time.Second
)

// sample is what was seen of a link in one tick, or in as many as it took to measure a round trip.
type sample struct {
	elapsed       time.Duration
	rtt           time.Duration // the least; 0 if nothing was acknowledged
	offered       int           // bytes handed to the lanes
	packets, lost int64
}

// budget finds the rate that fills a long link and keeps its queue short.
//
// It steers by delay, so that random loss does not slow it, and so that it gives
// way to TCP, which steers by loss. Loss counts only when it rises above what is
// usual, as on a link whose queue is too short to show as delay.
type budget struct {
	steady    float64       // bytes a second, before the proportional term
	peak      float64       // the highest rate known to fit
	boost     float64       // see mostBoost
	base, rtt time.Duration // the round trip of the empty link, and the latest
	queuedFor time.Duration
	tunnelled bool

	losing sample // the ticks of the next loss rate, added up; its time starts below 0 after a cut
	losses []float64
}

func newBudget(rate float64, rtt time.Duration) budget {
	return budget{steady: rate, boost: mostBoost, base: rtt, rtt: rtt}
}

func (b *budget) isShort() bool { return b.base < shortLink }

// target is the queue to aim for: enough to keep the link busy through jitter.
func (b *budget) target() time.Duration {
	if b.tunnelled {
		return tunnelQueue
	}
	return min(max(b.base/10, 5*time.Millisecond), 20*time.Millisecond)
}

// lag is how long a change of rate takes to show.
func (b *budget) lag() time.Duration { return b.rtt + governTick }

// rate is in bytes a second, or 0 for no limit.
func (b *budget) rate() float64 {
	if b.isShort() {
		return 0
	}
	return b.steady / (1 + proportionalGain*float64(b.rtt-b.base)/float64(b.lag()))
}

// settled reports whether the rate is what the link can carry, and not a step on the way there.
func (b *budget) settled() bool { return b.boost < mostBoost }

func (b *budget) update(s sample) {
	b.heedLoss(s)
	if s.rtt > 0 {
		b.heedDelay(s)
	}
	b.steady = max(b.steady, leastRate)
}

func (b *budget) heedDelay(s sample) {
	// A rate that is not used says nothing of the link, and must not grow.
	used := !b.isShort() && float64(s.offered) > 0.7*b.rate()*s.elapsed.Seconds()
	b.rtt = s.rtt
	b.base = min(b.base, s.rtt)
	queue := b.rtt - b.base
	target := b.target()
	trips := min(1, float64(s.elapsed)/float64(b.lag()))

	b.queuedFor += min(s.elapsed, time.Second)
	if queue < 3*target {
		b.queuedFor = 0
	}
	switch {
	case b.isShort():
	case b.queuedFor > startOverAfter:
		tunnelled := b.tunnelled
		*b = newBudget(min(b.rate()/2, firstRate), s.rtt)
		b.tunnelled = tunnelled
	case queue < target/2 && used:
		b.steady *= math.Pow(1+b.boost, trips)
		b.boost = min(b.boost*math.Pow(boostGrowth, trips), mostBoost)
	case queue < target/2:
	case b.boost > usualBoost && used: // the link was full a round trip and a half ago
		b.cut(math.Pow(1+b.boost, -1.5), usualBoost)
	default:
		if b.peak == 0 || used && queue < 2*target {
			b.peak = max(b.peak, b.steady)
		}
		// This settles where our own bytes in the queue take the target time, so
		// beside a flow that fills the queue we keep a part of the link.
		shortfall := max(b.peak, b.steady)*target.Seconds() - b.steady*queue.Seconds()
		step := integralGain * trips * shortfall / b.lag().Seconds()
		if used || step < 0 {
			b.steady += step
		}
	}
}

func (b *budget) heedLoss(s sample) {
	b.losing.elapsed += s.elapsed
	if b.losing.elapsed <= 0 || b.isShort() {
		return
	}
	b.losing.packets += s.packets
	b.losing.lost += s.lost
	if b.losing.elapsed < b.lag() || b.losing.packets < lossPackets {
		return
	}
	loss := min(max(float64(b.losing.lost)/float64(b.losing.packets), 0), 0.5)
	usual := 0.0
	if len(b.losses) >= lossMemory/4 {
		usual = slices.Min(b.losses)
	}
	b.losses = append(b.losses[max(0, len(b.losses)+1-lossMemory):], loss)
	b.losing = sample{}
	if loss > 2*usual+0.02 {
		b.cut(0.95*(1-loss+usual), leastBoost)
		b.peak = b.steady
	}
}

// cut lowers the rate, and ignores the losses that the old one has yet to show.
func (b *budget) cut(factor, boost float64) {
	b.steady *= factor
	b.boost = boost
	b.losing = sample{elapsed: -3 * b.lag()}
}
