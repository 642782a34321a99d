package api

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/transfer"
)

// Transfer is an order to two agents, from the controller or from `transfer copy`, and their progress.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=From,type=string,JSONPath=`.spec.source.node`
// +kubebuilder:printcolumn:name=To,type=string,JSONPath=`.spec.destination.node`
// +kubebuilder:printcolumn:name=Round,type=integer,JSONPath=`.spec.round`
// +kubebuilder:printcolumn:name=State,type=string,JSONPath=`.status.source.state`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type Transfer struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec TransferSpec `json:"spec"`
	// +optional
	// +kubebuilder:default={}
	Status TransferStatus `json:"status,omitzero"`
}

// TransferList is a list of Transfers.
//
// +kubebuilder:object:root=true
type TransferList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Transfer `json:"items"`
}

// Side is one end of a Transfer, named as its field is.
// +kubebuilder:validation:Enum=source;destination
type Side string

// The sides.
const (
	Source      Side = "source"
	Destination Side = "destination"
)

// Other is the opposite side.
func (s Side) Other() Side {
	if s == Source {
		return Destination
	}
	return Source
}

// TransferSpec is the order.
//
// +kubebuilder:validation:XValidation:rule="has(self.source.claim) == has(oldSelf.source.claim) && has(self.destination.claim) == has(oldSelf.destination.claim)",message="a claim cannot be changed"
// +kubebuilder:validation:XValidation:rule="self.round > oldSelf.round || (!has(self.source.claim) || self.source.path == oldSelf.source.path) && (!has(self.destination.claim) || self.destination.path == oldSelf.destination.path)",message="a claim's path can change only with a new round"
// +kubebuilder:validation:XValidation:rule="!has(self.source.claim) && !has(self.destination.claim) || has(self.mode)",message="a claim needs a mode"
// +kubebuilder:validation:XValidation:rule="!has(self.source.claim) && !has(self.destination.claim) || has(self.mode) && has(oldSelf.mode) && self.mode == oldSelf.mode",message="the mode for a claim cannot be changed"
// +kubebuilder:validation:XValidation:rule="!has(self.erase) || !has(self.source.claim) && !has(self.destination.claim)",message="a claim cannot be erased"
// +kubebuilder:validation:XValidation:rule="self.round >= oldSelf.round",message="round cannot go down"
// +kubebuilder:validation:XValidation:rule="!oldSelf.?closed.orValue(false) || self.?closed.orValue(false)",message="a closed transfer stays closed"
type TransferSpec struct {
	Source      Endpoint `json:"source"`
	Destination Endpoint `json:"destination"`
	// Round is raised for each pass.
	// +kubebuilder:validation:Minimum=1
	Round int64 `json:"round"`
	// Mode is unset for the passes of a move. Copy makes a mirror, and Compare writes nothing.
	// +kubebuilder:validation:Enum=Copy;Compare
	Mode string `json:"mode,omitempty"`
	// AllowFSGroup has a Compare pass over what a pod's fsGroup has changed in the source.
	AllowFSGroup bool `json:"allowFSGroup,omitempty"`
	// Overwrite lets a Copy replace other data in the destination.
	Overwrite bool `json:"overwrite,omitempty"`
	// Final makes a change to the source an error, and seals the copy once verified.
	Final bool `json:"final,omitempty"`
	// Live has a Final pass take a change as any other pass does.
	Live bool `json:"live,omitempty"`
	// Letter makes this a transfer of no data, which carries the letters of a pair.
	Letter *Letter `json:"letter,omitempty"`
	// Audit also reads both copies whole.
	Audit bool `json:"audit,omitempty"`
	// Devices allows device nodes.
	Devices bool `json:"devices,omitempty"`
	// DropACLs leaves out the kinds of ACL that one of the two filesystems lacks.
	DropACLs bool `json:"dropACLs,omitempty"`
	// DropOwners leaves out what a remote end that is not root could not keep.
	DropOwners bool `json:"dropOwners,omitempty"`
	// AllowOtherSectorSize allows a device whose logical sectors have another size than the source's.
	AllowOtherSectorSize bool `json:"allowOtherSectorSize,omitempty"`
	// AllowSmaller allows a device that is smaller than the source, if only zeros are left out.
	AllowSmaller bool `json:"allowSmaller,omitempty"`
	// Track lets a pass read only what the write tracker names, if the source's agent has one.
	Track bool `json:"track,omitempty"`
	// AuditSource, on a closed transfer, has the source read whole, and compared with what was sent.
	AuditSource bool `json:"auditSource,omitempty"`
	// BytesPerSecond limits the rate on the wire; 0 is no limit.
	BytesPerSecond int64 `json:"bytesPerSecond,omitempty"`
	// KeepFree is the percentage of the destination's disk to leave free, if the kubelet shares it.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	KeepFree int32 `json:"keepFree,omitempty"`
	// Paused has both agents let go of their directories for now.
	Paused bool `json:"paused,omitempty"`
	// Closed ends the transfer for good.
	Closed bool `json:"closed,omitempty"`
	// Erase, on a closed transfer, has that side delete what is left of its directory.
	Erase Side `json:"erase,omitempty"`
}

