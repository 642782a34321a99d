package api

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/problem"
)

// Pacing is what a NodeDrain and a MoveSet say alike of their moves. A change of
// paused or cutoverWindow applies to all of those, and any other to the ones that have yet to start.
type Pacing struct {
	// TargetNodes are those to choose from. Unset, it is all that are not cordoned.
	// +listType=set
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=253
	TargetNodes []string `json:"targetNodes,omitempty"`
	// Parallel is the number of groups that cut over at once. A few more are copied ahead.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=32
	// +kubebuilder:default=1
	Parallel int32 `json:"parallel,omitempty"`

	Method `json:",inline"`

	// Paused stops the copies for now, and starts no cutover.
	Paused bool `json:"paused,omitempty"`
	// Cancel undoes the moves that are not committed, and the cordon of a drain.
	Cancel bool `json:"cancel,omitempty"`
}

// Steering is the part of a Pacing that reaches moves which are under way.
type Steering struct {
	Paused        bool   `json:"paused,omitempty"`
	CutoverWindow string `json:"cutoverWindow,omitempty"`
}

// Steering is that part.
func (p *Pacing) Steering() Steering { return Steering{p.Paused, p.CutoverWindow} }

// Standing is how far the moves of a NodeDrain or a MoveSet have come.
type Standing struct {
	Phase   Phase  `json:"phase,omitempty"`
	Message string `json:"message,omitempty"`
	// Reason is that of Message.
	Reason problem.Reason `json:"reason,omitempty"`
	// Since is when it first had this Reason.
	Since  *metav1.Time `json:"since,omitempty"`
	Groups []DrainGroup `json:"groups,omitempty"`
	// Steered is what the moves have been told.
	// +optional
	Steered Steering `json:"steered,omitzero"`

	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// GroupState is how far a group of claims has come.
type GroupState string

// The states of a group.
const (
	GroupWaiting GroupState = "Waiting"
	GroupMoving  GroupState = "Moving"
	// GroupStarting has moved, and its pods are not ready yet.
	GroupStarting GroupState = "Starting"
	GroupMoved    GroupState = "Moved"
	// GroupBlocked has no node that can take it.
	GroupBlocked GroupState = "Blocked"
	// GroupFailed is still on the node, since its move failed or was cancelled.
	GroupFailed GroupState = "Failed"
)

// DrainGroup is claims that share pods, and so move together.
type DrainGroup struct {
	Namespace string   `json:"namespace"`
	Claims    []string `json:"claims"`
	// Bytes is the size of the data, or where that could not be measured what the claims ask for.
	Bytes int64 `json:"bytes"`
	// Requested says that it is the latter.
	Requested bool `json:"requested,omitempty"`
	// Workloads are those that use the claims, as KIND/NAME. Two groups of one workload never cut over together.
	Workloads []string `json:"workloads,omitempty"`
	// SourceNode is set in a MoveSet.
	SourceNode string     `json:"sourceNode,omitempty"`
	State      GroupState `json:"state"`
	TargetNode string     `json:"targetNode,omitempty"`
	// FreeVolumes are the ready-made ones of the target that the plan has set aside for it.
	FreeVolumes []string `json:"freeVolumes,omitempty"`
	// Move names the VolumeMove. It is written here before that is created.
	Move string `json:"move,omitempty"`
	// AwaitsTurn says that the move may copy, but not yet cut over.
	AwaitsTurn bool `json:"awaitsTurn,omitempty"`
	// Copied says that its passes have caught up, and Stopped that a cutover has stopped its pods, now or earlier.
	Copied  bool `json:"copied,omitempty"`
	Stopped bool `json:"stopped,omitempty"`
	// InOrder says that it is not copied ahead, since its pods may fit their target only once others have moved.
	InOrder bool `json:"inOrder,omitempty"`
	// Retries counts the cutovers that the drain has asked for, after one was given up.
	Retries int32 `json:"retries,omitempty"`
	// Message says why the group is Blocked or Failed, or what its move waits for.
	Message string `json:"message,omitempty"`
	// Reason is that of Message.
	Reason problem.Reason `json:"reason,omitempty"`
}

// Busy reports whether a group has a move under way, or pods that are still starting.
func (g DrainGroup) Busy() bool { return g.State == GroupMoving || g.State == GroupStarting }
