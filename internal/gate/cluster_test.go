package gate

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
)

// empty has two nodes with their agents, and nothing that uses a directory.
const empty = `
Nodes:
  - metadata: {name: a, labels: {kubernetes.io/hostname: a}}
    status: &up {conditions: [{type: Ready, status: "True"}]}
  - {metadata: {name: b, labels: {kubernetes.io/hostname: b}}, status: *up}
Agents:
  - {metadata: {name: a}, status: &agent {roots: [{path: /srv/root}], kubeletPods: /pods}}
  - {metadata: {name: b}, status: *agent}
AgentPods: [{spec: {nodeName: a}, status: *up}, {spec: {nodeName: b}, status: *up}]
`

const (
	root = "/srv/root"
	data = root + "/team/data"
)

var here = Place{Node: "a", Dir: data}

func parse[T any](format string, args ...any) (parsed T) {
	if err := yaml.UnmarshalStrict(fmt.Appendf(nil, format, args...), &parsed); err != nil {
		panic(err)
	}
	return parsed
}

// change adds something to a cluster, or changes what was added last.
type change func(*facts.Cluster)

func all(changes ...change) change {
	return func(c *facts.Cluster) {
		for _, change := range changes {
			change(c)
		}
	}
}

func clusterWith(changes ...change) *facts.Cluster {
	c := parse[facts.Cluster](empty)
	all(changes...)(&c)
	return &c
}

func nothing(*facts.Cluster) {}

func hostPath(dir string) string { return "hostPath: {path: " + dir + "}" }

// volume has no affinity if the node is "".
func volume(node, source string) change {
	return func(c *facts.Cluster) {
		pv := parse[corev1.PersistentVolume](`{metadata: {name: pv}, spec: {%s}}`, source)
		if node != "" {
			pv.Spec.NodeAffinity = facts.AffinityTo(facts.Find(c.Nodes, node))
		}
		c.Volumes = append(c.Volumes, pv)
	}
}

func lastVolume(c *facts.Cluster) *corev1.PersistentVolume { return &c.Volumes[len(c.Volumes)-1] }
func lastPod(c *facts.Cluster) *corev1.Pod                 { return &c.Neighbours[len(c.Neighbours)-1] }

func claimed(c *facts.Cluster) {
	lastVolume(c).Spec.ClaimRef = &corev1.ObjectReference{Namespace: "shop", Name: "data"}
}

func released(c *facts.Cluster) { lastVolume(c).Status.Phase = corev1.VolumeReleased }

func fenced(c *facts.Cluster) {
	lastVolume(c).Spec.ClaimRef = &corev1.ObjectReference{Namespace: api.Namespace, Name: "parked-uid"}
	const lock = `{"version":1,"owner":"m","ownerUID":"uid","claimRef":{"namespace":"shop","name":"data"}}`
	lastVolume(c).Annotations = map[string]string{"mover.storage/lock": lock}
}

func oldCopy(c *facts.Cluster) {
	fenced(c)
	lastVolume(c).Labels = map[string]string{api.MoveLabel: "m"}
}

func podSpec(node, source string) corev1.PodSpec {
	return parse[corev1.PodSpec](
		`{nodeName: %q, containers: [{volumeMounts: [{name: v}]}], volumes: [{name: v, %s}]}`, node, source)
}

func pod(node, source string) change {
	return func(c *facts.Cluster) {
		pod := parse[corev1.Pod](`{metadata: {namespace: shop, name: app, uid: app}}`)
		pod.Spec = podSpec(node, source)
		c.Neighbours = append(c.Neighbours, pod)
	}
}

func podOfClaim(node string) change { return pod(node, "persistentVolumeClaim: {claimName: data}") }

func mount(fields string) change {
	return func(c *facts.Cluster) {
		lastPod(c).Spec.Containers[0].VolumeMounts[0] = parse[corev1.VolumeMount]("{name: v, %s}", fields)
	}
}

func statefulSet(node, source string) change {
	return func(c *facts.Cluster) {
		set := parse[appsv1.StatefulSet](`{metadata: {namespace: shop, name: db}, spec: {replicas: 0}}`)
		set.Spec.Template.Spec = podSpec(node, source)
		c.StatefulSets = append(c.StatefulSets, set)
	}
}

func cronJob(source string) change {
	return func(c *facts.Cluster) {
		job := parse[batchv1.CronJob](`{metadata: {namespace: shop, name: backup}}`)
		job.Spec.JobTemplate.Spec.Template.Spec = podSpec("", source)
		c.CronJobs = append(c.CronJobs, job)
	}
}

func revision(number int, source string) change {
	return func(c *facts.Cluster) {
		set := parse[appsv1.ReplicaSet](`
metadata:
  namespace: shop
  annotations: {deployment.kubernetes.io/revision: "%d"}
  ownerReferences: [{kind: Deployment, name: web, uid: web, controller: true}]`, number)
		set.Spec.Template.Spec = podSpec("", source)
		c.ReplicaSets = append(c.ReplicaSets, set)
	}
}

// transfer writes to the data, from another node.
func transferOf(fields string) change {
	return func(c *facts.Cluster) {
		c.Transfers = append(c.Transfers, parse[api.Transfer](`{metadata: {name: t},
  spec: {source: {node: b, path: /elsewhere}, destination: {node: a, path: %s}, %s}}`, data, fields))
	}
}
