package cli

import (
	"context"
	"errors"

	"volume-mover/internal/api"
	"volume-mover/internal/cli/cluster"
	"volume-mover/internal/cli/report"
	"volume-mover/internal/problem"
)

func (a *app) attachByName(ctx context.Context, o moveOptions) error {
	c, err := a.connect()
	if err != nil {
		return err
	}
	set, err := c.SetNamed(ctx, o.name)
	if err != nil {
		return err
	}
	return a.attachToSet(ctx, c, set, o)
}

func (a *app) attachToSet(ctx context.Context, c *cluster.Client, set *api.MoveSet, o moveOptions) (err error) {
	if !o.steers() && set.UnderWay() {
		remarkAttached(set.Name)
	}
	if signal := o.signal(o.window); signal != (cluster.Signal{}) {
		if set, err = c.SignalSet(ctx, set, signal); err != nil {
			return err
		}
	}
	return a.runSet(ctx, c, set, o)
}

func (a *app) showNothingSelected(wanted *api.MoveSet) error {
	wanted.Status.Phase = api.Succeeded
	return show(a, report.SummariseSet(wanted), report.NothingSelected(wanted))
}

func (a *app) startSet(ctx context.Context, c *cluster.Client, wanted *api.MoveSet, o moveOptions) error {
	selected, _, err := c.Select(ctx, wanted)
	if err != nil {
		return err
	}
	if selected.Empty() {
		return a.showNothingSelected(wanted)
	}
	set, err := c.CreateSet(ctx, wanted)
	if err != nil {
		return err
	}
	return a.runSet(ctx, c, set, o)
}

// runSet follows a set to its end.
func (a *app) runSet(ctx context.Context, c *cluster.Client, set *api.MoveSet, o moveOptions) (err error) {
	command := report.SetCommand(set)
	switch {
	case o.pause:
		return show(a, report.SummariseSet(set), "Paused. To carry on:\n  "+command+" --resume\n")
	case o.detach:
		return show(a, report.SummariseSet(set), "The moves go on in the cluster. To watch them:\n  "+command+"\n")
	}
	set, err = sequenceWatch[*api.MoveSet]{
		next:      c.PollSet(set),
		standing:  func(set *api.MoveSet) *api.Standing { return &set.Status.Standing },
		plan:      report.SetPlan,
		cancelled: func(set *api.MoveSet) bool { return set.Spec.Cancel },
		interrupted: problem.New(problem.Detached, problem.Set(set.Name), "detached, and the moves go on").
			WithRemedy("attach with `%s`, or add --cancel to stop them", command),
	}.follow(ctx, set)
	if err != nil {
		return err
	}
	shown := show(a, report.SummariseSet(set), report.SetOutcome(set))
	if set.Status.Phase == api.Succeeded || set.Status.Phase == api.Cancelled && o.cancel {
		return shown
	}
	return errors.Join(problem.New(set.Status.Reason, problem.Set(set.Name), "%s", set.Status.Message), shown)
}

func (a *app) rehearseSet(ctx context.Context, c *cluster.Client, set *api.MoveSet) error {
	if err := c.PlanSet(ctx, set); err != nil {
		return err
	}
	var left *problem.Problem
	if anyBlocked(set.Status.Groups) {
		left = problem.New(problem.ClaimsLeft, problem.Object{}, "some of the claims could not move")
		set.Status.Reason = left.Reason
	}
	return errors.Join(left.Err(), show(a, report.SummariseSet(set), report.SetPlan(set)+"Nothing has been changed.\n"))
}
