package pair

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/cli/kept"
	"volume-mover/internal/facts"
	"volume-mover/internal/move/scope"
	"volume-mover/internal/oldcopy"
	"volume-mover/internal/problem"
)

// Revert is what `transfer revert` asks for.
type Revert struct {
	Method  api.Method
	Discard bool
	// Gone is the user's word that the claims which have the data can never be used again.
	Gone bool
	Path Path
}

// Back drafts the pair that takes back the claims that a sender has moved. Their sides are swapped.
func Back(sent Half, r Revert) (*Draft, error) {
	move, partner := sent.Move, sent.Move.Spec.Partner
	other := sent.Client
	if !r.Gone {
		var err error
		if other, err = sent.Other(move); err != nil {
			return nil, sent.unreachable(err)
		}
	}
	sender := &api.VolumeMove{Spec: api.VolumeMoveSpec{
		Namespace: partner.Namespace, Reverts: partner.Move, DiscardNewWrites: r.Discard, Method: r.Method,
	}}
	receiver := &api.VolumeMove{Spec: api.VolumeMoveSpec{
		Namespace: move.Spec.Namespace, TargetNode: move.Status.SourceNode,
		Reverts: move.Name, DiscardNewWrites: r.Discard, Method: receiving(r.Method),
	}}
	d := newDraft(Half{other, sender}, Half{sent.Client, receiver}, partner.OtherCluster)
	d.senderIsAbroad = true
	d.stem = move.Name + "-back"
	d.known = move.Spec.Link.Remote
	d.path = r.Path
	d.pathGiven = r.Path != Path{}
	d.path.Relay = r.Path.Relay || r.Path.Via == "" && d.known.Relay != ""
	for _, claim := range kept.MovedClaims(move) {
		d.addClaim(partner.Claim(claim).There, claim, "")
	}
	return d, nil
}

// DescribeBack is Describe, for a revert. It reports whether the claims that got the data are all gone, so
// that the receiver goes back alone.
func (d *Draft) DescribeBack(ctx context.Context, sent Half, r Revert) (alone bool, err error) {
	alone = r.Gone
	if r.Gone {
		err = sent.CheckGone(ctx)
	} else {
		alone, err = d.findHeirs(ctx, sent)
	}
	if err != nil {
		return false, err
	}
	if alone && !r.Discard {
		return false, problem.New(problem.ClaimNotFound, problem.Move(sent.Move.Name),
			"what was written since move %s cannot be fetched, since its claims%s are gone",
			sent.Move.Name, sent.Move.Spec.Partner.Where()).
			WithRemedy("add --discard-new-writes to use the old copy as it is")
	}
	if d.to, err = d.Receiver.FactsOf(ctx, sent.Move.Spec.Namespace); err != nil {
		return false, err
	}
	if err := d.describeAsTheyWere(sent.Move); err != nil {
		return false, err
	}
	if alone {
		d.goAlone(sent.Move)
		return true, nil
	}
	err = d.locate()
	if r.Discard && (err != nil || !d.canFence()) {
		return false, d.blame(d.Sender, problem.New(problem.SourceNodeUnknown, problem.Move(sent.Move.Name),
			"the claims that move %s made cannot be fenced, since one is gone, or their node is", sent.Move.Name).
			WithRemedy("make sure that it is off, %s", deleteThere))
	}
	return false, err
}

// canFence is false if the sender's node is gone, or has pods that it cannot be seen to stop.
func (d *Draft) canFence() bool {
	spec := d.Sender.Move.Spec
	node := facts.Find(d.from.Nodes, spec.TargetNode)
	onIt := func(pod corev1.Pod) bool { return pod.Spec.NodeName == spec.TargetNode }
	return facts.NodeReady(node) || node != nil && !slices.ContainsFunc(facts.Users(d.from.Pods, spec.Claims), onIt)
}

// findHeirs makes sure that the other cluster is the right one, and that its claims are those that got the data.
func (d *Draft) findHeirs(ctx context.Context, sent Half) (allGone bool, err error) {
	d.from, err = d.Sender.FactsOf(ctx, d.Sender.Move.Spec.Namespace)
	if err != nil {
		return false, sent.unreachable(err)
	}
	found := false
	for _, paired := range d.Sender.Move.Spec.Partner.Claims {
		if trouble := d.checkHeir(sent.Move, paired); trouble != nil {
			return false, d.blame(d.Sender, trouble)
		}
		found = found || heirOf(d.from, sent.Move, paired.There) != nil
	}
	if found || !sent.Move.CrossesClusters() {
		return !found, nil
	}
	_, err = sent.Partner(ctx) // or it may only be the wrong cluster
	return true, err
}

// checkHeir refuses if a claim's data may be in use where this revert would not fence it.
func (d *Draft) checkHeir(sent *api.VolumeMove, paired api.PairedClaim) *problem.Problem {
	object := problem.Claim(d.Sender.Move.Spec.Namespace, paired.Here)
	if later, _ := oldcopy.SentOn(d.from.Moves, sent.Status.Talk.Heard.BoundUID(paired.Here)); later != nil {
		return problem.New(problem.ClaimGone, object,
			"move %s has taken the data of claim %s on", later.Name, paired.Here).
			WithRemedy("revert that first, or if nothing uses that data any more, delete that move")
	}
	if heirOf(d.from, sent, paired.There) == nil && facts.Find(d.from.Claims, paired.Here) != nil {
		return problem.New(problem.ClaimGone, object,
			"claim %s is not the one that move %s made", paired.Here, sent.Name).
			WithRemedy(deleteThere)
	}
	return nil
}

const deleteThere = "delete the workload and its claims there, and then go back with --discard-new-writes"

// describeAsTheyWere is for a claim that its owner has deleted meanwhile. One that is still there is rebound.
func (d *Draft) describeAsTheyWere(sent *api.VolumeMove) error {
	claims := d.Receiver.Move.Spec.Partner.Claims
	for i, paired := range claims {
		journal := sent.Journal(paired.Here)
		pv, err := scope.Recall[corev1.PersistentVolume](&journal.VolumeBefore)
		if err != nil {
			return err
		}
		claim := &corev1.PersistentVolumeClaim{}
		claim.Spec.AccessModes = journal.AccessModes
		claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: *journal.Size}
		if d.from != nil && facts.Find(d.from.Claims, paired.There) != nil {
			claim.ObjectMeta = facts.Find(d.from.Claims, paired.There).ObjectMeta
		}
		claims[i].Like = likeness(claim, pv, sent.Spec.Namespace, paired.Here)
		claims[i].Replaces = journal.ClaimUID
	}
	return nil
}

// goAlone makes the receiver a move that waits for no sender.
func (d *Draft) goAlone(sent *api.VolumeMove) {
	taken := map[string]bool{}
	for _, move := range d.to.Moves {
		taken[move.Name] = true
	}
	move := d.Receiver.Move
	move.Name = api.FreeName(d.stem, taken)
	move.Spec.Cutover = d.Sender.Move.Spec.Cutover
	move.Spec.Partner.Move = sent.Spec.Partner.Move
	move.Spec.Partner.Node = sent.Spec.Partner.Node
	move.Spec.Partner.Context = sent.Spec.Partner.Context
	move.Spec.Link = &api.Link{Node: move.Spec.TargetNode, Gone: true}
}
