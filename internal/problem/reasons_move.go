package problem

// What a move waits for.
const (
	Queued              Reason = "Queued"
	Paused              Reason = "Paused"
	AwaitingTurn        Reason = "AwaitingTurn"
	OutsideWindow       Reason = "OutsideWindow"
	WindowTooShort      Reason = "WindowTooShort"
	WindowInvalid       Reason = "WindowInvalid"
	AwaitingCutover     Reason = "AwaitingCutover"
	AwaitingAgent       Reason = "AwaitingAgent"
	AwaitingProvisioner Reason = "AwaitingProvisioner"
	PlaceholderDenied   Reason = "PlaceholderDenied"
	AwaitingBinding     Reason = "AwaitingBinding"
	AwaitingMount       Reason = "AwaitingMount"
	AwaitingDeletion    Reason = "AwaitingDeletion"
	AwaitingWorkload    Reason = "AwaitingWorkload"
	Interrupted         Reason = "Interrupted"
	Stalled             Reason = "Stalled"
	DiskFull            Reason = "DiskFull"
	FinalPassTooLong    Reason = "FinalPassTooLong"
	AnotherClaim        Reason = "AnotherClaim"
	JobRunning          Reason = "JobRunning"
	HookRunning         Reason = "HookRunning"
	HookFailed          Reason = "HookFailed"
	HookInvalid         Reason = "HookInvalid"
	EvictionBlocked     Reason = "EvictionBlocked"
	RebindDenied        Reason = "RebindDenied"
	PodStopping         Reason = "PodStopping"
	PodOnDeadNode       Reason = "PodOnDeadNode"
	ReturningPods       Reason = "ReturningPods"
	Erasing             Reason = "Erasing"
	EraseFailed         Reason = "EraseFailed"
	Retrying            Reason = "Retrying"
)

// Why a cutover is given up.
const (
	CutoverTimedOut Reason = "CutoverTimedOut"
	SourceChanged   Reason = "SourceChanged"
	FenceLifted     Reason = "FenceLifted"
	FenceBreached   Reason = "FenceBreached"
)

// Why a move ends as it does.
const (
	Cancelled              Reason = "Cancelled"
	ClaimGone              Reason = "ClaimGone"
	VolumeChanged          Reason = "VolumeChanged"
	VolumeTaken            Reason = "VolumeTaken"
	SourceNodeDeleted      Reason = "SourceNodeDeleted"
	TargetNodeDeleted      Reason = "TargetNodeDeleted"
	ProvisionRefused       Reason = "ProvisionRefused"
	ProvisionTimedOut      Reason = "ProvisionTimedOut"
	MountTimedOut          Reason = "MountTimedOut"
	WrongVolumeProvisioned Reason = "WrongVolumeProvisioned"
	CopyFailed             Reason = "CopyFailed"
	CopyKept               Reason = "CopyKept"
	WorkloadNotReady       Reason = "WorkloadNotReady"
	ClaimRecreatedByOther  Reason = "ClaimRecreatedByOther"
	EarlierRelease         Reason = "EarlierRelease"
)
