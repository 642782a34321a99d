package problem

// Why a drain waits, or ended as it did.
const (
	// LiveDataLeft is that a node must not be removed. The drain's groups and remains say what it still has.
	LiveDataLeft Reason = "LiveDataLeft"
	// NodeReplaced is that the Node of that name is not the one that was drained.
	NodeReplaced Reason = "NodeReplaced"
	// DrainSurveying is that the node's agent has yet to say what is in its directories.
	DrainSurveying Reason = "DrainSurveying"
	// DrainRetrying is that a call to the API server failed, and is tried again.
	DrainRetrying Reason = "DrainRetrying"
	// DrainCancelling is that a cancelled drain waits for its moves to be undone, or to finish.
	DrainCancelling Reason = "DrainCancelling"
	// DrainCancelled is that the drain was cancelled.
	DrainCancelled Reason = "DrainCancelled"
)

// Why a group of claims is not done.
const (
	// NoTargetNode is that every other node is cordoned, or that there is none.
	NoTargetNode Reason = "NoTargetNode"
	// GroupMoveDeleted is that the group's move was deleted before it had ended.
	GroupMoveDeleted Reason = "GroupMoveDeleted"
	// GroupMoveFailed is that the group's move could not be created, or ended without a reason of its own.
	GroupMoveFailed Reason = "GroupMoveFailed"
	// OtherReplicaDown is that a move of the same workload has its turn, or has pods that are not back yet.
	OtherReplicaDown Reason = "OtherReplicaDown"
	// GroupPodsNotReady is that the claims have moved, and their pods are not ready yet.
	GroupPodsNotReady Reason = "GroupPodsNotReady"
)

// What else a drain leaves on a node.
const (
	// ClaimOnNode is that a claim's volume has come to the node since it was drained.
	ClaimOnNode Reason = "ClaimOnNode"
	// ClaimOfOtherNamespace is that a claim on the node is outside the namespace to which the drain is limited.
	ClaimOfOtherNamespace Reason = "ClaimOfOtherNamespace"
	// MoveNeedsNode is that a move to or from the node is under way.
	MoveNeedsNode Reason = "MoveNeedsNode"
	// VolumeUnclaimed is that a volume on the node has no claim, and may hold data.
	VolumeUnclaimed Reason = "VolumeUnclaimed"
	// KeptByFailedMove is that a move that did not succeed keeps data on the node, until a cleanup.
	KeptByFailedMove Reason = "KeptByFailedMove"
	// SharedWithNoOtherNode is that all the other nodes of a shared volume are cordoned or not Ready.
	SharedWithNoOtherNode Reason = "SharedWithNoOtherNode"
	// HostData is that a pod, a workload or a volume with no affinity may have data in a directory of the node.
	HostData Reason = "HostData"
	// HostDataUnseen is that such a directory is outside the agent's roots, and in use on another node.
	HostDataUnseen Reason = "HostDataUnseen"
	// ControlPlaneNode is that the node may hold the cluster's datastore.
	ControlPlaneNode Reason = "ControlPlaneNode"
)

// Why a MoveSet has not succeeded.
const (
	// SelectionInvalid is that it names something that does not exist, or has a selector that cannot be read.
	SelectionInvalid Reason = "SelectionInvalid"
	// ClaimsLeft is that some of its claims have not moved. Its groups say why.
	ClaimsLeft Reason = "ClaimsLeft"
)
