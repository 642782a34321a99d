package tree

import "volume-mover/transfer/internal/buffers"

// The kernel reads nothing ahead for a direct read, so a device would stand idle while each chunk is dealt with.

const (
	windowSize = 8 * ChunkSize
	// inOrderFrom is how much is read in order before more is taken to follow. A tracked pass skips about.
	inOrderFrom = windowSize
)

// window is a stretch of a device that is being read, or has been.
type window struct {
	offset int64
	buffer []byte
	// err is set before done is closed.
	err  error
	done chan struct{}
}

// readAhead has the windows of a reader that goes in order. It gives each byte out once at most.
type readAhead struct {
	began, expected int64
	current, next   *window
}

// readInOrder is ReadAt, for a chunk of a device. What it returns lasts until the next call.
func (f *File) readInOrder(buffer []byte, offset int64, length int) ([]byte, error) {
	a := &f.ahead
	if offset != a.expected {
		a.drop()
		a.began = offset
	}
	a.expected = offset + ChunkSize
	if offset-a.began < inOrderFrom {
		return f.ReadAt(buffer, offset, length)
	}
	if a.current == nil {
		a.next = f.startWindow(offset)
	}
	if offset == a.next.offset {
		a.current.free()
		a.current = a.next
		a.next = f.startWindow(offset + windowSize)
	}
	<-a.current.done
	if a.current.err != nil { // it may be about another chunk
		return f.ReadAt(buffer, offset, length)
	}
	return a.current.buffer[offset-a.current.offset:][:length], nil
}

func (f *File) startWindow(offset int64) *window {
	w := &window{offset: offset, buffer: buffers.Get(windowSize), done: make(chan struct{})}
	go func() {
		defer close(w.done)
		_, w.err = f.ReadAt(w.buffer, offset, windowSize)
	}()
	return w
}

// free takes nil too.
func (w *window) free() {
	if w != nil {
		<-w.done
		buffers.Put(w.buffer)
	}
}

func (a *readAhead) drop() {
	a.current.free()
	a.next.free()
	a.current = nil
	a.next = nil
}
