package gate

import (
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/paths"
	"volume-mover/internal/problem"
	"volume-mover/rebind"
)

// Place is where some data lies.
type Place struct {
	// Node has the data. If others have it too, it is the one whose agent is asked.
	Node string
	// Dir is a path of the host. It is "" for the storage that Remote names.
	Dir    string
	Form   api.Form
	Remote corev1.PersistentVolumeSource
	// Shared says that all nodes have the same data at Dir.
	Shared bool
	// Loose says that Dir is no volume's own directory, and so may be a part of what a pod keeps in a whole root.
	Loose bool
}

// PlaceOf is where a volume has its data.
func PlaceOf(pv *corev1.PersistentVolume, node string, shared bool) Place {
	return Place{
		Node: node, Dir: facts.Directory(pv), Form: facts.FormOf(pv), Remote: pv.Spec.PersistentVolumeSource,
		Shared: shared,
	}
}

// String names the place in a message.
func (p Place) String() string {
	if p.Dir == "" {
		return "that storage"
	}
	return fmt.Sprintf("%q on %s", p.Dir, p.Node)
}

// Use is how much is at stake for a user.
type Use int

// The uses.
const (
	// Offered is a volume that waits for any claim.
	Offered Use = iota
	// Named is a volume that no claim has here: Released, an old copy, or one whose pods are on other nodes.
	Named
	// Planned is a workload whose pods would mount it.
	Planned
	// Claimed is a volume that a claim has, with no pod.
	Claimed
	// Active is a pod, a pod's volume, or a transfer.
	Active
)

// User is something that has its data at, above or below a place.
type User struct {
	Object problem.Object
	Use    Use
	// Dir is the path by which it knows its data, if it has one.
	Dir string
	// Claim and Pod are those of a volume, if it has any.
	Claim, Pod problem.Object
	// overlooks is set if its Dir holds too much for it to be a user of all that lies below.
	overlooks bool
}

// String names the user in a message.
func (u User) String() string {
	switch {
	case u.Pod.Name != "":
		return fmt.Sprintf("pod %s, through claim %s,", qualified(u.Pod), qualified(u.Claim))
	case u.Claim.Name != "":
		return fmt.Sprintf("claim %s, through volume %s,", qualified(u.Claim), u.Object.Name)
	case u.Object.Kind == "PersistentVolume":
		return "volume " + u.Object.Name
	case u.Object.Kind == "Pod" || u.Object.Kind == "Transfer":
		return strings.ToLower(u.Object.Kind) + " " + qualified(u.Object)
	}
	return u.Object.Kind + " " + qualified(u.Object)
}

func (u User) uses(place Place) *problem.Problem {
	if u.Claim.Name == "" {
		return problem.New(problem.DataInUse, u.Object, "%s uses %s", u, place)
	}
	inUse := problem.New(problem.DataInUse, u.Object,
		"volume %s uses %s, for claim %s", u.Object.Name, place, qualified(u.Claim))
	if u.Pod.Name != "" {
		inUse.Detail += " and pod " + qualified(u.Pod)
	}
	return inUse
}

func qualified(object problem.Object) string { return path.Join(object.Namespace, object.Name) }

// Users lists all that has its data at, above or below a place. The aliases are from the place's agent.
func Users(c *facts.Cluster, place Place, aliases []string) []User {
	if place.Dir == "" {
		return remoteUsers(c, place.Remote)
	}
	return slices.DeleteFunc(hostUsers(c, place), func(u User) bool {
		if paths.Within(place.Dir, u.Dir) {
			return false
		}
		if place.Form == api.FormDevice { // a pod that mounts /dev, or a directory of links, uses none by that
			return !slices.Contains(aliases, u.Dir)
		}
		return u.overlooks || !paths.Within(u.Dir, place.Dir) && !slices.Contains(aliases, u.Dir)
	})
}

// maxOthers is the most that a Survey takes.
const maxOthers = 4096

// Others lists the paths that are used on a node, for its agent to look for aliases in.
func Others(c *facts.Cluster, node string) []string {
	var dirs []string
	for _, u := range hostUsers(c, Place{Node: node}) {
		if !u.overlooks {
			dirs = append(dirs, u.Dir)
		}
	}
	slices.Sort(dirs)
	dirs = slices.Compact(dirs)
	return dirs[:min(len(dirs), maxOthers)]
}

// host is a node, or for a shared place all of them.
type host struct {
	*facts.Cluster
	place Place
	node  *corev1.Node
	agent *api.MoverAgent
	pods  []*corev1.Pod
}

// hostUsers lists all that uses any directory of the place's node.
func hostUsers(c *facts.Cluster, place Place) []User {
	h := host{c, place, facts.Find(c.Nodes, place.Node), facts.Find(c.Agents, place.Node), livePods(c)}
	if h.node == nil {
		h.node = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: place.Node}}
	}
	if h.agent == nil {
		h.agent = &api.MoverAgent{}
	}
	return slices.Concat(h.volumes(), h.hostPaths(), h.transfers())
}

