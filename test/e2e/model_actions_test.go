//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"

	"volume-mover/internal/api"
)

// situation is what an action is drawn for.
type situation struct {
	*subject
	moves  []seenMove
	random *rand.Rand
}

// action is something that a user, or bad luck, does.
type action struct {
	kind string
	// do returns what was printed. It is an error if that was refused.
	do func(context.Context) (string, error)
	// words say what it is, in the log.
	words []string
	// meetsIntruder is set on a cleanup of an old copy that something else uses.
	meetsIntruder bool
}

// actionKind is a row of the table that actions are drawn from.
type actionKind struct {
	name   string
	weight int
	// onMove picks the moves that it applies to. Without it, the action is about no move.
	onMove func(situation, seenMove) bool
	// applies is any further condition.
	applies func(situation) bool
	// reckless means that the user stops a pod, or takes its way back away. A hindered workload would stay down.
	reckless bool
	// build gets one of those moves, if there is an onMove.
	build func(situation, seenMove) action
}

var actionKinds = []actionKind{
	{name: "start", weight: 50, applies: situation.idle, build: startAction},
	{name: "cutover", weight: 70, onMove: canCutOver, build: transferAction("cutover", "--detach")},
	{name: "cancel", weight: 10, onMove: isUnderWay, build: transferAction("cancel")},
	{name: "pause", weight: 10, onMove: canPause, build: transferAction("pause")},
	{name: "resume", weight: 60, onMove: isPaused, build: transferAction("resume")},
	{name: "revert", weight: 22, onMove: canGoBackOn, applies: situation.idle, build: revertAction()},
	{name: "discard", weight: 22, onMove: canGoBackOn, applies: situation.idle, reckless: true,
		build: revertAction("--discard-new-writes", "--yes")},
	{name: "cleanup", weight: 12, onMove: keepsCopies, build: cleanupAction},
	{name: "cleanup", weight: 150, onMove: keepsUntriedIntruder, build: cleanupAction},
	{name: "drain", weight: 14, applies: situation.onBystander, build: drainAction},
	{name: "delete move, background", weight: 3, onMove: isLatest, reckless: true,
		build: deleteMoveAction("background")},
	{name: "delete move, foreground", weight: 3, onMove: isLatest, reckless: true,
		build: deleteMoveAction("foreground")},
	{name: "delete move, orphan", weight: 3, onMove: isLatest, reckless: true, build: deleteMoveAction("orphan")},
	{name: "delete claim", weight: 3, applies: situation.hasNoIntruder, reckless: true, build: deleteClaimAction},
	{name: "delete volume", weight: 3, reckless: true, build: deleteVolumeAction},
	{name: "delete pod", weight: 4, reckless: true, build: deletePodAction},
	{name: "kill controller", weight: 2, applies: situation.moving, build: killControllerAction},
	{name: "kill agent", weight: 4, applies: situation.moving, build: killAgentAction},
}

// drawAction draws among the kinds that apply. One draw in twelve takes any move, whatever its state.
func drawAction(s situation) action {
	careless := s.random.IntN(12) == 0
	type ticket struct {
		actionKind
		moves []seenMove
	}
	var tickets []ticket
	for _, kind := range actionKinds {
		moves := slices.Clone(s.moves)
		if kind.onMove != nil && !careless {
			moves = slices.DeleteFunc(moves, func(move seenMove) bool { return !kind.onMove(s, move) })
		}
		if kind.onMove != nil && len(moves) == 0 || kind.applies != nil && !kind.applies(s) {
			continue
		}
		if kind.reckless && s.hindrance != noHindrance {
			continue
		}
		weight := kind.weight
		if careless {
			weight = min(weight, 10)
		}
		tickets = append(tickets, slices.Repeat([]ticket{{kind, moves}}, weight)...)
	}
	drawn := oneOf(s.random, tickets)
	var move seenMove
	if drawn.onMove != nil {
		move = oneOf(s.random, drawn.moves)
	}
	act := drawn.build(s, move)
	act.kind = drawn.name
	return act
}

func (s situation) moving() bool {
	return slices.ContainsFunc(s.moves, func(move seenMove) bool { return !move.Resting() })
}

func (s situation) idle() bool { return !s.moving() }

// hasNoIntruder keeps a claim from being deleted when its provisioner would then erase a sentinel.
func (s situation) hasNoIntruder() bool { return s.intruder == nil }

// onBystander keeps drains to the node on which other tests leave nothing.
func (s situation) onBystander() bool { return s.node() == bystander }

// node is where the data is thought to be.
func (s situation) node() string {
	node := s.home
	for _, move := range s.moves {
		if move.Status.CommittedAt != nil && move.Status.Abort == nil && move.Status.CommittedAt.After(s.settled) {
			node = move.Spec.TargetNode
		}
	}
	return node
}

