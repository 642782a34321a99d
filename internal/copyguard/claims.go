package copyguard

import (
	"context"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/objects"
	"volume-mover/internal/paths"
	"volume-mover/internal/problem"
)

// checkClaim refuses an end that names a claim, and lies outside it. The API server has checked only the
// user's right to that claim, so this is what keeps the user from every other directory.
func checkClaim(ctx context.Context, reader objects.Client, end api.Endpoint) error {
	if end.Claim == nil {
		return nil
	}
	cluster, err := facts.Storage(ctx, reader, end.Node)
	if err != nil {
		return err
	}
	claim, err := reader.Claim(ctx, end.Claim.Namespace, end.Claim.Name)
	if err != nil {
		return err
	}
	if claim != nil && within(cluster, claim, end) {
		return nil
	}
	return problem.List{*problem.New(problem.OutsideClaim, problem.Claim(end.Claim.Namespace, end.Claim.Name),
		"claim %s/%s does not have its data in %q on %s", end.Claim.Namespace, end.Claim.Name, end.Path, end.Node).
		WithRemedy("if the claim has moved, run the command again")}.Err()
}

func within(c *facts.Cluster, claim *corev1.PersistentVolumeClaim, end api.Endpoint) bool {
	pv := facts.Find(c.Volumes, claim.Spec.VolumeName)
	if pv == nil || pv.Spec.ClaimRef == nil || pv.Spec.ClaimRef.UID != claim.UID || path.Clean(end.Path) != end.Path {
		return false
	}
	holds := paths.Within
	if facts.Block(pv) || end.Block {
		holds = func(device, named string) bool { return device == named && facts.Block(pv) && end.Block }
	}
	if dir := facts.Directory(pv); dir != "" {
		return holds(dir, end.Path) && slices.Contains(facts.NodesOf(c.Nodes, pv), end.Node)
	}
	agent := facts.Find(c.Agents, end.Node)
	if agent == nil || facts.Mount(pv) == "" {
		return false
	}
	return slices.ContainsFunc(c.Neighbours, func(pod corev1.Pod) bool {
		mounts := pod.Namespace == claim.Namespace && slices.Contains(facts.ClaimsOf(&pod), claim.Name)
		return mounts && holds(facts.MountPath(agent, &pod, facts.Mount(pv)), end.Path)
	})
}

// checkUnused refuses to write to a claim that a pod has, on any node. The gate sees only those of one.
func checkUnused(ctx context.Context, reader objects.Client, t *api.Transfer) error {
	claim := t.Spec.Destination.Claim
	if claim == nil {
		return nil
	}
	var pods corev1.PodList
	if err := reader.List(ctx, &pods, client.InNamespace(claim.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	for _, pod := range facts.Users(pods.Items, []string{claim.Name}) {
		if pod.Labels[api.HoldsForLabel] == "" {
			return facts.InUse(&pod, claim.Name)
		}
	}
	return nil
}
