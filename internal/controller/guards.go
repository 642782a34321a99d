package controller

import (
	"log/slog"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"volume-mover/internal/clusterapi"
	"volume-mover/internal/eviction"
	"volume-mover/internal/guard"
)

// guards are the parts that --on-drain and --cluster-api turn on.
type guards struct {
	guard.Options
	webhook *eviction.Webhook
	live    client.Client
	log     *slog.Logger
}

func newGuards(config *rest.Config, live client.Client, options Options) guards {
	g := guards{Options: guard.Options{OnDrain: options.OnDrain}, live: live, log: options.Log}
	if options.OnDrain {
		g.webhook = eviction.New(live, options.Log)
	}
	switch {
	case options.ClusterAPI && options.ManagementSecretDir != "":
		g.Machines = clusterapi.New(clusterapi.FromSecret(options.ManagementSecretDir))
	case options.ClusterAPI:
		g.Machines = clusterapi.New(clusterapi.InCluster(config))
	}
	return g
}

// ready keeps a replica out of the webhook's Service until it can answer.
func (g guards) ready() healthz.Checker {
	if g.webhook == nil {
		return healthz.Ping
	}
	return g.webhook.Ready()
}

func (g guards) register(mgr manager.Manager) error {
	if g.webhook != nil {
		if err := g.webhook.Register(mgr); err != nil {
			return err
		}
	}
	if !g.OnDrain && g.Machines == nil {
		return nil
	}
	return guard.Register(mgr, g.live, g.Options, g.log)
}
