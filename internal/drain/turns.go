package drain

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/move/pace"
	"volume-mover/internal/problem"
)

const (
	// copiedAhead is how many groups copy beside those that may cut over. Each keeps its copy fresh, at some cost.
	copiedAhead = 8
	// idleTurn is how long a move may keep a turn without using it, while another waits. That one
	// may be what it waits for, as when it has the replica that must be ready first.
	idleTurn = 15 * time.Second
)

// sequence is a NodeDrain or a MoveSet, as far as they are alike.
type sequence struct {
	client.Object
	kind   string
	spec   *api.Pacing
	status *api.Standing
	to     api.Storage
}

func ofDrain(d *api.NodeDrain) sequence {
	return sequence{d, "NodeDrain", &d.Spec.Pacing, &d.Status.Standing, api.Storage{}}
}

func ofSet(s *api.MoveSet) sequence {
	return sequence{s, "MoveSet", &s.Spec.Pacing, &s.Status.Standing, s.Spec.To}
}

func (q sequence) object() problem.Object { return problem.Object{Kind: q.kind, Name: q.GetName()} }

func (q sequence) owns(move *api.VolumeMove) bool {
	return move.Labels[api.DrainLabel] == string(q.GetUID())
}

func (q sequence) moveOf(g api.DrainGroup) api.VolumeMoveSpec { return moveOf(q.spec.Method, q.to, g) }

// hasMove reports whether a group has a move that is not over, or is about to.
func hasMove(g api.DrainGroup) bool { return g.Move != "" && !settled(g) }

// hasTurn reports whether a group may have its workload down.
func hasTurn(g api.DrainGroup) bool { return hasMove(g) && !g.AwaitsTurn }

func copying(g api.DrainGroup) bool { return hasMove(g) && !g.Copied }

func yetToCutOver(g api.DrainGroup) bool { return waiting(g) || g.Busy() && g.AwaitsTurn }

// mayStart reports whether a group's move may be created now. While all turns are taken,
// none is: its preflight could be refused because of a workload that is down for a moment.
func (q sequence) mayStart(g api.DrainGroup) bool {
	limit := int(q.spec.Parallel)
	if !waiting(g) || g.Move != "" || count(q.status.Groups, hasTurn) >= limit {
		return false
	}
	if q.spec.BandwidthLimit != nil && count(q.status.Groups, copying) >= limit { // each has the whole of that
		return false
	}
	if !g.InOrder {
		limit += copiedAhead
	}
	return count(q.status.Groups, hasMove) < limit
}

// mustWait reports whether a new plan could neither start a move nor end the sequence.
func (q sequence) mustWait() bool {
	return count(q.status.Groups, hasMove) > 0 && !slices.ContainsFunc(q.status.Groups, q.mayStart)
}

// nameMoves journals the moves that are to start. They are created once that has been stored.
func (q sequence) nameMoves(moves []api.VolumeMove) {
	taken := map[string]bool{}
	for i := range moves {
		taken[moves[i].Name] = true
	}
	for _, g := range q.status.Groups {
		taken[g.Move] = true
	}
	for i := range q.status.Groups {
		if g := &q.status.Groups[i]; q.mayStart(*g) {
			g.Move = api.MoveName(q.moveOf(*g), taken)
			g.AwaitsTurn = true
			taken[g.Move] = true
		}
	}
}

// surroundings is what the turns depend on, beyond one sequence.
type surroundings struct {
	moves []api.VolumeMove
	pods  []corev1.Pod
	// others are the groups of all other sequences, of those that have ended too.
	others []api.DrainGroup
}

// inLine lists the groups whose moves wait for nothing but a turn, the one that has waited longest first.
func (q sequence) inLine(moves []api.VolumeMove) (line []*api.DrainGroup) {
	since := map[string]time.Time{}
	for i := range q.status.Groups {
		g := &q.status.Groups[i]
		move := facts.Find(moves, g.Move)
		if hasMove(*g) && g.AwaitsTurn && move != nil && q.owns(move) && move.Status.Reason == problem.AwaitingTurn {
			line = append(line, g)
			since[g.Move] = cmp.Or(move.Status.Since, &move.CreationTimestamp).Time
		}
	}
	slices.SortStableFunc(line, func(a, b *api.DrainGroup) int { return since[a.Move].Compare(since[b.Move]) })
	return line
}