// Endpoint is a directory on a node.
//
// +kubebuilder:validation:XValidation:rule="!has(self.remote) || size(self.node) == 0 && !has(self.claim)",message="a remote end has no node and no claim"
// +kubebuilder:validation:XValidation:rule="self.?block.orValue(false) == oldSelf.?block.orValue(false)",message="block cannot be changed; an older mover-ctl drops it, so upgrade that"
// +kubebuilder:validation:XValidation:rule="self.path == oldSelf.path || oldSelf.?mounted.orValue(false)",message="the path cannot be changed"
type Endpoint struct {
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed"
	Node string `json:"node"`
	// +kubebuilder:validation:MaxLength=4096
	Path string `json:"path"`
	// Mounted says that Path is at or below where the kubelet mounts a volume for a pod. It changes with the pod.
	Mounted bool `json:"mounted,omitempty"`
	// Block says that Path is a block device. A remote end may have it too.
	Block bool `json:"block,omitempty"`
	// Pin identifies a directory that an earlier transfer knew: an old copy, which may be written over or erased.
	Pin string `json:"pin,omitempty"`
	// ExpectedPin identifies a device that was found blank, and may be written only if it still is.
	ExpectedPin string `json:"expectedPin,omitempty"`
	// KeepDirectory has an erase leave the directory itself, which was there before.
	KeepDirectory bool `json:"keepDirectory,omitempty"`
	// Hosts are addresses of the node, to try beside those that its agent publishes.
	Hosts []string `json:"hosts,omitempty"`
	// Remote stands for all of the above, at an end that this Transfer gives no orders to.
	Remote *Remote `json:"remote,omitempty"`
	// Claim is the one whose volume has the directory, if that is how it was asked for. The controller checks that.
	Claim *ClaimName `json:"claim,omitempty"`
}

// HoldsForLabel is on a pod that only keeps a claim mounted for a copy. Its value is the name of that Transfer.
const HoldsForLabel = "mover.storage/holds-for"

// ClaimName names a PersistentVolumeClaim.
//
// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed"
type ClaimName struct {
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace"`
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
}

// AgentNode is the node of this cluster whose agent has the directory, or "".
func (e Endpoint) AgentNode() string {
	if e.Remote != nil {
		return e.Remote.Node
	}
	return e.Node
}

// TransferStatus has a part for each agent to write.
type TransferStatus struct {
	// +optional
	Source SideStatus `json:"source,omitzero"`
	// +optional
	Destination SideStatus `json:"destination,omitzero"`
	// Clearance is the controller's to write.
	Clearance *Clearance `json:"clearance,omitempty"`
}

// SideStatus is one agent's view.
type SideStatus struct {
	// Round is the one that State is about.
	Round      int64  `json:"round,omitempty"`
	State      string `json:"state,omitempty"`
	Reason     string `json:"reason,omitempty"`
	Message    string `json:"message,omitempty"`
	DoneBytes  int64  `json:"doneBytes,omitempty"`
	TotalBytes int64  `json:"totalBytes,omitempty"`
	SentBytes  int64  `json:"sentBytes,omitempty"`
	Resumes    int64  `json:"resumes,omitempty"`
	// Since is when it began to be Waiting for this Reason.
	Since *metav1.Time `json:"since,omitempty"`
	// BytesPerSecond is how fast DoneBytes has been growing lately.
	BytesPerSecond int64 `json:"bytesPerSecond,omitempty"`
	// APIRoundTrip is the least time that the agent has taken to read this Transfer from the API server.
	// +optional
	APIRoundTrip metav1.Duration `json:"apiRoundTrip,omitzero"`
	// Pin identifies the directory, and proves that it belongs to this transfer.
	Pin string `json:"pin,omitempty"`
	// Result is set once Round has run to its end. The destination's, in a final round, is the seal.
	Result *PassResult `json:"result,omitempty"`
	// Released answers spec.closed: the agent has let go of the directory.
	Released bool `json:"released,omitempty"`
	// Audit answers spec.auditSource.
	Audit *Audit `json:"audit,omitempty"`
	// Erased answers spec.erase: the directory is gone.
	Erased bool `json:"erased,omitempty"`
	// Heard answers spec.letter with the other end's.
	Heard *Letter `json:"heard,omitempty"`
	// RelayPort is the TCP port, on the node's loopback, that takes the tunnel of a relay.
	RelayPort int32 `json:"relayPort,omitempty"`
}

