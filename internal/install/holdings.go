package install

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/kube"
	"volume-mover/internal/problem"
	"volume-mover/internal/text"
)

// Held is what would be stranded by an uninstall.
type Held struct {
	facts.Cluster
	Drains []api.NodeDrain
	Sets   []api.MoveSet
	Guards []api.NodeGuard
}

// Holdings reads the cluster, in which some of the custom resources may be gone already.
func Holdings(ctx context.Context, core kubernetes.Interface, mover *kube.Client) (*Held, error) {
	every := metav1.ListOptions{}
	moves, movesErr := mover.Moves.List(ctx, every)
	drains, drainsErr := mover.Drains.List(ctx, every)
	sets, setsErr := mover.Sets.List(ctx, every)
	guards, guardsErr := mover.Guards.List(ctx, every)
	kept, keptErr := mover.Kept.List(ctx, every)
	transfers, transfersErr := mover.Transfers.List(ctx, every)
	volumes, volumesErr := core.CoreV1().PersistentVolumes().List(ctx, every)
	claims, claimsErr := core.CoreV1().PersistentVolumeClaims(metav1.NamespaceAll).List(ctx, every)
	for _, err := range []error{movesErr, drainsErr, setsErr, guardsErr, keptErr, transfersErr, volumesErr, claimsErr} {
		if client.IgnoreNotFound(err) != nil {
			return nil, err
		}
	}
	cluster := facts.Cluster{
		Moves: moves.Items, Transfers: transfers.Items, Volumes: volumes.Items, Claims: claims.Items, Kept: kept.Items,
	}
	return &Held{cluster, drains.Items, sets.Items, guards.Items}, nil
}

// Obstacles lists why an uninstall is not safe.
func (h *Held) Obstacles() (obstacles problem.List) {
	for _, claim := range h.Fenced() {
		obstacles.Add(problem.New(problem.ClaimFenced, problem.Claim(claim.Namespace, claim.Name),
			"claim %s/%s is fenced, and only the controller would give it its volume back",
			claim.Namespace, claim.Name).
			WithRemedy("let its move end, or cancel it"))
	}
	for _, drain := range h.Drains {
		if drain.UnderWay() {
			scope := text.NamespaceFlag(drain.Spec.Namespace)
			obstacles.Add(problem.New(problem.WorkUnderWay, problem.Drain(drain.Name),
				"%s is being drained", drain.Name).
				WithRemedy("wait, or run `mover-ctl drain %s%s --cancel`", drain.Name, scope))
		}
	}
	for _, set := range h.Sets {
		if set.UnderWay() {
			obstacles.Add(problem.New(problem.WorkUnderWay, problem.Set(set.Name), "MoveSet %s is under way", set.Name).
				WithRemedy("wait, or run `mover-ctl move --name %s --cancel`", set.Name))
		}
	}
	obstacles.Add(stillGuarded(h.Guards))
	for _, kept := range h.Kept {
		obstacles.Add(problem.New(problem.WorkUnderWay, problem.Kept(kept.Name),
			"%q of %s is a kept directory: %s", kept.Spec.Path, kept.Spec.Node, kept.Status.Message).
			WithRemedy("wait, or give it up with `kubectl delete keptdirectory %s`", kept.Name))
	}
	for i := range h.Moves {
		obstacles.Add(stillAtWork(&h.Moves[i]))
	}
	for _, t := range h.Transfers {
		if t.Spec.Mode != "" && !t.Finished() && !t.Spec.Paused {
			obstacles.Add(problem.New(problem.WorkUnderWay, problem.Transfer(t.Name),
				"the copy %s is under way", t.Name).
				WithRemedy("wait, or run `kubectl delete transfer %s`", t.Name))
		}
	}
	for _, claim := range facts.InNamespace(h.Claims, api.Namespace) {
		if facts.Find(h.Moves, claim.Labels[api.MoveLabel]) == nil && !api.IsLoan(&claim) {
			obstacles.Add(problem.New(problem.ForeignClaim, problem.Claim(api.Namespace, claim.Name),
				"claim %s would be deleted with the namespace %s, and perhaps its data too", claim.Name, api.Namespace).
				WithRemedy("delete it yourself first"))
		}
	}
	return obstacles
}

func stillAtWork(move *api.VolumeMove) *problem.Problem {
	switch {
	case !move.Status.Phase.Ended():
		return problem.New(problem.WorkUnderWay, problem.Move(move.Name), "move %s is under way", move.Name).
			WithRemedy("wait, or run `mover-ctl transfer cancel %s`", move.Name)
	case move.Status.Talk.Unheard:
		return problem.New(problem.WorkUnderWay, problem.Move(move.Name),
			"move %s%s has yet to hear how move %s has ended",
			move.Spec.Partner.Move, move.Spec.Partner.Where(), move.Name).
			WithRemedy("tell it with `mover-ctl transfer status %s`, or run `mover-ctl transfer cancel %[1]s "+
				"--other-cluster-gone`", move.Name)
	case !move.AtRest():
		return problem.New(problem.WorkUnderWay, problem.Move(move.Name),
			"move %s is still deleting a copy", move.Name).
			WithRemedy("see `mover-ctl transfer status %s`", move.Name)
	}
	return nil
}

// HasPlaceholders reports whether any placeholder volume has yet to be deleted.
func (h *Held) HasPlaceholders() bool {
	return slices.ContainsFunc(h.Volumes, func(pv corev1.PersistentVolume) bool { return api.IsPlaceholder(&pv) })
}

// OldVolumes names those that keep old copies.
func (h *Held) OldVolumes() []string {
	names := []string{}
	for _, pv := range h.Volumes {
		if facts.Parked(&pv) {
			names = append(names, pv.Name)
		}
	}
	return names
}
