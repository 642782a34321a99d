package tree

import (
	"bytes"
	"iter"

	"github.com/cespare/xxhash/v2"
)

const (
	// ChunkSize is the distance between the fixed offsets at which files are cut.
	ChunkSize = 128 << 10
	// pageSize is the unit of holes within a chunk, and of direct reads.
	pageSize = ChunkSize / 32
)

var zeros [ChunkSize]byte

// Holes has a bit set for each page of a chunk that is a hole.
type Holes uint32

// AllHoles is a chunk with no data.
const AllHoles = ^Holes(0)

// Run is a stretch of a chunk that is all data or all hole.
type Run struct {
	From, To int
	Hole     bool
}

// Runs divides a chunk of the given length.
func (h Holes) Runs(length int) iter.Seq[Run] {
	isHole := func(offset int) bool { return h>>(offset/pageSize)&1 == 1 }
	return func(yield func(Run) bool) {
		for from := 0; from < length; {
			to := from + pageSize
			for to < length && isHole(to) == isHole(from) {
				to += pageSize
			}
			if !yield(Run{from, min(to, length), isHole(from)}) {
				return
			}
			from = to
		}
	}
}

// Chunk is a piece of a file. Data has zeros where Holes says.
type Chunk struct {
	Index int64
	Holes Holes
	Data  []byte
}

// ChunkCount is the number of chunks in a file of the given size.
func ChunkCount(size int64) int64 {
	return size/ChunkSize + min(size%ChunkSize, 1)
}

// Sum is the checksum of a chunk. Zeros at the end do not count, and a chunk of
// zeros sums to 0, so the sum does not depend on how a filesystem stores them.
func Sum(seed uint64, data []byte) uint64 {
	if data = TrimZeros(data); len(data) == 0 {
		return 0
	}
	var digest xxhash.Digest
	digest.ResetWithSeed(seed)
	_, _ = digest.Write(data) // documented never to fail
	return max(digest.Sum64(), 1)
}

// TrimZeros cuts the zeros off the end of data.
func TrimZeros(data []byte) []byte {
	const step = 256
	for len(data) >= step && isZero(data[len(data)-step:]) {
		data = data[:len(data)-step]
	}
	return bytes.TrimRight(data, "\x00")
}

func isZero(data []byte) bool { return bytes.Equal(data, zeros[:len(data)]) }
