package transfer

import (
	"os"
	"strings"
	"testing"
	"time"

	"volume-mover/test/harness"
)

func (h *host) asPeer() Peer {
	return Peer{Key: publicKey(h.config.Key), Addresses: []string{h.config.Listen}}
}

func (h *host) openLine(id string, peer Peer) *Line {
	line := harness.Must(h.OpenLine(id, peer))(h.t)
	h.t.Cleanup(line.Close)
	return line
}

func awaitNote(t *testing.T, line *Line, body string) {
	t.Helper()
	harness.Eventually(t, patience, time.Millisecond, "the note "+body, func() bool {
		note, _, _ := line.Heard()
		return string(note.Body) == body
	})
}

func TestALineCarriesTheLatestNoteEitherWayThroughARestart(t *testing.T) {
	caller, called := newHost(t, newKey(t), false), newHost(t, newKey(t), false)
	behindNAT := Peer{Key: publicKey(caller.config.Key)}
	out, in := caller.openLine(id, called.asPeer()), called.openLine(id, behindNAT)
	out.Say(Note{2, []byte("second")})
	out.Say(Note{1, []byte("first")})
	in.Say(Note{1, []byte("answer")})
	awaitNote(t, in, "second")
	awaitNote(t, out, "answer")

	in.Close()
	called.stop()
	called.start()
	awaitNote(t, called.openLine(id, behindNAT), "second")
}

func TestAKeyOpensOnlyItsOwnLineAndTransferAndOnlyWhileTheyLast(t *testing.T) {
	r := &rig{t: t, from: newHost(t, newKey(t), false), to: newHost(t, newKey(t), false), round: 1}
	r.write("file", []byte("data"))
	stranger := newHost(t, newKey(t), false)
	source, destination := r.orders(Order{})
	source.Peer.Addresses = nil
	harness.Check(t, r.from.Submit(t.Context(), source))
	own := r.from.openLine("own", Peer{Key: publicKey(stranger.config.Key)})
	r.from.openLine("other", Peer{Key: publicKey(r.to.config.Key)}).Say(Note{1, []byte("secret")})

	// The stranger's key is accepted for a line, but for no other, and for no transfer.
	tapped := stranger.openLine("other", r.from.asPeer())
	harness.Eventually(t, patience, time.Millisecond, "a refusal", func() bool {
		note, _, trouble := tapped.Heard()
		if note.Sequence > 0 {
			t.Fatal("it has heard another's note")
		}
		return strings.Contains(trouble.Error(), "no order for this line")
	})
	stolen := destination
	stolen.Dir = stranger.dir
	harness.Check(t, stranger.Submit(t.Context(), stolen))
	refused := func(s Status) bool { return strings.Contains(s.Message, "no order for this transfer") }
	stranger.await("a refusal", refused)

	harness.Check(t, r.to.Submit(t.Context(), destination))
	r.verified()
	own.Close()
	if r.from.trusts(publicKey(stranger.config.Key)) {
		t.Error("the key outlasts its line")
	}
	if _, err := os.Stat(stranger.path("file")); err == nil {
		t.Error("the stranger has the data")
	}
	r.to.Suspend(id)
	if r.to.trusts(publicKey(r.from.config.Key)) {
		t.Error("the key outlasts its transfer")
	}
}
