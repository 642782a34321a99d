//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"

	"volume-mover/internal/api"
	"volume-mover/internal/install"
	"volume-mover/test/harness"
)

func shell(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	return harness.Must(output(cmd))(t)
}

// canonical is a stream of manifests with no trace of the tool that wrote it.
func canonical(t *testing.T, stream string) []string {
	var objects []string
	for document := range strings.SplitSeq("\n"+stream, "\n---\n") {
		var workload appsv1.DaemonSet
		var deployment appsv1.Deployment
		raw := harness.Must(yaml.YAMLToJSON([]byte(document)))(t)
		if yaml.UnmarshalStrict(raw, &workload) == nil && workload.Kind == "DaemonSet" {
			raw = harness.Must(yaml.Marshal(workload))(t)
		} else if yaml.UnmarshalStrict(raw, &deployment) == nil && deployment.Kind == "Deployment" {
			raw = harness.Must(yaml.Marshal(deployment))(t)
		}
		if string(raw) != "null" {
			objects = append(objects, string(raw))
		}
	}
	slices.Sort(objects)
	return objects
}

func TestTheThreeWaysToInstallGiveTheSameObjects(t *testing.T) {
	t.Parallel()
	defaults := install.Settings{Image: "volume-mover:dev", Roots: []string{volumeRoot}}
	const values = `image=example.com/m:1,roots={/a/,/b/$c},csi=true,kubeletDir=/k/,trustedXattrs=true,` +
		`hooks=true,trackWrites=true,block=true`
	withKept := []string{volumeRoot, api.KeptRoot}
	for command, settings := range map[string]install.Settings{
		"kubectl kustomize deploy/daemonset": defaults,
		"helm template deploy --no-hooks":    defaults,
		"helm template deploy --no-hooks --set onDrain=true,clusterAPI=true": {
			Image: defaults.Image, Roots: withKept, Guards: install.Guards{OnDrain: new(true), ClusterAPI: new(true)},
		},
		"helm template deploy --no-hooks --set managementKubeconfigSecret=m": {
			Image: defaults.Image, Roots: withKept,
			Guards: install.Guards{ClusterAPI: new(true), ManagementSecret: new("m")},
		},
		"helm template deploy --no-hooks --set '" + values + "'": {
			Image:         "example.com/m:1",
			Block:         new(true),
			Roots:         []string{"/a", "/b/$c"},
			CSI:           new(true),
			KubeletDir:    "/k",
			TrustedXattrs: new(true),
			TrackWrites:   new(true),
			Hooks:         new(true),
		},
	} {
		got := canonical(t, shell(t, "../..", command))
		want := canonical(t, harness.Must(install.Render(settings))(t).YAML())
		if len(got) != len(want) {
			t.Fatalf("%s gives %d objects, and install %d", command, len(got), len(want))
		}
		for i := range got {
			if got[i] != want[i] {
				t.Errorf("%s gives\n%s\nand install\n%s", command, got[i], want[i])
			}
		}
	}
}

func awaitRollout(t *testing.T) {
	kubectl(t, "rollout", "status", "-n", api.Namespace, "daemonset,deployment", "--timeout=3m")
}

func awaitRest(t *testing.T) {
	eventually(t, "the other tests' moves to end", func() bool { return ctl(t, "uninstall", "--dry-run").Status == 0 })
}

