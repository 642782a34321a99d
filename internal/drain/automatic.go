package drain

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/objects"
	"volume-mover/internal/problem"
)

// The pauses of a drain that cannot get on grow with its age, up to these.
const (
	longestPlanPause  = 30 * time.Second
	longestRetryPause = 30 * time.Minute
	firstRetryPause   = 10 * time.Second
)

// calledOff reports whether the cordon that a drain has started for is gone.
func (d *draining) calledOff(node *corev1.Node) bool {
	return d.Spec.StartedBy == api.ByEviction && !node.Spec.Unschedulable
}

// planAtIntervals spares the cluster while the drain can only wait, and keeps saying what for.
func (d *draining) planAtIntervals(ctx context.Context) error {
	left := obstacle(d.NodeDrain)
	if left == nil || d.surveyor.stuckAt.IsZero() {
		return d.plan(ctx)
	}
	pause := min(time.Since(d.CreationTimestamp.Time)/20, longestPlanPause)
	if time.Since(d.surveyor.stuckAt) < max(pause, objects.Poll) {
		return left.Wait()
	}
	err := d.plan(ctx)
	if problem.Awaited(err).Reason() == problem.DrainSurveying {
		return left.Wait()
	}
	return err
}

// obstacle is the first thing that keeps a node from being safe, or nil. A pod that
// writes to a kept directory comes last, since it should be evicted only when all else has left.
func obstacle(drain *api.NodeDrain) *problem.Problem {
	for _, g := range drain.Status.Groups {
		if g.State != api.GroupBlocked && g.State != api.GroupFailed {
			continue
		}
		stays := problem.New(g.Reason, problem.Claim(g.Namespace, g.Claims[0]),
			"%s cannot leave: %s", g.Namespace+"/"+strings.Join(g.Claims, " and "), g.Message)
		if g.Stopped && drain.Automatic() {
			return stays.WithRemedy("to have its pods stopped once more, run `kubectl delete nodedrain %s`", drain.Name)
		}
		return stays
	}
	var writer *problem.Problem
	for _, remain := range drain.Status.Remains {
		left := problem.New(remain.Reason, remain.Object, "%s", remain.What).WithRemedy("%s", remain.Advice)
		switch {
		case !remain.Live:
		case remain.Reason != problem.KeptInUse:
			return left
		case writer == nil:
			writer = left
		}
	}
	return writer
}

// cancelMovesToCordoned gives up a target that may be about to go too, while that costs no downtime.
func (d *draining) cancelMovesToCordoned(ctx context.Context) error {
	for _, g := range d.Status.Groups {
		if !d.Automatic() || g.State != api.GroupMoving || g.Stopped {
			continue
		}
		target, err := d.cached.Node(ctx, g.TargetNode)
		if err != nil {
			return err
		}
		move, err := d.cached.Move(ctx, g.Move)
		if err != nil {
			return err
		}
		leaves := target != nil && target.Spec.Unschedulable
		if !leaves || move == nil || !d.moves.owns(move) || move.Spec.Cancel || move.Status.Fence != nil {
			continue
		}
		move.Spec.Cancel = true
		if err := d.live.Update(ctx, move); err != nil {
			return err
		}
	}
	return nil
}

// dropFailures has the groups that are due another try planned afresh, and deletes the record of their last.
func (d *draining) dropFailures(ctx context.Context, moves []api.VolumeMove) error {
	var kept []api.DrainGroup
	for _, g := range d.Status.Groups {
		move := facts.Find(moves, g.Move)
		if !dueAnotherTry(d.NodeDrain, g, move, time.Now()) {
			kept = append(kept, g)
			continue
		}
		if move == nil || !d.moves.owns(move) {
			continue
		}
		if err := d.live.Remove(ctx, move); err != nil {
			return err
		}
	}
	d.Status.Groups = kept
	return nil
}

// dueAnotherTry is never true of a group whose pods were stopped in vain: each try could take them down again.
func dueAnotherTry(drain *api.NodeDrain, g api.DrainGroup, move *api.VolumeMove, now time.Time) bool {
	if !drain.Automatic() || g.State != api.GroupFailed || g.Stopped {
		return false
	}
	if move == nil {
		return true
	}
	pause := min(now.Sub(drain.CreationTimestamp.Time)/4, longestRetryPause)
	rested := now.Sub(move.CreationTimestamp.Time) >= max(pause, firstRetryPause)
	return rested && move.Status.Phase.Ended() && move.AtRest() && !move.KeepsCopies()
}

// copiesKept reports whether a kept directory is on its way off the node.
func copiesKept(remains []api.Remain) bool {
	return slices.ContainsFunc(remains, func(remain api.Remain) bool { return remain.Reason == problem.KeptCopying })
}
