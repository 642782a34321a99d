//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/test/harness"
)

// database is PostgreSQL under pgbench, and a client that records each commit
// that the server acknowledges.
type database struct {
	*app
	url string

	mu           sync.Mutex
	acknowledged []int64
	lastCommit   time.Time
	longestGap   time.Duration
}

func newDatabase(t *testing.T) *database {
	t.Helper()
	manifest := harness.Must(os.ReadFile("testdata/postgres.yaml"))(t)
	db := &database{app: deploy(t, newNamespace(t), "data-pg-0", claimOn(source, "data-pg-0")+"\n"+string(manifest))}
	port := harness.Must(core.CoreV1().Services(db.namespace).Get(t.Context(), "pg", get))(t).Spec.Ports[0].NodePort
	host := kubectl(t, "get", "node", bystander, "-o", `jsonpath={.status.addresses[?(@.type=="InternalIP")].address}`)
	db.url = fmt.Sprintf("postgres://postgres@%s:%d/postgres?sslmode=disable&connect_timeout=2", host, port)
	eventually(t, "the service", func() bool {
		return db.tool(t.Context(), "psql", "-c", "create table ledger (id bigint primary key)") == nil
	})
	harness.Check(t, db.tool(t.Context(), "pgbench", "-i", "-q", "-s", "10"))

	var clients sync.WaitGroup
	t.Cleanup(clients.Wait)
	clients.Go(func() { db.record(t.Context()) })
	clients.Go(func() {
		for t.Context().Err() == nil {
			_ = db.tool(t.Context(), "pgbench", "-n", "-c", "2", "-R", "50", "-T", "600") // it ends with each restart
			time.Sleep(200 * time.Millisecond)
		}
	})
	return db
}

func (db *database) tool(ctx context.Context, name string, args ...string) error {
	bin, err := postgresBin()
	if err == nil {
		_, err = output(exec.CommandContext(ctx, filepath.Join(bin, name), append(args, db.url)...))
	}
	return err
}

func (db *database) record(ctx context.Context) {
	var conn *pgx.Conn
	for id := int64(1); ctx.Err() == nil; id++ {
		time.Sleep(20 * time.Millisecond)
		attempt, cancel := context.WithTimeout(ctx, time.Second)
		var err error
		if conn == nil {
			conn, err = pgx.Connect(attempt, db.url)
		}
		if err == nil {
			if _, err = conn.Exec(attempt, "insert into ledger values ($1)", id); err != nil {
				_ = conn.Close(attempt)
				conn = nil
			}
		}
		if cancel(); err == nil {
			db.mu.Lock()
			if !db.lastCommit.IsZero() {
				db.longestGap = max(db.longestGap, time.Since(db.lastCommit))
			}
			db.acknowledged, db.lastCommit = append(db.acknowledged, id), time.Now()
			db.mu.Unlock()
		}
	}
}

// expectIntact checks that the database serves from node, with every acknowledged commit.
func (db *database) expectIntact(node string) {
	t := db.t
	t.Helper()
	db.awaitPod(node)
	db.expectBinding(node)
	var ids []int64
	now := time.Now()
	eventually(t, "a commit on "+node, func() bool {
		db.mu.Lock()
		defer db.mu.Unlock()
		if ids = db.acknowledged; !db.lastCommit.After(now) {
			return false
		}
		t.Logf("%d commits acknowledged; the client's longest gap was %s", len(ids), db.longestGap.Round(time.Millisecond))
		db.longestGap = 0
		return true
	})
	conn := harness.Must(pgx.Connect(t.Context(), db.url))(t)
	defer func() { harness.Check(t, conn.Close(t.Context())) }()
	var present, transactions int
	harness.Check(t, conn.QueryRow(t.Context(), "select count(*), (select count(*) from pgbench_history) from ledger where id = any($1)", ids).
		Scan(&present, &transactions))
	if present != len(ids) || transactions == 0 {
		t.Errorf("%d of %d acknowledged commits are there, and %d of pgbench's", present, len(ids), transactions)
	}
	harness.Check(t, db.tool(t.Context(), "pg_amcheck", "--install-missing", "--heapallindexed"))
}

func TestPostgreSQLMovesUnderLoad(t *testing.T) {
	db := newDatabase(t)

	result := ctl(t, "transfer", "start", "data-pg-0", "--to-node", target, "-n", db.namespace)
	t.Log(result.Stdout)
	result.Expect(0).Prints(`pg-0 runs on `+target, `Downtime +\d`, `Digest +sha256:[0-9a-f]{64}`, `mover-ctl transfer cleanup data-pg-0-to-`+target)
	first := regexp.MustCompile(`cleanup (\S+)`).FindStringSubmatch(result.Stdout)[1]
	db.expectIntact(target)
	secondDir := db.expectBinding(target)

	// Again, while the receiving agent and the command are killed in mid-copy.
	again := []string{"transfer", "start", "pvc/data-pg-0", "--to-node", bystander, "-n", db.namespace, "--name", db.namespace, "--bwlimit", "2MiB"}
	command := harness.Start(t, moverCtl, again...)
	midway := db.awaitMove("the copy to be under way", func(s api.VolumeMoveStatus) bool { return s.Progress.SentBytes > 3<<20 })
	if s := midway.Status; s.Passes.Round != 1 || s.Progress.DoneBytes >= s.Progress.TotalBytes {
		t.Fatalf("the first pass is over too soon to be interrupted: %+v", s)
	}
	ctl(t, "transfer", "cleanup", db.namespace, "--yes").Expect(1).Complains("still the live data")
	command.Kill()
	killAgent(t, bystander)
	ctl(t, again...).Expect(0).Prints(`pg-0 runs on `+bystander, `with \d+ resume`)
	db.expectIntact(bystander)

	for _, old := range []struct{ move, node, dir string }{{first, source, db.dir}, {db.namespace, target, secondDir}} {
		ctl(t, "transfer", "cleanup", old.move).Expect(2).Complains("--yes")
		if !exists(t, old.node, old.dir+"/pg/PG_VERSION") {
			t.Fatalf("the old copy on %s went before its cleanup", old.node)
		}
		ctl(t, "transfer", "cleanup", old.move, "--yes").Expect(0).Prints("Deleted")
		if exists(t, old.node, old.dir) {
			t.Errorf("the old copy is still on %s", old.node)
		}
	}
	if left := db.leftovers(); len(left) > 0 {
		t.Errorf("left over: %v", left)
	}
	db.expectIntact(bystander)
}

// killAgent gives the agent no chance to save anything, and has its pod replaced.
func killAgent(t *testing.T, node string) {
	t.Helper()
	pod := agentPod(t, node)
	_, container, _ := strings.Cut(pod.Status.ContainerStatuses[0].ContainerID, "://")
	onNode(t, node, "ctr -n k8s.io tasks kill -s KILL "+container)
	harness.Check(t, core.CoreV1().Pods(api.Namespace).Delete(t.Context(), pod.Name, metav1.DeleteOptions{}))
}

func agentPod(t *testing.T, node string) *corev1.Pod {
	t.Helper()
	pods := harness.Must(core.CoreV1().Pods(api.Namespace).List(t.Context(),
		metav1.ListOptions{LabelSelector: api.AgentSelector, FieldSelector: "spec.nodeName=" + node}))(t)
	if len(pods.Items) != 1 {
		t.Fatalf("%s has %d agents", node, len(pods.Items))
	}
	return &pods.Items[0]
}
