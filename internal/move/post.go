package move

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/objects"
)

// lastWords is how long a half that has ended goes on telling a partner that does not depend on hearing it.
const lastWords = time.Minute

// post is how the letters of a pair are getting through. Within a cluster, each half reads the other's
// status. Between two, agents carry them over a line, and mover-ctl does so too while it watches.
type post struct {
	// trouble says why none can come now, or is "".
	trouble        string
	partnerDeleted bool
}

// listen journals the latest letter that has come by any way.
func (m *move) listen(ctx context.Context) error {
	m.post = post{}
	switch {
	case m.CrossesClusters():
		return m.listenToLine(ctx)
	case m.Paired():
		return m.readPartner(ctx)
	}
	return nil
}

func (m *move) hear(letter *api.Letter) {
	if talk := &m.Status.Talk; letter.Sequence() > talk.Heard.Sequence() {
		talk.Heard = *letter.DeepCopy()
	}
}

func (m *move) listenToLine(ctx context.Context) error {
	m.hear(m.Spec.Link.Told)
	line, err := m.cached.Transfer(ctx, m.Line())
	if line == nil || err != nil {
		return err
	}
	m.hear(line.Status.Source.Heard)
	if trouble := line.Status.Source.Message; trouble != "" {
		m.post.trouble = "the agents are out of touch: " + trouble
	}
	site, err := m.cached.Node(ctx, m.Spec.Link.Node)
	if err == nil && !facts.NodeReady(site) {
		m.post.trouble = "node " + m.Spec.Link.Node + ", whose agent talks to it, is not Ready"
	}
	return err
}

func (m *move) readPartner(ctx context.Context) error {
	partner, err := m.cached.Move(ctx, m.Spec.Partner.Move)
	if err != nil {
		return err
	}
	if m.PartnerOf(partner) {
		m.hear(&partner.Status.Talk.Says)
		return nil
	}
	m.post.trouble = "there is no such move"
	m.post.partnerDeleted = m.Status.Talk.Heard.Number > 0
	return nil
}

// writeLetter is part of each write to the journal, so that nothing is said which a crash could take back.
func (m *move) writeLetter(now time.Time) {
	if !m.Paired() {
		return
	}
	talk := &m.Status.Talk
	m.party.write(&talk.Says)
	before := m.saved.Talk.Says
	talk.Says.Answers = before.Answers
	if talk.Says.Number == 0 || !equality.Semantic.DeepEqual(talk.Says, before) {
		talk.Says.Number = before.Number + 1
	}
	if talk.Heard.Last() {
		talk.Says.Answers = talk.Heard.Number
	}
	if m.Status.Phase.Ended() && talk.EndedAt == nil {
		talk.EndedAt = &metav1.Time{Time: now}
	}
	talk.Unheard = m.partnerLost() == nil && unheard(talk, now)
}

// unheard reports whether a half that has ended must stay, for its partner to learn how.
func unheard(talk *api.Talk, now time.Time) bool {
	answered := talk.Heard.Answers >= talk.Says.Number || talk.Heard.Abort != ""
	if talk.EndedAt == nil || !talk.Says.Last() || answered {
		return false
	}
	return talk.Promised || talk.Heard.Number > 0 && now.Sub(talk.EndedAt.Time) < lastWords
}

// send has the agent carry the letter that is journalled. In the end it hangs up, and the partner's key is refused.
func (m *move) send(ctx context.Context) error {
	if m.Status.Talk.Unheard {
		m.pause = objects.Poll
	}
	if !m.CrossesClusters() {
		return nil
	}
	line, err := m.live.Transfer(ctx, m.Line())
	if err != nil {
		return err
	}
	if m.hasHungUp() {
		if line == nil {
			return nil
		}
		return m.live.Remove(ctx, line)
	}
	if m.pause == 0 {
		m.pause = objects.Poll
	}
	wanted := api.TransferSpec{
		Source:      api.Endpoint{Node: m.Spec.Link.Node},
		Destination: api.Endpoint{Remote: m.Remote("line")},
		Round:       1, Letter: &m.saved.Talk.Says,
	}
	switch {
	case line == nil:
		return m.openLine(ctx, wanted)
	case equality.Semantic.DeepEqual(line.Spec, wanted):
		return nil
	}
	line.Spec = *wanted.DeepCopy()
	return m.live.Update(ctx, line)
}

// openLine does nothing for a move that has the ID of an earlier one, since it could then speak for that.
func (m *move) openLine(ctx context.Context, spec api.TransferSpec) error {
	var others facts.Cluster
	if err := m.readMoves(ctx, &others); err != nil {
		return err
	}
	for i := range others.Moves {
		if other := &others.Moves[i]; m.Impersonates(other) {
			return nil
		}
	}
	return m.live.Create(ctx, &api.Transfer{ObjectMeta: m.Owned(m.Line()), Spec: *spec.DeepCopy()})
}

func (m *move) hasHungUp() bool {
	talk := m.saved.Talk
	if talk.EndedAt == nil || talk.Unheard {
		return m.revertsAlone()
	}
	return m.DeletionTimestamp != nil || time.Since(talk.EndedAt.Time) > lastWords
}
