// Package api defines the custom resources of mover.storage/v1alpha1.
//
// +kubebuilder:object:generate=true
// +groupName=mover.storage
// +versionName=v1alpha1
package api

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	// Namespace is where the agents, the controller and temporary claims live.
	Namespace = "mover-system"
	// NameLabel has the value AgentName on the agents' pods.
	NameLabel = "app.kubernetes.io/name"
	// AgentName is also that of their DaemonSet.
	AgentName = "mover-agent"
	// ControllerName is the value of NameLabel on the controller's pods.
	ControllerName = "mover-controller"
	// GuardName is that on the pods of a NodeGuard.
	GuardName = "mover-guard"
	// AgentSelector selects the agents' pods.
	AgentSelector = NameLabel + "=" + AgentName
	// DefaultKeepFree is the percentage of a disk that is left free if the kubelet
	// shares it. With less, a kubelet starts to evict pods.
	DefaultKeepFree = 15
	// MoveLabel holds the name of the VolumeMove that an object belongs to.
	MoveLabel = "mover.storage/move"
	// DrainLabel holds the UID of the NodeDrain or the MoveSet that made a VolumeMove.
	DrainLabel = "mover.storage/drain"
	// SizesLabel marks a Survey that is kept for the sizes that it has measured.
	SizesLabel = "mover.storage/sizes"
	// TransferLabel holds the UID of the copy that a Survey is about.
	TransferLabel = "mover.storage/transfer"
	// OverwrittenAnnotation names the later move that wrote to an old copy, or its keeper once a cleanup
	// has taken it. The keeper's journal has the copy's state; this is for whoever sees only the volume.
	OverwrittenAnnotation = "mover.storage/overwritten-by"
)

// GroupVersion is that of all the kinds here.
var GroupVersion = schema.GroupVersion{Group: "mover.storage", Version: "v1alpha1"}

// AddToScheme registers the kinds.
func AddToScheme(scheme *runtime.Scheme) {
	scheme.AddKnownTypes(GroupVersion,
		&VolumeMove{}, &VolumeMoveList{}, &Transfer{}, &TransferList{}, &MoverAgent{}, &MoverAgentList{},
		&Survey{}, &SurveyList{}, &NodeDrain{}, &NodeDrainList{}, &MoveSet{}, &MoveSetList{},
		&NodeGuard{}, &NodeGuardList{}, &KeptDirectory{}, &KeptDirectoryList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
}
