package move

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"volume-mover/internal/api"
	"volume-mover/internal/move/scope"
	"volume-mover/internal/problem"
	"volume-mover/test/harness"
)

func reasonOf(p *problem.Problem) problem.Reason {
	if p == nil {
		return ""
	}
	return p.Reason
}

// offlineMove has no clients, and so serves only for decisions.
func offlineMove(t *testing.T, manifest string) *move {
	t.Helper()
	m := &move{Move: &scope.Move{VolumeMove: harness.Parse[*api.VolumeMove](t, manifest)}}
	m.party = partyOf(m)
	m.way = wayOf(m)
	return m
}

func TestEveryStepLeadsToOneThatExists(t *testing.T) {
	steps := slices.Concat(undoable, committed, undoing)
	for _, s := range steps {
		if _, known := stepNamed(steps, s.then); !known {
			t.Errorf("%s leads to %s", s.name, s.then)
		}
	}
	for _, s := range slices.Concat(committed, undoing) {
		if _, back := stepNamed(undoable, s.then); back {
			t.Errorf("%s leads back to %s", s.name, s.then)
		}
	}
}

func TestWhatAStepReturnsDecidesWhatComesNext(t *testing.T) {
	trouble := func(reason problem.Reason) *problem.Problem { return problem.New(reason, problem.Node("n"), "words") }
	conflict := apierrors.NewConflict(schema.GroupResource{}, "x", errors.New("changed"))
	for name, c := range map[string]struct {
		outcome      error
		step         api.Step
		reason       problem.Reason
		again, retry bool
		abort        api.Phase
		keeps        bool
	}{
		"done":            {outcome: skipTo(api.StepRebind), step: api.StepRebind, again: true},
		"a wait":          {outcome: trouble(problem.Stalled).Wait(), step: api.StepFinalPass, reason: problem.Stalled},
		"a journal entry": {outcome: scope.ErrJournalFirst, step: api.StepFinalPass, again: true},
		"a lost race":     {outcome: conflict, step: api.StepFinalPass, retry: true},
		"an outage": {outcome: errors.New("down"), step: api.StepFinalPass, reason: problem.Retrying,
			retry: true},
		"a late cutover": {outcome: abandoned{trouble(problem.CutoverTimedOut)}, step: api.StepUnfence, again: true},
		"a failure": {
			outcome: trouble(problem.CopyFailed), step: api.StepRollBack, reason: problem.CopyFailed, again: true,
			abort: api.Failed,
		},
		"a cancel": {
			outcome: trouble(problem.Cancelled), step: api.StepRollBack, reason: problem.Cancelled, again: true,
			abort: api.Cancelled,
		},
		"a lost source": {
			outcome: trouble(problem.DirectoryReplaced), step: api.StepRollBack, reason: problem.DirectoryReplaced,
			again: true, abort: api.Failed, keeps: true,
		},
	} {
		m := offlineMove(t, "status: {step: FinalPass, phase: CuttingOver, volumes: [{claim: data}]}")
		again, err := m.settle(c.outcome)
		s := m.Status
		abort := cmp.Or(s.Abort, &api.Abort{})
		if s.Step != c.step || s.Reason != c.reason || again != c.again || (err != nil) != c.retry ||
			abort.Phase != c.abort || abort.KeepCopy != c.keeps || (s.Since == nil) != (c.reason == "") {
			t.Errorf("%s: again is %t, the error %v, and the status %+v", name, again, err, s)
		}
	}
}

func TestACutoverThatIsGivenUpVoidsItsSeal(t *testing.T) {
	m := offlineMove(t, "status: {step: FinalPass, passes: {round: 4}, fence: {number: 4}}")
	m.abandon(problem.New(problem.SourceChanged, problem.Object{}, "writes"))
	if s := m.Status; s.Passes.Round <= s.Fence.Number || s.AbandonedReason != problem.SourceChanged {
		t.Errorf("the status is %+v", s)
	}
}

func TestAWaitKeepsItsAgeWhileItsReasonAndObjectStay(t *testing.T) {
	const waiting = `status: {since: "2026-01-01T00:00:00Z",
  problems: [{reason: PodStopping, object: {kind: Pod, name: a}}]}`
	for name, c := range map[string]struct {
		next  *problem.Problem
		keeps bool
	}{
		"other words":    {problem.New(problem.PodStopping, problem.Pod("", "a"), "other"), true},
		"another pod":    {problem.New(problem.PodStopping, problem.Pod("", "b"), ""), false},
		"another reason": {problem.New(problem.EvictionBlocked, problem.Pod("", "a"), ""), false},
	} {
		m := offlineMove(t, waiting)
		before := *m.Status.Since
		m.explain(problem.List{*c.next})
		if m.Status.Since.Equal(&before) != c.keeps {
			t.Errorf("%s: since is %v", name, m.Status.Since)
		}
	}
}

func TestOnlyAMoveThatIsNotCommittedGivesWayToACancel(t *testing.T) {
	for _, s := range undoable {
		m := offlineMove(t, "{spec: {cancel: true}, status: {step: "+string(s.name)+"}}")
		if err := m.runStep(context.Background()); problem.In(err).Reason() != problem.Cancelled {
			t.Errorf("%s gives %v", s.name, err)
		}
	}
}

func TestEventsCarryTheReason(t *testing.T) {
	const failure = "reason: ClaimGone, problems: [{reason: ClaimGone}], abort: {}"
	const refusal = "step: Copy, reason: BarePod, problems: [{reason: BarePod, remedy: do}]"
	for _, c := range []struct {
		before, after string
		want          []string
	}{
		{"step: Lock", "step: Provision", []string{"MoveStarted"}},
		{"step: Copy", "step: RollBack, " + failure, []string{"ClaimGone"}},
		{"step: RollBack, " + failure, "step: DeleteNewCopy, phase: Failed, " + failure, []string{"MoveFailed"}},
		{"step: Copy", refusal, []string{"BarePod"}},
		{refusal, refusal, nil},
		{"step: Evict", "step: Evict, reason: PodStopping, problems: [{reason: PodStopping}]", nil},
		{"step: Copy", "step: Copy, reason: Paused, problems: [{reason: Paused, remedy: resume}]", nil},
	} {
		var got []string
		before := harness.Parse[*api.VolumeMoveStatus](t, "{"+c.before+"}")
		for _, e := range eventsBetween(before, harness.Parse[*api.VolumeMove](t, "status: {"+c.after+"}")) {
			got = append(got, e.Reason)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("from {%s} to {%s}, the events are %v", c.before, c.after, got)
		}
	}
}
