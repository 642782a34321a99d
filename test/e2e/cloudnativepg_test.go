//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"volume-mover/internal/api"
	"volume-mover/internal/problem"
	"volume-mover/test/harness"
	"volume-mover/test/workload"
)

// serveNames stands in for a cluster's DNS, for the Services of one namespace and the pods that start from now on.
func serveNames(t *testing.T, namespace string) {
	host := harness.Must(url.Parse(config.Host))(t).Hostname()
	conn := harness.Must(net.ListenPacket("udp", host+":53"))(t)
	for _, node := range hosts.Nodes() {
		onNode(t, node, "echo nameserver "+host+" >/etc/resolv.conf")
		t.Cleanup(func() { onNode(t, node, ": >/etc/resolv.conf") })
	}
	var server sync.WaitGroup
	t.Cleanup(func() {
		harness.Check(t, conn.Close())
		server.Wait()
	})
	server.Go(func() {
		for packet := make([]byte, 1500); ; {
			n, from, err := conn.ReadFrom(packet)
			if err != nil {
				return
			}
			_, _ = conn.WriteTo(answerQuery(namespace, packet[:n]), from) // whoever gets no answer asks again
		}
	})
}

func answerQuery(namespace string, query []byte) []byte {
	var message dnsmessage.Message
	if message.Unpack(query) != nil || len(message.Questions) != 1 {
		return nil
	}
	question := message.Questions[0]
	name, _, _ := strings.Cut(question.Name.String(), ".")
	message.Response = true
	message.RecursionAvailable = true
	service, err := core.CoreV1().Services(namespace).Get(context.Background(), name, get)
	if err == nil && question.Type == dnsmessage.TypeA {
		message.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class},
			Body:   &dnsmessage.AResource{A: netip.MustParseAddr(service.Spec.ClusterIP).As4()},
		}}
	}
	answer, _ := message.Pack()
	return answer
}

func startCloudNativePG(t *testing.T, image string) {
	manifest := regexp.MustCompile(`\S+/cloudnative-pg:1\.\S+`).
		ReplaceAllString(readText(t, neighbours+"cnpg.yaml"), image)
	applyForTest(t, strings.NewReplacer(
		"imagePullPolicy: Always", "imagePullPolicy: Never",
		"limits:\n            cpu: 100m\n", "limits:\n",
	).Replace(manifest))
	kubectl(t, "rollout", "status", "-n", "cnpg-system", "deployment/cnpg-controller-manager", "--timeout=3m")
}

const postgresCluster = `
apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata: {name: pg}
spec:
  instances: 2
  imageName: %s
  smartShutdownTimeout: 1
  storage: {size: 1Gi}
  walStorage: {size: 1Gi}
  postgresql: {pg_hba: [host all all all trust]}
  affinity:
    nodeAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - {weight: 100, preference: {matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%s]}]}}
    enablePodAntiAffinity: false
---
apiVersion: v1
kind: Service
metadata: {name: clients}
spec:
  type: NodePort
  selector: {cnpg.io/cluster: pg, cnpg.io/instanceRole: primary}
  ports: [{port: 5432}]`

// operated is a database of two instances under load, both of which begin on the source.
type operated struct {
	*workload.Database
	t         *testing.T
	namespace string
}

// operatedCluster has its group, since Cluster API has a kind of that name too.
const operatedCluster = "clusters.postgresql.cnpg.io/pg"

var instances = []string{"pg-1", "pg-2"}

