package install

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"volume-mover/deploy/daemonset"
	"volume-mover/internal/api"
	"volume-mover/internal/paths"
	"volume-mover/internal/problem"
)

const (
	// defaultImage is never pulled: its name belongs to nobody in any registry.
	defaultImage = "volume-mover:dev"
	agentName    = "mover-agent"

	defaultKubeletDir = "/var/lib/kubelet"
	csiDevices        = "/plugins/kubernetes.io/csi/volumeDevices"
)

// Settings is what differs between installations.
type Settings struct {
	Image string
	// Version is noted on the pods, so that an upgrade restarts them even if the image keeps its name.
	Version       string
	Roots         []string
	TrustedXattrs *bool
	// TrackWrites has the agents track writes.
	TrackWrites *bool
	// Hooks lets the controller run commands in pods.
	Hooks *bool
	// CSI gives the agents the pods directory below KubeletDir.
	CSI *bool
	// Block has devices lent to the agents, and shows them the names of those.
	Block      *bool
	KubeletDir string
	// SELinuxType takes the place of the manifest's, unless it is nil. With "", the runtime chooses.
	SELinuxType *string
	Guards
}

func isOn(option *bool) bool { return option != nil && *option }

// KubeletPods is the directory through which the agents reach mounted volumes, or "".
func (s Settings) KubeletPods() string {
	if !isOn(s.CSI) {
		return ""
	}
	return path.Join(cmp.Or(s.KubeletDir, defaultKubeletDir), "pods")
}

// KubeletDevices is the directory in which the agents see the CSI block volumes of pods, or "".
func (s Settings) KubeletDevices() string {
	if !isOn(s.Block) {
		return ""
	}
	return path.Join(cmp.Or(s.KubeletDir, defaultKubeletDir), csiDevices)
}

// CheckRoot says why a clean path cannot be a root.
func CheckRoot(root string) error {
	if !path.IsAbs(root) {
		return fmt.Errorf("%q is not an absolute path", root)
	}
	for _, dir := range strings.Fields(daemonset.ReservedDirectories) {
		if paths.Overlap(root, dir) {
			return fmt.Errorf("%q overlaps %s, which the agent needs for itself; "+
				"name the directory that holds the volumes", root, dir)
		}
	}
	return nil
}

// Complete adds what is installed already, and the roots of the cluster's volumes.
func Complete(ctx context.Context, core kubernetes.Interface, s Settings) (Settings, error) {
	switch installed, err := core.AppsV1().DaemonSets(api.Namespace).Get(ctx, agentName, metav1.GetOptions{}); {
	case err == nil:
		s.keep(installed.Spec.Template.Spec)
	case !apierrors.IsNotFound(err):
		return s, err
	}
	deployments := core.AppsV1().Deployments(api.Namespace)
	switch installed, err := deployments.Get(ctx, api.ControllerName, metav1.GetOptions{}); {
	case err == nil:
		s.keepOfController(installed.Spec.Template.Spec)
	case !apierrors.IsNotFound(err):
		return s, err
	}
	volumes, err := core.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return s, err
	}
	classes, err := core.StorageV1().StorageClasses().List(ctx, metav1.ListOptions{})
	if err != nil {
		return s, err
	}
	ofLocalPath := metav1.ListOptions{FieldSelector: "metadata.name=local-path-config"}
	configs, err := core.CoreV1().ConfigMaps("").List(ctx, ofLocalPath)
	if err != nil {
		return s, err
	}
	s.Image = cmp.Or(s.Image, defaultImage)
	if s.Any() {
		s.Roots = append(s.Roots, api.KeptRoot)
	}
	s.Roots = paths.Outermost(slices.Concat(s.Roots, discoverRoots(volumes.Items, classes.Items, configs.Items)))
	return s, nil
}

// CheckNotHelm refuses to act on what belongs to a Helm release, and names the command that does.
func CheckNotHelm(ctx context.Context, core kubernetes.Interface, instead string) error {
	installed, err := core.AppsV1().DaemonSets(api.Namespace).Get(ctx, agentName, metav1.GetOptions{})
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	if release := installed.Annotations["meta.helm.sh/release-name"]; release != "" {
		return problem.New(problem.ManagedByHelm, problem.Object{}, "volume-mover was installed by Helm").
			WithRemedy("use `%s %s -n %s`", instead, release, installed.Annotations["meta.helm.sh/release-namespace"])
	}
	return nil
}

func (s *Settings) keepOfController(pod corev1.PodSpec) {
	s.Hooks = cmp.Or(s.Hooks, new(slices.Contains(pod.Containers[0].Args, hooksFlag)))
	s.Guards.keep(guardsOf(pod))
}

func (s *Settings) keep(pod corev1.PodSpec) {
	agent := pod.Containers[0]
	s.Image = cmp.Or(s.Image, agent.Image)
	security := cmp.Or(agent.SecurityContext, &corev1.SecurityContext{})
	tracks := slices.Contains(agent.Args, trackFlag)
	s.TrackWrites = cmp.Or(s.TrackWrites, &tracks)
	if s.TrustedXattrs == nil && security.Capabilities != nil {
		added := security.Capabilities.Add
		if tracks { // its own come last
			added = added[:max(0, len(added)-len(trackingCapabilities))]
		}
		s.TrustedXattrs = new(slices.Contains(added, sysAdmin))
	}
	if options := security.SELinuxOptions; s.SELinuxType == nil && options != nil {
		s.SELinuxType = &options.Type
	}
	for _, volume := range pod.Volumes {
		switch host := volume.HostPath; {
		case host == nil:
		case strings.HasPrefix(volume.Name, rootVolume):
			s.Roots = append(s.Roots, host.Path)
		case volume.Name == kubeletVolume:
			s.CSI = cmp.Or(s.CSI, new(true))
			s.KubeletDir = cmp.Or(s.KubeletDir, path.Dir(host.Path))
		case volume.Name == devicesVolume:
			s.Block = cmp.Or(s.Block, new(true))
			s.KubeletDir = cmp.Or(s.KubeletDir, strings.TrimSuffix(host.Path, csiDevices))
		}
	}
}
