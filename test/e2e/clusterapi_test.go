//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"volume-mover/test/harness"
)

const machinesNamespace = "machines"

// providerKinds are those of an infrastructure and a control plane that have no controller but the test.
func providerKinds() (manifest string) {
	for _, kind := range []string{"BedCluster", "BedControlPlane", "BedMachine", "BedMachineTemplate"} {
		manifest += fmt.Sprintf(`
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %ss.infrastructure.cluster.x-k8s.io, labels: {cluster.x-k8s.io/v1beta2: v1}}
spec:
  group: infrastructure.cluster.x-k8s.io
  names: {kind: %s, plural: %[1]ss}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}`,
			strings.ToLower(kind), kind)
	}
	return manifest
}

const bedCluster = `
apiVersion: infrastructure.cluster.x-k8s.io/v1
kind: BedCluster
metadata: {name: bed}
spec: {}
status: {initialization: {provisioned: true}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1
kind: BedControlPlane
metadata: {name: bed}
spec: {}
status: {externalManagedControlPlane: true, initialization: {controlPlaneInitialized: true}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: bed}
spec:
  controlPlaneEndpoint: {host: control, port: 6443}
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: BedCluster, name: bed}
  controlPlaneRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: BedControlPlane, name: bed}`

const bedMachines = `
apiVersion: infrastructure.cluster.x-k8s.io/v1
kind: BedMachineTemplate
metadata: {name: image-%d}
spec: {template: {spec: {image: %[1]d}}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: workers, labels: {cluster.x-k8s.io/cluster-name: bed}}
spec:
  clusterName: bed
  replicas: 3
  rollout: {strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}}
  selector: {matchLabels: {cluster.x-k8s.io/cluster-name: bed, cluster.x-k8s.io/deployment-name: workers}}
  template:
    metadata: {labels: {cluster.x-k8s.io/cluster-name: bed, cluster.x-k8s.io/deployment-name: workers}}
    spec:
      clusterName: bed
      version: %[2]s
      bootstrap: {dataSecretName: none}
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: BedMachineTemplate, name: image-%[1]d}`

type bedMachine struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Image      int    `json:"image"`
		ProviderID string `json:"providerID"`
	} `json:"spec"`
}

func (m bedMachine) host() string { return strings.TrimPrefix(m.Spec.ProviderID, "bed:///") }

// provider is Cluster API's own controller, and the infrastructure below it: three hosts with fixed names.
type provider struct {
	t *testing.T
	// in is the cluster that has the Machines.
	in *site
	// off are the hosts whose machine has been destroyed.
	off    map[string]bool
	onBoot func(node string)
}

func newProvider(t *testing.T, in *site, onBoot func(node string)) *provider {
	p := &provider{t: t, in: in, off: map[string]bool{}, onBoot: onBoot}
	dir := t.TempDir()
	kinds := dir + "/kinds.yaml"
	harness.Write(t, kinds, []byte(readText(t, neighbours+"cluster-api.yaml")+providerKinds()))
	in.kubectl(t, "apply", "--server-side", "-f", kinds)
	in.kubectl(t, "wait", "--for=condition=Established", "customresourcedefinitions", "--all")
	in.kubectl(t, "create", "namespace", machinesNamespace)
	t.Cleanup(func() {
		all := strings.Fields(p.kubectl("get", "cluster-api,bedmachines", "-o", "name"))
		if t.Failed() {
			postMortem(t, p.kubectl("get", "cluster-api", "-o", "wide"))
			postMortem(t, p.kubectl("get", "machines,bedmachines", "-o", "yaml"))
		}
		for _, object := range all { // no controller runs any more
			p.kubectl("patch", object, "--type=merge", "-p", `{"metadata": {"finalizers": null}}`)
		}
		in.kubectl(t, "delete", "namespace", machinesNamespace)
	})
	p.kubectl("create", "secret", "generic", "bed-kubeconfig", "--from-file=value="+home.kubeconfig)
	p.kubectl("label", "secret", "bed-kubeconfig", "cluster.x-k8s.io/cluster-name=bed")

	// Its webhooks are not registered, but it serves them.
	certificate, key, err := cert.GenerateSelfSignedCertKey("localhost", nil, nil)
	harness.Check(t, err)
	harness.Write(t, dir+"/tls.crt", certificate)
	harness.Write(t, dir+"/tls.key", key)
	controller := harness.Start(t, neighbours+"cluster-api", "--kubeconfig", in.kubeconfig, "--webhook-cert-dir", dir,
		"--health-addr=127.0.0.1:0", "--diagnostics-address=0")
	t.Cleanup(func() {
		if t.Failed() {
			log := controller.Stderr.String()
			postMortem(t, log[max(0, len(log)-8000):])
		}
	})
	in.apply(t, machinesNamespace, bedCluster)
	p.rollOut(0)
	return p
}

