package move

import (
	"errors"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/problem"
	"volume-mover/test/harness"
)

// half is a move with some more fields in its spec and its link, and a status. It has journalled the fence 5.
func half(t *testing.T, partnersSide api.Side, spec, link, talk string) *move {
	t.Helper()
	return offlineMove(t, `
spec: {partner: {side: `+string(partnersSide)+`, move: other, otherCluster: true}, link: {`+link+`}, `+spec+`}
status: {fence: {number: 5}, talk: {`+talk+`}}`)
}

// verdictOf names what a step's outcome leads to.
func verdictOf(outcome error) string {
	next, skips := errors.AsType[skipTo](outcome)
	_, abandons := errors.AsType[abandoned](outcome)
	switch {
	case outcome == nil:
		return "run"
	case skips:
		return string(next)
	case abandons:
		return "give the cutover up"
	case problem.IsWait(outcome):
		return "wait"
	}
	return "fail as " + string(problem.In(outcome).Reason())
}

func TestAReceiverThatHasSealedDoesOnlyAsItIsTold(t *testing.T) {
	const sealed = "says: {sealed: 5}, "
	for name, c := range map[string]struct{ spec, link, talk, want string }{
		"it has not sealed":    {"", "", "heard: {fence: 5}", "run"},
		"it hears nothing":     {"", "", sealed + "heard: {fence: 5}", "wait"},
		"it is cancelled":      {"cancel: true", "", sealed + "heard: {fence: 5}", "wait"},
		"the sender commits":   {"", "", sealed + "heard: {fence: 5, committed: true}", "Rebind"},
		"despite a cancel":     {"cancel: true", "", sealed + "heard: {fence: 5, committed: true}", "Rebind"},
		"the fence is lifted":  {"", "", sealed + "heard: {fence: 0}", "give the cutover up"},
		"another fence":        {"", "", sealed + "heard: {fence: 7, committed: true}", "give the cutover up"},
		"the sender gives up":  {"", "", sealed + "heard: {committed: true, abort: Cancelled}", "fail as Cancelled"},
		"the sender is gone":   {"", "gone: true", sealed + "heard: {fence: 5}", "Rebind"},
		"gone, and cancelled":  {"cancel: true", "gone: true", sealed + "heard: {fence: 5}", "fail as PartnerGone"},
		"gone, and deleted":    {"", "gone: true", sealed + "heard: {fence: 5}", "Rebind"},
		"gone before the seal": {"", "gone: true", "heard: {fence: 5}", "fail as PartnerGone"},
	} {
		m := half(t, api.Source, c.spec, c.link, c.talk)
		if strings.HasSuffix(name, "deleted") {
			m.DeletionTimestamp = new(metav1.Now())
		}
		if got := verdictOf(m.party.heed(api.StepFinalPass)); got != c.want {
			t.Errorf("%s: it would %s, and not %s", name, got, c.want)
		}
	}
}

func TestASenderCommitsOnlyOnASealOfItsOwnFence(t *testing.T) {
	for heard, want := range map[string]string{"": "wait", "sealed: 3": "wait", "sealed: 5": "run"} {
		m := half(t, api.Destination, "", "", "heard: {"+heard+"}")
		if got := verdictOf(m.party.agree()); got != want {
			t.Errorf("having heard %q, it would %s", heard, got)
		}
	}
}

func TestWhatASenderMakesOfALetter(t *testing.T) {
	const gaveUp, bound = "gaveUp: 5, gaveUpFor: {reason: ClaimExists}", "bound: [{claim: data, uid: u}]"
	for _, c := range []struct {
		step        api.Step
		heard, want string
	}{
		{api.StepCopy, "abort: Failed, problems: [{reason: DiskFull}]", "fail as DiskFull"},
		{api.StepEvict, gaveUp, "give the cutover up"},
		{api.StepEvict, "gaveUp: 3, gaveUpFor: {reason: ClaimExists}", "run"},
		{api.StepRebind, gaveUp, "run"},
		{api.StepFinalPass, "sealed: 5, " + bound, "Rebind"},
		{api.StepCopy, bound, "fail as PartnerGone"},
	} {
		m := half(t, api.Destination, "", "", "heard: {"+c.heard+"}")
		if got := verdictOf(m.party.heed(c.step)); got != c.want {
			t.Errorf("at %s, having heard %q, it would %s, and not %s", c.step, c.heard, got, c.want)
		}
	}
}

func TestAnOlderLetterIsNotHeard(t *testing.T) {
	m := half(t, api.Source, "", "", "heard: {number: 4, fence: 5}")
	m.hear(&api.Letter{Number: 3, Abort: api.Failed})
	m.hear(nil)
	if heard := m.Status.Talk.Heard; heard.Fence != 5 || heard.Abort != "" {
		t.Errorf("it has heard %+v", heard)
	}
}

