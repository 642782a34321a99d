package keptdir

import (
	"context"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/gate"
	"volume-mover/internal/objects"
	"volume-mover/internal/problem"
	"volume-mover/transfer"
)

func (k *keeping) restore(ctx context.Context) error {
	status := &k.Status
	switch {
	case status.Copy == nil:
		status.Phase = api.KeptHome
		return nil
	case k.node == nil || status.Next != nil && !status.Next.On(k.node):
		status.Next = nil
		status.HalfRestored = ""
		status.Phase = api.KeptAway
		return nil
	case status.Next == nil:
		return k.prepareRestore(ctx)
	}
	t, err := k.order(ctx, k.restoring(*status.Next))
	if err != nil {
		return err
	}
	if t.Verified() != nil {
		status.Home = *status.Next
		status.Home.Pin = t.Status.Destination.Pin
		status.Next = nil
		k.discard(&status.Copy)
		status.Phase = api.KeptHome
		return nil
	}
	failure := failureOf(t)
	if failure == nil {
		return underWay(t)
	}
	if report := t.Status.Destination; report.Pin != "" && report.Reason != transfer.ReasonNotEmpty {
		status.HalfRestored = failure.Detail
	}
	if objects.OlderThan(t, againAfter) { // another round would delete whatever a pod has written there since
		status.Next = nil
	}
	return failure.Wait()
}

// prepareRestore journals the new machine's directory as the next place, once that can be written.
func (k *keeping) prepareRestore(ctx context.Context) error {
	kept := *k.Status.Copy
	if facts.Find(k.sites.Nodes, kept.Node) == nil {
		return k.copyLost()
	}
	if err := k.seeCopy(ctx); err != nil {
		return err
	}
	if k.Status.Incomplete {
		return problem.New(problem.KeptCopyIncomplete, problem.Kept(k.Name),
			"the machine went before the last pass, so the copy in %q on %s may lack writes", kept.Path, kept.Node).
			WithRemedy("take what you need with `mover-ctl transfer copy`, and %s", k.howToGiveUp()).Wait()
	}
	home := api.KeptPlace{Node: k.node.Name, NodeUID: k.node.UID, Path: k.Spec.Path}
	seen, err := k.look(ctx, home, false)
	if err != nil {
		return err
	}
	occupied := seen.Pin != "" && !seen.Empty
	if occupied && k.Status.HalfRestored != "" {
		return problem.New(problem.KeptCopyFailed, problem.Node(home.Node),
			"%q on %s has only a part of its data, since %s", home.Path, home.Node, k.Status.HalfRestored).
			WithRemedy("mend that, and empty the directory to have it tried again").Wait()
	}
	if occupied {
		return problem.New(problem.KeptConflict, problem.Node(home.Node),
			"%q on the new %s is not empty, so the old machine's stays in %q on %s",
			home.Path, home.Node, kept.Path, kept.Node).
			WithRemedy("empty it to have the old one back, or %s", k.howToGiveUp()).Wait()
	}
	if err := k.pass(ctx, gate.ForCopy(&api.Transfer{Spec: k.restoring(home)})); err != nil {
		return err
	}
	k.Status.HalfRestored = ""
	k.Status.Next = &home
	k.Status.Begun++
	return nil
}

// restoring is a Copy, so that it passes the gate for as long as it runs, and never overwrites.
func (k *keeping) restoring(home api.KeptPlace) api.TransferSpec {
	spec := k.between(*k.Status.Copy, home)
	spec.Mode = string(transfer.Copy)
	return spec
}
