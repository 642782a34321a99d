package doctor

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/problem"
)

// checkGuard is for a node that asks for its data to leave when it is drained.
func (f Facts) checkGuard(name string) []Finding {
	const check = "guard"
	node := facts.Find(f.Nodes, name)
	if node == nil || !metav1.HasLabel(node.ObjectMeta, api.OnDrainLabel) {
		return nil
	}
	amiss := func(reason problem.Reason, detail, remedy string) []Finding {
		found := &problem.Problem{Reason: reason, Object: problem.Node(name), Detail: detail, Remedy: remedy}
		return []Finding{findingOf(Problem, check, name, found)}
	}
	guard := facts.Find(f.Guards, name)
	switch {
	case !facts.OptedIn(node):
		return amiss(problem.NodeMarkInvalid, "its label "+api.OnDrainLabel+" has a value that means nothing",
			"set it to "+api.OnDrainMove+", or take it off")
	case guard == nil:
		return amiss(problem.NotGuarded, "it has the label "+api.OnDrainLabel+", but no drain would wait for its data",
			"run `mover-ctl install --on-drain`, or `--cluster-api`")
	}
	look := "see `kubectl describe nodeguard " + name + "`"
	ready := meta.FindStatusCondition(guard.Status.Conditions, api.ConditionReady)
	switch {
	case ready != nil && ready.Status == metav1.ConditionFalse:
		return amiss(problem.Reason(ready.Reason), ready.Message, look)
	case meta.IsStatusConditionTrue(guard.Status.Conditions, api.ConditionBlocked):
		held := &problem.Problem{
			Reason: guard.Status.Reason, Object: problem.Guard(name), Detail: guard.Status.Message, Remedy: look,
		}
		return []Finding{findingOf(Warning, check, name, held)}
	}
	return []Finding{passed(check, name, guard.Status.Message)}
}
