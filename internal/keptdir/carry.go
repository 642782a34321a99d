package keptdir

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/objects"
	"volume-mover/internal/problem"
	"volume-mover/internal/text"
	"volume-mover/transfer"
)

const (
	// refreshEvery is how often a copy is brought up to date while a pod writes, so that the last pass is short.
	refreshEvery = 30 * time.Second
	stalledAfter = time.Minute
)

// chooseNext journals a new directory of ours.
func (k *keeping) chooseNext() error {
	node := chooseKeeper(k.sites, k.Spec.Node, k.Status.Bytes)
	if node == nil {
		return problem.New(problem.NoTargetNode, problem.Kept(k.Name),
			"no other node in use has room for %s in %s", text.Bytes(k.Status.Bytes), api.KeptRoot).
			WithRemedy("add or uncordon one, or make room; `mover-ctl install --on-drain` gives them that root").Wait()
	}
	k.Status.Begun++
	name := fmt.Sprintf("%.200s-%.8s-%d", k.Spec.Node, k.UID, k.Status.Begun)
	k.Status.Next = &api.KeptPlace{Node: node.Name, NodeUID: node.UID, Path: path.Join(api.KeptRoot, name)}
	return nil
}

// chooseKeeper is the node with most room, or nil. One that has a guard comes first, since that protects the copy.
func chooseKeeper(sites *facts.Cluster, home string, bytes int64) (best *corev1.Node) {
	var most int64
	for i := range sites.Nodes {
		node := &sites.Nodes[i]
		site, unready := sites.Site(node.Name)
		if unready != nil || node.Name == home || !inUse(node) {
			continue
		}
		room := roomOf(site.Agent)
		if room <= bytes {
			continue
		}
		alike := best != nil && facts.OptedIn(node) == facts.OptedIn(best)
		if best == nil || alike && room > most || !alike && facts.OptedIn(node) {
			best = node
			most = room
		}
	}
	return best
}

func inUse(node *corev1.Node) bool {
	return facts.NodeReady(node) && !node.Spec.Unschedulable && !facts.GivenUp(node)
}

func roomOf(agent *api.MoverAgent) int64 {
	for _, root := range agent.Status.Roots {
		if root.Path == api.KeptRoot && root.Error == "" {
			return root.FreeBytes - root.Disk.Reserve(api.DefaultKeepFree)
		}
	}
	return 0
}

// carry copies a place to the next, which becomes the copy once a last pass has found the source unchanging.
func (k *keeping) carry(ctx context.Context, from api.KeptPlace) error {
	next := k.Status.Next
	if keeper := facts.Find(k.sites.Nodes, next.Node); !next.On(keeper) || !inUse(keeper) {
		k.discard(&k.Status.Next)
		return nil
	}
	t, err := k.order(ctx, k.between(from, *next))
	if err != nil {
		return err
	}
	next.Pin = cmp.Or(next.Pin, t.Status.Destination.Pin)
	failure := failureOf(t)
	if stalled := stalledSide(t); stalled != nil && stalled.Reason == transfer.ReasonNoSpace {
		k.discard(&k.Status.Next) // another node may have more room
		return underWay(t)
	}
	if t.Verified() == nil && failure == nil {
		return k.whileCopying(t)
	}
	writing := k.awaitWriters(ctx, from)
	switch {
	case problem.IgnoreWait(writing) != nil:
		return writing
	case t.Sealed() && writing != nil: // it is out of date, and cannot be written again
		k.discard(&k.Status.Next)
		return writing
	case t.Sealed():
		k.takeNext(t.Verified())
		return nil
	}
	wait, due := writing, writing == nil || objects.OlderThan(t, refreshEvery)
	if failure != nil {
		wait, due = failure.Wait(), objects.OlderThan(t, againAfter)
	}
	if due {
		if err := k.nextRound(ctx, t, writing == nil); err != nil {
			return err
		}
	}
	if wait != nil {
		return wait
	}
	return underWay(t)
}

// whileCopying goes on naming what has called for another round, until that round has ended.
func (k *keeping) whileCopying(t *api.Transfer) error {
	repeats := k.Status.Reason == problem.KeptInUse && !t.Spec.Final || k.Status.Reason == problem.KeptChanging
	if repeats && t.Spec.Round > 1 && stalledSide(t) == nil {
		return errUnchanged
	}
	return underWay(t)
}

func (k *keeping) takeNext(result *api.PassResult) {
	status := &k.Status
	k.discard(&status.Copy)
	status.Copy = status.Next
	status.Next = nil
	status.Bytes = result.StoredBytes
	status.Empty = result.Files == 0
	status.Phase = api.KeptAway
}

