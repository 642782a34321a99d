package keptdir

import (
	"bytes"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/problem"
)

func (k *keeping) step(ctx context.Context) error {
	outdated, err := k.outdated(ctx)
	switch status := &k.Status; {
	case err != nil:
		return err
	case outdated:
		k.leaveAgain()
		return nil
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

// outdated reports whether a pod has begun to write to the directory since its last pass.
func (k *keeping) outdated(ctx context.Context) (bool, error) {
	if k.Status.Phase != api.KeptAway || !k.onFirstMachine() {
		return false, nil
	}
	pods, err := facts.PodsOn(ctx, k.cached, k.Spec.Node)
	writes := func(pod corev1.Pod) bool {
		return facts.Writes(&pod, k.Spec.Node, k.Spec.Path) && facts.HasStarted(&pod)
	}
	return slices.ContainsFunc(pods, writes), err
}

// leaveAgain keeps the copy that there is until it has a better.
func (k *keeping) leaveAgain() {
	k.discard(&k.Status.Next)
	k.Status.Phase = api.KeptLeaving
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
	if err := k.awaitWriters(ctx, k.Status.Home); err != nil {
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
	if status.Copy == nil {
		return nil
	}
	err := k.checkCopy(ctx)
	if k.node != nil && problem.Awaited(err).Reason() == problem.KeptCopyLost {
		k.leaveAgain()
		return nil
	}
	if err != nil {
		return err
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

// checkCopy returns a [problem.Wait] unless the copy is on the Node that it was made on, or is seen on its successor.
func (k *keeping) checkCopy(ctx context.Context) error {
	place := k.Status.Copy
	keeper := facts.Find(k.sites.Nodes, place.Node)
	switch {
	case keeper == nil:
		return k.copyLost()
	case place.On(keeper):
		return nil
	}
	if err := k.seeCopy(ctx); err != nil {
		return err
	}
	place.NodeUID = keeper.UID
	return nil
}

func (k *keeping) seeCopy(ctx context.Context) error {
	seen, err := k.look(ctx, *k.Status.Copy, false)
	if err == nil && seen.Pin != k.Status.Copy.Pin {
		return k.copyLost()
	}
	return err
}

func (k *keeping) copyLost() error {
	place := k.Status.Copy
	return problem.New(problem.KeptCopyLost, problem.Node(place.Node),
		"its copy was in %q on %s, which is gone or no longer has it", place.Path, place.Node).
		WithRemedy("bring that back, or %s", k.howToGiveUp()).Wait()
}

func (k *keeping) howToGiveUp() string {
	return "go on without the copy with `kubectl delete keptdirectory " + k.Name + "`, which erases nothing"
}

// discard has a copy of ours erased.
func (k *keeping) discard(place **api.KeptPlace) {
	if *place != nil {
		k.Status.Discarded = append(k.Status.Discarded, **place)
		*place = nil
	}
}