func TestAHalfThatHasPromisedStaysUntilItIsHeard(t *testing.T) {
	ended := time.Now()
	for name, c := range map[string]struct {
		talk  string
		after time.Duration
		want  bool
	}{
		"it has promised":      {"promised: true, heard: {number: 1}", time.Hour, true},
		"it has been answered": {"promised: true, heard: {number: 1, answers: 9}", 0, false},
		"it has not, just now": {"heard: {number: 1}", 0, true},
		"it has not, long ago": {"heard: {number: 1}", time.Hour, false},
		"nobody has written":   {"", 0, false},
	} {
		talk := harness.Parse[*api.Talk](t, "{says: {number: 9, abort: Cancelled}, "+c.talk+"}")
		talk.EndedAt = &metav1.Time{Time: ended}
		if got := unheard(talk, ended.Add(c.after)); got != c.want {
			t.Errorf("%s: it stays: %t", name, got)
		}
	}
}

func TestAHalfThatWaitsLongSaysHowToSettleItThoughTheAgentsAreInTouch(t *testing.T) {
	sending := half(t, api.Destination, "", "", "")
	sending.Status.Volumes = make([]api.MovedVolume, 1)
	receiving := half(t, api.Source, "", "", "says: {sealed: 5}, heard: {fence: 5}")
	for waited, want := range map[time.Duration]bool{0: false, time.Minute: true} {
		sending.Status.Since = new(metav1.NewTime(time.Now().Add(-waited)))
		receiving.Status.Since = sending.Status.Since
		for _, wait := range []error{sending.party.awaitRebind(t.Context()), receiving.party.heed(api.StepFinalPass)} {
			if told := problem.Awaited(wait).Error(); strings.Contains(told, "--other-cluster-gone") != want {
				t.Errorf("after %s, it says: %s", waited, told)
			}
		}
	}
}

func TestAReceiverThatIsOutOfTouchKeepsItsCopy(t *testing.T) {
	m := half(t, api.Source, "cancel: true", "", "heard: {number: 1}")
	if m.party.keepsCopy(false) {
		t.Error("it keeps the copy of a source that is known to be there")
	}
	m.post.trouble = "the agents are out of touch"
	if !m.party.keepsCopy(false) {
		t.Error("it deletes what may be the last copy")
	}
}

func TestASenderGivesUpAnIdleFenceWhosePassOnlyTheReceiverHasFinished(t *testing.T) {
	m := half(t, api.Destination, "maxDowntime: 1ms", "", "heard: {sealed: 5}")
	m.Status.Fence.Idle = true
	first := verdictOf(m.party.heed(api.StepFinalPass))
	time.Sleep(2 * time.Millisecond)
	if later := verdictOf(m.party.heed(api.StepFinalPass)); first != "run" || later != "give the cutover up" {
		t.Errorf("it would %s at first, and later %s", first, later)
	}
}

func TestAReceiverKeepsItsCopyUnlessTheSendersClaimIsTheSameAndHasANode(t *testing.T) {
	const failedPair = `
Nodes: [{metadata: {name: a}, status: {conditions: [{type: Ready, status: "True"}]}}]
Volumes: [{metadata: {name: pv}}]
Claims: [{metadata: {namespace: old, name: data, uid: first}, spec: {volumeName: pv}, status: {phase: Bound}}]
Moves:
  - metadata: {name: in}
    spec: {namespace: new, partner: {side: source, move: out, namespace: old, claims: [{here: data, there: data}]}}
    status: {volumes: [{claim: data, copyPin: pin}]}
  - metadata: {name: out}
    spec: {namespace: old, partner: {side: destination, move: in, namespace: new}}
    status: {volumes: [{claim: data, claimUID: first}]}`
	for name, change := range map[string]func(*facts.Cluster){
		"":                       func(*facts.Cluster) {},
		"its node is deleted":    func(c *facts.Cluster) { c.Nodes = nil },
		"it has been made again": func(c *facts.Cluster) { c.Claims[0].UID = "second" },
	} {
		cluster := harness.Parse[*facts.Cluster](t, failedPair)
		change(cluster)
		if refusal := senderLacksData(cluster, theVolume(cluster)); (refusal == nil) != (name == "") {
			t.Errorf("%q: got %v", name, refusal)
		}
	}
}

func TestOnlyTheFirstHalfWithAnIDMaySpeak(t *testing.T) {
	first, forged := half(t, api.Destination, "", "", ""), half(t, api.Source, "", "", "")
	forged.Name = "forged"
	forged.CreationTimestamp = metav1.Now()
	if first.Impersonates(forged.VolumeMove) || !forged.Impersonates(first.VolumeMove) {
		t.Error("the wrong one is taken for the impostor")
	}
}
