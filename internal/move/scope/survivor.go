package scope

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/facts"
	"volume-mover/internal/gate"
	"volume-mover/internal/oldcopy"
)

// PartnerHasData reports whether the claim in use is the other half's: a sender's has left, or a receiver's never came.
func (v Volume) PartnerHasData() bool {
	moved := v.OldCopy != ""
	return v.Move.Sends() && moved || v.Move.Receives() && !moved
}

// Counterpart is the same claim in the journal of the move's partner, if that is in a cluster.
func (v Volume) Counterpart(cluster *facts.Cluster) (_ Volume, found bool) {
	if !v.Move.Paired() {
		return Volume{}, false
	}
	partner := facts.Find(cluster.Moves, v.Move.Spec.Partner.Move)
	if !v.Move.PartnerOf(partner) {
		return Volume{}, false
	}
	journal := partner.Journal(v.Move.Spec.Partner.Claim(v.Claim).There)
	return Volume{journal, &Move{VolumeMove: partner}}, journal != nil
}

// Survivor is where a claim has its data now, with the pin of that if this move or its partner knows it.
// If the claim is gone it is the source, provided that the claim never left that and its node is Ready.
func (v Volume) Survivor(cluster *facts.Cluster) (place gate.Place, pin string) {
	if there, found := v.Counterpart(cluster); found && v.PartnerHasData() {
		v = there
	}
	claim := oldcopy.Heir(cluster, v.Move.VolumeMove, v.MovedVolume)
	node := v.Move.Status.SourceNode
	if claim == nil && v.OldCopy == "" && v.Move.Status.Abort != nil &&
		facts.NodeReady(facts.Find(cluster.Nodes, node)) {
		return gate.Place{Node: node, Dir: v.SourcePath, Form: v.Form()}, v.SourcePin
	}
	if claim == nil {
		return place, ""
	}
	pv := facts.Find(cluster.Volumes, claim.Spec.VolumeName)
	if pv == nil {
		return place, ""
	}
	// A later swap keeps the volume's name, but makes the object anew.
	ownNewVolume := pv.Name == v.NewVolume && !v.Move.Status.CommittedAt.Before(&pv.CreationTimestamp)
	switch {
	case pv.UID == v.VolumeUID:
		pin = v.SourcePin
	case ownNewVolume || v.Move.Rebinder().Swapped(v.Binding(), pv):
		node = v.Move.Spec.TargetNode
		pin = v.PinOfCopy()
	}
	if oldcopy.ReadyNodeOf(cluster, pv) == "" {
		return place, ""
	}
	return gate.PlaceOf(pv, NodeWith(cluster, pv, node), false), pin
}

// NodeWith names a node that has a volume, the preferred one if it does.
func NodeWith(cluster *facts.Cluster, pv *corev1.PersistentVolume, preferred string) string {
	if slices.Contains(facts.NodesOf(cluster.Nodes, pv), preferred) {
		return preferred
	}
	return cmp.Or(oldcopy.ReadyNodeOf(cluster, pv), preferred)
}
