package pair

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"volume-mover/internal/api"
	"volume-mover/internal/cli/cluster"
	"volume-mover/internal/cli/follow"
	"volume-mover/internal/cli/tunnel"
	"volume-mover/internal/problem"
)

const (
	// glanceLimit is how long to wait for a cluster that need not be there.
	glanceLimit = 5 * time.Second
	// lateAfter is how long the agents have to deliver a letter, before mover-ctl does.
	lateAfter = time.Second
)

// Escort goes along with a pair of two clusters while a command follows it. It carries the letters that the
// agents cannot, and the packets of a relay.
type Escort struct {
	stop    context.CancelFunc
	workers sync.WaitGroup
	trouble atomic.Pointer[string]
}

// Accompany starts one, which does nothing for any other move. Call Stop.
func Accompany(ctx context.Context, c *cluster.Client, move *api.VolumeMove) *Escort {
	e := &Escort{}
	ctx, e.stop = context.WithCancel(ctx)
	if move.CrossesClusters() && !move.PartnerGone() {
		near := Half{c, move.DeepCopy()}
		e.workers.Go(func() { e.run(ctx, near) })
	}
	return e
}

// Stop returns once it has.
func (e *Escort) Stop() {
	e.stop()
	e.workers.Wait()
}

// Trouble says why it carries nothing, if a move depends on it. Otherwise it is "".
func (e *Escort) Trouble(move *api.VolumeMove) string {
	trouble, reason := e.trouble.Load(), move.Status.Reason
	switch {
	case trouble == nil:
		return ""
	case move.Spec.Link.Remote.Relay != "":
		return "the relay is down: " + *trouble
	case reason == problem.AwaitingPartner || reason == problem.InDoubt:
		return "this command cannot carry the word: " + *trouble
	}
	return ""
}

func (e *Escort) note(err error) {
	if err == nil {
		e.trouble.Store(nil)
		return
	}
	e.trouble.Store(new(cluster.Explain(err).Error()))
}

func (e *Escort) run(ctx context.Context, near Half) {
	relayed := near.Move.Spec.Link.Remote.Relay != ""
	far, err := near.Partner(ctx)
	for ; err != nil; far, err = near.Partner(ctx) {
		e.note(err)
		if !follow.Pause(ctx, lateAfter) {
			return
		}
	}
	if relayed {
		ends := [2]tunnel.Dialler{near.dialler(), far.dialler()}
		e.workers.Go(func() { tunnel.Splice(ctx, ends, e.note) })
	}
	for follow.Pause(ctx, lateAfter) {
		// What was said a moment ago has been heard by now, unless the agents are out of touch.
		nearSaid, farSaid := near.Move.Status.Talk.Says, far.Move.Status.Talk.Says
		nearErr := near.tell(ctx, farSaid)
		farErr := far.tell(ctx, nearSaid)
		if !relayed {
			e.note(cmp.Or(nearErr, farErr))
		}
	}
}

var errHeard = problem.New(problem.WrongPhase, problem.Object{}, "there is nothing to tell")

// tell brings the half up to date, and gives it a letter that it lacks.
func (h Half) tell(ctx context.Context, letter api.Letter) error {
	ctx, cancel := context.WithTimeout(ctx, glanceLimit)
	defer cancel()
	err := h.Steer(ctx, h.Move, func(move *api.VolumeMove) *problem.Problem {
		known := max(move.Status.Talk.Heard.Sequence(), move.Spec.Link.Told.Sequence())
		if letter.Sequence() <= known || move.AtRest() {
			*h.Move = *move
			return errHeard
		}
		move.Spec.Link.Told = &letter
		return nil
	})
	if errors.Is(err, errHeard) {
		return nil
	}
	return err
}

// dialler leads to the bridge of a half's agent.
func (h Half) dialler() tunnel.Dialler { return h.Bridge(h.Move.Line(), api.Source) }

// Settle waits a little for a half to be heard, and if it has ended, for its partner to end too. It returns
// the partner, or nil if that cannot be read.
func (h Half) Settle(ctx context.Context, limit time.Duration) (partner *api.VolumeMove) {
	escort := Accompany(ctx, h.Client, h.Move)
	defer escort.Stop()
	for began := time.Now(); !h.Move.PartnerGone(); {
		glance, cancel := context.WithTimeout(ctx, glanceLimit)
		other, err := h.Partner(glance)
		cancel()
		if err != nil {
			return partner
		}
		partner = other.Move
		settled := partner.AtRest() || len(cluster.CleanupObstacles(partner)) > 0
		if !h.Move.Status.Phase.Ended() {
			settled = settled || partner.Status.Talk.Heard.Number >= h.Move.Status.Talk.Says.Number
		}
		if settled || time.Since(began) > limit || !follow.Pause(ctx, cluster.PollEvery) {
			break
		}
	}
	return partner
}
