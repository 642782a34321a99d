//go:build e2e

package e2e

import (
	"context"
	"net/url"
	"strings"
	"testing"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/test/harness"
	"volume-mover/test/workload"
)

// logger is a CronJob that notes each of its runs.
const logger = `
apiVersion: batch/v1
kind: CronJob
metadata: {name: logger}
spec:
  schedule: "* * * * *"
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 100
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          volumes: [{name: log, persistentVolumeClaim: {claimName: log}}]
          containers:
            - name: c
              image: workload:e2e
              command: [sh, -c, "sleep 2; echo $JOB >>/log/runs"]
              env: [{name: JOB, valueFrom: {fieldRef: {fieldPath: "metadata.labels['job-name']"}}}]
              volumeMounts: [{name: log, mountPath: /log}]`

// estate is all that a cluster has on its nodes, under load.
type estate struct {
	namespace      string
	postgres       *workload.Database
	operated       operated
	pinned, static *app
	residents      []resident
	// rounds is how often every node has been replaced.
	rounds int
}

func newEstate(t *testing.T) *estate {
	e := &estate{namespace: newNamespace(t)}
	apply(t, e.namespace, workload.ClaimOn(target, "log")+logger+"\n---\n"+workload.Postgres("pg"))
	e.pinned = newAppOf(t, workload.ClaimOn(source, "data")+withPodSpec(deployment, bySelector))
	e.static = newStaticApp(t, "local", source, "", "data", claimOf("", "data")+deployment)
	for _, node := range hosts.Nodes() {
		e.residents = append(e.residents, newResident(t, node))
	}
	e.operated = newOperated(t)
	e.postgres = loadDatabase(t, e.namespace, "pg", 2, bystander, target, source)
	return e
}

// onBoot gives a new machine what the others have.
func (e *estate) onBoot(t *testing.T, node string) {
	onNode(t, node, "echo nameserver "+harness.Must(url.Parse(config.Host))(t).Hostname()+" >/etc/resolv.conf")
}

func (e *estate) expectWhole(t *testing.T) {
	t.Helper()
	e.rounds++
	for _, r := range e.residents {
		r.t = t
		r.expectWhole(e.rounds + 1)
	}
	for _, a := range []app{*e.pinned, *e.static} {
		a.t = t
		a.expectWhole(e.rounds + 1)
	}
	e.operated.t = t
	e.operated.awaitHealth()
	if claims := e.operated.read("pvc", ".items[*].metadata.name"); claims != "pg-1 pg-1-wal pg-2 pg-2-wal" {
		t.Errorf("the operator has the claims %s", claims)
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for _, db := range []*workload.Database{e.postgres, e.operated.Database} {
		harness.Must(db.Gap(ctx))(t)
		harness.Check(t, db.CheckCommits(ctx))
	}
	e.expectEveryRunLogged(t)
	expectNothingKept(t)
}

func (e *estate) expectEveryRunLogged(t *testing.T) {
	const done = `jsonpath={.items[?(@.status.succeeded==1)].metadata.name}`
	jobs := strings.Fields(kubectl(t, "get", "jobs", "-n", e.namespace, "-o", done))
	claim := harness.Must(core.CoreV1().PersistentVolumeClaims(e.namespace).Get(t.Context(), "log", get))(t)
	pv := harness.Must(core.CoreV1().PersistentVolumes().Get(t.Context(), claim.Spec.VolumeName, get))(t)
	nodes := facts.NodesOf(harness.Must(core.CoreV1().Nodes().List(t.Context(), list))(t).Items, pv)
	runs := onNode(t, nodes[0], "cat "+facts.Directory(pv)+"/runs")
	for _, job := range jobs {
		if !strings.Contains(runs, job) {
			t.Errorf("%s is not among the runs %q", job, runs)
		}
	}
	if len(jobs) == 0 {
		t.Error("the CronJob has never run")
	}
}

// It leaves old copies that would hold a drain up, so its file sorts after those of the others.
func TestGuardedEveryNodeIsReplacedUnderLoad(t *testing.T) {
	onlyInFull(t)
	wipesNodes(t)
	e := newEstate(t)
	guardNodes(t, source, target, bystander)
	for _, node := range hosts.Nodes() {
		setGuard(t, node, "{repin: true}")
	}
	byKubectl := func(t *testing.T) {
		for _, node := range hosts.Nodes() {
			startUpgrade(t, node).cutPower()
			replace(t, node, func() { e.onBoot(t, node) })
			awaitGuarding(t, node)
		}
		e.expectWhole(t)
	}
	byClusterAPI := func(t *testing.T) {
		p := newProvider(t, home, func(node string) { e.onBoot(t, node) })
		kubectl(t, "label", "nodes", "--all", "--overwrite", api.OnDrainLabel+"=MOVE") // for the guide to change
		followGuide(t, "cluster-api.md")
		for image := 1; image <= 2; image++ {
			awaitHooks(t, p)
			p.rollOut(image)
			e.expectWhole(t)
		}
	}
	_ = t.Run("by kubectl drain", byKubectl) && t.Run("twice by Cluster API", byClusterAPI)
}
