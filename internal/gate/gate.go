// Package gate is the one way to destroy data. Every erase, every overwrite of a destination, and
// every change of a reclaim policy to Delete passes [Check] first.
//
// Check proves, from live reads and from what the agents see, that no volume, pod, workload,
// transfer or mount has its data at, above or below the place.
package gate

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/problem"
)

// Act is what is about to be done to a place.
type Act int

// The acts.
const (
	// Erase has our agent delete the data. It never enters a mount.
	Erase Act = iota
	// Reclaim has a provisioner delete it, which may do anything that `rm -rf` does.
	Reclaim
	// Adopt makes the place a claim's new volume, and writes over what it holds.
	Adopt
	// Overwrite makes it a mirror of another directory. An empty one may be filled for a claim that has no pod.
	Overwrite
	// RestorePolicy gives a bound volume back its policy Delete. That erases nothing yet, and asks no agent.
	RestorePolicy
	// Leave takes a claim away from the place. Whoever else uses it would be left with a copy of their own.
	Leave
)

// Request asks for leave to destroy what is at a place.
type Request struct {
	Act   Act
	Place Place
	// Pin identifies the directory that is meant, if that is known.
	Pin string
	// Own are the volumes and transfers of the asker that name the place.
	Own []problem.Object
	// Into is the claim that an Overwrite was asked for by name, so that only its pods are in the way.
	Into problem.Object
	// Fresh says that the directory was made for the asker, under a name that nothing else can have, and
	// was never written to. No agent is asked, since none may be able to reach it.
	Fresh bool
	// Begun says that an Overwrite has passed before, so that what is there now is its own work. No agent is asked.
	Begun bool
	// MustBeEmpty says that the asker has written nothing there, so that whatever is there is another's.
	MustBeEmpty bool
	// AsItIs says that an Adopt takes back the claim's own old copy, and writes nothing.
	AsItIs bool
	// Survivor is the copy that is to remain, if there is one. It must be there, and be other data.
	Survivor Place
	// SurvivorPin identifies its directory, if that is known.
	SurvivorPin string
	// AwaitSurvivor has its agent asked even if that is not ready. Otherwise the act goes ahead without it.
	AwaitSurvivor bool
}

// ForCopy is what each round of a `transfer copy` asks. Even without --overwrite, a
// round deletes whatever has been written to the destination since the last.
func ForCopy(t *api.Transfer) Request {
	from, to, report := t.Spec.Source, t.Spec.Destination, t.Status.Destination
	// The first release began a round without a clearance.
	writing := report.Round == t.Spec.Round && report.Pin != "" && report.Reason != api.ReasonNotCleared
	underWayUncleared := t.Status.Clearance == nil && writing
	request := Request{
		Act:      Overwrite,
		Place:    Place{Node: to.Node, Dir: to.Path, Form: t.Spec.Form(api.Destination), Loose: true},
		Own:      []problem.Object{problem.Transfer(t.Name)},
		Survivor: Place{Node: from.Node, Dir: from.Path, Form: t.Spec.Form(api.Source)},
		Begun:    t.Cleared() || underWayUncleared,
	}
	if to.Claim != nil {
		request.Into = problem.Claim(to.Claim.Namespace, to.Claim.Name)
	}
	return request
}

// Asker has agents answer their surveys. It may return a [problem.Wait].
type Asker func(context.Context, ...api.SurveySpec) ([]api.SurveyStatus, error)

// Check returns nil if the request may be carried out now, and a [problem.List] if it may not.
// Only a live reader makes its nil a proof.
func Check(ctx context.Context, reader client.Reader, ask Asker, r Request) error {
	node := r.Place.Node
	if r.Place.Shared || r.Place.Dir == "" {
		node = ""
	}
	cluster, err := facts.Storage(ctx, reader, node)
	if err != nil {
		return err
	}
	r.dropOwnHolders(cluster)
	questions := Questions(cluster, r)
	statuses, err := ask(ctx, questions...)
	if problem.IsWait(err) && r.deletes() { // an order that is out already must not outlast an agent's absence
		unseen := r
		unseen.Fresh = true
		return cmp.Or(Judge(cluster, unseen, nil).Err(), err)
	}
	if err != nil {
		return err
	}
	answers := Answers{}
	for i, question := range questions {
		answers[question.Node] = statuses[i]
	}
	return Judge(cluster, r, answers).Err()
}

// Judge is the decision of Check.
func Judge(c *facts.Cluster, r Request, answers Answers) (problems problem.List) {
	seen := answers.at(r.Place)
	if r.asksAgents() {
		problems.Add(judgeDirectory(r, seen)...)
		problems.Add(judgeSurvivor(r, seen, answers.at(r.Survivor)))
	}
	if r.asksAgents() && r.Act != Leave && !r.AsItIs {
		problems.Add(Unseen(c, r.Place, seen))
	}
	if seen == nil {
		seen = &api.DirectoryAnswer{}
	}
	for _, user := range slices.Concat(Users(c, r.Place, seen.Aliases), usersOnOtherNodes(c, r, seen, answers)) {
		if r.minds(user, seen.Empty) {
			problems.Add(user.uses(r.Place).WithRemedy("%s", r.remedy()))
		}
	}
	return problems
}

// dropOwnHolders forgets the pods that only keep a claim mounted for the asker.
func (r Request) dropOwnHolders(c *facts.Cluster) {
	own := func(pod corev1.Pod) bool {
		holdsFor := problem.Transfer(pod.Labels[api.HoldsForLabel])
		return pod.Namespace == r.Into.Namespace && slices.Contains(r.Own, holdsFor)
	}
	c.Pods = slices.DeleteFunc(c.Pods, own)
	c.Neighbours = slices.DeleteFunc(c.Neighbours, own)
}

func (r Request) asksAgents() bool {
	return r.Place.Dir != "" && r.Act != RestorePolicy && !r.Fresh && !r.Begun
}

func (r Request) deletes() bool { return r.Act == Erase || r.Act == Reclaim }

// minds reports whether the act would harm a user.
func (r Request) minds(user User, empty bool) bool {
	switch {
	case slices.Contains(r.Own, user.Object):
		return false
	case r.Into.Name != "" && user.Claim == r.Into:
		return user.Use == Active
	case r.Begun: // a transfer that comes later is the one that is refused
		return user.Use == Active && user.Object.Kind != "Transfer"
	case r.Act == Overwrite && empty:
		return user.Use == Active
	case r.Act == Overwrite: // a host directory is copied for a workload that is stopped meanwhile
		return user.Use != Planned && user.Use != Offered
	case r.Act == Leave:
		return user.Use >= Planned && user.Object.Kind != "Transfer"
	case r.Act == RestorePolicy: // a transfer is over long before the claim is deleted
		return user.Object.Kind != "Transfer"
	}
	return true
}

func (r Request) remedy() string {
	if r.Act == Adopt || r.Act == Overwrite {
		return "remove that first, or choose another place"
	}
	return "remove that first"
}
