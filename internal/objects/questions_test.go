package objects

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
)

func TestAnAnswerIsStaleIfItIsOldOrMissesAPath(t *testing.T) {
	now := Dated(metav1.ObjectMeta{})
	hourAgo := time.Now().Add(-time.Hour).Format(time.RFC3339)
	for name, c := range map[string]struct {
		metadata metav1.ObjectMeta
		inUse    []string
		stale    bool
	}{
		"fresh":          {now, []string{"/a", "/b"}, false},
		"a path is gone": {now, []string{"/b"}, false},
		"a path is new":  {now, []string{"/a", "/link"}, true},
		"old":            {metav1.ObjectMeta{Annotations: map[string]string{askedAt: hourAgo}}, nil, true},
		"of no date":     {metav1.ObjectMeta{}, nil, true},
	} {
		survey := &api.Survey{ObjectMeta: c.metadata, Spec: api.SurveySpec{Others: []string{"/a", "/b"}}}
		if OldOrPartial(survey, api.SurveySpec{Others: c.inUse}) != c.stale {
			t.Errorf("%s: should give %t", name, c.stale)
		}
	}
}

// Each of two agents waits in vain for a lender, and is asked again whenever its answer has grown old.
func TestTwoSlowFailuresAreSeenTogetherWhicheverBeganFirst(t *testing.T) {
	const patience = 2 * time.Minute
	oldAt := func(age time.Duration) bool {
		survey := &api.Survey{}
		survey.Annotations = map[string]string{askedAt: time.Now().Add(-age).Format(time.RFC3339Nano)}
		survey.Status.Waited.Duration = patience
		survey.Status.Directories = []api.DirectoryAnswer{{Error: "no pod lends it"}}
		return Old(survey, survey.Spec)
	}
	for lag := time.Duration(0); lag < 2*patience; lag += 5 * time.Second {
		ages := []time.Duration{lag, 0}
		for elapsed := time.Duration(0); min(ages[0], ages[1]) < patience; elapsed += time.Second {
			if elapsed > 2*patience {
				t.Fatalf("with one asked %s before the other, there are never two answers", lag)
			}
			for i := range ages {
				ages[i] += time.Second
				if oldAt(ages[i]) {
					ages[i] = 0
				}
			}
		}
	}
}

func TestAnAnswerThatCouldAllowSomethingIsNotKeptForLonger(t *testing.T) {
	survey := &api.Survey{}
	survey.Annotations = map[string]string{askedAt: time.Now().Add(-3 * time.Minute).Format(time.RFC3339)}
	survey.Status.Waited.Duration = 2 * time.Minute
	survey.Status.Directories = []api.DirectoryAnswer{{Error: "no pod lends it"}, {Pin: "pin"}}
	if !Old(survey, survey.Spec) {
		t.Error("what was seen a minute ago still counts")
	}
}
