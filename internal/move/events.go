package move

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/objects"
	"volume-mover/internal/problem"
)

// eventsBetween is what a change of the status is worth telling. A failure, and a wait that has
// a remedy, get an event with their own reason.
func eventsBetween(before *api.VolumeMoveStatus, m *api.VolumeMove) (events []objects.News) {
	now := &m.Status
	normal := func(reason, message string) { events = append(events, objects.Normal(reason, message)) }
	warn := func(reason, message string) { events = append(events, objects.Warning(reason, message)) }
	left := func(from, to api.Step) bool { return before.Step == from && now.Step == to }
	source, target := m.Nodes()
	switch {
	case left(api.StepLock, api.StepProvision):
		normal("MoveStarted", fmt.Sprintf("copying from %s to %s", source, target))
	case left(api.StepCopy, api.StepFence) && m.Paired():
		normal("Fencing", "the last pass begins, together with move "+m.Spec.Partner.Move+m.Spec.Partner.Where())
	case left(api.StepRestart, api.StepKeepOld) && m.Departs():
		normal("Moved", "the claim stays Lost, since its data is now in namespace "+
			m.Spec.Partner.Namespace+m.Spec.Partner.Where())
	case left(api.StepCopy, api.StepFence):
		normal("Fencing", "the claim will show as Lost while its pods restart on "+target)
	case left(api.StepRestart, api.StepKeepOld):
		normal("Moved", "the volume is on "+target)
	case left(api.StepRestart, api.StepGoBack):
		warn("GoingBack", now.Net.Cause.Detail)
	case left(api.StepUnfence, api.StepCopy):
		warn("CutoverAbandoned", now.Abandoned)
	case left(api.StepRollBack, api.StepDeleteNew), left(api.StepGoBack, api.StepDone):
		warn("Move"+string(now.Phase), now.Message)
	}
	if len(now.Problems) == 0 || now.Reason == before.Reason || now.Reason.Chosen() || now.Reason == problem.Cancelled {
		return events
	}
	failed := before.Abort == nil && now.Abort != nil
	if failed || now.Problems[0].Remedy != "" || now.Reason == problem.Stalled {
		warn(string(now.Reason), now.Message)
	}
	return events
}

// announce puts an event on each claim, or on the move if it has none. A move never waits for one.
func (m *move) announce(ctx context.Context, n objects.News) {
	var subjects []corev1.ObjectReference
	for _, v := range m.Volumes() {
		subjects = append(subjects, corev1.ObjectReference{
			APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: m.Spec.Namespace, Name: v.Claim,
			UID: v.BoundClaimUID(),
		})
	}
	if len(subjects) == 0 {
		subjects = append(subjects, corev1.ObjectReference{
			APIVersion: api.GroupVersion.String(), Kind: "VolumeMove", Name: m.Name, UID: m.UID,
		})
	}
	n.Message = fmt.Sprintf("VolumeMove %s: %s", m.Name, n.Message)
	if err := m.live.Announce(ctx, n, subjects...); err != nil {
		m.log.Warn("cannot record an event", "move", m.Name, "error", err)
	}
}
