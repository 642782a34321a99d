package cli

import (
	"context"
	"time"

	"volume-mover/internal/cli/follow"
)

// relistEvery is how often -w looks again.
const relistEvery = 2 * time.Second

// listing is a command that prints a table.
type listing[T any] struct {
	fetch func(context.Context) ([]T, error)
	// identify names a row, and says what it shows, but for ages.
	identify func(T) (key, state string)
	// print has a heading only the first time.
	print func(rows []T, first bool) error
}

// run prints the rows, and with watch each one again whenever it changes, until ctx ends.
func (l listing[T]) run(ctx context.Context, watch bool) error {
	shown := map[string]string{}
	for first := true; ; first = false {
		rows, err := l.fetch(ctx)
		if !first && ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
		var changed []T
		for _, row := range rows {
			if key, state := l.identify(row); first || shown[key] != state {
				shown[key] = state
				changed = append(changed, row)
			}
		}
		if first || len(changed) > 0 {
			if err := l.print(changed, first); err != nil {
				return err
			}
		}
		if !watch || !follow.Pause(ctx, relistEvery) {
			return nil
		}
	}
}

const watchListHelp = "go on, and print each row again when it changes"
