// Package buffers recycles the large byte slices that messages travel in.
// Allocating each afresh costs more than encrypting it.
package buffers

import "sync"

// Capacities are multiples of step. Slices outside the range are left to the collector.
const (
	step    = 32 << 10
	largest = 1 << 20
)

var pools [largest/step + 1]sync.Pool

// Get returns a slice of the given length, with any content.
func Get(length int) []byte {
	if length < step/2 || length > largest {
		return make([]byte, length)
	}
	class := (length + step - 1) / step
	if kept, ok := pools[class].Get().(*[]byte); ok {
		return (*kept)[:length]
	}
	return make([]byte, length, class*step)
}

// Put takes over a slice to which nothing else refers.
func Put(b []byte) {
	if cap(b) > 0 && cap(b) <= largest && cap(b)%step == 0 {
		pools[cap(b)/step].Put(&b)
	}
}
