// Package keptdir keeps host directories on other nodes while their machines are replaced.
//
//	Leaving ──> Kept ──> Restoring ──> Home
//
// phases.go and restore.go have those, carry.go the copy from one place to the next, and erase.go what is done with the
// copies that are left. nodes.go makes the KeptDirectories, and lifts the taint of a node that has its own back.
package keptdir

import (
	"context"
	"errors"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/objects"
	"volume-mover/internal/problem"
)

const (
	kind = "KeptDirectory"
	// ownerLabel holds the UID of the KeptDirectory that a Transfer or a Survey is for.
	ownerLabel = "mover.storage/kept"
	// againAfter is the pause before a pass that has failed is tried again.
	againAfter = 10 * time.Second
)

type reconciler struct {
	live, cached objects.Client
	log          *slog.Logger
}

// Register has a manager keep directories. The client must read live.
func Register(mgr manager.Manager, live client.Client, log *slog.Logger) error {
	r := &reconciler{objects.Client{Client: live}, objects.Client{Client: mgr.GetClient()}, log}
	directories := builder.ControllerManagedBy(mgr).
		For(&api.KeptDirectory{}).
		Owns(&api.Transfer{}).
		WithOptions(objects.QuickRetries(2))
	return errors.Join(directories.Complete(r), nodes{r}.register(mgr))
}

// keeping is one KeptDirectory during one reconcile.
type keeping struct {
	*reconciler
	*api.KeptDirectory
	sites *facts.Cluster
	// node is the one that it belongs on, as read live, or nil.
	node *corev1.Node
}

// errUnchanged is a wait that leaves what the status says as it is.
var errUnchanged error = problem.Wait{}

// Reconcile takes a directory one step on. What a step puts in the journal is acted on by the next.
func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, objects.ReconcileLimit)
	defer cancel()
	kept, err := r.live.Kept(ctx, request.Name)
	if kept == nil || err != nil || kept.DeletionTimestamp != nil {
		return reconcile.Result{}, err
	}
	k := &keeping{reconciler: r, KeptDirectory: kept}
	k.sites, err = facts.Sites(ctx, r.cached)
	if err != nil {
		return reconcile.Result{}, err
	}
	k.node, err = r.live.Node(ctx, kept.Spec.Node)
	if err != nil {
		return reconcile.Result{}, err
	}
	return objects.Requeue(k.advance(ctx), objects.Poll)
}

func (k *keeping) advance(ctx context.Context) error {
	before := k.Status.DeepCopy()
	if err := k.dropOldTransfers(ctx); err != nil {
		return err
	}
	erasing := k.eraseDiscarded(ctx)
	if problem.IgnoreWait(erasing) != nil {
		return erasing
	}
	if !k.Away() && len(k.Status.Discarded) == 0 {
		return k.live.Remove(ctx, k.KeptDirectory)
	}
	outcome := erasing
	if k.Away() {
		outcome = k.step(ctx)
	}
	if apierrors.IsConflict(outcome) {
		return outcome
	}
	k.report(outcome)
	return errors.Join(problem.IgnoreWait(outcome), k.save(ctx, before))
}

// report has the status say what the directory waits for, or else where it is.
func (k *keeping) report(outcome error) {
	status := &k.Status
	awaited := problem.Awaited(outcome)
	switch {
	case awaited != nil:
		status.Reason = awaited.Reason()
		status.Message = awaited.Error()
	case problem.IsWait(outcome):
	case outcome != nil:
		status.Reason = problem.DrainRetrying
		status.Message = "trying again after: " + outcome.Error()
	default:
		status.Reason = ""
		status.Message = k.whereabouts()
	}
}

func (k *keeping) whereabouts() string {
	switch status := &k.Status; {
	case status.Phase == api.KeptHome:
		return "nothing of it is away from " + k.Spec.Node
	case status.Phase == api.KeptRestoring:
		return "it is going back to " + k.Spec.Node
	case status.Phase == api.KeptLeaving:
		return "it is leaving " + k.Spec.Node
	case status.Copy == nil:
		return k.Spec.Node + " has no such directory"
	}
	return "it is kept on " + k.Status.Copy.Node + ", until a new " + k.Spec.Node + " joins"
}

func (k *keeping) save(ctx context.Context, before *api.KeptDirectoryStatus) error {
	status := &k.Status
	changed := status.Phase != before.Phase || status.Reason != before.Reason
	if changed {
		status.Since = new(metav1.Now())
	}
	blocked := status.Reason != "" && status.Reason != problem.KeptCopying && status.Reason != problem.Erasing
	condition := objects.Condition(k, api.ConditionBlocked, false, string(status.Phase), "")
	if blocked {
		condition = objects.Condition(k, api.ConditionBlocked, true, string(status.Reason), status.Message)
	}
	meta.SetStatusCondition(&status.Conditions, condition)
	if equality.Semantic.DeepEqual(before, status) {
		return nil
	}
	if err := k.live.Status().Update(ctx, k.KeptDirectory); err != nil {
		return client.IgnoreNotFound(err)
	}
	if status.Phase != before.Phase || status.Begun != before.Begun { // their answers are of no more use
		if err := k.live.DeleteSurveys(ctx, ownerLabel, string(k.UID)); err != nil {
			return err
		}
	}
	switch {
	case changed && blocked:
		k.announce(ctx, objects.Warning(string(status.Reason), status.Message))
	case status.Phase != before.Phase:
		k.announce(ctx, objects.Normal("Directory"+string(status.Phase), k.whereabouts()))
	}
	return nil
}

func (k *keeping) announce(ctx context.Context, news objects.News) {
	k.log.Info("keptdirectory", "name", k.Name, "phase", k.Status.Phase, "message", news.Message)
	subjects := []corev1.ObjectReference{objects.Subject(kind, k)}
	if k.node != nil {
		subjects = append(subjects, objects.NodeSubject(k.node.Name, k.node.UID))
	}
	news.Message = k.Spec.Path + ": " + news.Message
	if err := k.live.Announce(ctx, news, subjects...); err != nil {
		k.log.Warn("cannot record an event", "name", k.Name, "error", err)
	}
}

// owned is the metadata of an object that goes with the record.
func (k *keeping) owned(purpose string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name:            "kept-" + string(k.UID) + "-" + purpose,
		Labels:          map[string]string{ownerLabel: string(k.UID)},
		OwnerReferences: objects.OwnedBy(kind, k),
	}
}
