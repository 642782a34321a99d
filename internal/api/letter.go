package api

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"volume-mover/internal/problem"
)

// Letter is all that one half of a pair has to tell the other. Each takes the place of those before
// it, so that any may be lost, repeated or late. It is journalled before it is sent.
type Letter struct {
	// Number rises with each change but that of Answers, which is the Number of a last letter that was heard.
	Number  int64 `json:"number,omitempty"`
	Answers int64 `json:"answers,omitempty"`

	// Sizes are those of the sender's claims that could be measured.
	Sizes []Size `json:"sizes,omitempty"`
	// Round is the pass that the sender has ordered, and Fence is the same while that is the final one.
	Round int64 `json:"round,omitempty"`
	Fence int64 `json:"fence,omitempty"`
	// KeepFree and MaxDowntime are the sender's, which are the pair's.
	KeepFree int32 `json:"keepFree,omitempty"`
	// +optional
	MaxDowntime metav1.Duration `json:"maxDowntime,omitzero"`
	// Asks is set while the sender wants to cut over. It is another number each time.
	Asks int64 `json:"asks,omitempty"`
	// Committed tells the receiver to bind the copies that it sealed for Fence.
	Committed bool `json:"committed,omitempty"`

	// Open says that the receiver has its new volumes.
	Open bool `json:"open,omitempty"`
	// Ready is the value of Asks for which it has rehearsed.
	Ready int64 `json:"ready,omitempty"`
	// Sealed is the fence for which it has verified copies, and will do what it is told.
	Sealed int64 `json:"sealed,omitempty"`
	// GaveUp is a fence for which it will not, and GaveUpFor says why.
	GaveUp    int64            `json:"gaveUp,omitempty"`
	GaveUpFor *problem.Problem `json:"gaveUpFor,omitempty"`
	// Bound are the claims that have their copies.
	Bound []BoundClaim `json:"bound,omitempty"`

	// Abort is Failed or Cancelled once a half has given the move up. A receiver then binds nothing more.
	Abort Phase `json:"abort,omitempty"`
	// KeepCopy says that the sender's data may be lost.
	KeepCopy bool `json:"keepCopy,omitempty"`
	// Problems are why it has given up, or what the receiver waits for.
	Problems []problem.Problem `json:"problems,omitempty"`
}

// Size is what the data of a claim takes. The claim is named as the receiver names it.
type Size struct {
	Claim       string `json:"claim"`
	Bytes       int64  `json:"bytes,omitempty"`
	SharedBytes int64  `json:"sharedBytes,omitempty"`
	Inodes      int64  `json:"inodes,omitempty"`
	// SectorBytes is set for a device.
	SectorBytes int64 `json:"sectorBytes,omitempty"`
	// UsedBeyond says, in a revert, that the device has more than zeros past the end of its old copy.
	UsedBeyond bool `json:"usedBeyond,omitempty"`
}

// BoundClaim is a claim of the receiver's.
type BoundClaim struct {
	Claim string    `json:"claim"`
	UID   types.UID `json:"uid"`
}

// Sequence orders the letters of one half. It is 0 for nil.
func (l *Letter) Sequence() int64 {
	if l == nil {
		return 0
	}
	return l.Number + l.Answers
}

// Last reports whether a letter settles what becomes of any claim.
func (l *Letter) Last() bool { return l.Abort != "" || len(l.Bound) > 0 }

// BoundUID is that of one of the receiver's claims, or "" if it does not have its copy.
func (l *Letter) BoundUID(claim string) types.UID {
	for _, bound := range l.Bound {
		if bound.Claim == claim {
			return bound.UID
		}
	}
	return ""
}

// Talk is a half's journal of what the two have said.
type Talk struct {
	// +optional
	Says Letter `json:"says,omitzero"`
	// +optional
	Heard Letter `json:"heard,omitzero"`
	// Promised says that the partner may be waiting for this half's word, with a fence up.
	Promised bool `json:"promised,omitempty"`
	// SealHeardAt is when a sender whose fence is idle heard of the seal for that.
	SealHeardAt *metav1.MicroTime `json:"sealHeardAt,omitempty"`
	// EndedAt is when this half came to rest, and Unheard says that the partner has yet to learn how.
	EndedAt *metav1.Time `json:"endedAt,omitempty"`
	Unheard bool         `json:"unheard,omitempty"`
}

// InDoubt reports whether a receiver has sealed its copies, and must do as the sender decides.
func (m *VolumeMove) InDoubt() bool {
	says, heard := m.Status.Talk.Says, m.Status.Talk.Heard
	sealed := m.Receives() && m.Status.Fence != nil && says.Sealed == m.Status.Fence.Number
	return sealed && heard.Fence == says.Sealed && heard.Abort == ""
}

// Limits are those that hold for a move: its own, or for a receiver the sender's.
func (m *VolumeMove) Limits() (keepFree int32, maxDowntime metav1.Duration) {
	if heard := m.Status.Talk.Heard; m.Receives() && heard.Round > 0 {
		return heard.KeepFree, heard.MaxDowntime
	}
	return m.Spec.KeepFree, m.Spec.MaxDowntime
}
