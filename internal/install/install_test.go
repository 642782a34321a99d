package install

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"sigs.k8s.io/yaml"

	"volume-mover/internal/paths"
	"volume-mover/internal/problem"
	"volume-mover/test/harness"
)

func renderAgent(t *testing.T, settings Settings) corev1.PodSpec {
	for _, document := range harness.Must(Render(settings))(t) {
		var agents appsv1.DaemonSet
		if json.Unmarshal(document, &agents) == nil && agents.Kind == "DaemonSet" {
			return agents.Spec.Template.Spec
		}
	}
	t.Fatal("there is no DaemonSet")
	return corev1.PodSpec{}
}

func TestTheDefaultImageIsNeverPulled(t *testing.T) {
	for image, want := range map[string]corev1.PullPolicy{
		defaultImage: corev1.PullNever, "example.com/mover:1": corev1.PullIfNotPresent,
	} {
		agent := renderAgent(t, Settings{Image: image}).Containers[0]
		if agent.Image != image || agent.ImagePullPolicy != want {
			t.Errorf("%s is pulled as %s, %s", image, agent.Image, agent.ImagePullPolicy)
		}
	}
}

func TestAnUpdateKeepsWhatWasInstalled(t *testing.T) {
	roots := []string{"/mnt/$(HOME)", "/srv"}
	pod := renderAgent(t, Settings{Image: "example.com/mover:1", Roots: roots, TrustedXattrs: new(true)})
	args := pod.Containers[0].Args
	if !slices.Equal(args[len(args)-2:], []string{"--root=/mnt/$$(HOME)", "--root=/srv"}) || len(pod.Volumes) != 3 {
		t.Errorf("the agent has the arguments %q and the volumes %v", args, pod.Volumes)
	}
	var kept Settings
	kept.keep(pod)
	if kept.Image != "example.com/mover:1" || !slices.Equal(kept.Roots, roots) || !*kept.TrustedXattrs {
		t.Errorf("an update starts from %+v", kept)
	}
}

func TestTrackingAndTrustedXattrsAreKeptApart(t *testing.T) {
	for _, trusted := range []bool{false, true} {
		for _, tracks := range []bool{false, true} {
			var kept Settings
			kept.keep(renderAgent(t, Settings{TrustedXattrs: &trusted, TrackWrites: &tracks}))
			if *kept.TrustedXattrs != trusted || *kept.TrackWrites != tracks {
				t.Errorf("%t and %t became %t and %t", trusted, tracks, *kept.TrustedXattrs, *kept.TrackWrites)
			}
		}
	}
}

func TestNoPolicyHasVariablesWhichCanCrashAnAPIServer(t *testing.T) {
	policies := 0
	for _, document := range harness.Must(Render(Settings{}))(t) {
		var policy admissionv1.ValidatingAdmissionPolicy
		if json.Unmarshal(document, &policy) == nil && policy.Kind == "ValidatingAdmissionPolicy" {
			policies++
			if len(policy.Spec.Variables) > 0 {
				t.Errorf("%s has some", policy.Name)
			}
		}
	}
	if policies == 0 {
		t.Error("there is no policy")
	}
}

func TestTheKubeletsDirectoryIsOptInAndStays(t *testing.T) {
	for dir, settings := range map[string]Settings{
		"": {}, "/k/pods": {CSI: new(true), KubeletDir: "/k"}, "/var/lib/kubelet/pods": {CSI: new(true)},
	} {
		kept := Settings{}
		turnedOff := Settings{CSI: new(false)}
		pod := renderAgent(t, settings)
		kept.keep(pod)
		turnedOff.keep(pod)
		if kept.KubeletPods() != dir || turnedOff.KubeletPods() != "" {
			t.Errorf("%q became %q in an update, and %q with --csi=false",
				dir, kept.KubeletPods(), turnedOff.KubeletPods())
		}
	}
}

