package move

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/preflight"
	"volume-mover/internal/problem"
	"volume-mover/test/harness"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// podOf is a pod of a controller of that kind.
func podOf(kind, name, node string, changes ...func(*corev1.Pod)) corev1.Pod {
	pod := corev1.Pod{Spec: corev1.PodSpec{NodeName: node}}
	pod.Name = name
	pod.CreationTimestamp.Time = noon.Add(-time.Hour)
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Name: "owner", Controller: new(true)}}
	for _, change := range changes {
		change(&pod)
	}
	return pod
}

func ready(pod *corev1.Pod) {
	pod.Status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(noon)},
	}
}

func dueToStop(in time.Duration) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.DeletionTimestamp = new(metav1.NewTime(noon.Add(in))) }
}

func names(pods []corev1.Pod) (all []string) {
	for _, pod := range pods {
		all = append(all, pod.Name)
	}
	return all
}

func TestAnIdleFenceStartsItsClockWhenAPodWaits(t *testing.T) {
	idle := api.Fence{Number: 3, Idle: true, StartedAt: metav1.NewMicroTime(noon)}
	later := metav1.NewMicroTime(noon.Add(time.Hour))
	old := podOf("ReplicaSet", "old", "")
	if got := woken(idle, []corev1.Pod{old}, later); got != idle {
		t.Errorf("a pod from before the fence makes it %+v", got)
	}
	young := podOf("ReplicaSet", "young", "", func(pod *corev1.Pod) { pod.CreationTimestamp.Time = later.Time })
	if got := woken(idle, []corev1.Pod{old, young}, later); got != (api.Fence{Number: 3, StartedAt: later, Pods: 1}) {
		t.Errorf("a new pod makes it %+v", got)
	}
}

