//go:build e2e

package e2e

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/test/harness"
	"volume-mover/test/workload"
)

// place is a namespace of a cluster.
type place struct {
	*site
	namespace string
}

func (p place) String() string { return p.name + "." + p.namespace }

// traveller is a claim, and a writer of it that is deployed in two places. So it runs in the second the moment that
// a claim is bound there, whether or not that is right. Its first move has its name.
type traveller struct {
	t        *testing.T
	name     string
	from, to place
}

// newTraveller goes to another cluster, or with home to another namespace. It has yet to run.
func newTraveller(t *testing.T, destination *site) *traveller {
	t.Helper()
	name := "trip-" + strings.ToLower(rand.Text()[:6])
	v := &traveller{t, name, place{home, name}, place{destination, name}}
	if destination == home {
		v.to.namespace += "-to"
	}
	t.Cleanup(v.remove)
	for _, p := range v.places() {
		namespace := "{apiVersion: v1, kind: Namespace, metadata: {name: " + p.namespace + "}}\n---"
		p.apply(t, p.namespace, namespace+v.writer(p))
	}
	home.apply(t, name, workload.ClaimOn(source, "data"))
	return v
}

// newTravellers makes some, and waits until they write.
func newTravellers(t *testing.T, destination *site, count int) (all []*traveller) {
	t.Helper()
	for range count {
		all = append(all, newTraveller(t, destination))
	}
	for _, v := range all {
		v.expectAt(v.from)
	}
	return all
}

func (v *traveller) places() []place { return []place{v.from, v.to} }

func (v *traveller) ackFile() string { return ackDirectory + "/" + v.name + ".acks" }

func (v *traveller) writer(p place) string {
	return fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: writer}
spec:
  selector: {matchLabels: {app: writer}}
  template:
    metadata: {labels: {app: writer}}
    spec:
      terminationGracePeriodSeconds: 2
      containers:
        - name: writer
          image: workload:e2e
          command: [sh, -c, %s]
          env: [{name: DATASETS, value: data}, {name: NODE, value: %s}, {name: ACKS_data, value: %s}]
          volumeMounts: [{name: acks, mountPath: %s}, {name: data, mountPath: /data}]
      volumes: [{name: acks, hostPath: {path: %[4]s}}, {name: data, persistentVolumeClaim: {claimName: data}}]
