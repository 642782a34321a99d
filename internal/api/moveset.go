package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// MoveSet moves many claims, with a VolumeMove for each group of them, and one replica of a workload at a time.
// Deleting it cancels the moves that wait for their turn, and leaves the others.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.message`
type MoveSet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec MoveSetSpec `json:"spec"`
	// +optional
	Status MoveSetStatus `json:"status,omitzero"`
}

// MoveSetList is a list of MoveSets.
//
// +kubebuilder:object:root=true
type MoveSetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []MoveSet `json:"items"`
}

// MoveSetSpec says which claims move, where to, and how. With neither targetNodes
// nor select.fromNode, each stays on its node.
//
// +kubebuilder:validation:XValidation:rule="!oldSelf.?cancel.orValue(false) || self.?cancel.orValue(false)",message="cancel cannot be taken back"
// +kubebuilder:validation:XValidation:rule="!has(self.to.volume) && !has(self.to.path)",message="to.volume and to.path are for one claim"
// +kubebuilder:validation:XValidation:rule="has(self.targetNodes) || has(self.select.fromNode) || has(self.to.storageClass) || has(self.to.size) || has(self.to.accessMode)",message="say what is to change, with targetNodes, select.fromNode or to"
type MoveSetSpec struct {
	Select Selection `json:"select"`
	// To changes the storage of the claims.
	// +kubebuilder:default={}
	// +optional
	To Storage `json:"to,omitzero"`

	Pacing `json:",inline"`
}

// Selection is the claims that pass all of its fields. It is evaluated once, at the start. Unless a claim is named,
// it is left out if it is not bound, or if only its node is to change and it is tied to none.
//
// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed"
// +kubebuilder:validation:XValidation:rule="has(self.__namespace__) != self.?allNamespaces.orValue(false)",message="give namespace, or set allNamespaces"
// +kubebuilder:validation:XValidation:rule="has(self.__namespace__) || !has(self.names)",message="names need a namespace"
type Selection struct {
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Namespace     string `json:"namespace,omitempty"`
	AllNamespaces bool   `json:"allNamespaces,omitempty"`
	// Names are claims, and things that use claims, as pvc/NAME, statefulset/NAME,
	// deployment/NAME, cronjob/NAME or pod/NAME.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=270
	// +kubebuilder:validation:items:Pattern=`^(pvc|statefulset|deployment|cronjob|pod)/[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	Names []string `json:"names,omitempty"`
	// Labels is a selector for the labels of the claims, as kubectl's -l takes it.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	Labels string `json:"labels,omitempty"`
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	FromClass string `json:"fromClass,omitempty"`
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	FromNode string `json:"fromNode,omitempty"`
}

// Rolling is the phase of a MoveSet between Pending and its end.
const Rolling Phase = "Rolling"

// MoveSetStatus is the plan, and how far it has come.
type MoveSetStatus struct {
	Standing `json:",inline"`

	// Notes say what is left for a person to do.
	Notes []string `json:"notes,omitempty"`
}

// UnderWay reports whether a set may still start a move.
func (s *MoveSet) UnderWay() bool { return !s.Status.Phase.Ended() }
