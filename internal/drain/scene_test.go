package drain

import (
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/paths"
	"volume-mover/test/harness"
)

// scene is a cluster in which the node old is drained. The nodes a and b have room for 100 and 90 bytes in /v.
type scene struct {
	testing.TB
	facts.Cluster
	drain api.NodeDrain
	// disk has the size of each directory of the node old.
	disk map[string]int64
}

func last[T any](list []T) *T { return &list[len(list)-1] }

func newScene(t testing.TB) *scene {
	s := &scene{TB: t, drain: api.NodeDrain{ObjectMeta: metav1.ObjectMeta{Name: "old"}}, disk: map[string]int64{}}
	s.node("a", 100)
	s.node("b", 90)
	s.node("old", 80)
	return s
}

func (s *scene) node(name string, free int64) {
	const ready = `conditions: [{type: Ready, status: "True"}]`
	s.Nodes = append(s.Nodes, harness.Parsef[corev1.Node](s,
		"{metadata: {name: %s, uid: %[1]s, labels: {kubernetes.io/hostname: %[1]s}},"+
			" status: {%s, allocatable: {cpu: 1, pods: 110}}}", name, ready))
	s.Agents = append(s.Agents, harness.Parsef[api.MoverAgent](s,
		"{metadata: {name: %s}, status: {roots: [{path: /v, freeBytes: %d}]}}", name, free))
	s.AgentPods = append(s.AgentPods,
		harness.Parsef[corev1.Pod](s, "{spec: {nodeName: %s}, status: {%s}}", name, ready))
}

func (s *scene) volume(name string, bytes int64) *corev1.PersistentVolume {
	pv := harness.Parsef[corev1.PersistentVolume](s,
		"{metadata: {name: %s}, spec: {local: {path: /v/%[1]s}}, status: {phase: Available}}", name)
	pv.Spec.NodeAffinity = facts.AffinityTo(&s.Nodes[2])
	s.Volumes = append(s.Volumes, pv)
	s.disk["/v/"+name] = bytes
	return last(s.Volumes)
}

func (s *scene) claim(name string, bytes int64) *corev1.PersistentVolume {
	pvc := harness.Parsef[corev1.PersistentVolumeClaim](s,
		"{metadata: {namespace: ns, name: %s, uid: %[1]s}, spec: {volumeName: %[1]s}, status: {phase: Bound}}", name)
	s.Claims = append(s.Claims, pvc)
	pv := s.volume(name, bytes)
	pv.Spec.ClaimRef = &corev1.ObjectReference{Namespace: "ns", Name: name, UID: pvc.UID}
	pv.Status.Phase = corev1.VolumeBound
	return pv
}

// usedOnA is a claim with no affinity, whose pod runs on the node a.
func (s *scene) usedOnA(bytes int64) *corev1.PersistentVolume {
	pv := s.claim("x", bytes)
	pv.Spec.NodeAffinity = nil
	s.pod("ReplicaSet", "x").Spec.NodeName = "a"
	return pv
}

// sharedWithA is a claim whose directory is the same on the nodes old and a.
func (s *scene) sharedWithA() {
	pv := s.claim("x", 1)
	pv.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteMany}
	pv.Spec.NodeAffinity.Required.NodeSelectorTerms[0].MatchExpressions[0].Values = []string{"a", "old"}
}

func (s *scene) move(spec, status string) *api.VolumeMove {
	s.Moves = append(s.Moves, harness.Parsef[api.VolumeMove](s,
		"{metadata: {name: m, uid: u}, spec: {namespace: ns, %s}, status: {%s}}", spec, status))
	return last(s.Moves)
}

const committed = `sourceNode: old, phase: Succeeded, step: KeepOldCopy, committedAt: "2026-01-01T00:00:00Z"`

// oldCopy is what is left on the node of a claim that has moved to a.
func (s *scene) oldCopy() {
	s.claim("x", 1).Spec.NodeAffinity = facts.AffinityTo(&s.Nodes[0])
	kept := s.volume("kept", 1)
	kept.Labels = map[string]string{api.MoveLabel: "m"}
	kept.Annotations = map[string]string{"mover.storage/lock": `{"version":1,"owner":"m","ownerUID":"u"}`}
	kept.Spec.ClaimRef = &corev1.ObjectReference{Namespace: api.Namespace, Name: "parked-u"}
	s.move("targetNode: a", committed+", volumes: [{claim: x, claimUID: x, oldVolume: kept}]")
}

