// Package cluster is what the commands ask of the API server, and through it of the controller and the agents.
// It prints nothing.
package cluster

import (
	"context"
	"errors"
	"net"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"volume-mover/internal/cli/follow"
	"volume-mover/internal/facts"
	"volume-mover/internal/kube"
	"volume-mover/internal/problem"
)

const (
	// requestLimit bounds each call, so that a connection that has died is noticed.
	requestLimit = 20 * time.Second
	// PollEvery is how often work is looked at. A poll, unlike a watch, needs nothing put right after an outage.
	PollEvery = 300 * time.Millisecond
)

// busyObject is for an update of something whose status changes all the time.
var busyObject = wait.Backoff{Steps: 30, Duration: 20 * time.Millisecond, Jitter: 1}

var (
	errNotInstalled = &problem.Problem{
		Reason: problem.NotInstalled,
		Detail: "volume-mover is not installed in this cluster",
		Remedy: "run `mover-ctl install`",
	}
	// ErrOutdated is for a cluster that lacks a kind, or drops a field.
	ErrOutdated = &problem.Problem{
		Reason: problem.InstallationOutdated,
		Detail: "the cluster has an older release of volume-mover",
		Remedy: "run `mover-ctl install`",
	}
)

// Client talks to one cluster.
type Client struct {
	Config *rest.Config
	Core   kubernetes.Interface
	Mover  *kube.Client
	// Scope limits the moves and drains that it finds.
	Scope Scope
	// Context is what the kubeconfig calls the cluster.
	Context string
	Abroad  Abroad
	// AbroadFlags are what a later command needs to find the other cluster.
	AbroadFlags string
	// IsAbroad says that this is the other cluster, to the user.
	IsAbroad bool

	live   client.Client
	remark func(format string, args ...any)
}

// Connect makes a client, which calls remark when an agent is slow to answer.
func Connect(config *rest.Config, scope Scope, remark func(format string, args ...any)) (*Client, error) {
	if config.Timeout == 0 {
		config.Timeout = requestLimit
	}
	core, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	mover, err := kube.New(config)
	if err != nil {
		return nil, err
	}
	live, err := facts.NewClient(config)
	if err != nil {
		return nil, err
	}
	return &Client{Config: config, Core: core, Mover: mover, Scope: scope, live: live, remark: remark}, nil
}

func (c *Client) checkInstalled(ctx context.Context) error {
	_, err := c.Mover.Moves.List(ctx, metav1.ListOptions{Limit: 1})
	if apierrors.IsNotFound(err) {
		return errNotInstalled
	}
	return err
}

// missingKind explains an error from a list or a create in a cluster that has some release of ours.
func missingKind(err error) error {
	if apierrors.IsNotFound(err) {
		return ErrOutdated
	}
	return err
}

// Facts reads all namespaces, whatever the scope.
func (c *Client) Facts(ctx context.Context) (*facts.Cluster, error) {
	if err := c.checkInstalled(ctx); err != nil {
		return nil, err
	}
	cluster, err := facts.Gather(ctx, c.live, metav1.NamespaceAll)
	return cluster, missingKind(err)
}

func (c *Client) sites(ctx context.Context) (*facts.Cluster, error) {
	if err := c.checkInstalled(ctx); err != nil {
		return nil, err
	}
	cluster, err := facts.Sites(ctx, c.live)
	return cluster, missingKind(err)
}

// Explain gives a reason and a remedy to the errors that any call to the API server can give.
func Explain(err error) error {
	if len(problem.In(err)) > 0 { // it has a reason already, which must not be lost
		return err
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		if _, network := errors.AsType[net.Error](failed.Err); network {
			return problem.New(problem.APIServerUnreachable, problem.Object{},
				"cannot reach the API server: %v", failed.Err).WithRemedy("check the kubeconfig and its context")
		}
	}
	if apierrors.IsUnauthorized(err) {
		return problem.New(problem.NotPermitted, problem.Object{}, "the API server does not accept your credentials").
			WithRemedy("log in again, or check the kubeconfig and its context")
	}
	if apierrors.IsForbidden(err) {
		return problem.New(problem.NotPermitted, problem.Object{}, "%v", err).
			WithRemedy("moving volumes takes a cluster administrator")
	}
	return err
}

// poll makes the Next of a [follow.Work]. Another object of the same name counts as deleted.
func poll[T metav1.Object](
	get func(context.Context, string, metav1.GetOptions) (T, error), object T, deleted *problem.Problem,
) func(context.Context) (T, error) {
	return func(ctx context.Context) (T, error) {
		if !follow.Pause(ctx, PollEvery) {
			return object, ctx.Err()
		}
		latest, err := get(ctx, object.GetName(), metav1.GetOptions{})
		if apierrors.IsNotFound(err) || err == nil && latest.GetUID() != object.GetUID() {
			return object, follow.Gone{Err: deleted}
		}
		return latest, Explain(err)
	}
}
