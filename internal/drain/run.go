package drain

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/objects"
	"volume-mover/internal/problem"
)

// run takes a drain that is under way one step on. It makes no request while there is nothing to do.
func (d *draining) run(ctx context.Context) error {
	node, err := d.readNode(ctx)
	if err != nil {
		return err
	}
	if node == nil {
		return d.end(ctx, failure(facts.NoSuchNode(d.Name)))
	}
	if d.Status.Phase == "" { // the cordon is journalled first, or nobody would know whose it is
		d.Status.Phase = api.Pending
		d.Status.NodeUID = node.UID
		d.Status.Cordoned = !node.Spec.Unschedulable && !d.calledOff(node)
		return nil
	}
	if other := replaced(d.NodeDrain, node); other != nil {
		return d.end(ctx, failure(other))
	}
	d.Status.NodeUID = node.UID

	if err := d.moves.followMoves(ctx); err != nil {
		return err
	}
	if d.Spec.Cancel || d.calledOff(node) {
		return d.cancel(ctx)
	}
	if !node.Spec.Unschedulable {
		if err := d.cordon(ctx, true); err != nil {
			return err
		}
	}
	if err := d.cancelMovesToCordoned(ctx); err != nil {
		return err
	}
	if err := d.keepPodsRunning(ctx, node); err != nil {
		return err
	}
	return d.moves.advance(ctx, d.planAtIntervals)
}

// readNode reads live whatever would begin or end the drain.
func (d *draining) readNode(ctx context.Context) (*corev1.Node, error) {
	node, err := d.cached.Node(ctx, d.Name)
	if err != nil || node != nil && node.UID == d.Status.NodeUID && !d.calledOff(node) {
		return node, err
	}
	return d.live.Node(ctx, d.Name)
}

// plan looks afresh, since each move changes the cluster, and then names the next moves or ends the drain.
func (d *draining) plan(ctx context.Context) error {
	cached, err := d.gather(ctx, d.cached)
	if err != nil {
		return err
	}
	if away := agentAway(cached, d.NodeDrain, time.Now()); away != nil {
		return away.Wait()
	}
	if audit := awaitedAudit(d.NodeDrain, cached.Moves); audit != nil {
		return audit.Wait()
	}
	answers, err := d.surveyor.look(ctx, d.questions(cached))
	if err != nil {
		return err
	}

	cluster, err := d.gather(ctx, d.live)
	if err != nil {
		return err
	}
	if facts.Find(cluster.Nodes, d.Name).UID != d.Status.NodeUID {
		return errBehind
	}
	if away := agentAway(cluster, d.NodeDrain, time.Now()); away != nil {
		return away.Wait()
	}
	if questions := d.questions(cluster); !sightOf(answers).answersAll(questions) {
		return d.surveyor.ask(ctx, questions)
	}
	if err := d.dropFailures(ctx, cluster.Moves); err != nil {
		return err
	}
	d.Status.Phase = api.Draining
	d.Status.Groups, d.Status.Remains = Plan(cluster, d.NodeDrain, answers)
	if count(d.Status.Groups, api.DrainGroup.Busy)+count(d.Status.Groups, waiting) == 0 {
		if audit := awaitedAudit(d.NodeDrain, cluster.Moves); audit != nil {
			return audit.Wait()
		}
		if left := obstacle(d.NodeDrain); left != nil && (d.Automatic() || copiesKept(d.Status.Remains)) {
			d.surveyor.stuckAt = time.Now()
			return left.Wait()
		}
		return d.end(ctx, verdictOn(d.Name, d.Status.Groups, d.Status.Remains))
	}
	d.surveyor.stuckAt = time.Time{}
	d.moves.nameMoves(cluster.Moves)
	return nil
}

func (d *draining) questions(cluster *facts.Cluster) []api.DirectoryQuestion {
	return newPlanner(cluster, d.NodeDrain, sight{}).questions()
}

func (d *draining) end(ctx context.Context, v verdict) error {
	if err := d.surveyor.deleteAll(ctx); err != nil {
		return err
	}
	v.writeTo(&d.Status)
	return nil
}

func (d *draining) cancel(ctx context.Context) error {
	if err := d.moves.cancelMoves(ctx); err != nil {
		return err
	}
	outcome := "stays cordoned, as it was before"
	if d.Spec.StartedBy == api.ByEviction && !d.Spec.Cancel {
		outcome = "was uncordoned"
	} else if d.Status.Cordoned {
		if err := d.cordon(ctx, false); err != nil {
			return err
		}
		outcome = "is uncordoned"
	}
	message := "the drain was cancelled, and " + d.Name + " " + outcome
	return d.end(ctx, verdict{api.Cancelled, problem.DrainCancelled, message, d.Status.Remains})
}

func (d *draining) cordon(ctx context.Context, on bool) error {
	if err := d.moves.checkCurrent(ctx); err != nil {
		return err
	}
	node, err := d.live.Node(ctx, d.Name)
	if err != nil {
		return err
	}
	if node == nil || node.UID != d.Status.NodeUID {
		return errBehind
	}
	if node.Spec.Unschedulable == on {
		return nil
	}
	patch := client.MergeFromWithOptions(node.DeepCopy(), client.MergeFromWithOptimisticLock{})
	node.Spec.Unschedulable = on
	return d.live.Patch(ctx, node, patch)
}

// keepPodsRunning lets a pod that restarts before its turn past the cordon. A move does so for its own.
func (d *draining) keepPodsRunning(ctx context.Context, node *corev1.Node) error {
	if !facts.NodeReady(node) {
		return nil
	}
	for namespace, claims := range claimsStaying(&d.Status) {
		pods, err := podsIn(ctx, d.cached, namespace)
		if err != nil {
			return err
		}
		for _, pod := range facts.Users(pods, claims) {
			if err := d.bindIfKeptOut(ctx, &pod, node); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *draining) bindIfKeptOut(ctx context.Context, pod *corev1.Pod, node *corev1.Node) error {
	if !facts.KeptOut(pod, node) {
		return nil
	}
	for _, reader := range []objects.Client{d.cached, d.live} {
		volumes, err := volumesOf(ctx, reader, pod)
		if err != nil || !usableOn(node, volumes) {
			return err
		}
	}
	err := d.live.BindPod(ctx, pod, node.Name)
	if apierrors.IsConflict(err) { // it has a node by now
		return nil
	}
	return err
}

// volumesOf has nil for each of a pod's claims that has no volume.
func volumesOf(ctx context.Context, reader objects.Client, pod *corev1.Pod) ([]*corev1.PersistentVolume, error) {
	names := facts.ClaimsOf(pod)
	volumes := make([]*corev1.PersistentVolume, len(names))
	for i, name := range names {
		claim, err := reader.Claim(ctx, pod.Namespace, name)
		if err != nil {
			return nil, err
		}
		if claim == nil {
			continue
		}
		volumes[i], err = reader.Volume(ctx, claim.Spec.VolumeName)
		if err != nil {
			return nil, err
		}
	}
	return volumes, nil
}

func podsIn(ctx context.Context, reader client.Reader, namespace string) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := reader.List(ctx, &pods, client.InNamespace(namespace), client.UnsafeDisableDeepCopy)
	return pods.Items, err
}
