package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/progress"
)

const (
	// A poll, unlike a watch, needs nothing put right after a lost connection.
	moveEvery = 300 * time.Millisecond
	// controllerPatience is how long a new move may go unseen before that is remarked on.
	controllerPatience = 20 * time.Second
	noController       = "the controller has not taken it up; run `mover-ctl doctor`"
)

func outageNote(ctx context.Context, err error) string {
	if ctx.Err() != nil {
		return ""
	}
	return fmt.Sprintf("%v; the work goes on in the cluster, and so does this command", explain(err))
}

func ended(move *api.VolumeMove) bool { return move.Status.Phase.Ended() }

// follow shows a move until it satisfies done, through any outage of the API server.
func (c *cluster) follow(ctx context.Context, move *api.VolumeMove, done func(*api.VolumeMove) bool) (*api.VolumeMove, error) {
	display := progress.New(os.Stderr)
	defer display.Close()
	for began := time.Now(); !done(move); {
		if !pause(ctx, moveEvery) {
			return nil, fmt.Errorf("detached, and the move goes on; watch it with `mover-ctl transfer status %s --watch`, "+
				"or undo it with `mover-ctl transfer cancel %[1]s`", move.Name)
		}
		latest, err := c.mover.Moves.Get(ctx, move.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) || err == nil && latest.UID != move.UID {
			return nil, fmt.Errorf("move %s was deleted; see where the claim is with `kubectl get pv`", move.Name)
		}
		if err == nil {
			move = latest
		}
		view := viewOf(move)
		switch {
		case err != nil:
			view.Note = outageNote(ctx, err)
		case move.Status.Phase == "" && time.Since(began) > controllerPatience:
			view.Note = noController
		}
		if !done(move) {
			display.Show(view)
		}
	}
	return move, nil
}

func viewOf(move *api.VolumeMove) progress.View {
	view := progress.View{Phase: string(phaseOf(move)), Done: move.Status.Progress.DoneBytes, Total: move.Status.Progress.TotalBytes, Note: move.Status.Message}
	if expected := move.Status.ExpectedDowntime; move.Spec.Paused && move.Status.Step == api.StepCopy {
		view.Phase = "Paused"
	} else if expected != nil && move.Status.Phase == api.Ready {
		view.Remark = "expect " + expected.Duration.String() + " of downtime"
	}
	if ended(move) {
		view = progress.View{Phase: "CleaningUp"}
	}
	return view
}

// watch follows a move, and prints where it stands. Only success is exit status 0.
func (a *app) watch(ctx context.Context, c *cluster, move *api.VolumeMove, done func(*api.VolumeMove) bool) error {
	move, err := c.follow(ctx, move, done)
	if err != nil {
		return err
	}
	if move.Status.Phase != api.Succeeded {
		return errors.Join(fmt.Errorf("move %s: %s", move.Name, move.Status.Message), show(a, summarise(move), ""))
	}
	return show(a, summarise(move), describe(move))
}
