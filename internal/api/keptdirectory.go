package api

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"volume-mover/internal/problem"
)

// KeptRoot is the root in which a node holds the kept directories of others.
const KeptRoot = "/var/lib/volume-mover-kept"

// KeptDirectory is a host directory that is kept on another node while its machine is replaced. A drain makes one for
// each in a Node's annotation mover.storage/keep-dirs, and it goes when the directory is back. To delete one before
// that gives its copy up, and erases nothing.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Node,type=string,JSONPath=`.spec.node`
// +kubebuilder:printcolumn:name=Path,type=string,JSONPath=`.spec.path`
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name=Kept on,type=string,JSONPath=`.status.copy.node`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.message`
type KeptDirectory struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec KeptDirectorySpec `json:"spec"`
	// +optional
	Status KeptDirectoryStatus `json:"status,omitzero"`
}

// KeptDirectoryList is a list of KeptDirectories.
//
// +kubebuilder:object:root=true
type KeptDirectoryList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []KeptDirectory `json:"items"`
}

// KeptDirectorySpec says where the directory belongs.
//
// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed"
type KeptDirectorySpec struct {
	// +kubebuilder:validation:MaxLength=253
	Node string `json:"node"`
	// +kubebuilder:validation:MaxLength=4096
	// +kubebuilder:validation:Pattern=`^/`
	Path string `json:"path"`
}

// KeptPhase is how far a KeptDirectory has come.
type KeptPhase string

// The phases of a KeptDirectory.
const (
	// KeptLeaving is being copied off its node.
	KeptLeaving KeptPhase = "Leaving"
	// KeptAway has its copy on another node, unless there was no such directory.
	KeptAway KeptPhase = "Kept"
	// KeptRestoring is being copied to the new machine.
	KeptRestoring KeptPhase = "Restoring"
	// KeptHome is where it belongs. Only its copies are left to erase.
	KeptHome KeptPhase = "Home"
)

// KeptDirectoryStatus is the journal. Each place is stored here before it is written to, or erased.
type KeptDirectoryStatus struct {
	Phase   KeptPhase      `json:"phase,omitempty"`
	Reason  problem.Reason `json:"reason,omitempty"`
	Message string         `json:"message,omitempty"`
	// Since is when it first had this Phase and Reason.
	Since *metav1.Time `json:"since,omitempty"`
	// Home is the directory itself: on the machine that it leaves, and in the end on the new one.
	// +optional
	Home KeptPlace `json:"home,omitzero"`
	// AgentKey is that of the agent which had Home. Another key means another disk.
	AgentKey []byte `json:"agentKey,omitempty"`
	// Copy has the data while it is away.
	Copy *KeptPlace `json:"copy,omitempty"`
	// Incomplete says that the machine went before the last pass, so that Copy may lack writes.
	Incomplete bool `json:"incomplete,omitempty"`
	// HalfRestored is the failure of a restore that has left a part of the data on the new machine.
	HalfRestored string `json:"halfRestored,omitempty"`
	// Next is the place that is being written.
	Next *KeptPlace `json:"next,omitempty"`
	// Begun counts the places that have been Next. It names their Transfers.
	Begun int32 `json:"begun,omitempty"`
	// Discarded are the copies that have yet to be erased.
	Discarded []KeptPlace `json:"discarded,omitempty"`
	// Bytes is the size of the data, and Empty says that the directory has no entries.
	Bytes int64 `json:"bytes,omitempty"`
	Empty bool  `json:"empty,omitempty"`

	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// KeptPlace is a directory of one machine.
type KeptPlace struct {
	Node    string    `json:"node"`
	NodeUID types.UID `json:"nodeUID"`
	Path    string    `json:"path"`
	// Pin identifies the directory, once an agent has seen it.
	Pin string `json:"pin,omitempty"`
}

// On reports whether there is a place, and it is on this very Node.
func (p *KeptPlace) On(node *corev1.Node) bool {
	return p != nil && node != nil && p.NodeUID == node.UID
}

// Away reports whether the directory has yet to be where it belongs.
func (k *KeptDirectory) Away() bool { return k.Status.Phase != KeptHome }

// AwaitedBy reports whether a Node lacks the directory, and is to get it.
func (k *KeptDirectory) AwaitedBy(node *corev1.Node) bool {
	if node == nil || node.Name != k.Spec.Node || !k.Away() || k.Status.Phase == "" {
		return false
	}
	return k.Status.Phase == KeptRestoring || !k.Status.Home.On(node)
}