// keptCopy is a move to the node that has failed, and keeps what it had copied.
func (s *scene) keptCopy() {
	s.disk["/v/new"] = 1
	s.move("targetNode: old", "phase: Failed, step: Done, abort: {keepCopy: true},"+
		" volumes: [{claim: x, newVolume: new, targetPath: /v/new}]")
}

func (s *scene) trackedOldCopy(audit *api.Audit) {
	s.oldCopy()
	status := &last(s.Moves).Status
	status.SourceNode = s.drain.Name
	status.Volumes[0].OldCopy = api.OldCopyWhole
	status.Volumes[0].Tracked = true
	status.Volumes[0].Audit = audit
}

func (s *scene) pod(kind string, claims ...string) *corev1.Pod {
	pod := harness.Parsef[corev1.Pod](s, "{metadata: {namespace: ns, name: p%d, uid: p%[1]d,"+
		" ownerReferences: [{apiVersion: apps/v1, kind: %s, name: set, uid: set, controller: true}]},"+
		" spec: {nodeName: old, containers: [{}]}}", len(s.Pods), kind)
	for _, claim := range claims {
		volume := harness.Parsef[corev1.Volume](s, "{persistentVolumeClaim: {claimName: %s}}", claim)
		pod.Spec.Volumes = append(pod.Spec.Volumes, volume)
	}
	s.Pods = append(s.Pods, pod)
	return last(s.Pods)
}

func (s *scene) mountHost(spec *corev1.PodSpec, dir string, readOnly bool) {
	spec.Volumes = append(spec.Volumes, harness.Parsef[corev1.Volume](s, "{name: %s, hostPath: {path: %[1]s}}", dir))
	container := &spec.Containers[0]
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: dir, ReadOnly: readOnly})
}

// deployment has no pod yet, and writes to a host directory, which has so many bytes on the node old.
func (s *scene) deployment(dir string, bytes int64) *corev1.PodSpec {
	s.ReplicaSets = append(s.ReplicaSets, harness.Parse[appsv1.ReplicaSet](s,
		"{metadata: {namespace: ns, name: set, uid: set,"+
			" ownerReferences: [{kind: Deployment, name: web, uid: web, controller: true}]},"+
			" spec: {template: {spec: {containers: [{}]}}}}"))
	spec := &last(s.ReplicaSets).Spec.Template.Spec
	s.mountHost(spec, dir, false)
	s.disk[dir] = bytes
	return spec
}

// answers are what an agent with the scene's disk would say.
func (s *scene) answers() (answers []api.SurveyStatus) {
	for _, spec := range Questions(&s.Cluster, &s.drain) {
		if len(spec.Directories) > 256 {
			s.Fatalf("no Survey takes %d questions", len(spec.Directories))
		}
		var status api.SurveyStatus
		for _, question := range spec.Directories {
			status.Directories = append(status.Directories, s.answer(question))
		}
		answers = append(answers, status)
	}
	return answers
}

func (s *scene) answer(question api.DirectoryQuestion) api.DirectoryAnswer {
	bytes, exists := s.disk[question.Path]
	switch {
	case bytes < 0 || !paths.Within("/v", question.Path):
		return api.DirectoryAnswer{Name: question.Name, Error: "refused"}
	case !exists:
		return api.DirectoryAnswer{Name: question.Name}
	case !question.Measure:
		return api.DirectoryAnswer{Name: question.Name, Pin: "pin", Empty: bytes == 0}
	}
	return api.DirectoryAnswer{Name: question.Name, Pin: "pin", Empty: bytes == 0, Bytes: bytes}
}

// outcome is the groups, as CLAIMS>NODE, and then their messages and the live remains.
func (s *scene) outcome() string {
	groups, remains := Plan(&s.Cluster, &s.drain, s.answers())
	var targets, messages []string
	for _, g := range groups {
		targets = append(targets, strings.Join(g.Claims, "+")+">"+g.TargetNode)
		messages = append(messages, g.Message)
	}
	for _, remain := range remains {
		if remain.Live {
			messages = append(messages, remain.What)
		}
	}
	messages = slices.DeleteFunc(messages, func(message string) bool { return message == "" })
	return strings.TrimSpace(strings.Join(targets, " ") + " | " + strings.Join(messages, " | "))
}
