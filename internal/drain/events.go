package drain

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/objects"
)

// eventsBetween is what a change of a sequence's status is worth telling.
func eventsBetween(before, now *api.Standing) (events []objects.News) {
	changed := before.Phase != now.Phase
	if changed && (now.Phase == api.Draining || now.Phase == api.Rolling) {
		events = append(events, objects.Normal("Started", fmt.Sprintf("groups of claims to move: %d", len(now.Groups))))
	}
	for _, g := range now.Groups {
		known := slices.ContainsFunc(before.Groups, func(was api.DrainGroup) bool {
			return was.State == g.State && was.Namespace == g.Namespace && slices.Equal(was.Claims, g.Claims)
		})
		claims := g.Namespace + "/" + strings.Join(g.Claims, ",")
		switch {
		case known:
		case g.State == api.GroupMoving:
			events = append(events, objects.Normal("MoveStarted", claims+" is moving to "+g.TargetNode+", as "+g.Move))
		case g.State == api.GroupMoved:
			events = append(events, objects.Normal("Moved", claims+" is on "+g.TargetNode))
		case g.State == api.GroupFailed || g.State == api.GroupBlocked || g.State == api.GroupStarting:
			events = append(events, objects.Warning(string(g.Reason), claims+": "+g.Message))
		}
	}
	switch {
	case changed && now.Phase == api.Failed:
		events = append(events, objects.Warning(string(now.Reason), now.Message))
	case changed && now.Phase.Ended():
		events = append(events, objects.Normal(string(now.Phase), now.Message))
	}
	return events
}

// announce puts the events on the sequence, and those of a drain on its Node too. Nothing waits for one.
func (q *sequencer) announce(ctx context.Context) {
	subjects := []corev1.ObjectReference{objects.Subject(q.kind, q)}
	if drain, is := q.Object.(*api.NodeDrain); is && drain.Status.NodeUID != "" {
		subjects = append(subjects, objects.NodeSubject(drain.Name, drain.Status.NodeUID))
	}
	for _, news := range eventsBetween(q.before, q.status) {
		news.Message = q.kind + " " + q.GetName() + ": " + news.Message
		if err := q.live.Announce(ctx, news, subjects...); err != nil {
			q.log.Warn("cannot record an event", "name", q.GetName(), "error", err)
		}
	}
}
