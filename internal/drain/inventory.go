package drain

import (
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/problem"
)

// Mobility says whether a claim can leave its node.
type Mobility string

// The kinds of Mobility.
const (
	Movable Mobility = "Movable"
	Blocked Mobility = "Blocked"
	Moving  Mobility = "Moving"
	// NotLocal is a claim whose data would outlive any one node, or that has none.
	NotLocal Mobility = "NotLocal"
)

// Entry is what is known of one claim. `mover-ctl volumes` prints it with -o.
type Entry struct {
	Namespace    string `json:"namespace"`
	Claim        string `json:"claim"`
	Volume       string `json:"volume,omitempty"`
	StorageClass string `json:"storageClass,omitempty"`
	// Block says that it is a raw device, which is copied whole, and so is not measured.
	Block bool `json:"block,omitempty"`
	// Node is the one that the data would go with.
	Node           string `json:"node,omitempty"`
	RequestedBytes int64  `json:"requestedBytes"`
	// UsedBytes is what a copy would take, as measured from MeasuredAt on.
	UsedBytes  *int64       `json:"usedBytes,omitempty"`
	MeasuredAt *metav1.Time `json:"measuredAt,omitempty"`
	// Measuring says that an agent is at work on a newer figure.
	Measuring bool      `json:"measuring,omitempty"`
	Workloads []string  `json:"workloads"`
	OldCopies []OldCopy `json:"oldCopies"`
	State     Mobility  `json:"state"`
	// TargetNode is where it is going by Move, or where it could go.
	TargetNode string         `json:"targetNode,omitempty"`
	Move       string         `json:"move,omitempty"`
	Reason     problem.Reason `json:"reason,omitempty"`
	Message    string         `json:"message,omitempty"`
}

// OldCopy is one that a move keeps.
type OldCopy struct {
	Move  string `json:"move"`
	Node  string `json:"node"`
	Bytes int64  `json:"bytes"`
}

// Inventory is the claims of a namespace, or with "" of all, that have anything on a node, or with "" on any.
type Inventory struct {
	whole     *planner
	homes     []home
	oldCopies map[types.NamespacedName][]OldCopy
	moving    map[types.NamespacedName]*api.VolumeMove
}

// NewInventory needs the facts of all namespaces.
func NewInventory(cluster *facts.Cluster, namespace, node string) *Inventory {
	v := &Inventory{
		whole:     newPlanner(cluster, &api.NodeDrain{}, sight{}),
		oldCopies: map[types.NamespacedName][]OldCopy{},
		moving:    map[types.NamespacedName]*api.VolumeMove{},
	}
	for i := range cluster.Moves {
		v.note(&cluster.Moves[i])
	}
	v.homes = slices.DeleteFunc(v.whole.homes(), func(h home) bool {
		copyThere := slices.ContainsFunc(v.oldCopies[claimKey(h.Namespace, h.Name)],
			func(old OldCopy) bool { return old.Node == node })
		there := node == "" || h.local && h.node == node || copyThere
		return !there || namespace != "" && h.Namespace != namespace
	})
	return v
}

func (v *Inventory) note(move *api.VolumeMove) {
	if !move.Status.Phase.Ended() {
		for _, name := range slices.Concat(move.Spec.Claims, claimsOf(move)) {
			v.moving[claimKey(move.Spec.Namespace, name)] = move
		}
	}
	for i := range move.Status.Volumes {
		journal := &move.Status.Volumes[i]
		if !move.KeepsOldCopy() || !journal.Held() || journal.ReusedBy != "" || journal.OldCopy == api.OldCopyGone {
			continue
		}
		old := OldCopy{Move: move.Name, Node: move.Status.SourceNode}
		if journal.Result != nil && !move.Receives() {
			old.Bytes = journal.Result.StoredBytes
		}
		key := claimKey(move.Spec.Namespace, journal.Claim)
		v.oldCopies[key] = append(v.oldCopies[key], old)
	}
}

func (v *Inventory) plannerOn(node string, seen sight) *planner {
	method := api.Method{KeepFree: api.DefaultKeepFree}
	return v.whole.on(node, api.NodeDrainSpec{Pacing: api.Pacing{Method: method}}, seen)
}

// Questions has those claims measured of which there is no survey that began after a time, and none under way.
func (v *Inventory) Questions(kept []api.Survey, after time.Time) (specs []api.SurveySpec) {
	sizes := sizesIn(kept)
	for node, claims := range byNode(v.homes) {
		if _, unready := v.whole.Site(node); unready != nil {
			continue
		}
		questions := v.plannerOn(node, sight{}).sizeQuestions(claims)
		questions = slices.DeleteFunc(questions, func(q api.DirectoryQuestion) bool {
			known := sizes[node][q.Name]
			return known.pending || known.survey != nil && known.survey.CreationTimestamp.After(after)
		})
		specs = append(specs, surveysOf(node, questions)...)
	}
	return specs
}