`, strconv.Quote(writerScript), p, v.ackFile(), ackDirectory)
}

func (v *traveller) remove() {
	for _, p := range v.places() {
		if v.t.Failed() {
			postMortem(v.t, p.kubectl(v.t, "get", "pods,pvc,events", "-n", p.namespace, "-o", "wide"))
			postMortem(v.t, p.kubectl(v.t, "get", "volumemoves", "-o", "wide"))
		}
		doomed := []string{"namespace/" + p.namespace}
		for name := range strings.Lines(p.kubectl(v.t, "get", "volumemoves", "-o", "name")) {
			if strings.Contains(name, v.name) {
				doomed = append(doomed, strings.TrimSpace(name))
			}
		}
		p.kubectl(v.t, append([]string{"delete", "--ignore-not-found", "--wait=false"}, doomed...)...)
	}
}

// abroad is what a command needs to find the other cluster, if there is one.
func (v *traveller) abroad() []string {
	if v.to.site == home {
		return nil
	}
	return []string{"--to-kubeconfig", v.to.kubeconfig}
}

// args are those of `transfer start`.
func (v *traveller) args(flags ...string) []string {
	node := reachable
	if v.to.site == home {
		node = target
	}
	return slices.Concat([]string{
		"transfer", "start", "data", "-n", v.from.namespace, "--name", v.name,
		"--to-namespace", v.to.namespace, "--to-node", node,
	}, v.abroad(), flags)
}

func (v *traveller) start(flags ...string) {
	v.t.Helper()
	ctl(v.t, v.args(append(flags, "--detach")...)...).Expect(0)
}

// transfer runs a command about a move, from the first cluster.
func (v *traveller) transfer(args ...string) harness.Result {
	v.t.Helper()
	return ctl(v.t, slices.Concat([]string{"transfer"}, args, v.abroad())...)
}

func (v *traveller) receiverName() string      { return v.name + "-in" }
func (v *traveller) sender() *api.VolumeMove   { return v.from.move(v.t, v.name) }
func (v *traveller) receiver() *api.VolumeMove { return v.to.move(v.t, v.receiverName()) }

func (v *traveller) awaitPhase(phase api.Phase) {
	v.t.Helper()
	move := v.from.awaitMove(v.t, v.name, "be "+string(phase), func(move *api.VolumeMove) bool {
		return move.Status.Phase == phase || move.Status.Phase.Ended()
	})
	if move.Status.Phase != phase {
		v.t.Fatalf("the move is %s, not %s: %s", move.Status.Phase, phase, move.Status.Message)
	}
}

// runs are all that have acknowledged a write, in either place.
func (v *traveller) runs() []*writerRun {
	v.t.Helper()
	acks := ""
	for _, s := range slices.Compact([]*site{v.from.site, v.to.site}) {
		for _, node := range s.nodes {
			acks += harness.Must(s.hosts.Exec(node, "sh", "-c", "cat "+v.ackFile()+" 2>/dev/null || true"))(v.t)
		}
	}
	return harness.Must(parseAcks(acks))(v.t)
}

// writing lists the places in which a write has just been acknowledged.
func (v *traveller) writing() (places []place) {
	v.t.Helper()
	lately := time.Now().Add(-700 * time.Millisecond)
	runs := v.runs()
	for _, p := range v.places() {
		active := func(run *writerRun) bool { return run.node == p.String() && run.last.After(lately) }
		if slices.ContainsFunc(runs, active) {
			places = append(places, p)
		}
	}
	return places
}

// read returns a file of a place's claim, or "".
func (p place) read(t *testing.T, claim, file string) string {
	t.Helper()
	_, volume := p.binding(t, p.namespace, claim)
	for _, node := range p.nodes {
		if volume != nil && strings.Contains(volume.Spec.NodeAffinity.String(), node) {
			return p.onNode(t, node, "cat "+facts.Directory(volume)+"/"+file+" 2>/dev/null || true") + "\n"
		}
	}
	return ""
}

// faults says what is wrong with the data in a place, if it should have all that was ever acknowledged.
func (v *traveller) faults(p place) []string {
	v.t.Helper()
	runs := v.runs()
	return append(forks(runs), recordFaults(runs, nil, p.read(v.t, "data", "records"))...)
}

// expectAt checks that the writer runs in a place, has never run in both, and has lost nothing.
func (v *traveller) expectAt(p place) {
	v.t.Helper()
	v.awaitWriter(p)
	if faults := v.faults(p); len(faults) > 0 {
		v.t.Errorf("in %s, the volume %s", p, strings.Join(faults, ", and "))
	}
}

func (v *traveller) awaitWriter(p place) {
	v.t.Helper()
	eventually(v.t, "the writer to run in "+p.String(), func() bool {
		return v.bound(p) && slices.Equal(v.writing(), []place{p})
	})
}

func (v *traveller) bound(p place) bool {
	claim, volume := p.binding(v.t, p.namespace, "data")
	return volume != nil && claim.Status.Phase == corev1.ClaimBound &&
		volume.Spec.ClaimRef != nil && volume.Spec.ClaimRef.UID == claim.UID
}

// copiesIn counts the directories of the traveller's that the nodes of a cluster have.
func (v *traveller) copiesIn(s *site) (count int) {
	v.t.Helper()
	for _, node := range s.nodes {
		count += len(strings.Fields(s.onNode(v.t, node, "ls "+volumeRoot+" | grep "+v.name+" || true")))
	}
	return count
}

// expectUndone checks that the writer runs where it began, and that nothing is left of a copy.
func (v *traveller) expectUndone() {
	v.t.Helper()
	v.expectAt(v.from)
	eventually(v.t, "the copy to be deleted", func() bool { return v.copiesIn(home)+v.copiesAbroad() == 1 })
	if claim, _ := v.to.binding(v.t, v.to.namespace, "data"); claim != nil {
		v.t.Errorf("there is a claim in %s", v.to)
	}
}

func (v *traveller) copiesAbroad() int {
	if v.to.site == home {
		return 0
	}
	return v.copiesIn(v.to.site)
}

// expectCleanupToLookFirst puts another directory in the place of the one that a move has filled, for a moment.
func (v *traveller) expectCleanupToLookFirst(move string) {
	v.t.Helper()
	_, volume := v.to.binding(v.t, v.to.namespace, "data")
	dir := facts.Directory(volume)
	node := v.to.move(v.t, move+"-in").Spec.TargetNode
	v.to.onNode(v.t, node, fmt.Sprintf("mv %s %[1]s.aside && mkdir %[1]s", dir))
	v.transfer("cleanup", move, "--yes").Expect(1).Complains("was removed or replaced, so .* may be the last copy")
	v.to.onNode(v.t, node, fmt.Sprintf("rmdir %s && mv %[1]s.aside %[1]s", dir))
}
