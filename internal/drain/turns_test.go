package drain

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/problem"
	"volume-mover/test/harness"
)

// queueOf has a group for each word: a letter for its state, and then its workload.
//
//	w  waits for a move    o  the same, in order    b  is blocked
//	p  is in preflight     c  is copying            r  is ready for its turn
//	T  has its turn        S  has pods that start   F  has failed, after its fence
//	I  has long had its turn, and waits for a Job
func queueOf(parallel int32, words string) (sequence, []api.VolumeMove) {
	drain := drainWith(parallel)
	var moves []api.VolumeMove
	for i, word := range strings.Fields(words) {
		g := api.DrainGroup{
			Namespace: "ns", Claims: []string{fmt.Sprint(words, i)}, Workloads: []string{word[1:]}, TargetNode: "a",
		}
		var move api.VolumeMove
		move.Name = fmt.Sprint("move-", i)
		move.Status.Step = api.StepCopy
		g.State = api.GroupMoving
		g.Copied = word[0] == 'r'
		g.InOrder = word[0] == 'o'
		g.AwaitsTurn = strings.ContainsAny(word[:1], "pcr")
		switch word[0] {
		case 'w', 'o':
			g.State = api.GroupWaiting
		case 'b':
			g.State = api.GroupBlocked
		case 'S':
			g.State = api.GroupStarting
		case 'F':
			g.State = api.GroupFailed
			g.Stopped = true
		case 'I':
			move.Status.Reason = problem.JobRunning
			move.Status.Since = &metav1.Time{}
		case 'p':
			move.Status.Step = api.StepPreflight
		case 'r':
			move.Status.Reason = problem.AwaitingTurn
		}
		if g.Busy() {
			g.Move = move.Name
			moves = append(moves, move)
		}
		drain.Status.Groups = append(drain.Status.Groups, g)
	}
	return ofDrain(drain), moves
}

// marks has a + for each group that passes a test, and a - for each other.
func marks(q sequence, test func(api.DrainGroup) bool) (all string) {
	for _, g := range q.status.Groups {
		all += map[bool]string{true: "+", false: "-"}[test(g)]
	}
	return all
}

func TestWhichMovesAreCreated(t *testing.T) {
	for _, c := range []struct {
		name, groups string
		wait         bool
		named        string
	}{
		{"all are copied ahead", "w w w", false, "+++"},
		{"but only so many", strings.Repeat("w ", 11), false, "+++++++++--"},
		{"not one that follows others", "w o w", false, "+-+"},
		{"until they are done", "o w", false, "++"},
		{"none during a cutover", "T w", true, "+-"},
		{"or while pods start", "S w", true, "+-"},
		{"nothing else can start", "c b", true, "+-"},
		{"the end", "b", false, "-"},
	} {
		q, moves := queueOf(1, c.groups)
		wait := q.mustWait()
		q.nameMoves(moves)
		if got := marks(q, hasMove); got != c.named || wait != c.wait {
			t.Errorf("%s: it waits: %t, and names %s", c.name, wait, got)
		}
	}
}

func TestWhoseTurnItIs(t *testing.T) {
	for _, c := range []struct {
		name                   string
		parallel               int32
		groups, others, wanted string
	}{
		{"one at a time", 1, "ra rb", "", "+-"},
		{"a long copy holds nobody up", 1, "ca rb", "", "-+"},
		{"pods that start keep the turn", 1, "Sa rb", "", "+-"},
		{"a preflight comes first", 1, "ra pb", "", "--"},
		{"never two of a workload", 2, "ra ra rb", "", "+-+"},
		{"nor with another sequence", 1, "ra rb", "Ta", "-+"},
		{"which only waits", 1, "ra rb", "ra", "+-"},
	} {
		q, moves := queueOf(c.parallel, c.groups)
		other, _ := queueOf(1, c.others)
		_, _ = q.giveTurns(surroundings{moves: moves, others: other.status.Groups})
		if got := marks(q, hasTurn); got != c.wanted {
			t.Errorf("%s: the turns are %s", c.name, got)
		}
	}
}

