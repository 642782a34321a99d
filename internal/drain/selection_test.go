package drain

import (
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/test/harness"
)

// estateScene has a claim of each kind. All are on the node old, but for data-pg-1.
func estateScene(t *testing.T) *scene {
	s := newScene(t)
	s.claim("bare", 1)
	s.pod("", "bare").OwnerReferences = nil
	s.claim("data-pg-0", 60)
	s.claim("data-pg-1", 1).Spec.NodeAffinity = facts.AffinityTo(&s.Nodes[0])
	s.StatefulSets = append(s.StatefulSets, harness.Parse[appsv1.StatefulSet](s,
		"{metadata: {namespace: ns, name: pg}, spec: {volumeClaimTemplates: [{metadata: {name: data}}]}}"))
	s.claim("labelled", 50).Spec.StorageClassName = "slow"
	last(s.Claims).Labels = map[string]string{"app": "web"}
	remote := s.claim("remote", 1)
	remote.Spec.NodeAffinity = nil
	remote.Spec.Local = nil
	remote.Spec.NFS = &corev1.NFSVolumeSource{Server: "s", Path: "/"}
	s.Claims = append(s.Claims,
		harness.Parse[corev1.PersistentVolumeClaim](s,
			"{metadata: {namespace: ns, name: unbound}, status: {phase: Pending}}"))
	return s
}

func (s *scene) answerAll(specs []api.SurveySpec) (surveys []api.Survey) {
	for i, spec := range specs {
		survey := api.Survey{Spec: spec, Status: api.SurveyStatus{Answered: true}}
		survey.Name = fmt.Sprint("survey-", i)
		survey.CreationTimestamp = metav1.Now()
		for _, question := range spec.Directories {
			survey.Status.Directories = append(survey.Status.Directories, s.answer(question))
		}
		surveys = append(surveys, survey)
	}
	return surveys
}

func TestWhatASetSelects(t *testing.T) {
	for spec, want := range map[string]string{
		"select: {namespace: ns}":                                 "bare data-pg-0 data-pg-1 labelled",
		"select: {allNamespaces: true}, to: {size: 1Gi}":          "bare data-pg-0 data-pg-1 labelled remote",
		"select: {namespace: other}":                              "",
		"select: {namespace: ns, names: [statefulset/pg]}":        "data-pg-0 data-pg-1",
		"select: {namespace: ns, names: [pod/p0, pvc/remote]}":    "bare remote",
		"select: {namespace: ns, labels: app=web}":                "labelled",
		"select: {namespace: ns, fromClass: slow}":                "labelled",
		"select: {namespace: ns, fromNode: a}":                    "data-pg-1",
		"select: {namespace: ns, fromClass: typo}":                "SelectionInvalid",
		"select: {namespace: ns, fromNode: a, names: [pvc/bare]}": "SelectionInvalid",
		"select: {namespace: ns, fromNode: z}":                    "NodeNotFound",
		"select: {namespace: ns, names: [deployment/pg]}":         "SelectionInvalid",
		"select: {namespace: ns, labels: 'a in b'}":               "SelectionInvalid",
	} {
		set := harness.Parsef[api.MoveSet](t, "spec: {%s}", spec)
		var got []string
		selected, invalid := Select(&estateScene(t).Cluster, &set)
		if invalid != nil {
			got = []string{string(invalid.Reason)}
		} else {
			for _, g := range selected.Groups() {
				got = append(got, g.Claims...)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q", spec, got)
		}
	}
}

func TestWhereASetsClaimsGo(t *testing.T) {
	const pg = "select: {namespace: ns, names: [statefulset/pg]}"
	for manifest, want := range map[string]string{
		"spec: {select: {namespace: ns, fromNode: old}}":                          "bare> data-pg-0>a labelled>b",
		"spec: {" + pg + ", targetNodes: [b]}":                                    "data-pg-0>b data-pg-1>b",
		"spec: {" + pg + ", targetNodes: [a]}":                                    "data-pg-0>a",
		"spec: {select: {namespace: ns, names: [pvc/unbound]}, targetNodes: [a]}": "unbound>",
		// It has left the node meanwhile.
		"{spec: {select: {namespace: ns, fromNode: old}}, status: {phase: Rolling, " +
			"groups: [{namespace: ns, claims: [data-pg-1], state: Waiting}]}}": "",
		// Once it has begun, it keeps to its claims.
		"{spec: {" + pg + ", targetNodes: [b]}, status: {phase: Rolling, " +
			"groups: [{namespace: ns, claims: [data-pg-1], state: Waiting}]}}": "data-pg-1>b",
	} {
		s := estateScene(t)
		set := harness.Parsef[api.MoveSet](t, "%s", manifest)
		selected, invalid := Select(&s.Cluster, &set)
		if invalid != nil {
			t.Fatal(invalid)
		}
		answers := map[string][]api.SurveyStatus{}
		for _, survey := range s.answerAll(selected.Surveys()) {
			answers[survey.Spec.Node] = append(answers[survey.Spec.Node], survey.Status)
		}
		var got []string
		groups := selected.Plan(answers)
		for _, g := range groups {
			got = append(got, g.Claims[0]+">"+g.TargetNode)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %+v", manifest, groups)
		}
	}
}

func TestAnInventoryJudgesEachClaimByItself(t *testing.T) {
	s := estateScene(t)
	s.claim("huge", 500)
	s.claim("inner", 1).Spec.Local.Path = "/v/outer/inner"
	s.claim("outer", 1)
	s.oldCopy()
	inventory := NewInventory(&s.Cluster, "", "")
	kept := s.answerAll(inventory.Questions(nil, time.Now()))
	got := map[string]string{}
	for _, e := range inventory.Entries(kept) {
		used := int64(-1)
		if e.UsedBytes != nil {
			used = *e.UsedBytes
		}
		got[e.Claim] = fmt.Sprint(e.Node,
			" ", used, " ", e.State, e.Reason, ">", e.TargetNode, e.Workloads, len(e.OldCopies))
	}
	for claim, want := range map[string]string{
		"bare":      "old 1 BlockedBarePod>[pod/p0] 0",
		"data-pg-0": "old 60 Movable>a[statefulset/pg] 0",
		"labelled":  "old 50 Movable>a[] 0",
		"huge":      "old 500 BlockedNotEnoughSpace>[] 0",
		"outer":     "old 1 BlockedSharedDirectory>[] 0",
		"remote":    " -1 NotLocal>[] 0",
		"unbound":   " -1 NotLocal>[] 0",
		"x":         "a 1 Movable>b[] 1",
	} {
		if got[claim] != want {
			t.Errorf("%s is %q, and not %q", claim, got[claim], want)
		}
	}
	if again := inventory.Questions(kept, time.Now().Add(-time.Minute)); len(again) > 0 {
		t.Errorf("sizes that are fresh are measured again: %v", again)
	}
	later := s.answerAll(inventory.Questions(kept, time.Now().Add(time.Minute)))
	for i := range later {
		later[i].Name += "-later"
	}
	if doomed := Superseded(append(later, kept...)); len(doomed) != len(kept) || doomed[0] != kept[0].Name {
		t.Errorf("of %d surveys, it would delete %q", len(kept), doomed)
	}
}
