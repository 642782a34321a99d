//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/test/harness"
)

func TestALongMoveIsPausedResumedAndSpedUp(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	a := newApp(t)
	onNode(t, source, "head -c 200M /dev/urandom >"+a.dir+"/large") // 7 minutes at the first limit
	t.Cleanup(func() { onNode(t, source, "rm "+a.dir+"/large") })
	a.start("--bwlimit", "500KiB", "--cutover", "manual")
	a.awaitMove("a rate", func(s api.VolumeMoveStatus) bool { return s.Progress.Left() > 0 })
	eventually(t, "the rate and the time left", func() bool {
		running := regexp.MustCompile(`Copying.* \d+% of 203 MiB, .*B/s, .* left`)
		return running.MatchString(ctl(t, "transfer", "list", "-n", a.namespace).Stdout) &&
			running.MatchString(kubectl(t, "get", "volumemove", a.namespace))
	})
	expectMetrics(t, a)

	ctl(t, "transfer", "pause", a.namespace).Expect(0).Prints("transfer resume")
	kubectl(t, "wait", "--for=condition=Paused", "volumemove/"+a.namespace, "--timeout=1m")
	ctl(t, "transfer", "cutover", a.namespace).Expect(1).Complains("is paused")
	ctl(t, "transfer", "set", a.namespace, "--bwlimit", "0", "--max-downtime", "10m").Expect(0).
		Prints("Limits +10m0s of downtime\n")
	arrived := func() string {
		time.Sleep(3 * time.Second)
		return onNode(t, target, "du -sk "+a.transfer().Spec.Destination.Path)
	}
	before := arrived()
	after := arrived()
	if before != after {
		t.Errorf("a paused copy went from %s to %s", before, after)
	}
	ctl(t, "transfer", "set", a.namespace, "--bwlimit", "4mbit").Expect(0)
	sent := a.transfer().Status.Source.SentBytes
	ctl(t, "transfer", "resume", a.namespace).Expect(0)
	a.awaitMove("the copy to go on", func(s api.VolumeMoveStatus) bool {
		return s.Progress.SentBytes > sent && s.Progress.BytesPerSecond > 0
	})
	ctl(t, "transfer", "set", a.namespace, "--bwlimit", "0").Expect(0)
	kubectl(t, "wait", "--for=condition=Ready", "volumemove/"+a.namespace, "--timeout=3m")
	ctl(t, "transfer", "status", a.namespace).Expect(0).Prints(`Downtime +expect \d+s`)

	// A copy that waits is kept fresh.
	onNode(t, source, "touch "+a.dir+"/late")
	eventually(t, "a later pass", func() bool { return exists(t, target, a.transfer().Spec.Destination.Path+"/late") })
	ctl(t, "transfer", "cutover", a.namespace, "--detach").Expect(0)
	kubectl(t, "wait", "--for=condition=Complete", "volumemove/"+a.namespace, "--timeout=3m")
	a.expectMoved()
	ctl(t, "transfer", "pause", a.namespace).Expect(1).Complains("has ended")
	ctl(t, "transfer", "list", "-n", a.namespace).Expect(0).Prints("old copy kept, 203 MiB")
	expectEvents(t, a.namespace, "pvc/data", "MoveStarted.*Fencing.*Moved")
}

// expectMetrics scrapes the real pods, which must serve all that the alerts and the manual name.
func expectMetrics(t *testing.T, a *app) {
	t.Helper()
	scraped := scrape(t)
	wanted := []string{
		`mover_move_sent_bytes_total\{move="` + a.namespace + `"\} [1-9]`,
		`mover_agent_sent_bytes_total\{id="` + string(a.transfer().UID) + `"\} [1-9]`,
	}
	metricName := regexp.MustCompile(`mover_(move|agent|controller)_\w+`)
	for _, file := range []string{"deploy/alerts.yaml", "deploy/dashboard.json", "docs/operating.md"} {
		content := harness.Must(os.ReadFile("../../" + file))(t)
		wanted = append(wanted, metricName.FindAllString(string(content), -1)...)
	}
	for _, metric := range wanted {
		if !regexp.MustCompile("(?m)^" + metric).MatchString(scraped) {
			t.Errorf("no pod serves %s", metric)
		}
	}
}

func scrape(t *testing.T) (scraped string) {
	t.Helper()
	selector := metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=mover-controller"}
	controllers := harness.Must(core.CoreV1().Pods(api.Namespace).List(t.Context(), selector))(t)
	for _, pod := range append(controllers.Items, *agentPod(t, source)) {
		if pod.DeletionTimestamp == nil && pod.Status.PodIP != "" {
			url := "http://" + pod.Status.PodIP + ":" + pod.Annotations["prometheus.io/port"] + "/metrics"
			scraped += onNode(t, pod.Spec.NodeName, "busybox wget -qO- "+url) + "\n"
		}
	}
	return scraped
}

