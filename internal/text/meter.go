package text

import "time"

// A checkpoint is committed every 2 s or so, and a rate over less would jump about.
const meterWindow = 5 * time.Second

// Meter tells how fast a count grows, smoothly enough for a person to read. Its zero value is ready.
type Meter struct{ samples []sample }

type sample struct {
	at    time.Time
	count int64
}

// Rate takes a reading, and returns the growth in a second, or 0 if it is too soon
// to tell. A count that has gone down starts afresh.
func (m *Meter) Rate(count int64, now time.Time) float64 {
	if len(m.samples) > 0 && count < m.samples[len(m.samples)-1].count {
		m.samples = nil
	}
	m.samples = append(m.samples, sample{now, count})
	for len(m.samples) > 2 && now.Sub(m.samples[1].at) > meterWindow {
		m.samples = m.samples[1:]
	}
	if span := now.Sub(m.samples[0].at); span > time.Second/2 {
		return float64(count-m.samples[0].count) / span.Seconds()
	}
	return 0
}
