package move

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/move/scope"
	"volume-mover/internal/problem"
	"volume-mover/rebind"
)

// restart waits for the workload on the target, and records the downtime.
func (m *move) restart(ctx context.Context) error {
	superseded, err := m.superseded(ctx)
	if err != nil {
		return err
	}
	pods, err := m.Pods(ctx)
	if err != nil {
		return err
	}
	if err := m.Each(ctx, m.followAudit); err != nil {
		return err
	}
	back := m.noteRoll(pods)
	if !superseded {
		if err := m.clearTheWay(ctx, pods, back); err != nil {
			return err
		}
	}
	if back.wanted, err = m.podsWanted(ctx); err != nil {
		return err
	}
	switch judgeRestart(m.VolumeMove, back, superseded, time.Now()) {
	case workloadBack:
		return m.succeed(ctx, back, nil)
	case workloadAwaited:
		return m.orStuckPod(ctx, problem.New(problem.AwaitingWorkload, problem.Node(m.Spec.TargetNode),
			"waiting for the workload to be ready on %s%s", m.Spec.TargetNode, obstacleOf(pods)).Wait())
	case workloadNeverStarted:
		return m.castNet(ctx, pods)
	}
	return m.succeed(ctx, back, m.notReady(back, pods))
}

type restartVerdict int

const (
	workloadBack restartVerdict = iota
	workloadAwaited
	workloadNeverStarted
	workloadDown
)

// judgeRestart gives a container the move's start timeout to begin, and the pods twice that to be ready.
func judgeRestart(m *api.VolumeMove, back roll, superseded bool, now time.Time) restartVerdict {
	s := &m.Status
	began := cmp.Or(s.ReboundAt, s.CommittedAt)
	if s.Net != nil {
		began = s.Net.GivenUpAt
	}
	waited := now.Sub(began.Time)
	timeout := m.Spec.StartTimeout.Duration
	// What a revert has discarded is not to be gone back to, and one half of a pair cannot go back alone.
	hasNet := s.Fence.Running > 0 && !s.Started && s.Net == nil && !m.Spec.DiscardNewWrites && !m.Paired()
	switch {
	case len(back.ready) >= int(back.wanted):
		return workloadBack
	case superseded || m.DeletionTimestamp != nil:
		return workloadDown
	case hasNet && waited >= timeout:
		return workloadNeverStarted
	case waited < 2*timeout:
		return workloadAwaited
	}
	return workloadDown
}

// podsWanted is the number that should be ready again. It is less if the workload has been scaled down meanwhile.
func (m *move) podsWanted(ctx context.Context) (int32, error) {
	if m.Departs() {
		return 0, nil
	}
	fence := m.Status.Fence
	before := cmp.Or(fence.Ready, fence.Pods)
	if fence.Running == 0 || fence.Operated {
		return before, nil
	}
	var replicaSets appsv1.ReplicaSetList
	var statefulSets appsv1.StatefulSetList
	for _, list := range []client.ObjectList{&replicaSets, &statefulSets} {
		if err := m.API.List(ctx, list, client.InNamespace(m.Spec.Namespace)); err != nil {
			return 0, err
		}
	}
	wanted := facts.PodsWanted(replicaSets.Items, statefulSets.Items, m.Claims())
	if wanted == 0 && len(m.Status.Repins) > 0 { // a Deployment may be between two ReplicaSets
		return before, nil
	}
	return min(before, wanted), nil
}

func (m *move) notReady(back roll, pods []corev1.Pod) *problem.Problem {
	detail := fmt.Sprintf("the data has moved, but only %d of %d pods are ready%s",
		len(back.ready), back.wanted, obstacleOf(pods))
	if net := m.Status.Net; net != nil {
		detail += ", and it did not go back, since " + net.Why
	}
	return problem.New(problem.WorkloadNotReady, problem.Node(m.Spec.TargetNode), "%s", detail).
		WithRemedy("see `kubectl -n %s get pods`, or go back with `mover-ctl transfer revert %s`",
			m.Spec.Namespace, m.Name)
}

