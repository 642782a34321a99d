package drain

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/problem"
)

func TestAVerdictIsOfNow(t *testing.T) {
	const safe = problem.Reason("")
	failed := func(s *scene) { s.drain.Status.Phase = api.Failed }
	// byFirstRelease has a drain that stored no UID, and a Node that was made so long after it.
	byFirstRelease := func(s *scene, after time.Duration) {
		s.drain.Status.NodeUID = ""
		s.drain.CreationTimestamp = metav1.Now()
		s.Nodes[2].CreationTimestamp = metav1.NewTime(s.drain.CreationTimestamp.Add(after))
	}
	for _, c := range []struct {
		name  string
		setUp func(*scene)
		// These are the reasons with the agent's answers, and while it is away.
		seen, hopeful problem.Reason
	}{
		{"nothing has changed", func(s *scene) { s.oldCopy() }, safe, safe},
		{"a claim has come", func(s *scene) { s.claim("x", 0) }, problem.ClaimOnNode, problem.ClaimOnNode},
		{"a move has only been asked for", func(s *scene) { s.move("targetNode: old", "") },
			problem.MoveNeedsNode, problem.MoveNeedsNode},
		{"it was cancelled", func(s *scene) {
			failed(s)
			s.move("targetNode: old", "phase: Cancelled")
		}, safe, safe},
		{"an old copy has become the last", func(s *scene) {
			s.oldCopy()
			s.Claims = nil
		}, problem.LastCopy, problem.LastCopy},
		{"an old copy has yet to pass its audit", func(s *scene) { s.trackedOldCopy(nil) },
			problem.Auditing, problem.Auditing},
		{"it has failed", func(s *scene) { s.trackedOldCopy(&api.Audit{DifferenceCount: 1}) },
			problem.AuditFailed, problem.AuditFailed},
		{"it has passed", func(s *scene) { s.trackedOldCopy(&api.Audit{}) }, safe, safe},
		{"a pod writes to the host", func(s *scene) { s.mountHost(&s.pod("Job").Spec, "/v/app", false) },
			problem.HostData, problem.HostData},
		{"a directory has been filled", func(s *scene) { s.deployment("/v/app", 1) }, problem.HostData, safe},
		{"only the agent can say that it is empty again", func(s *scene) {
			failed(s)
			s.deployment("/v/app", 0)
		}, safe, problem.AgentNotReady},
		{"another Node has the name", func(s *scene) { s.Nodes[2].UID = "new" },
			problem.NodeReplaced, problem.NodeReplaced},
		{"the first release drained this Node", func(s *scene) { byFirstRelease(s, -time.Hour) }, safe, safe},
		{"it drained an earlier one", func(s *scene) { byFirstRelease(s, time.Hour) },
			problem.NodeReplaced, problem.NodeReplaced},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newScene(t)
			s.drain.Status = api.NodeDrainStatus{Standing: api.Standing{Phase: api.Succeeded}, NodeUID: "old"}
			c.setUp(s)
			expect := func(seen sight, want problem.Reason) {
				v := judgeAgain(&s.Cluster, &s.drain, seen)
				got := v.reason
				if got == problem.LiveDataLeft {
					got = v.remains[0].Reason
				}
				if got != want || (v.phase == api.Succeeded) != (want == safe) {
					t.Errorf("with hope %t the verdict is %+v, and not %q", seen.hopeful, v, want)
				}
				status := s.drain.Status
				v.writeTo(&status)
				if v.changes(&status) {
					t.Errorf("%+v would be written for ever", v)
				}
			}
			expect(sightOf(s.answers()), c.seen)
			expect(sight{hopeful: true}, c.hopeful)
		})
	}
}

func TestAVerdictCountsWhatIsLeft(t *testing.T) {
	groups := []api.DrainGroup{
		{Claims: []string{"a"}, State: api.GroupMoved}, {Claims: []string{"b", "c"}, State: api.GroupBlocked},
	}
	remains := []api.Remain{
		{Reason: problem.ClaimOfOtherNamespace, Live: true},
		{Reason: problem.HostData, Live: true},
		{Reason: problem.ClaimEphemeral},
	}
	const want = "old must not be removed yet: it still has 3 claims and 1 other place with live data"
	if got := verdictOn("old", groups, remains).message; got != want {
		t.Errorf("the message is %q", got)
	}
}

func TestADrainWithNothingElseToDoWaitsForAnAuditThatRuns(t *testing.T) {
	for name, c := range map[string]struct {
		audit *api.Audit
		group api.GroupState
		waits bool
	}{
		"it runs":                {nil, api.GroupMoved, true},
		"another group can move": {nil, api.GroupWaiting, false},
		"it cannot be made":      {&api.Audit{Error: "lost"}, api.GroupMoved, false},
	} {
		s := newScene(t)
		s.trackedOldCopy(c.audit)
		s.drain.Status.Standing = api.Standing{Phase: api.Draining, Groups: []api.DrainGroup{{State: c.group}}}
		if got := awaitedAudit(&s.drain, s.Moves); (got != nil) != c.waits {
			t.Errorf("%s: it waits for %v", name, got)
		}
	}
}
