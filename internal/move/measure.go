package move

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/gate"
	"volume-mover/internal/move/destination"
	"volume-mover/internal/move/route"
	"volume-mover/internal/move/scope"
	"volume-mover/internal/preflight"
	"volume-mover/internal/problem"
	"volume-mover/rebind"
)

// measure has the agents look at both ends, now that both are known, and takes the new place through the gate.
func (m *move) measure(ctx context.Context) error {
	if err := m.checkGround(ctx); err != nil {
		return err
	}
	plan, err := m.planWithPlaces(ctx)
	if err != nil {
		return err
	}
	ofSource, ofTarget := plan.Questions()
	answers, err := m.Survey(ctx, "measure", ofSource, ofTarget)
	if err != nil {
		return err
	}
	source, target := answers[0], answers[1]
	for _, planned := range plan.Volumes {
		noteSeen(m.Journal(planned.Claim), planned.Data(source), target.Directory(planned.Claim))
	}
	problems, warnings := plan.CheckAnswers(m.Spec, source, target)
	if len(problems) > 0 {
		return problems
	}
	if err := m.awaitImagesBriefly(ctx, plan); err != nil {
		return err
	}
	if err := m.way.accept(ctx, target); err != nil {
		return err
	}
	if err := m.Each(ctx, adoptTarget); err != nil {
		return err
	}
	if err := m.EachFenced(ctx, tieToSource); err != nil {
		return err
	}
	m.warn(warnings)
	m.Status.Talk.Says.Sizes = plan.Sizes(source)
	m.Status.Passes.Round = 1
	return nil
}

// planWithPlaces is the plan of the journal's claims, with the directories as the agents can reach them now.
// What preflight objects to meanwhile is left to the rehearsal.
func (m *move) planWithPlaces(ctx context.Context) (preflight.Plan, error) {
	plan, err := preflight.Run(ctx, m.cached, m.VolumeMove)
	objections := problem.In(err)
	if err != nil && len(objections) == 0 {
		return plan, err
	}
	plan = plan.WithoutPings()
	plan.Volumes = slices.DeleteFunc(plan.Volumes, func(v preflight.Volume) bool { return m.Journal(v.Claim) == nil })
	if len(plan.Volumes) < len(m.Status.Volumes) {
		return plan, problem.Wait{For: objections}
	}
	return plan, m.Each(ctx, func(ctx context.Context, v scope.Volume) error {
		i := slices.IndexFunc(plan.Volumes, func(planned preflight.Volume) bool { return planned.Claim == v.Claim })
		return m.locate(ctx, v, &plan.Volumes[i])
	})
}

func (m *move) locate(ctx context.Context, v scope.Volume, planned *preflight.Volume) error {
	kept, err := destination.Kept(ctx, v)
	if err != nil {
		return err
	}
	if kept.Keeper != nil {
		planned.OldPin = kept.Journal.SourcePin
	}
	if planned.From, err = m.way.readFrom(ctx, v); err != nil {
		return err
	}
	target := route.Target(v)
	if err := target.CheckInTime(ctx); err != nil {
		return err
	}
	planned.To, err = target.Alone(ctx)
	return err
}

// noteSeen journals the two directories as they are before the copy.
func noteSeen(v *api.MovedVolume, data, place *api.DirectoryAnswer) {
	if data != nil {
		v.SourcePin = data.Pin
	}
	if data != nil && v.Block {
		v.DeviceBytes = data.Bytes
	}
	if place != nil {
		v.TargetPin = place.Pin
		v.TargetOccupied = place.Pin != "" && !place.Empty && !v.MayHoldData()
	}
}

// adoptTarget proves that nothing else has its data where the copy is to go.
func adoptTarget(ctx context.Context, v scope.Volume) error {
	if !v.Arrives() {
		return nil
	}
	pv, err := keptCopy(ctx, v)
	if err != nil {
		return err
	}
	err = v.Pass(ctx, gate.Request{
		Act:   gate.Adopt,
		Place: gate.PlaceOf(pv, v.Move.Spec.TargetNode, v.TargetShared),
		Pin:   v.TargetPin,
		// The source has been compared with it already, and its agent may be dead.
		Own: []problem.Object{problem.Volume(pv.Name), problem.Volume(v.Volume)},

		AsItIs: v.Move.Spec.DiscardNewWrites,
	})
	if len(problem.In(err)) > 0 {
		v.TargetOccupied = v.Origin != api.OriginOldCopy
	}
	return err
}

// checkCopyKept is keptCopy, for a claim that may have no new volume.
func checkCopyKept(ctx context.Context, v scope.Volume) error {
	if !v.Arrives() {
		return nil
	}
	_, err := keptCopy(ctx, v)
	return err
}

// keptCopy reads the new volume, and makes sure that nothing is about to reclaim it.
func keptCopy(ctx context.Context, v scope.Volume) (*corev1.PersistentVolume, error) {
	pv, err := v.Move.API.Volume(ctx, v.NewVolume)
	if err != nil {
		return nil, err
	}
	gone := pv == nil || pv.DeletionTimestamp != nil
	if gone || pv.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimRetain {
		return nil, problem.New(problem.VolumeChanged, problem.Volume(v.NewVolume),
			"%v: %s, which holds the copy, was deleted or taken off Retain", rebind.ErrVolumeChanged, v.NewVolume)
	}
	return pv, nil
}

// tieToSource gives a directory with no affinity one to the node that has its data. Otherwise a pod that
// we evict could start on another node, with an empty directory or the unverified copy. It cannot be undone.
func tieToSource(ctx context.Context, v scope.Volume) error {
	pv, err := v.Move.API.Volume(ctx, v.Volume)
	if pv == nil || err != nil {
		return err
	}
	if changed, err := tie(ctx, v, pv); !changed {
		return err
	}
	return v.Move.API.Update(ctx, pv)
}

// tie is tieToSource, for a volume that the caller writes.
func tie(ctx context.Context, v scope.Volume, pv *corev1.PersistentVolume) (changed bool, err error) {
	if v.SourcePath == "" || facts.Directory(pv) != v.SourcePath || facts.HasAffinity(pv) {
		return false, nil
	}
	name := v.Move.Status.SourceNode
	source, err := v.Move.API.Node(ctx, name)
	if err != nil {
		return false, err
	}
	if source == nil { // then no pod can have it until the node is back
		source = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{corev1.LabelHostname: name}}}
	}
	pv.Spec.NodeAffinity = facts.AffinityTo(source)
	return true, nil
}