func (k *keeping) nextRound(ctx context.Context, t *api.Transfer, final bool) error {
	t.Spec.Round++
	t.Spec.Final = final
	t.ObjectMeta = objects.Dated(t.ObjectMeta)
	return k.live.Update(ctx, t)
}

// awaitWriters returns a [problem.Wait] while a pod may write to a place.
func (k *keeping) awaitWriters(ctx context.Context, place api.KeptPlace) error {
	pods, err := facts.PodsOn(ctx, k.live, place.Node)
	if err != nil {
		return err
	}
	var cronJobs batchv1.CronJobList
	if err := k.cached.List(ctx, &cronJobs, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	if writer := facts.Writer(pods, cronJobs.Items, place.Node, place.Path); writer != nil {
		return writer.Wait()
	}
	return nil
}

func (k *keeping) between(from, to api.KeptPlace) api.TransferSpec {
	end := func(place api.KeptPlace) api.Endpoint {
		site, _ := k.sites.Site(place.Node) // the transfer waits for an agent that is away
		return api.Endpoint{Node: place.Node, Path: place.Path, Pin: place.Pin, Hosts: site.Hosts}
	}
	return api.TransferSpec{Source: end(from), Destination: end(to), Round: 1, KeepFree: api.DefaultKeepFree}
}

func (k *keeping) purposeOfNext() string { return fmt.Sprint(k.Status.Begun) }

// order returns the Transfer to the next place, and makes it if need be.
func (k *keeping) order(ctx context.Context, spec api.TransferSpec) (*api.Transfer, error) {
	metadata := k.owned(k.purposeOfNext())
	t, err := k.live.Transfer(ctx, metadata.Name)
	if t != nil || err != nil {
		return t, err
	}
	t = &api.Transfer{ObjectMeta: objects.Dated(metadata), Spec: spec}
	return t, k.live.Create(ctx, t)
}

// dropOldTransfers deletes those to places that the stored journal no longer has as the next.
func (k *keeping) dropOldTransfers(ctx context.Context) error {
	var orders api.TransferList
	if err := k.cached.List(ctx, &orders, client.MatchingLabels{ownerLabel: string(k.UID)}); err != nil {
		return err
	}
	for i := range orders.Items {
		t := &orders.Items[i]
		copying := k.Status.Next != nil && t.Name == k.owned(k.purposeOfNext()).Name
		erasing := len(k.Status.Discarded) > 0 && t.Name == k.eraseOrder(k.Status.Discarded[0]).Name
		if copying || erasing {
			continue
		}
		if err := k.live.Delete(ctx, t); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// failureOf says why the round that is ordered has failed, or returns nil.
func failureOf(t *api.Transfer) *problem.Problem {
	if refusals := t.Refusals(); len(refusals) > 0 {
		return &refusals[0]
	}
	for _, side := range []api.Side{api.Source, api.Destination} {
		report := t.Report(side)
		end := t.End(side)
		switch {
		case report.Round != t.Spec.Round || report.State != string(transfer.Failed):
		case report.Reason == transfer.ReasonSourceChanged:
			return problem.New(problem.KeptChanging, problem.Node(t.Spec.Source.Node),
				"%q keeps changing, though no pod writes there", t.Spec.Source.Path).
				WithRemedy("stop the process on %s that does", t.Spec.Source.Node)
		default:
			return problem.New(problem.KeptCopyFailed, problem.Node(end.Node),
				"the copy from %s to %s has failed: %s", t.Spec.Source.Node, t.Spec.Destination.Node, report.Message)
		}
	}
	return nil
}

// stalledSide is the report of an agent that has long been waiting for something other than its turn, or nil.
func stalledSide(t *api.Transfer) *api.SideStatus {
	for _, report := range []*api.SideStatus{&t.Status.Destination, &t.Status.Source} {
		waits := report.State == string(transfer.Waiting) && report.Reason != transfer.ReasonQueued
		if waits && report.Since != nil && time.Since(report.Since.Time) > stalledAfter {
			return report
		}
	}
	return nil
}

func underWay(t *api.Transfer) error {
	from, to := t.Spec.Source.Node, t.Spec.Destination.Node
	if stalled := stalledSide(t); stalled != nil {
		return problem.New(problem.KeptCopyFailed, problem.Transfer(t.Name),
			"the copy from %s to %s waits: %s", from, to, stalled.Message).Wait()
	}
	return problem.New(problem.KeptCopying, problem.Transfer(t.Name), "copying it from %s to %s", from, to).Wait()
}
