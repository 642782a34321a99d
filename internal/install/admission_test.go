package install

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func TestARefusalLastsOnlyWhileNoPodIsMade(t *testing.T) {
	refused := []corev1.Event{{}}
	var admission Admission
	now := time.Now()
	for _, step := range []struct {
		name    string
		rollout Rollout
		want    bool
	}{
		{"when it is first seen", Rollout{refusals: refused, pods: 1}, false},
		{"after a pod was made", Rollout{refusals: refused, pods: 2}, false},
		{"after none was made", Rollout{refusals: refused, pods: 2}, true},
		{"once no pod is lacking", Rollout{pods: 2}, false},
	} {
		if got := admission.lasts(step.rollout, now); got != step.want {
			t.Errorf("%s, it lasts: %t", step.name, got)
		}
		now = now.Add(settling)
	}
}
