//go:build e2e

package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"volume-mover/test/harness"
)

// sourceKinds stands in for the definitions of Flux's source-controller. The test serves the artifacts itself.
func sourceKinds() (manifest string) {
	for kind, plural := range map[string]string{
		"GitRepository": "gitrepositories", "OCIRepository": "ocirepositories",
		"Bucket": "buckets", "ExternalArtifact": "externalartifacts",
	} {
		manifest += fmt.Sprintf(`
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %s.source.toolkit.fluxcd.io}
spec:
  group: source.toolkit.fluxcd.io
  names: {kind: %s, plural: %[1]s}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}`, plural, kind)
	}
	return manifest
}

func startFlux(t *testing.T) {
	applyForTest(t, readText(t, neighbours+"kustomizations.yaml")+sourceKinds())
	flux := harness.Start(t, "env", "RUNTIME_NAMESPACE=kube-system", neighbours+"kustomize-controller",
		"--metrics-addr=127.0.0.1:0", "--health-addr=127.0.0.1:0", "--interval-jitter-percentage=0")
	t.Cleanup(func() {
		if t.Failed() {
			log := flux.Stderr.String()
			postMortem(t, log[max(0, len(log)-6000):])
		}
	})
}

// repository is what Flux applies to a namespace, every two seconds, and by force.
type repository struct {
	t              *testing.T
	namespace, dir string
	server         *httptest.Server
}

func newRepository(t *testing.T, namespace string) *repository {
	r := &repository{t: t, namespace: namespace, dir: t.TempDir()}
	r.server = httptest.NewServer(http.FileServer(http.Dir(r.dir)))
	t.Cleanup(r.server.Close)
	apply(t, namespace, `
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: app}
spec:
  interval: 2s
  retryInterval: 2s
  force: true
  prune: false
  targetNamespace: `+namespace+`
  sourceRef: {kind: GitRepository, name: app}`)
	t.Cleanup(func() { kubectl(t, "delete", "kustomization", "app", "-n", namespace, "--timeout=1m") })
	return r
}

// commit returns once Flux has applied the manifests.
func (r *repository) commit(manifests string) {
	t := r.t
	t.Helper()
	harness.Write(t, r.dir+"/app.yaml", []byte(manifests))
	shell(t, r.dir, "tar -czf app.tar.gz app.yaml")
	digest := fmt.Sprintf("sha256:%x", sha256.Sum256(harness.Must(os.ReadFile(r.dir+"/app.tar.gz"))(t)))
	apply(t, r.namespace, fmt.Sprintf(`
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: app}
status:
  artifact: {url: %q, path: app.tar.gz, digest: %q, revision: %[2]q, lastUpdateTime: "2026-01-01T00:00:00Z"}`,
		r.server.URL+"/app.tar.gz", digest))
	kubectl(t, "wait", "-n", r.namespace, "kustomization/app", "--timeout=2m",
		"--for=jsonpath={.status.lastAppliedRevision}="+digest)
}

// awaitRounds has Flux go over all its objects twice more, with success.
func (r *repository) awaitRounds() {
	r.t.Helper()
	for range 2 {
		asked := fmt.Sprint(time.Now().UnixNano())
		kubectl(r.t, "annotate", "--overwrite", "-n", r.namespace, "kustomization/app",
			"reconcile.fluxcd.io/requestedAt="+asked)
		kubectl(r.t, "wait", "-n", r.namespace, "kustomization/app", "--timeout=1m",
			"--for=jsonpath={.status.lastHandledReconcileAt}="+asked)
	}
	kubectl(r.t, "wait", "-n", r.namespace, "kustomization/app", "--timeout=1m", "--for=condition=Ready")
}

func (r *repository) paused() int {
	objects := kubectl(r.t, "get", "pv,pvc,deployments", "-n", r.namespace, "-o", "yaml",
		"-l", "kustomize.toolkit.fluxcd.io/namespace="+r.namespace+",!mover.storage/move")
	return strings.Count(objects, "kustomize.toolkit.fluxcd.io/reconcile: disabled")
}

var resumeCommand = regexp.MustCompile(`(?m)^ +(kubectl annotate .*)$`)

func TestFluxKeepsApplyingThroughAMove(t *testing.T) {
	onlyInFull(t)
	startFlux(t)
	// begin has Flux, and nobody else, make an app.
	begin := func(t *testing.T, namespace, manifests string) (*app, *repository) {
		r := newRepository(t, namespace)
		r.commit(manifests)
		return adopt(t, namespace, "data"), r
	}
	claim := func(class string) string {
		return regexp.MustCompile(`(?m)^  annotations.*\n`).ReplaceAllString(claimOf(class, "data"), "")
	}
	drawn := drawnTo(source)

	for _, class := range []string{"local-path", "csi"} {
		t.Run("a claim of "+class+" needs nothing", func(t *testing.T) {
			a, r := begin(t, newNamespace(t), claim(class)+drawn)
			ctl(t, a.startArgs()...).Expect(0)
			r.awaitRounds()
			a.expectServed(source, target)
			if r.paused() > 0 {
				t.Error("Flux is paused")
			}
		})
	}

	t.Run("a claim that grows", func(t *testing.T) {
		a, r := begin(t, newNamespace(t), claim("csi")+drawn)
		ctl(t, a.startArgs("--size", "96Mi")...).Expect(0).Prints("kubectl annotate .* persistentvolumeclaims data")
		r.awaitRounds()
		a.expectServed(source, target)
	})

	t.Run("a volume and a pinned workload", func(t *testing.T) {
		namespace := newNamespace(t)
		t.Cleanup(func() { deleteMovesOf(t, namespace) })
		reserved := "storageClassName: '', claimRef: {namespace: " + namespace + ", name: data}"
		manifests := staticVolume(t, namespace, "local", source, staticRoot+"/"+namespace, reserved) +
			claim("") + withPodSpec(deployment, bySelector)
		a, r := begin(t, namespace, manifests)
		expectPaused := func(want int, nodes ...string) {
			t.Helper()
			r.awaitRounds()
			a.expectServed(nodes...)
			if got := r.paused(); got != want {
				t.Errorf("Flux is paused for %d objects, and not %d", got, want)
			}
		}

		t.Log("A cutover that is given up, and then one that lasts several of Flux's rounds.")
		a.inPod(source, "echo 7 >/data/linger")
		a.start("--repin", "--max-downtime", "3s")
		a.awaitAbandoned("past the limit")
		expectPaused(0, source, source)
		ctl(t, "transfer", "cutover", namespace, "--max-downtime", "5m").Expect(0)
		expectPaused(2, source, source, target)

		t.Log("A revert hands both back.")
		a.inPod(target, "rm /data/linger")
		a.revert().Expect(0)
		expectPaused(0, source, source, target, source)

		t.Log("So do the commands in the result, once the manifests have changed.")
		result := ctl(t, "transfer", "start", "data", "-n", namespace, "--to-node", target, "--repin").Expect(0)
		r.commit(strings.ReplaceAll(manifests, source, target))
		for _, command := range resumeCommand.FindAllStringSubmatch(result.Stdout, -1) {
			shell(t, ".", command[1])
		}
		expectPaused(0, source, source, target, source, target)
	})
}
