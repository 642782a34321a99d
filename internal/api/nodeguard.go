package api

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"volume-mover/internal/problem"
)

// What users put on a Node.
const (
	// OnDrainLabel, with the value OnDrainMove, has the node's data leave before the node does.
	OnDrainLabel = "mover.storage/on-drain"
	OnDrainMove  = "move"
	// KeepDirsAnnotation lists the host directories that are to outlive the machine.
	KeepDirsAnnotation = "mover.storage/keep-dirs"
	// IgnoreHostPathsAnnotation lists those that hold nothing that is needed.
	IgnoreHostPathsAnnotation = "mover.storage/ignore-host-paths"
	// AllowDeleteAnnotation, with the value "true", lets the node go whatever is on it.
	AllowDeleteAnnotation = "mover.storage/allow-delete"
	// RestoringTaint is lifted once the node's kept directories are back.
	RestoringTaint = "mover.storage/restoring"
)

// NodeGuard keeps `kubectl drain` and Cluster API from finishing with the node of the same name until its data has
// left. The controller makes one for each Node that is labelled mover.storage/on-drain=move, and labels the Node of
// one that you make. It outlasts its Node, and passes to the next of that name. Deleting it takes the label off.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.message`
type NodeGuard struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	// +kubebuilder:default={}
	Spec NodeGuardSpec `json:"spec"`
	// +optional
	Status NodeGuardStatus `json:"status,omitzero"`
}

// NodeGuardList is a list of NodeGuards.
//
// +kubebuilder:object:root=true
type NodeGuardList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []NodeGuard `json:"items"`
}

// NodeGuardSpec is what a drain that starts by itself has in place of flags.
//
// +kubebuilder:validation:XValidation:rule="!self.?cancel.orValue(false)",message="cancel is for a NodeDrain; to stop one, uncordon the node"
type NodeGuardSpec struct {
	// KeepDirs, if there are any, are written to the Node's annotation mover.storage/keep-dirs.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=1024
	// +kubebuilder:validation:items:Pattern=`^/`
	KeepDirs []string `json:"keepDirs,omitempty"`
	// IgnoreHostPaths are host directories that hold nothing that is needed, beside those of the Node's annotation.
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=4096
	// +kubebuilder:validation:items:Pattern=`^/`
	IgnoreHostPaths []string `json:"ignoreHostPaths,omitempty"`

	Pacing `json:",inline"`
}

// GuardPhase is how a NodeGuard stands.
type GuardPhase string

// The phases of a NodeGuard.
const (
	// GuardAbsent has no Node.
	GuardAbsent GuardPhase = "Absent"
	// GuardIdle has a node with no live data.
	GuardIdle GuardPhase = "Idle"
	// Guarding has a node that may have live data, and that nobody is taking away.
	Guarding GuardPhase = "Guarding"
	// GuardHolding keeps whoever takes the node away waiting.
	GuardHolding GuardPhase = "Holding"
	// GuardReleased has let the node go.
	GuardReleased GuardPhase = "Released"
)

// Holds reports whether the node must not go.
func (p GuardPhase) Holds() bool { return p == Guarding || p == GuardHolding }

// NodeGuardStatus is how the guard stands, and what it knows of its Node.
type NodeGuardStatus struct {
	Phase   GuardPhase     `json:"phase,omitempty"`
	Reason  problem.Reason `json:"reason,omitempty"`
	Message string         `json:"message,omitempty"`
	// Since is when it first had this Phase and Reason.
	Since *metav1.Time `json:"since,omitempty"`
	// NodeUID is that of the last Node that it has had.
	NodeUID types.UID `json:"nodeUID,omitempty"`
	// NodeAnnotations are those of that Node which the next of its name is given.
	NodeAnnotations map[string]string `json:"nodeAnnotations,omitempty"`
	// AgentKey is that of its agent. DiskSince is when a new Node, or a new key, last showed that it has another disk.
	AgentKey  []byte       `json:"agentKey,omitempty"`
	DiskSince *metav1.Time `json:"diskSince,omitempty"`
	// HostPaths are the directories that its pods write to. None is taken off while it is cordoned.
	HostPaths []string `json:"hostPaths,omitempty"`
	// Machine is the one that has our hooks, or is about to.
	// +optional
	Machine problem.Object `json:"machine,omitzero"`
	// Tripwire names a finished pod on the node. If that goes while the node is cordoned, someone is draining it.
	Tripwire string `json:"tripwire,omitempty"`
	// Evictors are the users who have asked for evictions since the node was cordoned.
	Evictors []string `json:"evictors,omitempty"`

	// Conditions are Ready, which says that all is in place for a drain, and Blocked.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}
