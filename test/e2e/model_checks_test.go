//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/test/harness"
)

const (
	// settleLimit is far more than a new leader, a kubelet's retry and a cutover take together.
	settleLimit = 150 * time.Second
	// maxLitter bounds a subject's leftovers, since they block moves and loop devices are few.
	maxLitter = 6
)

// snapshot is what the cluster has, of the kinds that the checks look at.
type snapshot struct {
	claims  []corev1.PersistentVolumeClaim
	volumes []corev1.PersistentVolume
	pods    []corev1.Pod
}

func readSnapshot(t *testing.T) snapshot {
	return snapshot{
		claims:  harness.Must(core.CoreV1().PersistentVolumeClaims("").List(t.Context(), list))(t).Items,
		volumes: harness.Must(core.CoreV1().PersistentVolumes().List(t.Context(), list))(t).Items,
		pods:    harness.Must(core.CoreV1().Pods("").List(t.Context(), list))(t).Items,
	}
}

func (c snapshot) boundVolume(namespace, name string) (*corev1.PersistentVolume, error) {
	claim := facts.Find(facts.InNamespace(c.claims, namespace), name)
	if claim == nil {
		return nil, fmt.Errorf("claim %s is gone", name)
	}
	volume := facts.Find(c.volumes, claim.Spec.VolumeName)
	if claim.Status.Phase != corev1.ClaimBound || volume == nil {
		return nil, fmt.Errorf("claim %s is %s, with the volume %q", name, claim.Status.Phase, claim.Spec.VolumeName)
	}
	return volume, nil
}

// nodeOfVolume is where a subject's volume has its data. One with no affinity was made on the source.
func nodeOfVolume(pv *corev1.PersistentVolume) string {
	if pv.Spec.NodeAffinity == nil {
		return source
	}
	for _, node := range hosts.Nodes() {
		if strings.Contains(pv.Spec.NodeAffinity.String(), node) {
			return node
		}
	}
	return ""
}

// sameData shares no code with the gate, which is what is being checked.
func sameData(a, b *corev1.PersistentVolume) bool {
	one, other := storageOf(a)+"/", storageOf(b)+"/"
	return nodeOfVolume(a) == nodeOfVolume(b) && (strings.HasPrefix(one, other) || strings.HasPrefix(other, one))
}

// settleAndCheck checks each subject once it has settled. One that never does has a fault too.
func (m *model) settleAndCheck() {
	deadline := time.Now().Add(settleLimit)
	unchecked := slices.Clone(m.subjects)
	for len(unchecked) > 0 {
		time.Sleep(400 * time.Millisecond)
		late := time.Now().After(deadline)
		if err := productRuns(m.t.Context(), readSnapshot(m.t)); err != nil {
			if late {
				m.t.Fatal(err)
			}
			continue
		}
		var next []*subject
		replaced := false
		for _, s := range unchecked {
			moves := m.moves.present(s)
			cluster := readSnapshot(m.t) // after the moves, so that it has all that they have done
			faults, unsettled := m.inspect(s, moves, cluster)
			if unsettled != nil && !late {
				next = append(next, s)
				continue
			}
			if unsettled != nil {
				faults = append(faults, "it does not settle: "+unsettled.Error())
			}
			faults = append(faults, m.intruderFaults(s)...)
			m.report(s, faults, cluster)
			if len(faults) > 0 || s.wornOut(cluster) {
				i := slices.Index(m.subjects, s)
				m.replace(i)
				next = append(next, m.subjects[i])
				replaced = true
			}
		}
		unchecked = next
		if replaced {
			deadline = time.Now().Add(settleLimit)
		}
	}
}

func (m *model) report(s *subject, faults []string, cluster snapshot) {
	if len(faults) == 0 {
		return
	}
	m.t.Errorf("FAULT in %s:\n  %s\n%s", s.namespace, strings.Join(faults, "\n  "), m.evidence(s, cluster))
	if s.settled.IsZero() { // nothing was done to it, so another would fare no better
		m.t.FailNow()
	}
}

// wornOut reports whether a subject is of no more use: a volume that is being deleted cannot move.
func (s *subject) wornOut(cluster snapshot) bool {
	litter := s.litter - len(s.datasets)*len(s.layout.owners)
	for i := range cluster.volumes {
		if pv := &cluster.volumes[i]; strings.Contains(pv.String(), s.namespace) && pv.Spec.ClaimRef != nil {
			litter++
		}
	}
	doomed := slices.ContainsFunc(s.datasets, func(d *dataset) bool { return d.live.DeletionTimestamp != nil })
	return doomed || litter > maxLitter || s.devices > mostDevices
}

