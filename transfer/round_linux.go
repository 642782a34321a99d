package transfer

import (
	"errors"

	"volume-mover/transfer/internal/codec"
	"volume-mover/transfer/internal/tree"
	"volume-mover/transfer/internal/wire"
)

// control is a message about a round as a whole. The source sends Open, and the
// destination answers with Pins, or with the Result if it has one already.
// After the passes the source sends the Result, and the destination returns it
// once it is saved. A destination that has to wait first says Queued, to a source that can queue.
type control struct {
	Queued bool
	Open   *opening
	Pins   Pins
	Place  tree.Place   // of the destination
	Traits *tree.Traits // of the destination; the first release states none
	Shape  *tree.Shape  `cbor:",omitempty"` // of a destination that is a device or an image
	Result *Result
}

type opening struct {
	Round int64
	// Begun says that the round has been opened before.
	Begun bool
	// Identity and Place describe the source as it is now, and Pins both
	// directories as the source remembers them.
	Identity string
	Place    tree.Place
	Pins     Pins
	// Traits are the source's. The first release states none.
	Traits   *tree.Traits
	DropACLs bool
	// Shape is set if the source is a device or an image.
	Shape *tree.Shape `cbor:",omitempty"`
}

var errOutOfTurn = wire.Malformed(errors.New("a control message is out of turn"))

func sendControl(conn *wire.Conn, c control) error {
	return conn.Send(&wire.Message{Kind: wire.Control, Data: codec.Encode(&c)})
}

func decodeControl(m *wire.Message) (control, error) {
	c, _, err := codec.Decode[control](m.Data)
	if err != nil {
		return c, wire.Malformed(err)
	}
	return c, nil
}

func receiveControl(conn *wire.Conn) (control, error) {
	m, err := conn.Receive(wire.Control)
	if err != nil {
		return control{}, err
	}
	return decodeControl(m)
}

func exchange(conn *wire.Conn, c control) (control, error) {
	if err := sendControl(conn, c); err != nil {
		return control{}, err
	}
	return receiveControl(conn)
}

func (j *job) succeed(number int64, result *Result) error {
	if err := j.saveRound(number, func(r *record) { r.Round.Result = result }); err != nil {
		return err
	}
	j.log.Info("round ended", "round", number, "files", result.Files, "bytes", result.Bytes,
		"sentBytes", result.Traffic.SentBytes, "differences", result.DifferenceCount, "digest", result.Digest)
	return nil
}
