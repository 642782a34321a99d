package guard

import (
	"context"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
)

// specAnnotation has the generation of the NodeGuard that a drain was last told of.
// In between, the drain can be steered like any other.
const specAnnotation = "mover.storage/guard-generation"

// tendDrain has a drain run while the guard holds. One that a person has started will do, for as long as it runs.
func (o *round) tendDrain(s *situation, now standing) []write {
	wanted := now.phase == api.GuardHolding
	switch {
	case s.drain == nil && wanted:
		return []write{o.add(s.newDrain())}
	case s.drain == nil || s.node == nil:
		return nil
	case s.drain.UnderWay() && s.drain.Automatic() && wanted:
		return o.steer(s)
	case s.drain.UnderWay():
		return nil
	case wanted && s.safe():
		return nil
	case wanted, s.drain.Automatic() && (s.drained() == nil || !s.cordoned()):
		return []write{o.remove(s.drain)}
	}
	return nil
}

func (s *situation) newDrain() *api.NodeDrain {
	drain := &api.NodeDrain{ObjectMeta: metav1.ObjectMeta{Name: s.name}}
	drain.Spec.StartedBy = api.ByEviction
	if s.machineDeleted() {
		drain.Spec.StartedBy = api.ByMachine
	}
	s.tell(drain)
	return drain
}

// tell brings a drain's spec up to date, and reports whether that has changed it.
func (s *situation) tell(drain *api.NodeDrain) (changed bool) {
	generation := strconv.FormatInt(s.guard.Generation, 10)
	if drain.Annotations[specAnnotation] != generation {
		cancel := drain.Spec.Cancel
		drain.Spec.Pacing = *s.guard.Spec.Pacing.DeepCopy()
		drain.Spec.Cancel = cancel
		metav1.SetMetaDataAnnotation(&drain.ObjectMeta, specAnnotation, generation)
		changed = true
	}
	ignored := facts.Ignored(s.node, s.guard)
	changed = changed || !slices.Equal(ignored, drain.Spec.IgnoreHostPaths) ||
		!slices.Equal(s.hostPaths, drain.Spec.HostPaths)
	drain.Spec.IgnoreHostPaths = ignored
	drain.Spec.HostPaths = s.hostPaths
	return changed
}

func (o *round) steer(s *situation) []write {
	drain := s.drain.DeepCopy()
	if !s.tell(drain) {
		return nil
	}
	return []write{func(ctx context.Context) error { return o.live.Update(ctx, drain) }}
}
