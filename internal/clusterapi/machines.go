// Package clusterapi reads the Machines of Cluster API, and sets the hooks that hold their deletion up.
// It uses only fields that all versions of that API have, and asks for the one that the server prefers.
package clusterapi

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"volume-mover/internal/facts"
	"volume-mover/internal/objects"
	"volume-mover/internal/problem"
)

// The hooks. Cluster API does not drain a node while its Machine has the first, nor end it while it has the second.
const (
	PreDrainHook     = "pre-drain.delete.hook.machine.cluster.x-k8s.io/volume-mover"
	PreTerminateHook = "pre-terminate.delete.hook.machine.cluster.x-k8s.io/volume-mover"
	// DrainLabel, with the value "skip", keeps Cluster API's drain from a pod.
	DrainLabel = "cluster.x-k8s.io/drain"
)

const (
	group = "cluster.x-k8s.io"
	// What Cluster API puts on a Node. clusterName is also a label of its Machine.
	machineName      = group + "/machine"
	machineNamespace = group + "/cluster-namespace"
	clusterName      = group + "/cluster-name"
	// freshFor is how long one list of a cluster's Machines, or its failure, serves for all their nodes.
	freshFor = 3 * time.Second
)

// Machine is as much of one as is needed.
type Machine struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		ProviderID string `json:"providerID"`
	} `json:"spec"`
	Status struct {
		NodeRef struct {
			Name string `json:"name"`
		} `json:"nodeRef"`
	} `json:"status"`
}

// Object names the Machine.
func (m *Machine) Object() problem.Object {
	return problem.Object{Kind: "Machine", Namespace: m.Namespace, Name: m.Name}
}

// runs reports whether the Machine agrees that it is a Node's. A kubelet can write any annotation on its own.
func (m *Machine) runs(node *corev1.Node) bool {
	return m.Status.NodeRef.Name == node.Name && m.Spec.ProviderID == node.Spec.ProviderID
}

// Machines are those of one management cluster. It is for one goroutine.
type Machines struct {
	connect Connector
	lists   map[cluster]listing
}

// New returns the Machines that a Connector leads to.
func New(connect Connector) *Machines { return &Machines{connect, map[cluster]listing{}} }

type cluster struct{ namespace, name string }

type listing struct {
	Items []Machine `json:"items"`
	at    time.Time
	err   error
}

// Of finds a Node's Machine, or says why it cannot.
func (m *Machines) Of(ctx context.Context, node *corev1.Node) (*Machine, *problem.Problem) {
	name := node.Annotations[machineName]
	its := cluster{node.Annotations[machineNamespace], node.Annotations[clusterName]}
	if name == "" || its.namespace == "" {
		return nil, problem.New(problem.MachineUnknown, problem.Node(node.Name),
			"%s has no annotations %s and %s", node.Name, machineName, machineNamespace).
			WithRemedy("Cluster API sets them on the nodes that it has made")
	}
	list := m.lists[its]
	if time.Since(list.at) > freshFor {
		list = m.list(ctx, its)
		m.lists[its] = list
	}
	if list.err != nil {
		return nil, Unreachable(problem.Object{Kind: "Machine", Namespace: its.namespace, Name: name}, list.err)
	}
	machine := facts.Find(list.Items, name)
	if machine == nil || !machine.runs(node) {
		return nil, problem.New(problem.MachineUnknown, problem.Node(node.Name),
			"there is no Machine %s/%s that has %s for its node", its.namespace, name, node.Name)
	}
	return machine, nil
}

// Unreachable is the problem of a call about a Machine that has failed.
func Unreachable(machine problem.Object, err error) *problem.Problem {
	return problem.New(problem.MachineUnreachable, machine,
		"Machine %s/%s cannot be reached: %v", machine.Namespace, machine.Name, err).
		WithRemedy("if it is in another cluster, see to the Secret of `install --management-kubeconfig-secret`")
}

func (m *Machines) list(ctx context.Context, of cluster) (list listing) {
	request, err := m.request(ctx, "GET", of.namespace)
	if err == nil && of.name != "" {
		request.Param("labelSelector", clusterName+"="+of.name)
	}
	if err == nil {
		err = decode(ctx, request, &list)
	}
	list.at = time.Now()
	list.err = err
	return list
}

// Named reads a Machine, or returns nil if it is gone.
func (m *Machines) Named(ctx context.Context, name problem.Object) (*Machine, error) {
	request, err := m.request(ctx, "GET", name.Namespace)
	if err != nil {
		return nil, err
	}
	var machine Machine
	err = decode(ctx, request.Name(name.Name), &machine)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return &machine, err
}

// Annotate sets annotations, or with nil removes them, unless the Machine has changed since it was read.
func (m *Machines) Annotate(ctx context.Context, machine *Machine, changes map[string]*string) error {
	annotations, err := json.Marshal(changes)
	if err != nil {
		return err
	}
	request, err := m.request(ctx, "PATCH", machine.Namespace)
	if err != nil {
		return err
	}
	const patch = `{"metadata":{"resourceVersion":%q,"annotations":%s}}`
	request.Name(machine.Name).Body(fmt.Appendf(nil, patch, machine.ResourceVersion, annotations))
	var changed Machine
	err = decode(ctx, request.SetHeader("Content-Type", string(types.MergePatchType)), &changed)
	if err != nil {
		clear(m.lists)
		return err
	}
	*machine = changed
	return nil
}

// Announce puts an event on a Machine.
func (m *Machines) Announce(ctx context.Context, machine *Machine, news objects.News) error {
	connection, err := m.connect()
	if err != nil {
		return err
	}
	return connection.events.Announce(ctx, news, corev1.ObjectReference{
		APIVersion: machine.APIVersion, Kind: "Machine",
		Namespace: machine.Namespace, Name: machine.Name, UID: machine.UID,
	})
}

func (m *Machines) request(ctx context.Context, verb, namespace string) (*rest.Request, error) {
	connection, err := m.connect()
	if err != nil {
		return nil, err
	}
	var served metav1.APIGroup
	if err := decode(ctx, connection.rest.Get().AbsPath("/apis", group), &served); err != nil {
		return nil, fmt.Errorf("looking for the API %s: %s", group, err.Error()) // so that it is no Machine's NotFound
	}
	prefix := path.Join("/apis", served.PreferredVersion.GroupVersion)
	return connection.rest.Verb(verb).AbsPath(prefix).Namespace(namespace).Resource("machines"), nil
}

func decode[T listing | Machine | metav1.APIGroup](ctx context.Context, request *rest.Request, into *T) error {
	result := request.SetHeader("Accept", "application/json").Do(ctx)
	if err := result.Error(); err != nil {
		return err
	}
	body, _ := result.Raw()
	return json.Unmarshal(body, into)
}
