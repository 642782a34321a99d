package api

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// MoverAgent is what the agent of the node of the same name says of itself.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:printcolumn:name=Version,type=string,JSONPath=`.status.version`
// +kubebuilder:printcolumn:name=Hosts,type=string,JSONPath=`.status.hosts`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type MoverAgent struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Status MoverAgentStatus `json:"status"`
}

// MoverAgentList is a list of MoverAgents.
//
// +kubebuilder:object:root=true
type MoverAgentList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []MoverAgent `json:"items"`
}

// MoverAgentStatus is how to reach an agent, and what it can reach.
type MoverAgentStatus struct {
	Version string `json:"version"`
	// PublicKey is an Ed25519 key. Its private half never leaves the node.
	PublicKey []byte `json:"publicKey"`
	// Hosts are the addresses at which it listens on the UDP Port.
	Hosts []string `json:"hosts,omitempty"`
	Port  int32    `json:"port"`
	Roots []Root   `json:"roots,omitempty"`
	// KubeletPods is the kubelet's pods directory, if the agent may reach volumes that are mounted there.
	KubeletPods string `json:"kubeletPods,omitempty"`
	// KubeletDevices is where the kubelet maps CSI block volumes, if the agent may be lent devices.
	KubeletDevices string `json:"kubeletDevices,omitempty"`
	// SocketBufferBytes is the lower of the kernel's limits on a socket's two buffers, or 0 if it is not known.
	SocketBufferBytes int64 `json:"socketBufferBytes,omitempty"`
	// TracksWrites says that the agent was started with --track-writes.
	TracksWrites bool `json:"tracksWrites,omitempty"`
	// Capabilities are what the agent can do that the first release's cannot.
	// +listType=set
	Capabilities []Capability `json:"capabilities,omitempty"`
}

// Capability is something that not every release of the agent can do.
type Capability string

// The capabilities.
const (
	// CanLocate is that a Survey's answers have a Place, the mounts, the aliases and the newest change.
	CanLocate Capability = "Locate"
	// CanQueue is that passes wait for their turn, and that a stuck disk holds up only its own.
	CanQueue Capability = "Queue"
	// CanAllowFSGroup is that a comparison can pass over what a pod's fsGroup has changed.
	CanAllowFSGroup Capability = "AllowFSGroup"
	// CanKeepLayout is that a copy keeps NoCOW, reservations, shared extents and labels, and can leave out ACLs.
	CanKeepLayout Capability = "KeepLayout"
	// CanSendPages is that only the pages of a chunk that differ are sent.
	CanSendPages Capability = "Pages"
	// CanPair is that a Transfer can have a Remote end, a relay and a Letter.
	CanPair Capability = "Pair"
)

// Can reports whether the agent has a capability.
func (a *MoverAgent) Can(capability Capability) bool {
	return slices.Contains(a.Status.Capabilities, capability)
}

// Root is a host directory that an agent has mounted.
type Root struct {
	Path      string `json:"path"`
	FreeBytes int64  `json:"freeBytes"`
	// +optional
	Disk Disk `json:"disk,omitzero"`
	// +optional
	Filesystem Filesystem `json:"filesystem,omitzero"`
	// Error says why the agent cannot look at it.
	Error string `json:"error,omitempty"`
}
