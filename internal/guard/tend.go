package guard

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/objects"
	"volume-mover/internal/problem"
)

const (
	// finalizer keeps a NodeGuard until its hooks are lifted, and a guard pod until its node is released.
	finalizer = "mover.storage/guard"
	// fromLabel marks a NodeGuard that was made for a Node's label, and goes with that.
	fromLabel = "mover.storage/from-label"
	// remembered is how long such a guard waits for another Node of its name.
	remembered = 30 * 24 * time.Hour
)

// write is one change, with a precondition.
type write func(context.Context) error

// due lists the writes that a situation calls for, in their order. It changes nothing.
func (o *round) due(s *situation) []write {
	switch {
	case s.guard == nil && s.node != nil && facts.OptedIn(s.node):
		return []write{o.create(s.name)}
	case s.guard == nil:
		return o.withdrawPods(s)
	case s.guard.DeletionTimestamp != nil:
		return o.dismantle(s)
	case !controllerutil.ContainsFinalizer(s.guard, finalizer):
		return []write{o.setFinalizer(s.guard, controllerutil.AddFinalizer)}
	case s.node != nil && s.node.UID != s.guard.Status.NodeUID:
		return o.adopt(s)
	case s.unwanted():
		return o.retire(s.guard)
	}
	now := s.judge()
	// The status comes first: it is what the API server and the webhook go by, and it names the Machine.
	return slices.Concat(o.unhookFormer(s), o.store(s, now),
		apart(o.tendHooks(s, now), o.tendPods(s, now), o.tendDrain(s, now), o.markNode(s, now)))
}

// apart makes one write of several lists, so that a list that fails does not stop the others.
func apart(lists ...[]write) []write {
	if len(slices.Concat(lists...)) == 0 {
		return nil
	}
	return []write{func(ctx context.Context) (err error) {
		for _, writes := range lists {
			err = errors.Join(err, inOrder(ctx, writes))
		}
		return err
	}}
}

func inOrder(ctx context.Context, writes []write) error {
	for _, write := range writes {
		if err := write(ctx); err != nil {
			return err
		}
	}
	return nil
}

// unwanted reports whether a guard that was made for a label has lost that, or has long had no Node.
func (s *situation) unwanted() bool {
	status := &s.guard.Status
	switch {
	case !metav1.HasLabel(s.guard.ObjectMeta, fromLabel):
		return false
	case s.node != nil:
		return !facts.OptedIn(s.node)
	}
	return status.Phase == api.GuardAbsent && status.Since != nil && s.now.Sub(status.Since.Time) > remembered
}

func (o *round) create(node string) write {
	guard := &api.NodeGuard{ObjectMeta: metav1.ObjectMeta{
		Name: node, Labels: map[string]string{fromLabel: "true"}, Finalizers: []string{finalizer},
	}}
	guard.Spec.KeepFree = api.DefaultKeepFree
	return func(ctx context.Context) error { return o.live.Create(ctx, guard) }
}

func (o *round) remove(object client.Object) write {
	return func(ctx context.Context) error { return o.live.Remove(ctx, object) }
}

func (o *round) setFinalizer(object client.Object, change func(client.Object, string) bool) write {
	return func(ctx context.Context) error {
		before := object.DeepCopyObject().(client.Object)
		patch := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
		change(object, finalizer)
		return client.IgnoreNotFound(o.live.Patch(ctx, object, patch))
	}
}

// adopt starts afresh with a Node that the guard has not had. That gets what the last one had first.
func (o *round) adopt(s *situation) []write {
	begin := func(ctx context.Context) error {
		s.guard.Status = api.NodeGuardStatus{
			NodeUID: s.node.UID, NodeAnnotations: s.guard.Status.NodeAnnotations, Machine: s.guard.Status.Machine,
			DiskSince: &s.node.CreationTimestamp,
		}
		return o.live.Status().Update(ctx, s.guard)
	}
	return slices.Concat(o.withdrawPods(s), o.bequeath(s), []write{begin})
}

// dismantle undoes all that a guard has done.
func (o *round) dismantle(s *situation) []write {
	writes := slices.Concat(o.unmarkNode(s), o.withdrawPods(s), o.unhook(s.guard.Status.Machine))
	if s.drain != nil && s.drain.Automatic() {
		writes = append(writes, o.remove(s.drain))
	}
	if controllerutil.ContainsFinalizer(s.guard, finalizer) {
		writes = append(writes, o.setFinalizer(s.guard, controllerutil.RemoveFinalizer))
	}
	return writes
}

// statusFor is the guard's status as it should be.
func (o *round) statusFor(s *situation, now standing) *api.NodeGuardStatus {
	status := s.guard.Status.DeepCopy()
	if status.Phase != now.phase || status.Reason != now.reason {
		status.Since = new(metav1.NewTime(s.now))
	}
	status.Phase = now.phase
	status.Reason = now.reason
	status.Message = now.message
	status.Machine = s.machineToHook()
	status.Tripwire = s.tripwireToWatch(now)
	if s.node == nil || !s.cordoned() {
		status.Evictors = nil
	}
	if s.node != nil {
		status.NodeAnnotations = bequest(s.node)
		status.HostPaths = s.hostPaths
	}
	if s.agent != nil && !s.agentAway && !bytes.Equal(s.agent.Status.PublicKey, status.AgentKey) {
		if status.AgentKey != nil {
			status.DiskSince = new(metav1.NewTime(s.now))
		}
		status.AgentKey = s.agent.Status.PublicKey
	}
	set := func(kind string, holds bool, reason problem.Reason, message string) {
		if reason == "" {
			reason = problem.Reason(now.phase)
			message = ""
		}
		meta.SetStatusCondition(&status.Conditions, objects.Condition(s.guard, kind, holds, string(reason), message))
	}
	unready := s.unready(now.phase, o.Options)
	if len(unready) > 0 && (now.phase == api.Guarding || now.phase == api.GuardIdle) {
		status.Message = "not ready: " + unready.Error()
	}
	set(api.ConditionReady, len(unready) == 0, unready.Reason(), unready.Error())
	set(api.ConditionBlocked, now.blocked(), now.reason, now.message)
	return status
}

func (s standing) blocked() bool { return s.reason != "" && s.reason != problem.DataLeaving }

func (o *round) store(s *situation, now standing) []write {
	before := s.guard.Status
	status := o.statusFor(s, now)
	if equality.Semantic.DeepEqual(&before, status) {
		return nil
	}
	return []write{func(ctx context.Context) error {
		s.guard.Status = *status
		if err := o.live.Status().Update(ctx, s.guard); err != nil {
			return err
		}
		changed := before.Phase != now.phase || before.Reason != now.reason
		if changed && (now.phase == api.GuardHolding || now.phase == api.GuardReleased) {
			o.announce(ctx, s, now)
		}
		return nil
	}}
}

// announce puts an event wherever an operator may look. Nothing waits for one.
func (o *round) announce(ctx context.Context, s *situation, now standing) {
	o.log.Info("nodeguard", "name", s.name, "phase", now.phase, "reason", now.reason, "message", now.message)
	news := objects.Normal(string(now.phase), now.message)
	if now.blocked() {
		news = objects.Warning(string(now.reason), now.message)
	}
	subjects := []corev1.ObjectReference{objects.Subject(kind, s.guard), objects.NodeSubject(s.name, s.node.UID)}
	err := o.live.Announce(ctx, news, subjects...)
	if err == nil && s.machine != nil {
		err = o.Machines.Announce(ctx, s.machine, news)
	}
	if err != nil {
		o.log.Warn("cannot record an event", "name", s.name, "error", err)
	}
}
