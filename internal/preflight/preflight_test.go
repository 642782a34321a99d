package preflight

import (
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"volume-mover/internal/api"
	"volume-mover/test/harness"
)

// healthy is a cluster in which the claim data can move from a to b.
const healthy = `
Nodes:
  - {metadata: {name: a, labels: {host: a}}, status: &ready {conditions: [{type: Ready, status: "True"}], allocatable: {cpu: 2, pods: 9}}}
  - {metadata: {name: b, labels: {host: b}}, status: *ready}
Classes: [{metadata: {name: local}, provisioner: local-path}]
Agents: [{metadata: {name: a}, status: {roots: [{path: /volumes}]}}, {metadata: {name: b}}]
AgentPods:
  - {spec: {nodeName: a}, status: &running {conditions: [{type: Ready, status: "True"}]}}
  - {spec: {nodeName: b}, status: *running}
Volumes:
  - metadata: {name: pv, annotations: {pv.kubernetes.io/provisioned-by: local-path}}
    spec:
      storageClassName: local
      claimRef: {uid: claim}
      hostPath: {path: /volumes/data/}
      nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: host, operator: In, values: [a]}]}]}}
Claims: [{metadata: {name: data, uid: claim}, spec: {volumeName: pv}, status: {phase: Bound}}]
Templates: {set: {}}
Pods:
  - metadata: {name: app, uid: pod, labels: {app: app}, ownerReferences: [{kind: StatefulSet, name: app, uid: set, controller: true}]}
    spec:
      nodeName: a
      containers: [{resources: {requests: {cpu: 1}}, ports: [{hostPort: 80}]}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
Neighbours: [{metadata: {name: other, uid: other, labels: {app: other}}, spec: {containers: [{resources: {requests: {cpu: 1}}}]}}]
`

func check(t *testing.T, target string, change func(*Cluster)) (Plan, error) {
	var cluster Cluster
	harness.Check(t, yaml.UnmarshalStrict([]byte(healthy), &cluster))
	change(&cluster)
	return Check(&cluster, &api.VolumeMove{ObjectMeta: metav1.ObjectMeta{UID: "ours"}, Spec: api.VolumeMoveSpec{Claims: []string{"data"}, TargetNode: target}})
}

func lockedBy(uid string) func(*Cluster) {
	return func(c *Cluster) {
		c.Volumes[0].Annotations["mover.storage/lock"] = `{"version":1,"owner":"first","ownerUID":"` + uid + `"}`
	}
}

func repelling(pod *corev1.Pod, app string) {
	pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
		{TopologyKey: "host", LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}},
	}}}
}

func budget(desired int32) func(*Cluster) {
	return func(c *Cluster) {
		c.Budgets = []policyv1.PodDisruptionBudget{{
			Spec:   policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}},
			Status: policyv1.PodDisruptionBudgetStatus{ExpectedPods: 3, DesiredHealthy: desired},
		}}
	}
}

var taint = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}

func TestMovesThatCanGoAhead(t *testing.T) {
	for name, change := range map[string]func(*Cluster){
		"as it is":              func(*Cluster) {},
		"with our own lock":     lockedBy("ours"),
		"with a looser budget":  budget(2),
		"from a retiring node":  func(c *Cluster) { c.Nodes[0].Spec = corev1.NodeSpec{Unschedulable: true, Taints: taint} },
		"with a finished pod":   func(c *Cluster) { c.Pods[0].OwnerReferences, c.Pods[0].Status.Phase = nil, corev1.PodSucceeded },
		"repelling another app": func(c *Cluster) { repelling(&c.Pods[0], "third") },
		"with a toleration": func(c *Cluster) {
			c.Nodes[1].Spec.Taints, c.Pods[0].Spec.Tolerations = taint, []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		},
	} {
		if plan, err := check(t, "b", change); err != nil || plan.SourceNode != "a" || plan.Volumes[0].Path != "/volumes/data" {
			t.Errorf("%s: the plan is %+v (%v)", name, plan, err)
		}
	}
	if plan, err := check(t, "a", func(c *Cluster) { c.Classes = nil }); err != nil || len(plan.Volumes) > 0 {
		t.Errorf("for a claim on its target, the plan is %+v (%v)", plan, err)
	}
}

