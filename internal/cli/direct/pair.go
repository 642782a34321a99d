// Package direct runs a copy or a comparison without Kubernetes, between local directories and agents that it calls.
package direct

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"volume-mover/internal/exit"
	"volume-mover/internal/paths"
	"volume-mover/internal/problem"
	"volume-mover/transfer"
)

// Pair is the two agents of a copy or a comparison.
type Pair struct {
	source, destination *end
	scratch             string // a state directory to delete at the end
}

type end struct {
	endpoint
	agent agent
	order transfer.Order
}

func (p *Pair) ends() []*end { return []*end{p.destination, p.source} }

// Source names the directory that is read.
func (p *Pair) Source() string { return p.source.String() }

// Destination names the other one.
func (p *Pair) Destination() string { return p.destination.String() }

// HasLocalEnd reports whether the transfer stops when this process does.
func (p *Pair) HasLocalEnd() bool { return p.source.local() || p.destination.local() }

// HasLocalDevice reports whether an end is a block device of this machine.
func (p *Pair) HasLocalDevice() bool { return p.source.isDevice() || p.destination.isDevice() }

// Options are those of the command line.
type Options struct {
	SecretFile string
	StateDir   string
	// Order has the options that both ends share.
	Order transfer.Order
}

// Parse takes SRC and DST as they were typed.
func Parse(from, to string) (*Pair, error) {
	source, err := parseEndpoint(from)
	if err != nil {
		return nil, err
	}
	destination, err := parseEndpoint(to)
	if err != nil {
		return nil, err
	}
	if source.address != "" && source.address == destination.address {
		return nil, exit.Usage(
			"both directories are on the agent at %s; run the command there, with local paths", source.address)
	}
	return &Pair{source: &end{endpoint: source}, destination: &end{endpoint: destination}}, nil
}

// CopyName names a copy by what tells it from others. It is the same each time, which is how a copy resumes.
func CopyName(parts ...string) string { return "copy-" + shortHash(parts...) }

// ComparisonName is another each time.
func ComparisonName() string { return "verify-" + strings.ToLower(rand.Text()) }

func shortHash(parts ...string) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

func (p *Pair) key(secretFile string) (ed25519.PrivateKey, error) {
	if p.source.address == "" && p.destination.address == "" {
		_, key, err := ed25519.GenerateKey(nil)
		return key, err
	}
	if secretFile == "" {
		return nil, exit.Usage("talking to an agent needs --secret-file, the file that it was started with")
	}
	return transfer.KeyFromSecretFile(secretFile)
}

// prepareComparison names one, and gives its local ends a state directory of their own.
func (p *Pair) prepareComparison(o *Options) (err error) {
	o.Order.ID = ComparisonName()
	if !p.HasLocalEnd() {
		return nil
	}
	if err := p.keepStateOut(cmp.Or(o.StateDir, os.TempDir())); err != nil {
		return err
	}
	p.scratch, err = os.MkdirTemp(o.StateDir, "mover-verify-")
	o.StateDir = p.scratch
	return err
}

// prepareCopy names one, and finds where its local ends keep their checkpoints.
func (p *Pair) prepareCopy(o *Options) error {
	if !p.HasLocalEnd() {
		o.Order.ID = CopyName("", p.Source(), p.Destination())
		return nil
	}
	host, err := os.Hostname()
	if err != nil {
		return err
	}
	o.Order.ID = CopyName(host, p.Source(), p.Destination())
	if o.StateDir == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return fmt.Errorf("%w; give --state-dir", err)
		}
		o.StateDir = filepath.Join(cache, "volume-mover")
	}
	return p.keepStateOut(o.StateDir)
}

// keepStateOut refuses, before it is made, a state directory in the data.
func (p *Pair) keepStateOut(stateDir string) error {
	state, err := localEndpoint(stateDir)
	if err != nil {
		return err
	}
	for _, e := range p.ends() {
		if e.local() && paths.Within(e.dir, state.dir) {
			return problem.New(problem.StateInData, problem.Object{},
				"%q overlaps the state directory %q", e.dir, state.dir).
				WithRemedy("choose a --state-dir outside the data")
		}
	}
	return nil
}

// Prepare fills in the ID of the order, and the state directory.
func (p *Pair) Prepare(o *Options) error {
	if o.Order.Mode == transfer.Compare {
		return p.prepareComparison(o)
	}
	return p.prepareCopy(o)
}

