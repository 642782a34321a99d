package keptdir

import (
	"bytes"
	"context"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/gate"
	"volume-mover/internal/objects"
	"volume-mover/internal/problem"
	"volume-mover/transfer"
)

func (k *keeping) step(ctx context.Context) error {
	switch status := &k.Status; {
	case status.Phase == "":
		k.begin()
		return nil
	case status.Phase == api.KeptRestoring:
		return k.restore(ctx)
	case k.onFirstMachine() && !k.node.Spec.Unschedulable:
		return k.stay(ctx)
	case status.Phase == api.KeptLeaving:
		return k.leave(ctx)
	}
	return k.keep(ctx)
}

func (k *keeping) begin() {
	if k.node == nil {
		k.Status.Phase = api.KeptHome
		return
	}
	k.Status.Phase = api.KeptLeaving
	k.Status.Home = api.KeptPlace{Node: k.node.Name, NodeUID: k.node.UID, Path: k.Spec.Path}
}

// onFirstMachine reports whether the Node is still that of the disk which the directory leaves.
// A machine that is installed afresh can take the same Node up again, but its agent has a new key.
func (k *keeping) onFirstMachine() bool {
	agent := facts.Find(k.sites.Agents, k.Spec.Node)
	sameDisk := agent == nil || k.Status.AgentKey == nil || bytes.Equal(agent.Status.PublicKey, k.Status.AgentKey)
	return k.Status.Home.On(k.node) && sameDisk
}

func (k *keeping) leave(ctx context.Context) error {
	if !k.onFirstMachine() {
		k.keepWhatThereIs()
		return nil
	}
	if k.Status.Next != nil {
		return k.carry(ctx, k.Status.Home)
	}
	site, unready := k.sites.Site(k.Spec.Node)
	if unready != nil {
		return unready.Wait()
	}
	if never := facts.Unkeepable(site.Agent, k.Spec.Path); never != nil {
		return never.Wait()
	}
	seen, err := k.look(ctx, k.Status.Home, true)
	if err != nil {
		return err
	}
	k.Status.AgentKey = site.Agent.Status.PublicKey
	if k.Status.Copy != nil && !k.intact(seen) {
		k.Status.Phase = api.KeptRestoring
		return nil
	}
	if seen.Pin == "" {
		return k.keepNothing(ctx)
	}
	k.Status.Home.Pin = seen.Pin
	k.Status.Bytes = seen.Bytes
	return k.chooseNext()
}

// keepNothing is for a directory that does not exist, once no pod could still make it.
func (k *keeping) keepNothing(ctx context.Context) error {
	if err := k.awaitWriters(ctx, k.live, k.Status.Home); err != nil {
		return err
	}
	k.Status.Phase = api.KeptAway
	return nil
}

// keepWhatThereIs is for a machine that has gone before the last pass.
func (k *keeping) keepWhatThereIs() {
	status := &k.Status
	if status.Copy == nil && status.Next != nil && status.Next.Pin != "" {
		status.Copy = status.Next
		status.Next = nil
	}
	k.discard(&status.Next)
	status.Incomplete = status.Copy != nil
	status.Phase = api.KeptAway
	if status.Copy == nil {
		status.Phase = api.KeptHome
	}
}

// stay is for a node that is put back into use. Its copy is given up only if it still has the directory.
func (k *keeping) stay(ctx context.Context) error {
	k.discard(&k.Status.Next)
	if k.Status.Copy != nil {
		seen, err := k.look(ctx, k.Status.Home, false)
		if err != nil {
			return err
		}
		if !k.intact(seen) {
			k.Status.Phase = api.KeptRestoring
			return nil
		}
	}
	k.discard(&k.Status.Copy)
	k.Status.Phase = api.KeptHome
	return nil
}

// intact reports whether an agent sees the directory that was copied, and that it has not been emptied.
func (k *keeping) intact(seen *api.DirectoryAnswer) bool {
	return seen.Pin == k.Status.Home.Pin && (k.Status.Empty || !seen.Empty)
}

// keep waits for the new machine, and takes the copy off a node that is drained meanwhile.
func (k *keeping) keep(ctx context.Context) error {
	status := &k.Status
	if k.node != nil && !k.onFirstMachine() {
		k.discard(&status.Next)
		status.Phase = api.KeptRestoring
		return nil
	}
	if k.node != nil {
		err := k.awaitWriters(ctx, k.cached, status.Home)
		if problem.IsWait(err) || k.copyLost() != nil {
			k.discard(&status.Next)
			status.Phase = api.KeptLeaving
			return nil
		}
		if err != nil {
			return err
		}
	}
	if status.Copy == nil {
		return nil
	}
	if lost := k.copyLost(); lost != nil {
		return lost.Wait()
	}
	drained, err := beingDrained(ctx, k.cached, facts.Find(k.sites.Nodes, status.Copy.Node))
	switch {
	case err != nil:
		return err
	case !drained:
		k.discard(&status.Next)
		return nil
	case status.Next == nil:
		return k.chooseNext()
	}
	return k.carry(ctx, *status.Copy)
}

// copyLost is the problem if the node that has the copy is gone, or nil.
func (k *keeping) copyLost() *problem.Problem {
	place := k.Status.Copy
	if place == nil || facts.Find(k.sites.Nodes, place.Node) != nil {
		return nil
	}
	return problem.New(problem.KeptCopyLost, problem.Node(place.Node),
		"its copy is in %q on %s, which is gone", place.Path, place.Node).
		WithRemedy("bring that node back, or %s", k.howToGiveUp())
}

func (k *keeping) howToGiveUp() string {
	return "go on without the copy with `kubectl delete keptdirectory " + k.Name + "`, which erases nothing"
}

func (k *keeping) restore(ctx context.Context) error {
	status := &k.Status
	switch {
	case status.Copy == nil:
		status.Phase = api.KeptHome
		return nil
	case k.node == nil || status.Next != nil && !status.Next.On(k.node):
		status.Next = nil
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
	if objects.OlderThan(t, againAfter) { // another round would delete whatever a pod has written there since
		status.Next = nil
	}
	return failure.Wait()
}

// prepareRestore journals the new machine's directory as the next place, once that can be written.
func (k *keeping) prepareRestore(ctx context.Context) error {
	kept := *k.Status.Copy
	if lost := k.copyLost(); lost != nil {
		return lost.Wait()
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
	if seen.Pin != "" && !seen.Empty {
		return problem.New(problem.KeptConflict, problem.Node(home.Node),
			"%q on the new %s is not empty, so the old machine's stays in %q on %s",
			home.Path, home.Node, kept.Path, kept.Node).
			WithRemedy("empty it to have the old one back, or %s", k.howToGiveUp()).Wait()
	}
	if err := k.pass(ctx, gate.ForCopy(&api.Transfer{Spec: k.restoring(home)})); err != nil {
		return err
	}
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

// discard has a copy of ours erased.
func (k *keeping) discard(place **api.KeptPlace) {
	if *place != nil {
		k.Status.Discarded = append(k.Status.Discarded, **place)
		*place = nil
	}
}
