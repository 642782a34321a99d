package drain

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/problem"
	"volume-mover/test/harness"
)

// kept is the record of /v/site of a node.
func (s *scene) kept(node, status string) {
	s.Nodes[2].Annotations = map[string]string{}
	if node == "old" {
		s.Nodes[2].Annotations[api.KeepDirsAnnotation] = "/v/site"
	}
	s.Kept = append(s.Kept, harness.Parsef[api.KeptDirectory](s,
		"{spec: {node: %s, path: /v/site}, status: {home: {nodeUID: %[1]s}, %s}}", node, status))
}

func TestWhatHoldsADrainThatHasStartedByItself(t *testing.T) {
	const keptOnA = "phase: Kept, copy: {node: a, nodeUID: a}"
	for _, c := range []struct {
		name  string
		setUp func(*scene)
		want  problem.Reason
	}{
		{"nothing", func(*scene) {}, ""},
		{"the control plane", func(s *scene) {
			s.Nodes[2].Labels["node-role.kubernetes.io/control-plane"] = ""
			etcd := s.pod("Node")
			etcd.Namespace = "kube-system"
			etcd.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "x"}
			s.mountHost(&etcd.Spec, "/var/lib/etcd", false)
		}, ""},
		{"a disk of a zone that has no other node", func(s *scene) {
			pv := s.claim("x", 1)
			pv.Spec.PersistentVolumeSource = corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{}}
			pv.Spec.NodeAffinity.Required.NodeSelectorTerms[0].MatchExpressions[0].Key = corev1.LabelTopologyZone
			s.Nodes[2].Labels[corev1.LabelTopologyZone] = "old"
		}, ""},
		{"what an evicted pod wrote", func(s *scene) { s.drain.Spec.HostPaths = []string{"/srv/a"} }, problem.HostData},
		{"a directory that is leaving", func(s *scene) { s.kept("old", "phase: Leaving") }, problem.KeptCopying},
		{"one that is kept", func(s *scene) {
			s.kept("old", keptOnA)
			s.deployment("/v/site/part", 1)
		}, ""},
		{"and written to again", func(s *scene) {
			s.kept("old", keptOnA)
			s.mountHost(&s.pod("ReplicaSet").Spec, "/v/site", false)
		}, problem.KeptInUse},
		{"whose keeper has been replaced", func(s *scene) {
			s.kept("old", keptOnA)
			s.Nodes[0].UID = "new"
		}, problem.LastCopy},
		{"another's that is kept here", func(s *scene) { s.kept("gone", "phase: Kept, copy: {node: old}") },
			problem.KeptCopying},
		{"a new machine that died before its restore", func(s *scene) {
			s.kept("old", "phase: Restoring, copy: {node: a}")
			s.Nodes[2].Spec.Taints = []corev1.Taint{{Key: api.RestoringTaint}}
			s.Nodes[2].Status.Conditions = nil
		}, ""},
	} {
		s := newScene(t)
		s.drain.Spec.StartedBy = api.ByEviction
		c.setUp(s)
		s.drain.Status.Groups, s.drain.Status.Remains = Plan(&s.Cluster, &s.drain, s.answers())
		var got problem.List
		got.Add(obstacle(&s.drain))
		mayHaveData := MayHaveData(&s.Cluster)("old", s.drain.Spec)
		if got.Reason() != c.want || mayHaveData != (c.want != "") {
			t.Errorf("%s: it waits for %v, and may have data: %t", c.name, got, mayHaveData)
		}
	}
}

func TestOnlyAMoveThatHasStoppedNothingIsTriedAgain(t *testing.T) {
	drain := &api.NodeDrain{Spec: api.NodeDrainSpec{StartedBy: api.ByMachine}}
	move := new(harness.Parse[api.VolumeMove](t, "{status: {phase: Failed, step: Done}}"))
	g := api.DrainGroup{State: api.GroupFailed, Claims: []string{"x"}}
	start := time.Time{}
	if dueAnotherTry(drain, g, move, start) || !dueAnotherTry(drain, g, move, start.Add(time.Minute)) {
		t.Error("it is not tried after a pause")
	}
	g.Stopped = true
	drain.Status.Groups = []api.DrainGroup{g}
	if dueAnotherTry(drain, g, move, start.Add(time.Hour)) || !strings.Contains(obstacle(drain).Remedy, "delete") {
		t.Error("its pods would be stopped again")
	}
}