func TestAFenceWithNoDeadlineEndsWithItsNode(t *testing.T) {
	const idle = "status: {sourceNode: a, fence: {idle: true}}"
	const timed = "status: {sourceNode: a, fence: {}}"
	for _, c := range []struct {
		spec, status, gone string
		want               problem.Reason
	}{
		{"", idle, "", ""},
		{"", idle, "a", problem.SourceNodeDeleted},
		{"", idle, "b", problem.TargetNodeDeleted},
		{"", timed, "a", ""}, // its deadline gives only the cutover up
		{"discardNewWrites: true", idle, "a", ""},
		{"discardNewWrites: true", idle, "b", problem.TargetNodeDeleted},
	} {
		m := offlineMove(t, "{spec: {targetNode: b, "+c.spec+"}, "+c.status+"}")
		exists := func(name string) (bool, error) { return name != c.gone, nil }
		if err := missingNode(m.VolumeMove, m.nodesOfFence(), exists); problem.In(err).Reason() != c.want {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestObstaclesThatNeedNoDryRun(t *testing.T) {
	spent := *harness.Parse[*policyv1.PodDisruptionBudget](t, "{metadata: {name: pdb}, spec: {selector: {}}}")
	roomy := spent
	roomy.Status.DisruptionsAllowed = 1
	for name, c := range map[string]struct {
		spec   string
		claim  string
		pod    corev1.Pod
		budget policyv1.PodDisruptionBudget
		want   problem.Reason
	}{
		"none":             {"", "data", podOf("ReplicaSet", "p", "a", ready), roomy, ""},
		"a new claim":      {"", "wal", podOf("ReplicaSet", "p", "a"), roomy, problem.AnotherClaim},
		"a Job":            {"", "data", podOf("Job", "p", "a"), roomy, problem.JobRunning},
		"a Job given up":   {"discardNewWrites: true", "data", podOf("Job", "p", "a"), roomy, ""},
		"a spent budget":   {"", "data", podOf("ReplicaSet", "p", "a", ready), spent, problem.EvictionBlocked},
		"a pod that's ill": {"", "data", podOf("ReplicaSet", "p", "a"), spent, ""},
		"overruled": {"overrule: {disruptionBudgets: true}", "data", podOf("ReplicaSet", "p", "a", ready), spent,
			""},
	} {
		m := harness.Parse[*api.VolumeMove](t, "{spec: {"+c.spec+"}, status: {volumes: [{claim: data}]}}")
		plan := preflight.Plan{Volumes: make([]preflight.Volume, 1), Pods: []corev1.Pod{c.pod}}
		plan.Volumes[0].Claim = c.claim
		err := foreseeObstacle(m, plan, []policyv1.PodDisruptionBudget{c.budget})
		if problem.Awaited(err).Reason() != c.want {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAFenceStaysWhileAReplacedPodIsStopping(t *testing.T) {
	for name, c := range map[string]struct {
		pod  corev1.Pod
		want problem.Reason
	}{
		"running":               {podOf("ReplicaSet", "p", "a"), ""},
		"stopping":              {podOf("ReplicaSet", "p", "a", dueToStop(time.Second)), problem.PodStopping},
		"of a StatefulSet":      {podOf("StatefulSet", "p", "a", dueToStop(time.Second)), ""},
		"on a node that's away": {podOf("ReplicaSet", "p", "a", dueToStop(-time.Minute)), ""},
	} {
		if got := stoppingPod([]corev1.Pod{c.pod}, noon); reasonOf(got) != c.want {
			t.Errorf("%s: %v", name, got)
		}
	}
}

func TestPodsGoBackToACordonedSource(t *testing.T) {
	const up = `{spec: {unschedulable: true}, status: {conditions: [{type: Ready, status: "True"}]}}`
	waiting := podOf("ReplicaSet", "waiting", "")
	leaving := podOf("ReplicaSet", "leaving", "a", dueToStop(time.Second))
	for name, c := range map[string]struct {
		node    string
		pods    []corev1.Pod
		bound   []string
		settled bool
	}{
		"a replacement":       {up, []corev1.Pod{waiting}, []string{"waiting"}, true},
		"none yet":            {up, nil, nil, false},
		"one still leaving":   {up, []corev1.Pod{leaving, waiting}, []string{"waiting"}, false},
		"cordoned, and away":  {"{spec: {unschedulable: true}}", []corev1.Pod{waiting}, nil, false},
		"tainted, being away": {"{spec: {taints: [{key: k, effect: NoSchedule}]}}", []corev1.Pod{waiting}, nil, true},
	} {
		toBind, settled := planReturn(harness.Parse[*corev1.Node](t, c.node), c.pods, &api.Fence{Pods: 1})
		if !slices.Equal(names(toBind), c.bound) || settled != c.settled {
			t.Errorf("%s: %v are bound, and settled is %t", name, names(toBind), settled)
		}
	}
}

func TestWhoIsBackAfterTheRebind(t *testing.T) {
	pods := []corev1.Pod{
		podOf("ReplicaSet", "back", "b", ready), podOf("ReplicaSet", "starting", "b"), podOf("Job", "job", "b", ready),
		podOf("ReplicaSet", "elsewhere", "c", ready), podOf("ReplicaSet", "waiting", ""),
	}
	local := takeRoll(harness.Parse[*api.VolumeMove](t, "{spec: {targetNode: b}, status: {volumes: [{}]}}"), pods)
	if !slices.Equal(local.ready, []string{"back"}) || !slices.Equal(names(local.astray), []string{"elsewhere"}) {
		t.Errorf("on a local volume, %v are ready and %v astray", local.ready, names(local.astray))
	}
	toShared := harness.Parse[*api.VolumeMove](t, "{spec: {targetNode: b}, status: {volumes: [{targetShared: true}]}}")
	shared := takeRoll(toShared, pods)
	if len(shared.ready) != 2 || len(shared.astray) != 0 {
		t.Errorf("on a shared volume, %v are ready and %v astray", shared.ready, names(shared.astray))
	}
}

func TestDowntimeLeavesOutTheTimeThatTheControllerWasAway(t *testing.T) {
	fence := &api.Fence{Pods: 1, StartedAt: metav1.NewMicroTime(noon.Add(-3 * time.Second))}
	for seenAfter, want := range map[time.Duration]time.Duration{
		200 * time.Millisecond: 3200 * time.Millisecond,
		time.Hour:              4 * time.Second,
	} {
		if got := downtime(fence, noon, noon.Add(seenAfter)); got != want {
			t.Errorf("seen %s later, it is %s", seenAfter, got)
		}
	}
}

func TestADiscardCountsAndNamesThePodsOfADeadNode(t *testing.T) {
	dead := podOf("StatefulSet", "dead", "a", dueToStop(-time.Second))
	pods := []corev1.Pod{dead, podOf("ReplicaSet", "one", ""), podOf("ReplicaSet", "two", "")}
	if discarded, copied := (discarding{}).replaced(pods), (copying{}).replaced(pods); discarded != 2 || copied != 1 {
		t.Errorf("a discard expects %d pods back, and a copy %d", discarded, copied)
	}
	if got := stuckOnDeadNode(pods, "a", noon); reasonOf(got) != problem.PodOnDeadNode {
		t.Errorf("past its grace period, the pod gives %v", got)
	}
	if got := stuckOnDeadNode(pods, "a", noon.Add(-time.Minute)); got != nil {
		t.Errorf("within its grace period, the pod gives %v", got)
	}
}