// succeed ends the move with its claims on the target. It takes nil for a workload that is back.
func (m *move) succeed(ctx context.Context, back roll, down *problem.Problem) error {
	if err := m.closePauses(ctx, true); err != nil {
		return err
	}
	var notes problem.List
	notes.Add(down)
	err := m.Each(ctx, func(ctx context.Context, v scope.Volume) error {
		noteMoved(v)
		claim, err := m.API.Claim(ctx, m.Spec.Namespace, v.Claim)
		if err != nil {
			return err
		}
		notes.Add(rivalClaim(v.MovedVolume, claim))
		return writeManifest(ctx, v)
	})
	if err != nil {
		return err
	}
	fence := m.Status.Fence
	if m.Departs() { // as far as this half can know
		back.readyAt = m.Status.ReboundAt.Time
	}
	if down == nil {
		m.Status.Downtime = &metav1.Duration{Duration: downtime(fence, back.readyAt, time.Now())}
		m.Status.Timeline = extended(m.Status.Timeline, api.StepRestart, m.Status.Downtime.Duration)
	}
	if fence.Pods == 0 {
		m.Status.Timeline = nil
	}
	if fence.Pods > 0 && !m.Departs() {
		m.noteWorkload(down)
	}
	m.Status.Pods = back.ready
	m.setProblems(notes)
	if down != nil && m.Spec.Cleanup { // the old copy is the way back, so that has to be asked for again
		return m.restAt(api.StepKeepOld, false, api.ReasonRefused, down.Error(), problem.List{*down})
	}
	if !slices.ContainsFunc(m.Volumes(), func(v scope.Volume) bool { return v.Leaves() }) {
		m.Status.Phase = api.Succeeded
		return m.restAt(api.StepDone, true, "Done", "", nil)
	}
	return m.restAt(api.StepKeepOld, false, "OldCopyKept", "", nil)
}

// noteWorkload takes nil for one that is back.
func (m *move) noteWorkload(down *problem.Problem) {
	if down == nil {
		m.setCondition(api.ConditionWorkloadReady, true, "PodsReady", "")
		return
	}
	m.setCondition(api.ConditionWorkloadReady, false, string(down.Reason), down.Detail)
}

// noteLateWorkload corrects a move that ended before its pods were ready, once they are.
func (m *move) noteLateWorkload(ctx context.Context) error {
	if !m.WorkloadDown() || !m.KeepsOldCopy() && !m.Paired() {
		return nil
	}
	m.pause = inspectEvery
	pods, err := m.Pods(ctx)
	if err != nil {
		return err
	}
	wanted, err := m.podsWanted(ctx)
	back := takeRoll(m.VolumeMove, pods)
	if err != nil || len(back.ready) < int(wanted) {
		return err
	}
	m.Status.Pods = back.ready
	m.noteWorkload(nil)
	m.setProblems(slices.DeleteFunc(slices.Clone(m.Status.Problems), func(p problem.Problem) bool {
		return p.Reason == problem.WorkloadNotReady
	}))
	return nil
}

// downtime goes by our own clock, unless we were away: a pod's times are in whole seconds.
func downtime(fence *api.Fence, readyAt, now time.Time) time.Duration {
	if fence.Pods == 0 {
		return 0
	}
	began := fence.StartedAt.Time
	return max(0, min(now.Sub(began), readyAt.Add(time.Second).Sub(began))).Round(time.Millisecond)
}

// superseded reports whether the pods have stopped being this move's concern:
// a claim is gone, or a later move has its volume.
func (m *move) superseded(ctx context.Context) (bool, error) {
	for _, v := range m.Volumes() {
		pv, err := m.API.Volume(ctx, v.Rebound().Volume)
		if pv == nil {
			return true, err
		}
		owner, _ := rebind.LockedBy(pv)
		elsewhere := v.Arrives() && facts.Directory(pv) != v.TargetPath
		if owner != "" || elsewhere || pv.Status.Phase != corev1.VolumeBound {
			return true, nil
		}
	}
	return false, nil
}

// writeManifest notes the new volume for whoever keeps the old one's manifest.
func writeManifest(ctx context.Context, v scope.Volume) error {
	if v.KeptIn == "" {
		return nil
	}
	pv, err := v.Move.API.Volume(ctx, v.Volume)
	if pv == nil || err != nil {
		return err
	}
	manifest := struct {
		metav1.TypeMeta
		Metadata metav1.ObjectMeta           `json:"metadata"`
		Spec     corev1.PersistentVolumeSpec `json:"spec"`
	}{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolume"},
		Metadata: metav1.ObjectMeta{Name: pv.Name, Labels: pv.Labels},
		Spec:     pv.Spec,
	}
	manifest.Spec.ClaimRef = rebind.Reservation(v.Move.Spec.Namespace, v.Claim)
	raw, err := yaml.Marshal(manifest)
	v.Manifest = string(raw)
	return err
}
