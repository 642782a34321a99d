package cluster

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"volume-mover/internal/api"
	"volume-mover/internal/cli/follow"
	"volume-mover/internal/drain"
	"volume-mover/internal/facts"
)

const (
	// sizesLast is the age at which a size is measured again.
	sizesLast = 5 * time.Minute
	// sizesPatience is how long after its start an inventory stops waiting for the agents.
	sizesPatience = 800 * time.Millisecond
)

// Inventory describes the claims of a namespace or of all, on a node or on any. The surveys
// that measure them stay, as a cache. So no disk is walked unless someone wants to know.
func (c *Client) Inventory(ctx context.Context, namespace, node string) ([]drain.Entry, error) {
	began := time.Now()
	cluster, err := c.Facts(ctx)
	if err != nil {
		return nil, err
	}
	if node != "" && facts.Find(cluster.Nodes, node) == nil {
		return nil, facts.NoSuchNode(node)
	}
	kept, err := c.keptSizes(ctx)
	if err != nil {
		return nil, err
	}
	inventory := drain.NewInventory(cluster, namespace, node)
	questions := inventory.Questions(kept, began.Add(-sizesLast))
	c.orderSizes(ctx, questions, kept)
	unanswered := func(survey api.Survey) bool { return !survey.Status.Answered }
	for waiting := len(questions) > 0; waiting && follow.Pause(ctx, surveyEvery); {
		if kept, err = c.keptSizes(ctx); err != nil {
			return nil, err
		}
		waiting = slices.ContainsFunc(kept, unanswered) && time.Since(began) < sizesPatience
	}
	return inventory.Entries(kept), nil
}

func (c *Client) keptSizes(ctx context.Context) ([]api.Survey, error) {
	var surveys api.SurveyList
	err := c.live.List(ctx, &surveys, client.HasLabels{api.SizesLabel})
	if apierrors.IsForbidden(err) {
		return nil, nil
	}
	return surveys.Items, err
}

// orderSizes also deletes the surveys that are of no more use. A user who may do neither sees what others have ordered.
func (c *Client) orderSizes(ctx context.Context, questions []api.SurveySpec, kept []api.Survey) {
	var calls errgroup.Group
	calls.SetLimit(parallelRehearsals)
	for _, spec := range questions {
		metadata := metav1.ObjectMeta{GenerateName: "ask-sizes-", Labels: map[string]string{api.SizesLabel: ""}}
		calls.Go(func() error { return c.live.Create(ctx, &api.Survey{ObjectMeta: metadata, Spec: spec}) })
	}
	doomed := drain.Superseded(kept)
	for _, survey := range kept {
		stuck := !survey.Status.Answered && time.Since(survey.CreationTimestamp.Time) > abandonedSurvey
		if stuck || slices.Contains(doomed, survey.Name) {
			calls.Go(func() error { return c.live.Delete(ctx, &survey) })
		}
	}
	_ = calls.Wait()
}
