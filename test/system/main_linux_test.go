// Package system tests the real binaries, as processes, without Kubernetes.
// The tests in files with the build tag "root" use loop devices and network
// namespaces; `make test-root` runs them.
package system

import (
	"bytes"
	"cmp"
	"errors"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"volume-mover/test/harness"
	"volume-mover/transfer"
)

const (
	mib      = 1 << 20
	patience = 5 * time.Minute
)

var bin, secretFile string

func TestMain(m *testing.M) {
	var err error
	bin, err = os.MkdirTemp("", "mover-bin-")
	if err != nil {
		log.Fatal(err)
	}
	err = setUp()
	if err == nil {
		m.Run()
	}
	if err := errors.Join(err, os.RemoveAll(bin)); err != nil {
		log.Fatal(err)
	}
}

// setUp builds the programs into bin, puts them on the PATH, and gives them a secret and a cache.
func setUp() error {
	build := exec.Command("go", "build", "-trimpath", "-ldflags", "-s -w", "-o", bin, "volume-mover/cmd/...")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	build.Stderr = os.Stderr
	if err := build.Run(); err != nil {
		return err
	}
	secretFile = filepath.Join(bin, "secret")
	if err := os.WriteFile(secretFile, []byte(transfer.NewSecret()), 0o600); err != nil {
		return err
	}
	if err := os.Setenv("PATH", bin+":"+os.Getenv("PATH")); err != nil {
		return err
	}
	return os.Setenv("XDG_CACHE_HOME", filepath.Join(bin, "cache"))
}

func TestCommandLine(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata", Setup: func(env *testscript.Env) error {
		env.Setenv("XDG_CACHE_HOME", filepath.Join(env.WorkDir, ".cache"))
		return nil
	}, Cmds: map[string]func(*testscript.TestScript, bool, []string){
		// status N PROGRAM ARG... is exec, with a check of the exact exit status.
		"status": func(ts *testscript.TestScript, _ bool, args []string) {
			got := "0"
			if exit, ok := errors.AsType[*exec.ExitError](ts.Exec(args[1], args[2:]...)); ok {
				got = strconv.Itoa(exit.ExitCode())
			}
			if got != args[0] {
				ts.Fatalf("the exit status is %s", got)
			}
		},
	}})
}

// agent is a mover-agent process with one directory to copy, or to copy into.
type agent struct {
	*harness.Process
	t                *testing.T
	root, state, dir string
	listen           string
	reached          string   // its address for others, if not listen
	wrapper          []string // a command that runs it
}

func newAgent(t *testing.T) *agent {
	a := &agent{t: t, state: t.TempDir(), listen: "127.0.0.1:0"}
	a.setRoot(harness.TempDir(t))
	return a
}

func (a *agent) setRoot(root string) {
	a.root = root
	a.dir = filepath.Join(root, "volume")
}

var listening = regexp.MustCompile(`msg=listening address=(\S+)`)

func (a *agent) start() {
	a.t.Helper()
	command := slices.Concat(a.wrapper, []string{
		"mover-agent", "--listen", a.listen, "--state-dir", a.state, "--root", a.root, "--secret-file", secretFile,
	})
	process := harness.Start(a.t, command[0], command[1:]...)
	a.Process = process
	a.t.Cleanup(func() {
		if a.t.Failed() && a.Process == process {
			a.t.Logf("the agent of %s:\n%s", a.dir, &process.Stderr)
		}
	})
	harness.Eventually(a.t, patience, 2*time.Millisecond, "the agent to listen", func() bool {
		match := listening.FindStringSubmatch(process.Stderr.String())
		if match != nil {
			a.listen = match[1]
		}
		return match != nil || process.Exited()
	})
	if process.Exited() {
		a.t.Fatal("the agent did not start")
	}
}

func (a *agent) path(name string) string { return filepath.Join(a.dir, name) }
func (a *agent) url() string             { return "mover://" + cmp.Or(a.reached, a.listen) + a.dir }

