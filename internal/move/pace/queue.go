package pace

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/problem"
)

const (
	// provisionsAtOnce, for one node, keeps a provisioner's own queue from counting against --provision-timeout.
	provisionsAtOnce = 12
	// cutoversAtOnce counts the claims of one node. Its agent runs that many final passes without queueing any.
	cutoversAtOnce = 8
	// cleanupsAtOnce, for one node, lets each read its agents' answers while they are fresh.
	cleanupsAtOnce = 12
)

// QueuedToProvision says that too many moves are ahead of this one at its target, or returns nil.
func QueuedToProvision(m *api.VolumeMove, moves []api.VolumeMove, now time.Time) *problem.Problem {
	ahead := 0
	for i := range moves {
		other := &moves[i]
		queued := other.Status.Step == api.StepLock && other.Status.Reason == problem.Queued && earlier(other, m)
		rival := other.Name != m.Name && other.Spec.TargetNode == m.Spec.TargetNode && !other.PartnerOf(m)
		provisioning := other.Status.Step == api.StepProvision && other.Status.Reason != problem.Auditing
		if rival && (queued || provisioning || checkingPlace(other, now)) {
			ahead++
		}
	}
	if ahead < provisionsAtOnce || urgent(m) {
		return nil
	}
	return problem.New(problem.Queued, problem.Node(m.Spec.TargetNode),
		"waiting for other moves to get their volumes on %s", m.Spec.TargetNode)
}

// urgent is a move that copies nothing, and whose workload is likely to be down already.
func urgent(m *api.VolumeMove) bool { return m.Spec.DiscardNewWrites }

func earlier(a, b *api.VolumeMove) bool {
	if a.CreationTimestamp.Equal(&b.CreationTimestamp) {
		return a.Name < b.Name
	}
	return a.CreationTimestamp.Before(&b.CreationTimestamp)
}

// QueuedToCutOver says that one of the nodes has too many cutovers under way or in line, or returns nil.
// If all moves rehearsed at once, the agents' answers would be stale by the time that they were read.
func QueuedToCutOver(m *api.VolumeMove, nodes []string, moves []api.VolumeMove, now time.Time) *problem.Problem {
	for _, node := range nodes {
		ahead := 0
		for i := range moves {
			other := &moves[i]
			there := other.Status.SourceNode == node || other.Spec.TargetNode == node
			if other.Name != m.Name && there && (cuttingOver(other, now) || earlier(other, m) && inLine(other, now)) {
				ahead += len(other.Status.Volumes)
			}
		}
		if ahead > 0 && ahead+len(m.Status.Volumes) > cutoversAtOnce && !urgent(m) {
			return problem.New(problem.Queued, problem.Node(node), "waiting for other cutovers on %s to end", node)
		}
	}
	return nil
}

// QueuedAtOperator says that another move has stopped an instance of the same database, or returns nil.
func QueuedAtOperator(m *api.VolumeMove, pauses []api.Pause, moves []api.VolumeMove) *problem.Problem {
	for i := range moves {
		other := &moves[i]
		if other.Name == m.Name || other.Name == m.Spec.Reverts || !other.KeepsWorkloadDown() {
			continue
		}
		for _, p := range other.Status.Pauses {
			if p.OfOperator() && slices.Contains(pauses, p) {
				return problem.New(problem.OtherInstanceMoving, problem.Move(other.Name),
					"waiting for move %s, which has stopped another instance of %s %s",
					other.Name, p.Object.Kind, p.Object.Name)
			}
		}
	}
	return nil
}

// QueuedToCleanUp says that too many cleanups are ahead of this one on its source, or returns nil.
func QueuedToCleanUp(m *api.VolumeMove, moves []api.VolumeMove, now time.Time) *problem.Problem {
	ahead := 0
	for i := range moves {
		other := &moves[i]
		s := &other.Status
		rival := other.Name != m.Name && s.Step == api.StepDeleteOld && s.SourceNode == m.Status.SourceNode
		moving := other.Awaited().Reason() == problem.Queued || recent(s.CleanupSince, now)
		if rival && moving && (erasing(other) || earlier(other, m)) {
			ahead++
		}
	}
	if ahead < cleanupsAtOnce || erasing(m) {
		return nil
	}
	return problem.New(problem.Queued, problem.Node(m.Status.SourceNode),
		"waiting for other cleanups on %s", m.Status.SourceNode)
}

func erasing(m *api.VolumeMove) bool {
	return slices.ContainsFunc(m.Status.Volumes, func(v api.MovedVolume) bool {
		return v.OldCopy == api.OldCopyErasing
	})
}

// OnItsWay reports whether a cutover that waits for this reason is about to begin.
func OnItsWay(reason problem.Reason) bool {
	brief := []problem.Reason{
		problem.AwaitingAgent, problem.PullingImages, problem.HookRunning, problem.AwaitingPartner,
	}
	return slices.Contains(brief, reason)
}

// inLine reports whether a move waits for its turn to cut over, or is rehearsing and has not been for long.
func inLine(m *api.VolumeMove, now time.Time) bool {
	s := &m.Status
	if s.Step != api.StepCopy || !s.Passes.Converged || m.Spec.Paused {
		return false
	}
	rehearsing := s.Reason == "" || OnItsWay(s.Reason)
	return (s.Reason == problem.Queued || rehearsing && recent(s.Since, now)) && Hold(m, now) == nil
}

// checkingPlace reports whether a move is taking its new place through the gate, which reads every volume.
func checkingPlace(m *api.VolumeMove, now time.Time) bool {
	s := &m.Status
	beforeFirstPass := s.Step == api.StepCopy && !s.Passes.Converged && s.Reason == problem.AwaitingAgent
	return (s.Step == api.StepMeasure || beforeFirstPass) && recent(s.Since, now)
}

// recent is false for a wait that has lasted long, whose move then holds no other up.
func recent(since *metav1.Time, now time.Time) bool {
	return since == nil || now.Sub(since.Time) < time.Minute
}

// cuttingOver leaves out the cutovers that have no end in sight:
// idle ones, stuck ones, and those that only wait for pods.
func cuttingOver(m *api.VolumeMove, now time.Time) bool {
	fence := m.Status.Fence
	waitsForPods := m.Status.Step == api.StepRestart || m.Status.Step == api.StepGoBack
	if fence == nil || fence.Idle || m.Status.Phase != api.CuttingOver || waitsForPods {
		return false
	}
	return now.Sub(fence.StartedAt.Time) < m.Spec.MaxDowntime.Duration
}
