package keptdir

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/objects"
)

// nodes is the reconciler of Nodes.
type nodes struct{ *reconciler }

func (n nodes) register(mgr manager.Manager) error {
	itsNode := func(_ context.Context, kept client.Object) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: kept.(*api.KeptDirectory).Spec.Node}}}
	}
	return builder.ControllerManagedBy(mgr).
		Named("keptdirs-of-nodes").
		For(&corev1.Node{}).
		Watches(&api.NodeDrain{}, &handler.EnqueueRequestForObject{}).
		Watches(&api.KeptDirectory{}, handler.EnqueueRequestsFromMapFunc(itsNode)).
		WithOptions(objects.QuickRetries(1)).
		Complete(n)
}

// Reconcile writes only as a live read of the records calls for.
func (n nodes) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, objects.ReconcileLimit)
	defer cancel()
	node, err := n.cached.Node(ctx, request.Name)
	if node == nil || err != nil {
		return reconcile.Result{}, err
	}
	if err := n.record(ctx, node); err != nil {
		return objects.Requeue(err, 0)
	}
	return objects.Requeue(n.liftTaint(ctx, node), 0)
}

// beingDrained reports whether a node is cordoned, and has a drain that was not cancelled.
func beingDrained(ctx context.Context, reader objects.Client, node *corev1.Node) (bool, error) {
	if node == nil || !node.Spec.Unschedulable {
		return false, nil
	}
	drain, err := reader.Drain(ctx, node.Name)
	return drain != nil && drain.Status.NodeUID == node.UID && drain.Status.Phase != api.Cancelled, err
}

// record makes a KeptDirectory for each directory of a node that is being drained.
func (n nodes) record(ctx context.Context, node *corev1.Node) error {
	dirs, _ := facts.DirsListed(node, api.KeepDirsAnnotation) // the drain reports what cannot be read
	drained, err := beingDrained(ctx, n.cached, node)
	if !drained || err != nil {
		return err
	}
	for _, reader := range []objects.Client{n.cached, n.live} {
		if len(dirs) == 0 {
			return nil
		}
		all, err := facts.KeptDirectories(ctx, reader)
		if err != nil {
			return err
		}
		dirs = slices.DeleteFunc(dirs, func(dir string) bool { return facts.KeptAway(all, node.Name, dir) != nil })
	}
	for _, dir := range dirs {
		kept := &api.KeptDirectory{Spec: api.KeptDirectorySpec{Node: node.Name, Path: dir}}
		kept.GenerateName = facts.NameStem(node.Name)
		if err := n.live.Create(ctx, kept); err != nil {
			return err
		}
	}
	return nil
}

func (n nodes) liftTaint(ctx context.Context, node *corev1.Node) error {
	if !facts.Restoring(node) {
		return nil
	}
	// Its record may not have noticed yet that the Node has a new disk.
	lacks := func(kept api.KeptDirectory) bool { return kept.Spec.Node == node.Name && kept.Away() }
	for _, reader := range []objects.Client{n.cached, n.live} {
		all, err := facts.KeptDirectories(ctx, reader)
		if err != nil || slices.ContainsFunc(all, lacks) {
			return err
		}
	}
	patch := client.MergeFromWithOptions(node.DeepCopy(), client.MergeFromWithOptimisticLock{})
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, facts.IsRestoringTaint)
	return client.IgnoreNotFound(n.live.Patch(ctx, node, patch))
}
