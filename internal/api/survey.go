package api

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/paths"
)

// Survey asks one agent, once, what it sees. It changes nothing on the node.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Node,type=string,JSONPath=`.spec.node`
// +kubebuilder:printcolumn:name=Answered,type=boolean,JSONPath=`.status.answered`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type Survey struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec SurveySpec `json:"spec"`
	// +optional
	Status SurveyStatus `json:"status,omitzero"`
}

// SurveyList is a list of Surveys.
//
// +kubebuilder:object:root=true
type SurveyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Survey `json:"items"`
}

// SurveySpec is the questions.
//
// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed"
type SurveySpec struct {
	// +kubebuilder:validation:MaxLength=253
	Node string `json:"node"`
	// +kubebuilder:validation:MaxItems=256
	Directories []DirectoryQuestion `json:"directories,omitempty"`
	// Others are paths that something else on the node uses. Each answer lists those that lead to its directory.
	// +kubebuilder:validation:MaxItems=4096
	// +kubebuilder:validation:items:MaxLength=4096
	Others []string `json:"others,omitempty"`
	// Peers are the nodes whose agents to ping.
	// +kubebuilder:validation:MaxItems=256
	Peers []PeerQuestion `json:"peers,omitempty"`
}

// DirectoryQuestion is about a directory, which need not exist.
type DirectoryQuestion struct {
	// Name is the asker's, to find the answer by.
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`
	// +kubebuilder:validation:MaxLength=4096
	Path string `json:"path"`
	// Measure asks for a walk of the whole tree.
	Measure bool `json:"measure,omitempty"`
	Form    Form `json:"form,omitempty"`
	// Exclusive asks whether a device can be had exclusively.
	Exclusive bool `json:"exclusive,omitempty"`
	// Beyond asks whether a device has only zeros from that offset on.
	// +kubebuilder:validation:Minimum=0
	Beyond int64 `json:"beyond,omitempty"`
}

// PeerQuestion is about the agent of another node.
type PeerQuestion struct {
	// +kubebuilder:validation:MaxLength=253
	Node string `json:"node"`
	// Hosts are addresses of the node, to try beside those that its agent publishes.
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=253
	Hosts []string `json:"hosts,omitempty"`
	// Remote is set for an agent of another cluster.
	Remote *Remote `json:"remote,omitempty"`
}

// SurveyStatus is the answers.
type SurveyStatus struct {
	// Started is set when the agent takes the survey up, and Answered with the answers.
	Started     bool              `json:"started,omitempty"`
	Answered    bool              `json:"answered,omitempty"`
	Directories []DirectoryAnswer `json:"directories,omitempty"`
	Peers       []PeerAnswer      `json:"peers,omitempty"`
	// Waited is how long the agent waited for devices to be lent, before it looked at anything.
	// +optional
	Waited metav1.Duration `json:"waited,omitzero"`
}

// DirectoryAnswer answers the question of the same name.
type DirectoryAnswer struct {
	Name  string `json:"name"`
	Error string `json:"error,omitempty"`
	// Pin identifies the directory. It is unset if there is none.
	Pin   string `json:"pin,omitempty"`
	Empty bool   `json:"empty,omitempty"`
	Mount bool   `json:"mount,omitempty"`
	// Device is set for one. It is Empty if it is blank, and Bytes is its size.
	Device *Device `json:"device,omitempty"`
	// Files, Inodes and Bytes are what a copy of it takes, if it was measured.
	Files  int64 `json:"files,omitempty"`
	Inodes int64 `json:"inodes,omitempty"`
	Bytes  int64 `json:"bytes,omitempty"`
	// SharedBytes is the part of Bytes that a filesystem which shares extents does not need.
	SharedBytes int64 `json:"sharedBytes,omitempty"`
	// ReservedBytes is the part that is set aside, and not written.
	ReservedBytes int64 `json:"reservedBytes,omitempty"`
	// NoCOWFiles have btrfs's flag C.
	NoCOWFiles int64 `json:"noCOWFiles,omitempty"`
	// NewestChange is the latest ctime in the tree, if it was measured and all of it could be read.
	NewestChange *metav1.MicroTime `json:"newestChange,omitempty"`
	// +optional
	Disk Disk `json:"disk,omitzero"`
	// Filesystem needs CanKeepLayout.
	// +optional
	Filesystem Filesystem `json:"filesystem,omitzero"`

	// Place is where it lies, or would lie once made. It, and all that follows, needs CanLocate.
	Place *Place `json:"place,omitempty"`
	// Mounts are the first mount points below it, of files too.
	Mounts []string `json:"mounts,omitempty"`
	// MountedAt are the first other paths at which it, or a part of it, is mounted, but for the kubelet's.
	MountedAt []string `json:"mountedAt,omitempty"`
	// Aliases are those of the Others that lie at, above or below it, but only by a symlink or a mount.
	Aliases []string `json:"aliases,omitempty"`
}

// Place says where a directory is, whatever path a node knows it by.
type Place struct {
	// Filesystem is the same for every agent that has it: a server's name for a networked
	// one, and otherwise the kernel's boot ID and the device.
	Filesystem string `json:"filesystem"`
	// Path starts at the top of that filesystem.
	Path string `json:"path"`
	// Networked says that it is of a kind that several machines can mount.
	Networked bool `json:"networked,omitempty"`
	// ChangedAt is the ctime of the directory itself, if it exists.
	ChangedAt *metav1.MicroTime `json:"changedAt,omitempty"`
}

// Disk is the filesystem on which a directory lies, or would lie once made.
type Disk struct {
	// Device tells the filesystems of one node apart.
	Device    string `json:"device"`
	Bytes     int64  `json:"bytes"`
	FreeBytes int64  `json:"freeBytes"`
	// Inodes is 0 if the filesystem has no fixed number of them.
	Inodes     int64 `json:"inodes,omitempty"`
	FreeInodes int64 `json:"freeInodes,omitempty"`
	// Kubelet says that the kubelet's own directory is on it too.
	Kubelet bool `json:"kubelet,omitempty"`
}

// Filesystem says what a kind of filesystem can do, of the things that not every one can.
type Filesystem struct {
	Name string `json:"name"`
	// TracksWrites means that a pass can tell an unchanged file without reading it.
	TracksWrites bool `json:"tracksWrites,omitempty"`
	// NoCOW is btrfs's flag C, Reserves is fallocate, and Shares is extents that files have in common.
	NoCOW    bool `json:"noCOW,omitempty"`
	Reserves bool `json:"reserves,omitempty"`
	Shares   bool `json:"shares,omitempty"`
}

// PeerAnswer is the outcome of a ping.
type PeerAnswer struct {
	Node  string `json:"node"`
	Error string `json:"error,omitempty"`
	// +optional
	RoundTrip metav1.Duration `json:"roundTrip,omitzero"`
}

// Directory returns the answer of that name, or nil.
func (s *SurveyStatus) Directory(name string) *DirectoryAnswer {
	for i := range s.Directories {
		if s.Directories[i].Name == name {
			return &s.Directories[i]
		}
	}
	return nil
}

// Overlaps reports whether two agents, or one, have seen directories that have data in common.
func (a *DirectoryAnswer) Overlaps(b *DirectoryAnswer) bool {
	samePin := a.Pin != "" && a.Pin == b.Pin
	if a.Place == nil || b.Place == nil { // an agent of the first release tells no more than this
		return samePin
	}
	if a.Place.Filesystem == b.Place.Filesystem {
		return paths.Overlap(a.Place.Path, b.Place.Path)
	}
	// Two nodes may know one server by different names. Disks that were cloned have the same pins too.
	return a.Place.Networked && b.Place.Networked && samePin && a.Place.ChangedAt.Equal(b.Place.ChangedAt)
}

// Empty reports whether there is nothing to ask.
func (s SurveySpec) Empty() bool { return len(s.Directories)+len(s.Peers) == 0 }

// Reserve is the number of bytes that a percentage to keep free comes to on this disk.
func (d Disk) Reserve(percent int32) int64 {
	if !d.Kubelet {
		return 0
	}
	return d.Bytes / 100 * int64(percent)
}
