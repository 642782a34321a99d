package api

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"volume-mover/internal/problem"
)

// NodeDrain moves every local volume off the node of the same name, with a
// VolumeMove for each group of claims. Deleting it cancels the moves that wait for their turn, and leaves the others.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.message`
type NodeDrain struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	// +kubebuilder:default={}
	Spec NodeDrainSpec `json:"spec"`
	// +optional
	Status NodeDrainStatus `json:"status,omitzero"`
}

// NodeDrainList is a list of NodeDrains.
//
// +kubebuilder:object:root=true
type NodeDrainList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []NodeDrain `json:"items"`
}

// NodeDrainSpec says where the volumes may go, and how.
//
// +kubebuilder:validation:XValidation:rule="!oldSelf.?cancel.orValue(false) || self.?cancel.orValue(false)",message="cancel cannot be taken back"
type NodeDrainSpec struct {
	// Namespace, if set, is the only one whose claims are moved. Those of others still count as live data.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Namespace string `json:"namespace,omitempty"`
	// IgnoreHostPaths are host directories that hold nothing that is still needed.
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=4096
	// +kubebuilder:validation:items:Pattern=`^/`
	IgnoreHostPaths []string `json:"ignoreHostPaths,omitempty"`

	// HostPaths are those that pods of the node wrote to when it was cordoned. They may have been evicted since.
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=4096
	HostPaths []string `json:"hostPaths,omitempty"`
	// StartedBy is set if a NodeGuard has started the drain. It then keeps trying, and does not fail for what is left.
	StartedBy DrainCause `json:"startedBy,omitempty"`

	Pacing `json:",inline"`
}

// DrainCause is why a drain has started by itself.
// +kubebuilder:validation:Enum=Eviction;Machine
type DrainCause string

// The causes.
const (
	// ByEviction is an eviction from a cordoned node. To uncordon the node cancels that drain.
	ByEviction DrainCause = "Eviction"
	// ByMachine is the deletion of the node's Machine.
	ByMachine DrainCause = "Machine"
)

// Automatic reports whether a drain has started by itself.
func (d *NodeDrain) Automatic() bool { return d.Spec.StartedBy != "" }

// UnderWay reports whether a drain may still start a move.
func (d *NodeDrain) UnderWay() bool { return !d.Status.Phase.Ended() }

// Draining is the phase of a NodeDrain between Pending and its end.
const Draining Phase = "Draining"

// NodeDrainStatus is the plan, and how far it has come. Its phase is Succeeded only
// while no live data is left on the node. That turns to Failed if some comes, and back.
type NodeDrainStatus struct {
	Standing `json:",inline"`

	// NodeUID is that of the Node that was drained. Another of the same name is not called safe.
	NodeUID types.UID `json:"nodeUID,omitempty"`
	// WasSafe says that the drain has Succeeded, now or earlier, so that Phase follows what is on the node.
	WasSafe bool `json:"wasSafe,omitempty"`
	// Cordoned says that the node was schedulable before this drain.
	Cordoned bool `json:"cordoned,omitempty"`
	// Remains is what else is on the node.
	Remains []Remain `json:"remains,omitempty"`
}

// Remain is something on a node that a drain does not move.
type Remain struct {
	Reason problem.Reason `json:"reason,omitempty"`
	// +optional
	Object problem.Object `json:"object,omitzero"`
	What   string         `json:"what"`
	// Advice is what to do about it.
	Advice string `json:"advice"`
	// Live means that removing the node may lose data.
	Live bool `json:"live"`
}
