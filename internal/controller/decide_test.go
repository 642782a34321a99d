package controller

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
)

func seconds(n float64) metav1.Duration {
	return metav1.Duration{Duration: time.Duration(n * float64(time.Second))}
}

func TestPassesRepeatUntilTheyStopGettingShorter(t *testing.T) {
	for _, c := range []struct {
		round      int64
		last, took float64
		want       bool
	}{
		{1, 0, 600, false}, {1, 0, 0.2, true}, {2, 600, 40, false}, {3, 40, 38, true}, {3, 40, 70, true}, {manyPasses, 40, 10, true},
	} {
		if got := converged(api.Passes{Round: c.round, Ended: c.round - 1, Last: seconds(c.last)}, seconds(c.took).Duration); got != c.want {
			t.Errorf("%+v: converged is %v", c, got)
		}
	}
}

func TestWhatHoldsACutoverBack(t *testing.T) {
	for want, change := range map[string]func(*api.VolumeMove){
		"":                    func(*api.VolumeMove) {},
		"kept fresh":          func(m *api.VolumeMove) { m.Spec.Cutover = api.CutoverManual },
		"about 6m40s, over":   func(m *api.VolumeMove) { m.Status.Passes.Last = seconds(400) },
		"about 17m14s, over":  func(m *api.VolumeMove) { m.Spec.Verify, m.Status.Progress.TotalBytes = api.VerifyFull, 100<<30 },
		"too slow, so the wo": func(m *api.VolumeMove) { m.Status.Abandoned = "too slow" },
	} {
		m := &api.VolumeMove{Spec: api.VolumeMoveSpec{Method: api.Method{MaxDowntime: seconds(300)}}}
		m.Status.Passes.Last = seconds(10)
		change(m)
		if got := holdReason(m); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("wanted %q, got %q", want, got)
		}
		if m.Spec.CutoverRequests++; holdReason(m) != "" {
			t.Errorf("a request did not overrule %q", want)
		}
	}
}