// status asks about the agent's one transfer. Unlike mover-ctl, it gives no order.
func (a *agent) status() transfer.Status {
	a.t.Helper()
	files := harness.Must(filepath.Glob(filepath.Join(a.state, "*.db")))(a.t)
	if len(files) == 0 {
		return transfer.Status{}
	}
	key := harness.Must(transfer.KeyFromSecretFile(secretFile))(a.t)
	client := harness.Must(transfer.NewClient(a.listen, key))(a.t)
	defer func() { harness.Check(a.t, client.Close()) }()
	return harness.Must(client.Status(a.t.Context(), strings.TrimSuffix(filepath.Base(files[0]), ".db")))(a.t)
}

func (a *agent) await(what string, holds func(transfer.Status) bool) (status transfer.Status) {
	a.t.Helper()
	harness.Eventually(a.t, patience, 30*time.Millisecond, what, func() bool {
		status = a.status()
		return holds(status)
	})
	return status
}

type pair struct {
	t        *testing.T
	from, to *agent
	link     harness.Link
	wrapper  []string // a command that runs mover-ctl
}

// newPair starts two agents, after any adjustments to them.
func newPair(t *testing.T, adjust ...func(*pair)) *pair {
	p := &pair{t: t, from: newAgent(t), to: newAgent(t)}
	for _, change := range adjust {
		change(p)
	}
	if p.from.dir != p.from.root { // a device is its own root
		harness.Check(t, os.MkdirAll(p.from.dir, 0o755))
	}
	p.from.start()
	p.to.start()
	return p
}

// overLink has all traffic between the agents cross p.link.
func (p *pair) overLink() *pair {
	p.from.reached = p.link.To(p.t, p.from.listen)
	p.to.reached = p.link.To(p.t, p.to.listen)
	return p
}

func (p *pair) write(name string, data []byte) { harness.Write(p.t, p.from.path(name), data) }

func (p *pair) launch(verb string, flags ...string) *harness.Process {
	p.t.Helper()
	ctl := []string{"mover-ctl", "transfer", verb, p.from.url(), p.to.url(), "--secret-file", secretFile}
	command := slices.Concat(p.wrapper, ctl, flags)
	return harness.Start(p.t, command[0], command[1:]...)
}

func (p *pair) run(verb string, flags ...string) harness.Result {
	p.t.Helper()
	return p.launch(verb, flags...).Wait(patience)
}

type copyResult struct {
	State, Digest                                  string
	Files, Bytes, SentBytes, ContentBytes, Resumes int64
	Seconds                                        float64
}

func (p *pair) copy(flags ...string) copyResult {
	p.t.Helper()
	return harness.JSON[copyResult](p.run("copy", append(flags, "-o", "json")...).Expect(0))
}

func (p *pair) detach(flags ...string) {
	p.t.Helper()
	p.run("copy", append(flags, "--detach")...).Expect(0)
}

// finish waits, giving no command, until both agents say that the copy is verified.
func (p *pair) finish() *transfer.Result {
	p.t.Helper()
	var status transfer.Status
	for _, a := range []*agent{p.to, p.from} {
		status = a.await("the copy to end", func(s transfer.Status) bool { return s.State.Ended() })
		if status.State != transfer.Verified {
			p.t.Fatalf("the copy ended as %s: %s", status.State, status.Message)
		}
	}
	return status.Result
}

func (p *pair) expectSame() {
	p.t.Helper()
	harness.SameTree(p.t, p.from.dir, p.to.dir)
}

// midway waits until a file at the destination has the given bytes at offset.
func (p *pair) midway(name string, offset int, content []byte) {
	p.t.Helper()
	harness.Eventually(p.t, patience, time.Millisecond, "part of "+name, func() bool {
		file, err := os.Open(p.to.path(name))
		if err != nil {
			return false
		}
		defer func() { _ = file.Close() }()
		got := make([]byte, 64)
		_, _ = file.ReadAt(got, int64(offset)) // a short read does not match
		return bytes.Equal(got, content[offset:offset+len(got)])
	})
}
