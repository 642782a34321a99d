package gate

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/paths"
	"volume-mover/internal/problem"
)

// Answers are those to Questions, by node.
type Answers map[string]api.SurveyStatus

// questionName fits any path into the length that a Survey allows.
func questionName(dir string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(dir))) }

// at is what an agent saw at a place, or nil if none was asked.
func (a Answers) at(place Place) *api.DirectoryAnswer {
	status := a[place.Node]
	return status.Directory(questionName(place.Dir))
}

// Questions asks about the place, and about whatever else may be the same data on a filesystem that nodes share.
func Questions(c *facts.Cluster, r Request) []api.SurveySpec {
	if !r.asksAgents() {
		return nil
	}
	specs := []api.SurveySpec{{Node: r.Place.Node, Others: Others(c, r.Place.Node)}}
	places := []Place{r.Place}
	if canAsk(c, r.Survivor, r.AwaitSurvivor) {
		places = append(places, r.Survivor)
	}
	for _, other := range namesakes(c, r) {
		if sameKernel(c, r.Place.Node, other.place.Node) && canAsk(c, other.place, false) {
			places = append(places, other.place)
		}
	}
	for _, place := range places {
		i := slices.IndexFunc(specs, func(spec api.SurveySpec) bool { return spec.Node == place.Node })
		if i < 0 {
			i = len(specs)
			specs = append(specs, api.SurveySpec{Node: place.Node})
		}
		question := api.DirectoryQuestion{Name: questionName(place.Dir), Path: place.Dir, Form: place.Form}
		question.Exclusive = place.Form == api.FormDevice && r.Act != Leave &&
			place.Node == r.Place.Node && place.Dir == r.Place.Dir
		if !slices.Contains(specs[i].Directories, question) {
			specs[i].Directories = append(specs[i].Directories, question)
		}
	}
	return specs
}

// canAsk reports whether a place is in the reach of an agent that is ready, or that is worth waiting for.
func canAsk(c *facts.Cluster, place Place, await bool) bool {
	agent := facts.Find(c.Agents, place.Node)
	if place.Dir == "" || agent != nil && facts.Unreached(agent, place.Form, place.Dir) != nil {
		return false
	}
	_, unready := c.Site(place.Node)
	return unready == nil || await
}

// sameKernel reports whether two nodes are containers on one machine, which can share a local filesystem.
// No other namesake is asked, since hundreds of nodes may each have a disk at one path.
func sameKernel(c *facts.Cluster, a, b string) bool {
	one, other := facts.Find(c.Nodes, a), facts.Find(c.Nodes, b)
	return one != nil && other != nil && one.Status.NodeInfo.BootID == other.Status.NodeInfo.BootID
}

// namesake is a volume of another node whose path overlaps the place's.
type namesake struct {
	user  User
	place Place
}

func namesakes(c *facts.Cluster, r Request) (found []namesake) {
	for i := range c.Volumes {
		pv := &c.Volumes[i]
		dir := facts.Directory(pv)
		own := slices.Contains(r.Own, problem.Volume(pv.Name))
		if own || r.Place.Shared || !paths.Overlap(dir, r.Place.Dir) || paths.OfTheSystem(dir) {
			continue
		}
		if nodes := facts.NodesOf(c.Nodes, pv); len(nodes) > 0 && !slices.Contains(nodes, r.Place.Node) {
			found = append(found, namesake{volumeUser(pv), Place{Node: nodes[0], Dir: dir, Form: facts.FormOf(pv)}})
		}
	}
	return found
}

// usersOnOtherNodes takes a namesake on a networked filesystem for a user, unless its agent shows otherwise.
func usersOnOtherNodes(c *facts.Cluster, r Request, seen *api.DirectoryAnswer, answers Answers) (users []User) {
	for _, other := range namesakes(c, r) {
		same := seen.Place != nil && seen.Place.Networked && namedAlikeEverywhere(r.Place)
		if there := answers.at(other.place); there != nil && there.Error == "" {
			same = seen.Overlaps(there)
		}
		if same {
			users = append(users, other.user)
		}
	}
	return users
}

// namedAlikeEverywhere is false for a name such as /dev/sdb, which each node gives to a disk of its own choosing.
func namedAlikeEverywhere(place Place) bool {
	return place.Form != api.FormDevice || paths.Within("/dev/disk/by-id", place.Dir)
}

