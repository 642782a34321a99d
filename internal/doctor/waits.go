package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/problem"
	"volume-mover/internal/text"
)

// A wait is listed once it is oldWait, or oldOutage if it keeps a workload down.
const (
	oldWait   = time.Minute
	oldOutage = 30 * time.Second
)

// checkWaits lists the work that has long waited for something other than its user.
func (f Facts) checkWaits() []Finding {
	return slices.Concat(f.waitingMoves(), f.waitingDrains(), f.waitingSets(), f.waitingCopies())
}

func (f Facts) isStuck(s *api.Standing) bool {
	return !s.Phase.Ended() && s.Reason != "" && !s.Reason.Chosen() && f.isOld(s.Since, oldWait)
}

func (f Facts) waitingSets() (findings []Finding) {
	for i := range f.Sets {
		set := &f.Sets[i]
		inScope := set.Spec.Select.AllNamespaces || f.covers(set.Spec.Select.Namespace)
		if s := &set.Status.Standing; inScope && f.isStuck(s) {
			wait := problem.New(s.Reason, problem.Set(set.Name), "it has waited for %s: %s", f.age(s.Since), s.Message).
				WithRemedy("see `mover-ctl move --name %s`", set.Name)
			findings = append(findings, findingOf(Warning, "wait", set.Name, wait))
		}
	}
	return findings
}

func (f Facts) waitingDrains() (findings []Finding) {
	for i := range f.Drains {
		d := &f.Drains[i]
		inScope := f.Namespace == "" || d.Spec.Namespace == "" || d.Spec.Namespace == f.Namespace
		if s := &d.Status.Standing; inScope && f.isStuck(s) {
			wait := problem.New(s.Reason, problem.Drain(d.Name), "its drain has waited for %s: %s",
				f.age(s.Since), s.Message).WithRemedy("see `kubectl get nodedrain %s -o yaml`", d.Name)
			findings = append(findings, findingOf(Warning, "wait", d.Name, wait))
		}
	}
	return findings
}

// waitingCopies leaves out the transfers of moves, which tell of them.
func (f Facts) waitingCopies() (findings []Finding) {
	for i := range f.Transfers {
		t := &f.Transfers[i]
		if t.Spec.Mode == "" || t.Spec.Paused || t.Labels[api.MoveLabel] != "" || f.Namespace != "" {
			continue
		}
		for _, s := range []api.SideStatus{t.Status.Destination, t.Status.Source} {
			if f.isOld(s.Since, oldWait) {
				wait := problem.New(problem.Reason(s.Reason), problem.Transfer(t.Name),
					"it has waited for %s: %s", f.age(s.Since), s.Message).WithRemedy("mend that, or cancel the copy")
				findings = append(findings, findingOf(Warning, "wait", t.Name, wait))
				break
			}
		}
	}
	return findings
}

func (f Facts) isOld(since *metav1.Time, age time.Duration) bool {
	return since != nil && f.Now.Sub(since.Time) >= age
}

func (f Facts) age(since *metav1.Time) string {
	return text.Duration(f.Now.Sub(since.Time).Round(time.Second))
}

func (f Facts) waitingMoves() (findings []Finding) {
	for i := range f.Moves {
		move := &f.Moves[i]
		since := move.AwaitedSince()
		if since == nil || !f.covers(move.Spec.Namespace) {
			continue
		}
		wait := move.Awaited()[0]
		level, old, doing := Warning, oldWait, "has waited"
		if move.KeepsWorkloadDown() {
			level, old, doing = Problem, oldOutage, "keeps its workload down, and has waited"
		}
		if !f.isOld(since, old) || wait.Reason.Chosen() {
			continue
		}
		wait.Detail = fmt.Sprintf("it %s for %s: %s", doing, f.age(since), wait.Detail)
		wait.Remedy = cmp.Or(wait.Remedy, "see `mover-ctl transfer status "+move.Name+"`")
		findings = append(findings, findingOf(level, "wait", move.Name, &wait))
	}
	return findings
}