// giveTurns journals which moves may cut over next. If a turn is free and none may have it, it says why.
func (q sequence) giveTurns(s surroundings) (given bool, held *problem.Problem) {
	groups := q.status.Groups
	inPreflight := func(g api.DrainGroup) bool {
		move := facts.Find(s.moves, g.Move)
		return hasMove(g) && (move == nil || move.Status.Step == "" || move.Status.Step == api.StepPreflight)
	}
	if slices.ContainsFunc(groups, inPreflight) {
		return false, nil
	}
	for _, g := range q.inLine(s.moves) {
		if count(groups, hasTurn) >= int(q.spec.Parallel) {
			break
		}
		if rival := cmp.Or(s.rivalOf(*g, slices.Concat(groups, s.others)), s.leftDown(*g)); rival == nil {
			g.AwaitsTurn = false
			given = true
		} else if held == nil && count(groups, hasTurn) == 0 {
			held = problem.New(problem.OtherReplicaDown, problem.Move(rival.Move),
				"move %s waits until the pods of move %s, of the same workload, are ready", g.Move, rival.Move).
				WithRemedy("see `mover-ctl transfer status %s`", rival.Move)
		}
	}
	if given {
		return true, nil
	}
	return false, held
}

// rivalOf is a group of the same workload that has its turn, or whose pods have not come back from it. It may be nil.
func (s surroundings) rivalOf(g api.DrainGroup, all []api.DrainGroup) *api.DrainGroup {
	for i, other := range all {
		if !shareWorkload(g, other) || slices.Contains(other.Claims, g.Claims[0]) {
			continue
		}
		back := !other.Stopped || other.State == api.GroupMoved && other.Reason != problem.GroupPodsNotReady
		if hasTurn(other) || !back && s.hasUnreadyPod(other) {
			return &all[i]
		}
	}
	return nil
}

// leftDown is the same for a move that no sequence has on record, by the owners of the pods. It may be nil.
func (s surroundings) leftDown(g api.DrainGroup) *api.DrainGroup {
	pods := facts.InNamespace(s.pods, g.Namespace)
	owners := map[types.UID]bool{}
	for _, pod := range facts.Users(pods, g.Claims) {
		if owner := metav1.GetControllerOfNoCopy(&pod); owner != nil {
			owners[owner.UID] = true
		}
	}
	isDown := func(pod corev1.Pod) bool {
		return facts.Replaced(&pod) && facts.PodReady(&pod) == nil && owners[metav1.GetControllerOfNoCopy(&pod).UID]
	}
	for i := range s.moves {
		move := &s.moves[i]
		if move.Spec.Namespace != g.Namespace || !hasStopped(move) || move.Status.Downtime != nil {
			continue
		}
		claims := claimsOf(move)
		if !slices.Contains(claims, g.Claims[0]) && slices.ContainsFunc(facts.Users(pods, claims), isDown) {
			return &api.DrainGroup{Move: move.Name}
		}
	}
	return nil
}

func (s surroundings) hasUnreadyPod(g api.DrainGroup) bool {
	unready := func(pod corev1.Pod) bool { return facts.Replaced(&pod) && facts.PodReady(&pod) == nil }
	return slices.ContainsFunc(facts.Users(facts.InNamespace(s.pods, g.Namespace), g.Claims), unready)
}

// idlers lists the groups that should give their turns back.
func (q sequence) idlers(s surroundings, now time.Time) (idle []*api.DrainGroup) {
	ownWait := len(q.inLine(s.moves)) > 0
	for i := range q.status.Groups {
		g := &q.status.Groups[i]
		move := facts.Find(s.moves, g.Move)
		if !hasTurn(*g) || move == nil || !q.owns(move) || !isIdle(move, now) {
			continue
		}
		wantsIt := func(other api.DrainGroup) bool {
			return other.Busy() && other.Reason == problem.AwaitingTurn && shareWorkload(*g, other)
		}
		if ownWait || slices.ContainsFunc(s.others, wantsIt) {
			idle = append(idle, g)
		}
	}
	return idle
}

// isIdle reports whether a move has long waited for something that will not pass in a moment, with nothing stopped.
func isIdle(move *api.VolumeMove, now time.Time) bool {
	s := &move.Status
	brief := s.Reason == "" || s.Reason == problem.AwaitingTurn || s.Reason == problem.Queued || pace.OnItsWay(s.Reason)
	return s.Step == api.StepCopy && s.Fence == nil && !brief && s.Since != nil && now.Sub(s.Since.Time) > idleTurn
}

func shareWorkload(a, b api.DrainGroup) bool {
	inB := func(workload string) bool { return slices.Contains(b.Workloads, workload) }
	return a.Namespace == b.Namespace && slices.ContainsFunc(a.Workloads, inB)
}

// awaited is what the first group that is held up waits for, or nil. One that has a turn comes first.
func (q sequence) awaited() error {
	for _, matters := range []func(api.DrainGroup) bool{hasTurn, hasMove} {
		for _, g := range q.status.Groups {
			if matters(g) && g.Reason != "" && g.Reason != problem.AwaitingTurn {
				return problem.New(g.Reason, problem.Move(g.Move), "move %s: %s", g.Move, g.Message).Wait()
			}
		}
	}
	return nil
}
