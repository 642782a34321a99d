package install

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"volume-mover/internal/api"
	"volume-mover/internal/kube"
	"volume-mover/internal/problem"
	"volume-mover/internal/text"
)

const (
	onDrainFlag      = "--on-drain"
	clusterAPIFlag   = "--cluster-api"
	managementVolume = "management"
	managementDir    = "/management"
	// lingerSeconds is how long a replica that is stopped goes on answering, for its Service to drop it first.
	lingerSeconds = 3
)

// Guards are the settings that have nodes guarded.
type Guards struct {
	OnDrain, ClusterAPI *bool
	// ManagementSecret has the kubeconfig of the cluster that has the Machines. With "", that is this one.
	ManagementSecret *string
}

// Any reports whether nodes can be guarded.
func (g Guards) Any() bool { return isOn(g.OnDrain) || isOn(g.ClusterAPI) }

func (g Guards) secret() string {
	if !isOn(g.ClusterAPI) || g.ManagementSecret == nil {
		return ""
	}
	return *g.ManagementSecret
}

// files lists the manifests that these settings call for, or with wanted false all the others.
func (g Guards) files(wanted bool) (names []string) {
	for _, file := range []struct {
		name string
		on   bool
	}{
		{"guards.yaml", g.Any()},
		{"on-drain.yaml", isOn(g.OnDrain)},
		{"machines.yaml", isOn(g.ClusterAPI) && g.secret() == ""},
	} {
		if file.on == wanted {
			names = append(names, file.name)
		}
	}
	return names
}

func (g Guards) fillGuards(pod *corev1.PodSpec) {
	controller := &pod.Containers[0]
	if isOn(g.OnDrain) {
		controller.Args = append(controller.Args, onDrainFlag)
		linger := &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: lingerSeconds}}
		controller.Lifecycle = &corev1.Lifecycle{PreStop: linger}
	}
	if isOn(g.ClusterAPI) {
		controller.Args = append(controller.Args, clusterAPIFlag)
	}
	if g.secret() == "" {
		return
	}
	controller.Args = append(controller.Args, "--management-secret-dir="+managementDir)
	controller.VolumeMounts = []corev1.VolumeMount{{Name: managementVolume, MountPath: managementDir}}
	// Only a controller lifts a fence, so it must start without the Secret.
	secret := &corev1.SecretVolumeSource{SecretName: g.secret(), Optional: new(true)}
	pod.Volumes = []corev1.Volume{{Name: managementVolume, VolumeSource: corev1.VolumeSource{Secret: secret}}}
}

func guardsOf(pod corev1.PodSpec) Guards {
	args := pod.Containers[0].Args
	secret := ""
	for _, volume := range pod.Volumes {
		if volume.Name == managementVolume && volume.Secret != nil {
			secret = volume.Secret.SecretName
		}
	}
	return Guards{new(slices.Contains(args, onDrainFlag)), new(slices.Contains(args, clusterAPIFlag)), &secret}
}

func (g *Guards) keep(installed Guards) {
	g.OnDrain = cmp.Or(g.OnDrain, installed.OnDrain)
	g.ClusterAPI = cmp.Or(g.ClusterAPI, installed.ClusterAPI)
	g.ManagementSecret = cmp.Or(g.ManagementSecret, installed.ManagementSecret)
}

// CheckGuardsStay refuses settings under which nothing would release the nodes that are guarded now.
func CheckGuardsStay(ctx context.Context, mover *kube.Client, g Guards) error {
	guards, err := mover.Guards.List(ctx, metav1.ListOptions{})
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	stranded := slices.DeleteFunc(guards.Items, func(guard api.NodeGuard) bool {
		return isOn(g.ClusterAPI) || isOn(g.OnDrain) && guard.Status.Machine.Name == ""
	})
	return stillGuarded(stranded).Err()
}

func stillGuarded(guards []api.NodeGuard) *problem.Problem {
	if len(guards) == 0 {
		return nil
	}
	var names []string
	for i := range guards {
		names = append(names, guards[i].Name)
	}
	return problem.New(problem.StillGuarded, problem.Guard(names[0]),
		"nothing would release the guards of %s", text.Some(names)).
		WithRemedy("run `kubectl delete nodeguards --all` first, after which a drain no longer waits for data")
}

// RemoveUnwanted deletes the objects of the options that are off.
func RemoveUnwanted(ctx context.Context, config *rest.Config, g Guards) error {
	unwanted, err := loadFiles(g.files(false))
	if err != nil {
		return err
	}
	return unwanted.removeExisting(ctx, config)
}