func judgeDirectory(r Request, seen *api.DirectoryAnswer) []*problem.Problem {
	node := problem.Node(r.Place.Node)
	unseenDevice := seen != nil && seen.Error != "" && r.Place.Form == api.FormDevice
	switch {
	case r.Act == Leave && seen != nil && !unseenDevice: // its passes report the rest
		return []*problem.Problem{MountInside(r.Place, seen), Held(r.Place, seen)}
	case seen == nil:
		return []*problem.Problem{problem.New(problem.DirectoryUnreadable, node, "no agent has looked at %s", r.Place).
			WithRemedy("try again")}
	case seen.Error != "":
		return []*problem.Problem{
			problem.New(problem.DirectoryUnreadable, node, "%s cannot be looked at: %s", r.Place, seen.Error),
		}
	case r.Place.Form == api.FormDevice:
		return []*problem.Problem{judgeDevice(r, seen)}
	case r.Pin != "" && seen.Pin != "" && seen.Pin != r.Pin:
		return []*problem.Problem{
			problem.New(problem.DirectoryReplaced, node, "%s is not the directory that was moved", r.Place).
				WithRemedy("if its disk is unmounted, mount it, and otherwise look at it and delete it by hand"),
		}
	case r.MustBeEmpty && !seen.Empty:
		return []*problem.Problem{problem.New(problem.DataInUse, node, "%s holds other data", r.Place)}
	case r.Act == Reclaim && seen.Place == nil && !seen.Empty:
		return []*problem.Problem{problem.New(problem.AgentTooOld, problem.Agent(r.Place.Node),
			"the agent on %s is too old to see whether something is mounted in %q", r.Place.Node, r.Place.Dir).
			WithRemedy("upgrade it with `mover-ctl install`")}
	}
	return []*problem.Problem{MountInside(r.Place, seen), mountedElsewhere(r.Place, seen)}
}

// MountInside is the problem if an agent has found something mounted below a place, or nil.
func MountInside(place Place, seen *api.DirectoryAnswer) *problem.Problem {
	if len(seen.Mounts) == 0 {
		return nil
	}
	return problem.New(problem.MountInside, problem.Node(place.Node),
		"%s has a mount point inside it, at %s", place, quoted(seen.Mounts)).WithRemedy("unmount that first")
}

func mountedElsewhere(place Place, seen *api.DirectoryAnswer) *problem.Problem {
	if len(seen.MountedAt) == 0 {
		return nil
	}
	return problem.New(problem.MountedElsewhere, problem.Node(place.Node),
		"data of %s is also mounted at %s", place, quoted(seen.MountedAt)).WithRemedy("unmount that first")
}

func quoted(dirs []string) string {
	each := make([]string, len(dirs))
	for i, dir := range dirs {
		each[i] = fmt.Sprintf("%q", dir)
	}
	return strings.Join(each, " and ")
}

// Missing says why a directory cannot count as a copy, or returns "". With no pin, any will do.
func Missing(seen *api.DirectoryAnswer, pin string) string {
	switch {
	case seen.Error != "":
		return "cannot be read (" + seen.Error + ")"
	case seen.Pin == "" || pin != "" && seen.Pin != pin:
		return "was removed or replaced"
	}
	return ""
}

func judgeSurvivor(r Request, seen, survivor *api.DirectoryAnswer) *problem.Problem {
	if seen == nil || survivor == nil {
		return nil
	}
	node := problem.Node(r.Survivor.Node)
	if survivor.Error == "" && seen.Overlaps(survivor) {
		return problem.New(problem.DataInUse, node, "%s is the same data as %s, which is in use", r.Place, r.Survivor).
			WithRemedy("both nodes have that filesystem, so there is no second copy")
	}
	trouble := Missing(survivor, r.SurvivorPin)
	if !r.deletes() || seen.Empty || trouble == "" {
		return nil
	}
	return problem.New(problem.LastCopy, node, "%s %s, so %s may be the last copy", r.Survivor, trouble, r.Place).
		WithRemedy("if a disk is unmounted, mount it, and if all is as it should be, delete the copy by hand")
}
