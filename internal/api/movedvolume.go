package api

import (
	"cmp"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// Origin is where a claim's new volume comes from. Unset is OriginProvisioner.
type Origin string

// The origins.
const (
	// OriginProvisioner is a temporary claim of the class.
	OriginProvisioner Origin = "Provisioner"
	// OriginAgent is a directory that the agent makes, with a volume that the controller makes.
	OriginAgent Origin = "Agent"
	// OriginReadyMade is an empty volume that was there before.
	OriginReadyMade Origin = "ReadyMade"
	// OriginOldCopy is what an earlier move of the claim left behind.
	OriginOldCopy Origin = "OldCopy"
	// OriginPartner is none in this move: the receiver of its pair has it.
	OriginPartner Origin = "Partner"
)

// Rebind is how a claim is pointed at its new volume. Unset is RebindSwap.
type Rebind string

// The ways to rebind.
const (
	// RebindSwap replaces the PersistentVolume, and keeps the claim.
	RebindSwap Rebind = "SwapVolume"
	// RebindRecreate deletes the claim, and creates it again.
	RebindRecreate Rebind = "RecreateClaim"
	// RebindCreate is for a receiver's claim that does not exist, or has no volume.
	RebindCreate Rebind = "CreateClaim"
	// RebindLeave leaves a sender's claim fenced, and RebindGiveBack gives it its own volume back.
	RebindLeave    Rebind = "LeaveFenced"
	RebindGiveBack Rebind = "GiveBack"
)

// Deleter is who deletes the old copy at a cleanup. Unset is DeleterProvisioner.
type Deleter string

// The deleters.
const (
	DeleterProvisioner Deleter = "Provisioner"
	DeleterAgent       Deleter = "Agent"
	// DeleterNobody is for storage that neither made: only its PersistentVolume is deleted.
	DeleterNobody Deleter = "Nobody"
)

// OldCopyState says what can be done with the source of a claim that has moved.
type OldCopyState string

// The states of an old copy. Each is stored before the first byte changes.
const (
	// OldCopyWhole is exactly as the workload left it.
	OldCopyWhole OldCopyState = "Whole"
	// OldCopyUnknown was left by a release that stored no state, and has yet to be looked at.
	OldCopyUnknown OldCopyState = "Unknown"
	// OldCopyOverwritten may have been written to. It can be brought up to date, but not used as it is.
	OldCopyOverwritten OldCopyState = "Overwritten"
	// OldCopyErasing may have been deleted in part. It can only be deleted.
	OldCopyErasing OldCopyState = "Erasing"
	// OldCopyInUse is the claim's volume again.
	OldCopyInUse OldCopyState = "InUse"
	OldCopyGone  OldCopyState = "Gone"
)

// VolumePlan is what preflight decides for one claim.
type VolumePlan struct {
	Claim string `json:"claim"`
	// Volume is empty for a claim that is created.
	Volume string `json:"volume"`
	// Reason says why a claim that was not named moves too.
	Reason string `json:"reason,omitempty"`
	// Block says that both volumes are raw devices.
	Block bool `json:"block,omitempty"`
	// SourcePath is a host directory or device. It is empty if there is a SourceMount instead:
	// the volume's path below the volumes directory of a pod that has it mounted.
	SourcePath  string `json:"sourcePath"`
	SourceMount string `json:"sourceMount,omitempty"`
	// SourceShared says that other nodes can use the source too.
	SourceShared bool `json:"sourceShared,omitempty"`

	Origin  Origin  `json:"origin,omitempty"`
	Rebind  Rebind  `json:"rebind,omitempty"`
	Deleter Deleter `json:"deleter,omitempty"`
	// StorageClass, Size and AccessModes are what a recreated claim asks for.
	StorageClass string                              `json:"storageClass,omitempty"`
	Size         *resource.Quantity                  `json:"size,omitempty"`
	AccessModes  []corev1.PersistentVolumeAccessMode `json:"accessModes,omitempty"`

	// NewVolume is the PersistentVolume of the copy. It, and the rest that
	// describe it as the fields above do the source, are set as soon as they are known.
	NewVolume    string `json:"newVolume,omitempty"`
	TargetPath   string `json:"targetPath,omitempty"`
	TargetMount  string `json:"targetMount,omitempty"`
	TargetShared bool   `json:"targetShared,omitempty"`
	// Overwrites says that the user has agreed to lose what the new device holds.
	Overwrites bool `json:"overwrites,omitempty"`
	// OldCopyBytes is the size of the device that a revert goes back to, which may be smaller than the source.
	OldCopyBytes int64 `json:"oldCopyBytes,omitempty"`
	// KeptIn names the tool from whose manifests the PersistentVolume comes.
	KeptIn string `json:"keptIn,omitempty"`
}

// MovedVolume is the journal of one claim.
type MovedVolume struct {
	VolumePlan `json:",inline"`

	ClaimUID  types.UID `json:"claimUID"`
	VolumeUID types.UID `json:"volumeUID"`
	// VolumeBefore is the PersistentVolume as it was, in case it is deleted while fenced.
	// +kubebuilder:pruning:PreserveUnknownFields
	VolumeBefore runtime.RawExtension `json:"volumeBefore"`
	// NewVolumeBefore is NewVolume as it was before the move took it.
	// +kubebuilder:pruning:PreserveUnknownFields
	NewVolumeBefore *runtime.RawExtension `json:"newVolumeBefore,omitempty"`
	// ProvisionedAt is when a provisioner made NewVolume.
	ProvisionedAt *metav1.Time `json:"provisionedAt,omitempty"`
	// NewClaim is what a claim is created or recreated as. The latter is written with the commit.
	// +kubebuilder:pruning:PreserveUnknownFields
	NewClaim *runtime.RawExtension `json:"newClaim,omitempty"`
	// NewClaimUID is that of the recreated claim, once it is bound.
	NewClaimUID types.UID `json:"newClaimUID,omitempty"`

	// TempName is that of the temporary claim and of the Transfer.
	TempName string `json:"helper"`
	// OldVolume names the PersistentVolume that keeps the old copy after the commit.
	OldVolume string `json:"oldVolume"`
	// SourcePin and TargetPin identify the two directories, if they could be seen before the copy.
	SourcePin string `json:"sourcePin,omitempty"`
	TargetPin string `json:"targetPin,omitempty"`
	// CopyPin identifies the directory of the copy, once the agent has begun to write to it.
	CopyPin string `json:"copyPin,omitempty"`
	// CopyErased says that a ready-made volume has been emptied again.
	CopyErased bool `json:"copyErased,omitempty"`
	// TargetOccupied says that the new place turned out to have the data of another, which is never deleted.
	TargetOccupied bool `json:"targetOccupied,omitempty"`
	// UnusedSince is set while no pod has, or wants, a source that must be mounted to be read.
	UnusedSince *metav1.Time `json:"unusedSince,omitempty"`
	// Result is that of the latest pass.
	Result *PassResult `json:"result,omitempty"`
	// Tracked says that the final pass read only what a write tracker named. The old copy then gets an Audit.
	Tracked bool   `json:"tracked,omitempty"`
	Audit   *Audit `json:"audit,omitempty"`
	// Manifest is the new PersistentVolume, for whatever KeptIn names.
	Manifest string `json:"manifest,omitempty"`
	// OldCopy is the state of the source, from when the claim has been rebound.
	OldCopy OldCopyState `json:"oldCopy,omitempty"`
	// DeviceBytes is the size of a source that is a device, once that is known.
	DeviceBytes int64 `json:"deviceBytes,omitempty"`
	// DeletedBy says what a cleanup has done with that device: the Agent has wiped it, its Provisioner
	// was left to, or Nobody has touched it.
	DeletedBy Deleter `json:"deletedBy,omitempty"`
	// OverwrittenBy names the later move that made the old copy Overwritten, if that is known.
	OverwrittenBy string `json:"overwrittenBy,omitempty"`
	// ReusedBy names a later move that has turned the old copy into the live one.
	ReusedBy string `json:"reusedBy,omitempty"`
}

// Recreates reports whether the claim is deleted, and created again.
func (v *VolumePlan) Recreates() bool { return v.Rebind == RebindRecreate }

// MakesClaim reports whether the claim is created, or recreated, and so gets the new volume under its own name.
func (v *VolumePlan) MakesClaim() bool { return v.Rebind == RebindCreate || v.Recreates() }

// Held reports whether the claim has a volume at the start, which the move locks.
func (v *VolumePlan) Held() bool { return v.Rebind != RebindCreate }

// Leaves reports whether the claim's volume is to become an old copy.
func (v *VolumePlan) Leaves() bool { return v.Held() && v.Rebind != RebindGiveBack }

// Arrives reports whether the claim gets a new volume in this move.
func (v *VolumePlan) Arrives() bool { return v.Origin != OriginPartner }

// Provisions reports whether the new volume is made for a temporary claim.
func (v *VolumePlan) Provisions() bool { return v.Origin == "" || v.Origin == OriginProvisioner }

// Borrows reports whether the new volume was there before the move.
func (v *VolumePlan) Borrows() bool { return v.Origin == OriginReadyMade || v.Origin == OriginOldCopy }

// BoundClaimUID is that of the claim as the move leaves it.
func (v *MovedVolume) BoundClaimUID() types.UID { return cmp.Or(v.NewClaimUID, v.ClaimUID) }

// Source names the data that is moved, for a message.
func (v *VolumePlan) Source() string {
	if v.SourcePath == "" {
		return "volume " + v.Volume
	}
	return strconv.Quote(v.SourcePath)
}
