package drain

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/preflight/workloads"
	"volume-mover/internal/problem"
)

// Selected is the claims of a MoveSet that have no move yet.
type Selected struct {
	whole *planner
	set   *api.MoveSet
	homes []home
	// onlyLocal leaves out the claims that no change of node would move.
	onlyLocal bool
}

// Select evaluates the selection of a set that has yet to start. After that, it keeps to the claims of its groups.
func Select(cluster *facts.Cluster, set *api.MoveSet) (*Selected, *problem.Problem) {
	return selectFor(cluster, set, set.Spec.To == api.Storage{})
}

// SelectLeaving is Select, for claims that go to another namespace or cluster.
func SelectLeaving(cluster *facts.Cluster, set *api.MoveSet) (*Selected, *problem.Problem) {
	return selectFor(cluster, set, false)
}

func selectFor(cluster *facts.Cluster, set *api.MoveSet, onlyLocal bool) (*Selected, *problem.Problem) {
	future := *cluster
	future.Pods = slices.Clone(cluster.Pods) // each is given the node that it will have
	s := &Selected{whole: newPlanner(&future, &api.NodeDrain{}, sight{}), set: set, onlyLocal: onlyLocal}
	s.homes = s.whole.homes()
	if set.Status.Phase == api.Rolling {
		s.homes = slices.DeleteFunc(s.homes, func(h home) bool {
			i := slices.IndexFunc(set.Status.Groups, h.in)
			return i < 0 || set.Status.Groups[i].Move != ""
		})
		return s, nil
	}
	selector, err := labels.Parse(set.Spec.Select.Labels)
	if err != nil {
		return nil, problem.New(problem.SelectionInvalid, problem.Set(set.Name),
			"the selector cannot be read: %v", err).
			WithRemedy("write it like app=pg,tier!=cache")
	}
	if unknown := s.checkNames(); unknown != nil {
		return nil, unknown
	}
	s.homes = slices.DeleteFunc(s.homes, func(h home) bool { return !s.matches(h, selector) })
	return s, s.checkNoneIsDropped()
}

// checkNoneIsDropped refuses a claim that was named, and that the rest of the selection leaves out.
func (s *Selected) checkNoneIsDropped() *problem.Problem {
	for _, name := range s.set.Spec.Select.Names {
		claim, isClaim := strings.CutPrefix(name, "pvc/")
		if isClaim && !slices.ContainsFunc(s.homes, func(h home) bool { return h.Name == claim }) {
			return problem.New(problem.SelectionInvalid, problem.Set(s.set.Name),
				"claim %s is not known to be on that node, of that class, or to have those labels", claim).
				WithRemedy("leave it out, or move it by itself")
		}
	}
	return nil
}

func (s *Selected) checkNames() *problem.Problem {
	spec := &s.set.Spec
	for _, node := range append([]string{spec.Select.FromNode}, spec.TargetNodes...) {
		if node != "" && facts.Find(s.whole.Nodes, node) == nil {
			return facts.NoSuchNode(node)
		}
	}
	class := spec.Select.FromClass
	hasClass := func(h home) bool { return h.volume != nil && h.volume.Spec.StorageClassName == class }
	if class != "" && facts.Find(s.whole.Classes, class) == nil && !slices.ContainsFunc(s.homes, hasClass) {
		return problem.New(problem.SelectionInvalid, problem.Class(class),
			"there is no StorageClass %s, and no claim has that", class).WithRemedy("see `mover-ctl volumes -A`")
	}
	namespace := spec.Select.Namespace
	for _, name := range spec.Select.Names {
		if slices.ContainsFunc(s.homes, func(h home) bool { return h.Namespace == namespace && s.goesBy(h, name) }) {
			continue
		}
		words := "there is no %s in namespace %s, or it has no claim"
		if strings.HasPrefix(name, "pvc/") {
			words = "there is no %s in namespace %s"
		}
		return problem.New(problem.SelectionInvalid, problem.Set(s.set.Name), words, name, namespace).
			WithRemedy("see `mover-ctl volumes -n %s`", namespace)
	}
	return nil
}

// goesBy reports whether a KIND/NAME is that of a claim, or of something that uses it.
func (s *Selected) goesBy(h home, name string) bool {
	key := claimKey(h.Namespace, h.Name)
	isNamed := func(pod *corev1.Pod) bool { return name == "pod/"+pod.Name }
	return name == "pvc/"+h.Name || slices.Contains(s.whole.users()[key], name) ||
		slices.ContainsFunc(s.whole.podsOf[key], isNamed)
}

