package drain

import (
	"context"
	"time"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
)

// watchPoll is how often the agent looks again at directories that no event has told of.
const watchPoll = 15 * time.Second

// watch keeps the verdict on a node that has been safe true of now. It starts no move, and does not cordon.
func (d *draining) watch(ctx context.Context) error {
	d.Status.WasSafe = true
	node, err := d.cached.Node(ctx, d.Name)
	if err != nil || node == nil { // a node that has been removed keeps its verdict
		return err
	}
	if d.Automatic() && replaced(d.NodeDrain, node) != nil { // that is as expected, and its guard deletes it
		return nil
	}
	cached, err := d.gather(ctx, d.cached)
	if err != nil {
		return err
	}
	hopeful := sight{hopeful: true}
	if replaced(d.NodeDrain, node) != nil {
		return d.settle(ctx, cached, hopeful)
	}
	d.Status.NodeUID = node.UID

	// What is live whatever the agent sees does not wait for it.
	questions := withoutMeasuring(d.questions(cached))
	_, agentAway := cached.Site(d.Name)
	noLongerSafe := d.Status.Phase == api.Succeeded && judgeAgain(cached, d.NodeDrain, hopeful).changes(&d.Status)
	if noLongerSafe || len(questions) == 0 || agentAway != nil {
		if err := d.surveyor.close(ctx); err != nil {
			return err
		}
		return d.settle(ctx, cached, hopeful)
	}

	s := d.surveyor
	recent := !s.asking() && time.Since(s.seenAt) < watchPoll && s.last.answersAll(questions)
	if recent && !judgeAgain(cached, d.NodeDrain, s.last).changes(&d.Status) {
		return nil
	}
	answers, err := s.look(ctx, questions)
	if err != nil {
		return err
	}
	s.last = sightOf(answers)
	s.seenAt = time.Now()
	return d.settle(ctx, cached, s.last)
}

// settle changes the verdict if the cache calls for that, and then only as live reads do.
func (d *draining) settle(ctx context.Context, cached *facts.Cluster, seen sight) error {
	if !judgeAgain(cached, d.NodeDrain, seen).changes(&d.Status) {
		return nil
	}
	cluster, err := d.gather(ctx, d.live)
	if err != nil {
		return err
	}
	if !seen.hopeful && !seen.answersAll(d.questions(cluster)) {
		return errBehind
	}
	judgeAgain(cluster, d.NodeDrain, seen).writeTo(&d.Status)
	return nil
}

func withoutMeasuring(questions []api.DirectoryQuestion) []api.DirectoryQuestion {
	for i := range questions {
		questions[i].Measure = false
	}
	return questions
}
