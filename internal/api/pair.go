package api

import (
	"cmp"
	"encoding/hex"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
)

// LeftForAnnotation is on the volume of a claim that stays fenced for good. It names the claim that has the data now.
const LeftForAnnotation = "mover.storage/left-for"

// Partner makes a move one half of a pair, which takes claims to another name, namespace or cluster.
// The sender has the claims as they are, and the receiver as they are to be.
//
// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed"
// +kubebuilder:validation:XValidation:rule="self.?clone.orValue(false) || !self.?live.orValue(false)",message="live needs clone"
type Partner struct {
	// Side is that of the other half.
	Side Side `json:"side"`
	// ID is the same in both halves, and in no other move.
	// +kubebuilder:validation:Pattern=`^[a-z0-9]{16,64}$`
	// +kubebuilder:validation:MaxLength=64
	ID string `json:"id"`
	// Move, Namespace and Node are those of the other half.
	// +kubebuilder:validation:MaxLength=63
	Move string `json:"move"`
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace"`
	// +kubebuilder:validation:MaxLength=253
	Node string `json:"node"`
	// OtherCluster says that it is not in this one. Context is then what its kubeconfig called that cluster.
	OtherCluster bool `json:"otherCluster,omitempty"`
	// +kubebuilder:validation:MaxLength=1024
	Context string `json:"context,omitempty"`
	// Claims are in the same order in both halves.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	Claims []PairedClaim `json:"claims"`
	// Clone gives the source back to its workload. With Live, that is never stopped.
	Clone bool `json:"clone,omitempty"`
	Live  bool `json:"live,omitempty"`
}

// PairedClaim is one claim, by its names in this half and in the other.
type PairedClaim struct {
	// +kubebuilder:validation:MaxLength=253
	Here string `json:"here"`
	// +kubebuilder:validation:MaxLength=253
	There string `json:"there"`
	// Reason says why a claim that was not named goes too. spec.to is not about such a one.
	// +kubebuilder:validation:MaxLength=1024
	Reason string `json:"reason,omitempty"`
	// Replaces is the claim whose data a receiver has been allowed to put aside. It touches no other.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=64
	Replaces types.UID `json:"replaces,omitempty"`
	// Like is what a receiver creates the claim after.
	Like *Likeness `json:"like,omitempty"`
}

// Likeness describes a claim and its volume to a cluster that cannot read them.
type Likeness struct {
	Labels       map[string]string                    `json:"labels,omitempty"`
	Annotations  map[string]string                    `json:"annotations,omitempty"`
	StorageClass string                               `json:"storageClass,omitempty"`
	Size         resource.Quantity                    `json:"size"`
	AccessModes  []corev1.PersistentVolumeAccessMode  `json:"accessModes"`
	Policy       corev1.PersistentVolumeReclaimPolicy `json:"policy"`
	// Path is the directory of a volume that no provisioner made, and HostPath says that it is of that kind.
	Path     string `json:"path,omitempty"`
	HostPath bool   `json:"hostPath,omitempty"`
	// DeviceCapacity is set for a block volume, and is that volume's.
	DeviceCapacity *resource.Quantity `json:"deviceCapacity,omitempty"`
}

// Link is how a half reaches its partner, and what mover-ctl has found out about that.
type Link struct {
	// Node is the one whose agent carries this half's letters to another cluster.
	// +kubebuilder:validation:MaxLength=253
	Node   string `json:"node"`
	Remote Remote `json:"remote"`
	// Told is a letter of the partner's that mover-ctl has brought.
	Told *Letter `json:"told,omitempty"`
	// MayErase goes with one request for a cleanup. The partner's claims were found to have the data, or the user
	// has said that it is not needed.
	MayErase bool `json:"mayErase,omitempty"`
	// Gone is the user's word that the partner will never act again.
	Gone bool `json:"gone,omitempty"`
}

// Remote is an agent that takes its orders from another object: in this cluster, in another, or inside mover-ctl.
type Remote struct {
	// ID is what both agents call a transfer.
	// +kubebuilder:validation:MaxLength=128
	ID string `json:"id,omitempty"`
	// Node is set for an agent of this cluster, whose MoverAgent then gives the key. Addresses are then only hosts.
	// +kubebuilder:validation:MaxLength=253
	Node string `json:"node,omitempty"`
	// Key is the only Ed25519 key that is accepted, and only for this transfer.
	Key Key `json:"key,omitempty"`
	// Addresses are HOST:PORT. With none, the other agent dials.
	// +kubebuilder:validation:MaxItems=32
	Addresses []string `json:"addresses,omitempty"`
	// Relay, if set, names a tunnel of mover-ctl's that carries the packets instead.
	// +kubebuilder:validation:MaxLength=128
	Relay string `json:"relay,omitempty"`
}

