// Package tunnel keeps up the streams over which mover-ctl carries an agent's packets.
package tunnel

import (
	"bufio"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"volume-mover/internal/cli/follow"
)

const (
	// silenceLimit ends a stream whose far end has gone without a word. Agents send something every two seconds.
	silenceLimit = 15 * time.Second
	retryAfter   = 300 * time.Millisecond
	// A port-forward gives 32 KiB at a time. What has queued up goes on in one write, which costs the same.
	writeSize    = 256 << 10
	queuedChunks = 16
)

// ErrNotOpen is the error of a Dialler whose agent has yet to open its bridge. That is nothing to complain of.
var ErrNotOpen = errors.New("the agent has not opened its end")

// Dialler opens a stream to an agent's bridge.
type Dialler func(context.Context) (io.ReadWriteCloser, error)

// Keep hands one stream after another to use, until ctx ends. It reports why none opens, and nil once one has.
func Keep(ctx context.Context, dial Dialler, use func(io.ReadWriteCloser), report func(error)) {
	repeat(ctx, report, func() error {
		stream, err := open(ctx, dial)
		if err != nil {
			return err
		}
		defer stream.close()
		report(nil)
		use(stream)
		return nil
	})
}

// Splice is Keep, for carrying what each of two bridges sends to the other.
func Splice(ctx context.Context, ends [2]Dialler, report func(error)) {
	repeat(ctx, report, func() error {
		first, err := open(ctx, ends[0])
		if err != nil {
			return err
		}
		defer first.close()
		second, err := open(ctx, ends[1])
		if err != nil {
			return err
		}
		report(nil)
		var copies errgroup.Group
		copies.Go(func() error { return pour(first, second) })
		copies.Go(func() error { return pour(second, first) })
		_ = copies.Wait() // a fault that lasts shows when they are opened again
		return nil
	})
}

// pour closes both streams in the end, since a frame that was cut short would spoil the rest.
func pour(to, from *watched) error {
	defer to.close()
	chunks := make(chan []byte, queuedChunks) // the reader writes to it, and closes it
	var reader sync.WaitGroup
	reader.Go(func() { readAll(from, chunks) })
	defer reader.Wait()
	out := bufio.NewWriterSize(to, writeSize)
	var err error
	for chunk := range chunks {
		_, err = out.Write(chunk)
		if err == nil && len(chunks) == 0 {
			err = out.Flush()
		}
		if err != nil {
			from.close()
		}
	}
	return err
}

func readAll(from *watched, chunks chan<- []byte) {
	defer close(chunks)
	defer from.close()
	buffer := make([]byte, writeSize)
	for {
		length, err := from.Read(buffer)
		if err != nil {
			return
		}
		chunks <- slices.Clone(buffer[:length])
	}
}

func repeat(ctx context.Context, report func(error), carry func() error) {
	for {
		if err := carry(); err != nil && ctx.Err() == nil && !errors.Is(err, ErrNotOpen) {
			report(err)
		}
		if !follow.Pause(ctx, retryAfter) {
			return
		}
	}
}

// watched is a stream that closes when its context ends, or when nothing has come for too long.
type watched struct {
	io.ReadWriteCloser
	silence *time.Timer
	release func() bool
}

func open(ctx context.Context, dial Dialler) (*watched, error) {
	stream, err := dial(ctx)
	if err != nil {
		return nil, err
	}
	hangUp := func() { _ = stream.Close() } // QUIC sends again what is lost
	return &watched{stream, time.AfterFunc(silenceLimit, hangUp), context.AfterFunc(ctx, hangUp)}, nil
}

func (w *watched) Read(buffer []byte) (int, error) {
	w.silence.Reset(silenceLimit)
	return w.ReadWriteCloser.Read(buffer)
}

func (w *watched) close() {
	w.silence.Stop()
	w.release()
	_ = w.Close()
}
