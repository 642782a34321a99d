package eviction

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"volume-mover/internal/api"
	"volume-mover/internal/objects"
)

const (
	// name is that of the Service, of the Secret and of the webhook's configuration.
	name        = "mover-evictions"
	lifetime    = 10 * 365 * 24 * time.Hour
	renewBefore = 365 * 24 * time.Hour
	checkEvery  = 20 * time.Second
)

// certificate is the one that all replicas serve. Whichever finds the Secret empty makes it.
type certificate struct {
	live   client.Client
	log    *slog.Logger
	served atomic.Pointer[tls.Certificate]
}

func (c *certificate) current(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if served := c.served.Load(); served != nil {
		return served, nil
	}
	return nil, errors.New("the webhook has no certificate yet")
}

// NeedLeaderElection is false, since every replica serves.
func (*certificate) NeedLeaderElection() bool { return false }

// Start keeps the Secret, the API server's trust and what is served the same, until ctx ends.
func (c *certificate) Start(ctx context.Context) error {
	for {
		pause := checkEvery
		if err := c.refresh(ctx); err != nil && ctx.Err() == nil {
			c.log.Warn("cannot set up the webhook's certificate", "error", err)
			pause = objects.Poll
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
}

func (c *certificate) refresh(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, objects.ReconcileLimit)
	defer cancel()
	var secret corev1.Secret
	if err := c.live.Get(ctx, client.ObjectKey{Namespace: api.Namespace, Name: name}, &secret); err != nil {
		return err
	}
	pair, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	if err != nil || time.Until(pair.Leaf.NotAfter) < renewBefore {
		pair, err = c.renew(ctx, &secret)
	}
	if err != nil {
		return err
	}
	if err := c.publish(ctx, secret.Data[corev1.TLSCertKey]); err != nil {
		return err
	}
	c.served.Store(&pair)
	return nil
}

// renew fails if another replica has been faster.
func (c *certificate) renew(ctx context.Context, secret *corev1.Secret) (tls.Certificate, error) {
	options := cert.SelfSignedCertKeyOptions{Host: name + "." + api.Namespace + ".svc", MaxAge: lifetime}
	chain, key, err := cert.GenerateSelfSignedCertKeyWithOptions(options)
	if err != nil {
		return tls.Certificate{}, err
	}
	secret.Data = map[string][]byte{corev1.TLSCertKey: chain, corev1.TLSPrivateKeyKey: key}
	if err := c.live.Update(ctx, secret); err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(chain, key)
}

func (c *certificate) publish(ctx context.Context, chain []byte) error {
	var configuration admissionv1.ValidatingWebhookConfiguration
	if err := c.live.Get(ctx, client.ObjectKey{Name: name}, &configuration); err != nil {
		return err
	}
	trusted := true
	for i := range configuration.Webhooks {
		config := &configuration.Webhooks[i].ClientConfig
		trusted = trusted && bytes.Equal(config.CABundle, chain)
		config.CABundle = chain
	}
	if trusted {
		return nil
	}
	return c.live.Update(ctx, &configuration)
}
