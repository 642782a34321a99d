package tree

import (
	"encoding/binary"
	"strings"
)

// The attributes that hold ACLs.
const (
	posixACL        = "system.posix_acl_access"
	posixDefaultACL = "system.posix_acl_default"
	nfs4ACL         = "system.nfs4_acl"
	// NFS 4.1 also shows the two halves of an ACL, each after four bytes of flags.
	nfs4AccessACL = "system.nfs4_dacl"
	nfs4AuditACL  = "system.nfs4_sacl"
)

// Omissions are the attributes that neither end of a copy reads, writes or compares.
type Omissions struct {
	// PlainNFS4ACLs are those that only restate the mode. A server shows one for every file.
	PlainNFS4ACLs       bool
	NFS4ACLs, POSIXACLs bool
	// Owners stands also for what only root can set, and for setuid and setgid, which would be another's.
	Owners bool `cbor:",omitempty"`
}

func isPOSIXACL(name string) bool { return name == posixACL || name == posixDefaultACL }

func isNFS4ACL(name string) bool {
	return name == nfs4ACL || name == nfs4AccessACL || name == nfs4AuditACL
}

func (o Omissions) omitsAll(name string) bool {
	ofRoot := strings.HasPrefix(name, "security.") || strings.HasPrefix(name, "trusted.")
	return o.POSIXACLs && isPOSIXACL(name) || o.NFS4ACLs && isNFS4ACL(name) || o.Owners && ofRoot
}

func (o Omissions) omits(attr Xattr) bool {
	if !o.PlainNFS4ACLs || !isNFS4ACL(attr.Name) {
		return false
	}
	if attr.Name == nfs4ACL {
		return restatesMode([]byte(attr.Value))
	}
	const flags = 4
	return len(attr.Value) >= flags && restatesMode([]byte(attr.Value[flags:]))
}

// The values in an entry of an NFSv4 ACL, from RFC 7530, section 6.2.1.
const (
	aceAllow       = 0
	aceDeny        = 1
	aceInheritance = 0xf
	aceWrite       = 0x2
	aceAppend      = 0x4
	aceDeleteChild = 0x40
	aceDelete      = 0x10000
	aceTakeOver    = 0xc0000 // to change the ACL, or the owner
)

type ace struct {
	kind, flags, rights uint32
	who                 string
}

// restatesMode reports whether an NFSv4 ACL, in XDR, says nothing that a mode cannot.
func restatesMode(acl []byte) bool {
	if len(acl) < 4 {
		return false
	}
	rest := acl[4:]
	for range binary.BigEndian.Uint32(acl) {
		var entry ace
		entry, rest = cutACE(rest)
		if !entry.fitsMode() {
			return false
		}
	}
	return len(rest) == 0
}

// cutACE returns the zero ace if data is cut short.
func cutACE(data []byte) (entry ace, rest []byte) {
	const head = 16
	if len(data) < head {
		return ace{}, nil
	}
	length := uint64(binary.BigEndian.Uint32(data[12:]))
	end := head + (length+3)/4*4
	if end > uint64(len(data)) {
		return ace{}, nil
	}
	return ace{
		kind:   binary.BigEndian.Uint32(data),
		flags:  binary.BigEndian.Uint32(data[4:]),
		rights: binary.BigEndian.Uint32(data[8:]),
		who:    string(data[head : head+length]),
	}, data[end:]
}

func (e ace) fitsMode() bool {
	writing := e.rights & (aceWrite | aceAppend)
	switch {
	case e.who != "OWNER@" && e.who != "GROUP@" && e.who != "EVERYONE@":
		return false
	case e.flags&aceInheritance != 0, writing == aceWrite, writing == aceAppend:
		return false
	}
	if e.kind == aceAllow {
		return e.who == "OWNER@" || e.rights&aceTakeOver == 0
	}
	onlyKeepsChildren := e.rights&aceDeleteChild != 0 && writing == 0
	return e.kind == aceDeny && e.rights&aceDelete == 0 && !onlyKeepsChildren
}

// ownerOnlyACL takes the place of an NFSv4 ACL, since none can be removed. The mode is set after it.
const ownerOnlyACL = "\x00\x00\x00\x01" + // one entry,
	"\x00\x00\x00\x00\x00\x00\x00\x00" + // which allows, with no flags,
	"\x00\x16\x01\xa7" + // what a server makes of rwx
	"\x00\x00\x00\x06OWNER@\x00\x00"
