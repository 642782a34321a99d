package problem

// Why data is not erased or overwritten.
const (
	DataInUse           Reason = "DataInUse"
	MountInside         Reason = "MountInside"
	MountedElsewhere    Reason = "MountedElsewhere"
	DirectoryReplaced   Reason = "DirectoryReplaced"
	DirectoryUnreadable Reason = "DirectoryUnreadable"
	LastCopy            Reason = "LastCopy"
)

// Why an old copy cannot go back into use.
const (
	OldCopyGone        Reason = "OldCopyGone"
	OldCopyErasing     Reason = "OldCopyErasing"
	OldCopyOverwritten Reason = "OldCopyOverwritten"
	OldCopyUnknown     Reason = "OldCopyUnknown"
)

// HasSnapshots is that deleting an old copy can break its VolumeSnapshots.
const HasSnapshots Reason = "HasSnapshots"

// Why an old copy still counts as live data, after a final pass that was tracked.
const (
	Auditing    Reason = "Auditing"
	AuditFailed Reason = "AuditFailed"
)

// The reasons that are about block devices.
const (
	BlockNotEnabled   Reason = "BlockNotEnabled"
	DeviceBusy        Reason = "DeviceBusy"
	DeviceMissing     Reason = "DeviceMissing"
	DeviceReplaced    Reason = "DeviceReplaced"
	DeviceTooSmall    Reason = "DeviceTooSmall"
	SectorSizeDiffers Reason = "SectorSizeDiffers"
)
