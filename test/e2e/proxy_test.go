//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"volume-mover/internal/api"
	"volume-mover/test/harness"
)

var errInjected = errors.New("a fault that the test injected")

// call is a request on its way to the real API server.
type call struct {
	*http.Request
	body []byte
	// send passes it on, and returns the reply.
	send func() (*http.Response, error)
}

func (c call) writes() bool { return c.Method != http.MethodGet }

type interceptor func(call) (*http.Response, error)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// newProxy stands between a program and the API server. It returns a kubeconfig.
func newProxy(t *testing.T, as *rest.Config, intercept interceptor) (string, *httptest.Server) {
	upstream := harness.Must(rest.TransportFor(as))(t)
	host := harness.Must(url.Parse(as.Host))(t)
	server := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite:  func(r *httputil.ProxyRequest) { r.SetURL(host) },
		ErrorLog: log.New(io.Discard, "", 0),
		Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
			c := call{Request: r, send: func() (*http.Response, error) { return upstream.RoundTrip(r) }}
			if r.Body != nil {
				c.body, _ = io.ReadAll(r.Body) // the API server refuses one that is cut short
				r.Body = io.NopCloser(bytes.NewReader(c.body))
			}
			return intercept(c)
		}),
	})
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	harness.Check(t, clientcmd.WriteToFile(clientcmdapi.Config{
		CurrentContext: "proxy",
		Contexts:       map[string]*clientcmdapi.Context{"proxy": {Cluster: "proxy"}},
		Clusters:       map[string]*clientcmdapi.Cluster{"proxy": {Server: server.URL}},
	}, kubeconfig))
	return kubeconfig, server
}

func withToken(token string) *rest.Config { return home.withToken(token) }

func (s *site) withToken(token string) *rest.Config {
	limited := rest.AnonymousClientConfig(s.config)
	limited.BearerToken = strings.TrimSpace(token)
	return limited
}

// ownController replaces the cluster's controllers, until the test ends, by a
// process that the test can watch, hold up and kill. It has the same rights.
type ownController struct {
	*harness.Process
	t          *testing.T
	kubeconfig string

	mu    sync.Mutex
	gates map[string]*gate // by move
}

// gate holds a move once it has journalled something.
type gate struct {
	at      func(*api.VolumeMove) bool
	reached chan struct{}
	shut    bool
}

func newOwnController(t *testing.T, intercept interceptor) *ownController {
	return home.newOwnController(t, intercept)
}

func (s *site) newOwnController(t *testing.T, intercept interceptor) *ownController {
	scale := func(replicas string) {
		s.kubectl(t, "scale", "-n", api.Namespace, "deployment/mover-controller", "--replicas", replicas)
	}
	scale("0")
	t.Cleanup(func() { scale("2") })
	eventually(t, "the cluster's controllers to stop", func() bool {
		const selector = "app.kubernetes.io/name=mover-controller"
		return s.kubectl(t, "get", "pods", "-n", api.Namespace, "-l", selector, "-o", "name") == ""
	})
	c := &ownController{t: t, gates: map[string]*gate{}}
	if intercept == nil {
		intercept = c.applyGates
	}
	token := s.kubectl(t, "create", "token", "-n", api.Namespace, "mover-controller", "--duration=3h")
	c.kubeconfig, _ = newProxy(t, s.withToken(token), intercept)
	c.start()
	return c
}

func (c *ownController) start() {
	c.Process = harness.Start(c.t, moverCtl, "controller", "--leader-elect=false", "--kubeconfig", c.kubeconfig)
}

// applyGates lets the write that journals a step land, and loses its reply.
// The controller can then not read the move until the gate opens.
func (c *ownController) applyGates(call call) (*http.Response, error) {
	_, rest, _ := strings.Cut(call.URL.Path, "/volumemoves/")
	name, subresource, _ := strings.Cut(rest, "/")
	c.mu.Lock()
	g := c.gates[name]
	shut := g != nil && g.shut
	c.mu.Unlock()
	if shut {
		return nil, errInjected
	}
	reply, err := call.send()
	if g == nil || subresource != "status" || err != nil || reply.StatusCode != http.StatusOK {
		return reply, err
	}
	var move api.VolumeMove
	if json.Unmarshal(call.body, &move) != nil || !g.at(&move) {
		return reply, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	g.shut = true
	close(g.reached)
	return nil, errors.Join(errInjected, reply.Body.Close())
}

// holdAt runs begin, and returns once the app's move is about to run the step.
// The move goes on when the function that is returned is called.
func (c *ownController) holdAt(a *app, step api.Step, begin func()) (release func()) {
	a.t.Helper()
	return c.holdMoveAt(a.t, a.namespace, step, begin)
}

func (c *ownController) holdMoveAt(t *testing.T, name string, step api.Step, begin func()) (release func()) {
	t.Helper()
	await, release := c.arm(t, name, atStep(step))
	begin()
	await()
	return release
}

func atStep(step api.Step) func(*api.VolumeMove) bool {
	return func(move *api.VolumeMove) bool { return move.Status.Step == step }
}

// arm puts a gate in a move's way.
func (c *ownController) arm(t *testing.T, name string, at func(*api.VolumeMove) bool) (await, release func()) {
	g := &gate{at: at, reached: make(chan struct{})}
	release = func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.gates, name)
	}
	c.mu.Lock()
	c.gates[name] = g
	c.mu.Unlock()
	t.Cleanup(release)
	await = func() {
		t.Helper()
		select {
		case <-g.reached:
		case <-time.After(patience):
			t.Fatalf("move %s never came to its gate", name)
		}
	}
	return await, release
}

// startAndHoldAt is holdAt for a move that starts now.
func (c *ownController) startAndHoldAt(a *app, step api.Step, flags ...string) (release func()) {
	a.t.Helper()
	return c.holdAt(a, step, func() { a.start(flags...) })
}
