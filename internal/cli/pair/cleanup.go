package pair

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/gate"
	"volume-mover/internal/move/scope"
	"volume-mover/internal/oldcopy"
	"volume-mover/internal/problem"
)

// heirOf is the claim that has the data of one of a sender's, in the facts of the receiver's cluster, or nil.
func heirOf(cluster *facts.Cluster, sender *api.VolumeMove, claim string) *corev1.PersistentVolumeClaim {
	partner := sender.Spec.Partner
	there := partner.Claim(claim).There
	uid := sender.Status.Talk.Heard.BoundUID(there)
	return oldcopy.Descendant(cluster, problem.Claim(partner.Namespace, there), uid)
}

// SeeCopy makes sure that the other cluster has the data of which a cleanup of this half would delete a copy.
func (h Half) SeeCopy(ctx context.Context) error {
	partner := h.Move.Spec.Partner
	volumes := (&scope.Move{VolumeMove: h.Move}).Volumes()
	volumes = slices.DeleteFunc(volumes, func(v scope.Volume) bool { return !v.PartnerHasData() })
	if len(volumes) == 0 {
		return nil
	}
	other, unknown := h.Partner(ctx)
	if other.Client == nil {
		return unknown
	}
	cluster, err := other.FactsOf(ctx, partner.Namespace)
	if err != nil {
		return h.unreachable(err)
	}
	for _, v := range volumes {
		claim, place, pin := survivorIn(cluster, v)
		if claim == nil && unknown != nil {
			return unknown
		}
		doubt := oldcopy.Doubt(cluster, claim)
		if doubt == "" && place.Dir != "" {
			if doubt, err = other.lookAt(ctx, place, pin); err != nil {
				return abroad(partner, err)
			}
		}
		if doubt != "" {
			return problem.New(problem.LastCopy, v.Object(), "claim %s/%s%s %s, so this may be the last copy",
				partner.Namespace, partner.Claim(v.Claim).There, partner.Where(), doubt).
				WithRemedy("keep it, or if its data is not needed, add --other-cluster-gone")
		}
	}
	return nil
}

// survivorIn finds the data of a claim in the facts of the partner's cluster. Only the partner knows the pin.
func survivorIn(cluster *facts.Cluster, v scope.Volume) (*corev1.PersistentVolumeClaim, gate.Place, string) {
	if there, found := v.Counterpart(cluster); found {
		place, pin := v.Survivor(cluster)
		return oldcopy.Heir(cluster, there.Move.VolumeMove, there.MovedVolume), place, pin
	}
	claim := heirOf(cluster, v.Move.VolumeMove, v.Claim)
	if claim == nil {
		return nil, gate.Place{}, ""
	}
	pv := facts.Find(cluster.Volumes, claim.Spec.VolumeName)
	if pv == nil {
		return claim, gate.Place{}, ""
	}
	return claim, gate.PlaceOf(pv, oldcopy.ReadyNodeOf(cluster, pv), false), ""
}

func (h Half) lookAt(ctx context.Context, place gate.Place, pin string) (doubt string, err error) {
	seen, err := h.Look(ctx, place)
	if err != nil {
		return "", err
	}
	if missing := gate.Missing(seen, pin); missing != "" {
		return "has its data in " + place.String() + ", which " + missing, nil
	}
	return "", nil
}
