// Package lenders keeps a pod running for each block device that a Survey or a Transfer needs, and for no other.
// The pod hands the device to the agent of its node, as package loan says.
package lenders

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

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

// linger carries a lender from one step of a move to the next.
const linger = 15 * time.Second

// reconciler has one key for all devices. It reads the cache.
type reconciler struct {
	objects.Client
	// unwantedSince is by the name of a twin.
	unwantedSince map[string]time.Time
}

// Register has a manager keep the lenders.
func Register(mgr manager.Manager) error {
	all := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
		if !matters(object) {
			return nil
		}
		return []reconcile.Request{{}}
	})
	watching := builder.ControllerManagedBy(mgr).Named("lenders").WithOptions(objects.QuickRetries(1))
	for _, kind := range []client.Object{
		&api.Survey{}, &api.Transfer{}, &corev1.PersistentVolume{}, &corev1.PersistentVolumeClaim{}, &corev1.Pod{},
	} {
		watching = watching.Watches(kind, all)
	}
	return watching.Complete(&reconciler{Client: objects.Client{Client: mgr.GetClient()}})
}

func matters(object client.Object) bool {
	switch object := object.(type) {
	case *api.Survey:
		return len(neededBySurvey(object)) > 0
	case *api.Transfer:
		return len(neededByTransfer(object)) > 0
	}
	return api.IsLoan(object)
}

func (r *reconciler) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	ctx, cancel := context.WithTimeout(ctx, objects.ReconcileLimit)
	defer cancel()
	wanted, err := r.wanted(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	present, err := r.present(ctx)
	if err != nil || len(wanted)+len(present) == 0 {
		return reconcile.Result{}, err
	}
	for _, d := range wanted {
		err = errors.Join(err, r.provide(ctx, d))
	}
	unwanted := slices.DeleteFunc(present, func(name string) bool { return wanted[name] != device{} })
	return objects.Requeue(errors.Join(err, r.retire(ctx, unwanted)), objects.Poll)
}

func (r *reconciler) wanted(ctx context.Context) (map[string]device, error) {
	var surveys api.SurveyList
	var transfers api.TransferList
	err := errors.Join(
		r.List(ctx, &surveys, client.UnsafeDisableDeepCopy),
		r.List(ctx, &transfers, client.UnsafeDisableDeepCopy))
	var needed []device
	for i := range surveys.Items {
		needed = append(needed, neededBySurvey(&surveys.Items[i])...)
	}
	for i := range transfers.Items {
		needed = append(needed, neededByTransfer(&transfers.Items[i])...)
	}
	byName := map[string]device{}
	for _, d := range needed {
		byName[d.name()] = d
	}
	return byName, err
}

// present names the twins of which anything is left.
func (r *reconciler) present(ctx context.Context) ([]string, error) {
	var volumes corev1.PersistentVolumeList
	var claims corev1.PersistentVolumeClaimList
	ofLoans := client.HasLabels{api.LoanLabel}
	err := errors.Join(
		r.List(ctx, &volumes, ofLoans),
		r.List(ctx, &claims, ofLoans, client.InNamespace(api.Namespace)))
	names := map[string]bool{}
	for i := range volumes.Items {
		names[volumes.Items[i].Name] = true
	}
	for i := range claims.Items {
		names[claims.Items[i].Name] = true
	}
	return slices.Collect(maps.Keys(names)), err
}

func (r *reconciler) provide(ctx context.Context, d device) error {
	t, err := r.readTwin(ctx, d.name())
	if err != nil {
		return err
	}
	cluster, err := facts.Storage(ctx, r, d.node)
	if err != nil {
		return err
	}
	// A driver cannot take back a device that a lender keeps open, so that goes with the pod that had it.
	if t.spent() || !d.isVolume(cluster) {
		return r.remove(ctx, t)
	}
	return r.advance(ctx, cluster, d, t)
}

// retire removes the twins that have not been wanted for a while.
func (r *reconciler) retire(ctx context.Context, unwanted []string) (err error) {
	before := r.unwantedSince
	r.unwantedSince = map[string]time.Time{}
	for _, name := range unwanted {
		since, known := before[name]
		if !known {
			since = time.Now()
		}
		r.unwantedSince[name] = since
		if time.Since(since) < linger {
			continue
		}
		t, readErr := r.readTwin(ctx, name)
		err = errors.Join(err, readErr, r.remove(ctx, t))
	}
	return err
}
