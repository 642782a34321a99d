package mirror

import (
	"context"
	"math/rand/v2"

	"volume-mover/checkpoint"
	"volume-mover/transfer/internal/fault"
	"volume-mover/transfer/internal/manifest"
	"volume-mover/transfer/internal/tree"
	"volume-mover/transfer/internal/wire"
)

// Destination is the receiving end.
type Destination struct {
	Conn     *wire.Conn
	Store    *checkpoint.Store
	Root     *tree.Dir
	Progress *Progress
	// Resume is the same for all connections of a round.
	Resume *Resume
	// Tracking is nil unless writes are to be tracked.
	Tracking *Tracking
	// Devices allows device nodes.
	Devices bool
	// AllowFSGroup has an audit pass over what a pod's fsGroup has done to the source.
	AllowFSGroup bool
	// KeepFree is the number of bytes to leave free on the disk.
	KeepFree int64
	// Source is the source's top directory, if that is on this machine.
	Source tree.Inode
	// Lifetime outlasts Conn, so that a link that keeps dropping cannot keep a huge file from being read.
	Lifetime context.Context
}

// Pass serves the pass that begin starts. It returns the digest of the copy if
// that equals the source's, or else "".
func (d *Destination) Pass(begin *wire.Message) (string, error) {
	defer d.Progress.set(Idle)
	digest, err := d.pass(begin)
	return digest, DestinationFault(err)
}

func (d *Destination) pass(begin *wire.Message) (string, error) {
	d.Progress.set(Scanning)
	book := manifest.Load(d.Store, false)
	if d.Root.IsDevice() {
		recallLength(d.Root, book)
	}
	token := book.Token
	if err := d.prepare(book, begin.Header.Token); err != nil {
		return "", err
	}
	d.Progress.set(Copying)
	end, err := receive(d, book)
	if err != nil {
		return "", err
	}

	d.Progress.set(Verifying)
	g, summary := d.planSurvey(end, token)
	found, err := thoroughSurvey(d, book, summary, g.names())
	if err != nil {
		return "", err
	}
	confirm, err := d.Conn.Receive(wire.Confirm)
	if err != nil {
		return "", keepFindings(book, err)
	}
	verified := ""
	if confirm.Digest == found.digest {
		verified = found.digest
	}
	if verified != "" && found.drift == "" {
		book.Token = rand.Uint64() | 1
	}
	if err := book.Commit(); err != nil {
		return "", err
	}
	g.confirm(book.Token)
	verdict := &wire.Message{Kind: wire.Verdict, Header: book.Header, Digest: found.digest, Drift: found.drift}
	return verified, d.Conn.Send(verdict)
}

// planSurvey takes the End of the ops, and the manifest's token from before them. Our own writes are
// among those that the tracker must name, or the digests differ, so each pass checks it a little.
func (d *Destination) planSurvey(end *wire.Message, token uint64) (*guide, summary) {
	if !end.ByBranches {
		return &guide{}, newFlatSummary()
	}
	g := d.Tracking.consult(d.Conn.Context())
	switch {
	case end.Tracked && g.follows(token):
		g.purpose = relying
	case g.snapshot != nil:
		g.purpose = teaching
	}
	return g, g.summarise()
}

// checkRoom fails if that many more bytes would reach into what is to be kept free.
func (d *Destination) checkRoom(bytes int64) error {
	if d.KeepFree == 0 || bytes == 0 || d.Root.IsDevice() {
		return nil
	}
	disk, err := d.Root.Disk()
	if err == nil && disk.Free-bytes < d.KeepFree {
		return fault.New(fault.NoSpace,
			"destination: the disk of %s is down to the %d MiB that are kept free; "+
				"the copy carries on once there is room",
			tree.Quote(d.Root.Path(tree.Self)), d.KeepFree>>20)
	}
	return err
}

// prepare brings the manifest in line with the disk after a pass that did not
// end, and the source in line with the manifest.
func (d *Destination) prepare(book *manifest.Manifest, sourceToken uint64) error {
	if book.Seed == 0 {
		book.Seed = rand.Uint64() | 1
	}
	if book.Token == 0 {
		// What a killed process wrote is still only in the page cache.
		if err := d.Root.Sync(); err != nil {
			return err
		}
		if err := quickSurvey(d, book); err != nil {
			return err
		}
	}
	ready := book.Header
	if ready.Token != sourceToken {
		ready.Token = 0
	}
	book.Token = 0
	if err := book.Commit(); err != nil {
		return err
	}
	if err := d.Conn.Send(&wire.Message{Kind: wire.Ready, Header: ready}); err != nil || ready.Token != 0 {
		return err
	}
	return sendManifest(d.Conn, book)
}
