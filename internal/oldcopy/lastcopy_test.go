package oldcopy

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
)

// renamed has a later move take the claim from b to the name "next".
func renamed(state api.OldCopyState) change {
	return func(s *scene) {
		later := api.VolumeMove{}
		later.Spec.Partner = &api.Partner{
			Side: api.Destination, Namespace: "shop", Claims: []api.PairedClaim{{Here: "data", There: "next"}},
		}
		later.Status.Phase = api.Succeeded
		later.Status.SourceNode = "b"
		later.Status.Talk.Heard.Bound = []api.BoundClaim{{Claim: "next", UID: "next"}}
		sent := *s.Journal
		sent.Rebind = api.RebindLeave
		sent.OldCopy = state
		later.Status.Volumes = []api.MovedVolume{sent}
		s.cluster.Moves = append(s.cluster.Moves, later)
		next := s.cluster.Claims[0].DeepCopy()
		next.Name = "next"
		next.UID = "next"
		s.cluster.Claims[0].Status.Phase = corev1.ClaimLost
		s.cluster.Claims = append(s.cluster.Claims, *next)
	}
}

func TestAChainOfMovesIsFollowedToACopyThatIsThere(t *testing.T) {
	endDeleted := func(s *scene) { s.cluster.Claims = s.cluster.Claims[:1] }
	nodeDown := func(s *scene) { s.cluster.Nodes[0].Status.Conditions = nil }
	for name, c := range map[string]struct {
		changes []change
		last    bool
	}{
		"the later move keeps its copy":    {[]change{renamed(api.OldCopyWhole), endDeleted}, false},
		"on a node that is down":           {[]change{renamed(api.OldCopyWhole), endDeleted, nodeDown}, true},
		"it is cleaned up":                 {[]change{renamed(api.OldCopyGone)}, false},
		"and its new claim has since gone": {[]change{renamed(api.OldCopyGone), endDeleted}, true},
	} {
		s := newScene(t, c.changes...)
		if last := s.MayBeLast(&s.cluster); (last != nil) != c.last {
			t.Errorf("%s: got %v", name, last)
		}
	}
}

func TestThatAClusterIsGoneIsNoLeaveToEraseTheLastCopy(t *testing.T) {
	s := newScene(t)
	s.Keeper.Spec.Partner = &api.Partner{Side: api.Destination, OtherCluster: true}
	s.Keeper.Spec.Link = &api.Link{Gone: true}
	if s.MayBeLast(&s.cluster) == nil {
		t.Error("a drain would let the copy go")
	}
}
