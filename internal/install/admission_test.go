package install

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestARefusalLastsOnlyWhileNoPodIsMade(t *testing.T) {
	refused := []corev1.Event{{}}
	var admission Admission
	now := time.Now()
	for _, step := range []struct {
		name    string
		after   time.Duration
		rollout Rollout
		want    bool
	}{
		{"when it is first seen", 0, Rollout{refusals: refused}, false},
		{"soon after", settling - time.Second, Rollout{refusals: refused}, false},
		{"after a pod was made", settling, Rollout{refusals: refused, admitted: 1}, false},
		{"after none was made", settling, Rollout{refusals: refused, admitted: 1}, true},
		{"once no pod is lacking", settling, Rollout{}, false},
		{"when another is first seen", settling, Rollout{refusals: refused}, false},
	} {
		now = now.Add(step.after)
		if got := admission.lasts(step.rollout, now); got != step.want {
			t.Errorf("%s, it lasts: %t", step.name, got)
		}
	}
}

func TestOnlyThePodsOfARefusedOwnerShowThatItIsAdmitted(t *testing.T) {
	podOf := func(owner types.UID) corev1.Pod {
		owners := []metav1.OwnerReference{{UID: owner, Controller: new(true)}}
		return corev1.Pod{ObjectMeta: metav1.ObjectMeta{OwnerReferences: owners}}
	}
	refusal := corev1.Event{InvolvedObject: corev1.ObjectReference{UID: "agents"}}
	pods := []corev1.Pod{podOf("agents"), podOf("a move"), {}}
	if got := admitted(pods, []corev1.Event{refusal, refusal}); got != 1 {
		t.Errorf("%d pods count", got)
	}
}
