package api

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// VolumeMove moves claims to another node. Its status is the journal of the move.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the name may have at most 63 characters"
// +kubebuilder:printcolumn:name=Namespace,type=string,JSONPath=`.spec.namespace`
// +kubebuilder:printcolumn:name=Claims,type=string,JSONPath=`.spec.claims`
// +kubebuilder:printcolumn:name=From,type=string,JSONPath=`.status.sourceNode`
// +kubebuilder:printcolumn:name=To,type=string,JSONPath=`.spec.targetNode`
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.message`,priority=1
type VolumeMove struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec VolumeMoveSpec `json:"spec"`
	// +optional
	Status VolumeMoveStatus `json:"status,omitzero"`
}

// VolumeMoveList is a list of VolumeMoves.
//
// +kubebuilder:object:root=true
type VolumeMoveList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []VolumeMove `json:"items"`
}

// The values of VolumeMoveSpec's Cutover and Verify.
const (
	CutoverAuto   = "auto"
	CutoverManual = "manual"
	VerifyChanged = "changed"
	VerifyFull    = "full"
)

// VolumeMoveSpec says what to move, and how.
//
// +kubebuilder:validation:XValidation:rule="self.?sourceNode == oldSelf.?sourceNode",message="sourceNode cannot be changed"
// +kubebuilder:validation:XValidation:rule="size(self.claims) == 1 || !self.?to.?volume.hasValue() && !self.?to.?path.hasValue()",message="to.volume and to.path are for one claim"
// +kubebuilder:validation:XValidation:rule="!oldSelf.?cancel.orValue(false) || self.?cancel.orValue(false)",message="cancel cannot be taken back"
type VolumeMoveSpec struct {
	// Namespace is that of the claims.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed"
	Namespace string `json:"namespace"`
	// Claims move together, under one commit, and with them the other local claims of their pods.
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=253
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed"
	Claims []string `json:"claims"`
	// TargetNode is where the claims go.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed"
	TargetNode string `json:"targetNode"`
	// SourceNode is where the data is, for a volume whose affinity does not say.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	SourceNode string `json:"sourceNode,omitempty"`
	// To changes the storage of the claims that are named.
	// +kubebuilder:default={}
	// +optional
	To Storage `json:"to,omitzero"`
	// Overrule lets the move go ahead in spite of checks that would refuse it.
	// +optional
	Overrule Overrule `json:"overrule,omitzero"`
	// KeepFree is the percentage of a target disk to leave free, if the kubelet shares it.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	// +kubebuilder:default=15
	// +optional
	KeepFree int32 `json:"keepFree"`
	// ProvisionTimeout is how long the new volume may take to be made and mounted.
	// +kubebuilder:default="3m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s')",message="must be a duration of 1s or more, such as 3m"
	// +optional
	ProvisionTimeout metav1.Duration `json:"provisionTimeout,omitzero"`

	// Cutover is auto, or manual to wait in Ready until cutoverRequests is raised.
	// +kubebuilder:validation:Enum=auto;manual
	// +kubebuilder:default=auto
	Cutover string `json:"cutover,omitempty"`
	// CutoverRequests, when raised, asks for a cutover.
	// +kubebuilder:validation:Minimum=0
	CutoverRequests int64 `json:"cutoverRequests,omitempty"`
	// MaxDowntime bounds the time from the fence to the commit. Past it, the
	// workload returns to the source.
	// +kubebuilder:default="5m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s')",message="must be a duration of 1s or more, such as 5m"
	// +optional
	MaxDowntime metav1.Duration `json:"maxDowntime,omitzero"`
	// Verify is changed, or full to read both copies whole before the commit.
	// +kubebuilder:validation:Enum=changed;full
	// +kubebuilder:default=changed
	Verify string `json:"verify,omitempty"`
	// BandwidthLimit is in bytes a second, for all the claims together.
	BandwidthLimit *resource.Quantity `json:"bandwidthLimit,omitempty"`
	// Devices allows device nodes in the volumes.
	Devices bool `json:"devices,omitempty"`

	// Cancel undoes the move, unless it is committed.
	Cancel bool `json:"cancel,omitempty"`
	// Cleanup deletes the old copy once the move has succeeded.
	Cleanup bool `json:"cleanup,omitempty"`
}

// Storage is what a claim is to have after the move. What is unset stays as it is.
//
// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed"
// +kubebuilder:validation:XValidation:rule="!has(self.volume) || !has(self.path) && !has(self.storageClass)",message="volume goes with neither path nor storageClass"
type Storage struct {
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	StorageClass string `json:"storageClass,omitempty"`
	// Size is a quantity, such as 20Gi.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="isQuantity(self) && quantity(self).isGreaterThan(quantity('0'))",message="must be a size, such as 20Gi"
	Size string `json:"size,omitempty"`
	// +kubebuilder:validation:Enum=ReadWriteOnce;ReadWriteOncePod;ReadWriteMany;ReadOnlyMany
	AccessMode corev1.PersistentVolumeAccessMode `json:"accessMode,omitempty"`
	// Volume is a ready-made, empty PersistentVolume.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Volume string `json:"volume,omitempty"`
	// Path is a directory on the target, which is made if need be.
	// +kubebuilder:validation:MaxLength=4096
	// +kubebuilder:validation:Pattern=`^/`
	Path string `json:"path,omitempty"`
}

// Overrule has a field for each check that an administrator may know better.
type Overrule struct {
	// DisruptionBudgets deletes the pods that a budget does not let be evicted.
	DisruptionBudgets bool `json:"disruptionBudgets,omitempty"`
	// UnknownOwners evicts pods that belong to an operator, which is left to replace them.
	UnknownOwners bool `json:"unknownOwners,omitempty"`
	// BarePods evicts pods that nothing will replace.
	BarePods bool `json:"barePods,omitempty"`
	// Architecture allows a target with another kind of CPU.
	Architecture bool `json:"architecture,omitempty"`
}

// Phase sums up where a move stands.
type Phase string

// The phases.
const (
	Pending      Phase = "Pending"
	Provisioning Phase = "Provisioning"
	Copying      Phase = "Copying"
	Ready        Phase = "Ready"
	CuttingOver  Phase = "CuttingOver"
	Succeeded    Phase = "Succeeded"
	Failed       Phase = "Failed"
	Cancelled    Phase = "Cancelled"
)

// Ended reports whether the outcome of the move is settled.
func (p Phase) Ended() bool { return p == Succeeded || p == Failed || p == Cancelled }

// Step is what the controller does next. Each is safe to repeat.
type Step string

// The steps of a move that succeeds, in order.
const (
	StepPreflight Step = "Preflight"
	StepLock      Step = "Lock"
	StepProvision Step = "Provision"
	StepMeasure   Step = "Measure"
	StepCopy      Step = "Copy"
	StepFence     Step = "Fence"
	StepEvict     Step = "Evict"
	StepFinalPass Step = "FinalPass"
	StepRebind    Step = "Rebind"
	StepTidy      Step = "Tidy"
	StepRestart   Step = "Restart"
	StepKeepOld   Step = "KeepOldCopy"
	StepDeleteOld Step = "DeleteOldCopy"
	StepDone      Step = "Done"
)

// The steps of a cutover, or a whole move, that is given up.
const (
	StepUnfence   Step = "Unfence"
	StepRollBack  Step = "RollBack"
	StepDeleteNew Step = "DeleteNewCopy"
)

// The types of condition.
const (
	ConditionComplete  = "Complete"
	ConditionFailed    = "Failed"
	ConditionCleanedUp = "CleanedUp"
)

// The reasons for which CleanedUp is false, that a person must know of.
const (
	ReasonRefused     = "Refused"
	ReasonEraseFailed = "EraseFailed"
	ReasonNodeAway    = "NodeAway"
)

// VolumeMoveStatus is the journal. An intent is written here before it is acted on.
type VolumeMoveStatus struct {
	Phase Phase `json:"phase,omitempty"`
	Step  Step  `json:"step,omitempty"`
	// Message says what the move waits for, or why it ended as it did.
	Message    string        `json:"message,omitempty"`
	SourceNode string        `json:"sourceNode,omitempty"`
	Volumes    []MovedVolume `json:"volumes,omitempty"`
	// Warnings are from preflight.
	Warnings []string `json:"warnings,omitempty"`
	// +optional
	Progress Progress `json:"progress,omitzero"`
	// +optional
	Passes Passes `json:"passes,omitzero"`

	// Fence is set from the start of a cutover, until it is given up.
	Fence *Fence `json:"fence,omitempty"`
	// CutoverRequests is the value of spec.cutoverRequests that was last acted on.
	CutoverRequests int64 `json:"cutoverRequests,omitempty"`
	// Abandoned says why the last cutover was given up. The next must be asked for.
	Abandoned string `json:"abandoned,omitempty"`
	// CommittedAt is the point after which the move only goes forward.
	CommittedAt *metav1.Time `json:"committedAt,omitempty"`
	// Downtime runs from the fence until the workload was ready again.
	Downtime *metav1.Duration `json:"downtime,omitempty"`
	// Pods are those that used the new volumes when the move ended.
	Pods []string `json:"pods,omitempty"`
	// Abort is set once the move is being undone.
	Abort *Abort `json:"abort,omitempty"`

	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Progress adds up the Transfers of a move.
type Progress struct {
	// State is what the agents are doing.
	State string `json:"state,omitempty"`
	// DoneBytes of TotalBytes have been dealt with in this pass.
	DoneBytes  int64 `json:"doneBytes,omitempty"`
	TotalBytes int64 `json:"totalBytes,omitempty"`
	SentBytes  int64 `json:"sentBytes,omitempty"`
	Resumes    int64 `json:"resumes,omitempty"`
}

// Passes is what the decision to cut over rests on.
type Passes struct {
	// Round is the pass that has been ordered, and Ended the last that has ended.
	Round   int64        `json:"round,omitempty"`
	Ended   int64        `json:"ended,omitempty"`
	EndedAt *metav1.Time `json:"endedAt,omitempty"`
	// Last is how long that one took.
	// +optional
	Last metav1.Duration `json:"last,omitzero"`
	// Converged means that passes have stopped getting shorter.
	Converged bool `json:"converged,omitempty"`
}

// Fence is one attempt at a cutover.
type Fence struct {
	// Number is also the round of its final pass, so a seal from another fence commits nothing.
	Number    int64            `json:"number"`
	StartedAt metav1.MicroTime `json:"startedAt"`
	// Pods is the number that were using the claims, and will be replaced.
	Pods int32 `json:"pods,omitempty"`
	// Idle means that no pod waits for a volume that can be read only behind the
	// fence. Until one does, that is no downtime, and StartedAt does not count.
	Idle bool `json:"idle,omitempty"`
}

// Abort is the decision to undo a move.
type Abort struct {
	// Phase is Failed or Cancelled.
	Phase   Phase  `json:"phase"`
	Message string `json:"message"`
	// KeepCopy leaves the destination alone, since it may hold data that is nowhere else.
	KeepCopy bool `json:"keepCopy,omitempty"`
}

// MoveName is a name for a new move, of at most 63 characters, that is not taken.
func MoveName(spec VolumeMoveSpec, taken map[string]bool) string {
	base := strings.TrimRight(fmt.Sprintf("%.56s", strings.ReplaceAll(spec.Claims[0]+"-to-"+spec.TargetNode, ".", "-")), "-")
	name := base
	for n := 2; taken[name]; n++ {
		name = fmt.Sprintf("%s-%d", base, n)
	}
	return name
}
