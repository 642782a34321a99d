package problem

// Why a command is refused, or did not end well.
const (
	// NotInstalled is a cluster that has none of our custom resources.
	NotInstalled Reason = "NotInstalled"
	// InstallationOutdated is a cluster whose release is older than the command needs.
	InstallationOutdated Reason = "InstallationOutdated"
	// NoKubeconfig is a kubeconfig that is missing, or cannot be used.
	NoKubeconfig Reason = "NoKubeconfig"
	// APIServerUnreachable is a call that got no answer.
	APIServerUnreachable Reason = "APIServerUnreachable"
	// NotPermitted is a call that the API server does not allow this user.
	NotPermitted Reason = "NotPermitted"
	// AgentNotAnswering is an agent that takes up no survey, or cannot be called.
	AgentNotAnswering Reason = "AgentNotAnswering"
	// OrderRefused is a copy or a comparison that one of its two agents does not accept.
	OrderRefused Reason = "OrderRefused"
	// StateInData is a state directory that lies in what is copied.
	StateInData Reason = "StateInData"
	// OutsideNamespace is a move or a drain that does not agree with the -n that was typed.
	OutsideNamespace Reason = "OutsideNamespace"
	// MoveAmbiguous is a claim that has had several moves, where a command must not guess.
	MoveAmbiguous Reason = "MoveAmbiguous"
	// MoveNameTaken is a --name that another move has.
	MoveNameTaken Reason = "MoveNameTaken"
	// WrongPhase is a move that has not come far enough for the command, or has come too far.
	WrongPhase Reason = "WrongPhase"
	// NotDraining is a node that has no drain to cancel.
	NotDraining Reason = "NotDraining"
	// WouldLeaveData is the plan of a drain after which the node would still have live data.
	WouldLeaveData Reason = "WouldLeaveData"
	// NotConfirmed is a question that was not answered with yes.
	NotConfirmed Reason = "NotConfirmed"
	// Detached is a command that was interrupted, while its work goes on.
	Detached Reason = "Detached"
	// CommandInterrupted is a command that was interrupted, and its work with it.
	CommandInterrupted Reason = "CommandInterrupted"
	// CleanupWithdrawn is a request for a cleanup that someone else took back.
	CleanupWithdrawn Reason = "CleanupWithdrawn"
	// WorkDeleted is a move, a drain or a transfer that was deleted or replaced under the command.
	WorkDeleted Reason = "WorkDeleted"
	// Unexplained is a failure from an earlier release, which stored no reason.
	Unexplained Reason = "Unexplained"
)

// Why install or uninstall is refused, or did not end well.
const (
	// ManagedByHelm is an installation that only Helm should change.
	ManagedByHelm Reason = "ManagedByHelm"
	// ImageUnavailable is a node that cannot get the image.
	ImageUnavailable Reason = "ImageUnavailable"
	// PodsNotAdmitted is a cluster whose rules refuse the agents' or the controller's pods.
	PodsNotAdmitted Reason = "PodsNotAdmitted"
	// RemovalTimedOut is an object that an uninstall has deleted, and that is still there.
	RemovalTimedOut Reason = "RemovalTimedOut"
	// ClaimFenced is a claim that only the controller would give its volume back.
	ClaimFenced Reason = "ClaimFenced"
	// WorkUnderWay is a move, a drain, a copy or a cleanup that has not ended.
	WorkUnderWay Reason = "WorkUnderWay"
	// ForeignClaim is a claim in our namespace that no move made.
	ForeignClaim Reason = "ForeignClaim"
)

// What doctor finds.
const (
	// ControllerNotReady is a controller with no replica that is ready.
	ControllerNotReady Reason = "ControllerNotReady"
	// SingleController is a controller with only one.
	SingleController Reason = "SingleController"
	// MixedReleases is a controller, an agent or a command of another release than the rest.
	MixedReleases Reason = "MixedReleases"
	// FenceAbandoned is a claim that is fenced by a move that is gone.
	FenceAbandoned Reason = "FenceAbandoned"
	// RootLowOnSpace is a root with little room left.
	RootLowOnSpace Reason = "RootLowOnSpace"
	// RootUnusable is a root in which a call fails that every copy makes.
	RootUnusable Reason = "RootUnusable"
	// WritesNotTracked is a root whose filesystem does not show which files have changed.
	WritesNotTracked Reason = "WritesNotTracked"
	// KernelTooOld is one from before the oldest that is supported.
	KernelTooOld Reason = "KernelTooOld"
	// SmallSocketBuffers is a kernel whose limits slow a fast link.
	SmallSocketBuffers Reason = "SmallSocketBuffers"
)
