package cluster

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"volume-mover/internal/api"
	"volume-mover/internal/cli/follow"
	"volume-mover/internal/drain"
	"volume-mover/internal/objects"
	"volume-mover/internal/preflight"
	"volume-mover/internal/problem"
	"volume-mover/internal/rehearsal"
)

const (
	// A dry run waits kubeletLimit for a kubelet to take up the pod that pulls the images, and pullLimit in all.
	kubeletLimit = 5 * time.Second
	pullLimit    = 20 * time.Second
	// parallelRehearsals is for the groups of a drain.
	parallelRehearsals = 16
)

type rehearser func(context.Context, *api.VolumeMove, preflight.Plan) (*rehearsal.Rehearsal, error)

func (c *Client) rehearse(
	ctx context.Context, move *api.VolumeMove, plan preflight.Plan,
) (*rehearsal.Rehearsal, error) {
	r := &rehearsal.Rehearsal{API: objects.Client{Client: c.live}, Core: c.Core.CoreV1(), Move: move, Plan: plan}
	if err := r.AskAPIServer(ctx); err != nil {
		return nil, err
	}
	for _, delay := range r.Delays {
		r.Warn("%s", delay)
	}
	return r, r.AskForDependencies(ctx)
}

func (c *Client) rehearseWithImages(
	ctx context.Context, move *api.VolumeMove, plan preflight.Plan,
) (*rehearsal.Rehearsal, error) {
	r, err := c.rehearse(ctx, move, plan)
	if err != nil || plan.Target.Agent == nil {
		return r, err
	}
	name := "images-" + rand.String(10)
	err = awaitImages(ctx, r, name)
	forgetting := rehearsal.ForgetImages(context.WithoutCancel(ctx), r.API, name)
	return r, errors.Join(err, forgetting)
}

func awaitImages(ctx context.Context, r *rehearsal.Rehearsal, name string) error {
	for began := time.Now(); ; {
		if err := r.PullImages(ctx, metav1.ObjectMeta{Name: name}); !problem.IsWait(err) {
			return err
		}
		pod, err := r.API.OwnPod(ctx, name)
		if err != nil {
			return err
		}
		limit := kubeletLimit
		if pod != nil && pod.Status.StartTime != nil {
			limit = pullLimit
		}
		if time.Since(began) > limit {
			r.Warn("%s does not have the workload's images yet; a move waits for them", r.Plan.Target.Node)
			return nil
		}
		if !follow.Pause(ctx, PollEvery) {
			return ctx.Err()
		}
	}
}

// rehearseGroups blocks those of a plan whose moves would be refused.
func (c *Client) rehearseGroups(ctx context.Context, moves []drain.PlannedMove) error {
	workers, ctx := errgroup.WithContext(ctx)
	workers.SetLimit(parallelRehearsals)
	for _, planned := range moves {
		workers.Go(func() error {
			r, err := c.rehearseWithImages(ctx, planned.Move, planned.Plan)
			if err == nil && len(r.Problems) > 0 {
				planned.Group.State = api.GroupBlocked
				planned.Group.TargetNode = ""
				planned.Group.Reason = r.Problems.Reason()
				planned.Group.Message = r.Problems.Error()
			}
			return err
		})
	}
	return workers.Wait()
}