// Key is a public key in hexadecimal. As base64, the API server's rules could not read every one.
// +kubebuilder:validation:Pattern=`^[0-9a-f]{64}$`
// +kubebuilder:validation:MaxLength=64
type Key string

// KeyOf encodes one.
func KeyOf(key []byte) Key { return Key(hex.EncodeToString(key)) }

// Sends reports whether a move is the half of a pair that has the data.
func (m *VolumeMove) Sends() bool { return m.Spec.Partner != nil && m.Spec.Partner.Side == Destination }

// Receives reports whether a move is the other half.
func (m *VolumeMove) Receives() bool { return m.Spec.Partner != nil && m.Spec.Partner.Side == Source }

// Paired reports whether it is either.
func (m *VolumeMove) Paired() bool { return m != nil && m.Spec.Partner != nil }

// CrossesClusters reports whether a move has a partner in another cluster.
func (m *VolumeMove) CrossesClusters() bool { return m.Paired() && m.Spec.Partner.OtherCluster }

// Clones reports whether a move sends claims that it gives back to their workload.
func (m *VolumeMove) Clones() bool { return m.Sends() && m.Spec.Partner.Clone }

// StopsNothing reports whether a move sends claims that it never fences.
func (m *VolumeMove) StopsNothing() bool { return m.Sends() && m.Spec.Partner.Live }

// PartnerGone reports whether the user has said that of the other half.
func (m *VolumeMove) PartnerGone() bool { return m.Spec.Link != nil && m.Spec.Link.Gone }

// MayErase reports whether a cleanup stands that need not look for the data at the partner's.
func (m *VolumeMove) MayErase() bool {
	return m.Spec.Link != nil && m.Spec.Link.MayErase && m.CleanupRequested()
}

// PartnerOf reports whether two moves, of any clusters, are the halves of one pair.
func (m *VolumeMove) PartnerOf(other *VolumeMove) bool {
	return m.names(other) && other.names(m) && m.Spec.Partner.ID == other.Spec.Partner.ID && m.Sends() != other.Sends()
}

// Impersonates reports whether a half has the ID of another move of its
// cluster that is neither younger nor its partner.
// Agents know a pair's transfers by that ID alone.
func (m *VolumeMove) Impersonates(other *VolumeMove) bool {
	if !other.Paired() || other.Name == m.Name || other.Spec.Partner.ID != m.Spec.Partner.ID {
		return false
	}
	partners := m.PartnerOf(other) && !m.CrossesClusters() && !other.CrossesClusters()
	return !partners && !m.CreationTimestamp.Before(&other.CreationTimestamp)
}

func (m *VolumeMove) names(other *VolumeMove) bool {
	return other != nil && m.Paired() &&
		m.Spec.Partner.Move == other.Name && m.Spec.Partner.Namespace == other.Spec.Namespace
}

// Line names the Transfer that carries a half's letters to another cluster.
func (m *VolumeMove) Line() string { return "line-" + string(m.UID) }

// Nodes are where the data is read and where it goes. Either may be of the partner's cluster.
func (m *VolumeMove) Nodes() (source, target string) {
	switch {
	case m.Sends():
		return cmp.Or(m.Status.SourceNode, m.Spec.SourceNode), m.Spec.Partner.Node
	case m.Receives():
		return m.Spec.Partner.Node, m.Spec.TargetNode
	}
	return m.Status.SourceNode, m.Spec.TargetNode
}

// Departs reports whether a move leaves a claim fenced for good, so that its pods do not come back.
func (m *VolumeMove) Departs() bool {
	return slices.ContainsFunc(m.Status.Volumes, func(v MovedVolume) bool { return v.Rebind == RebindLeave })
}

// Index is the place of one of this half's claims among the Claims, or -1.
func (p *Partner) Index(claim string) int {
	return slices.IndexFunc(p.Claims, func(c PairedClaim) bool { return c.Here == claim })
}

// Claim is what is known of one of this half's claims.
func (p *Partner) Claim(claim string) PairedClaim {
	if i := p.Index(claim); i >= 0 {
		return p.Claims[i]
	}
	return PairedClaim{}
}

// Where names the partner's cluster, to append to a message.
func (p *Partner) Where() string {
	switch {
	case !p.OtherCluster:
		return ""
	case p.Context == "":
		return " in the other cluster"
	}
	return " in cluster " + p.Context
}
