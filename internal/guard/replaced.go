package guard

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"volume-mover/internal/api"
	"volume-mover/internal/objects"
)

// mourner forgets the old copies that went with a machine, once a new one of the same name shows that it lacks
// them. Their volumes would seem to be on that one, and keep their claims from ever coming back to it.
type mourner struct{ *reconciler }

func (m mourner) register(mgr manager.Manager) error {
	return builder.ControllerManagedBy(mgr).
		Named("replaced-sources").
		For(&api.VolumeMove{}).
		Owns(&api.Survey{}).
		Watches(&api.NodeGuard{}, handler.EnqueueRequestsFromMapFunc(m.movesOff)).
		WithOptions(objects.QuickRetries(1)).
		Complete(m)
}

func (m mourner) movesOff(ctx context.Context, guard client.Object) (requests []reconcile.Request) {
	var moves api.VolumeMoveList
	_ = m.cached.List(ctx, &moves, client.UnsafeDisableDeepCopy) // the guard's next change makes up for an error
	for i := range moves.Items {
		if move := &moves.Items[i]; move.Status.SourceNode == guard.GetName() {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(move)})
		}
	}
	return requests
}

// Reconcile asks each new machine once.
func (m mourner) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, objects.ReconcileLimit)
	defer cancel()
	move, err := m.cached.Move(ctx, request.Name)
	if move == nil || err != nil || !leftDirectories(move) {
		return reconcile.Result{}, err
	}
	guard, err := m.cached.Guard(ctx, move.Status.SourceNode)
	if err != nil || !hasNewDisk(guard, move) {
		return reconcile.Result{}, err
	}
	spec := api.SurveySpec{Node: guard.Name}
	for _, v := range move.Status.Volumes {
		spec.Directories = append(spec.Directories, api.DirectoryQuestion{Name: v.Claim, Path: v.SourcePath})
	}
	metadata := metav1.ObjectMeta{
		Name:            fmt.Sprintf("%s-disk-%d", move.UID, guard.Status.DiskSince.Unix()),
		OwnerReferences: objects.OwnedBy("VolumeMove", move),
	}
	survey, err := m.live.Ask(ctx, metadata, spec)
	if err != nil || !lacksAll(move, &survey.Status) {
		return reconcile.Result{}, err
	}
	move.Spec.SourceGone = true
	move.RequestCleanup(true)
	m.log.Info("the old copy has gone with its machine", "move", move.Name, "node", guard.Name)
	return objects.Requeue(m.live.Update(ctx, move), 0)
}

// leftDirectories reports whether a move's old copies are directories that only its source had.
func leftDirectories(move *api.VolumeMove) bool {
	other := func(v api.MovedVolume) bool { return v.SourcePath == "" || v.SourceShared || v.Block }
	return move.KeepsOldCopy() && move.Status.Phase == api.Succeeded && !move.Paired() && !move.Spec.SourceGone &&
		!slices.ContainsFunc(move.Status.Volumes, other)
}

// hasNewDisk reports whether another machine has taken the name of a move's source since the move began.
func hasNewDisk(guard *api.NodeGuard, move *api.VolumeMove) bool {
	return guard != nil && guard.Status.Phase != api.GuardAbsent &&
		move.CreationTimestamp.Before(guard.Status.DiskSince)
}

func lacksAll(move *api.VolumeMove, answers *api.SurveyStatus) bool {
	mayHave := func(v api.MovedVolume) bool {
		seen := answers.Directory(v.Claim)
		return seen == nil || seen.Error != "" || seen.Pin != "" && (seen.Pin == v.SourcePin || !seen.Empty)
	}
	return !slices.ContainsFunc(move.Status.Volumes, mayHave)
}
