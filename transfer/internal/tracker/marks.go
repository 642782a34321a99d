package tracker

import "math/bits"

const (
	minGranuleShift = 12
	// maxMarkWords is 4 MiB, which covers 128 GiB in granules of 4 KiB. A larger device has larger granules.
	maxMarkWords = 1 << 19
)

// grid divides a device into granules, each of which has one bit. The bits repeat beyond the last word,
// so a device that grows is still covered.
type grid struct {
	shift uint // a granule has 1<<shift bytes
	words int  // a power of two
}

func gridFor(deviceBytes uint64) grid {
	g := grid{shift: minGranuleShift, words: 1}
	for uint64(g.words)*64 <= deviceBytes>>g.shift {
		if g.words < maxMarkWords {
			g.words *= 2
		} else {
			g.shift++
		}
	}
	return g
}

// marks has a bit set for each granule that has been written.
type marks struct {
	grid
	bits []uint64
}

func newMarks(g grid) marks { return marks{g, make([]uint64, g.words)} }

// add sets the bits that another has, on the same grid.
func (m marks) add(other marks) {
	for i, word := range other.bits {
		if word != 0 { // memory that is never written takes no room
			m.bits[i] |= word
		}
	}
}

// locate returns the word and the bit that stand for an address.
func (g grid) locate(address uint64) (word int, bit uint64) {
	granule := address >> g.shift
	return int(granule / 64 % uint64(g.words)), granule % 64
}

// next returns the first address in [from, to) that is marked, or else unmarked. It returns to if there is none.
func (m marks) next(from, to uint64, marked bool) uint64 {
	for from < to {
		index, bit := m.locate(from)
		word := m.bits[index]
		if !marked {
			word = ^word
		}
		skip := min(uint64(bits.TrailingZeros64(word>>bit)), 64-bit)
		if skip == 0 {
			return from
		}
		from = (from>>m.shift + skip) << m.shift
	}
	return to
}