func TestEveryWayToInstallRunsAMove(t *testing.T) {
	onlyInFull(t)
	awaitAgents(t)
	t.Cleanup(func() { harness.Check(t, installForTests()) })
	a := newApp(t)
	scratch := t.TempDir()
	visited := []string{source}
	// hop moves the claim to the other node, with the program that is given.
	hop := func(program string) {
		t.Helper()
		next := []string{source, target}[len(visited)%2]
		visited = append(visited, next)
		shell(t, scratch, program+" transfer start data -n "+a.namespace+" --to-node "+next)
		a.expectServed(visited...)
	}
	ourCtl := harness.Must(filepath.Abs(moverCtl))(t)

	t.Log("An upgrade in the middle of a move, which an uninstall waits for.")
	archive := scratch + "/next.tar"
	shell(t, "../..",
		"go run -trimpath ./tools/image -tag volume-mover:next -docker "+archive+" dist/linux-"+runtime.GOARCH)
	harness.Check(t, hosts.Load(archive))
	onNode(t, source, "echo 8 >"+a.dir+"/linger")
	a.start("--bwlimit", "16KiB")
	a.awaitPhase(api.Copying)
	ctl(t, "uninstall").Expect(1).Complains("move " + a.namespace + " is under way")
	ctl(t, "install", "--image", "volume-mover:next").Expect(0).Prints(staticRoot)
	if image := agentPod(t, source).Spec.Containers[0].Image; image != "volume-mover:next" {
		t.Errorf("the agent runs %s", image)
	}
	ctl(t, "transfer", "set", a.namespace, "--bwlimit", "0").Expect(0)
	a.awaitMove("the eviction", func(s api.VolumeMoveStatus) bool { return s.Step == api.StepEvict })
	ctl(t, "uninstall").Expect(1).Complains("claim " + a.namespace + "/data is fenced")
	old := a.awaitPhase(api.Succeeded).Status.Volumes[0].OldVolume
	visited = append(visited, target)
	a.inPod(target, "rm /data/linger")
	awaitRest(t)
	ctl(t, "uninstall").Expect(0).Prints("No data was deleted", old)
	ctl(t, "transfer", "list").Expect(1).Complains("not installed")
	a.expectMoved()

	t.Log("kustomize, and the kubectl plugin from make install in a fresh clone.")
	shell(t, "../..", "git clone -q . "+scratch+"/clone && make -C "+scratch+"/clone install BINDIR="+scratch+"/bin")
	kubectl(t, "apply", "-k", "../../deploy/daemonset")
	awaitRollout(t)
	plugin := "PATH=" + scratch + "/bin:$PATH kubectl"
	hop(plugin + " mover")
	if offered := shell(t, scratch, plugin+" __complete mover drain ''"); !strings.Contains(offered, target) {
		t.Errorf("kubectl completes a node with %q", offered)
	}
	ctl(t, "uninstall").Expect(0)

	t.Log("Helm.")
	t.Cleanup(func() {
		shell(t, ".", "helm uninstall volume-mover -n kube-system --no-hooks --ignore-not-found --wait")
	})
	shell(t, "../..", "helm install volume-mover ./deploy -n kube-system --wait")
	awaitRollout(t)
	ctl(t, "install").Expect(1).Complains("helm upgrade volume-mover -n kube-system")
	a.start("--cutover", "manual")
	a.awaitPhase(api.Ready)
	eventually(t, "the guard to hold after a reinstall", func() bool {
		return strings.Contains(deletionOf(source), "needs this node")
	})
	if _, err := output(exec.Command("helm", "uninstall", "volume-mover", "-n", "kube-system")); err == nil {
		t.Fatal("Helm removed the controller during a move")
	}
	shell(t, ".", ourCtl+" transfer cutover "+a.namespace)
	visited = append(visited, target)
	a.expectServed(visited...)
	shell(t, ".", "helm uninstall volume-mover -n kube-system --wait")

	t.Log("A release's archive and image, outside the checkout.")
	shell(t, scratch, "make -C clone dist PLATFORMS=linux-"+runtime.GOARCH)
	shell(t, scratch, "mv clone/dist/release . && rm -r clone")
	shell(t, scratch+"/release", "sha256sum -c SHA256SUMS && tar -xf *.tar.gz --strip-components=1")
	for _, node := range hosts.Nodes() {
		const image = "docker.io/library/volume-mover"
		onNode(t, node, "ctr -n k8s.io images rm "+image+":dev "+image+":next")
	}
	_, err := output(exec.Command(scratch+"/release/mover-ctl", "install"))
	if err == nil || !strings.Contains(err.Error(), "cannot get the image") {
		t.Errorf("an install with no image gave %v", err)
	}
	harness.Check(t, hosts.Load(harness.Must(filepath.Glob(scratch + "/release/*-image.tar"))(t)[0]))
	shell(t, scratch, "release/mover-ctl install")
	hop("release/mover-ctl")
	harness.Must(os.Stat(scratch + "/release/docs/commands.md"))(t)
}
