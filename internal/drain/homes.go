package drain

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/problem"
)

// home is a user's claim, and where its data is. Its volume is nil if it has none.
type home struct {
	claim
	// node has the data, or if that is not local, can reach it. It is "" if that is not known.
	node string
	// local says that the data would go with a node.
	local bool
}

// homes has one for each claim, but for ours and those that go with their pods.
func (p *planner) homes() (homes []home) {
	volumes := map[string]*corev1.PersistentVolume{}
	for i := range p.Volumes {
		volumes[p.Volumes[i].Name] = &p.Volumes[i]
	}
	for i := range p.Claims {
		pvc := &p.Claims[i]
		if pvc.Namespace == api.Namespace || facts.Ephemeral(pvc) {
			continue
		}
		h := home{claim: claim{PersistentVolumeClaim: pvc}}
		if pv := volumes[pvc.Spec.VolumeName]; pv != nil && pvc.Status.Phase != corev1.ClaimPending {
			h.volume = pv
			h.node, h.local = p.locate(pv)
		}
		homes = append(homes, h)
	}
	return homes
}

func (p *planner) locate(pv *corev1.PersistentVolume) (node string, local bool) {
	var reaching []*corev1.Node
	hostnames := hostnamesOf(pv)
	for i := range p.Nodes {
		if node := &p.Nodes[i]; among(node, hostnames) && facts.Reaches(node, pv) {
			reaching = append(reaching, node)
		}
	}
	local = !facts.SameOnEveryNode(pv) || facts.HasAffinity(pv) && len(reaching) <= 1
	if len(reaching) == 1 {
		return reaching[0].Name, local
	}
	for _, pod := range p.podsUsing(pv) {
		if pod.Spec.NodeName != "" && !facts.Finished(pod) && facts.Find(p.Nodes, pod.Spec.NodeName) != nil {
			return pod.Spec.NodeName, local
		}
	}
	if ready := slices.IndexFunc(reaching, facts.NodeReady); ready >= 0 && !local {
		return reaching[ready].Name, false
	}
	return "", local
}

// lost says why a claim has no node to move from.
func (h home) lost() *problem.Problem {
	object := problem.Claim(h.Namespace, h.Name)
	if h.volume == nil {
		return problem.New(problem.ClaimNotBound, object, "claim %s has no volume", h.Name)
	}
	return problem.New(problem.SourceNodeUnknown, object,
		"it is not known which node has the data of claim %s", h.Name).
		WithRemedy("if one has, run `mover-ctl transfer start %s/%s --from-node NODE --to-node NODE`",
			h.Namespace, h.Name)
}

// left reports whether the claim's data has gone to another claim.
func (h home) left() bool {
	return h.volume != nil && h.volume.Annotations[api.LeftForAnnotation] != "" && h.Status.Phase == corev1.ClaimLost
}

// byNode sorts out the claims whose node is known.
func byNode(homes []home) map[string][]claim {
	claims := map[string][]claim{}
	for _, h := range homes {
		if h.node != "" {
			claims[h.node] = append(claims[h.node], h.claim)
		}
	}
	return claims
}

// measured gives claims of the planner's node the sizes that its agent has seen.
func (p *planner) measured(claims []claim) (sized []claim) {
	for _, c := range claims {
		sized = append(sized, p.measure(volume{PersistentVolume: c.volume, pvc: c.PersistentVolumeClaim}))
	}
	return sized
}

// workloadsOf names what uses some claims, or would make a pod that does, as KIND/NAME.
func (p *planner) workloadsOf(namespace string, claims []string) (workloads []string) {
	for _, name := range claims {
		workloads = append(workloads, p.users()[claimKey(namespace, name)]...)
	}
	return slices.Compact(slices.Sorted(slices.Values(workloads)))
}

func (p *planner) findUsers() map[types.NamespacedName][]string {
	users := map[types.NamespacedName][]string{}
	add := func(namespace, workload string, spec corev1.PodSpec) {
		for _, name := range facts.ClaimsOf(&corev1.Pod{Spec: spec}) {
			key := claimKey(namespace, name)
			users[key] = append(users[key], workload)
		}
	}
	for i := range p.Deployments {
		d := &p.Deployments[i]
		add(d.Namespace, "deployment/"+d.Name, d.Spec.Template.Spec)
	}
	for i := range p.CronJobs {
		job := &p.CronJobs[i]
		add(job.Namespace, "cronjob/"+job.Name, job.Spec.JobTemplate.Spec.Template.Spec)
	}
	stems := map[types.NamespacedName]string{}
	for i := range p.StatefulSets {
		set := &p.StatefulSets[i]
		add(set.Namespace, "statefulset/"+set.Name, set.Spec.Template.Spec)
		for j := range set.Spec.VolumeClaimTemplates {
			stem := set.Spec.VolumeClaimTemplates[j].Name + "-" + set.Name
			stems[claimKey(set.Namespace, stem)] = "statefulset/" + set.Name
		}
	}
	for key := range p.claimsByName {
		stem, _ := facts.SplitOrdinal(key.Name)
		if set := stems[claimKey(key.Namespace, stem)]; set != "" {
			users[key] = append(users[key], set)
		}
	}
	ownerOfSet := p.ownersOfSets()
	for i := range p.Pods {
		if pod := &p.Pods[i]; !facts.Finished(pod) {
			add(pod.Namespace, workloadOf(pod, ownerOfSet), pod.Spec)
		}
	}
	return users
}

// ownersOfSets has the controller of each ReplicaSet, or nil.
func (p *planner) ownersOfSets() map[types.UID]*metav1.OwnerReference {
	owners := map[types.UID]*metav1.OwnerReference{}
	for i := range p.ReplicaSets {
		set := &p.ReplicaSets[i]
		owners[set.UID] = metav1.GetControllerOfNoCopy(set)
	}
	return owners
}

func workloadOf(pod *corev1.Pod, ownerOfSet map[types.UID]*metav1.OwnerReference) string {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return "pod/" + pod.Name
	}
	if top := ownerOfSet[owner.UID]; top != nil {
		owner = top
	}
	return strings.ToLower(owner.Kind) + "/" + owner.Name
}
