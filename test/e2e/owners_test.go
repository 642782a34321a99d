//go:build e2e

package e2e

import (
	"context"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"volume-mover/internal/api"
	"volume-mover/test/harness"
)

// eitherRebind runs a test with a class whose volume is swapped, and one whose claim is recreated.
func eitherRebind(t *testing.T, test func(t *testing.T, class string)) {
	t.Parallel()
	for _, class := range []string{"local-path", "csi"} {
		t.Run(class, func(t *testing.T) {
			t.Parallel()
			test(t, class)
		})
	}
}

func TestHelmAndKubectlStillManageAClaimThatHasMoved(t *testing.T) {
	onlyInFull(t)
	eitherRebind(t, func(t *testing.T, class string) {
		namespace := newNamespace(t)
		chart := t.TempDir()
		claim := func(labels, more string) string {
			return `apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data
  labels: {` + labels + `}
  ` + more + `
spec: {storageClassName: ` + class + `, accessModes: [ReadWriteOnce], resources: {requests: {storage: 64Mi}}}
`
		}
		harness.Write(t, filepath.Join(chart, "Chart.yaml"), []byte("{apiVersion: v2, name: app, version: 1.0.0}"))
		template := claim("helm: v{{ .Release.Revision }}", "")
		harness.Write(t, filepath.Join(chart, "templates", "claim.yaml"), []byte(template))
		kubectl(t, "create", "configmap", "-n", namespace, "owner")
		owner := kubectl(t, "get", "configmap", "-n", namespace, "owner", "-o", "jsonpath={.metadata.uid}")
		applyAll := func(version string) {
			harness.Must(output(exec.Command("helm", "upgrade", "--install", "-n", namespace, "app", chart)))(t)
			owned := "ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: " + owner + "}]"
			apply(t, namespace, claim("server: "+version, owned), "--server-side", "--field-manager=gitops")
			// Last, since kubectl has a server-side apply take over what a client-side one wrote.
			trackingID := "app:/PersistentVolumeClaim:" + namespace + "/data"
			tracked := "annotations: {argocd.argoproj.io/tracking-id: '" + trackingID + "'}"
			apply(t, namespace, claim("client: "+version, tracked))
		}
		applyAll("v1")
		kubectl(t, "annotate", "-n", namespace, "pvc/data", "volume.kubernetes.io/selected-node="+source)
		a := deploy(t, namespace, "data", deployment)
		metadata := func() string {
			claim, _ := a.binding()
			kept := metav1.ObjectMeta{
				Labels:          claim.Labels,
				OwnerReferences: claim.OwnerReferences,
				Annotations:     map[string]string{},
			}
			for key, value := range claim.Annotations {
				if !strings.HasPrefix(key, "volume.") && !strings.HasPrefix(key, "pv.") {
					kept.Annotations[key] = value
				}
			}
			return string(harness.Must(yaml.Marshal(kept))(t))
		}
		before := metadata()
		for _, mark := range []string{"meta.helm.sh", "argocd", owner} {
			if !strings.Contains(before, mark) {
				t.Errorf("the metadata lacks %s:\n%s", mark, before)
			}
		}
		ctl(t, a.startArgs()...).Expect(0)
		if after := metadata(); after != before {
			t.Errorf("the metadata went from\n%s\nto\n%s", before, after)
		}
		applyAll("v2")
		moved, _ := a.binding()
		if moved.Labels["helm"]+moved.Labels["client"]+moved.Labels["server"] != "v2v2v2" {
			t.Errorf("the labels are %v", moved.Labels)
		}
		a.expectServed(source, target)
	})
}

const cronJob = `
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: backup}
spec:
  schedule: "0 0 1 1 *"
  suspend: true
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: job
              image: workload:e2e
              command: [sh, -c, 'while [ -e /data/busy ]; do sleep 0.2; done; echo $NODE >>/data/jobs']
              env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
              volumeMounts: [{name: data, mountPath: /data}]
          volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]`

func TestAMoveWaitsForAJobAndOutlastsTheNext(t *testing.T) {
	onlyInFull(t)
	eitherRebind(t, func(t *testing.T, class string) {
		a := newAppOf(t, claimOf(class, "data")+deployment+cronJob)
		fire := func(name string) { kubectl(t, "create", "job", "-n", a.namespace, "--from=cronjob/backup", name) }
		pod := a.awaitPod(source).Name
		a.inPod(source, "touch /data/busy; echo 4 >/data/linger")
		fire("first")
		a.start()
		a.awaitMove("the Job to be named", func(s api.VolumeMoveStatus) bool {
			return strings.Contains(s.Message, "waits for Job first")
		})
		kubectl(t, "exec", "-n", a.namespace, pod, "--", "rm", "/data/busy")
		a.awaitMove("the fence", func(s api.VolumeMoveStatus) bool {
			return s.Step == api.StepEvict || s.CommittedAt != nil
		})
		fire("second")
		a.awaitPhase(api.Succeeded)
		kubectl(t, "wait", "-n", a.namespace, "--for=condition=Complete", "job/first", "job/second", "--timeout=3m")
		a.expectServed(source, target)
		if a.inPod(target, "cat /data/jobs") != source+"\n"+target {
			t.Errorf("the jobs ran on %q", a.inPod(target, "cat /data/jobs"))
		}
		if a.dir != "" && onNode(t, source, "cat "+a.dir+"/jobs") != source {
			t.Error("a job wrote to the old copy")
		}
	})
}

