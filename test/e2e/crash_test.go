//go:build e2e

package e2e

import (
	"bytes"
	"cmp"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"volume-mover/internal/api"
	"volume-mover/test/harness"
)

// The ways in which a write can go wrong.
const (
	refused   = "the call fails"
	replyLost = "it lands and its reply is lost"
	dies      = "it lands and the controller dies"
)

// saboteur makes every write of the controller go wrong, once, in one way.
type saboteur struct {
	way string
	// victim begins the names of the moves that it is after. It does nothing while that is nil.
	victim atomic.Pointer[string]
	kill   func()
	// check is called after each write that lands.
	check func(after string)

	mu     sync.Mutex
	tried  map[string]bool
	landed int
}

func (s *saboteur) intercept(c call) (*http.Response, error) {
	victim := s.victim.Load()
	if victim == nil || !c.writes() {
		return c.send()
	}
	// Other tests' moves may still be winding down.
	if strings.Contains(c.URL.Path, "/volumemoves/") && !strings.Contains(c.URL.Path, *victim) {
		return c.send()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// A dry run or an event changes nothing, so it comes again after each fault, for ever.
	deletes := c.Method == http.MethodDelete || strings.HasSuffix(c.URL.Path, "/eviction")
	dryRun := c.URL.Query().Has("dryRun") || deletes && bytes.Contains(c.body, []byte("All"))
	if dryRun || strings.HasSuffix(c.URL.Path, "/events") {
		return c.send()
	}
	write := c.Method + c.URL.Path
	if s.way == refused && !s.tried[write] {
		s.tried[write] = true
		return nil, errInjected
	}
	reply, err := c.send()
	if err != nil || reply.StatusCode >= http.StatusMultipleChoices {
		return reply, err
	}
	s.landed++
	delete(s.tried, write)
	s.check(c.Method + " " + c.URL.Path)
	if s.way == refused {
		return reply, nil
	}
	if s.way == dies {
		s.kill()
	}
	return nil, errors.Join(errInjected, reply.Body.Close())
}

func (s *saboteur) stop(t *testing.T) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.victim.Store(nil)
	t.Logf("%d writes went wrong", s.landed)
	if s.landed < 20 {
		t.Error("the controller's writes did not pass through the test")
	}
}

// checkInvariants is what must hold, of the volumes that the app had at the start, after any write at all.
func (a *app) checkInvariants(sources []corev1.PersistentVolume, after string) {
	ctx := a.t.Context()
	volumes, err := core.CoreV1().PersistentVolumes().List(ctx, list)
	if err != nil {
		return
	}
	move, err := mover.Moves.Get(ctx, a.namespace, get)
	if err != nil || move.Spec.Cleanup {
		return
	}
	sharers := map[string]int{}
	for _, pv := range volumes.Items {
		sharers[storageOf(&pv)]++
	}
	claimOfSource := map[string]types.UID{}
	for _, pv := range sources {
		claimOfSource[storageOf(&pv)] = pv.Spec.ClaimRef.UID
		if sharers[storageOf(&pv)] == 0 {
			a.t.Errorf("after %s, no volume keeps track of %s", after, storageOf(&pv))
		}
	}
	for _, pv := range volumes.Items {
		storage := storageOf(&pv)
		ref := cmp.Or(pv.Spec.ClaimRef, &corev1.ObjectReference{})
		committed := move.Status.CommittedAt != nil
		claimed := ref.Namespace == a.namespace && ref.UID != "" && pv.Status.Phase != corev1.VolumeReleased
		claim, isSource := claimOfSource[storage]
		deletable := pv.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimRetain
		switch {
		case !strings.Contains(storage, a.namespace):
		case isSource && deletable && (ref.UID != claim || committed):
			a.t.Errorf("after %s, the source can be reclaimed through %s", after, pv.Name)
		case deletable && sharers[storage] > 1:
			a.t.Errorf("after %s, %s can reclaim storage that it shares", after, pv.Name)
		case !isSource && ref.Namespace == a.namespace && !committed:
			a.t.Errorf("after %s, a claim can get a copy that is not committed", after)
		case !isSource && deletable && committed && !claimed:
			a.t.Errorf("after %s, the copy can be reclaimed through %s", after, pv.Name)
		}
	}
}

func TestEveryWriteOfAMoveCanGoWrong(t *testing.T) {
	const swapped, mixed = "a swapped volume", "a recreated claim and a swapped volume"
	manifests := map[string]string{
		swapped: claimOf("local-path", "data") + deployment,
		mixed:   claimOf("csi", "data") + claimOf("local-path", "wal") + withWAL.Replace(deployment),
	}
	type variant struct{ what, way, ending string }
	var all []variant
	for _, what := range []string{swapped, mixed} {
		for _, way := range []string{refused, replyLost, dies} {
			all = append(all, variant{what, way, "cleanup"}, variant{what, way, "cancel"})
		}
	}
	for _, v := range sample(all, variant{mixed, dies, "cleanup"}, variant{mixed, refused, "cancel"}) {
		t.Run(v.what+": "+v.way+", up to a "+v.ending, func(t *testing.T) {
			s := &saboteur{way: v.way, tried: map[string]bool{}}
			a := newAppOf(t, manifests[v.what])
			volumes := harness.Must(core.CoreV1().PersistentVolumes().List(t.Context(), list))(t)
			sources := slices.DeleteFunc(volumes.Items, func(pv corev1.PersistentVolume) bool {
				return !strings.Contains(storageOf(&pv), a.namespace)
			})
			a.inPod(source, "mkdir -p /wal && echo kept >/wal/segment")
			s.check = func(after string) { a.checkInvariants(sources, after) }
			controller := newOwnController(t, s.intercept)
			s.kill = func() {
				controller.Kill()
				controller.start()
			}
			s.victim.Store(&a.namespace)
			end := target
			if v.ending == "cleanup" {
				a.start()
				a.awaitPhase(api.Succeeded)
				a.cleanUp()
			} else {
				a.inPod(source, "echo 12 >/data/linger") // so that the cancel finds the fence up
				a.start()
				a.awaitMove("the eviction", func(s api.VolumeMoveStatus) bool {
					return strings.Contains(s.Message, "to stop")
				})
				ctl(t, "transfer", "cancel", a.namespace).Expect(0)
				end = source
			}
			a.expectLeftovers()
			a.expectServed(source, end)
			if v.what == mixed && a.inPod(end, "cat /wal/segment") != "kept" {
				t.Error("the second volume has lost its data")
			}
			for _, node := range []string{source, target} {
				left := onNode(t, node, "ls "+volumeRoot+" /var/lib/loop-csi | grep -c "+a.namespace+" || true")
				if node != end && left != "0" {
					t.Errorf("%s copies are left on %s", left, node)
				}
			}
			s.stop(t)
		})
	}
}