// Connect reaches, or starts, both agents, and writes their orders. Call Close even if it fails.
func (p *Pair) Connect(o Options) error {
	key, err := p.key(o.SecretFile)
	if err != nil {
		return err
	}
	if err := p.Prepare(&o); err != nil {
		return err
	}
	from, err := p.source.connect(key, p.sourceState(o), "")
	if err != nil {
		return err
	}
	listen := ""
	if p.source.address == "" {
		listen = "127.0.0.1:0"
	}
	to, err := p.destination.connect(key, p.destinationState(o), listen)
	if err != nil {
		return err
	}
	p.source.writeOrder(o.Order, transfer.Source, to)
	p.destination.writeOrder(o.Order, transfer.Destination, from)
	return nil
}

// connect returns how the other end reaches this one. The state directory and the address are for a local end.
func (e *end) connect(key ed25519.PrivateKey, stateDir, listen string) (peer transfer.Peer, err error) {
	address := e.address
	if address == "" {
		config := transfer.Config{StateDir: stateDir, Roots: []string{"/"}, Key: key, Listen: listen}
		if e.isDevice() { // an agent opens none that is not a root
			config.Roots = append(config.Roots, e.dir)
		}
		e.agent, address, err = startLocalAgent(config)
	} else {
		e.agent, err = newClient(address, key)
	}
	peer.Dir = e.dir
	if address != "" {
		peer.Addresses = []string{address}
	}
	return peer, err
}

func (e *end) writeOrder(shared transfer.Order, role transfer.Role, peer transfer.Peer) {
	e.order = shared
	e.order.Role = role
	e.order.Dir = e.dir
	e.order.Peer = peer
}

func newClient(address string, key ed25519.PrivateKey) (agent, error) {
	client, err := transfer.NewClient(address, key)
	if err != nil {
		return nil, err
	}
	return client, nil
}

// Close stops the local agents, and hangs up on the others.
func (p *Pair) Close() error {
	var errs []error
	for _, e := range p.ends() {
		if e.agent != nil {
			errs = append(errs, e.agent.Close())
		}
	}
	if p.scratch != "" {
		_ = os.RemoveAll(p.scratch)
	}
	return errors.Join(errs...)
}

// Start attaches to the round that is under way, or orders the next. Nothing is
// ordered unless both agents accept.
func (p *Pair) Start(ctx context.Context) error {
	var statuses []transfer.Status
	for _, e := range p.ends() {
		status, err := e.agent.Status(ctx, e.order.ID)
		if err != nil {
			return problem.New(problem.AgentNotAnswering, problem.Object{}, "%v", err)
		}
		statuses = append(statuses, status)
	}
	round, opens := nextRound(statuses[0], statuses[1])
	for _, e := range p.ends() {
		e.order.Round = round
	}
	if err := p.source.agent.Check(ctx, p.source.order); err != nil {
		return p.source.refusal(err)
	}
	for i, e := range p.ends() { // the destination is first, so its Submit is its check
		err := e.agent.Submit(ctx, e.order)
		if err != nil && opens {
			return errors.Join(e.refusal(err), onEach(ctx, p.ends()[:i+1], agent.Cancel))
		}
		if err != nil {
			return e.refusal(err)
		}
	}
	return nil
}

// nextRound is the round that is under way, or else a new one, which it says.
func nextRound(a, b transfer.Status) (round int64, opens bool) {
	round = max(a.Round, b.Round)
	ended := func(s transfer.Status) bool { return s.Round == round && s.State.Ended() }
	if round == 0 || ended(a) || ended(b) {
		return round + 1, true
	}
	return round, false
}

func (e *end) refusal(err error) error {
	if e.name != "" { // a cluster gives reasons of its own
		return err
	}
	role := "destination"
	if e.order.Role == transfer.Source {
		role = "source"
	}
	return problem.New(problem.OrderRefused, problem.Object{}, "%s: %v", role, err)
}

// onEach goes on after Ctrl-C, which is one of the reasons to call it.
func onEach(ctx context.Context, ends []*end, act func(agent, context.Context, string) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*farewellLimit)
	defer cancel()
	var errs []error
	for _, e := range ends {
		errs = append(errs, act(e.agent, ctx, e.order.ID))
	}
	return errors.Join(errs...)
}

// Cancel stops the round, and keeps what has arrived.
func (p *Pair) Cancel(ctx context.Context) error { return onEach(ctx, p.ends(), agent.Cancel) }

// Remove has both agents forget the transfer.
func (p *Pair) Remove(ctx context.Context) error { return onEach(ctx, p.ends(), agent.Remove) }
