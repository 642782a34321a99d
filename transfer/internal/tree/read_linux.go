package tree

import (
	"errors"
	"math"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// NewBuffer returns room for some chunks, aligned as direct reads require.
func NewBuffer(chunks int) []byte {
	raw := make([]byte, chunks*ChunkSize+pageSize)
	skip := int(-uintptr(unsafe.Pointer(&raw[0])) & (pageSize - 1))
	return raw[skip : skip+chunks*ChunkSize]
}

// extent returns the first stretch of data that ends after offset.
func (f *File) extent(offset int64) (from, to int64, err error) {
	defer f.dir.watch.enter().leave()
	if device := f.dir.device; device != nil {
		if offset >= device.Bytes {
			return math.MaxInt64, math.MaxInt64, nil
		}
		return 0, device.Bytes, nil
	}
	if f.Opened.Size <= pageSize && f.Opened.allocated > 0 || f.mayHideData() {
		return 0, math.MaxInt64, nil
	}
	if offset < f.holeFrom || offset >= f.dataTo {
		from, err = unix.Seek(f.fd, offset, unix.SEEK_DATA)
		if err == nil {
			to, err = unix.Seek(f.fd, from, unix.SEEK_HOLE)
		}
		switch {
		case errors.Is(err, unix.ENXIO):
			from, to = math.MaxInt64, math.MaxInt64
		case errors.Is(err, unix.EINVAL): // the filesystem knows nothing of holes
			from, to = offset, math.MaxInt64
		case err != nil:
			return 0, 0, f.fail("find the data in", err)
		}
		f.holeFrom = offset
		f.dataFrom = from
		f.dataTo = max(to, min(from, math.MaxInt64-1)+1)
	}
	return f.dataFrom, f.dataTo, nil
}

// mayHideData reports whether the filesystem could take data for a hole. ZFS before 2.2.2 can, and so can FUSE,
// with what has not been stored yet. That never takes a minute.
func (f *File) mayHideData() bool {
	return !f.dir.filesystem.mapsSpace() && time.Since(time.Unix(0, f.Opened.Ctime)) < time.Minute
}

// mayHideHoles reports whether the file is sparse, on a filesystem that need not say where.
// A device, or its image, gets no space for any page of zeros.
func (f *File) mayHideHoles() bool {
	return f.dir.raw != nil || !f.dir.filesystem.mapsSpace() && f.Opened.allocated < f.Opened.Size
}

// NextChunk returns the first chunk from index on that holds data, or the
// number of chunks in the file if there is none.
func (f *File) NextChunk(index int64) (int64, error) {
	count := ChunkCount(f.Opened.Size)
	if index >= count || f.loaded != nil && f.loaded.chunk.Holes == AllPages {
		return count, nil
	}
	if f.loaded != nil {
		return index, nil
	}
	from, _, err := f.extent(index * ChunkSize)
	if from >= f.Opened.Size {
		return count, err
	}
	return max(index, from/ChunkSize), err
}

// ReadChunk reads into buffer a chunk of the file, at the size that it had when
// opened. If the file has shrunk since, zeros make up the rest.
func (f *File) ReadChunk(index int64, buffer []byte) (Chunk, error) {
	if f.loaded != nil {
		return f.loaded.chunk, nil
	}
	start := index * ChunkSize
	length := int(min(ChunkSize, f.Opened.Size-start))
	holes, err := f.holes(start, length)
	if err != nil || holes == AllPages {
		return Chunk{Index: index, Holes: holes, Data: zeros[:length]}, err
	}
	read := f.ReadAt
	if f.dir.device != nil && f.direct {
		read = f.readInOrder
	}
	data, err := read(buffer, start, length)
	if f.mayHideHoles() {
		holes = AllPages
	}
	// What is not all zeros is no hole: one may have been filled between the two looks.
	for page := 0; holes != 0 && page*pageSize < len(data); page++ {
		if !isZero(data[page*pageSize : min((page+1)*pageSize, length)]) {
			holes &^= 1 << page
		}
	}
	return Chunk{Index: index, Holes: holes, Data: data}, err
}

func (f *File) holes(start int64, length int) (Pages, error) {
	holes, end := AllPages, start+int64(length)
	for offset := start; offset < end; {
		from, to, err := f.extent(offset)
		if err != nil || from >= end {
			return holes, err
		}
		from = max(from, offset)
		offset = min(to, end)
		for page := (from - start) / pageSize; page*pageSize < offset-start; page++ {
			holes &^= 1 << page
		}
	}
	return holes, nil
}

// ReadAt reads length bytes into a buffer from NewBuffer, with zeros for
// whatever lies past the end of the file.
func (f *File) ReadAt(buffer []byte, offset int64, length int) ([]byte, error) {
	room := (length + pageSize - 1) &^ (pageSize - 1)
	got := 0
	for got < length {
		n, err := retry(func() (int, error) { return f.pread(buffer[got:room], offset+int64(got)) })
		if err != nil {
			return nil, f.fail("read", err)
		}
		got += n
		if n == 0 || f.direct && n%pageSize != 0 {
			break
		}
	}
	clear(buffer[min(got, length):length])
	return buffer[:length], nil
}

func (f *File) pread(into []byte, offset int64) (int, error) {
	defer f.dir.watch.enter().leave()
	if f.dir.device != nil {
		return f.readDevice(into, offset)
	}
	if !f.direct {
		return f.readSparingly(into, offset)
	}
	n, err := unix.Pread(f.fd, into, offset)
	if errors.Is(err, unix.EINVAL) { // the filesystem wants another alignment
		if _, err := unix.FcntlInt(uintptr(f.fd), unix.F_SETFL, 0); err != nil {
			return 0, err
		}
		f.direct = false
		f.DropCache()
		return unix.Pread(f.fd, into, offset)
	}
	return n, err
}