// ReasonPeerStalled is the Reason of a side that waits because the other says [transfer.ReasonStalled].
const ReasonPeerStalled = "PeerStalled"

// PassResult describes a pass that ran to its end.
type PassResult struct {
	Files       int64           `json:"files"`
	Bytes       int64           `json:"bytes"`
	StoredBytes int64           `json:"storedBytes"`
	Digest      string          `json:"digest"`
	Duration    metav1.Duration `json:"duration"`
	// Raw says that the one file is a device, or an image of one.
	Raw bool `json:"raw,omitempty"`
	// VerifiedAt is by the destination's clock.
	VerifiedAt *metav1.MicroTime `json:"verifiedAt,omitempty"`
	// TrustedXattrs is false if the agent could not see trusted.* attributes.
	TrustedXattrs bool `json:"trustedXattrs"`
	// SentBytes, ContentBytes and Resumes are those of this round.
	SentBytes    int64 `json:"sentBytes,omitempty"`
	ContentBytes int64 `json:"contentBytes,omitempty"`
	Resumes      int64 `json:"resumes,omitempty"`
	// Tracked says that the pass read only what the write tracker named. If there is one, Untracked says why not.
	Tracked   bool   `json:"tracked,omitempty"`
	Untracked string `json:"untracked,omitempty"`
	// Warmup is the part of Duration that went to passes by which the tracker earned trust.
	// +optional
	Warmup metav1.Duration `json:"warmup,omitzero"`
	// Differences lists the first 100 of the DifferenceCount that a Compare found.
	Differences     []Difference `json:"differences,omitempty"`
	DifferenceCount int64        `json:"differenceCount,omitempty"`
}

// Difference is a path at which two directories disagree.
type Difference struct {
	Path   string `json:"path"`
	Detail string `json:"detail"`
}

// End is the directory of a side.
func (t *Transfer) End(side Side) Endpoint {
	if side == Source {
		return t.Spec.Source
	}
	return t.Spec.Destination
}

// Report is the status of a side.
func (t *Transfer) Report(side Side) SideStatus {
	if side == Source {
		return t.Status.Source
	}
	return t.Status.Destination
}

// Lead is the report that says how a round is getting on: the source's, unless that end is remote.
func (t *Transfer) Lead() SideStatus {
	if t.Spec.Source.Remote != nil {
		return t.Status.Destination
	}
	return t.Status.Source
}

// Remote is the end that takes its orders from elsewhere, or nil.
func (t *Transfer) Remote() *Remote { return cmp.Or(t.Spec.Source.Remote, t.Spec.Destination.Remote) }

// OrderID is what the agents call the transfer.
func (t *Transfer) OrderID() string {
	if remote := t.Remote(); remote != nil {
		return remote.ID
	}
	return string(t.UID)
}

// Verified returns the destination's result for the ordered round, or nil.
// A source has a result only once its destination has saved it.
func (t *Transfer) Verified() *PassResult {
	report := t.Status.Destination
	if t.Spec.Destination.Remote != nil {
		report = t.Status.Source
	}
	if report.Round != t.Spec.Round {
		return nil
	}
	return report.Result
}

// Sealed reports whether the copy may have gone into use, and must not be written.
func (t *Transfer) Sealed() bool { return (t.Spec.Final || t.Spec.Mode != "") && t.Verified() != nil }

// Finished reports whether both ends of a Copy or a Compare have had their last word.
// It must not start again, as it would where a checkpoint was lost.
func (t *Transfer) Finished() bool {
	ended := func(side Side) bool {
		report := t.Report(side)
		return t.End(side).Remote != nil || report.Round == t.Spec.Round && transfer.State(report.State).Ended()
	}
	return t.Spec.Mode != "" && ended(Source) && ended(Destination)
}

// BusyEnds are those that the agents may still read, write or erase.
func (t *Transfer) BusyEnds() []Endpoint {
	erased := t.Spec.Erase
	cancelled := t.Spec.Mode != "" && t.Spec.Paused
	switch {
	case erased != "" && !t.Report(erased).Erased:
		return []Endpoint{t.End(erased)}
	case t.Spec.Closed || t.Finished() || cancelled || t.Spec.Letter != nil:
		return nil
	}
	return []Endpoint{t.Spec.Source, t.Spec.Destination}
}
