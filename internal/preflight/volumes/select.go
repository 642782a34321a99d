package volumes

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/preflight/findings"
	"volume-mover/internal/problem"
)

// Intent is what a move asks of each of its claims.
type Intent interface {
	// Locate finds the node from which a claim's data is read. That of the claims before it may be "".
	Locate(v *Volume, nodeOfOthers string) (string, *problem.Problem)
	// Storage is what a claim on that node is to have.
	Storage(v *Volume, node string) (api.Storage, *problem.Problem)
}

// Selection is the claims that have to move, in the order of their names.
type Selection struct {
	SourceNode string
	Volumes    []Volume
}

type selector struct {
	*facts.Cluster
	*findings.Findings
	Selection
	move   *api.VolumeMove
	intent Intent
	// target is nil if there is no such node.
	target *corev1.Node
	// seen has the claims that have been looked at, and shared those that the target can use as they are.
	seen   map[string]bool
	shared []string
}

// Select plans each claim that is named, and each that has to go with those. It needs no Neighbours.
// The claims of a move that has begun are selected whatever their problems, as its journal has them.
func Select(f *findings.Findings, cluster *facts.Cluster, move *api.VolumeMove, intent Intent) Selection {
	s := &selector{
		Cluster: cluster, Findings: f, move: move, intent: intent,
		target: facts.Find(cluster.Nodes, move.Spec.TargetNode),
		seen:   map[string]bool{},
	}
	s.SourceNode = move.Status.SourceNode
	for i := range move.Status.Volumes {
		s.resume(&move.Status.Volumes[i])
	}
	if move.Paired() {
		s.selectPaired()
	} else {
		s.selectNamed()
	}
	// Moves that overlap then lock their volumes in the same order, and one wins.
	slices.SortFunc(s.Selection.Volumes, func(a, b Volume) int { return cmp.Compare(a.Claim, b.Claim) })
	return s.Selection
}

func (s *selector) selectNamed() {
	for _, name := range slices.Sorted(slices.Values(s.move.Spec.Claims)) {
		s.consider(name, "", s.plan)
	}
	s.includeOtherClaims()
	s.reportShared()
}

// selectPaired adds no claim, since both halves have to know them all.
func (s *selector) selectPaired() {
	for _, paired := range s.move.Spec.Partner.Claims {
		switch {
		case s.move.Sends():
			s.consider(paired.Here, paired.Reason, s.planLeaving)
		case !s.seen[paired.Here]:
			s.Refuse(s.arrive(paired))
		}
	}
	s.SourceNode = cmp.Or(s.SourceNode, s.move.Spec.TargetNode)
}

// resume selects a claim of the journal, and checks that it is still where it was.
func (s *selector) resume(journal *api.MovedVolume) {
	s.seen[journal.Claim] = true
	if !journal.Held() {
		s.resumeCreated(journal)
		return
	}
	v, trouble := open(s.Cluster, s.move, journal.Claim)
	v.VolumePlan = journal.VolumePlan
	if trouble == nil {
		trouble = s.checkStillOnSource(&v)
	}
	s.Refuse(trouble)
	s.Selection.Volumes = append(s.Selection.Volumes, v)
}

func (s *selector) checkStillOnSource(v *Volume) *problem.Problem {
	node, trouble := s.intent.Locate(v, s.SourceNode)
	if trouble != nil || node == s.SourceNode {
		return trouble
	}
	return v.Refusal(problem.SourceNodeMismatch, "is on %s, and not on %s", node, s.SourceNode).
		WithRemedy("give the nodes back the labels that they had, or cancel the move")
}

// consider selects a claim, if it has to move. One that was not named comes with a reason.
func (s *selector) consider(name, reason string, plan func(*Volume) *problem.Problem) {
	if s.seen[name] {
		return
	}
	s.seen[name] = true
	v, trouble := open(s.Cluster, s.move, name)
	v.Reason = reason
	if trouble == nil {
		trouble = plan(&v)
	}
	s.Refuse(trouble)
}

func (s *selector) plan(v *Volume) *problem.Problem {
	node, trouble := s.intent.Locate(v, s.SourceNode)
	if trouble != nil || s.target == nil {
		return trouble
	}
	to, trouble := s.intent.Storage(v, node)
	if trouble != nil {
		return trouble
	}
	s.resolve(v, to)
	if v.has(to) && v.SourceShared && facts.Reaches(s.target, v.PV) {
		s.shared = append(s.shared, v.Claim)
		return nil
	}
	if v.has(to) && node == s.target.Name {
		return nil
	}
	if trouble := s.checkMovable(v, node); trouble != nil {
		return trouble
	}
	s.selectWith(v, node, to)
	return nil
}

// selectWith takes a claim that has been resolved, and has to leave the volume that it has on a node.
func (s *selector) selectWith(v *Volume, node string, to api.Storage) {
	s.SourceNode = node
	trouble := s.chooseDestination(v, to)
	if trouble == nil {
		trouble = s.checkDevice(v, to)
	}
	v.nowhereToGo = trouble != nil
	s.Refuse(trouble)
	s.chooseRebind(v)
	s.chooseDeleter(v)
	s.checkAffinity(v)
	s.Selection.Volumes = append(s.Selection.Volumes, *v)
}

func (s *selector) checkMovable(v *Volume, node string) *problem.Problem {
	named := s.move.Spec.SourceNode
	switch {
	case v.Block && v.PV.Spec.Local == nil && v.SourceMount == "":
		return v.Refusal(problem.VolumeUnsupported, "has a block volume that is neither local nor CSI").
			WithRemedy("copy it from a pod")
	case v.SourcePath == "" && v.SourceMount == "":
		return v.Refusal(problem.VolumeUnsupported,
			"has a volume that is neither a directory nor CSI, NFS, iSCSI or Fibre Channel").
			WithRemedy("copy its files from a pod")
	case named != "" && named != node:
		return v.Refusal(problem.SourceNodeMismatch, "is on %s, and not on %s", node, named).
			WithRemedy("leave out --from-node")
	case s.SourceNode != "" && s.SourceNode != node:
		return v.Refusal(problem.SeveralSourceNodes, "is on %s and the others on %s", node, s.SourceNode).
			WithRemedy("move them one node at a time")
	}
	return nil
}

// includeOtherClaims adds the claims without which a pod could not run on the target, and then those of their pods.
func (s *selector) includeOtherClaims() {
	if s.target == nil {
		return
	}
	for i := 0; i != len(s.Selection.Volumes); i++ { // it grows meanwhile
		moving := s.Selection.Volumes[i].Claim
		pods := s.Selection.Volumes[i].pods
		for j := range pods {
			for _, name := range facts.ClaimsOf(&pods[j]) {
				if !s.seen[name] && s.LacksOn(s.target, name) {
					s.consider(name, fmt.Sprintf("pod %s uses it together with %s", pods[j].Name, moving), s.plan)
				}
			}
		}
	}
}

// reportShared refuses a move of nothing but volumes that the target shares.
func (s *selector) reportShared() {
	for _, claim := range s.shared {
		shared := problem.New(problem.NothingToMove, problem.Claim(s.move.Spec.Namespace, claim),
			"claim %s has a volume that %s shares, so there is nothing to move", claim, s.target.Name).
			WithRemedy("just reschedule its pod")
		if len(s.Selection.Volumes) == 0 {
			s.Refuse(shared)
		} else {
			s.Warn("%s", shared)
		}
	}
}