func (h host) is(node string) bool { return h.place.Shared || node == h.place.Node }

// livePods may list a pod twice.
func livePods(c *facts.Cluster) (pods []*corev1.Pod) {
	for _, list := range [][]corev1.Pod{c.Neighbours, c.Pods} {
		for i := range list {
			if pod := &list[i]; pod.Spec.NodeName != "" && !facts.Finished(pod) {
				pods = append(pods, pod)
			}
		}
	}
	return pods
}

func podsByClaim(pods []*corev1.Pod) map[problem.Object][]*corev1.Pod {
	byClaim := map[problem.Object][]*corev1.Pod{}
	for _, pod := range pods {
		for _, name := range facts.ClaimsOf(pod) {
			claim := problem.Claim(pod.Namespace, name)
			byClaim[claim] = append(byClaim[claim], pod)
		}
	}
	return byClaim
}

// volumeUser describes a volume, but for its pods.
func volumeUser(pv *corev1.PersistentVolume) User {
	u := User{Object: problem.Volume(pv.Name), Use: Named, Dir: facts.Directory(pv)}
	u.overlooks = paths.OfTheSystem(u.Dir)
	ref := pv.Spec.ClaimRef
	switch {
	case ref == nil:
		u.Use = Offered
		return u
	case facts.Parked(pv) && pv.Labels[api.MoveLabel] == "": // fenced, and not yet an old copy
		ref = rebind.LockedClaim(pv)
	case ref.Namespace == api.Namespace || pv.Status.Phase == corev1.VolumeReleased:
		return u
	}
	u.Use = Claimed
	u.Claim = problem.Claim(ref.Namespace, ref.Name)
	return u
}

func (h host) volumes() (users []User) {
	byClaim := podsByClaim(h.pods)
	for i := range h.Volumes {
		pv := &h.Volumes[i]
		if !h.place.Shared && !facts.Reaches(h.node, pv) {
			continue
		}
		u := volumeUser(pv)
		pods := byClaim[u.Claim]
		if len(pods) > 0 && !facts.HasAffinity(pv) { // unless one is here, as below
			u.Use = Named
		}
		for _, pod := range pods {
			if !h.is(pod.Spec.NodeName) {
				continue
			}
			u.Use = Active
			u.Pod = problem.Pod(pod.Namespace, pod.Name)
			if mount := facts.Mount(pv); mount != "" && facts.Unreached(h.agent, facts.FormOf(pv), "") == nil {
				mounted := u
				mounted.Dir = facts.MountPath(h.agent, pod, mount)
				users = append(users, mounted)
			}
		}
		if u.Dir != "" {
			users = append(users, u)
		}
	}
	return users
}

func (h host) hostPaths() (users []User) {
	add := func(object problem.Object, use Use, pod *corev1.Pod) {
		if pod.Namespace == api.Namespace { // the agents mount every root
			return
		}
		for _, mount := range facts.HostMounts(pod) {
			users = append(users, User{Object: object, Use: use, Dir: mount.Dir, overlooks: h.overlooks(pod, mount)})
		}
	}
	for _, pod := range h.pods {
		if h.is(pod.Spec.NodeName) {
			add(problem.Pod(pod.Namespace, pod.Name), Active, pod)
		}
	}
	for _, workload := range h.Workloads() {
		if h.place.Shared || workload.MayRunOn(h.node) {
			add(workload.Object, Planned, workload.Pod)
		}
	}
	return users
}

// overlooks reports whether a mount is a far ancestor of what lies below it, as those of monitors are:
// a system directory, or one that holds a whole root or all of the kubelet's pods.
func (h host) overlooks(pod *corev1.Pod, mount facts.HostMount) bool {
	ofCSIDriver := h.agent.Status.KubeletPods != "" && paths.Within(mount.Dir, h.agent.Status.KubeletPods)
	if paths.OfTheSystem(mount.Dir) || OfProvisioner(pod) || ofCSIDriver {
		return true
	}
	owner := metav1.GetControllerOfNoCopy(pod)
	keepsData := h.place.Loose && mount.Writable && (owner == nil || owner.Kind != "DaemonSet")
	return slices.ContainsFunc(h.agent.Status.Roots, func(root api.Root) bool {
		return paths.Within(mount.Dir, root.Path) && (mount.Dir != root.Path || !keepsData)
	})
}

// OfProvisioner recognises the pods in which local-path makes or deletes one volume. They mount its parent.
func OfProvisioner(pod *corev1.Pod) bool {
	return len(pod.Spec.Containers) > 0 &&
		slices.ContainsFunc(pod.Spec.Containers[0].Env, func(env corev1.EnvVar) bool { return env.Name == "VOL_DIR" })
}

func (h host) transfers() (users []User) {
	for i := range h.Transfers {
		t := &h.Transfers[i]
		for _, end := range t.BusyEnds() {
			if end.Remote == nil && h.is(end.Node) {
				users = append(users, User{Object: problem.Transfer(t.Name), Use: Active, Dir: end.Path})
			}
		}
	}
	return users
}
