// Package install puts the manifests of deploy/daemonset into a cluster.
package install

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"volume-mover/deploy/daemonset"
	"volume-mover/internal/api"
)

const (
	versionAnnotation = "mover.storage/installed-by"
	rootFlag          = "--root="
	trackFlag         = "--track-writes"
	hooksFlag         = "--hooks"
	rootVolume        = "root-"
	kubeletVolume     = "kubelet-pods"
	devicesVolume     = "kubelet-devices"
	sysAdmin          = corev1.Capability("SYS_ADMIN")
)

var trackingCapabilities = []corev1.Capability{"DAC_READ_SEARCH", sysAdmin}

// Manifests are objects as JSON, in the order in which they are applied.
type Manifests []json.RawMessage

// Render fills the settings into the embedded manifests.
func Render(settings Settings) (Manifests, error) {
	documents, err := load(settings.files(true))
	if err != nil {
		return nil, err
	}
	for i, document := range documents {
		var kind metav1.TypeMeta
		if err := json.Unmarshal(document, &kind); err != nil {
			return nil, err
		}
		switch kind.Kind {
		case "DaemonSet":
			documents[i], err = edit(document, func(d *appsv1.DaemonSet) { settings.fillAgent(&d.Spec.Template) })
		case "Deployment":
			documents[i], err = edit(document, func(d *appsv1.Deployment) { settings.fillController(&d.Spec.Template) })
		case "ClusterRole":
			documents[i], err = edit(document, settings.fillRole)
		}
		if err != nil {
			return nil, err
		}
	}
	return documents, nil
}

// load has the manifests of some options before the workloads, which come last.
func load(options []string) (Manifests, error) {
	var kustomization struct {
		Resources []string `json:"resources"`
	}
	raw, err := daemonset.Files.ReadFile("kustomization.yaml")
	if err != nil {
		return nil, err
	}
	if err := yaml.Unmarshal(raw, &kustomization); err != nil {
		return nil, err
	}
	names := kustomization.Resources
	return loadFiles(slices.Insert(names, slices.Index(names, "agent.yaml"), options...))
}

func loadFiles(names []string) (documents Manifests, err error) {
	for _, name := range names {
		raw, err := daemonset.Files.ReadFile(name)
		if err != nil {
			return nil, err
		}
		reader := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(raw)))
		for {
			document, err := reader.Read()
			if errors.Is(err, io.EOF) {
				break
			}
			if err == nil {
				document, err = yaml.YAMLToJSON(document)
			}
			if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			documents = append(documents, document)
		}
	}
	return documents, nil
}

func edit[T any](document []byte, change func(*T)) ([]byte, error) {
	var object T
	if err := yaml.UnmarshalStrict(document, &object); err != nil {
		return nil, err
	}
	change(&object)
	return json.Marshal(object)
}

func (s Settings) fillImage(template *corev1.PodTemplateSpec) {
	if s.Version != "" {
		metav1.SetMetaDataAnnotation(&template.ObjectMeta, versionAnnotation, s.Version)
	}
	if container := &template.Spec.Containers[0]; s.Image != container.Image {
		container.Image = s.Image
		container.ImagePullPolicy = corev1.PullIfNotPresent
	}
}

func (s Settings) fillController(template *corev1.PodTemplateSpec) {
	s.fillImage(template)
	if controller := &template.Spec.Containers[0]; isOn(s.Hooks) {
		controller.Args = append(controller.Args, hooksFlag)
	}
	s.fillGuards(&template.Spec)
}

func (s Settings) fillRole(role *rbacv1.ClusterRole) {
	if role.Name == api.ControllerName && isOn(s.Hooks) {
		exec := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"pods/exec"}, Verbs: []string{"create"}}
		role.Rules = append(role.Rules, exec)
	}
}