func (p *provider) kubectl(args ...string) string {
	p.t.Helper()
	return p.in.kubectl(p.t, append(args, "-n", machinesNamespace)...)
}

// rollOut returns once all three Machines are of an image, and have their nodes.
func (p *provider) rollOut(image int) {
	p.t.Helper()
	version := harness.Must(core.Discovery().ServerVersion())(p.t).GitVersion
	p.in.apply(p.t, machinesNamespace, fmt.Sprintf(bedMachines, image, version))
	for count := 1; count <= 3; count++ {
		p.await(fmt.Sprint(count, " machines of image ", image), func(machines []bedMachine) bool {
			others := func(m bedMachine) bool { return m.Spec.Image != image || m.host() == "" }
			return len(slices.DeleteFunc(machines, others)) >= count
		})
	}
	p.awaitNodes()
}

func (p *provider) awaitNodes() {
	p.t.Helper()
	p.await("the Machines to run", func([]bedMachine) bool {
		return p.kubectl("get", "machines", "-o", "jsonpath={.items[*].status.phase}") == "Running Running Running"
	})
}

// await is the infrastructure's controller meanwhile.
func (p *provider) await(what string, holds func([]bedMachine) bool) {
	p.t.Helper()
	harness.Eventually(p.t, 2*patience, time.Second, what, func() bool {
		var listed struct{ Items []bedMachine }
		harness.Check(p.t, json.Unmarshal([]byte(p.kubectl("get", "bedmachines", "-o", "json")), &listed))
		return !p.step(listed.Items) && holds(listed.Items)
	})
}

// step destroys or makes one machine, and reports whether it has.
func (p *provider) step(machines []bedMachine) bool {
	nodes := hosts.Nodes()
	free := nodes[:]
	for _, m := range machines {
		if m.DeletionTimestamp != nil {
			harness.Check(p.t, hosts.Stop(m.host()))
			p.off[m.host()] = true
			p.kubectl("patch", "bedmachine", m.Name, "--type=merge", "-p", `{"metadata": {"finalizers": null}}`)
			return true
		}
		free = slices.DeleteFunc(free, func(host string) bool { return host == m.host() })
	}
	i := slices.IndexFunc(machines, func(m bedMachine) bool { return m.host() == "" })
	return i >= 0 && len(free) > 0 && p.provision(machines[i], free[0])
}

func (p *provider) provision(m bedMachine, host string) bool {
	if p.off[host] {
		if _, err := core.CoreV1().Nodes().Get(context.Background(), host, get); err == nil {
			return false // Cluster API has yet to delete it
		}
		renew(p.t, host, func() { p.onBoot(host) })
		delete(p.off, host)
	}
	id := fmt.Sprintf(`"spec": {"providerID": "bed:///%s"}`, host)
	eventually(p.t, host+" to register", func() bool {
		_, err := output(exec.Command("kubectl", "patch", "node", host, "-p", "{"+id+"}"))
		return err == nil
	})
	p.kubectl("patch", "bedmachine", m.Name, "--type=merge", "-p",
		`{"metadata": {"finalizers": ["test/bed"]}, `+id+`, "status": {"initialization": {"provisioned": true}}}`)
	return true
}

func (p *provider) machineOf(node string) string {
	p.t.Helper()
	return "machine/" + annotationOf(p.t, "node/"+node, "cluster.x-k8s.io/machine")
}