func TestRootsComeFromVolumesAndLeaveSystemDirectoriesOut(t *testing.T) {
	var cluster struct {
		Volumes []corev1.PersistentVolume
		Classes []storagev1.StorageClass
		Configs []corev1.ConfigMap
	}
	harness.Check(t, yaml.Unmarshal([]byte(`
Volumes:
  - metadata: &made {annotations: {pv.kubernetes.io/provisioned-by: p}}
    spec: {local: {path: /var/openebs/pvc-1}, nodeAffinity: &tied {required: {}}}
  - {metadata: *made, spec: {hostPath: {path: /opt/lp/ns/pvc-2}, nodeAffinity: *tied}}
  - {metadata: *made, spec: {hostPath: {path: /top-level}, nodeAffinity: *tied}}
  - {spec: {hostPath: {path: /home/static}, nodeAffinity: *tied}}
  - {spec: {hostPath: {path: /var/log}}}
  - {spec: {hostPath: {path: /srv/app/socket, type: Socket}}}
  - {spec: {local: {path: /dev/sdb}}}
Classes:
  - {parameters: {nodePath: /var/mnt/fast/}}
  - {parameters: {pvDir: /var}}
  - metadata:
      annotations:
        cas.openebs.io/config: '[{name: XFSQuota, enabled: true}, {name: BasePath, value: /mnt/ebs}]'
Configs:
  - metadata: {namespace: local-path-storage}
    data: {config.json: '{"storageClassConfigs": {"ssd": {"nodePathMap": [{"paths": ["/ssd"]}]}}}'}
  - {metadata: {namespace: kube-system}, data: {config.json: '{"nodePathMap": [{"paths": ["/opt/lp/"]}]}'}}
  - {metadata: {namespace: tenant}, data: {config.json: '{"nodePathMap": [{"paths": ["/root"]}]}'}}
`), &cluster))
	got := paths.Outermost(discoverRoots(cluster.Volumes, cluster.Classes, cluster.Configs))
	want := []string{"/home/static", "/mnt/ebs", "/opt/lp", "/ssd", "/top-level", "/var/mnt/fast", "/var/openebs"}
	if !slices.Equal(got, want) {
		t.Errorf("the roots are %q", got)
	}
}

func TestARootKeepsClearOfTheReservedDirectories(t *testing.T) {
	for root, allowed := range map[string]bool{
		"/srv": true, "/devices": true, "/var/lib/other": true,
		"/": false, "/dev": false, "/etc/data": false, "/usr": false, "/var/lib/volume-mover/a": false, "srv": false,
	} {
		if err := CheckRoot(root); (err == nil) != allowed {
			t.Errorf("%s gives %v", root, err)
		}
	}
}

func TestWhatStandsInTheWayOfAnUninstall(t *testing.T) {
	for _, c := range []struct {
		cluster string
		reason  problem.Reason
		remedy  string
	}{
		{"Moves: [{status: {phase: Succeeded, step: KeepOldCopy}}]", "", ""},
		{"Moves: [{status: {phase: Failed, step: Done, volumes: [{claim: kept}]}}]", "", ""},
		{"Moves: [{metadata: {name: m}}]", problem.WorkUnderWay, "transfer cancel m`"},
		{"Moves: [{status: {phase: Failed, step: DeleteNewCopy}}]", problem.WorkUnderWay, "still deleting"},
		{"Drains: [{metadata: {name: a}}]", problem.WorkUnderWay, "drain a --cancel`"},
		{"Drains: [{metadata: {name: a}, spec: {namespace: db}}]", problem.WorkUnderWay, "drain a -n db --cancel`"},
		{"Transfers: [{metadata: {name: t}, spec: {mode: Copy}}]", problem.WorkUnderWay, "delete transfer t`"},
		{"Transfers: [{spec: {mode: Copy, paused: true}}]", "", ""},
		{"Claims: [{metadata: {name: c, namespace: mover-system}}]", problem.ForeignClaim, "delete it yourself"},
	} {
		var held Held
		harness.Check(t, yaml.UnmarshalStrict([]byte(c.cluster), &held))
		if got := held.Obstacles(); got.Reason() != c.reason || !strings.Contains(got.Error(), c.remedy) {
			t.Errorf("%s gives %s: %v", c.cluster, got.Reason(), got)
		}
	}
}

func TestDevicesAreOptInAndStay(t *testing.T) {
	for dir, settings := range map[string]Settings{"": {}, "/k" + csiDevices: {Block: new(true), KubeletDir: "/k"}} {
		kept := Settings{}
		kept.keep(renderAgent(t, settings))
		if kept.KubeletDevices() != dir || kept.KubeletPods() != "" {
			t.Errorf("%q became %q in an update, with the pods %q", dir, kept.KubeletDevices(), kept.KubeletPods())
		}
	}
}
