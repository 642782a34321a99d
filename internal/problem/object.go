package problem

// Object names something in the cluster.
type Object struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// Claim names a PersistentVolumeClaim.
func Claim(namespace, name string) Object { return Object{"PersistentVolumeClaim", namespace, name} }

// Pod names a Pod.
func Pod(namespace, name string) Object { return Object{"Pod", namespace, name} }

// Volume names a PersistentVolume.
func Volume(name string) Object { return Object{Kind: "PersistentVolume", Name: name} }

// Node names a Node.
func Node(name string) Object { return Object{Kind: "Node", Name: name} }

// Class names a StorageClass.
func Class(name string) Object { return Object{Kind: "StorageClass", Name: name} }

// Agent names the MoverAgent of a node.
func Agent(node string) Object { return Object{Kind: "MoverAgent", Name: node} }

// Move names a VolumeMove.
func Move(name string) Object { return Object{Kind: "VolumeMove", Name: name} }

// Transfer names a Transfer.
func Transfer(name string) Object { return Object{Kind: "Transfer", Name: name} }

// Drain names the NodeDrain of a node.
func Drain(node string) Object { return Object{Kind: "NodeDrain", Name: node} }

// Guard names the NodeGuard of a node.
func Guard(node string) Object { return Object{Kind: "NodeGuard", Name: node} }

// Kept names a KeptDirectory.
func Kept(name string) Object { return Object{Kind: "KeptDirectory", Name: name} }

// Set names a MoveSet.
func Set(name string) Object { return Object{Kind: "MoveSet", Name: name} }