// productRuns is an error while an agent, or the controller that has the lease, is not ready.
func productRuns(ctx context.Context, cluster snapshot) error {
	leader, err := leadingController(ctx)
	if err != nil {
		return err
	}
	ready := 0
	for _, pod := range facts.InNamespace(cluster.pods, api.Namespace) {
		needed := pod.Name == leader || pod.Labels[api.NameLabel] == api.AgentName
		if needed && pod.DeletionTimestamp == nil && facts.PodReady(&pod) != nil {
			ready++
		}
	}
	if ready != len(hosts.Nodes())+1 {
		return fmt.Errorf("only %d of the agents and the leading controller are ready", ready)
	}
	return nil
}

// inspect returns a subject's faults, and why it has not settled. Until it has, they count for nothing.
func (m *model) inspect(s *subject, moves []seenMove, cluster snapshot) (faults []string, unsettled error) {
	if err := s.movesRest(moves); err != nil {
		return nil, err
	}
	if s.lostAClaim() {
		m.logf("%s: its deleted claims are made anew", s.namespace)
		s.renewDeleted(m.t)
		return nil, fmt.Errorf("it was just made anew")
	}
	live := map[*dataset]*corev1.PersistentVolume{}
	for _, d := range s.datasets {
		var volumes []*corev1.PersistentVolume
		for _, claim := range d.claims {
			volume, err := cluster.boundVolume(s.namespace, claim)
			if err != nil {
				return faults, err
			}
			volumes = append(volumes, volume)
		}
		live[d] = volumes[0]
		found, err := m.inspectRecords(s, d, volumes, cluster)
		faults = append(faults, found...)
		if err := errors.Join(err, s.inspectVolumes(d, volumes, cluster)); err != nil {
			return faults, err
		}
	}
	sameStage := func(a, b seenMove) bool { return a.stage() == b.stage() }
	if !slices.EqualFunc(moves, m.moves.present(s), sameStage) {
		return nil, fmt.Errorf("its moves keep changing")
	}
	s.settled = time.Now().Truncate(time.Second).Add(-time.Millisecond) // commits are stored in whole seconds
	for d, volume := range live {
		d.live = volume
		s.home = nodeOfVolume(volume)
	}
	return faults, nil
}

func (s *subject) lostAClaim() bool {
	return slices.ContainsFunc(s.datasets, func(d *dataset) bool { return d.deleted })
}

// movesRest is an error while a move is in a step that it must leave by itself.
func (s *subject) movesRest(moves []seenMove) error {
	const heldUpAfter = 5 * time.Second
	obstructed := s.lostAClaim() || s.deletedVolume || s.intruder != nil && s.intruder.keeper == ""
	for _, move := range moves {
		status := move.Status
		wanted := move.DeletionTimestamp == nil && !move.Spec.Cancel
		heldUp := status.Phase == api.Ready && status.Message != "" && time.Since(move.since) > heldUpAfter
		switch {
		case move.AtRest() && move.DeletionTimestamp == nil:
		case waitsForUser(move):
		case wanted && heldUp && obstructed: // a check before the fence fails, as it should
		case status.Step == api.StepRestart && s.lostAClaim(): // its pod cannot start yet
		default:
			return fmt.Errorf("move %s: %s", move.stage(), status.Message)
		}
	}
	return nil
}

// inspectVolumes is an error while another volume names the data of a dataset's live ones.
func (s *subject) inspectVolumes(d *dataset, live []*corev1.PersistentVolume, cluster snapshot) error {
	if d.live != nil && d.live.Spec.NodeAffinity != nil && live[0].Spec.NodeAffinity == nil {
		return fmt.Errorf("volume %s has lost its affinity, so its pod may run on any copy", live[0].Name)
	}
	for i := range cluster.volumes {
		other := &cluster.volumes[i]
		intruding := s.intruder != nil && s.intruder.name == other.Name || api.IsLoan(other)
		for _, volume := range live {
			if !slices.Contains(live, other) && !intruding && sameData(other, volume) {
				return fmt.Errorf("the leftover volume %s names the live data of %s", other.Name, volume.Name)
			}
		}
	}
	return nil
}