func TestRefusalsNameTheProblemAndARemedy(t *testing.T) {
	for complaint, change := range map[string]func(*Cluster){
		"no claim":             func(c *Cluster) { c.Claims = nil },
		"no node":              func(c *Cluster) { c.Nodes = c.Nodes[:1] },
		"not bound":            func(c *Cluster) { c.Volumes[0].Spec.ClaimRef.UID = "earlier" },
		"being deleted":        func(c *Cluster) { c.Claims[0].DeletionTimestamp = &metav1.Time{} },
		"being moved by first": lockedBy("theirs"),
		"being resized": func(c *Cluster) {
			c.Claims[0].Spec.Resources.Requests = corev1.ResourceList{"storage": resource.MustParse("1Gi")}
		},
		"block device":             func(c *Cluster) { c.Volumes[0].Spec.VolumeMode = new(corev1.PersistentVolumeBlock) },
		"CSI":                      func(c *Cluster) { c.Volumes[0].Spec.CSI = &corev1.CSIPersistentVolumeSource{} },
		"nothing to move":          func(c *Cluster) { c.Volumes[0].Spec.HostPath = nil },
		"no node affinity":         func(c *Cluster) { c.Volumes[0].Spec.NodeAffinity = nil },
		"selects 2 nodes":          func(c *Cluster) { c.Nodes[1].Labels["host"] = "a" },
		"not made by a provisione": func(c *Cluster) { c.Classes[0].Provisioner = "kubernetes.io/no-provisioner" },
		"which is gone":            func(c *Cluster) { c.Classes = nil },
		"outside the roots":        func(c *Cluster) { c.Volumes[0].Spec.HostPath.Path = "/volumes-2/data" },
		"b is not Ready":           func(c *Cluster) { c.Nodes[1].Status.Conditions = nil },
		"no agent is ready on a":   func(c *Cluster) { c.AgentPods[0].Status.Conditions = nil },
		"has no controller":        func(c *Cluster) { c.Pods[0].OwnerReferences = nil },
		"running Job":              func(c *Cluster) { c.Pods[0].OwnerReferences[0].Kind = "Job" },
		"only Deployments":         func(c *Cluster) { c.Templates = nil },
		"sets nodeName":            func(c *Cluster) { c.Templates["set"] = corev1.PodTemplateSpec{Spec: corev1.PodSpec{NodeName: "a"}} },
		"ephemeral": func(c *Cluster) {
			c.Claims[0].OwnerReferences = []metav1.OwnerReference{{UID: "pod", Controller: new(true)}}
		},
		"finalizer x/y": func(c *Cluster) { c.Volumes[0].Finalizers = []string{"kubernetes.io/pv-protection", "x/y"} },
		"lets app and app be": func(c *Cluster) {
			budget(2)(c)
			c.Pods[0].Spec.Containers = nil
			c.Pods = append(c.Pods, c.Pods[0])
		},
		"never lets":            budget(3),
		"rules out b":           func(c *Cluster) { c.Pods[0].Spec.NodeSelector = map[string]string{"host": "a"} },
		"taint gpu":             func(c *Cluster) { c.Nodes[1].Spec.Taints = taint },
		"kubectl uncordon b":    func(c *Cluster) { c.Nodes[1].Spec.Unschedulable = true },
		"keeps pod app away":    func(c *Cluster) { repelling(&c.Pods[0], "other") },
		"anti-affinity":         func(c *Cluster) { repelling(&c.Neighbours[0], "app") },
		"host port 80":          func(c *Cluster) { c.Neighbours[0].Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 80}} },
		"1 of cpu, and b has 0": func(c *Cluster) { c.Neighbours = append(c.Neighbours, c.Neighbours[0]) },
		"b is arm64":            func(c *Cluster) { c.Nodes[1].Status.NodeInfo.Architecture = "arm64" },
	} {
		_, err := check(t, "b", change)
		if refusal, _ := errors.AsType[Refusal](err); len(refusal) != 1 || !strings.Contains(refusal[0], complaint) || !strings.Contains(refusal[0], "; ") {
			t.Errorf("wanted one refusal with %q, got %v", complaint, err)
		}
	}
}
