package drain

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"volume-mover/internal/api"
	"volume-mover/internal/problem"
	"volume-mover/test/harness"
)

type planCase struct {
	name  string
	setUp func(*scene)
	want  string
}

func checkPlans(t *testing.T, cases []planCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			s := newScene(t)
			c.setUp(s)
			if got := s.outcome(); got != c.want {
				t.Errorf("the plan is\n%s\nand not\n%s", got, c.want)
			}
		})
	}
}

func TestTargets(t *testing.T) {
	oneCPU := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}
	earlier := func(state api.GroupState, move, message string) []api.DrainGroup {
		return []api.DrainGroup{
			{Namespace: "ns", Claims: []string{"x"}, State: state, TargetNode: "b", Move: move, Message: message},
		}
	}
	checkPlans(t, []planCase{
		{"each group goes where most room is left", func(s *scene) {
			s.claim("x", 30)
			s.claim("y2", 5)
			s.claim("z", 1)
		}, "x>a y2>b z>b |"},
		{"a driver's capacity is shared out, and outweighs the roots", func(s *scene) {
			s.Drivers = harness.Parse[[]storagev1.CSIDriver](s,
				"[{metadata: {name: lvm}, spec: {storageCapacity: true}}]")
			s.Classes = harness.Parse[[]storagev1.StorageClass](s,
				"[{metadata: {name: lvm}, provisioner: lvm, volumeBindingMode: WaitForFirstConsumer}]")
			for node, size := range map[string]int{"a": 10, "b": 25} {
				s.Capacities = append(s.Capacities, harness.Parsef[storagev1.CSIStorageCapacity](s,
					"{storageClassName: lvm, capacity: %d, nodeTopology: {matchLabels: {%s: %s}}}",
					size, corev1.LabelHostname, node))
			}
			for _, name := range []string{"w", "x", "y2", "z"} {
				pv := s.claim(name, 1)
				pv.Annotations = map[string]string{"pv.kubernetes.io/provisioned-by": "lvm"}
				pv.Spec.StorageClassName = "lvm"
				pv.Spec.Local = nil
				pv.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: "lvm", VolumeHandle: name}
				pv.Spec.Capacity = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("10")}
				last(s.Claims).Annotations = map[string]string{"pv.kubernetes.io/bound-by-controller": "yes"}
				last(s.Claims).Spec.StorageClassName = new("lvm")
				last(s.Claims).Spec.Resources.Requests = pv.Spec.Capacity
				last(s.Claims).Status.Capacity = pv.Spec.Capacity
			}
			for i := range s.Agents {
				s.Agents[i].Status.KubeletPods = "/pods"
			}
		}, "w>b x>b y2>a z> | for b, claim z needs 10 B of StorageClass lvm, and other groups leave room for 5 B; " +
			"make room, or add a node; for a, claim z needs 10 B of StorageClass lvm, " +
			"and other groups leave room for 0 B; make room, or add a node"},
		{"claims are tied through a chain of pods", func(s *scene) {
			s.claim("x", 1)
			s.claim("w", 1)
			s.claim("z", 1)
			s.pod("ReplicaSet", "x", "z")
			s.pod("ReplicaSet", "z", "w")
		}, "w+x+z>a |"},
		{"a set with no pods keeps its claims together, on a node that suits it", func(s *scene) {
			s.claim("data-db-0", 1)
			s.claim("wal-db-0", 1)
			s.StatefulSets = append(s.StatefulSets, harness.Parse[appsv1.StatefulSet](s,
				"{metadata: {namespace: ns, name: db},"+
					" spec: {template: {spec: {nodeSelector: {kubernetes.io/hostname: b}}},"+
					" volumeClaimTemplates: [{metadata: {name: data}}, {metadata: {name: wal}}]}}"))
		}, "data-db-0+wal-db-0>b |"},
		{"earlier groups use up a node's CPU", func(s *scene) {
			for _, name := range []string{"x", "z"} {
				s.claim(name, 1)
				s.pod("ReplicaSet", name).Spec.Containers[0].Resources.Requests = oneCPU
			}
		}, "x>a z>b |"},
		{"an unused claim avoids a taint", func(s *scene) {
			s.claim("x", 1)
			s.Nodes[0].Spec.Taints = []corev1.Taint{{Key: "k", Effect: corev1.TaintEffectNoSchedule}}
		}, "x>b |"},
		{"the one node that preflight accepts is found behind many that it refuses", func(s *scene) {
			s.claim("x", 1)
			ports := []corev1.ContainerPort{{HostPort: 80}}
			s.pod("ReplicaSet", "x").Spec.Containers[0].Ports = ports
			for _, name := range []string{"c", "d", "e", "f", "g"} {
				s.node(name, 1000)
				rival := s.pod("ReplicaSet")
				rival.Spec.NodeName = name
				rival.Spec.Containers[0].Ports = ports
			}
		}, "x>a |"},
		{"a pod on a third node can keep a group out of its zone", func(s *scene) {
			s.claim("x", 1)
			s.pod("ReplicaSet", "x").Labels = map[string]string{"app": "db"}
			s.node("c", 0)
			s.Nodes[0].Labels["zone"] = "north"
			s.Nodes[3].Labels["zone"] = "north"
			rival := s.pod("ReplicaSet")
			rival.Spec.NodeName = "c"
			rival.Spec.Affinity = new(harness.Parse[corev1.Affinity](s,
				"{podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution:"+
					" [{topologyKey: zone, labelSelector: {matchLabels: {app: db}}}]}}"))
		}, "x>b |"},
		{"a replica that every other node repels needs another node", func(s *scene) {
			s.claim("x", 1)
			const apart = "{podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution:" +
				" [{topologyKey: kubernetes.io/hostname, labelSelector: {}}]}}"
			s.pod("ReplicaSet", "x").Spec.Affinity = new(harness.Parse[corev1.Affinity](s, apart))
			for _, node := range s.Nodes {
				if node.Name != s.drain.Name {
					s.pod("ReplicaSet").Spec.NodeName = node.Name
				}
			}
		}, "x> | anti-affinity keeps pod p0 away from ns/p1 on a, and no other node will do; " +
			"add a node, and try again"},
		{"the plan that was shown is kept", func(s *scene) {
			s.claim("x", 1)
			s.drain.Status.Groups = earlier(api.GroupWaiting, "", "")
		}, "x>b |"},
		{"only the named nodes count", func(s *scene) {
			s.claim("x", 95)
			s.drain.Spec.TargetNodes = []string{"b"}
		}, "x> | the data needs 95 B, and there is room for 90 B; make room, or lower --keep-free"},
		{"a cordoned node is no target", func(s *scene) {
			s.claim("x", 1)
			s.Nodes[0].Spec.Unschedulable = true
			s.Nodes[1].Spec.Unschedulable = true
		}, "x> | there is no node to move to; add or uncordon one"},
		{"a move that failed is not tried again", func(s *scene) {
			s.claim("x", 1)
			s.drain.Status.Groups = earlier(api.GroupFailed, "m", "why")
		}, "x>b | why"},
		{"a move that someone else started is waited for", func(s *scene) {
			s.claim("x", 1)
			s.move("targetNode: b", "sourceNode: old, phase: Copying, volumes: [{claim: x}]")
		}, "x>b |"},
		{"a claim of another namespace stays, and counts", func(s *scene) {
			s.claim("x", 1)
			s.drain.Spec.Namespace = "staging"
		}, "| claim ns/x is on the node, and the drain is only for namespace staging"},
		{"and its move is not the drain's to cancel", func(s *scene) {
			s.move("targetNode: b", "sourceNode: old, phase: Copying")
			s.drain.Spec.Namespace = "staging"
		}, "| move m is taking data off the node"},
		{"a claim of the namespace moves", func(s *scene) {
			s.claim("x", 1)
			s.drain.Spec.Namespace = "ns"
		}, "x>a |"},
	})
}

