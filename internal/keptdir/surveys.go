package keptdir

import (
	"context"
	"crypto/sha256"
	"fmt"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/gate"
	"volume-mover/internal/objects"
	"volume-mover/internal/problem"
)

// look has an agent say what is at a place, or returns a [problem.Wait].
func (k *keeping) look(ctx context.Context, place api.KeptPlace, measure bool) (*api.DirectoryAnswer, error) {
	if _, unready := k.sites.Site(place.Node); unready != nil {
		return nil, unready.Wait()
	}
	const name = "dir"
	question := api.DirectoryQuestion{Name: name, Path: place.Path, Measure: measure}
	spec := api.SurveySpec{Node: place.Node, Directories: []api.DirectoryQuestion{question}}
	staleness := objects.Old
	if measure { // that may take longer than an answer is fresh for
		staleness = objects.Never
	}
	answers, err := k.ask(ctx, staleness, spec)
	if err != nil {
		return nil, err
	}
	seen := answers[0].Directory(name)
	if measure && (seen == nil || seen.Error != "" || seen.Pin == "") { // it may be there the next time
		if err := k.live.DeleteSurveys(ctx, ownerLabel, string(k.UID)); err != nil {
			return nil, err
		}
	}
	if seen == nil || seen.Error != "" {
		return nil, unreadable(place, seen).Wait()
	}
	return seen, nil
}

func unreadable(place api.KeptPlace, seen *api.DirectoryAnswer) *problem.Problem {
	cause := "its agent gives no answer"
	if seen != nil {
		cause = seen.Error
	}
	return problem.New(problem.DirectoryUnreadable, problem.Node(place.Node),
		"%q on %s cannot be looked at: %s", place.Path, place.Node, cause)
}

// pass takes a request through the gate. A refusal is a wait, since nothing else can be done.
func (k *keeping) pass(ctx context.Context, request gate.Request) error {
	ask := func(ctx context.Context, specs ...api.SurveySpec) ([]api.SurveyStatus, error) {
		return k.ask(ctx, objects.OldOrPartial, specs...)
	}
	err := gate.Check(ctx, k.live, ask, request)
	if refusals := problem.In(err); len(refusals) > 0 {
		return problem.Wait{For: refusals}
	}
	return err
}

// ask names each survey for the question and for the journal, so that no answer outlasts a step.
func (k *keeping) ask(
	ctx context.Context, stale objects.Staleness, specs ...api.SurveySpec,
) (answers []api.SurveyStatus, wait error) {
	for _, spec := range specs {
		answer, err := k.live.Answer(ctx, k.owned(k.purposeOf(spec)), spec, stale)
		if err != nil {
			return nil, err
		}
		if !answer.Answered {
			wait = errUnchanged
		}
		answers = append(answers, answer)
	}
	return answers, wait
}

func (k *keeping) purposeOf(spec api.SurveySpec) string {
	var machine string
	if node := facts.Find(k.sites.Nodes, spec.Node); node != nil {
		machine = string(node.UID)
	}
	about := fmt.Appendln(nil, k.Status.Phase, k.Status.Begun, machine, spec.Node, spec.Directories)
	return fmt.Sprintf("%.8x", sha256.Sum256(about))
}
