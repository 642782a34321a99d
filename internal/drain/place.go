package drain

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/preflight"
	"volume-mover/internal/problem"
	"volume-mover/internal/text"
)

// explained is the number of nodes whose objections a blocked group lists.
const explained = 3

// placer chooses targets, and counts what it has given each.
type placer struct {
	*planner
	targets []*target
	byName  map[string]*target
	// hostnames has hostnamesOf for each of the volumes.
	hostnames [][]string
	// marks, if set, has markOf for each of the volumes, and makes the placer pass over other claims' volumes.
	marks []string
	// setAside are the free volumes that groups have been given.
	setAside []string
}

// refusal is what one node has against a group.
type refusal struct {
	node     string
	problems problem.List
}

// isCandidate reports whether a drain may move to a node.
func isCandidate(node *corev1.Node, drain *api.NodeDrain) bool {
	if len(drain.Spec.TargetNodes) > 0 {
		return node.Name != drain.Name && slices.Contains(drain.Spec.TargetNodes, node.Name)
	}
	return node.Name != drain.Name && !node.Spec.Unschedulable
}

func (p *planner) newPlacer(begun []api.DrainGroup) *placer {
	placer := &placer{planner: p, byName: map[string]*target{}}
	for i := range p.Nodes {
		if node := &p.Nodes[i]; p.stays && node == p.node || !p.stays && isCandidate(node, p.drain) {
			site, _ := p.Site(node.Name) // preflight says what is wrong with it
			t := &target{Node: node, agent: site.Agent, requested: amounts{}, provisioned: map[string]int64{}}
			placer.targets = append(placer.targets, t)
			placer.byName[node.Name] = t
		}
	}
	for i := range p.Pods {
		pod := &p.Pods[i]
		if t := placer.byName[pod.Spec.NodeName]; t != nil && !facts.Finished(pod) {
			t.requested.add(pod)
		}
	}
	for i := range p.Volumes {
		placer.hostnames = append(placer.hostnames, hostnamesOf(&p.Volumes[i]))
	}
	for _, g := range begun {
		if g.State == api.GroupMoving || g.State == api.GroupWaiting {
			placer.give(g)
		}
	}
	return placer
}

// give has later checks see the group's data and pods on its target.
func (p *placer) give(g api.DrainGroup) {
	t := p.byName[g.TargetNode]
	if t == nil { // it is no candidate, so what it has does not matter
		t = &target{requested: amounts{}, provisioned: map[string]int64{}}
	}
	p.setAside = append(p.setAside, g.FreeVolumes...)
	if len(g.FreeVolumes) == 0 {
		t.bytes += g.Bytes
	}
	for _, name := range g.Claims {
		if pvc := p.claimsByName[claimKey(g.Namespace, name)]; pvc != nil {
			class := cmp.Or(p.to.StorageClass, volumehelpers.GetPersistentVolumeClaimClass(pvc))
			t.provisioned[class] += pvc.Spec.Resources.Requests.Storage().Value()
		}
		for _, pod := range p.podsOf[claimKey(g.Namespace, name)] {
			if pod.Spec.NodeName != g.TargetNode && !facts.Finished(pod) {
				pod.Spec.NodeName = g.TargetNode
				t.requested.add(pod)
			}
		}
	}
}

// place chooses a target for a group, and counts it against that.
func (p *placer) place(g group) api.DrainGroup {
	planned := p.choose(g)
	if waiting(planned) {
		p.give(planned)
	}
	return planned
}

func (p *planner) describe(g group) api.DrainGroup {
	planned := api.DrainGroup{Namespace: g.claims[0].Namespace, Requested: !g.measured()}
	for _, c := range g.claims {
		planned.Claims = append(planned.Claims, c.Name)
		planned.Bytes += c.bytes
	}
	planned.Workloads = p.workloadsOf(planned.Namespace, planned.Claims)
	planned.InOrder = slices.ContainsFunc(g.pods, followsOthers)
	return planned
}

// choose finds the best target that preflight accepts. Preflight is slow on a large cluster, so a node that is sure
// to be refused is checked only to explain why the group stays. One that is as it should be counts as moved.
func (p *placer) choose(g group) api.DrainGroup {
	planned := p.describe(g)
	var refusals []refusal
	for _, o := range p.offers(g, planned) {
		if len(refusals) >= explained && (o.hopeless || unanimous(refusals)) {
			break
		}
		planned.TargetNode = o.Name
		plan, problems := p.check(g, planned, o.target)
		switch {
		case len(problems) == 0 && len(plan.Volumes) == 0:
			return with(planned, api.GroupMoved, "", "")
		case len(problems) == 0:
			planned.FreeVolumes = freeVolumesOf(plan)
			return with(planned, api.GroupWaiting, "", "")
		}
		refusals = append(refusals, refusal{o.Name, problems})
	}
	planned.State = api.GroupBlocked
	planned.TargetNode = ""
	planned.Reason, planned.Message = objections(refusals, len(p.targets))
	return planned
}

