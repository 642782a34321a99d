package install

import (
	"encoding/json"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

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
	for image, want := range map[string]corev1.PullPolicy{defaultImage: corev1.PullNever, "example.com/mover:1": corev1.PullIfNotPresent} {
		if agent := renderAgent(t, Settings{Image: image}).Containers[0]; agent.Image != image || agent.ImagePullPolicy != want {
			t.Errorf("%s is pulled as %s, %s", image, agent.Image, agent.ImagePullPolicy)
		}
	}
}

func TestAnUpdateKeepsWhatWasInstalled(t *testing.T) {
	pod := renderAgent(t, Settings{Image: "example.com/mover:1", Roots: []string{"/mnt/$(HOME)", "/srv"}, TrustedXattrs: new(true)})
	if args := pod.Containers[0].Args; !slices.Equal(args[len(args)-2:], []string{"--root=/mnt/$$(HOME)", "--root=/srv"}) || len(pod.Volumes) != 3 {
		t.Errorf("the agent has the arguments %q and the volumes %v", args, pod.Volumes)
	}
	var kept Settings
	kept.keep(pod)
	if kept.Image != "example.com/mover:1" || !slices.Equal(kept.Roots, []string{"/mnt/$(HOME)", "/srv"}) || !*kept.TrustedXattrs {
		t.Errorf("an update starts from %+v", kept)
	}
}

func TestTheKubeletsDirectoryIsOptInAndStays(t *testing.T) {
	for dir, settings := range map[string]Settings{"": {}, "/k/pods": {CSI: new(true), KubeletDir: "/k"}, "/var/lib/kubelet/pods": {CSI: new(true)}} {
		kept, turnedOff := Settings{}, Settings{CSI: new(false)}
		pod := renderAgent(t, settings)
		kept.keep(pod)
		if turnedOff.keep(pod); kept.KubeletPods() != dir || turnedOff.KubeletPods() != "" {
			t.Errorf("%q became %q in an update, and %q with --csi=false", dir, kept.KubeletPods(), turnedOff.KubeletPods())
		}
	}
}

func TestRootsComeFromVolumesAndLeaveSystemDirectoriesOut(t *testing.T) {
	var cluster struct {
		Volumes []corev1.PersistentVolume
		Configs []corev1.ConfigMap
	}
	harness.Check(t, yaml.Unmarshal([]byte(`
Volumes:
  - {metadata: &made {annotations: {pv.kubernetes.io/provisioned-by: p}}, spec: {local: {path: /var/openebs/pvc-1}, nodeAffinity: &pin {required: {}}}}
  - {metadata: *made, spec: {hostPath: {path: /opt/lp/ns/pvc-2}, nodeAffinity: *pin}}
  - {metadata: *made, spec: {hostPath: {path: /top-level}, nodeAffinity: *pin}}
  - {spec: {hostPath: {path: /home/static}, nodeAffinity: *pin}}
  - {spec: {hostPath: {path: /var/log}}}
  - {spec: {hostPath: {path: /srv/app/socket, type: Socket}}}
  - {spec: {local: {path: /dev/sdb}}}
Configs:
  - {metadata: {namespace: kube-system}, data: {config.json: '{"nodePathMap": [{"paths": ["/opt/lp/"]}]}'}}
  - {metadata: {namespace: tenant}, data: {config.json: '{"nodePathMap": [{"paths": ["/root"]}]}'}}
`), &cluster))
	if got := outermost(discoverRoots(cluster.Volumes, cluster.Configs)); !slices.Equal(got, []string{"/home/static", "/opt/lp", "/top-level", "/var/openebs"}) {
		t.Errorf("the roots are %q", got)
	}
}
