package move

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/gate"
	"volume-mover/internal/move/destroy"
	"volume-mover/internal/move/scope"
	"volume-mover/internal/oldcopy"
	"volume-mover/internal/problem"
	"volume-mover/internal/text"
)

// doomed is an old copy that a cleanup is about.
type doomed struct {
	oldcopy.Copy
	// source is nil if the node is gone, and unreachable says that the data has gone with it.
	source      *corev1.Node
	unreachable bool
	request     gate.Request
}

func provisionerDeletes(v *api.MovedVolume) bool {
	return v.Deleter == "" || v.Deleter == api.DeleterProvisioner
}

func (m *move) readOldCopy(ctx context.Context, v scope.Volume, cluster *facts.Cluster) (doomed, error) {
	if _, err := v.Transfer(ctx); err != nil { // for the pins
		return doomed{}, err
	}
	before, err := v.Before()
	if err != nil {
		return doomed{}, err
	}
	pv, err := m.API.Volume(ctx, v.OldVolume)
	if err != nil {
		return doomed{}, err
	}
	d := doomed{Copy: oldcopy.Copy{Keeper: m.VolumeMove, Journal: v.MovedVolume, Volume: pv}}
	if !m.Spec.SourceGone {
		d.source = facts.Find(cluster.Nodes, m.Status.SourceNode)
	}
	d.unreachable = d.source == nil && !v.SourceShared
	node := m.Status.SourceNode
	if d.source == nil {
		node = scope.NodeWith(cluster, before, node)
	}
	d.request = gate.Request{Act: gate.Erase, Place: gate.PlaceOf(before, node, v.SourceShared), Pin: v.SourcePin}
	d.request.Survivor, d.request.SurvivorPin = v.Survivor(cluster)
	d.request.AwaitSurvivor = true
	if d.parked() {
		d.request.Own = []problem.Object{problem.Volume(pv.Name)}
	}
	if d.reclaimed() {
		d.request.Act = gate.Reclaim
	}
	return d, nil
}

func (d doomed) settled() bool { return d.State() == api.OldCopyInUse || d.State() == api.OldCopyGone }

func (d doomed) parked() bool { return d.Volume != nil && facts.ParkedBy(d.Volume, d.Keeper) }

// reclaimed reports whether a provisioner is to delete it.
func (d doomed) reclaimed() bool {
	return d.Volume != nil && provisionerDeletes(d.Journal) && !d.unreachable
}

// refusal is all that speaks against deleting it, but for what the gate looks at.
func (d doomed) refusal(cluster *facts.Cluster) *problem.Problem {
	v := d.Journal
	// The owner of a claim that was deleted in a move that failed has been told what the cleanup frees.
	givenUp := d.Keeper.Status.Abort != nil && len(cluster.Claims) == 0 && !d.Keeper.Paired()
	lost := d.Keeper.Spec.SourceGone && d.unreachable
	if last := d.MayBeLast(cluster); last != nil && !givenUp && !lost {
		return last
	}
	switch {
	case d.Volume != nil && !d.parked():
		return problem.New(problem.DataInUse, problem.Volume(v.OldVolume),
			"volume %s uses the old copy, and is not parked any more", v.OldVolume).
			WithRemedy("if a revert has it, wait for that to end, or cancel it")
	case d.source == nil:
		return nil
	case !facts.NodeReady(d.source) && (v.SourcePath != "" || !v.SourceShared):
		return nodeNotReady(d.source.Name)
	case v.SourcePath != "" && v.SourcePin == "":
		return problem.New(problem.DirectoryReplaced, problem.Volume(v.OldVolume),
			"transfer %s, by which the agent knew the old copy, was deleted", v.TempName).
			WithRemedy("delete volume %s and %s on %s by hand", v.OldVolume, v.Source(), d.source.Name)
	}
	return nil
}

func (d doomed) checkAudit() error {
	if d.Keeper.Spec.IgnoreAudit {
		return nil
	}
	err := oldcopy.AwaitAudits(d.Keeper)
	// That could take hours, by when what mover-ctl has seen of another cluster would be stale.
	if (d.Keeper.DeletionTimestamp != nil || d.Keeper.CrossesClusters()) && problem.IsWait(err) {
		return problem.Awaited(err)
	}
	return err
}

// checkSnapshots refuses, since a driver may delete them with their volume, or keep that for as long as they last.
func (m *move) checkSnapshots(ctx context.Context, d doomed) error {
	if m.Spec.BreakSnapshots || !d.reclaimed() {
		return nil
	}
	snapshots, err := facts.SnapshotsOf(ctx, m.live, d.Volume)
	if len(snapshots) == 0 {
		return err
	}
	return problem.New(problem.HasSnapshots, problem.Volume(d.Volume.Name),
		"deleting volume %s can break its snapshots: %s", d.Volume.Name, text.Some(snapshots)).
		WithRemedy("delete those first, or add --break-snapshots")
}

func nodeNotReady(name string) *problem.Problem {
	return problem.New(problem.NodeNotReady, problem.Node(name), "node %s is not Ready", name).
		WithRemedy("bring it back, or delete the Node if it is gone for good")
}

func (m *move) deleteOldCopy(ctx context.Context, v scope.Volume) error {
	cluster, err := m.claimFacts(ctx, v)
	if err != nil {
		return err
	}
	d, err := m.readOldCopy(ctx, v, cluster)
	if err != nil || d.settled() {
		return err
	}
	if refusal := d.refusal(cluster); refusal != nil {
		return refusal
	}
	if v.OldCopy != api.OldCopyErasing {
		return m.markErasing(ctx, d)
	}
	erase := eraseOldDirectory
	if v.Block {
		erase = eraseOldDevice
	}
	if err := erase(ctx, v, d); err != nil {
		return err
	}
	if err := m.Forget(ctx, v.OldVolume); err != nil {
		return err
	}
	d.Become(api.OldCopyGone)
	return nil
}

func eraseOldDirectory(ctx context.Context, v scope.Volume, d doomed) error {
	switch {
	case d.reclaimed():
		return destroy.Volume(ctx, v, d.request, d.Volume)
	case d.source == nil || v.SourcePath == "":
		return nil
	}
	// After a provisioner too: some report success without deleting anything.
	dir := api.Endpoint{Node: d.source.Name, Path: v.SourcePath, Pin: v.SourcePin}
	return destroy.Directory(ctx, v, d.request, api.Source, dir)
}

// markErasing writes to the volume first, since that is where a revert takes the copy: only one of the two can win.
func (m *move) markErasing(ctx context.Context, d doomed) error {
	if pv := d.Volume; pv != nil && pv.Annotations[api.OverwrittenAnnotation] != m.Name {
		metav1.SetMetaDataAnnotation(&pv.ObjectMeta, api.OverwrittenAnnotation, m.Name)
		if err := m.API.Update(ctx, pv); err != nil {
			return err
		}
	}
	d.Become(api.OldCopyErasing)
	return scope.ErrJournalFirst
}
