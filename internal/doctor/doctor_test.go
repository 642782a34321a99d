package doctor

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/test/harness"
)

const healthy = `
Nodes:
  - metadata: {name: a, labels: {kubernetes.io/os: linux, disk: a}}
    status: &ready {conditions: [{type: Ready, status: "True"}]}
  - {metadata: {name: b, labels: {kubernetes.io/os: linux}}, status: *ready}
  - {metadata: {name: windows}}
Agents:
  - metadata: {name: a}
    status: &agent
      version: v1
      capabilities: [Locate, Queue, AllowFSGroup, KeepLayout, Pages, Pair]
      socketBufferBytes: 7500000
      roots: [{path: /v, freeBytes: 100, disk: {bytes: 1000}}]
  - {metadata: {name: b}, status: *agent}
AgentPods:
  - {spec: {nodeName: a, containers: [{image: i}]}, status: *ready}
  - {spec: {nodeName: b, containers: [{image: i}]}, status: *ready}
Pods:
  - &controller
    metadata: {namespace: mover-system, labels: {app.kubernetes.io/name: mover-controller}}
    spec: {containers: [{image: i}]}
    status: *ready
  - *controller
`

const fenced = `
Claims: [{metadata: {namespace: db}, spec: {volumeName: pv}}]
Volumes:
  - metadata: {name: pv, annotations: {mover.storage/lock: '{"version":1,"owner":"m","ownerUID":"u"}'}}
    spec: {claimRef: {namespace: mover-system, name: parked-u}}
`

const outOfReach = `
Volumes:
  - spec:
      claimRef: {namespace: db}
      local: {path: /srv/elsewhere/data}
      nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: disk, operator: Exists}]}]}}
`

func TestEachFaultGivesOneFindingWithAReasonAndAFix(t *testing.T) {
	with := func(objects, namespace string) func(*Facts) {
		return func(f *Facts) {
			harness.Check(t, yaml.Unmarshal([]byte(objects), f.Cluster))
			f.Namespace = namespace
		}
	}
	waited := func(seconds int, status string) func(*Facts) {
		const began = `"2020-01-01T00:00:00Z"`
		return func(f *Facts) {
			with("Moves: [{status: {since: "+began+", cleanupSince: "+began+", "+status+"}}]", "")(f)
			f.Now = f.Moves[0].Status.Since.Add(time.Duration(seconds) * time.Second)
		}
	}
	for i, c := range []struct {
		want  string
		fault func(*Facts)
	}{
		{"", func(*Facts) {}},
		{"", func(f *Facts) { f.Pings[0].Answers[0].Error = "behind NAT" }},
		{"problem udp AgentsUnreachable", func(f *Facts) {
			f.Pings[0].Answers[0].Error = "silent"
			f.Pings[1].Answers[0].Error = "silent"
		}},
		{"problem agent AgentNotAnswering", func(f *Facts) { f.Pings[1] = Ping{From: "b", Err: errors.New("no")} }},
		{"problem agent AgentNotReady", func(f *Facts) { f.AgentPods = f.AgentPods[:1] }},
		{"problem agent NodeNotFound", func(f *Facts) { f.Only = []string{"typo"} }},
		{"problem controller ControllerNotReady", func(f *Facts) { f.Pods = nil }},
		{"warning controller SingleController", func(f *Facts) { f.Pods = f.Pods[:1] }},
		{"warning controller MixedReleases", func(f *Facts) { f.AgentPods[0].Spec.Containers[0].Image = "older" }},
		{"warning version MixedReleases", func(f *Facts) { f.Agents[1].Status.Version = "v0" }},
		{"warning capabilities AgentTooOld", func(f *Facts) { f.Agents[1].Status.Capabilities[0] = "Other" }},
		{"warning capabilities AgentTooOld", func(f *Facts) { f.Agents[1].Status.Capabilities[1] = "Other" }},
		{"warning buffers SmallSocketBuffers", func(f *Facts) { f.Agents[1].Status.SocketBufferBytes = 212992 }},
		{"warning space RootLowOnSpace", func(f *Facts) { f.Agents[1].Status.Roots[0].Disk.Kubelet = true }},
		{"warning space RootLowOnSpace", func(f *Facts) { f.Agents[1].Status.Roots[0].FreeBytes = 10 }},
		{"warning kernel KernelTooOld", func(f *Facts) { f.Nodes[0].Status.NodeInfo.KernelVersion = "4.15.0-213" }},
		{"", func(f *Facts) { f.Nodes[0].Status.NodeInfo.KernelVersion = "4.18.0-553.el8_10.x86_64" }},
		{"problem filesystem RootUnusable", func(f *Facts) { f.Agents[1].Status.Roots[0].Error = "permission denied" }},
		{"warning filesystem WritesNotTracked", func(f *Facts) { f.Agents[1].Status.Roots[0].Filesystem.Name = "ZFS" }},
		{"problem fence FenceAbandoned", with(fenced, "")},
		{"problem fence FenceAbandoned", with(fenced, "db")},
		{"", with(fenced, "staging")},
		{"problem roots OutsideRoots", with(outOfReach, "")},
		{"problem roots OutsideRoots", with(outOfReach, "db")},
		{"", with(outOfReach, "staging")},
		{"warning wait AwaitingProvisioner", waited(61, "problems: [{reason: AwaitingProvisioner}]")},
		{"", waited(59, "problems: [{reason: AwaitingProvisioner}]")},
		{"", waited(61, "problems: [{reason: AwaitingCutover}]")},
		{"", waited(61, "phase: Failed, step: Done, problems: [{reason: CopyFailed}]")},
		{"problem wait PodStopping", waited(31, "fence: {}, problems: [{reason: PodStopping}]")},
		{"warning wait GroupPodsNotReady", func(f *Facts) {
			f.Now = time.Now()
			waiting := api.Standing{Reason: "GroupPodsNotReady", Since: &metav1.Time{}}
			f.Drains = []api.NodeDrain{{Status: api.NodeDrainStatus{Standing: waiting}}}
		}},
		{"warning wait NoSpace", func(f *Facts) {
			f.Now = time.Now()
			const waits = `{reason: NoSpace, since: "2020-01-01T00:00:00Z"}`
			with("Transfers: [{spec: {mode: Copy}, status: {source: "+waits+"}}, {status: {source: "+waits+"}}]", "")(f)
		}},
		{"warning wait Erasing", waited(61, "phase: Succeeded, cleanupProblems: [{reason: Erasing}]")},
	} {
		known := Facts{Cluster: &facts.Cluster{}, Version: "v1", Pings: []Ping{
			{From: "a", Answers: []api.PeerAnswer{{Node: "b"}}}, {From: "b", Answers: []api.PeerAnswer{{Node: "a"}}},
		}}
		harness.Check(t, yaml.UnmarshalStrict([]byte(healthy), known.Cluster))
		c.fault(&known)
		var found []string
		for _, f := range Examine(known) {
			if f.Level != OK {
				found = append(found, fmt.Sprint(f.Level, " ", f.Check, " ", f.Reason))
			}
			if (f.Level == OK) != (f.Fix == "") {
				t.Errorf("case %d has the finding %+v", i, f)
			}
		}
		if got := strings.Join(found, ", "); got != c.want {
			t.Errorf("case %d gives %q, not %q", i, got, c.want)
		}
	}
}
