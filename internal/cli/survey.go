package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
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
func (c *cluster) survey(ctx context.Context, specs ...api.SurveySpec) ([]api.SurveyStatus, error) {
	answers := make([]api.SurveyStatus, len(specs))
	asking, ctx := errgroup.WithContext(ctx)
	for i, spec := range specs {
		asking.Go(func() (err error) {
			answers[i], err = c.ask(ctx, spec)
			return err
		})
	}
	asking.Go(func() error {
		left, err := c.mover.Surveys.List(ctx, metav1.ListOptions{LabelSelector: "!" + api.MoveLabel + ",!" + api.DrainLabel})
		for i := 0; err == nil && i < len(left.Items); i++ {
			if survey := left.Items[i]; time.Since(survey.CreationTimestamp.Time) > abandonedSurvey {
				_ = c.mover.Surveys.Delete(ctx, survey.Name, metav1.DeleteOptions{}) // the next command tries again
			}
		}
		return nil
	})
	return answers, asking.Wait()
}

func (c *cluster) ask(ctx context.Context, spec api.SurveySpec) (api.SurveyStatus, error) {
	if len(spec.Directories)+len(spec.Peers) == 0 {
		return api.SurveyStatus{Answered: true}, nil
	}
	survey, err := c.mover.Surveys.Create(ctx, &api.Survey{ObjectMeta: metav1.ObjectMeta{GenerateName: "ask-"}, Spec: spec}, metav1.CreateOptions{})
	if apierrors.IsNotFound(err) {
		return api.SurveyStatus{}, errOutdated
	}
	if err != nil {
		return api.SurveyStatus{}, err
	}
	name := survey.Name
	defer func() { _ = c.mover.Surveys.Delete(context.WithoutCancel(ctx), name, metav1.DeleteOptions{}) }()
	for began, remarked := time.Now(), false; !survey.Status.Answered; {
		switch waited := time.Since(began); {
		case !survey.Status.Started && waited > agentPatience:
			return survey.Status, fmt.Errorf("the agent on %s does not answer; see its log, and update it with `mover-ctl install`", spec.Node)
		case waited > slowSurvey && !remarked:
			remark("Waiting for the agent on %s to look at the data.", spec.Node)
			remarked = true
		}
		if !pause(ctx, surveyEvery) {
			return survey.Status, errors.New("interrupted, and nothing was changed")
		}
		if survey, err = c.mover.Surveys.Get(ctx, name, metav1.GetOptions{}); err != nil {
			return api.SurveyStatus{}, err
		}
	}
	return survey.Status, nil
}
