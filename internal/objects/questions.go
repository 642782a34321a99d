package objects

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"volume-mover/internal/api"
)

// FreshFor is how long a node's answer is good enough to destroy data, or to stop a workload, by.
const FreshFor = 30 * time.Second

// askedAt has the time by the controller's own clock, which may not agree with the API server's.
const askedAt = "mover.storage/asked-at"

// Dated is the metadata of an object that grows old.
func Dated(metadata metav1.ObjectMeta) metav1.ObjectMeta {
	now := time.Now().UTC().Format(time.RFC3339)
	metadata.Annotations = labels.Merge(metadata.Annotations, labels.Set{askedAt: now})
	return metadata
}

// IsDated reports whether an object was [Dated].
func IsDated(object metav1.Object) bool { return object.GetAnnotations()[askedAt] != "" }

// OlderThan takes an object that was [Dated].
func OlderThan(object metav1.Object, age time.Duration) bool {
	asked, err := time.Parse(time.RFC3339, object.GetAnnotations()[askedAt])
	return err != nil || time.Since(asked).Abs() > age
}

// Staleness is a test of whether a survey's answer will no longer do for a question.
type Staleness func(*api.Survey, api.SurveySpec) bool

// Never takes any answer.
func Never(*api.Survey, api.SurveySpec) bool { return false }

// Old takes an answer that is fresh. One that only says what failed has seen nothing that could change, and lasts
// while another agent waits as long: two that were asked again in turn would never be seen together.
func Old(survey *api.Survey, _ api.SurveySpec) bool {
	waited := survey.Status.Waited.Duration
	succeeded := func(answer api.DirectoryAnswer) bool { return answer.Error == "" }
	if !slices.ContainsFunc(survey.Status.Directories, succeeded) {
		waited *= 2
	}
	return OlderThan(survey, FreshFor+waited)
}

// OldOrPartial also wants the agent to have followed every path that is in use on its node now.
func OldOrPartial(survey *api.Survey, spec api.SurveySpec) bool {
	return Old(survey, spec) || !sets.New(survey.Spec.Others...).HasAll(spec.Others...)
}

// Answer is like Ask, but deletes a survey whose answer is stale, so that the next call asks anew.
func (c Client) Answer(
	ctx context.Context, metadata metav1.ObjectMeta, spec api.SurveySpec, stale Staleness,
) (api.SurveyStatus, error) {
	survey, err := c.Ask(ctx, Dated(metadata), spec)
	if err != nil {
		return api.SurveyStatus{}, err
	}
	if survey.Status.Answered && !spec.Empty() && stale(survey, spec) {
		return api.SurveyStatus{}, c.Remove(ctx, survey)
	}
	return survey.Status, nil
}