func TestAReplicaWaitsForOneWhoseMoveHasFailedToBeReadyAgain(t *testing.T) {
	q, moves := queueOf(1, "Fa ra")
	s := newScene(t)
	pod := s.pod("StatefulSet")
	pod.Spec.Volumes = []corev1.Volume{
		harness.Parsef[corev1.Volume](t, "{persistentVolumeClaim: {claimName: %s}}", q.status.Groups[0].Claims[0]),
	}
	if given, held := q.giveTurns(surroundings{moves: moves, pods: s.Pods}); given || held == nil {
		t.Errorf("with the pod down, a turn is given: %t, and it says %v", given, held)
	}
	pod.Status = s.AgentPods[0].Status
	if given, held := q.giveTurns(surroundings{moves: moves, pods: s.Pods}); !given {
		t.Errorf("with the pod back, it says %v", held)
	}
}

func TestAReplicaWaitsForOneThatAMoveOfNoSequenceHasLeftDown(t *testing.T) {
	q, moves := queueOf(1, "ra")
	s := newScene(t)
	s.pod("StatefulSet", "down")
	s.pod("StatefulSet").Spec.Volumes = []corev1.Volume{
		harness.Parsef[corev1.Volume](t, "{persistentVolumeClaim: {claimName: %s}}", q.status.Groups[0].Claims[0]),
	}
	s.move("targetNode: a", committed+", fence: {pods: 1}, volumes: [{claim: down}]")
	around := surroundings{moves: append(moves, s.Moves...), pods: s.Pods}
	if given, held := q.giveTurns(around); given || held == nil {
		t.Errorf("with the pod down, a turn is given: %t, and it says %v", given, held)
	}
	s.Pods[0].Status = s.AgentPods[0].Status
	if given, held := q.giveTurns(around); !given {
		t.Errorf("with the pod back, it says %v", held)
	}
}

func TestATurnThatIsNotUsedGoesToWhoeverWaits(t *testing.T) {
	for groups, want := range map[string]int{"Ia rb": 1, "Ia cb": 0, "Ta rb": 0} {
		q, moves := queueOf(1, groups)
		if idle := q.idlers(surroundings{moves: moves}, time.Now()); len(idle) != want {
			t.Errorf("of %s, %d give theirs back", groups, len(idle))
		}
	}
}

func TestALimitOnTheRateLetsOnlySoManyCopy(t *testing.T) {
	for groups, want := range map[string]string{"w w": "+-", "r w w": "++-"} {
		q, moves := queueOf(1, groups)
		q.spec.BandwidthLimit = new(resource.MustParse("1Mi"))
		q.nameMoves(moves)
		if got := marks(q, hasMove); got != want {
			t.Errorf("of %s, it names %s", groups, got)
		}
	}
}

func TestOnlyAChangeIsPassedOnToAMove(t *testing.T) {
	spec := api.VolumeMoveSpec{Paused: true}
	spec.CutoverWindow = "its own"
	night := api.Steering{CutoverWindow: "night"}
	if steer(&spec, api.DrainGroup{}, night, night) {
		t.Errorf("with no change, it has become %+v", spec)
	}
	if !steer(&spec, api.DrainGroup{}, api.Steering{}, night) || !spec.Paused || spec.CutoverWindow != "any" {
		t.Errorf("with the window lifted, it is %+v", spec)
	}
}

func TestEachChangeOfAGroupIsAnnouncedOnce(t *testing.T) {
	before := harness.Parse[api.Standing](t, "{phase: Draining, groups: [{claims: [a], state: Moving},"+
		" {claims: [b], state: Blocked}, {claims: [c], state: Moving}]}")
	now := harness.Parse[api.Standing](t, "{phase: Failed, reason: Left, groups: [{claims: [a], state: Moved},"+
		" {claims: [b], state: Blocked}, {claims: [c], state: Failed, reason: Why}]}")
	var got []string
	for _, news := range eventsBetween(&before, &now) {
		got = append(got, news.Type+" "+news.Reason)
	}
	if !slices.Equal(got, []string{"Normal Moved", "Warning Why", "Warning Left"}) {
		t.Errorf("the events are %q", got)
	}
}