func TestVolumesThatStay(t *testing.T) {
	const untiedHasData = `| volume x of claim ns/x is not tied to a node, and may have data in the host's `
	checkPlans(t, []planCase{
		{"a volume with no claim counts unless it is empty", func(s *scene) {
			s.volume("full", 1)
			s.volume("empty", 0)
		}, "| volume full has no claim, and may hold data"},
		{"more volumes than one survey takes are all looked at", func(s *scene) {
			for i := range 600 {
				s.volume(fmt.Sprint("empty", i), 0)
			}
			s.volume("full", 1)
		}, "| volume full has no claim, and may hold data"},
		{"one that is being deleted with its claim does not count", func(s *scene) {
			pv := s.volume("doomed", 1)
			pv.Status.Phase = corev1.VolumeReleased
			pv.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimDelete
		}, "|"},
		{"a directory with no affinity moves with a pod that is here", func(s *scene) {
			s.claim("x", 1).Spec.NodeAffinity = nil
			s.pod("ReplicaSet", "x")
		}, "x>a |"},
		{"with its pod elsewhere, it counts if it has data here", func(s *scene) { s.usedOnA(1) },
			untiedHasData + `"/v/x"`},
		{"or cannot be read", func(s *scene) { s.usedOnA(-1) }, untiedHasData + `"/v/x"`},
		{"but not if it is empty", func(s *scene) { s.usedOnA(0) }, "|"},
		{"or ignored", func(s *scene) {
			s.usedOnA(1)
			s.drain.Spec.IgnoreHostPaths = []string{"/v"}
		}, "|"},
		{"or outside the roots", func(s *scene) { s.usedOnA(1).Spec.Local.Path = "/srv/x" }, "|"},
		{"unless a pod that has finished used it here", func(s *scene) {
			s.usedOnA(1).Spec.Local.Path = "/srv/x"
			s.pod("Job", "x").Status.Phase = corev1.PodSucceeded
		}, untiedHasData + `"/srv/x"`},
		{"with no pod, it can be ignored too", func(s *scene) {
			s.claim("x", 1).Spec.NodeAffinity = nil
			s.drain.Spec.IgnoreHostPaths = []string{"/v/x"}
		}, "|"},
		{"a shared volume does not count", func(s *scene) { s.sharedWithA() }, "|"},
		{"unless its other node is going too", func(s *scene) {
			s.sharedWithA()
			s.Nodes[0].Spec.Unschedulable = true
		}, "| volume x is shared, but only with nodes that are cordoned or not Ready"},
		{"an old copy does not count", func(s *scene) { s.oldCopy() }, "|"},
		{"unless the new one is on a node that is down", func(s *scene) {
			s.oldCopy()
			s.Nodes[0].Status.Conditions = nil
		}, "| volume kept is an old copy, but may be the last"},
		{"or the claim was made anew", func(s *scene) {
			s.oldCopy()
			s.Claims[0].UID = "other"
		}, "| volume kept is an old copy, but may be the last"},
		{"a copy that a failed move keeps counts, though no volume names it", func(s *scene) { s.keptCopy() },
			`| there is a copy in the host's "/v/new"`},
	})
}