// unanimous reports whether the nodes have refused for the very same problem. One that
// is about a target names it, so this one is about the group, and no other node would do.
func unanimous(refusals []refusal) bool {
	return slices.ContainsFunc(refusals[0].problems, func(first problem.Problem) bool {
		lacksIt := func(r refusal) bool { return !slices.Contains(r.problems, first) }
		return !slices.ContainsFunc(refusals, lacksIt)
	})
}

func freeVolumesOf(plan preflight.Plan) (free []string) {
	for _, v := range plan.Volumes {
		if v.Origin == api.OriginReadyMade {
			free = append(free, v.NewVolume)
		}
	}
	return free
}

// check returns the plan of a group's move to one target, or all that stands in its way.
func (p *placer) check(g group, planned api.DrainGroup, t *target) (preflight.Plan, problem.List) {
	move := &api.VolumeMove{Spec: p.moveOf(planned)}
	plan, err := preflight.Check(preflight.For(p.between(planned.Namespace, g, t), move.Spec), move)
	if err != nil {
		return plan, p.adviseForDrain(problem.In(err), planned)
	}
	for _, v := range plan.Volumes {
		needs := v.Needs().Value()
		if room, published := p.roomInClass(t, v.StorageClass); published && v.Provisions() && room < needs {
			full := problem.New(problem.NotEnoughCapacity, problem.Class(v.StorageClass),
				"claim %s needs %s of StorageClass %s, and other groups leave room for %s",
				v.Claim, text.Bytes(needs), v.StorageClass, text.Bytes(room))
			return plan, problem.List{*full.WithRemedy("make room, or add a node")}
		}
		room, known := p.roomFor(t, v.To)
		if known && g.measured() && room < planned.Bytes && !v.Borrows() {
			full := problem.New(problem.NotEnoughSpace, problem.Node(t.Name),
				"the data needs %s, and there is room for %s", text.Bytes(planned.Bytes), text.Bytes(room))
			return plan, problem.List{*full.WithRemedy("make room, or lower --keep-free")}
		}
	}
	return plan, nil
}

// forOneClaim are the flags that a drain lacks.
var forOneClaim = regexp.MustCompile(`--(to-path|to-volume|storage-class|size|access-mode)\b`)

// adviseForDrain replaces the remedies that only the command for a single move could follow.
func (p *placer) adviseForDrain(problems problem.List, planned api.DrainGroup) (advised problem.List) {
	for _, found := range problems {
		if found.Reason == problem.SourceNodeUnknown {
			// Other nodes may have a directory of that name too, and only a person knows which is right.
			found.Remedy = fmt.Sprintf(
				"if this node has it, run `mover-ctl transfer start %s -n %s --from-node %s --to-node NODE`",
				strings.Join(planned.Claims, " "), planned.Namespace, p.node.Name)
		} else if forOneClaim.MatchString(found.Remedy) {
			found.Remedy += fmt.Sprintf(", as part of `mover-ctl transfer start %s -n %s --to-node %s`",
				strings.Join(planned.Claims, " "), planned.Namespace, planned.TargetNode)
		}
		advised.Add(&found)
	}
	return advised
}

// allRepel reports whether anti-affinity is what each node has against a group. Then nothing else is worth mending.
func allRepel(refusals []refusal) bool {
	return !slices.ContainsFunc(refusals, func(r refusal) bool { return repulsion(r) == nil })
}

func repulsion(r refusal) *problem.Problem {
	i := slices.IndexFunc(r.problems, func(p problem.Problem) bool { return p.Reason == problem.PodAntiAffinity })
	if i < 0 {
		return nil
	}
	return &r.problems[i]
}

// objections says why none of so many targets takes a group.
func objections(refusals []refusal, targets int) (problem.Reason, string) {
	if len(refusals) == 0 {
		return problem.NoTargetNode, "there is no node to move to; add or uncordon one"
	}
	first := refusals[0].problems
	if len(refusals) >= min(targets, explained) && allRepel(refusals) {
		return problem.PodAntiAffinity, repulsion(refusals[0]).Detail +
			", and no other node will do; add a node, and try again"
	}
	differs := func(r refusal) bool { return r.problems.Error() != first.Error() }
	if !slices.ContainsFunc(refusals, differs) {
		return first.Reason(), first.Error()
	}
	var each []string
	for _, r := range refusals[:min(len(refusals), explained)] {
		each = append(each, "for "+r.node+", "+r.problems.Error())
	}
	if more := targets - explained; more > 0 {
		each = append(each, "and it is refused by "+text.Count(int64(more), "other node"))
	}
	return first.Reason(), strings.Join(each, "; ")
}
