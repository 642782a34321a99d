package eviction

import (
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/problem"
	"volume-mover/test/harness"
)

func TestWhichEvictionsPass(t *testing.T) {
	const later, gone, passes = http.StatusTooManyRequests, http.StatusNotFound, http.StatusOK
	tied := func(r *request) { r.tied = "data" }
	hosted := func(r *request) {
		r.pod.Spec = harness.Parse[corev1.PodSpec](t,
			"{volumes: [{name: v, hostPath: {path: /srv/a/b}}], containers: [{volumeMounts: [{name: v}]}]}")
	}
	ours := func(name string) func(*request) {
		return func(r *request) {
			r.pod.Namespace = api.Namespace
			r.pod.Labels = map[string]string{api.NameLabel: name}
		}
	}
	annotate := func(key, value string) func(*request) { return func(r *request) { r.node.Annotations[key] = value } }
	kept := annotate(api.KeepDirsAnnotation, "/srv/a")
	onlyWritersLeft := func(r *request) { r.guard.Status.Reason = problem.KeptInUse }
	uncordoned := func(r *request) { r.node.Spec.Unschedulable = false }
	released := func(r *request) { r.guard.Status.Phase = api.GuardReleased }
	type changes []func(*request)
	for _, c := range []struct {
		name  string
		setUp changes
		want  int32
	}{
		{"no local data", nil, passes},
		{"a local claim", changes{tied}, later},
		{"before there is a guard", changes{tied, func(r *request) { r.guard = nil }}, later},
		{"not cordoned", changes{tied, uncordoned}, passes},
		{"not labelled", changes{tied, func(r *request) { r.node.Labels = nil }}, passes},
		{"given up", changes{tied, annotate(api.AllowDeleteAnnotation, "true")}, passes},
		{"released", changes{tied, released}, passes},
		{"an earlier Node was released", changes{tied, released, func(r *request) { r.node.UID = "new" }}, later},
		{"finished", changes{tied, func(r *request) { r.pod.Status.Phase = corev1.PodSucceeded }}, passes},
		{"a host directory", changes{hosted}, later},
		{"which is ignored", changes{hosted, annotate(api.IgnoreHostPathsAnnotation, "/srv")}, passes},
		{"which is kept, while other data leaves", changes{hosted, kept}, later},
		{"and at the end", changes{hosted, kept, onlyWritersLeft}, passes},
		{"the controller", changes{ours(api.ControllerName)}, later},
		{"the controller, once the data has left", changes{ours(api.ControllerName), released}, passes},
		{"the guard pod, even with no cordon", changes{ours(api.GuardName), uncordoned}, later},
		{"a replacement", changes{uncordoned, func(r *request) { r.movedFrom = "old" }}, gone},
	} {
		r := request{
			pod: &corev1.Pod{},
			node: new(harness.Parsef[corev1.Node](t, "{metadata: {name: a, uid: a, annotations: {},"+
				" labels: {%s: move}}, spec: {unschedulable: true}}", api.OnDrainLabel)),
			guard: new(harness.Parse[api.NodeGuard](t, "{status: {phase: Holding, nodeUID: a}}")),
		}
		for _, change := range c.setUp {
			change(&r)
		}
		if got := r.judge(); got.Result.Code != c.want || got.Allowed != (c.want == passes) {
			t.Errorf("%s: the answer is %v", c.name, got.Result)
		}
	}
}

func TestAPodOnANodeThatIsDrainedTooIsNotTakenForAReplacement(t *testing.T) {
	r := request{pod: &corev1.Pod{}, node: &corev1.Node{}}
	if !r.mayBeReplacement() {
		t.Error("a new pod on a node in use is none")
	}
	r.node.Spec.Unschedulable = true
	if r.mayBeReplacement() {
		t.Error("one on a cordoned node is")
	}
	r.node = nil
	r.now = r.now.Add(time.Hour)
	if r.mayBeReplacement() {
		t.Error("an old one is")
	}
}
