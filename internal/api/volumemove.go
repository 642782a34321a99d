package api

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// VolumeMove moves claims to another node. Its status is the journal of the move.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the name may have at most 63 characters"
// +kubebuilder:printcolumn:name=Namespace,type=string,JSONPath=`.spec.namespace`
// +kubebuilder:printcolumn:name=Claims,type=string,JSONPath=`.spec.claims`
// +kubebuilder:printcolumn:name=From,type=string,JSONPath=`.status.sourceNode`
// +kubebuilder:printcolumn:name=To,type=string,JSONPath=`.spec.targetNode`
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name=Progress,type=string,JSONPath=`.status.progress.summary`
// +kubebuilder:printcolumn:name=Downtime,type=string,JSONPath=`.status.downtime`,priority=1
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.message`,priority=1
type VolumeMove struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec VolumeMoveSpec `json:"spec"`
	// +optional
	Status VolumeMoveStatus `json:"status,omitzero"`
}

// VolumeMoveList is a list of VolumeMoves.
//
// +kubebuilder:object:root=true
type VolumeMoveList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []VolumeMove `json:"items"`
}

// VolumeMoveSpec says what to move, and how.
//
// +kubebuilder:validation:XValidation:rule="has(self.sourceNode) == has(oldSelf.sourceNode)",message="sourceNode cannot be changed"
// +kubebuilder:validation:XValidation:rule="has(self.reverts) == has(oldSelf.reverts)",message="reverts cannot be changed"
// +kubebuilder:validation:XValidation:rule="self.?discardNewWrites.orValue(false) == oldSelf.?discardNewWrites.orValue(false)",message="discardNewWrites cannot be changed"
// +kubebuilder:validation:XValidation:rule="has(self.reverts) || !self.?discardNewWrites.orValue(false)",message="discardNewWrites needs reverts"
// +kubebuilder:validation:XValidation:rule="self.?ifUnchanged.orValue(false) == oldSelf.?ifUnchanged.orValue(false) || self.?cancel.orValue(false) || self.?cleanup.orValue(false)",message="ifUnchanged cannot be changed; an older mover-ctl drops it, so upgrade that"
// +kubebuilder:validation:XValidation:rule="self.?repin.orValue(false) || !oldSelf.?repin.orValue(false) || self.?cancel.orValue(false) || self.?cleanup.orValue(false)",message="repin cannot be taken back; an older mover-ctl drops it, so upgrade that"
// +kubebuilder:validation:XValidation:rule="self.?discardNewWrites.orValue(false) || !self.?ifUnchanged.orValue(false)",message="ifUnchanged needs discardNewWrites"
// +kubebuilder:validation:XValidation:rule="size(self.claims) == 1 || !self.?to.?volume.hasValue() && !self.?to.?path.hasValue()",message="to.volume and to.path are for one claim"
// +kubebuilder:validation:XValidation:rule="!oldSelf.?cancel.orValue(false) || self.?cancel.orValue(false)",message="cancel cannot be taken back"
// +kubebuilder:validation:XValidation:rule="has(self.cutoverWindow) || !has(oldSelf.cutoverWindow) || self.?cancel.orValue(false) || self.?cleanup.orValue(false)",message="cutoverWindow cannot be removed, but can be set to any; an older mover-ctl drops it, so upgrade that"
// +kubebuilder:validation:XValidation:rule="has(self.partner) == has(oldSelf.partner)",message="partner cannot be changed; an older mover-ctl drops it, so upgrade that"
// +kubebuilder:validation:XValidation:rule="has(self.partner) == has(self.link)",message="partner and link go together"
// +kubebuilder:validation:XValidation:rule="!has(self.partner) || size(self.partner.claims) == size(self.claims) && self.partner.claims.all(c, c.here in self.claims)",message="partner.claims must have an entry for each of the claims"
// +kubebuilder:validation:XValidation:rule="!oldSelf.?link.?gone.orValue(false) || self.?link.?gone.orValue(false)",message="link.gone cannot be taken back"
type VolumeMoveSpec struct {
	// Namespace is that of the claims.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed"
	Namespace string `json:"namespace"`
	// Claims move together, under one commit, and with them the other local claims of their pods.
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=253
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed"
	Claims []string `json:"claims"`
	// TargetNode is where the claims go. For the sender of a pair, it is where they stay.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed"
	TargetNode string `json:"targetNode"`
	// SourceNode is where the data is, for a volume whose affinity does not say.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed"
	SourceNode string `json:"sourceNode,omitempty"`
	// To changes the storage of the claims that are named.
	// +kubebuilder:default={}
	// +optional
	To Storage `json:"to,omitzero"`
	// Overwrite names the new volumes, or the paths, of block devices that need not be blank. Their data is lost.
	// +listType=set
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=4096
	Overwrite []string `json:"overwrite,omitempty"`
	// Reverts names the move onto whose old copies the claims go back.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed"
	Reverts string `json:"reverts,omitempty"`
	// DiscardNewWrites has a revert use the old copies as they are, with no need of the other node.
	DiscardNewWrites bool `json:"discardNewWrites,omitempty"`
	// IfUnchanged, with DiscardNewWrites, goes back only if there are no new writes to discard.
	IfUnchanged bool `json:"ifUnchanged,omitempty"`
	// Partner and Link are written by mover-ctl, for a move to another name, namespace or cluster.
	Partner *Partner `json:"partner,omitempty"`
	Link    *Link    `json:"link,omitempty"`

	Method `json:",inline"`

	// CutoverRequests, when raised, asks for a cutover.
	// +kubebuilder:validation:Minimum=0
	CutoverRequests int64 `json:"cutoverRequests,omitempty"`
	// AwaitTurn keeps a cutover from starting. A NodeDrain or a MoveSet lifts it.
	AwaitTurn bool `json:"awaitTurn,omitempty"`
	// Paused stops the copy for now, and keeps a cutover from starting.
	Paused bool `json:"paused,omitempty"`
	// Cancel undoes the move, unless it is committed.
	Cancel bool `json:"cancel,omitempty"`
	// Cleanup deletes the old copy once the move has succeeded.
	Cleanup bool `json:"cleanup,omitempty"`
	// CleanupKept deletes what a move that failed or was cancelled has kept.
	CleanupKept bool `json:"cleanupKept,omitempty"`
	// BreakSnapshots lets a cleanup delete an old copy of which there are VolumeSnapshots.
	BreakSnapshots bool `json:"breakSnapshots,omitempty"`
	// IgnoreAudit lets a cleanup delete an old copy whose audit has not passed.
	IgnoreAudit bool `json:"ignoreAudit,omitempty"`
	// SourceGone says that the source's disk is gone, whatever Node has its name. A cleanup then erases nothing there.
	SourceGone bool `json:"sourceGone,omitempty"`
}

// Storage is what a claim is to have after the move. What is unset stays as it is.
//
// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed"
// +kubebuilder:validation:XValidation:rule="!has(self.volume) || !has(self.path) && !has(self.storageClass)",message="volume goes with neither path nor storageClass"
type Storage struct {
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	StorageClass string `json:"storageClass,omitempty"`
	// Size is a quantity, such as 20Gi.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="isQuantity(self) && quantity(self).isGreaterThan(quantity('0'))",message="must be a size, such as 20Gi"
	Size string `json:"size,omitempty"`
	// +kubebuilder:validation:Enum=ReadWriteOnce;ReadWriteOncePod;ReadWriteMany;ReadOnlyMany
	AccessMode corev1.PersistentVolumeAccessMode `json:"accessMode,omitempty"`
	// Volume is a ready-made, empty PersistentVolume.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Volume string `json:"volume,omitempty"`
	// Path is a directory on the target, which is made if need be, or for a block claim a device.
	// +kubebuilder:validation:MaxLength=4096
	// +kubebuilder:validation:Pattern=`^/`
	Path string `json:"path,omitempty"`
}

// MoveName is a name for a new move, of at most 63 characters, that is not taken.
func MoveName(spec VolumeMoveSpec, taken map[string]bool) string {
	return FreeName(spec.Claims[0]+"-to-"+spec.TargetNode, taken)
}

// FreeName is such a name, made from some words.
func FreeName(words string, taken map[string]bool) string {
	base := strings.TrimRight(fmt.Sprintf("%.56s", strings.ReplaceAll(words, ".", "-")), "-")
	name := base
	for n := 2; taken[name]; n++ {
		name = fmt.Sprintf("%s-%d", base, n)
	}
	return name
}
