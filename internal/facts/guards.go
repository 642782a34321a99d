package facts

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"volume-mover/internal/api"
	"volume-mover/internal/paths"
	"volume-mover/internal/problem"
)

// OptedIn reports whether a Node asks for its data to leave when it is drained.
func OptedIn(node *corev1.Node) bool {
	return strings.EqualFold(node.Labels[api.OnDrainLabel], api.OnDrainMove)
}

// GivenUp reports whether the user lets a Node go, whatever is on it.
func GivenUp(node *corev1.Node) bool { return node.Annotations[api.AllowDeleteAnnotation] == "true" }

var (
	// nextPath is a slash that begins a path, in a list that has only spaces or colons between them.
	nextPath      = regexp.MustCompile(`[\s:]+/`)
	listSeparator = regexp.MustCompile(`[,;\n]`)
)

func wrapsPath(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("\"'[]\ufeff", r) }

// DirsListed reads the directories in a Node's annotation. It leaves out those that lie in another.
func DirsListed(node *corev1.Node, annotation string) (dirs []string, invalid *problem.Problem) {
	list := nextPath.ReplaceAllString(node.Annotations[annotation], ",/")
	for _, entry := range listSeparator.Split(list, -1) {
		switch entry = strings.TrimFunc(entry, wrapsPath); {
		case path.IsAbs(entry):
			dirs = append(dirs, path.Clean(entry))
		case entry != "" && entry != "-": // which marks an item in YAML
			invalid = problem.New(problem.NodeMarkInvalid, problem.Node(node.Name),
				"%q, in the annotation %s of %s, is not an absolute path", entry, annotation, node.Name).
				WithRemedy("write it as /srv/a,/srv/b")
		}
	}
	return paths.Outermost(dirs), invalid
}

// Unkeepable says why a directory of a node could not be kept, or returns nil. The agent may be nil.
func Unkeepable(agent *api.MoverAgent, dir string) *problem.Problem {
	if paths.Overlap(dir, api.KeptRoot) {
		return problem.New(problem.NodeMarkInvalid, problem.Object{},
			"%q cannot be kept, since it overlaps %s", dir, api.KeptRoot).WithRemedy("name a directory beside that")
	}
	if agent == nil {
		return nil
	}
	return OutOfReach(agent, dir)
}

// GatherWithKept is [Gather] for all namespaces, with the kept directories.
func GatherWithKept(ctx context.Context, reader client.Reader) (*Cluster, error) {
	cluster, err := Gather(ctx, reader, metav1.NamespaceAll)
	if err != nil {
		return nil, err
	}
	cluster.Kept, err = KeptDirectories(ctx, reader)
	return cluster, err
}

// KeptDirectories lists them all.
func KeptDirectories(ctx context.Context, reader client.Reader) ([]api.KeptDirectory, error) {
	var kept api.KeptDirectoryList
	err := reader.List(ctx, &kept)
	sortByName(kept.Items)
	return kept.Items, err
}

// KeptAway is the record of a node's directory that is not at home, or nil.
func KeptAway(all []api.KeptDirectory, node, dir string) *api.KeptDirectory {
	wanted := api.KeptDirectorySpec{Node: node, Path: dir}
	i := slices.IndexFunc(all, func(k api.KeptDirectory) bool { return k.Spec == wanted && k.Away() })
	if i < 0 {
		return nil
	}
	return &all[i]
}

// Writes reports whether a pod of a node may still write at, above or below a directory there.
func Writes(pod *corev1.Pod, node, dir string) bool {
	writes := func(mount HostMount) bool {
		return mount.Writable && paths.Overlap(mount.Dir, dir) && !paths.OfTheSystem(mount.Dir)
	}
	here := pod.Spec.NodeName == node && pod.Namespace != api.Namespace && !Finished(pod)
	return here && slices.ContainsFunc(HostMounts(pod), writes)
}

// Writer is the wait for whatever may still write to a directory of a node, or nil.
func Writer(pods []corev1.Pod, cronJobs []batchv1.CronJob, node, dir string) *problem.Problem {
	for i := range pods {
		pod := &pods[i]
		if !Writes(pod, node, dir) {
			continue
		}
		wait := problem.New(problem.KeptInUse, problem.Pod(pod.Namespace, pod.Name),
			"the last pass over %q waits for pod %s/%s, which writes there", dir, pod.Namespace, pod.Name)
		if OwnedBy(pod, "DaemonSet") || Static(pod) {
			return wait.WithRemedy("no drain evicts it, so take it off the node yourself")
		}
		return wait.WithRemedy("it runs once that is evicted")
	}
	for i := range cronJobs {
		job := &cronJobs[i]
		next := &corev1.Pod{Spec: job.Spec.JobTemplate.Spec.Template.Spec}
		if !ptr.Deref(job.Spec.Suspend, false) && Writes(next, node, dir) {
			object := problem.Object{Kind: "CronJob", Namespace: job.Namespace, Name: job.Name}
			return problem.New(problem.KeptInUse, object,
				"the last pass over %q waits for CronJob %s/%s, whose nodeName takes its pods past the cordon",
				dir, job.Namespace, job.Name).WithRemedy("suspend it, or give it a node selector instead")
		}
	}
	return nil
}

// Static reports whether a pod only mirrors one that a kubelet runs from a file.
func Static(pod *corev1.Pod) bool {
	return metav1.HasAnnotation(pod.ObjectMeta, corev1.MirrorPodAnnotationKey)
}

// Ignored lists the host directories of a guarded node that hold nothing that is needed. The guard may be nil.
func Ignored(node *corev1.Node, guard *api.NodeGuard) []string {
	dirs, _ := DirsListed(node, api.IgnoreHostPathsAnnotation) // the guard reports what cannot be read
	if guard == nil {
		return dirs
	}
	return append(dirs, guard.Spec.IgnoreHostPaths...)
}

// Restoring reports whether a node has the taint that keeps pods off it until its kept directories are back.
func Restoring(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, IsRestoringTaint)
}

// IsRestoringTaint recognises that taint.
func IsRestoringTaint(taint corev1.Taint) bool { return taint.Key == api.RestoringTaint }

// NameStem starts the generated name of an object that is about a node. A dot could end up beside a dash.
func NameStem(node string) string { return strings.ReplaceAll(node, ".", "-") + "-" }
