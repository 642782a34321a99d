package drain

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/paths"
)

// maxQuestions is the most that one Survey takes.
const maxQuestions = 256

// Questions asks the node's agent about each directory that may have data, in as many surveys as that takes.
// The node must be in the cluster.
func Questions(cluster *facts.Cluster, drain *api.NodeDrain) []api.SurveySpec {
	return surveysOf(drain.Name, newPlanner(cluster, drain, sight{}).questions())
}

func surveysOf(node string, questions []api.DirectoryQuestion) (specs []api.SurveySpec) {
	for some := range slices.Chunk(questions, maxQuestions) {
		specs = append(specs, api.SurveySpec{Node: node, Directories: some})
	}
	return specs
}

// questionName is made from the path, so that an answer is never taken for that about another directory.
func questionName(dir string) string { return fmt.Sprintf("%.12x", sha256.Sum256([]byte(dir))) }

// questions has the claims that may move measured, and all else only looked at.
func (p *planner) questions() []api.DirectoryQuestion {
	measure := map[string]bool{}
	for _, dir := range p.hostDirs() {
		measure[dir.path] = false
	}
	for _, v := range p.volumes() {
		if dir := p.dirOf(v.PersistentVolume); dir != "" && !p.isOldCopy(v.PersistentVolume) {
			mayMove := v.pvc != nil && p.covers(v.pvc.Namespace) && (v.tie == tiedHere || !v.usedOnlyElsewhere())
			measure[dir] = measure[dir] || mayMove
		}
	}
	return p.questionsFor(measure)
}

// sizeQuestions has some of the node's claims measured.
func (p *planner) sizeQuestions(claims []claim) []api.DirectoryQuestion {
	measure := map[string]bool{}
	for _, c := range claims {
		if dir := p.dirOf(c.volume); dir != "" {
			measure[dir] = true
		}
	}
	return p.questionsFor(measure)
}

// questionsFor takes directories, each with whether to measure it.
func (p *planner) questionsFor(measure map[string]bool) (questions []api.DirectoryQuestion) {
	for _, dir := range slices.Sorted(maps.Keys(measure)) {
		if !p.outOfReach(dir) {
			question := api.DirectoryQuestion{Name: questionName(dir), Path: dir, Measure: measure[dir]}
			question.Form = p.formAt(dir)
			questions = append(questions, question)
		}
	}
	return questions
}

// dirOf is where the agent can look at a volume now, or "". To look at a device takes a pod,
// which is worth it only to see whether a spare one is blank.
func (p *planner) dirOf(pv *corev1.PersistentVolume) string {
	if facts.Block(pv) && pv.Status.Phase != corev1.VolumeAvailable {
		return ""
	}
	mount := facts.Mount(pv)
	if mount == "" || p.agent == nil || p.agent.Status.KubeletPods == "" {
		return facts.Directory(pv)
	}
	var users []corev1.Pod
	for _, pod := range p.podsUsing(pv) {
		if !facts.Finished(pod) {
			users = append(users, *pod)
		}
	}
	if pod := facts.Mounter(users, p.node.Name); pod != nil {
		return facts.MountPath(p.agent, pod, mount)
	}
	return ""
}

// outOfReach reports whether the agent is known to be unable to look at a directory.
func (p *planner) outOfReach(dir string) bool {
	if p.agent == nil {
		return false
	}
	mounted := paths.Within(p.agent.Status.KubeletPods, dir)
	return !mounted && facts.Unreached(p.agent, p.formAt(dir), dir) != nil
}

// formAt tells the paths of the node's block volumes from its directories.
func (p *planner) formAt(dir string) api.Form {
	return api.FormOf(p.devices[dir] && p.HasDevice(p.node.Name, dir))
}

// sight is what the agent has seen, by the name of the question.
type sight struct {
	answers map[string]api.DirectoryAnswer
	// hopeful takes all that the agent could be asked about for empty. What is live even so needs no agent to tell.
	hopeful bool
	// fearful takes all that for occupied. What is not live even so needs none either.
	fearful bool
}

func sightOf(statuses []api.SurveyStatus) sight {
	s := sight{answers: map[string]api.DirectoryAnswer{}}
	for _, status := range statuses {
		for _, answer := range status.Directories {
			s.answers[answer.Name] = answer
		}
	}
	return s
}

// answersAll reports whether no question is open.
func (s sight) answersAll(questions []api.DirectoryQuestion) bool {
	return !slices.ContainsFunc(questions, func(question api.DirectoryQuestion) bool {
		_, answered := s.answers[question.Name]
		return !answered
	})
}

// contents is what is known of a directory.
type contents int

const (
	// unreadable is also one that the agent has not been asked about.
	unreadable contents = iota
	outsideRoots
	// empty is also one that does not exist.
	empty
	occupied
)

func (p *planner) contentsOf(dir string) contents {
	answer, answered := p.sight.answers[questionName(dir)]
	switch {
	case dir == "":
		return unreadable
	case p.outOfReach(dir):
		return outsideRoots
	case p.sight.hopeful:
		return empty
	case p.sight.fearful:
		return occupied
	case !answered || answer.Error != "":
		return unreadable
	case answer.Pin == "" || answer.Empty:
		return empty
	}
	return occupied
}

// sizeOf is what the agent has measured of a volume.
func (p *planner) sizeOf(pv *corev1.PersistentVolume) (bytes int64, measured bool) {
	answer := p.sight.answers[questionName(p.dirOf(pv))]
	return answer.Bytes, answer.Error == "" && answer.Pin != ""
}