func isUnderWay(_ situation, move seenMove) bool  { return !move.Status.Phase.Ended() }
func isLatest(s situation, move seenMove) bool    { return move.UID == s.moves[len(s.moves)-1].UID }
func keepsCopies(_ situation, move seenMove) bool { return move.KeepsCopies() }
func isPaused(s situation, move seenMove) bool    { return isUnderWay(s, move) && move.Spec.Paused }
func canCutOver(_ situation, move seenMove) bool  { return waitsForUser(move) && !move.Spec.Paused }

func canPause(s situation, move seenMove) bool {
	return isUnderWay(s, move) && !move.Spec.Paused && move.Status.Phase != api.CuttingOver
}

func canGoBackOn(s situation, move seenMove) bool {
	return move.KeepsOldCopy() && move.Status.SourceNode != s.node()
}

func keepsIntruder(s situation, move seenMove) bool {
	return s.intruder != nil && s.intruder.keeper == move.UID && move.KeepsCopies()
}

func keepsUntriedIntruder(s situation, move seenMove) bool {
	return keepsIntruder(s, move) && !s.intruder.tried.Load()
}

func commandAction(program string, args ...string) action {
	return action{words: args, do: func(ctx context.Context) (string, error) {
		printed, err := exec.CommandContext(ctx, program, args...).CombinedOutput()
		return string(printed), err
	}}
}

func transferAction(verb string, flags ...string) func(situation, seenMove) action {
	return func(_ situation, move seenMove) action {
		return commandAction(moverCtl, append([]string{"transfer", verb, move.Name}, flags...)...)
	}
}

// method has some moves wait in Ready, and some take a second or two to copy.
func (s situation) method() []string {
	flags := []string{"--detach", "--cutover", oneOf(s.random, []string{"auto", "auto", "manual"})}
	if s.random.IntN(4) == 0 {
		flags = append(flags, "--bwlimit", "300KiB")
	}
	if s.hindrance == deviceMissing {
		flags = append(flags, "--start-timeout", "8s")
	}
	return flags
}

func startAction(s situation, _ seenMove) action {
	nodes := hosts.Nodes()
	elsewhere := slices.DeleteFunc(nodes[:], func(node string) bool { return node == s.node() })
	claims := oneOf(s.random, s.datasets).claims
	if s.random.IntN(4) == 0 { // of two claims on one directory, that is too few
		claims = []string{oneOf(s.random, claims)}
	}
	args := []string{"transfer", "start", "-n", s.namespace, "--to-node", oneOf(s.random, elsewhere)}
	if s.layout.volumeKind != "" && len(claims) == 1 && s.random.IntN(3) == 0 {
		args = append(args, "--to-path", fmt.Sprintf("%s/%s-%d", staticRoot, s.namespace, s.random.Uint32()))
	}
	return commandAction(moverCtl, slices.Concat(args, claims, s.method())...)
}

func revertAction(flags ...string) func(situation, seenMove) action {
	return func(s situation, move seenMove) action {
		return transferAction("revert", slices.Concat(flags, s.method())...)(s, move)
	}
}

func cleanupAction(s situation, move seenMove) action {
	act := transferAction("cleanup", "--yes")(s, move)
	if keepsIntruder(s, move) {
		act.meetsIntruder = true
		s.intruder.tried.Store(true)
	}
	return act
}

func drainAction(situation, seenMove) action {
	return commandAction(moverCtl, "drain", bystander, "--detach", "--parallel", "3", "--start-timeout", "20s")
}

func deletion(args ...string) action {
	return commandAction("kubectl", append([]string{"delete", "--wait=false"}, args...)...)
}

func deleteMoveAction(cascade string) func(situation, seenMove) action {
	return func(s situation, move seenMove) action {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.litter++
		return deletion("volumemove", move.Name, "--cascade="+cascade)
	}
}

func deleteClaimAction(s situation, _ seenMove) action {
	d := oneOf(s.random, s.datasets)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.litter++
	d.deleted = true
	return deletion("pvc", "-n", s.namespace, oneOf(s.random, d.claims))
}

