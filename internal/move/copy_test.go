package move

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/preflight"
	"volume-mover/test/harness"
)

func TestARevertWithNoSenderCountsThePodsThatWaitForItsClaim(t *testing.T) {
	m := offlineMove(t, "spec: {discardNewWrites: true, partner: {side: source}, link: {gone: true}}")
	if !m.revertsAlone() {
		t.Fatal("it has a sender")
	}
	waiting := harness.Parse[[]corev1.Pod](t, "[metadata: {ownerReferences: [{kind: ReplicaSet, controller: true}]}]")
	m.journalFence(1, preflight.Plan{Awaiting: waiting})
	if pods := m.Status.Fence.Pods; pods != 1 {
		t.Errorf("it would end once %d pods are ready", pods)
	}
}
