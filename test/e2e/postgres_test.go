//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/test/harness"
	"volume-mover/test/workload"
)

type database struct {
	*app
	*workload.Database
}

func addressOf(t *testing.T, node string) string {
	return kubectl(t, "get", "node", node, "-o", `jsonpath={.status.addresses[?(@.type=="InternalIP")].address}`)
}

func newDatabase(t *testing.T) database {
	t.Helper()
	a := deploy(t, newNamespace(t), "data-pg-0", workload.ClaimOn(source, "data-pg-0")+workload.Postgres("pg"))
	return database{a, loadDatabase(t, a.namespace, "pg", 10, bystander)}
}

// loadDatabase fills one to a scale, and starts clients that reach its Service through the first node that is up.
func loadDatabase(t *testing.T, namespace, service string, scale int, nodes ...string) *workload.Database {
	t.Helper()
	port := harness.Must(core.CoreV1().Services(namespace).Get(t.Context(), service, get))(t).Spec.Ports[0].NodePort
	var addresses []string
	for _, node := range nodes {
		addresses = append(addresses, fmt.Sprintf("%s:%d", addressOf(t, node), port))
	}
	db := workload.At(strings.Join(addresses, ","))
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	harness.Check(t, db.Fill(ctx, scale))
	var clients sync.WaitGroup
	t.Cleanup(clients.Wait)
	clients.Go(func() { db.Use(t.Context()) })
	return db
}

// expectIntact checks that the database serves from node, with every acknowledged commit.
func (db database) expectIntact(node string) {
	t := db.t
	t.Helper()
	db.awaitPod(node)
	db.expectBinding(node)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	t.Logf("the client's longest gap was %s", harness.Must(db.Gap(ctx))(t).Round(time.Millisecond))
	harness.Check(t, db.CheckCommits(ctx))
	harness.Check(t, db.Tool(ctx, "pg_amcheck", "--install-missing", "--heapallindexed"))
}

func TestPostgreSQLMovesUnderLoad(t *testing.T) {
	db := newDatabase(t)

	result := ctl(t, "transfer", "start", "data-pg-0", "--to-node", target, "-n", db.namespace)
	t.Log(result.Stdout)
	result.Expect(0).Prints(
		`pg-0 runs on `+target,
		`Downtime +\d`,
		`Digest +sha256:[0-9a-f]{64}`,
		`mover-ctl transfer cleanup data-pg-0-to-`+target)
	first := regexp.MustCompile(`cleanup (\S+)`).FindStringSubmatch(result.Stdout)[1]
	db.expectIntact(target)
	secondDir := db.expectBinding(target)

	// Again, while the receiving agent and the command are killed in mid-copy.
	again := []string{
		"transfer", "start", "pvc/data-pg-0", "-n", db.namespace,
		"--to-node", bystander, "--name", db.namespace, "--bwlimit", "2MiB",
	}
	command := harness.Start(t, moverCtl, again...)
	midway := db.awaitMove("the copy to be under way", func(s api.VolumeMoveStatus) bool {
		return s.Progress.SentBytes > 3<<20
	})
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

// replaceAgent is killAgent, and waits until the next is ready.
func replaceAgent(t *testing.T, node string) {
	t.Helper()
	killed := agentPod(t, node).UID
	killAgent(t, node)
	eventually(t, "a new agent on "+node, func() bool {
		pods := agentPods(t, node)
		return len(pods) == 1 && pods[0].UID != killed && facts.PodReady(&pods[0]) != nil
	})
}

func agentPods(t *testing.T, node string) []corev1.Pod {
	t.Helper()
	return harness.Must(core.CoreV1().Pods(api.Namespace).List(t.Context(),
		metav1.ListOptions{LabelSelector: api.AgentSelector, FieldSelector: "spec.nodeName=" + node}))(t).Items
}

func agentPod(t *testing.T, node string) *corev1.Pod {
	t.Helper()
	pods := agentPods(t, node)
	if len(pods) != 1 {
		t.Fatalf("%s has %d agents", node, len(pods))
	}
	return &pods[0]
}