func newOperated(t *testing.T) operated {
	image := harness.Must(loadNeighbours())(t)
	startCloudNativePG(t, image)
	db := operated{t: t, namespace: newNamespace(t)}
	serveNames(t, db.namespace)
	t.Cleanup(func() {
		if t.Failed() {
			postMortem(t, kubectl(t, "get", operatedCluster, "-n", db.namespace, "-o", "yaml"))
			logs := kubectl(t, "logs", "-n", db.namespace, "-l", "cnpg.io/cluster", "--prefix", "--ignore-errors")
			postMortem(t, logs)
			return
		}
		kubectl(t, "delete", operatedCluster, "-n", db.namespace, "--cascade=foreground")
		harness.Check(t, removeAllOf(db.namespace))
	})
	apply(t, db.namespace, fmt.Sprintf(postgresCluster, image, source))
	db.awaitHealth()
	db.Database = loadDatabase(t, db.namespace, "clients", 2, bystander, target, source)
	return db
}

func (db operated) read(object, path string) string {
	return kubectl(db.t, "get", object, "-n", db.namespace, "-o", "jsonpath={"+path+"}")
}

func (db operated) awaitHealth() {
	db.t.Helper()
	eventually(db.t, "the operator to be content", func() bool {
		state := db.read(operatedCluster, ".status.readyInstances}{.status.phase")
		ready := db.read("pods", `.items[*].status.conditions[?(@.type=="Ready")].status`)
		return state == "2Cluster in healthy state" && strings.Count(ready, "True") == 2
	})
}

func (db operated) primary() string { return db.read(operatedCluster, ".status.currentPrimary") }

// expectIntact takes the node of each instance.
func (db operated) expectIntact(nodes ...string) {
	t := db.t
	t.Helper()
	db.awaitHealth()
	if claims := db.read("pvc", ".items[*].metadata.name"); claims != "pg-1 pg-1-wal pg-2 pg-2-wal" {
		t.Fatalf("the claims are %s", claims)
	}
	if made := db.read("events", `.items[?(@.reason=="CreatingInstance")].count`); made != "1 1" {
		t.Errorf("the operator's events of a new instance have the counts %s", made)
	}
	for i, pod := range instances {
		if node := db.read("pod/"+pod, ".spec.nodeName"); node != nodes[i] {
			t.Errorf("%s is on %s", pod, node)
		}
	}
	if paused := db.read(operatedCluster, ".metadata.annotations"); strings.Contains(paused, "disabled") {
		t.Errorf("the operator is still paused: %s", paused)
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	t.Logf("the client's longest gap was %s, and %s is the primary", harness.Must(db.Gap(ctx))(t), db.primary())
	harness.Check(t, db.CheckCommits(ctx))
}

func (db operated) move(claim, node string, flags ...string) harness.Result {
	return ctl(db.t, append([]string{"transfer", "start", claim, "-n", db.namespace, "--to-node", node}, flags...)...)
}

// This one is alone, since it drains a node, if only of one namespace.
func TestCloudNativePGMovesUnderLoad(t *testing.T) {
	onlyInFull(t)
	awaitAgents(t)
	db := newOperated(t)
	db.expectIntact(source, source)

	t.Log("The replica.")
	db.move("pg-2", bystander).Expect(0)
	db.expectIntact(source, bystander)

	t.Log("The primary.")
	refusal := harness.JSON[struct{ Reason problem.Reason }](db.move("pg-1", bystander, "-o", "json").Expect(1))
	if refusal.Reason != problem.BudgetTooStrict {
		t.Errorf("the primary is refused with %s", refusal.Reason)
	}
	db.move("pg-1", bystander, "--ignore-disruption-budgets").Expect(0)
	db.expectIntact(bystander, bystander)

	t.Log("Their node.")
	t.Cleanup(func() { removeDrain(t) })
	drained := ctl(t, "drain", bystander, "-n", db.namespace, "--to-node", target, "--ignore-disruption-budgets",
		"-o", "json")
	groups := harness.JSON[struct{ Groups []api.DrainGroup }](drained).Groups
	stayed := func(g api.DrainGroup) bool { return g.State != api.GroupMoved }
	if len(groups) != 2 || slices.ContainsFunc(groups, stayed) {
		t.Fatalf("the groups are %+v", groups)
	}
	db.expectIntact(target, target)
}
