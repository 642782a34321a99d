package cluster

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/cli/follow"
	"volume-mover/internal/doctor"
	"volume-mover/internal/gate"
	"volume-mover/internal/problem"
)

const (
	surveyEvery = 100 * time.Millisecond
	// agentPatience is how long an agent may take to start on a survey. Measuring has no limit.
	agentPatience = 20 * time.Second
	// slowSurvey is when a person would begin to wonder.
	slowSurvey = 8 * time.Second
	// abandonedSurvey is the age at which one is taken to be from a command that was killed.
	abandonedSurvey = 24 * time.Hour
)

// survey has agents answer questions, all at once.
func (c *Client) survey(ctx context.Context, specs ...api.SurveySpec) ([]api.SurveyStatus, error) {
	answers := make([]api.SurveyStatus, len(specs))
	asking, ctx := errgroup.WithContext(ctx)
	for i, spec := range specs {
		asking.Go(func() (err error) {
			answers[i], err = c.ask(ctx, spec)
			return err
		})
	}
	c.deleteAbandonedSurveys(ctx)
	return answers, asking.Wait()
}

// deleteAbandonedSurveys leaves what it cannot do to the next command.
func (c *Client) deleteAbandonedSurveys(ctx context.Context) {
	ofCommands := metav1.ListOptions{LabelSelector: "!" + api.MoveLabel + ",!" + api.DrainLabel}
	left, err := c.Mover.Surveys.List(ctx, ofCommands)
	if err != nil {
		return
	}
	for _, survey := range left.Items {
		if time.Since(survey.CreationTimestamp.Time) > abandonedSurvey {
			_ = c.Mover.Surveys.Delete(ctx, survey.Name, metav1.DeleteOptions{})
		}
	}
}

// Look has an agent look at a directory, without measuring it.
func (c *Client) Look(ctx context.Context, place gate.Place) (*api.DirectoryAnswer, error) {
	const name = "directory"
	questions := []api.DirectoryQuestion{{Name: name, Path: place.Dir, Form: place.Form}}
	answers, err := c.ask(ctx, api.SurveySpec{Node: place.Node, Directories: questions})
	return answers.Directory(name), err
}

// Ping has agents ping each other. It goes on where one does not answer.
func (c *Client) Ping(ctx context.Context, questions []api.SurveySpec) []doctor.Ping {
	pings := make([]doctor.Ping, len(questions))
	var asking sync.WaitGroup
	for i, question := range questions {
		asking.Go(func() {
			answers, err := c.ask(ctx, question)
			pings[i] = doctor.Ping{From: question.Node, Answers: answers.Peers, Err: err}
		})
	}
	asking.Wait()
	return pings
}

func (c *Client) ask(ctx context.Context, spec api.SurveySpec) (api.SurveyStatus, error) {
	if spec.Empty() {
		return api.SurveyStatus{Answered: true}, nil
	}
	survey := &api.Survey{ObjectMeta: metav1.ObjectMeta{GenerateName: "ask-"}, Spec: spec}
	survey, err := c.Mover.Surveys.Create(ctx, survey, metav1.CreateOptions{})
	if err != nil {
		return api.SurveyStatus{}, missingKind(err)
	}
	name := survey.Name
	defer func() { _ = c.Mover.Surveys.Delete(context.WithoutCancel(ctx), name, metav1.DeleteOptions{}) }()
	began := time.Now()
	remarked := false
	for !survey.Status.Answered {
		switch waited := time.Since(began); {
		case !survey.Status.Started && waited > agentPatience:
			return survey.Status, problem.New(problem.AgentNotAnswering, problem.Agent(spec.Node),
				"the agent on %s does not answer", spec.Node).
				WithRemedy("see its log, and update it with `mover-ctl install`")
		case waited > slowSurvey && !remarked:
			c.remark("Waiting for the agent on %s to look at the data.", spec.Node)
			remarked = true
		}
		if !follow.Pause(ctx, surveyEvery) {
			return survey.Status, problem.New(problem.CommandInterrupted, problem.Object{},
				"interrupted, and nothing was changed")
		}
		survey, err = c.Mover.Surveys.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return api.SurveyStatus{}, err
		}
	}
	return survey.Status, nil
}