func (s *Selected) matches(h home, selector labels.Selector) bool {
	wanted := s.set.Spec.Select
	named := func(name string) bool { return s.goesBy(h, name) }
	switch {
	case !wanted.AllNamespaces && h.Namespace != wanted.Namespace,
		len(wanted.Names) > 0 && !slices.ContainsFunc(wanted.Names, named),
		!selector.Matches(labels.Set(h.Labels)),
		wanted.FromClass != "" && (h.volume == nil || h.volume.Spec.StorageClassName != wanted.FromClass),
		wanted.FromNode != "" && (h.node != wanted.FromNode || !h.local):
		return false
	case slices.Contains(wanted.Names, "pvc/"+h.Name):
		return true
	}
	return h.volume != nil && !h.left() && (h.local || !s.onlyLocal)
}

// Empty reports whether no claim is selected.
func (s *Selected) Empty() bool { return len(s.homes) == 0 }

// Groups has the claims that share pods together, with no targets.
func (s *Selected) Groups() (groups []api.DrainGroup) {
	var claims []claim
	for _, h := range s.homes {
		claims = append(claims, h.claim)
	}
	for _, g := range s.whole.group(claims) {
		groups = append(groups, s.whole.describe(g))
	}
	return groups
}

// forSet is the planner of a set's claims on one node.
func (p *planner) forSet(set *api.MoveSet, node string, seen sight) *planner {
	there := p.on(node, api.NodeDrainSpec{Pacing: set.Spec.Pacing}, seen)
	there.drain.Status.Groups = set.Status.Groups
	there.to = set.Spec.To
	targets := set.Spec.TargetNodes
	there.stays = len(targets) == 0 && set.Spec.Select.FromNode != node || slices.Contains(targets, node)
	return there
}

// Questions has the claims measured, by node. An agent that is not ready is not asked.
func (s *Selected) Questions() map[string][]api.DirectoryQuestion {
	questions := map[string][]api.DirectoryQuestion{}
	for node, claims := range byNode(s.homes) {
		if _, unready := s.whole.Site(node); unready == nil {
			questions[node] = s.whole.forSet(s.set, node, sight{}).sizeQuestions(claims)
		}
	}
	return questions
}

// Surveys is Questions, in the form in which agents are asked.
func (s *Selected) Surveys() (specs []api.SurveySpec) {
	for node, questions := range s.Questions() {
		specs = append(specs, surveysOf(node, questions)...)
	}
	return specs
}

// Plan keeps the groups that have a move, and plans the others afresh. It takes each node's answers, and works once.
func (s *Selected) Plan(answers map[string][]api.SurveyStatus) []api.DrainGroup {
	groups := slices.DeleteFunc(slices.Clone(s.set.Status.Groups), func(g api.DrainGroup) bool { return g.Move == "" })
	for _, h := range s.homes {
		if h.node == "" {
			lost := h.lost()
			g := s.whole.describe(group{claims: []claim{h.claim}})
			groups = append(groups, with(g, api.GroupBlocked, lost.Reason, lost.Error()))
		}
	}
	claims := byNode(s.homes)
	for _, node := range slices.Sorted(maps.Keys(claims)) {
		p := s.whole.forSet(s.set, node, sightOf(answers[node]))
		targets := p.newPlacer(groups)
		for _, g := range p.group(p.measured(claims[node])) {
			planned := targets.place(g)
			planned.SourceNode = node
			if planned.State != api.GroupMoved { // or it was as it should be from the start
				groups = append(groups, planned)
			}
		}
	}
	slices.SortStableFunc(groups, func(a, b api.DrainGroup) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Claims[0], b.Claims[0]))
	})
	return groups
}

// Notes says what a set's groups leave for a person to do, once they have moved.
func Notes(cluster *facts.Cluster, set *api.MoveSet) (notes []string) {
	for _, g := range set.Status.Groups {
		if g.State != api.GroupBlocked && g.State != api.GroupFailed {
			notes = append(notes, workloads.StaleTemplates(cluster.StatefulSets, g.Namespace, g.Claims, set.Spec.To)...)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(notes)))
}
