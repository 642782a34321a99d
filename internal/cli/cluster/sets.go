package cluster

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"volume-mover/internal/api"
	"volume-mover/internal/drain"
	"volume-mover/internal/facts"
	"volume-mover/internal/problem"
)

func (c *Client) allSets(ctx context.Context) ([]api.MoveSet, error) {
	if err := c.checkInstalled(ctx); err != nil {
		return nil, err
	}
	sets, err := c.Mover.Sets.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, missingKind(err)
	}
	return sets.Items, nil
}

// SetNamed looks one up. It is an error if that is outside the scope.
func (c *Client) SetNamed(ctx context.Context, name string) (*api.MoveSet, error) {
	sets, err := c.allSets(ctx)
	if err != nil {
		return nil, err
	}
	set := facts.Find(sets, name)
	if set == nil {
		return nil, problem.New(problem.MoveNotFound, problem.Set(name), "there is no MoveSet %q", name).
			WithRemedy("see `kubectl get movesets`")
	}
	if its := Scope(set.Spec.Select.Namespace); c.Scope != "" && c.Scope != its {
		return nil, problem.New(problem.OutsideNamespace, problem.Set(name),
			"MoveSet %s is for %s, not for %s", name, its, c.Scope).
			WithRemedy("if it is the one that you mean, leave out -n")
	}
	return set, nil
}

// SetUnderWay is the one that does what is wanted, or nil.
func (c *Client) SetUnderWay(ctx context.Context, wanted *api.MoveSet) (*api.MoveSet, error) {
	sets, err := c.allSets(ctx)
	for i := range sets {
		if set := &sets[i]; set.UnderWay() && sameSet(wanted, set) {
			return set, nil
		}
	}
	return nil, err
}

func sameSet(wanted, set *api.MoveSet) bool {
	return cmp.Or(wanted.Name, set.Name) == set.Name &&
		equality.Semantic.DeepEqual(wanted.Spec.Select, set.Spec.Select) &&
		slices.Equal(wanted.Spec.TargetNodes, set.Spec.TargetNodes) &&
		wanted.Spec.To == set.Spec.To
}

// Select refuses a selection that names something which is not there.
func (c *Client) Select(ctx context.Context, set *api.MoveSet) (*drain.Selected, *facts.Cluster, error) {
	cluster, err := c.Facts(ctx)
	if err != nil {
		return nil, nil, err
	}
	selected, invalid := drain.Select(cluster, set)
	return selected, cluster, invalid.Err()
}

// CreateSet takes the place of one that has ended, if that has the name which is wanted and did the same.
func (c *Client) CreateSet(ctx context.Context, wanted *api.MoveSet) (*api.MoveSet, error) {
	sets, err := c.allSets(ctx)
	if err != nil {
		return nil, err
	}
	set := wanted.DeepCopy()
	taken := map[string]bool{}
	for i := range sets {
		last := &sets[i]
		if last.UnderWay() || !sameSet(wanted, last) {
			taken[last.Name] = true
		} else if err := c.Objects().Remove(ctx, last); err != nil {
			return nil, err
		}
	}
	if taken[set.Name] {
		return nil, problem.New(problem.MoveNameTaken, problem.Set(set.Name),
			"there is already another MoveSet named %s", set.Name).WithRemedy("choose another --name")
	}
	set.Name = cmp.Or(set.Name, api.FreeName(stemOf(set.Spec.Select), taken))
	return c.Mover.Sets.Create(ctx, set, metav1.CreateOptions{})
}

func stemOf(selection api.Selection) string {
	first := ""
	if len(selection.Names) > 0 {
		_, first, _ = strings.Cut(selection.Names[0], "/")
	}
	return "move-" + cmp.Or(first, selection.FromNode, selection.FromClass, selection.Namespace, "all")
}

// SignalSet is for one that is under way.
func (c *Client) SignalSet(ctx context.Context, set *api.MoveSet, signal Signal) (*api.MoveSet, error) {
	if !set.UnderWay() {
		return nil, problem.New(problem.WrongPhase, problem.Set(set.Name),
			"MoveSet %s has ended already, as %s", set.Name, set.Status.Phase)
	}
	return c.Mover.Sets.Patch(ctx, set.Name, types.MergePatchType, signal.patchOf(set), metav1.PatchOptions{})
}

// PlanSet fills in the status that a set would start with, and creates no set.
func (c *Client) PlanSet(ctx context.Context, set *api.MoveSet) error {
	selected, cluster, err := c.Select(ctx, set)
	if err != nil {
		return err
	}
	surveys := selected.Surveys()
	statuses, err := c.survey(ctx, surveys...)
	if err != nil {
		return err
	}
	answers := map[string][]api.SurveyStatus{}
	for i, spec := range surveys {
		answers[spec.Node] = append(answers[spec.Node], statuses[i])
	}
	set.Status.Groups = selected.Plan(answers)
	set.Status.Notes = drain.Notes(cluster, set)
	return c.rehearseGroups(ctx, drain.MovesOfSet(cluster, set))
}

// PollSet makes the Next with which to follow a set.
func (c *Client) PollSet(set *api.MoveSet) func(context.Context) (Run[*api.MoveSet], error) {
	deleted := c.sequenceDeleted(problem.Set(set.Name), "MoveSet "+set.Name)
	groups := func(set *api.MoveSet) []api.DrainGroup { return set.Status.Groups }
	return withMoves(c, poll(c.Mover.Sets.Get, set, deleted), groups)
}