func TestHostDirectories(t *testing.T) {
	const deploymentHasData = "| Deployment ns/web may have data in the host's "
	checkPlans(t, []planCase{
		{"the control plane is never safe", func(s *scene) {
			s.Nodes[2].Labels["node-role.kubernetes.io/control-plane"] = ""
		}, "| the node is of the control plane, and may hold the cluster's datastore"},
		{"only those that are written count", func(s *scene) {
			spec := &s.pod("DaemonSet").Spec
			s.mountHost(spec, "/srv/read", true)
			s.mountHost(spec, "/var/log/x", false)
			s.mountHost(spec, "/srv/written", false)
		}, `| pod ns/p0 writes to the host's "/srv/written"`},
		{"one can be ignored", func(s *scene) {
			s.drain.Spec.IgnoreHostPaths = []string{"/srv/daemon"}
			s.mountHost(&s.pod("DaemonSet").Spec, "/srv/daemon", false)
			s.mountHost(&s.pod("ReplicaSet").Spec, "/srv/app", false)
		}, `| pod ns/p1 writes to the host's "/srv/app"`},
		{"that of a running pod counts while it is still empty", func(s *scene) {
			s.mountHost(&s.pod("ReplicaSet").Spec, "/v/app", false)
		}, `| pod ns/p0 writes to the host's "/v/app"`},
		{"that of a finished pod only if it has data", func(s *scene) {
			pod := s.pod("Job")
			pod.Status.Phase = corev1.PodSucceeded
			s.mountHost(&pod.Spec, "/v/empty", false)
			s.mountHost(&pod.Spec, "/v/full", false)
			s.disk["/v/full"] = 1
		}, `| pod ns/p0 writes to the host's "/v/full"`},
		{"the system's DaemonSets and the provisioner's pods keep nothing", func(s *scene) {
			daemon := s.pod("DaemonSet")
			daemon.Namespace = "kube-system"
			s.mountHost(&daemon.Spec, "/srv/daemon", false)
			spec := &s.pod("Job").Spec
			spec.Containers[0].Env = []corev1.EnvVar{{Name: "VOL_DIR"}}
			s.mountHost(spec, "/v", false)
		}, "|"},
		{"a pod that has moved leaves its directory behind", func(s *scene) {
			s.move("targetNode: a", committed+", hostPaths: [/srv/app]")
		}, `| the pods of m have moved without the host's "/srv/app"`},
		{"that of a Deployment with no pod counts", func(s *scene) { s.deployment("/v/app", 1) },
			deploymentHasData + `"/v/app"`},
		{"also inside an old copy", func(s *scene) {
			s.oldCopy()
			s.deployment("/v/kept/sub", 1)
		}, deploymentHasData + `"/v/kept/sub"`},
		{"also outside the roots", func(s *scene) { s.deployment("/srv/app", 0) }, deploymentHasData + `"/srv/app"`},
		{"but not if it is seen to be empty", func(s *scene) { s.deployment("/v/app", 0) }, "|"},
		{"or is ignored", func(s *scene) {
			s.deployment("/v/app", 1)
			s.drain.Spec.IgnoreHostPaths = []string{"/v/app"}
		}, "|"},
		{"or is the machine's", func(s *scene) { s.mountHost(s.deployment("/var/log/app", 1), "/tmp", false) }, "|"},
		{"with a pod elsewhere, it counts if it has data here", func(s *scene) {
			s.deployment("/v/app", 1)
			s.pod("ReplicaSet").Spec.NodeName = "a"
		}, deploymentHasData + `"/v/app"`},
		{"but not if it is outside the roots", func(s *scene) {
			s.deployment("/srv/app", 1)
			s.pod("ReplicaSet").Spec.NodeName = "a"
		}, "|"},
		{"unless the Deployment is tied to this node", func(s *scene) {
			s.deployment("/srv/app", 1).NodeName = "old"
			s.pod("ReplicaSet").Spec.NodeName = "a"
		}, deploymentHasData + `"/srv/app"`},
		{"of one that is tied to another node, only what is seen counts", func(s *scene) {
			spec := s.deployment("/v/app", 1)
			spec.NodeName = "a"
			s.mountHost(spec, "/srv/app", false)
		}, deploymentHasData + `"/v/app"`},
		{"that of a CronJob counts", func(s *scene) {
			job := harness.Parse[batchv1.CronJob](s, "{metadata: {namespace: ns, name: nightly}}")
			job.Spec.JobTemplate.Spec.Template.Spec = *s.deployment("/v/dumps", 1)
			s.ReplicaSets = nil
			s.CronJobs = append(s.CronJobs, job)
		}, `| CronJob ns/nightly may have data in the host's "/v/dumps"`},
	})
}