func (s Settings) fillAgent(template *corev1.PodTemplateSpec) {
	s.fillImage(template)
	pod := &template.Spec
	agent := &pod.Containers[0]
	for name, root := range rootsOf(pod) {
		dropRoot(pod, name, root)
	}
	mount := func(name, flag, dir string, kind corev1.HostPathType) {
		agent.Args = append(agent.Args, argument(flag, dir))
		agent.VolumeMounts = append(agent.VolumeMounts, corev1.VolumeMount{
			Name: name, MountPath: dir, MountPropagation: new(corev1.MountPropagationHostToContainer),
		})
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{
			HostPath: &corev1.HostPathVolumeSource{Path: dir, Type: &kind},
		}})
	}
	for i, root := range s.Roots {
		mount(fmt.Sprint(rootVolume, i), rootFlag, root, corev1.HostPathDirectoryOrCreate)
	}
	if dir := s.KubeletPods(); dir != "" {
		mount(kubeletVolume, "--kubelet-pods=", dir, corev1.HostPathDirectory)
	}
	if dir := s.KubeletDevices(); dir != "" {
		mount(devicesVolume, "--kubelet-devices=", dir, corev1.HostPathDirectoryOrCreate)
		showDeviceNames(pod)
	}
	if s.SELinuxType != nil {
		agent.SecurityContext.SELinuxOptions.Type = *s.SELinuxType
	}
	if isOn(s.TrustedXattrs) {
		grant(agent.SecurityContext, sysAdmin)
	}
	if isOn(s.TrackWrites) {
		agent.Args = append(agent.Args, trackFlag)
		grant(agent.SecurityContext, trackingCapabilities...)
	}
}

// showDeviceNames mounts the node's /dev, in which the runtime lets the agent open no disk. Its
// terminals and its shared memory are covered, since the runtime would let it open those.
func showDeviceNames(pod *corev1.PodSpec) {
	agent := &pod.Containers[0]
	agent.VolumeMounts = append(agent.VolumeMounts,
		corev1.VolumeMount{Name: "dev", MountPath: "/host/dev", ReadOnly: true},
		corev1.VolumeMount{Name: "cover", MountPath: "/host/dev/pts", ReadOnly: true},
		corev1.VolumeMount{Name: "cover", MountPath: "/host/dev/shm", ReadOnly: true})
	dev := &corev1.HostPathVolumeSource{Path: "/dev", Type: new(corev1.HostPathDirectory)}
	pod.Volumes = append(pod.Volumes,
		corev1.Volume{Name: "dev", VolumeSource: corev1.VolumeSource{HostPath: dev}},
		corev1.Volume{Name: "cover", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
}

// grant may repeat a capability, which is how an update knows that two options have asked for it.
func grant(security *corev1.SecurityContext, capabilities ...corev1.Capability) {
	security.Capabilities.Add = append(security.Capabilities.Add, capabilities...)
	security.AllowPrivilegeEscalation = nil // the API server refuses false together with CAP_SYS_ADMIN
}

// argument keeps the kubelet from expanding $(NAME) in a path.
func argument(flag, dir string) string { return flag + strings.ReplaceAll(dir, "$", "$$") }

func dropRoot(pod *corev1.PodSpec, name, root string) {
	agent := &pod.Containers[0]
	agent.Args = slices.DeleteFunc(agent.Args, func(arg string) bool { return arg == argument(rootFlag, root) })
	agent.VolumeMounts = slices.DeleteFunc(agent.VolumeMounts, func(m corev1.VolumeMount) bool {
		return m.Name == name
	})
	pod.Volumes = slices.DeleteFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == name })
}

// List is the manifests as one object, which kubectl can apply.
func (m Manifests) List() metav1.List {
	list := metav1.List{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "List"}}
	for _, document := range m {
		list.Items = append(list.Items, runtime.RawExtension{Raw: document})
	}
	return list
}

// YAML is the manifests as a stream of documents.
func (m Manifests) YAML() string {
	var stream strings.Builder
	for _, document := range m {
		text, _ := yaml.JSONToYAML(document) // it came from YAML
		stream.WriteString("---\n" + string(text))
	}
	return stream.String()
}