func TestTheCommandOutlastsALostAPIConnection(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	var down atomic.Bool
	kubeconfig, proxy := newProxy(t, config, func(c call) (*http.Response, error) {
		if down.Load() {
			panic(http.ErrAbortHandler) // drops the connection
		}
		return c.send()
	})
	command := harness.Start(t, moverCtl, a.startArgs("--kubeconfig", kubeconfig)...)
	eventually(t, "the move to start", func() bool { return strings.Contains(command.Stderr.String(), "Moving") })
	down.Store(true)
	proxy.CloseClientConnections()
	a.awaitPhase(api.Succeeded)
	eventually(t, "the command to notice", func() bool {
		return strings.Contains(command.Stderr.String(), "goes on in the cluster")
	})
	down.Store(false)
	command.Wait(patience).Expect(0).Prints("runs on " + target)
}

func TestOfTwoMovesOfAClaimOneWins(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	names := map[string]string{a.namespace: target, a.namespace + "-rival": bystander}
	manifest := ""
	for name, node := range names {
		manifest += `
---
apiVersion: mover.storage/v1alpha1
kind: VolumeMove
metadata: {name: ` + name + `}
spec: {namespace: ` + a.namespace + `, claims: [data], targetNode: ` + node + `, cutover: manual}`
		t.Cleanup(func() { kubectl(t, "delete", "volumemove", name, "--wait=false", "--ignore-not-found") })
	}
	apply(t, "default", manifest)
	moves := map[api.Phase]*api.VolumeMove{}
	eventually(t, "one move to win", func() bool {
		clear(moves)
		for name := range names {
			move := harness.Must(mover.Moves.Get(t.Context(), name, get))(t)
			moves[move.Status.Phase] = move
		}
		return moves[api.Ready] != nil && moves[api.Failed] != nil && moves[api.Failed].Status.Step == api.StepDone
	})
	winner, loser := moves[api.Ready], moves[api.Failed]
	if !regexp.MustCompile(`by ` + winner.Name + `;`).MatchString(loser.Status.Message) {
		t.Errorf("the loser says %q", loser.Status.Message)
	}
	ctl(t, "transfer", "start", "data", "-n", a.namespace, "--to-node", loser.Spec.TargetNode).Expect(1).
		ComplainsInOneLine("being moved by " + winner.Name)
	ctl(t, "transfer", "cutover", winner.Name).Expect(0)
	a.expectData(winner.Spec.TargetNode)
	left := a.leftovers()
	copies := onNode(t, loser.Spec.TargetNode, "ls "+volumeRoot+" | grep "+a.namespace+" || true")
	if len(left) != 1 || copies != "" {
		t.Errorf("the loser left something behind: %v %s", left, copies)
	}
}

func TestAPodThatHasEndedHoldsNothingUpThoughItsObjectStays(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	pod := a.awaitPod(source).Name
	setFinalizers := func(list string) {
		kubectl(t, "patch", "pod", pod, "-n", a.namespace, "-p", `{"metadata":{"finalizers":`+list+`}}`)
	}
	setFinalizers(`["example.com/kept"]`)
	t.Cleanup(func() { setFinalizers("null") })
	ctl(t, a.startArgs()...).Expect(0)
	a.expectServed(source, target)
}

func TestAPodRecreatedInMidCopyStartsOnTheSource(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	onNode(t, source, "echo 100 >"+a.dir+"/linger") // the first pod is killed before its last write
	a.start("--bwlimit", "32KiB")
	move := a.awaitMove("part of the copy", func(s api.VolumeMoveStatus) bool { return s.Progress.SentBytes > 0 })
	first := a.awaitPod(source)
	a.crashed = true
	kubectl(t, "delete", "pod", "-n", a.namespace, first.Name, "--now")
	if second := a.awaitPod(source); second.UID == first.UID {
		t.Fatal("the pod was not recreated")
	}

	onNode(t, source, "rm "+a.dir+"/linger")

	// A claim that asks for the copy by name does not get it.
	apply(t, a.namespace, `
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: thief}
spec:
  volumeName: `+move.Status.Volumes[0].NewVolume+`
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}`)
	eventually(t, "the binder to refuse", func() bool {
		events := kubectl(t, "get", "events", "-n", a.namespace, "--field-selector", "involvedObject.name=thief")
		return strings.Contains(events, "already bound")
	})
	a.awaitPhase(api.Copying)
	ctl(t, "transfer", "cancel", a.namespace).Expect(0).Prints("Cancelled")
	a.expectUntouched()
}