// repeatedly does what a controller would, until the test ends.
func repeatedly(t *testing.T, act func(context.Context)) {
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for ctx := t.Context(); ctx.Err() == nil; time.Sleep(300 * time.Millisecond) {
			act(ctx)
		}
	})
}

// barePod is the deployment's pod, with no owner.
func barePod(t *testing.T, manifest string) *corev1.Pod {
	var parsed struct {
		Spec struct{ Template corev1.Pod }
	}
	harness.Check(t, yaml.Unmarshal([]byte(manifest), &parsed))
	parsed.Spec.Template.Name = "app"
	return &parsed.Spec.Template
}

func TestAnOperatorsPodMovesWithBothItsClaims(t *testing.T) {
	t.Parallel()
	namespace := newNamespace(t)
	operator := harness.Must(core.CoreV1().ConfigMaps(namespace).Create(t.Context(),
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "cluster"}}, metav1.CreateOptions{}))(t)
	pod := barePod(t, withWAL.Replace(deployment))
	owner := metav1.NewControllerRef(operator, corev1.SchemeGroupVersion.WithKind("ConfigMap"))
	pod.OwnerReferences = []metav1.OwnerReference{*owner}
	repeatedly(t, func(ctx context.Context) {
		_, _ = core.CoreV1().Pods(namespace).Create(ctx, pod, metav1.CreateOptions{})
	})
	a := deploy(t, namespace, "data", claimOf("local-path", "data")+claimOf("local-path", "wal"))
	uids := func() string {
		return kubectl(t, "get", "pvc", "-n", namespace, "-o", "jsonpath={.items[*].metadata.uid}")
	}
	before := uids()
	a.inPod(source, "echo kept >/wal/segment")

	a.expectRefused("belongs to ConfigMap cluster.*--allow-unknown-owners")
	ctl(t, a.startArgs("--allow-unknown-owners")...).Expect(0).
		Complains("Claim wal moves too: pod app uses it together with data")
	a.expectServed(source, target)
	if a.inPod(target, "cat /wal/segment") != "kept" || uids() != before {
		t.Error("the second volume has lost its data, or a claim its UID")
	}
}

// budgetOfOnePod forbids the eviction of the deployment's only pod.
const budgetOfOnePod = `
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: app}
spec: {minAvailable: 1, selector: {matchLabels: {app: app}}}`

func TestABarePodAndABudgetCanBeOverruled(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	create := func() {
		pod := barePod(t, deployment)
		pod.Name = "bare"
		pod.Labels = nil
		pod.Spec.Containers[0].Command = []string{"sh", "-c", "trap exit INT; sleep 1000 & wait"}
		harness.Must(core.CoreV1().Pods(a.namespace).Create(t.Context(), pod, metav1.CreateOptions{}))(t)
		kubectl(t, "wait", "-n", a.namespace, "--for=condition=Ready", "pod/bare", "--timeout=3m")
	}
	create()
	apply(t, a.namespace, budgetOfOnePod)
	kubectl(t, "wait", "-n", a.namespace, "pdb/app", "--for=jsonpath={.status.expectedPods}=1")
	ctl(t, a.startArgs()...).Expect(1).
		ComplainsInOneLine("--evict-bare-pods, which stops it for good; also, .*-budgets, which can cause an outage")
	ctl(t, a.startArgs("--evict-bare-pods", "--ignore-disruption-budgets")...).Expect(0).
		Complains("nothing will start it again")
	a.expectServed(source, target)
	create()
	sum := kubectl(t, "exec", "-n", a.namespace, "bare", "--", "sh", "-c", "sha256sum </data/blob")
	if !strings.HasPrefix(sum, a.sum) {
		t.Error("the bare pod, created again, has other data")
	}
}

func TestAClaimThatAnotherControllerRecreatesEndsOnTheCopy(t *testing.T) {
	a := newApp(t)
	var won atomic.Int32
	// It restores the replicas, and is always first to create the claim:
	// as large as it was, though the copy is smaller.
	repeatedly(t, func(ctx context.Context) {
		_ = exec.CommandContext(ctx, "kubectl", "scale", "-n", a.namespace, "deployment/app", "--replicas=1").Run()
	})
	newOwnController(t, func(c call) (*http.Response, error) {
		createsClaim := c.Method == http.MethodPost &&
			strings.HasSuffix(c.URL.Path, a.namespace+"/persistentvolumeclaims")
		if createsClaim && !c.URL.Query().Has("dryRun") {
			rival := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: a.claim.Spec}
			rival.Spec.VolumeName = ""
			claims := core.CoreV1().PersistentVolumeClaims(a.namespace)
			if _, err := claims.Create(c.Context(), rival, metav1.CreateOptions{}); err == nil {
				won.Add(1)
			}
		}
		return c.send()
	})
	ctl(t, a.startArgs("--storage-class", "csi", "--size", "16Mi")...).Expect(0).
		Prints("someone else recreated claim data")
	a.expectServed(source, target)
	claim, volume := a.binding()
	if won.Load() != 1 || volume.Spec.CSI == nil || claim.Labels["team"] != "storage" {
		t.Errorf("the rival won %d times, and the claim is %v", won.Load(), claim)
	}
}
