package drain

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"volume-mover/internal/api"
	"volume-mover/internal/objects"
	"volume-mover/internal/problem"
)

// surveyor asks a node's agent for one sequence. Each answer is used once. It is all
// in memory, so a controller that starts asks again, and trusts nothing that it finds.
type surveyor struct {
	node         string
	owner        metav1.OwnerReference
	live, cached objects.Client
	// open are the surveys that were ordered at askedAt, and have not been used.
	open    []api.Survey
	askedAt time.Time
	// sizes are by the name of the question. A tree is walked only once: its move measures it again.
	sizes map[string]int64
	// last is what was seen at seenAt, to tell whether anything has changed since.
	last   sight
	seenAt time.Time
	// stuckAt is when a plan last found nothing to do but wait.
	stuckAt time.Time
	// recalled are the last answers that recall has had.
	recalled []api.SurveyStatus
}

// surveyed is a node, for the sequence of a name.
type surveyed struct{ name, node string }

func (r *reconciler) surveyorOf(q sequence, node string) *surveyor {
	key := surveyed{q.GetName(), node}
	s := r.surveyors[key]
	if s == nil || s.owner.UID != q.GetUID() {
		owner := objects.OwnedBy(q.kind, q)[0]
		s = &surveyor{node: node, owner: owner, live: r.live, cached: r.cached, sizes: map[string]int64{}}
		r.surveyors[key] = s
	}
	return s
}

func (r *reconciler) forgetSurveyors(name string) {
	maps.DeleteFunc(r.surveyors, func(key surveyed, _ *surveyor) bool { return key.name == name })
}

// label marks its surveys. A drain has only the one node.
func (s *surveyor) label() string {
	if s.owner.Kind == "NodeDrain" {
		return string(s.owner.UID)
	}
	return fmt.Sprintf("%s-%.8x", s.owner.UID, sha256.Sum256([]byte(s.node)))
}

func (s *surveyor) asking() bool { return len(s.open) > 0 }

// look returns fresh answers, or a [problem.Wait]. They may be to the questions of an earlier call.
func (s *surveyor) look(ctx context.Context, questions []api.DirectoryQuestion) ([]api.SurveyStatus, error) {
	if s.asking() {
		answers, err := s.collect(ctx)
		if err != nil {
			return nil, err
		}
		if time.Since(s.askedAt) <= objects.FreshFor {
			return answers, s.close(ctx)
		}
	}
	if len(questions) == 0 {
		return nil, s.close(ctx)
	}
	return nil, s.ask(ctx, questions)
}

// recall is look, for sizes alone: it asks only if there is a question that it has had no answer to.
func (s *surveyor) recall(ctx context.Context, questions []api.DirectoryQuestion) ([]api.SurveyStatus, error) {
	if sightOf(s.recalled).answersAll(questions) {
		return s.recalled, nil
	}
	answers, err := s.look(ctx, questions)
	if err == nil {
		s.recalled = answers
	}
	return answers, err
}

func surveying(node string) error {
	return problem.New(problem.DrainSurveying, problem.Agent(node),
		"waiting for the agent on %s to measure the volumes", node).Wait()
}

// ask returns a [problem.Wait] if all went well.
func (s *surveyor) ask(ctx context.Context, questions []api.DirectoryQuestion) error {
	if err := s.deleteAll(ctx); err != nil {
		return err
	}
	for i := range questions {
		if _, known := s.sizes[questions[i].Name]; known {
			questions[i].Measure = false
		}
	}
	s.askedAt = time.Now()
	var open []api.Survey
	for _, spec := range surveysOf(s.node, questions) {
		survey := api.Survey{Spec: spec, ObjectMeta: metav1.ObjectMeta{
			Name:            fmt.Sprintf("%s-%s", s.owner.UID, rand.String(8)),
			Labels:          map[string]string{api.DrainLabel: s.label()},
			OwnerReferences: []metav1.OwnerReference{s.owner},
		}}
		if err := s.live.Create(ctx, &survey); err != nil {
			return err
		}
		open = append(open, survey)
	}
	s.open = open
	return surveying(s.node)
}

// collect waits until the open surveys are answered. One that was deleted is given up once it is too old.
func (s *surveyor) collect(ctx context.Context) (answers []api.SurveyStatus, err error) {
	for i := range s.open {
		survey, err := s.cached.Survey(ctx, s.open[i].Name)
		switch {
		case err != nil:
			return nil, err
		case survey == nil && time.Since(s.askedAt) > objects.FreshFor:
			return nil, nil
		case survey == nil || !survey.Status.Answered:
			return nil, surveying(s.node)
		}
		answers = append(answers, withSizes(survey, s.sizes))
	}
	return answers, nil
}

// withSizes notes the sizes that a survey has measured, and returns its answers with those that were known before.
func withSizes(survey *api.Survey, sizes map[string]int64) api.SurveyStatus {
	for _, question := range survey.Spec.Directories {
		switch answer := survey.Status.Directory(question.Name); {
		case answer == nil || answer.Error != "":
		case question.Measure:
			sizes[question.Name] = answer.Bytes
		default:
			answer.Bytes = sizes[question.Name]
		}
	}
	return survey.Status
}

// close drops the open surveys.
func (s *surveyor) close(ctx context.Context) error {
	if !s.asking() {
		return nil
	}
	return s.deleteAll(ctx)
}

// deleteAll also deletes those that an earlier controller left.
func (s *surveyor) deleteAll(ctx context.Context) error {
	s.open = nil
	return s.live.DeleteSurveys(ctx, api.DrainLabel, s.label())
}