// deleteVolumeAction aims at the live volume, or at the new one or the old copy of the latest move.
func deleteVolumeAction(s situation, _ seenMove) action {
	names := []string{oneOf(s.random, s.datasets).live.Name}
	if latest := len(s.moves) - 1; latest >= 0 {
		for _, v := range s.moves[latest].Status.Volumes {
			if s.moves[latest].Resting() {
				names = append(names, v.OldVolume)
			} else if v.NewVolume != "" {
				names = append(names, v.NewVolume)
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.litter++
	s.deletedVolume = true
	return deletion("pv", oneOf(s.random, names))
}

func deletePodAction(s situation, _ seenMove) action {
	return deletion("pod", "-n", s.namespace, "-l", "writer="+oneOf(s.random, s.layout.owners))
}

func killControllerAction(situation, seenMove) action {
	return action{words: []string{"the leader"}, do: func(ctx context.Context) (string, error) {
		leader, err := leadingController(ctx)
		if err != nil {
			return "", err
		}
		return home.killPod(ctx, leader)
	}}
}

func killAgentAction(s situation, _ seenMove) action {
	node := oneOf(s.random, []string{s.home, s.moves[len(s.moves)-1].Spec.TargetNode})
	return action{words: []string{"on", node}, do: func(ctx context.Context) (string, error) {
		where := list
		where.LabelSelector = api.AgentSelector
		where.FieldSelector = "spec.nodeName=" + node
		pods, err := core.CoreV1().Pods(api.Namespace).List(ctx, where)
		if err != nil || len(pods.Items) == 0 {
			return "", errors.Join(err, errors.New("there is no agent"))
		}
		return home.killPod(ctx, pods.Items[0].Name)
	}}
}

// leadingController names the pod that last had the lease.
func leadingController(ctx context.Context) (string, error) {
	lease, err := core.CoordinationV1().Leases(api.Namespace).Get(ctx, "mover-controller", get)
	if err != nil || lease.Spec.HolderIdentity == nil {
		return "", errors.Join(err, errors.New("no controller leads"))
	}
	pod, _, _ := strings.Cut(*lease.Spec.HolderIdentity, "_")
	return pod, nil
}

// killPod is kill -9. The pod is then deleted, since the kubelet would wait longer after each crash.
func (s *site) killPod(ctx context.Context, name string) (string, error) {
	pod, err := s.core.CoreV1().Pods(api.Namespace).Get(ctx, name, get)
	if err != nil || len(pod.Status.ContainerStatuses) == 0 {
		return "", errors.Join(err, errors.New("it does not run"))
	}
	_, container, _ := strings.Cut(pod.Status.ContainerStatuses[0].ContainerID, "://")
	_, err = s.hosts.Exec(pod.Spec.NodeName, "ctr", "-n", "k8s.io", "tasks", "kill", "-s", "KILL", container)
	if err != nil {
		return "", err
	}
	return deletion("pod", "-n", api.Namespace, name, "--kubeconfig", s.kubeconfig).do(ctx)
}

// perform runs an action. It may be refused, but it may not hang, crash or be misunderstood.
func (m *model) perform(s *subject, act action) {
	ctx, cancel := context.WithTimeout(m.t.Context(), patience)
	defer cancel()
	when := ""
	moves := m.moves.present(s)
	if i := slices.IndexFunc(moves, cuttingOver); i >= 0 {
		when = " at " + string(moves[i].Status.Step)
	}
	printed, err := act.do(ctx)
	outcome := "done"
	if err != nil {
		outcome = briefly(err.Error())
	}
	words := strings.Join(act.words, " ")
	m.logf("%s: %s%s [%s]: %s: %s", s.namespace, act.kind, when, words, outcome, briefly(printed))
	if exit, exited := errors.AsType[*exec.ExitError](err); exited && exit.ExitCode() != 1 {
		m.t.Errorf("%s: %s ended with %v:\n%s", s.namespace, act.kind, err, printed)
	}
	m.tally.add(act, err == nil && !nothingHappened.MatchString(printed), when != "")
}

// nothingHappened is what commands say when they succeed without changing anything.
var nothingHappened = regexp.MustCompile("Nothing to do|no old copy left|No resources found|Attached")

// tally counts the actions.
type tally struct {
	mu                   sync.Mutex
	kinds                map[string]actionCounts
	cleanupsOfUsedCopies int
}

type actionCounts struct{ tried, tookEffect, inCutover int }

func (t *tally) add(act action, tookEffect, inCutover bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.kinds == nil {
		t.kinds = map[string]actionCounts{}
	}
	for _, kind := range []string{act.kind, "all"} {
		counts := t.kinds[kind]
		counts.tried++
		if tookEffect {
			counts.tookEffect++
		}
		if inCutover {
			counts.inCutover++
		}
		t.kinds[kind] = counts
	}
	if act.meetsIntruder {
		t.cleanupsOfUsedCopies++
	}
}

func (t *tally) total() int { return t.kinds["all"].tried }

func (t *tally) String() string {
	text := fmt.Sprintf("%-24s %6s %12s %13s\n", "action", "tried", "took effect", "in a cutover")
	for _, name := range slices.Sorted(maps.Keys(t.kinds)) {
		counts := t.kinds[name]
		text += fmt.Sprintf("%-24s %6d %12d %13d\n", name, counts.tried, counts.tookEffect, counts.inCutover)
	}
	if t.cleanupsOfUsedCopies == 0 {
		return text
	}
	return text + fmt.Sprintf("%4d cleanups met an old copy that something else used\n", t.cleanupsOfUsedCopies)
}
