package eviction

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/objects"
)

const (
	port = 9443
	// answerLimit is less than the API server waits.
	answerLimit = 8 * time.Second
	maxEvictors = 8
)

// Webhook answers on every replica of the controller, whichever leads.
type Webhook struct {
	live        objects.Client
	cached      client.Reader
	log         *slog.Logger
	certificate *certificate
}

// New returns one that has yet to be registered. The client must read live.
func New(live client.Client, log *slog.Logger) *Webhook {
	return &Webhook{live: objects.Client{Client: live}, log: log, certificate: &certificate{live: live, log: log}}
}

// Ready fails until the webhook has its certificate.
func (w *Webhook) Ready() healthz.Checker {
	return func(*http.Request) error {
		_, err := w.certificate.current(nil)
		return err
	}
}

// Register has a manager serve it.
func (w *Webhook) Register(mgr manager.Manager) error {
	w.cached = mgr.GetCache()
	useOurs := func(config *tls.Config) { config.GetCertificate = w.certificate.current }
	server := webhook.NewServer(webhook.Options{Port: port, TLSOpts: []func(*tls.Config){useOurs}})
	server.Register("/evictions", &admission.Webhook{Handler: w})
	return errors.Join(mgr.Add(w.certificate), mgr.Add(server))
}

// Handle lets an eviction pass if it cannot tell, and a dry run always.
func (w *Webhook) Handle(ctx context.Context, asked admission.Request) admission.Response {
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	var eviction policyv1.Eviction
	err := json.Unmarshal(asked.Object.Raw, &eviction)
	if ptr.Deref(asked.DryRun, false) || eviction.DeleteOptions != nil && len(eviction.DeleteOptions.DryRun) > 0 {
		return admission.Allowed("")
	}
	r := request{user: asked.UserInfo.Username, now: time.Now(), pod: &corev1.Pod{}}
	if err == nil {
		err = w.read(ctx, client.ObjectKey{Namespace: asked.Namespace, Name: asked.Name}, &r)
	}
	if client.IgnoreNotFound(err) != nil {
		w.log.Warn("cannot judge an eviction", "namespace", asked.Namespace, "pod", asked.Name, "error", err)
	}
	if err != nil {
		return admission.Allowed("")
	}
	if r.beingDrained() {
		if err := w.noteEvictor(ctx, r); err != nil { // the tripwire makes up for it, or the next try
			w.log.Warn("cannot note an eviction", "node", r.node.Name, "error", err)
		}
	}
	return r.judge()
}

func (w *Webhook) read(ctx context.Context, pod client.ObjectKey, r *request) (err error) {
	if err := w.live.Get(ctx, pod, r.pod); err != nil {
		return err
	}
	if r.node, err = w.live.Node(ctx, r.pod.Spec.NodeName); err != nil {
		return err
	}
	if r.node != nil && facts.OptedIn(r.node) {
		if r.guard, err = w.live.Guard(ctx, r.node.Name); err != nil {
			return err
		}
	}
	if r.node != nil {
		if r.tied, err = w.tiedClaim(ctx, r.pod, r.node); err != nil {
			return err
		}
	}
	if r.mayBeReplacement() && len(facts.ClaimsOf(r.pod)) > 0 {
		r.movedFrom, err = w.movedFrom(ctx, r)
	}
	return err
}

func (w *Webhook) tiedClaim(ctx context.Context, pod *corev1.Pod, node *corev1.Node) (string, error) {
	for _, name := range facts.ClaimsOf(pod) {
		claim, err := w.live.Claim(ctx, pod.Namespace, name)
		if err != nil {
			return "", err
		}
		if claim == nil || facts.Ephemeral(claim) || api.IsLoan(claim) {
			continue
		}
		pv, err := w.live.Volume(ctx, claim.Spec.VolumeName)
		if err != nil {
			return "", err
		}
		local := pv != nil && (facts.Directory(pv) != "" || facts.HasAffinity(pv) && !facts.Zonal(pv))
		if !local || !facts.Reaches(node, pv) {
			continue
		}
		var nodes corev1.NodeList
		if facts.SameOnEveryNode(pv) {
			err = w.cached.List(ctx, &nodes, client.UnsafeDisableDeepCopy)
		}
		if err != nil || !facts.Shared(nodes.Items, pv) {
			return name, err
		}
	}
	return "", nil
}

func (w *Webhook) movedFrom(ctx context.Context, r *request) (string, error) {
	var guards api.NodeGuardList
	if err := w.live.List(ctx, &guards); err != nil {
		return "", err
	}
	for _, guard := range guards.Items {
		if !slices.Contains(guard.Status.Evictors, r.user) {
			continue
		}
		drain, err := w.live.Drain(ctx, guard.Name)
		if err != nil || movesClaimOf(drain, r.pod) {
			return guard.Name, err
		}
	}
	return "", nil
}

// noteEvictor is what has the guard start a drain.
func (w *Webhook) noteEvictor(ctx context.Context, r request) error {
	guard := r.guard.DeepCopy()
	return retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		known := guard != nil && slices.Contains(guard.Status.Evictors, r.user)
		if guard == nil || known || !guard.Status.Phase.Holds() || len(guard.Status.Evictors) >= maxEvictors {
			return nil
		}
		guard.Status.Evictors = append(guard.Status.Evictors, r.user)
		conflict := w.live.Status().Update(ctx, guard)
		if conflict != nil {
			guard, err = w.live.Guard(ctx, r.node.Name)
		}
		return errors.Join(conflict, err)
	})
}