func TestTheDashboardsQueriesCanBeRead(t *testing.T) {
	t.Parallel()
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	harness.Check(t, json.Unmarshal(harness.Must(os.ReadFile("../../deploy/dashboard.json"))(t), &dashboard))
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for i, panel := range dashboard.Panels {
		rules += fmt.Sprintf("  - {record: panel%d, expr: %q}\n", i, panel.Targets[0].Expr)
	}
	file := filepath.Join(t.TempDir(), "rules.yaml")
	harness.Write(t, file, []byte(rules))
	checked := harness.Must(output(exec.Command("promtool", "check", "rules", file)))(t)
	if strings.Contains(checked, " 0 rules") {
		t.Error("the dashboard has no queries")
	}
}

func TestTheAlertsFireWhenTheyShould(t *testing.T) {
	t.Parallel()
	harness.Must(output(exec.Command("promtool", "test", "rules", "testdata/alerts_test.yaml")))(t)
}

func TestTheAPIServerRejectsAnInvalidResource(t *testing.T) {
	t.Parallel()
	const valid = "namespace: a, claims: [b], targetNode: c"
	for _, c := range []struct{ kind, spec, complaint string }{
		{"VolumeMove", valid, ""},
		{"VolumeMove", "namespace: a, claims: [b]", "targetNode: Required"},
		{"VolumeMove", "namespace: a, claims: [], targetNode: c", "at least 1 items"},
		{"VolumeMove", valid + ", cutover: soon", "Unsupported value"},
		{"VolumeMove", valid + ", maxDowntime: 5 minutes", "maxDowntime"},
		{"VolumeMove", valid + ", bandwidthLimit: 50MiB/s", "bandwidthLimit"},
		{"VolumeMove", valid + ", to: {size: large}", "must be a size"},
		{"VolumeMove", valid + ", discardNewWrites: true", "needs reverts"},
		{"NodeDrain", "", ""},
		{"MoveSet", "select: {namespace: a, names: [statefulset/b]}, to: {size: 1Gi}", ""},
		{"MoveSet", "select: {allNamespaces: true, fromNode: a}", ""},
		{"MoveSet", "select: {fromNode: a}", "give namespace, or set allNamespaces"},
		{"MoveSet", "select: {namespace: a}", "say what is to change"},
		{"MoveSet", "select: {namespace: a, names: [sts/b]}, targetNodes: [c]", "should match"},
		{"NodeDrain", "parallel: 0", "parallel"},
	} {
		cmd := exec.Command("kubectl", "create", "--dry-run=server", "-f", "-")
		cmd.Stdin = strings.NewReader(`
apiVersion: mover.storage/v1alpha1
kind: ` + c.kind + `
metadata: {name: tried}
spec: {` + c.spec + `}`)
		_, err := output(cmd)
		switch {
		case err == nil && c.complaint != "":
			t.Errorf("%s was accepted", c.spec)
		case err != nil && (c.complaint == "" || !strings.Contains(err.Error(), c.complaint)):
			t.Errorf("%s gave %v", c.spec, err)
		}
	}
}

func TestAMoveAppliedAsYAMLWorksAloneAndIsOfferedForCompletion(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	apply(t, "default", `
apiVersion: mover.storage/v1alpha1
kind: VolumeMove
metadata: {name: `+a.namespace+`}
spec: {namespace: `+a.namespace+`, claims: [data], targetNode: `+target+`}`)
	kubectl(t, "wait", "--for=condition=Complete", "volumemove/"+a.namespace, "--timeout=3m")
	a.expectMoved()
	ctl(t, "__complete", "transfer", "start", "-n", a.namespace, "").Expect(0).Prints("^data\n:4")
	ctl(t, "__complete", "transfer", "start", "data", "--to-node", "n").Expect(0).Prints(target + "\n")
	ctl(t, "__complete", "transfer", "revert", a.namespace[:9]).Expect(0).Prints("^" + a.namespace + "\n")
	ctl(t, "__complete", "transfer", "pause", a.namespace[:9]).Expect(0).Prints("^:4")
}

func TestTheDoctorFindsABlockedPortAndAMissingRoot(t *testing.T) {
	awaitAgents(t)
	ctl(t, "doctor", target, bystander).Expect(0).Prints(
		"ok +controller: ",
		"ok +"+target+": agent ",
		`root "`+volumeRoot+`" has .* free`,
		"ok +"+target+" and "+bystander+`: UDP works, with a round trip of [\d.]+ ms`)
	outOfReach := staticVolume(t, "out-of-reach", "local", bystander, "/srv/elsewhere/data", "storageClassName: none")
	apply(t, "default", outOfReach)
	onNode(t, bystander, "nft 'add table inet doctor; "+
		"add chain inet doctor in { type filter hook input priority 0; }; "+
		"add rule inet doctor in meta l4proto udp drop'")
	defer onNode(t, bystander, "nft delete table inet doctor")
	ctl(t, "doctor", target, bystander).Expect(1).
		Prints("volume out-of-reach cannot move.*\n +Fix: run `mover-ctl install --root \"/srv/elsewhere\"`").
		Prints("neither reaches the other.*\n +Fix: allow UDP port 7443").
		Complains("found 2 problems")
}