func TestReasonsAndAdvice(t *testing.T) {
	for _, c := range []struct {
		reason problem.Reason
		advice string
		setUp  func(*scene)
	}{
		{problem.KeptByFailedMove, "`mover-ctl transfer cleanup m`", func(s *scene) {
			s.keptCopy()
			s.volume("new", 1)
		}},
		{problem.LastCopy, "`mover-ctl transfer cleanup m`", func(s *scene) {
			s.oldCopy()
			s.Nodes[0].Status.Conditions = nil
		}},
		{problem.HostDataUnseen, `install --root "/srv"`, func(s *scene) { s.usedOnA(1).Spec.Local.Path = "/srv/x" }},
		{problem.SourceNodeUnknown, "start x -n ns --from-node old", func(s *scene) {
			s.claim("x", 1).Spec.NodeAffinity = nil
		}},
	} {
		t.Run(string(c.reason), func(t *testing.T) {
			s := newScene(t)
			c.setUp(s)
			groups, remains := Plan(&s.Cluster, &s.drain, s.answers())
			for _, g := range groups {
				remains = append(remains, api.Remain{Reason: g.Reason, Advice: g.Message})
			}
			if len(remains) != 1 || remains[0].Reason != c.reason || !strings.Contains(remains[0].Advice, c.advice) {
				t.Errorf("what stays is %+v", remains)
			}
		})
	}
}

// The rehearsal of a dry run reads the same cluster afterwards.
func TestPlanLeavesThePodsWhereTheyAre(t *testing.T) {
	s := newScene(t)
	s.claim("x", 1)
	before := s.pod("ReplicaSet", "x").Spec.NodeName
	if got := s.outcome(); got != "x>a |" {
		t.Fatal("the plan is", got)
	}
	if after := s.Pods[len(s.Pods)-1].Spec.NodeName; after != before {
		t.Errorf("the pod was on %s, and is now on %s", before, after)
	}
}
