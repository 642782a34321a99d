package api

import (
	"crypto/sha256"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Form is what an agent is to find at a path. Unset is a directory.
// +kubebuilder:validation:Enum=Device;Image
type Form string

// The forms.
const (
	FormDirectory Form = ""
	// FormDevice is a block device, which a pod of ours lends to the agent.
	FormDevice Form = "Device"
	// FormImage is a file that has the bytes of one.
	FormImage Form = "Image"
)

// Noun is the word for it in a message.
func (f Form) Noun() string {
	switch f {
	case FormDevice:
		return "device"
	case FormImage:
		return "image"
	}
	return "directory"
}

// Device is what an agent has found of a block device.
type Device struct {
	// SectorBytes is the size of a logical sector.
	SectorBytes int64 `json:"sectorBytes"`
	// Holds says why it is not blank, as in "an XFS filesystem".
	Holds string `json:"holds,omitempty"`
	// Passing says that it has no name of its own, and so gets another pin at the next boot.
	Passing bool `json:"passing,omitempty"`
	// Holders are the first devices that the node has built on it, such as dm-3.
	Holders []string `json:"holders,omitempty"`
	// Unfollowed are those of the Others whose links lead out of the agent's roots, and so perhaps to it.
	Unfollowed []string `json:"unfollowed,omitempty"`
	// Busy answers exclusive: it is mounted, or claimed by another program or device.
	Busy bool `json:"busy,omitempty"`
	// UsedBeyond answers beyond: it has something other than zeros there.
	UsedBeyond bool `json:"usedBeyond,omitempty"`
}

// LoanLabel marks a pod that lends a device to an agent, and the volume and the claim by which it has that.
const LoanLabel = "mover.storage/loan"

// IsLoan reports whether an object has the [LoanLabel]. Such a volume is only a second name for another's device.
func IsLoan(object metav1.Object) bool { return object.GetLabels()[LoanLabel] != "" }

// LoanName is that of all three.
func LoanName(node, device string) string {
	return fmt.Sprintf("mover-loan-%.8x", sha256.Sum256([]byte(node+":"+device)))
}

// FormOf is a device or a directory.
func FormOf(block bool) Form {
	if block {
		return FormDevice
	}
	return FormDirectory
}

// Form is that of both of the claim's volumes.
func (v *VolumePlan) Form() Form { return FormOf(v.Block) }

// SizeFor is what a new volume must have to take the place of one: for a device, no less than that.
func (v *VolumePlan) SizeFor(old *corev1.PersistentVolume) *resource.Quantity {
	if capacity := old.Spec.Capacity.Storage(); v.Block && capacity.Cmp(*v.Size) > 0 {
		return capacity
	}
	return v.Size
}

// MayHoldData reports whether the new place need not be empty, or blank.
func (v *VolumePlan) MayHoldData() bool {
	return v.Origin == OriginOldCopy || v.Block && (v.Overwrites || v.Provisions())
}

// Form is what an end is. Whatever is copied to or from a device, and is none, is an image.
func (s *TransferSpec) Form(side Side) Form {
	near, far := s.Source, s.Destination
	if side == Destination {
		near, far = far, near
	}
	if far.Block && !near.Block {
		return FormImage
	}
	return FormOf(near.Block)
}
