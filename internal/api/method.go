package api

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The values of a Method's Cutover and Verify.
const (
	CutoverAuto   = "auto"
	CutoverManual = "manual"
	VerifyChanged = "changed"
	VerifyFull    = "full"
)

// Method is how a move is carried out, whatever it moves.
type Method struct {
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
	// CutoverWindow is when a cutover may run, such as "Sat 02:00-04:00 Europe/Berlin", or "any".
	// One starts only if it is expected to end inside it.
	// +kubebuilder:validation:MaxLength=200
	CutoverWindow string `json:"cutoverWindow,omitempty"`
	// MaxDowntime bounds the time from the fence to the commit. Past it, the
	// workload returns to the source.
	// +kubebuilder:default="5m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s')",message="must be a duration of 1s or more, such as 5m"
	// +optional
	MaxDowntime metav1.Duration `json:"maxDowntime,omitzero"`
	// StartTimeout is how long after the rebind a container may take to start on the new volume. Past it, the
	// claims go back to the source. The pods have twice as long to be ready.
	// +kubebuilder:default="5m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s')",message="must be a duration of 1s or more, such as 5m"
	// +optional
	StartTimeout metav1.Duration `json:"startTimeout,omitzero"`
	// Repin has the templates that name the source name the target instead.
	Repin bool `json:"repin,omitempty"`
	// Verify is changed, or full to read both copies whole before the commit.
	// +kubebuilder:validation:Enum=changed;full
	// +kubebuilder:default=changed
	Verify string `json:"verify,omitempty"`
	// BandwidthLimit is in bytes a second, for all the claims together.
	BandwidthLimit *resource.Quantity `json:"bandwidthLimit,omitempty"`
	// Devices allows device nodes in the volumes.
	Devices bool `json:"devices,omitempty"`
	// DropACLs leaves out the kinds of ACL that one of the two filesystems lacks.
	DropACLs bool `json:"dropACLs,omitempty"`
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
	// Rehearsal stops pods although it seems that they will not be replaced.
	Rehearsal bool `json:"rehearsal,omitempty"`
	// SectorSize allows a device whose logical sectors have another size than the source's.
	SectorSize bool `json:"sectorSize,omitempty"`
}
