package cli

import (
	"cmp"
	"context"
	"os"
	"sync"
	"time"

	"volume-mover/internal/progress"
	"volume-mover/transfer"
)

const (
	// statusEvery is how often progress is fetched. The end of a round is reported at once.
	statusEvery = 250 * time.Millisecond
	// farewellLimit is how long to wait for the source to learn of a result.
	farewellLimit = 5 * time.Second
)

// sighting is what one end answered.
type sighting struct {
	end    *end
	status transfer.Status
	err    error
}

// watch reports on an end until ctx ends. It gives the order again to an agent that has lost it.
func (e *end) watch(ctx context.Context, sightings chan<- sighting) {
	for {
		asked := time.Now()
		status, err := e.agent.Await(ctx, e.order.ID, statusEvery)
		if err == nil && status.Round < e.order.Round {
			status, err = transfer.Status{}, e.agent.Submit(ctx, e.order)
		}
		select {
		case sightings <- sighting{e, status, err}:
		case <-ctx.Done():
		}
		if !pause(ctx, statusEvery-time.Since(asked)) {
			return
		}
	}
}

// follow shows progress until the round ends, through any outage.
func (p *pair) follow(ctx context.Context) (transfer.Status, error) {
	display := progress.New(os.Stderr)
	defer display.Close()
	var watchers sync.WaitGroup
	defer watchers.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	sightings := make(chan sighting)
	for _, e := range p.ends() {
		watchers.Go(func() { e.watch(ctx, sightings) })
	}
	unreachable := map[*end]error{}
	var endedAt time.Time
	for {
		select {
		case <-ctx.Done():
			return transfer.Status{}, ctx.Err()
		case s := <-sightings:
			if unreachable[s.end] = s.err; s.err == nil {
				s.end.status = s.status
			}
		}
		source, destination := p.source.status, p.destination.status
		if source.State.Ended() {
			return source, nil
		}
		if destination.State.Ended() {
			if endedAt = cmp.Or(endedAt, time.Now()); destination.Result == nil || time.Since(endedAt) > farewellLimit {
				return destination, nil
			}
		}
		view := progress.View{Phase: cmp.Or(string(source.State), string(transfer.Connecting)), Done: source.DoneBytes, Total: source.TotalBytes, Note: source.Message}
		if err := cmp.Or(unreachable[p.destination], unreachable[p.source]); err != nil && ctx.Err() == nil {
			view.Phase, view.Note = string(transfer.Waiting), err.Error()
		}
		display.Show(view)
	}
}
