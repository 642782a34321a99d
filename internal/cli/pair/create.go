package pair

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/problem"
)

// UnderWay returns the sender of a pair that does what the draft asks for, or nil.
func (d *Draft) UnderWay(ctx context.Context) (*api.VolumeMove, error) {
	senders, err := d.Sender.Moves(ctx, func(move *api.VolumeMove) bool {
		return !move.Status.Phase.Ended() && sameSender(d.Sender.Move, move)
	})
	if err != nil {
		return nil, d.blame(d.Sender, err)
	}
	for i := range senders {
		sender := &senders[i]
		receiver, err := d.Receiver.Objects().Move(ctx, sender.Spec.Partner.Move)
		if err != nil {
			return nil, d.blame(d.Receiver, err)
		}
		if sender.PartnerOf(receiver) && sameReceiver(d.Receiver.Move, receiver) {
			return sender, nil
		}
	}
	return nil, nil
}

func sameSender(wanted, move *api.VolumeMove) bool {
	if !move.Sends() {
		return false
	}
	asked, has := wanted.Spec, move.Spec
	named := slices.DeleteFunc(slices.Clone(has.Partner.Claims), func(c api.PairedClaim) bool { return c.Reason != "" })
	return cmp.Or(wanted.Name, move.Name) == move.Name &&
		asked.Namespace == has.Namespace &&
		slices.Equal(asked.Partner.Claims, named) &&
		asked.Partner.Namespace == has.Partner.Namespace &&
		asked.Partner.Clone == has.Partner.Clone &&
		asked.Partner.Live == has.Partner.Live &&
		asked.Reverts == has.Reverts &&
		asked.DiscardNewWrites == has.DiscardNewWrites
}

func sameReceiver(wanted, move *api.VolumeMove) bool {
	return cmp.Or(wanted.Spec.TargetNode, move.Spec.TargetNode) == move.Spec.TargetNode &&
		wanted.Spec.To == move.Spec.To
}

// Create makes the receiver, which touches nothing until it hears from the sender, and then the sender.
func (d *Draft) Create(ctx context.Context) error {
	if err := d.name(ctx); err != nil {
		return err
	}
	if d.Receiver.Move.UID == "" {
		if err := d.Receiver.create(ctx); err != nil {
			return d.blame(d.Receiver, err)
		}
	}
	err := d.Sender.create(ctx)
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) { // after any other error, it may have been created
		err = errors.Join(err, d.Receiver.Objects().Remove(ctx, d.Receiver.Move))
	}
	return d.blame(d.Sender, err)
}

func (h Half) create(ctx context.Context) error {
	created, err := h.Mover.Moves.Create(ctx, h.Move, metav1.CreateOptions{})
	if err == nil {
		*h.Move = *created
	}
	return err
}

// name finds two that are free in both clusters. It takes up the receiver of a command that got no further.
func (d *Draft) name(ctx context.Context) error {
	sender, receiver := d.Sender.Move, d.Receiver.Move
	taken := map[string]bool{}
	for _, move := range slices.Concat(d.from.Moves, d.to.Moves) {
		if d.orphaned(&move) {
			if adopted, err := d.adopt(ctx, &move); adopted || err != nil {
				return err
			}
		}
		taken[move.Name] = true
		if move.Paired() {
			taken[move.Spec.Partner.Move] = true
		}
	}
	for name := range taken {
		if stem, has := strings.CutSuffix(name, receiverSuffix); has {
			taken[stem] = true
		}
	}
	if taken[sender.Name] {
		return problem.New(problem.MoveNameTaken, problem.Move(sender.Name),
			"there is already another move named %s or %[1]s%s", sender.Name, receiverSuffix).
			WithRemedy("choose another --name")
	}
	sender.Name = cmp.Or(sender.Name, api.FreeName(d.stem, taken))
	receiver.Name = sender.Name + receiverSuffix
	sender.Spec.Partner.Move = receiver.Name
	receiver.Spec.Partner.Move = sender.Name
	return nil
}

// orphaned reports whether a move is a receiver for the draft's claims, whose sender was never created.
func (d *Draft) orphaned(move *api.VolumeMove) bool {
	wanted := d.Receiver.Move
	if !move.Receives() || move.Status.Talk.Heard.Number > 0 || move.Status.Abort != nil ||
		move.DeletionTimestamp != nil {
		return false
	}
	has, ours := move.Spec.Link.Remote, wanted.Spec.Link.Remote
	return facts.Find(d.from.Moves, move.Spec.Partner.Move) == nil &&
		has.Node == ours.Node && has.Key == ours.Key &&
		move.Spec.Namespace == wanted.Spec.Namespace && slices.Equal(move.Spec.Claims, wanted.Spec.Claims)
}

// adopt makes an orphan the draft's receiver, or deletes it if it was asked for with other flags.
func (d *Draft) adopt(ctx context.Context, orphan *api.VolumeMove) (adopted bool, err error) {
	theirs := orphan.Spec.Partner
	wanted := d.Receiver.Move.Spec.DeepCopy()
	wanted.Partner.ID = theirs.ID
	wanted.Partner.Move = cmp.Or(d.Sender.Move.Name, theirs.Move)
	if d.path.Relay {
		wanted.Link.Remote.Relay = theirs.ID
	}
	if !equality.Semantic.DeepEqual(*wanted, orphan.Spec) {
		return false, d.Receiver.Objects().Remove(ctx, orphan)
	}
	*d.Receiver.Move = *orphan
	sender := d.Sender.Move
	sender.Name = theirs.Move
	sender.Spec.Partner.ID = theirs.ID
	sender.Spec.Partner.Move = orphan.Name
	sender.Spec.Link.Remote.Relay = wanted.Link.Remote.Relay
	return true, nil
}
