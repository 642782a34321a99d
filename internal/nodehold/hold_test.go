package nodehold

import (
	"maps"
	"testing"

	"volume-mover/internal/api"
)

const (
	autoscaler = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	karpenter  = "karpenter.sh/do-not-disrupt"
)

type annotations = map[string]string

func TestANodeGetsBackWhatItHad(t *testing.T) {
	for _, c := range []struct {
		name      string
		had       annotations
		meanwhile func(annotations)
		want      annotations
	}{
		{name: "nothing"},
		{name: "its own hold", had: annotations{karpenter: "true", "k": "v"},
			want: annotations{karpenter: "true", "k": "v"}},
		{name: "other values", had: annotations{autoscaler: "false", karpenter: ""},
			want: annotations{autoscaler: "false", karpenter: ""}},
		{name: "a value that was changed meanwhile", meanwhile: func(a annotations) { a[autoscaler] = "false" },
			want: annotations{autoscaler: "false"}},
		{name: "none that was removed meanwhile", had: annotations{karpenter: "true"},
			meanwhile: func(a annotations) { delete(a, karpenter) }},
		{name: "with a damaged record, the side of caution", meanwhile: func(a annotations) { a[Annotation] = "{" },
			want: annotations{autoscaler: "true", karpenter: "true"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			first := mustHold(t, c.had)
			if again := mustHold(t, first); !maps.Equal(first, again) {
				t.Errorf("to hold it again changes %v to %v", first, again)
			}
			if c.meanwhile != nil {
				c.meanwhile(first)
			}
			// The change may, or may not, be seen before the node is released.
			for _, last := range []annotations{first, mustHold(t, first)} {
				if got := released(last); !maps.Equal(got, c.want) {
					t.Errorf("%v becomes %v, and not %v", last, got, c.want)
				}
			}
			if got := released(c.had); !maps.Equal(got, c.had) {
				t.Errorf("a node that was never held gets %v", got)
			}
		})
	}
}

func mustHold(t *testing.T, had annotations) annotations {
	t.Helper()
	got, err := held(had)
	if err != nil || got[autoscaler] != "true" || got[karpenter] != "true" {
		t.Fatalf("a held node has %v: %v", got, err)
	}
	return got
}

func TestWhoNeedsANode(t *testing.T) {
	move := func(source, target string, phase api.Phase) api.VolumeMove {
		return api.VolumeMove{
			Spec:   api.VolumeMoveSpec{TargetNode: target},
			Status: api.VolumeMoveStatus{SourceNode: source, Phase: phase},
		}
	}
	discarding := move("n", "b", api.CuttingOver)
	discarding.Spec.DiscardNewWrites = true
	drain := func(phase api.Phase) *api.NodeDrain {
		return &api.NodeDrain{Status: api.NodeDrainStatus{Standing: api.Standing{Phase: phase}}}
	}
	type moves = []api.VolumeMove
	for name, c := range map[string]struct {
		moves moves
		drain *api.NodeDrain
		want  bool
	}{
		"nobody":                 {},
		"a new move's target":    {moves: moves{move("", "n", "")}, want: true},
		"a source":               {moves: moves{move("n", "b", api.Ready)}, want: true},
		"a source given up":      {moves: moves{discarding}},
		"a bystander":            {moves: moves{move("a", "b", api.Copying)}},
		"a move that has ended":  {moves: moves{move("n", "b", api.Failed)}},
		"one of two":             {moves: moves{move("n", "b", api.Failed), move("a", "n", api.Ready)}, want: true},
		"a drain":                {drain: drain(api.Draining), want: true},
		"a drain that has ended": {drain: drain(api.Succeeded)},
	} {
		if got := needed("n", c.moves, c.drain); got != c.want {
			t.Errorf("%s: needed is %t", name, got)
		}
	}
}
