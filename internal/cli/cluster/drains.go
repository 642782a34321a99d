package cluster

import (
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"volume-mover/internal/api"
	"volume-mover/internal/drain"
	"volume-mover/internal/facts"
	"volume-mover/internal/problem"
)

// lastDrain returns nil if a node has never been drained. It is an error if one of another scope is under way.
func (c *Client) lastDrain(ctx context.Context, node string) (*api.NodeDrain, error) {
	if err := c.checkInstalled(ctx); err != nil {
		return nil, err
	}
	drains, err := c.Mover.Drains.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, missingKind(err)
	}
	last := facts.Find(drains.Items, node)
	if last == nil || !last.UnderWay() {
		return last, nil
	}
	return last, c.Scope.checkDrain(last).Err()
}

// StartDrain attaches to the drain of a node that is under way, or takes the place of one that has ended.
func (c *Client) StartDrain(ctx context.Context, wanted *api.NodeDrain) (d *api.NodeDrain, attached bool, err error) {
	last, err := c.lastDrain(ctx, wanted.Name)
	if err != nil {
		return nil, false, err
	}
	if last != nil && last.UnderWay() {
		return last, true, nil
	}
	cluster, err := c.sites(ctx)
	if err != nil {
		return nil, false, err
	}
	if err := checkNodes(cluster, wanted); err != nil {
		return nil, false, err
	}
	if err := c.checkFieldsAreKept(ctx, wanted); err != nil {
		return nil, false, err
	}
	d, err = c.replaceDrain(ctx, wanted, last)
	return d, false, err
}

func checkNodes(cluster *facts.Cluster, d *api.NodeDrain) error {
	var problems problem.List
	for _, name := range append([]string{d.Name}, d.Spec.TargetNodes...) {
		_, unready := cluster.Site(name)
		problems.Add(unready)
	}
	return problems.Err()
}

// checkFieldsAreKept refuses a release that would drop one, and so drain everything, or at any hour.
func (c *Client) checkFieldsAreKept(ctx context.Context, wanted *api.NodeDrain) error {
	if wanted.Spec.Namespace == "" && wanted.Spec.CutoverWindow == "" {
		return nil
	}
	trial := &api.NodeDrain{ObjectMeta: metav1.ObjectMeta{GenerateName: "trial-"}, Spec: wanted.Spec}
	trial, err := c.Mover.Drains.Create(ctx, trial, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	if err != nil {
		return err
	}
	if trial.Spec.Namespace != wanted.Spec.Namespace || trial.Spec.CutoverWindow != wanted.Spec.CutoverWindow {
		return ErrOutdated
	}
	return nil
}

func (c *Client) replaceDrain(ctx context.Context, wanted, last *api.NodeDrain) (*api.NodeDrain, error) {
	if last != nil {
		err := c.Mover.Drains.Delete(ctx, last.Name, *metav1.NewPreconditionDeleteOptions(string(last.UID)))
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			return nil, err
		}
	}
	d, err := c.Mover.Drains.Create(ctx, wanted, metav1.CreateOptions{})
	if !apierrors.IsAlreadyExists(err) {
		return d, err
	}
	// Another command was faster.
	d, err = c.Mover.Drains.Get(ctx, wanted.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return d, c.Scope.checkDrain(d).Err()
}

// Signal is a change to the spec of a drain or a set that is under way.
type Signal struct {
	Cancel        bool   `json:"cancel,omitempty"`
	Paused        *bool  `json:"paused,omitempty"`
	CutoverWindow string `json:"cutoverWindow,omitempty"`
}

// patchOf has the object's UID, so that it fails on another that has taken that one's place.
func (s Signal) patchOf(object metav1.Object) []byte {
	spec, _ := json.Marshal(s) // it has nothing that could fail
	return fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":%s}`, object.GetUID(), spec)
}

// heardBy is false if an older release has dropped a field.
func (s Signal) heardBy(spec *api.Pacing) bool {
	return (s.Paused == nil || *s.Paused == spec.Paused) &&
		(s.CutoverWindow == "" || s.CutoverWindow == spec.CutoverWindow)
}

// SignalDrain is for the drain of a node that is under way.
func (c *Client) SignalDrain(ctx context.Context, node string, signal Signal) (*api.NodeDrain, error) {
	last, err := c.lastDrain(ctx, node)
	if err != nil {
		return nil, err
	}
	if last == nil || !last.UnderWay() {
		return nil, problem.New(problem.NotDraining, problem.Node(node), "%s is not being drained", node).
			WithRemedy("if it is still cordoned, run `kubectl uncordon %s`", node)
	}
	if signal.Cancel && last.Automatic() {
		return nil, problem.New(problem.StillGuarded, problem.Guard(node),
			"the drain of %s has started by itself, and would start again", node).
			WithRemedy("run `kubectl uncordon %s`; if its Machine is being deleted, it can only be paused", node)
	}
	d, err := c.Mover.Drains.Patch(ctx, node, types.MergePatchType, signal.patchOf(last), metav1.PatchOptions{})
	if err == nil && !signal.heardBy(&d.Spec.Pacing) {
		return nil, ErrOutdated
	}
	return d, err
}

// PlanDrain fills in the status that a drain would start with, and creates no drain.
func (c *Client) PlanDrain(ctx context.Context, d *api.NodeDrain) error {
	cluster, err := c.Facts(ctx)
	if err != nil {
		return err
	}
	if err := checkNodes(cluster, d); err != nil {
		return err
	}
	cluster.Kept, err = facts.KeptDirectories(ctx, c.live)
	if client.IgnoreNotFound(err) != nil { // an older release has none
		return err
	}
	answers, err := c.survey(ctx, drain.Questions(cluster, d)...)
	if err != nil {
		return err
	}
	d.Status.Groups, d.Status.Remains = drain.Plan(cluster, d, answers)
	return c.rehearseGroups(ctx, drain.Moves(cluster, d))
}

// Run is a drain or a set, with those of its moves that are under way.
type Run[T metav1.Object] struct {
	Object T
	Moves  []api.VolumeMove
}

// PollDrain makes the Next with which to follow a drain.
func (c *Client) PollDrain(d *api.NodeDrain) func(context.Context) (Run[*api.NodeDrain], error) {
	deleted := c.sequenceDeleted(problem.Drain(d.Name), "the drain of "+d.Name)
	groups := func(d *api.NodeDrain) []api.DrainGroup { return d.Status.Groups }
	return withMoves(c, poll(c.Mover.Drains.Get, d, deleted), groups)
}

func (c *Client) sequenceDeleted(object problem.Object, what string) *problem.Problem {
	return problem.New(problem.WorkDeleted, object,
		"%s was deleted, and the moves that have had their turn go on", what).
		WithRemedy("see `mover-ctl transfer list%s`", c.Scope.Flag())
}

func withMoves[T metav1.Object](
	c *Client, next func(context.Context) (T, error), groupsOf func(T) []api.DrainGroup,
) func(context.Context) (Run[T], error) {
	return func(ctx context.Context) (Run[T], error) {
		latest, err := next(ctx)
		if err != nil {
			return Run[T]{}, err
		}
		run := Run[T]{Object: latest}
		for _, g := range groupsOf(latest) {
			if !g.Busy() {
				continue
			}
			move, err := c.Mover.Moves.Get(ctx, g.Move, metav1.GetOptions{})
			if err == nil && !move.Status.Phase.Ended() { // it may not have been created yet
				run.Moves = append(run.Moves, *move)
			}
		}
		return run, nil
	}
}
