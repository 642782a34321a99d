package tree

import (
	"context"
	"errors"
	"io"

	"golang.org/x/sys/unix"
)

// A device has no holes and no end of its own. So where its file gets a hole, or grows, zeros take the place of
// whatever was there.

var (
	// ErrPastEnd means that data was to be written where a device has none.
	ErrPastEnd = errors.New("the source has data past the end of the device")

	errKeepsBytes = errors.New("it does not read as zeros after they were written")
)

// zeroingStep is how much is read at a time, to see whether it is zeros.
const zeroingStep = 8 * ChunkSize

// readDevice fails where one has shrunk or gone. Zeros would be taken for its data.
func (f *File) readDevice(into []byte, offset int64) (int, error) {
	if offset >= f.dir.device.Bytes {
		return 0, nil
	}
	n, err := unix.Pread(f.fd, into, offset)
	if err == nil && n < len(into) && offset+int64(n) < f.dir.device.Bytes && (n == 0 || n%pageSize != 0) {
		return 0, io.ErrUnexpectedEOF
	}
	return n, err
}

// writeDevice is WriteChunk.
func (f *File) writeDevice(chunk Chunk, size int64) (int64, error) {
	start := chunk.Index * ChunkSize
	end := start + int64(len(chunk.Data))
	if chunk.Holes == AllPages && chunk.Kept == 0 {
		if err := f.zero(min(start, size), end); err != nil {
			return size, err
		}
		f.dir.SetLength(max(size, end))
		return max(size, end), nil
	}
	if err := f.zero(size, start); err != nil {
		return size, err
	}
	chunk.Holes = 0
	for run := range chunk.Runs {
		if err := f.writeWithin(chunk.Data[run.From:run.To], start+int64(run.From)); err != nil {
			return size, err
		}
	}
	f.writeBehind(start, end)
	f.dir.SetLength(max(size, end))
	return max(size, end), nil
}

// writeWithin leaves out zeros that would lie past the end of the device.
func (f *File) writeWithin(data []byte, offset int64) error {
	room := min(int64(len(data)), max(0, f.dir.device.Bytes-offset))
	if !isZero(data[room:]) {
		return f.fail("write", ErrPastEnd)
	}
	return f.writeAt(data[:room], offset)
}

// resizeDevice is Truncate.
func (f *File) resizeDevice(size int64) error {
	if err := f.zero(f.dir.raw.length.Load(), size); err != nil {
		return err
	}
	f.dir.SetLength(size)
	return nil
}

// zero has a stretch of a device read as zeros. It writes only where that is not so, which keeps a thin one thin.
func (f *File) zero(from, to int64) error {
	to = min(to, f.dir.device.Bytes)
	for from < to {
		end := min(from/zeroingStep*zeroingStep+zeroingStep, to)
		if err := f.zeroStep(from, end); err != nil {
			return err
		}
		from = end
	}
	return nil
}

func (f *File) zeroStep(from, to int64) error {
	if done, err := f.readsAsZeros(from, to); done || err != nil {
		return err
	}
	f.punch(from, int(to-from)) // the kernel does this only if the device promises zeros
	if done, err := f.readsAsZeros(from, to); done || err != nil {
		return err
	}
	for offset := from; offset < to; offset += ChunkSize {
		if err := f.writeAt(zeros[:min(ChunkSize, to-offset)], offset); err != nil {
			return err
		}
	}
	if done, err := f.readsAsZeros(from, to); done || err != nil {
		return err
	}
	return f.fail("zero", errKeepsBytes)
}

// readsAsZeros asks the device itself. A direct read first writes out what the cache has of the stretch.
func (f *File) readsAsZeros(from, to int64) (bool, error) {
	d := f.dir.device
	if d.scratch == nil {
		d.scratch = NewBuffer(zeroingStep / ChunkSize)
	}
	start := from / pageSize * pageSize
	direct := File{fd: d.reading, dir: f.dir, name: f.name, direct: true}
	data, err := direct.ReadAt(d.scratch, start, int(to-start))
	if err != nil {
		return false, err
	}
	return len(TrimZeros(data[from-start:])) == 0, nil
}

// Wipe has all of a device that is open for writing read as zeros. Its start comes
// last, so that one whose wipe was cut off is not taken for blank.
func (d *Dir) Wipe(ctx context.Context) error {
	file, err := d.openRawFile(unix.O_RDWR)
	if err != nil {
		return err
	}
	defer file.Close()
	defer file.DropCache()
	for from := int64(zeroingStep); from < d.device.Bytes; from += zeroingStep {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := file.zero(from, from+zeroingStep); err != nil {
			return err
		}
	}
	if err := file.Sync(); err != nil {
		return err
	}
	if err := file.zero(0, zeroingStep); err != nil {
		return err
	}
	return file.Sync()
}