// size is what the surveys that are kept say of one directory.
type size struct {
	// survey is the latest that has the answer.
	survey  *api.Survey
	answer  api.DirectoryAnswer
	pending bool
}

// sizesIn is by node, and by the name of the question.
func sizesIn(kept []api.Survey) map[string]map[string]size {
	sizes := map[string]map[string]size{}
	for i := range kept {
		survey := &kept[i]
		if sizes[survey.Spec.Node] == nil {
			sizes[survey.Spec.Node] = map[string]size{}
		}
		ofNode := sizes[survey.Spec.Node]
		for _, question := range survey.Spec.Directories {
			known := ofNode[question.Name]
			answer := survey.Status.Directory(question.Name)
			newer := known.survey == nil || known.survey.CreationTimestamp.Before(&survey.CreationTimestamp)
			if !survey.Status.Answered {
				known.pending = true
			} else if answer != nil && newer {
				known.survey = survey
				known.answer = *answer
			}
			ofNode[question.Name] = known
		}
	}
	return sizes
}

// Superseded names the surveys that have nothing to say which a later one does not.
func Superseded(kept []api.Survey) (names []string) {
	needed := map[string]bool{}
	for _, ofNode := range sizesIn(kept) {
		for _, known := range ofNode {
			if known.survey != nil {
				needed[known.survey.Name] = true
			}
		}
	}
	for i := range kept {
		if kept[i].Status.Answered && !needed[kept[i].Name] {
			names = append(names, kept[i].Name)
		}
	}
	return names
}

// Entries judges each claim as if it were the only one to move.
func (v *Inventory) Entries(kept []api.Survey) []Entry {
	entries := make([]Entry, len(v.homes))
	byKey := map[types.NamespacedName]*Entry{}
	for i, h := range v.homes {
		entries[i] = v.describe(h)
		byKey[claimKey(h.Namespace, h.Name)] = &entries[i]
	}
	sizes := sizesIn(kept)
	var judges errgroup.Group
	judges.SetLimit(runtime.GOMAXPROCS(0))
	for node, claims := range byNode(v.homes) {
		judges.Go(func() error {
			v.judge(node, claims, sizes[node], byKey)
			return nil
		})
	}
	_ = judges.Wait() // none fails
	return entries
}

// describe leaves the state empty if it takes a plan to tell.
func (v *Inventory) describe(h home) Entry {
	key := claimKey(h.Namespace, h.Name)
	e := Entry{
		Namespace: h.Namespace, Claim: h.Name, Volume: h.Spec.VolumeName,
		StorageClass:   volumehelpers.GetPersistentVolumeClaimClass(h.PersistentVolumeClaim),
		Block:          facts.BlockClaim(h.PersistentVolumeClaim),
		RequestedBytes: h.Spec.Resources.Requests.Storage().Value(),
		Workloads:      append([]string{}, v.whole.workloadsOf(h.Namespace, []string{h.Name})...),
		OldCopies:      append([]OldCopy{}, v.oldCopies[key]...),
	}
	if h.local {
		e.Node = h.node
	}
	switch move := v.moving[key]; {
	case move != nil:
		e.State = Moving
		e.Move = move.Name
		_, e.TargetNode = move.Nodes()
	case h.volume == nil:
		e.State = NotLocal
		e.Message = "it has no volume"
	case h.left():
		e.State = NotLocal
		e.Node = ""
		e.Message = "its data has gone to " + h.volume.Annotations[api.LeftForAnnotation]
	case !h.local:
		e.State = NotLocal
		e.Message = "it is not tied to one node"
	case h.node == "":
		e.State = Blocked
		e.Reason = h.lost().Reason
		e.Message = h.lost().Error()
	}
	return e
}

// judge completes the entries of one node's claims, and touches no other.
func (v *Inventory) judge(node string, claims []claim, sizes map[string]size, entries map[types.NamespacedName]*Entry) {
	seen := sight{answers: map[string]api.DirectoryAnswer{}}
	for name, known := range sizes {
		seen.answers[name] = known.answer
	}
	p := v.plannerOn(node, seen)
	var undecided []claim
	for _, c := range p.measured(claims) {
		e := entries[claimKey(c.Namespace, c.Name)]
		known := sizes[questionName(p.dirOf(c.volume))]
		e.Measuring = known.pending
		if c.measured {
			e.UsedBytes = &c.bytes
			e.MeasuredAt = &known.survey.CreationTimestamp
		}
		if e.State == "" {
			undecided = append(undecided, c)
		}
	}
	targets := p.newPlacer(nil).hurry()
	for _, g := range p.group(undecided) {
		planned := targets.choose(g)
		for _, name := range planned.Claims {
			e := entries[claimKey(planned.Namespace, name)]
			e.State = Movable
			if planned.State == api.GroupBlocked {
				e.State = Blocked
			}
			e.TargetNode = planned.TargetNode
			e.Reason = planned.Reason
			e.Message = planned.Message
		}
	}
}
