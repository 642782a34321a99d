// Package transfer makes one directory an exact, verified copy of another,
// across a network that may fail at any moment.
//
// Each machine runs an [Agent]. Give the two agents matching [Order] values and
// they do the rest: connect, copy, verify, and resume after any fault. Follow
// them with Status. A [Client] does the same for an agent on another machine.
//
// Agents run on Linux only.
package transfer

import (
	"crypto/ed25519"
	"regexp"

	"volume-mover/transfer/internal/fault"
)

// Role is the end of a transfer that an agent is.
type Role string

// The roles.
const (
	Source      Role = "Source"
	Destination Role = "Destination"
)

// Mode is the goal of a round.
type Mode string

// The modes.
const (
	// Copy repeats passes until the source stays still during one.
	Copy Mode = "Copy"
	// Live is one pass over a source that is in use, and may change.
	Live Mode = "Live"
	// Final is one pass, which fails with [ReasonSourceChanged] if the source changes.
	Final Mode = "Final"
	// Compare writes nothing. It reads both directories whole, and lists the differences.
	Compare Mode = "Compare"
)

// Order tells an agent its part in a transfer. Both ends need the same ID,
// Round and options.
type Order struct {
	// ID names the transfer: up to 128 letters, digits, dots and dashes, starting with a letter or digit.
	ID   string
	Role Role
	// Dir is an absolute path at or below one of the agent's roots. A root that is a block device is copied
	// to another, or to or from an image in a regular file.
	Dir string
	// Mounted says that Dir is where a volume is mounted. While nothing is, the
	// transfer waits. A later order may name another mount of the same volume.
	Mounted bool
	// Lent says that Dir names a block device that [Config.Lender] opens. With Mounted, that name may change.
	Lent bool `cbor:",omitempty"`
	// ExpectedPin, if set, is the only device that may be written. Unlike one of the Pins, it must still be blank.
	ExpectedPin string `cbor:",omitempty"`
	// Depth, with Mounted, says that Dir lies so many levels below where the volume is mounted.
	Depth int `cbor:",omitempty"`
	Peer  Peer

	// Round counts from 1. A round runs once: when it has ended, nothing is
	// written until an order with a higher number comes.
	Round int64
	Mode  Mode
	// Audit adds the comparison of [Compare] to the end of the round.
	Audit bool
	// AllowFSGroup has a [Compare] pass over what a pod's fsGroup does to the source: another group, and more
	// rights for the owner and the group. A destination of the first release takes those for differences.
	AllowFSGroup bool `cbor:",omitempty"`
	// Overwrite lets a [Copy] replace other data in the destination.
	Overwrite bool
	// Devices allows device nodes, which are otherwise an error.
	Devices bool
	// DropACLs, in the source's order, leaves out the kinds of ACL that one of the two filesystems lacks.
	// They are otherwise an error. An agent of the first release, at either end, ignores it.
	DropACLs bool `cbor:",omitempty"`
	// DropOwners is for an end that is not root. It leaves out owners, setuid and setgid, and the attributes that
	// only root can set. Both ends need it, and one that does not know it fails to verify.
	DropOwners bool `cbor:",omitempty"`
	// AllowOtherSectorSize, in the destination's order, takes a device with other logical sectors than the source's.
	AllowOtherSectorSize bool `cbor:",omitempty"`
	// AllowSmaller takes one that is smaller, for as long as the source has only zeros past its end.
	AllowSmaller bool `cbor:",omitempty"`
	// Track lets [Live] and [Final] passes read only what a write tracker names, if the agent has
	// [Config.TrackWrites]. A result that is Tracked stands on that tracker, until [Agent.Recheck] bears it out.
	Track bool `cbor:",omitempty"`
	// RateLimit is in bytes a second on the wire; 0 is none. Transfers with a
	// limit that run at once to one peer also stay, together, within the highest.
	RateLimit int64
	// KeepFree has a destination wait, rather than leave fewer bytes free on its disk.
	KeepFree int64
	// Pins, from an earlier [Status], stand in for a checkpoint that was lost.
	Pins Pins
}

// Peer is the other end of a transfer.
type Peer struct {
	// Key is the only key that is accepted. If empty, it is the agent's own, as
	// between agents that share a secret.
	Key ed25519.PublicKey
	// Addresses are HOST:PORT. With none, the agent waits to be dialled.
	Addresses []string
	// Tunnelled says that the packets travel in a TCP stream, whose delays say little of the link.
	Tunnelled bool `cbor:",omitempty"`
	// Dir, if set, lets a standalone peer that has lost its order learn it again.
	Dir string
}

// Pins identify the two directories of a transfer, so that one that is
// unmounted or replaced is never taken for the real one.
type Pins struct {
	Source      string
	Destination string
}

var validID = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9.-]{0,127}$`)

func (o Order) validate() error {
	switch {
	case !validID.MatchString(o.ID):
		return fault.New(fault.Invalid,
			"%q is not a transfer ID; use letters and digits, and after the first also dots and dashes", o.ID)
	case o.Role != Source && o.Role != Destination:
		return fault.New(fault.Invalid, "unknown role %q", o.Role)
	case o.Mode != Copy && o.Mode != Live && o.Mode != Final && o.Mode != Compare:
		return fault.New(fault.Incompatible, "this agent does not know the mode %q; upgrade it", o.Mode)
	case o.Round < 1:
		return fault.New(fault.Invalid, "rounds count from 1, not from %d", o.Round)
	case len(o.Peer.Key) != 0 && len(o.Peer.Key) != ed25519.PublicKeySize:
		return fault.New(fault.Invalid, "the peer's key is not an Ed25519 public key")
	}
	return nil
}

func (o Order) writes() bool { return o.Role == Destination && o.Mode != Compare }

func (o Order) allowsFSGroup() bool { return o.Mode == Compare && o.AllowFSGroup }

// sameDirectory reports whether two orders can be for the same end of one transfer.
func (o Order) sameDirectory(other Order) bool {
	return o.Role == other.Role && (o.Dir == other.Dir || o.Mounted && other.Mounted)
}

// forPeer is the same order as the other end sees it, but for our addresses.
func (o Order) forPeer() Order {
	peer := o
	peer.Dir = o.Peer.Dir
	peer.Mounted = false
	peer.Lent = false
	peer.Depth = 0
	peer.Peer = Peer{Dir: o.Dir}
	peer.Role = Source
	if o.Role == Source {
		peer.Role = Destination
	}
	return peer
}
