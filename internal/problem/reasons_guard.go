package problem

// Why a NodeGuard holds its node, or is not ready to.
const (
	// DataLeaving is that the node's data is on its way to other nodes.
	DataLeaving Reason = "DataLeaving"
	// RestorePending is that a new node has yet to get a kept directory back.
	RestorePending Reason = "RestorePending"
	// GuardPodNotRunning is that the pod which holds `kubectl drain` up does not run.
	GuardPodNotRunning Reason = "GuardPodNotRunning"
	// MachineUnknown is that the Node names no Machine, or one that is not its own.
	MachineUnknown Reason = "MachineUnknown"
	// MachineUnreachable is that its Machine cannot be read or changed.
	MachineUnreachable Reason = "MachineUnreachable"
	// NodeMarkInvalid is that a label or an annotation of ours on a Node cannot be read.
	NodeMarkInvalid Reason = "NodeMarkInvalid"
	// NotGuarded is that a Node asks for a guard, and has none.
	NotGuarded Reason = "NotGuarded"
	// StillGuarded is that a guard would be left with no controller to release it.
	StillGuarded Reason = "StillGuarded"
)

// Why a kept directory is not where it is going.
const (
	// KeptCopying is that it is being copied.
	KeptCopying Reason = "KeptCopying"
	// KeptInUse is that its last pass waits for a pod that writes to it.
	KeptInUse Reason = "KeptInUse"
	// KeptChanging is that something that is no pod writes to it.
	KeptChanging Reason = "KeptChanging"
	// KeptCopyFailed is that an agent could not copy it.
	KeptCopyFailed Reason = "KeptCopyFailed"
	// KeptCopyLost is that the node that had its copy is gone, or no longer has that.
	KeptCopyLost Reason = "KeptCopyLost"
	// KeptCopyIncomplete is that its machine went before the last pass.
	KeptCopyIncomplete Reason = "KeptCopyIncomplete"
	// KeptConflict is that the new machine has other data in that directory.
	KeptConflict Reason = "KeptConflict"
)
