package pair

import (
	"context"
	"sync"

	"volume-mover/internal/api"
)

// trials try the paths to all the targets at once, and from both ends, since one that is blocked takes seconds to tell.
type trials struct {
	// outcomes has room for those of both ends. It has no entry for a target that needs no path.
	outcomes map[string]chan outcome
	cancel   context.CancelFunc
	workers  sync.WaitGroup
}

// outcome is what one end has found. One of a relay does not dial, so it has neither got through nor failed.
type outcome struct {
	near, through bool
	failure       string
	err           error
}

// tryPaths leaves the draft aimed at the last of them.
func (d *Draft) tryPaths(ctx context.Context, targets []string) *trials {
	t := &trials{outcomes: map[string]chan outcome{}}
	ctx, t.cancel = context.WithCancel(ctx)
	for _, node := range targets {
		d.aimAt(node)
		sender := d.Sender.Move.Spec
		if sender.DiscardNewWrites || !sender.Partner.OtherCluster && sender.TargetNode == node {
			continue
		}
		outcomes := make(chan outcome, 2)
		t.outcomes[node] = outcomes
		near, far := d.sides()
		partner := near.Move.Spec.Partner.DeepCopy()
		for _, half := range []Half{near, far} {
			isNear := half.Move == near.Move
			half.Move = half.Move.DeepCopy()
			t.workers.Go(func() {
				found := half.reach(ctx)
				found.near = isNear
				if !isNear {
					found.err = abroad(partner, found.err)
				}
				outcomes <- found
			})
		}
	}
	return t
}

// await returns why no path leads to a target, or "". A direct one needs either end, and a relay both.
func (t *trials) await(node string) (failure string, err error) {
	outcomes, needed := t.outcomes[node]
	for i := 0; needed && i < cap(outcomes); i++ {
		found := <-outcomes
		switch {
		case found.err != nil:
			return "", found.err
		case found.through:
			return "", nil
		case found.near:
			failure = found.failure
		}
	}
	return failure, nil
}

func (t *trials) stop() {
	t.cancel()
	t.workers.Wait()
}

// reach has a half's agent ping the other, or opens a port-forward to it.
func (h Half) reach(ctx context.Context) outcome {
	link := h.Move.Spec.Link
	if link.Remote.Relay != "" {
		return outcome{err: h.CheckForwarding(ctx, link.Node)}
	}
	question := api.PeerQuestion{Node: h.Move.Spec.Partner.Node, Remote: &link.Remote}
	ping := h.Ping(ctx, []api.SurveySpec{{Node: link.Node, Peers: []api.PeerQuestion{question}}})[0]
	if ping.Err != nil {
		return outcome{err: ping.Err}
	}
	failure := ping.Answers[0].Error
	return outcome{through: failure == "", failure: failure}
}
