package move

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/move/scope"
	"volume-mover/internal/preflight"
	"volume-mover/internal/problem"
	"volume-mover/internal/rehearsal"
)

// dryRunEvery is how often a cutover that the API server would deny is tried again.
const dryRunEvery = 10 * time.Second

// rehearse repeats preflight, which may be days old, and asks the cluster about each part of the cutover.
// It returns the plan, or waits for whatever stands in the way. A list of problems is a refusal that will not pass.
func (m *move) rehearse(ctx context.Context) (plan preflight.Plan, err error) {
	// What holds a cutover up for long shows in the caches already.
	if plan, err = m.checkPlan(ctx); err != nil {
		return plan, err
	}
	if err := waitOn(m.way.checkSource(ctx)); err != nil {
		return plan, err
	}
	if err := m.checkImagesAgain(ctx, plan); err != nil {
		return plan, err
	}
	m.API = m.live
	if plan, err = m.checkPlan(ctx); err != nil {
		return plan, err
	}
	m.pause = dryRunEvery
	if err := m.Each(ctx, m.rehearseRebind); err != nil {
		return plan, err
	}
	r := m.rehearsalOf(plan)
	if err := r.AskAPIServer(ctx); err != nil {
		return plan, err
	}
	if len(r.Problems) == 0 && len(r.Delays) > 0 {
		return plan, cutoverWaits(r.Delays...)
	}
	return plan, r.Problems.Err()
}

func (m *move) rehearsalOf(plan preflight.Plan) *rehearsal.Rehearsal {
	return &rehearsal.Rehearsal{API: m.API, Core: m.Core, Move: m.VolumeMove, Plan: plan}
}

func (m *move) checkPlan(ctx context.Context) (preflight.Plan, error) {
	plan, err := preflight.Run(ctx, m.API, m.VolumeMove)
	if err != nil {
		return plan, waitOn(err)
	}
	var budgets policyv1.PodDisruptionBudgetList
	if err := m.cached.List(ctx, &budgets, client.InNamespace(m.Spec.Namespace)); err != nil {
		return plan, err
	}
	return plan, foreseeObstacle(m.VolumeMove, plan, budgets.Items)
}

// waitOn has the cutover wait for the problems that would otherwise fail the move.
func waitOn(err error) error {
	if problems := problem.In(err); len(problems) > 0 {
		return cutoverWaits(problems...)
	}
	return err
}

func cutoverWaits(problems ...problem.Problem) error {
	problems = slices.Clone(problems)
	problems[0].Detail = "the cutover waits: " + problems[0].Detail
	return problem.Wait{For: problems}
}

// foreseeObstacle returns the waits that take no call to the API server to find, and may last long.
func foreseeObstacle(m *api.VolumeMove, plan preflight.Plan, budgets []policyv1.PodDisruptionBudget) error {
	for _, v := range plan.Volumes {
		if m.Journal(v.Claim) == nil {
			return cutoverWaits(*problem.New(problem.AnotherClaim, problem.Claim(m.Spec.Namespace, v.Claim),
				"claim %s would have to move too, since %s", v.Claim, v.Reason).WithRemedy("cancel, and start again"))
		}
	}
	if len(plan.Holds) > 0 {
		return cutoverWaits(plan.Holds...)
	}
	for _, pod := range scheduled(plan.Pods) {
		if job := facts.JobOf(&pod); job != "" && !preflight.Stranded(m, &pod) {
			return awaitJob(&pod, "the cutover waits for Job %s to finish")
		}
		if budget := spentBudget(&pod, budgets); budget != "" && !m.Spec.Overrule.DisruptionBudgets {
			why := "the disruption budget " + budget + " allows no disruption"
			return cutoverWaits(*rehearsal.EvictionBlocked(&pod, why))
		}
	}
	return nil
}

func awaitJob(pod *corev1.Pod, format string) error {
	job := problem.Object{Kind: "Job", Namespace: pod.Namespace, Name: facts.JobOf(pod)}
	return problem.New(problem.JobRunning, job, format, job.Name).Wait()
}

// spentBudget names a budget by which the API server is sure to refuse the eviction of a pod, or returns "".
func spentBudget(pod *corev1.Pod, budgets []policyv1.PodDisruptionBudget) string {
	if facts.PodReady(pod) == nil {
		return ""
	}
	for _, budget := range budgets {
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		if err == nil && selector.Matches(labels.Set(pod.Labels)) && budget.Status.DisruptionsAllowed == 0 {
			return budget.Name
		}
	}
	return ""
}

// rehearseRebind finds an admission rule now that would otherwise stop the move after its commit.
func (m *move) rehearseRebind(ctx context.Context, v scope.Volume) error {
	if err := checkCopyKept(ctx, v); err != nil {
		return err
	}
	err := m.rebindingOf(v).rehearse(ctx)
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
		return cutoverWaits(*problem.New(problem.RebindDenied, v.Object(),
			"claim %s could not be rebound: %v", v.Claim, err))
	}
	return err
}
