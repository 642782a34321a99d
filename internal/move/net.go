package move

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/preflight"
	"volume-mover/internal/problem"
	"volume-mover/internal/text"
)

// netLimit is how long past its start timeout a move tries to find a way back.
const netLimit = 10 * time.Minute

// castNet journals the revert of a move whose workload has not started, once preflight would let that go ahead.
func (m *move) castNet(ctx context.Context, pods []corev1.Pod) error {
	timeout := m.Spec.StartTimeout.Duration
	cause := problem.New(problem.WorkloadDidNotStart, problem.Node(m.Spec.TargetNode),
		"no container started on %s in %s%s", m.Spec.TargetNode, text.Duration(timeout), m.evidenceOf(ctx, pods))
	name := fmt.Sprintf("%s-back-%.5s", strings.TrimRight(fmt.Sprintf("%.52s", m.Name), "-."), m.UID)
	net := &api.Net{Move: name, Cause: *cause}
	_, err := preflight.Run(ctx, m.live, m.revert(name))
	obstacles := problem.In(err)
	switch {
	case err == nil:
		m.Status.Net = net
		return skipTo(api.StepGoBack)
	case len(obstacles) == 0:
		return err
	case time.Since(cmp.Or(m.Status.ReboundAt, m.Status.CommittedAt).Time) > timeout+netLimit:
		m.Status.Net = net
		m.giveNetUp(obstacles.Error())
		return skipTo(api.StepRestart)
	}
	return problem.New(problem.GoingBack, obstacles[0].Object,
		"%s, and the claims cannot go back yet: %s", cause.Detail, obstacles).Wait()
}

// evidenceOf also looks at the events, which are all that tells of a volume that cannot be mounted.
func (m *move) evidenceOf(ctx context.Context, pods []corev1.Pod) string {
	if obstacle := obstacleOf(pods); obstacle != "" {
		return obstacle
	}
	warning := m.LatestWarning(ctx, m.Spec.Namespace, pods[0].Name)
	if warning == "" {
		return ""
	}
	return fmt.Sprintf(" (pod %s: %s)", pods[0].Name, warning)
}

// revert has no owner, since it keeps the copy on the target.
func (m *move) revert(name string) *api.VolumeMove {
	method := m.Spec.Method
	method.Cutover = api.CutoverAuto
	method.CutoverWindow = "" // the workload is down
	method.Verify = api.VerifyChanged
	method.BandwidthLimit = nil
	return &api.VolumeMove{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: api.VolumeMoveSpec{
		Namespace: m.Spec.Namespace, Claims: m.Claims(), TargetNode: m.Status.SourceNode, Method: method,
		Reverts: m.Name, DiscardNewWrites: true, IfUnchanged: true,
	}}
}

// goBack follows that revert. If it leaves the claims on the target, the wait for the workload begins again.
func (m *move) goBack(ctx context.Context) error {
	if err := m.Each(ctx, m.followAudit); err != nil {
		return err
	}
	net := m.Status.Net
	back, err := m.API.Move(ctx, net.Move)
	if err != nil {
		return err
	}
	if back == nil && !net.Created && m.DeletionTimestamp == nil {
		back = m.revert(net.Move)
		if err := m.API.Create(ctx, back); err != nil {
			return err
		}
	}
	net.Created = true
	switch {
	case back != nil && !back.Status.Phase.Ended():
		return m.awaitRevert(back)
	case m.isBack():
		return m.failOnSource(back)
	case back == nil:
		m.giveNetUp("move " + net.Move + " was deleted")
	default:
		m.giveNetUp(back.Status.Message)
	}
	return nil
}

// isBack reports whether a revert has put all the old copies into use again.
func (m *move) isBack() bool {
	for _, v := range m.Volumes() {
		if v.OldCopy != api.OldCopyInUse {
			return false
		}
	}
	return true
}

func (m *move) awaitRevert(back *api.VolumeMove) error {
	waits := problem.List{*problem.New(problem.GoingBack, problem.Move(back.Name),
		"nothing has started, so move %s is taking the claims back to %s", back.Name, m.Status.SourceNode)}
	return problem.Wait{For: append(waits, back.Awaited()...)}
}

func (m *move) giveNetUp(why string) {
	m.Status.Net.GivenUpAt = new(metav1.Now())
	m.Status.Net.Why = why
}

// failOnSource takes nil for a revert that has been deleted since.
func (m *move) failOnSource(back *api.VolumeMove) error {
	failure := m.Status.Net.Cause
	failure.Detail += ", so the claims are back on " + m.Status.SourceNode
	problems := problem.List{*failure.WithRemedy(
		"mend that and move again, or free the copy on %s with `mover-ctl transfer cleanup %s`",
		m.Spec.TargetNode, m.Name)}
	if back != nil {
		problems = append(problems, back.Status.Problems...)
	}
	m.Status.Abort = &api.Abort{Phase: api.Failed, Message: problems.Error(), Problems: problems}
	m.Status.Phase = api.Failed
	m.Status.Fence = nil
	m.Status.Pauses = nil // the revert has ended them
	m.setProblems(problems)
	m.noteWorkload(&failure)
	note := "move " + m.Status.Net.Move + " keeps the copy on " + m.Spec.TargetNode
	return m.restAt(api.StepDone, true, "Reused", note, nil)
}
