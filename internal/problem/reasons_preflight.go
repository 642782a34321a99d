package problem

// Why a claim cannot leave where it is.
const (
	// ClaimNotFound is that the namespace has no claim of that name.
	ClaimNotFound Reason = "ClaimNotFound"
	// ClaimNotBound is that a claim has no volume, and so no data.
	ClaimNotBound Reason = "ClaimNotBound"
	// ClaimTerminating is that a claim is being deleted.
	ClaimTerminating Reason = "ClaimTerminating"
	// ClaimResizing is that a claim asks for more than its volume has yet.
	ClaimResizing Reason = "ClaimResizing"
	// ClaimEphemeral is that a claim is deleted with its pod.
	ClaimEphemeral Reason = "ClaimEphemeral"
	// AlreadyMoving is that another move has locked the claim's volume.
	AlreadyMoving Reason = "AlreadyMoving"
	// VolumeTerminating is that the claim's volume is being deleted.
	VolumeTerminating Reason = "VolumeTerminating"
	// VolumeUnsupported is that a volume is a block device, or of a kind that no agent can read.
	VolumeUnsupported Reason = "VolumeUnsupported"
	// SourceNodeUnknown is that neither a volume's affinity nor a pod shows which node has its data.
	SourceNodeUnknown Reason = "SourceNodeUnknown"
	// SourceNodeAmbiguous is that a volume's affinity, or its pods, point at no node or at several.
	SourceNodeAmbiguous Reason = "SourceNodeAmbiguous"
	// SourceNodeMismatch is that the data is not on the node that was named as the source.
	SourceNodeMismatch Reason = "SourceNodeMismatch"
	// SeveralSourceNodes is that the claims of one move are on different nodes.
	SeveralSourceNodes Reason = "SeveralSourceNodes"
	// SourceMissing is that the source's agent finds no directory where the volume says.
	SourceMissing Reason = "SourceMissing"
	// SourceUnreadable is that the source's agent cannot read the volume.
	SourceUnreadable Reason = "SourceUnreadable"
	// SharedDirectory is that something else uses the claim's data too, so a move would make two copies of it.
	SharedDirectory Reason = "SharedDirectory"
	// NothingToMove is that the target has the claim's data already.
	NothingToMove Reason = "NothingToMove"
)

// Why a claim cannot go where it is sent.
const (
	// ClassNotFound is that there is no StorageClass of that name.
	ClassNotFound Reason = "ClassNotFound"
	// ClassNeedsClaim is that a StorageClass makes a volume from its claim's name, namespace or annotations.
	ClassNeedsClaim Reason = "ClassNeedsClaim"
	// NoDestination is that nothing could make a new volume for the claim.
	NoDestination Reason = "NoDestination"
	// DestinationNotFound is that there is no volume of the name that was given as the destination.
	DestinationNotFound Reason = "DestinationNotFound"
	// DestinationUnavailable is that a ready-made volume has a claim, or is being deleted.
	DestinationUnavailable Reason = "DestinationUnavailable"
	// DestinationUnsuitable is that a ready-made volume's kind, node, size or access modes do not fit.
	DestinationUnsuitable Reason = "DestinationUnsuitable"
	// DestinationInUse is that a volume, a pod, a workload or a transfer has its data at the destination.
	DestinationInUse Reason = "DestinationInUse"
	// DestinationIsSource is that the destination is, holds or lies in the data that is to move.
	DestinationIsSource Reason = "DestinationIsSource"
	// DestinationNotEmpty is that the destination holds other data.
	DestinationNotEmpty Reason = "DestinationNotEmpty"
	// DestinationUnreadable is that the target's agent cannot look at the destination.
	DestinationUnreadable Reason = "DestinationUnreadable"
	// NodeNotServed is that a class's topology or its driver leaves the target out.
	NodeNotServed Reason = "NodeNotServed"
	// HostnameNotUnique is that a node has no host name label of its own to tie a volume to.
	HostnameNotUnique Reason = "HostnameNotUnique"
)

// Why a claim cannot be pointed at its new volume.
const (
	// VolumeFinalizer is that a finalizer could keep the volume from being replaced.
	VolumeFinalizer Reason = "VolumeFinalizer"
	// ClaimFinalizer is that a finalizer could keep the claim from being recreated.
	ClaimFinalizer Reason = "ClaimFinalizer"
	// ClaimRepopulated is that the claim's owner could make it anew, and fill it from elsewhere.
	ClaimRepopulated Reason = "ClaimRepopulated"
	// ClaimNamesVolume is that the manifest of a claim that has to be recreated sets volumeName.
	ClaimNamesVolume Reason = "ClaimNamesVolume"
	// QuotaExceeded is that a ResourceQuota would not admit the recreated claim.
	QuotaExceeded Reason = "QuotaExceeded"
)

// Why a move cannot be reverted.
const (
	// MoveNotFound is that there is no move of that name.
	MoveNotFound Reason = "MoveNotFound"
	// MovedAgain is that a later move has taken the claim elsewhere.
	MovedAgain Reason = "MovedAgain"
	// OldCopyMissing is that an old copy's directory is gone, replaced, empty or unreadable.
	OldCopyMissing Reason = "OldCopyMissing"
)

// Why a pod cannot be stopped, or could not start on the target.
const (
	// BarePod is that a pod has no controller to start it again.
	BarePod Reason = "BarePod"
	// UnknownOwner is that a pod's controller is not known to replace it.
	UnknownOwner Reason = "UnknownOwner"
	// BudgetTooStrict is that a PodDisruptionBudget would not let the pods go even if all others were healthy.
	BudgetTooStrict Reason = "BudgetTooStrict"
	// NodeNameSet is that a workload's template sets nodeName.
	NodeNameSet Reason = "NodeNameSet"
	// NodeNotSelected is that a pod's node selector or node affinity rules out the target.
	NodeNotSelected Reason = "NodeNotSelected"
	// NodeCordoned is that the target takes no new pods.
	NodeCordoned Reason = "NodeCordoned"
	// TaintNotTolerated is that a taint of the target keeps a pod out.
	TaintNotTolerated Reason = "TaintNotTolerated"
	// HostPortTaken is that another pod has a host port that the pod needs.
	HostPortTaken Reason = "HostPortTaken"
	// PodAffinity is that no pod which the pod must be near is near the target.
	PodAffinity Reason = "PodAffinity"
	// PodAntiAffinity is that a pod which the pod must not be near is near the target.
	PodAntiAffinity Reason = "PodAntiAffinity"
	// TopologySpread is that a pod's spread constraint rules out the target.
	TopologySpread Reason = "TopologySpread"
	// OtherArchitecture is that the two nodes have different kinds of processor.
	OtherArchitecture Reason = "OtherArchitecture"
	// InsufficientResources is that the target has less left than the pods request.
	InsufficientResources Reason = "InsufficientResources"
)

// Why the data does not fit.
const (
	// SizeTooSmall is that a claim holds more than the size that was asked for.
	SizeTooSmall Reason = "SizeTooSmall"
	// NotEnoughSpace is that the destination's disk has too few bytes free.
	NotEnoughSpace Reason = "NotEnoughSpace"
	// NotEnoughCapacity is that a CSI driver reports too little room for the new volume.
	NotEnoughCapacity Reason = "NotEnoughCapacity"
	// NotEnoughInodes is that the destination's disk has too few inodes free.
	NotEnoughInodes Reason = "NotEnoughInodes"
	// BelowKeepFree is that the copy would leave the kubelet's disk with less than the share to keep free.
	BelowKeepFree Reason = "BelowKeepFree"
)