// inspectRecords checks each claim's volume against all that was acknowledged to the dataset.
// It is an error while any claim has no pod that is writing.
func (m *model) inspectRecords(
	s *subject, d *dataset, volumes []*corev1.PersistentVolume, cluster snapshot,
) (faults []string, err error) {
	var readers []func() (string, error)
	for i, claim := range d.claims {
		pods := facts.Users(facts.InNamespace(cluster.pods, s.namespace), []string{claim})
		if len(pods) != 1 || pods[0].DeletionTimestamp != nil || facts.PodReady(&pods[0]) == nil {
			return nil, fmt.Errorf("claim %s has %d pods, and not one that runs", claim, len(pods))
		}
		dir := facts.Directory(volumes[i])
		if dir == "" {
			dir = fmt.Sprintf("/var/lib/kubelet/pods/%s/volumes/%s", pods[0].UID, facts.Mount(volumes[i]))
		}
		read := func() (string, error) {
			return hosts.Exec(nodeOfVolume(volumes[i]), "sh", "-c", "cat "+dir+"/records 2>/dev/null || true")
		}
		if s.layout.block { // only its pod has the filesystem
			read = func() (string, error) {
				return output(exec.Command("kubectl", "exec", "-n", s.namespace, pods[0].Name, "--",
					"cat", "/"+d.name+"/records"))
			}
		}
		readers = append(readers, read)
	}
	lately := time.Now().Add(-time.Second)
	acks := ""
	for _, node := range hosts.Nodes() {
		acks += harness.Must(hosts.Exec(node, "sh", "-c", "cat "+s.ackFile(d)+" 2>/dev/null || true"))(m.t)
	}
	runs, err := parseAcks(acks)
	if err != nil {
		return nil, err
	}
	faults = forks(runs)
	for i, claim := range d.claims {
		records, err := readers[i]()
		if err != nil {
			return nil, err
		}
		for _, fault := range recordFaults(runs, m.handovers(s, d, claim), strings.TrimSpace(records)+"\n") {
			faults = append(faults, "the volume of claim "+claim+" "+fault)
		}
	}
	writing := slices.DeleteFunc(runs, func(run *writerRun) bool { return run.last.Before(lately) })
	if len(writing) != len(d.claims) {
		return faults, fmt.Errorf("%d pods write to %s, and not %d", len(writing), d.name, len(d.claims))
	}
	return faults, nil
}

// handovers lists the moves that have rebound a claim since its dataset was made.
func (m *model) handovers(s *subject, d *dataset, claim string) (found []handover) {
	for _, move := range m.moves.ever(s) {
		journal := move.Journal(claim)
		committed := move.Status.CommittedAt
		if journal == nil || committed == nil || committed.Time.Before(d.born) {
			continue
		}
		if move.Status.Abort != nil && journal.OldCopy == "" {
			continue
		}
		h := handover{name: move.Name, from: move.Status.SourceNode, second: committed.Time}
		if move.Spec.DiscardNewWrites && !move.Spec.IfUnchanged {
			h.discardsSince = move.Spec.Reverts
		}
		found = append(found, h)
	}
	return found
}

// evidence describes a subject's moves, volumes and pods.
func (m *model) evidence(s *subject, cluster snapshot) (text string) {
	for _, move := range m.moves.ever(s) {
		status := move.Status
		text += fmt.Sprintf("move %s; from %s to %s, one of the %s, committed %v, gone %t: %s\n", move.stage(),
			status.SourceNode, move.Spec.TargetNode, kindOfMove(move), status.CommittedAt, move.gone, status.Message)
		for _, v := range status.Volumes {
			text += fmt.Sprintf("  %s: %q to %q, old copy %s %s\n",
				v.Claim, v.SourcePath, v.TargetPath, v.OldVolume, v.OldCopy)
		}
	}
	for i := range cluster.volumes {
		if pv := &cluster.volumes[i]; strings.Contains(pv.String(), s.namespace) {
			text += fmt.Sprintf("volume %s is %s on %s at %s, %s, deleted %v\n", pv.Name, pv.Status.Phase,
				nodeOfVolume(pv), storageOf(pv), pv.Spec.PersistentVolumeReclaimPolicy, pv.DeletionTimestamp)
		}
	}
	return text + kubectl(m.t, "get", "pods,pvc,events", "-n", s.namespace, "-o", "wide")
}
