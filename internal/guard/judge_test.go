package guard

import (
	"context"
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"volume-mover/internal/api"
	"volume-mover/internal/clusterapi"
	"volume-mover/test/harness"
)

// situationOf starts from a guarded node that has data, and changes it for each word.
func situationOf(t *testing.T, words string) *situation {
	s := &situation{
		name:        "a",
		node:        new(harness.Parse[corev1.Node](t, "{metadata: {name: a, uid: a}}")),
		guard:       new(harness.Parse[api.NodeGuard](t, "{status: {phase: Guarding, nodeUID: a}}")),
		mayHaveData: true,
	}
	drain := func(status string) func() {
		return func() { s.drain = new(harness.Parsef[api.NodeDrain](t, "{status: {%s}}", status)) }
	}
	changes := map[string]func(){
		"empty":     func() { s.mayHaveData = false },
		"dead":      func() { s.agentAway = true },
		"cordoned":  func() { s.node.Spec.Unschedulable = true },
		"evicted":   func() { s.guard.Status.Evictors = []string{"admin"} },
		"tripped":   func() { s.guard.Status.Tripwire = "gone" },
		"released":  func() { s.guard.Status.Phase = api.GuardReleased },
		"givenUp":   func() { s.node.Annotations = map[string]string{api.AllowDeleteAnnotation: "true"} },
		"restoring": func() { s.restoring = &api.KeptDirectory{} },
		"safe":      drain("nodeUID: a, phase: Succeeded, wasSafe: true"),
		"wasSafe":   drain("nodeUID: a, phase: Failed, wasSafe: true"),
		"otherSafe": drain("nodeUID: earlier, phase: Succeeded, wasSafe: true"),
		"writers":   drain("nodeUID: a, phase: Draining, reason: KeptInUse"),
		"machine": func() {
			s.machine = &clusterapi.Machine{}
			s.machine.Annotations = map[string]string{clusterapi.PreDrainHook: hookOwner}
		},
		"deleted": func() { s.machine.DeletionTimestamp = new(metav1.Now()) },
	}
	for word := range strings.FieldsSeq(words) {
		changes[word]()
	}
	return s
}

func TestHowAGuardStands(t *testing.T) {
	for words, want := range map[string]api.GuardPhase{
		"":                                       api.Guarding,
		"empty":                                  api.GuardIdle,
		"cordoned":                               api.Guarding,
		"tripped":                                api.Guarding,
		"cordoned tripped":                       api.GuardHolding,
		"cordoned evicted":                       api.GuardHolding,
		"cordoned evicted dead":                  api.GuardHolding,
		"cordoned evicted dead givenUp":          api.GuardReleased,
		"cordoned evicted safe":                  api.GuardReleased,
		"cordoned evicted otherSafe":             api.GuardHolding,
		"released safe":                          api.Guarding,
		"cordoned evicted released wasSafe":      api.GuardHolding,
		"cordoned evicted released wasSafe dead": api.GuardReleased,
		"machine deleted empty":                  api.GuardHolding,
		"machine deleted safe":                   api.GuardHolding,
		"machine deleted empty dead restoring":   api.GuardReleased,
		"empty restoring":                        api.Guarding,
		"cordoned evicted safe restoring":        api.GuardHolding,
		"cordoned released safe restoring":       api.GuardReleased,
	} {
		if got := situationOf(t, words).judge(); got.phase != want {
			t.Errorf("%q: it is %+v", words, got)
		}
	}
}

func TestWhichHooksAMachineHas(t *testing.T) {
	for words, want := range map[string][2]bool{
		"machine":                          {true, true},
		"machine cordoned safe":            {true, true},
		"machine deleted":                  {true, true},
		"machine deleted cordoned writers": {false, true},
		"machine deleted cordoned safe":    {false, false},
		"machine deleted givenUp":          {false, false},
	} {
		s := situationOf(t, words)
		has := s.annotationsFor(s.judge())
		if got := [2]bool{has[clusterapi.PreDrainHook] != "", has[clusterapi.PreTerminateHook] != ""}; got != want {
			t.Errorf("%q: it has %v", words, has)
		}
	}
}

func TestAGuardPodThatADrainWaitsForOutlastsAnUncordon(t *testing.T) {
	s := situationOf(t, "cordoned")
	pod := s.newGuardPod(&corev1.PodSpec{Containers: []corev1.Container{{}}})
	pod.DeletionTimestamp = new(metav1.Now())
	if !situationOf(t, "").spent(pod) {
		t.Error("one that is deleted from a node in use stays")
	}
	pod.Labels = s.labelsFor(pod)
	if situationOf(t, "").spent(pod) {
		t.Error("it is let go")
	}
}

func TestAnyNodesNameMakesThatOfAPod(t *testing.T) {
	const longestStem = 58 // the API server cuts it there
	s := situationOf(t, "")
	for length := range 60 {
		s.name = strings.Repeat("a", length+1) + ".compute.internal"
		stem := s.newGuardPod(&corev1.PodSpec{Containers: []corev1.Container{{}}}).GenerateName
		name := stem[:min(len(stem), longestStem)] + "x7k2p"
		if faults := validation.IsDNS1123Subdomain(name); len(faults) > 0 {
			t.Errorf("%s: %v", name, faults)
		}
	}
}

func TestAWriteThatIsRefusedHoldsUpOnlyItsOwnList(t *testing.T) {
	done := ""
	note := func(name string, err error) write {
		return func(context.Context) error {
			done += name
			return err
		}
	}
	refused := errors.New("refused")
	err := inOrder(t.Context(), apart([]write{note("a", refused), note("b", nil)}, []write{note("c", nil)}))
	if done != "ac" || !errors.Is(err, refused) {
		t.Errorf("it has made %q, with the error %v", done, err)
	}
}
