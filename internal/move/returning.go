package move

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/move/destination"
	"volume-mover/internal/move/route"
	"volume-mover/internal/move/scope"
	"volume-mover/internal/problem"
	"volume-mover/transfer"
)

// returning is a revert that uses the old copies as they are, but only if that discards nothing. A pod's status
// can be stale, so it waits for the kubelet to confirm that each has gone, and then has the agents show that
// the copy is as it was sealed. The workload is down already, so it has no deadline.
type returning struct{ discarding }

func (r returning) nodes() []string { return []string{r.Status.SourceNode, r.Spec.TargetNode} }

func (returning) attended() bool { return false }

func (returning) stuck([]corev1.Pod) *problem.Problem { return nil }

func (r returning) writers(ctx context.Context, pods []corev1.Pod) ([]corev1.Pod, error) {
	if err := r.checkNodes(ctx, r.nodes()); err != nil {
		return nil, err
	}
	if used := firstToRun(pods); used != nil {
		return nil, used
	}
	for _, pod := range pods {
		if err := r.evictPod(ctx, &pod); err != nil {
			return nil, err
		}
	}
	return pods, r.awaitSource(ctx)
}

// firstToRun tells of a pod that has started after all. For one that is being deleted, the comparison decides.
func firstToRun(pods []corev1.Pod) *problem.Problem {
	for i := range pods {
		if pod := &pods[i]; facts.HasRun(pod) && pod.DeletionTimestamp == nil {
			return problem.New(problem.NewVolumeUsed, problem.Pod(pod.Namespace, pod.Name),
				"pod %s has started after all", pod.Name)
		}
	}
	return nil
}

// awaitSource waits for a node that is away, which alone can tell what its pods have done.
func (r returning) awaitSource(ctx context.Context) error {
	name := r.Status.SourceNode
	node, err := r.API.Node(ctx, name)
	if err != nil || facts.NodeReady(node) {
		return err
	}
	return problem.New(problem.NodeNotReady, problem.Node(name),
		"node %s is not Ready, and only it can show that nothing was written there", name).
		WithRemedy("bring it back; to give up whatever it may hold, run `mover-ctl transfer cancel %s`, "+
			"and then `mover-ctl transfer revert %s --discard-new-writes`", r.Name, r.Spec.Reverts).Wait()
}

func (r returning) runPass(ctx context.Context, final bool) (p pass, err error) {
	if !final {
		pods, err := r.Pods(ctx)
		if err != nil {
			return p, err
		}
		return p, firstToRun(pods).Err()
	}
	if err := r.checkNodes(ctx, r.nodes()); err != nil {
		return p, err
	}
	err = r.Each(ctx, r.compare)
	if !problem.IsWait(err) {
		return p, err
	}
	if away := r.awaitSource(ctx); away != nil {
		return p, away
	}
	p.await(problem.Awaited(err)...)
	return p, nil
}

// compare returns nil once a claim's two copies are known to be the same.
func (r returning) compare(ctx context.Context, v scope.Volume) error {
	from, err := route.Source(v).Alone(ctx)
	if err != nil {
		return err
	}
	if untouched, err := r.isUntouched(ctx, v, from); untouched || err != nil {
		return err
	}
	to, err := route.Target(v).Alone(ctx)
	if err != nil {
		return err
	}
	t, err := r.API.Transfer(ctx, v.Comparison())
	switch {
	case err != nil:
	case t == nil:
		t, err = r.orderComparison(ctx, v, from, to)
	default:
		err = r.ChangeTransfer(ctx, t, func(spec *api.TransferSpec) {
			spec.Source.Path = from
			spec.Destination.Path = to
		})
	}
	if err != nil {
		return err
	}
	return judgeComparison(t, v.Object())
}

// isUntouched saves reading the data, unless something has moved a ctime, as an fsGroup does.
func (r returning) isUntouched(ctx context.Context, v scope.Volume, dir string) (bool, error) {
	kept, err := destination.Kept(ctx, v)
	if kept.Keeper == nil || err != nil || v.Block { // a device has no ctime
		return false, err
	}
	question := api.DirectoryQuestion{Name: v.Claim, Path: dir, Measure: true}
	spec := api.SurveySpec{Node: r.Status.SourceNode, Directories: []api.DirectoryQuestion{question}}
	answers, err := r.Survey(ctx, "untouched", spec)
	if err != nil {
		return false, err
	}
	return untouched(answers[0].Directory(v.Claim), v.SourcePin, kept.Journal.Result), nil
}

// untouched reports whether every ctime is older than a seal. It takes them for
// no proof if they are by a server's clock, or in whole seconds.
func untouched(seen *api.DirectoryAnswer, pin string, seal *api.PassResult) bool {
	if seen == nil || seen.Error != "" || seen.Pin != pin || seen.Place == nil || seen.Place.Networked {
		return false
	}
	newest := seen.NewestChange
	return newest != nil && newest.Nanosecond() != 0 && seal != nil && newest.Before(seal.VerifiedAt)
}

func (r returning) orderComparison(ctx context.Context, v scope.Volume, from, to string) (*api.Transfer, error) {
	source, target, err := r.endpoints(ctx, v)
	if err != nil {
		return nil, err
	}
	source.Path = from
	target.Path = to
	t := &api.Transfer{ObjectMeta: r.Owned(v.Comparison()), Spec: api.TransferSpec{
		Source: source, Destination: target,
		Round: 1, Mode: string(transfer.Compare), AllowFSGroup: true, DropACLs: r.Spec.DropACLs,
	}}
	return t, r.API.Create(ctx, t)
}

func judgeComparison(t *api.Transfer, claim problem.Object) error {
	for _, side := range []api.Side{api.Destination, api.Source} {
		if report := t.Report(side); report.State == string(transfer.Failed) {
			return problem.New(problem.CopyFailed, problem.Transfer(t.Name),
				"the two copies of claim %s could not be compared: %s", claim.Name, report.Message)
		}
	}
	result := t.Verified()
	switch trouble := troubleOf(t); {
	case result == nil && len(trouble) > 0:
		return problem.Wait{For: trouble}
	case result == nil:
		return problem.New(problem.Comparing, problem.Transfer(t.Name),
			"checking that nothing has written to claim %s on %s", claim.Name, t.Spec.Source.Node).Wait()
	case result.DifferenceCount == 0:
		return nil
	}
	var first api.Difference
	if len(result.Differences) > 0 {
		first = result.Differences[0]
	}
	return problem.New(problem.NewVolumeUsed, claim, "something has written to claim %s on %s, at %q",
		claim.Name, t.Spec.Source.Node, cmp.Or(first.Path, "."))
}
