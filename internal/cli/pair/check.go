package pair

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/cli/cluster"
	"volume-mover/internal/facts"
	"volume-mover/internal/problem"
)

// nodesTried bounds the search for a target, since each try asks an agent.
const nodesTried = 8

// Check plans both halves. If no target was named, it takes the first that has room and a path.
// An error is a failure to find out.
func (d *Draft) Check(ctx context.Context) error {
	targets := d.targets()
	if len(targets) == 0 {
		none := problem.New(problem.NoTargetNode, problem.Object{}, "no node is ready to take the data")
		return d.blame(d.Receiver, none.WithRemedy("run `mover-ctl doctor`, or name one with --to-node"))
	}
	d.aimAt(targets[0])
	for _, half := range d.halves() { // the rights come first, since a plan tells of the data
		if err := half.TryCreate(ctx, half.Move); err != nil {
			return d.blame(half, err)
		}
	}
	paths := d.tryPaths(ctx, targets)
	defer paths.stop()
	leaving, err := d.Sender.PlanToStart(ctx, d.Sender.Move)
	if err != nil {
		return d.blame(d.Sender, err)
	}
	d.Receiver.Move.Status.Talk.Heard.Sizes = leaving.Sizes
	defer func() { d.Receiver.Move.Status = api.VolumeMoveStatus{} }()
	var first cluster.Plan
	for i, node := range targets {
		fits, err := d.try(ctx, node, leaving, paths)
		if err != nil || len(d.Plan.Refusals) == 0 && fits || len(leaving.Refusals) > 0 {
			return err
		}
		if i == 0 {
			first = d.Plan
		}
	}
	d.aimAt(targets[0])
	d.Plan = first
	return nil
}

// try makes the Plan for one target, and reports whether that has room.
func (d *Draft) try(ctx context.Context, node string, leaving cluster.Plan, paths *trials) (fits bool, err error) {
	d.aimAt(node)
	if d.overwrite {
		if err := d.Receiver.NameOverwritten(ctx, d.Receiver.Move); err != nil {
			return false, d.blame(d.Receiver, err)
		}
	}
	arriving, err := d.Receiver.PlanToStart(ctx, d.Receiver.Move)
	if err != nil {
		return false, d.blame(d.Receiver, err)
	}
	d.Plan = d.combine(leaving, arriving)
	if len(d.Plan.Refusals) > 0 {
		return false, nil
	}
	failure, err := paths.await(node)
	if failure != "" {
		d.Plan.Refuse(*d.noPath(failure))
	}
	return d.fits(arriving), err
}

// aimAt makes a node the target, and links the two agents.
func (d *Draft) aimAt(node string) {
	sender, receiver := d.Sender.Move, d.Receiver.Move
	receiver.Spec.TargetNode = node
	sender.Spec.Partner.Node = node
	sender.Spec.Partner.Move = cmp.Or(receiver.Name, "unnamed")
	receiver.Spec.Partner.Move = cmp.Or(sender.Name, "unnamed")
	d.link()
}

// fits also minds a place that is only a guess, of which a plan only warns.
func (d *Draft) fits(arriving cluster.Plan) bool {
	var needed int64
	for _, size := range d.Receiver.Move.Status.Talk.Heard.Sizes {
		if size.SectorBytes == 0 { // a device takes no room in a filesystem
			needed += size.Bytes
		}
	}
	return !slices.ContainsFunc(arriving.Volumes, func(v cluster.PlannedVolume) bool {
		return v.FreeBytes != nil && *v.FreeBytes < needed
	})
}

// targets lists the nodes to try, the best first.
func (d *Draft) targets() []string {
	spec := d.Receiver.Move.Spec
	if spec.TargetNode != "" {
		return []string{spec.TargetNode}
	}
	// A workload that is there already stays on its node.
	given := facts.Find(d.to.Volumes, spec.To.Volume)
	for _, paired := range spec.Partner.Claims {
		given = cmp.Or(given, volumeOf(d.to, paired.Here))
	}
	if given != nil && len(facts.NodesOf(d.to.Nodes, given)) == 1 {
		return facts.NodesOf(d.to.Nodes, given)
	}
	preferred := ""
	if !spec.Partner.OtherCluster {
		preferred = spec.Partner.Node
	}
	ranked := rank(d.to, preferred)
	return ranked[:min(len(ranked), nodesTried)]
}

// rank lists the nodes that any pod can run on: the preferred one, and then those with the most room.
func rank(cluster *facts.Cluster, preferred string) (nodes []string) {
	room := map[string]int64{}
	for i := range cluster.Nodes {
		node := &cluster.Nodes[i]
		site, unready := cluster.Site(node.Name)
		_, tainted := facts.Untolerated(node, &corev1.Pod{}, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute)
		if unready != nil || tainted {
			continue
		}
		nodes = append(nodes, node.Name)
		for _, root := range site.Agent.Status.Roots {
			room[node.Name] = max(room[node.Name], root.FreeBytes)
		}
	}
	slices.SortStableFunc(nodes, func(a, b string) int { return cmp.Compare(room[b], room[a]) })
	if i := slices.Index(nodes, preferred); i > 0 {
		nodes = slices.Insert(slices.Delete(nodes, i, i+1), 0, preferred)
	}
	return nodes
}

// combine is the sender's plan, with the receiver's destinations.
func (d *Draft) combine(leaving, arriving cluster.Plan) cluster.Plan {
	partner := d.Sender.Move.Spec.Partner
	plan := leaving
	plan.TargetNode = partner.Node
	plan.Pair = cluster.PairOf(d.Sender.Move)
	plan.Places = d.Sender.PlacesOf(d.Sender.Move)
	plan.Pair.Partner = ""
	plan.Pair.Pods = arriving.Pods
	for i := range plan.Volumes {
		v := &plan.Volumes[i]
		there := partner.Claim(v.Claim).There
		j := slices.IndexFunc(arriving.Volumes, func(other cluster.PlannedVolume) bool { return other.Claim == there })
		if j >= 0 {
			v.Arrival = &arriving.Volumes[j]
		}
	}
	plan.Warnings = append(plan.Warnings, slices.Concat(arriving.Warnings, d.warnings)...)
	plan.Refusals = problem.List{}
	plan.Refuse(problem.In(d.blame(d.Sender, leaving.Refusals.Err()))...)
	plan.Refuse(problem.In(d.blame(d.Receiver, arriving.Refusals.Err()))...)
	return plan
}

// Replaced names the claims whose data is to be put aside.
func (d *Draft) Replaced() (claims []string) {
	for _, paired := range d.Receiver.Move.Spec.Partner.Claims {
		if paired.Replaces != "" && volumeOf(d.to, paired.Here) != nil {
			claims = append(claims, d.Receiver.Move.Spec.Namespace+"/"+paired.Here)
		}
	}
	return claims
}
