package drain

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/problem"
	"volume-mover/test/harness"
)

func drainWith(parallel int32, states ...api.GroupState) *api.NodeDrain {
	drain := &api.NodeDrain{}
	drain.Spec.Parallel = parallel
	for _, state := range states {
		g := api.DrainGroup{Namespace: "ns", Claims: []string{"x"}, State: state, TargetNode: "a"}
		if g.Busy() {
			g.Move = "busy"
		}
		drain.Status.Groups = append(drain.Status.Groups, g)
	}
	return drain
}

func TestAGroupFollowsItsMove(t *testing.T) {
	const podsLate = "phase: Succeeded, fence: {pods: 1}, volumes: [{claim: x}]"
	const givenUp = "phase: Ready, abandoned: late, reason: Why"
	for _, c := range []struct {
		name, status     string
		podReady, queued bool
		retries          int32
		state            api.GroupState
		reason           problem.Reason
	}{
		{name: "deleted", state: api.GroupFailed, reason: problem.GroupMoveDeleted},
		{name: "waiting", status: "phase: Copying, reason: Why", state: api.GroupMoving, reason: "Why"},
		{name: "failed", status: "phase: Failed, reason: Why", state: api.GroupFailed, reason: "Why"},
		{name: "given up", status: givenUp, retries: 1, state: api.GroupMoving, reason: "Why"},
		{name: "given up for the last time", status: givenUp, retries: 2, state: api.GroupFailed, reason: "Why"},
		{name: "with no reason", status: "phase: Cancelled", state: api.GroupFailed, reason: problem.GroupMoveFailed},
		{name: "done", status: podsLate + ", downtime: 1s", queued: true, state: api.GroupMoved},
		{
			name: "done, with a note", status: podsLate + ", downtime: 1s, reason: ClaimRecreatedByOther",
			state: api.GroupMoved, reason: problem.ClaimRecreatedByOther,
		},
		{name: "late", status: podsLate, queued: true, state: api.GroupStarting, reason: problem.GroupPodsNotReady},
		{name: "the last is late", status: podsLate, state: api.GroupMoved, reason: problem.GroupPodsNotReady},
		{name: "pods ready at last", status: podsLate, podReady: true, queued: true, state: api.GroupMoved},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newScene(t)
			drain := drainWith(1, api.GroupMoving)
			if c.queued {
				drain = drainWith(1, api.GroupMoving, api.GroupWaiting)
			}
			var move *api.VolumeMove
			if c.status != "" {
				move = s.move("targetNode: a", c.status)
			}
			pod := s.pod("ReplicaSet", "x")
			if c.podReady {
				pod.Status = s.AgentPods[0].Status
			}
			drain.Status.Groups[0].Retries = c.retries
			got := follow(ofDrain(drain), drain.Status.Groups[0], move, s.Pods)
			if got.State != c.state || got.Reason != c.reason {
				t.Errorf("the group is %+v", got)
			}
		})
	}
}

func TestAPlanWaitsForAgents(t *testing.T) {
	now := time.Now()
	for _, c := range []struct {
		name     string
		node     int
		age      time.Duration
		cordoned bool
		waits    bool
	}{
		{name: "the node's own, however long", node: 2, age: time.Hour, waits: true},
		{name: "a target's that is starting", age: time.Second, waits: true},
		{name: "but not for ever", age: time.Hour},
		{name: "and not that of a node that is no target", age: time.Second, cordoned: true},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newScene(t)
			s.AgentPods[c.node].Status.Conditions = nil
			s.AgentPods[c.node].CreationTimestamp = metav1.NewTime(now.Add(-c.age))
			s.Nodes[c.node].Spec.Unschedulable = c.cordoned
			if got := agentAway(&s.Cluster, &s.drain, now); (got != nil) != c.waits {
				t.Errorf("it waits for %v", got)
			}
		})
	}
}

func TestPodsThatMayPassTheCordon(t *testing.T) {
	status := drainWith(1, api.GroupMoving, api.GroupMoved, api.GroupBlocked).Status
	status.Remains = []api.Remain{{Reason: problem.ClaimOfOtherNamespace, Object: problem.Claim("other", "z")}}
	if got := claimsStaying(&status); len(got["ns"]) != 1 || !slices.Equal(got["other"], []string{"z"}) {
		t.Errorf("the claims that stay are %v", got)
	}

	s := newScene(t)
	s.oldCopy()
	here := s.claim("here", 1)
	for name, c := range map[string]struct {
		other *corev1.PersistentVolume
		want  bool
	}{
		"all are here":     {here, true},
		"one is unbound":   {nil, false},
		"one is elsewhere": {&s.Volumes[0], false},
		"one is locked":    {&s.Volumes[1], false},
	} {
		if got := usableOn(&s.Nodes[2], []*corev1.PersistentVolume{here, c.other}); got != c.want {
			t.Errorf("%s: usableOn is %t", name, got)
		}
	}
}

func TestASizeIsRememberedButNotEmptiness(t *testing.T) {
	sizes := map[string]int64{}
	first := harness.Parse[api.Survey](t, "{spec: {directories: [{name: q, measure: true}]},"+
		" status: {directories: [{name: q, bytes: 7, empty: true}]}}")
	second := harness.Parse[api.Survey](t, "{spec: {directories: [{name: q}]}, status: {directories: [{name: q}]}}")
	withSizes(&first, sizes)
	if got := withSizes(&second, sizes).Directories[0]; got.Bytes != 7 || got.Empty {
		t.Errorf("the second answer is %+v", got)
	}
}
