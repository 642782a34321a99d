//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"volume-mover/internal/api"
	"volume-mover/test/harness"
	"volume-mover/test/workload"
)

func (a *app) revert(flags ...string) harness.Result {
	a.t.Helper()
	a.t.Cleanup(func() {
		moves := harness.JSON[[]moveResult](ctl(a.t, "transfer", "list", "-n", a.namespace, "-o", "json"))
		for _, move := range moves {
			kubectl(a.t, "delete", "volumemove", move.Name, "--ignore-not-found", "--wait=false")
		}
	})
	return ctl(a.t, append([]string{"transfer", "revert", a.namespace, "-o", "json"}, flags...)...)
}

func TestARevertSendsOnlyTheNewWrites(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{
		"a swap":                 nil,
		"another class and size": {"--storage-class", "csi", "--size", "64Mi"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := newApp(t)
			ctl(t, a.startArgs(flags...)...).Expect(0)
			a.inPod(target, "echo new >/data/written")
			back := harness.JSON[moveResult](a.revert().Expect(0))
			a.expectServed(source, target, source)
			claim, volume := a.binding()
			written := a.inPod(source, "cat /data/written")
			sameSize := claim.Spec.Resources.Requests.Storage().Equal(*a.claim.Spec.Resources.Requests.Storage())
			if written != "new" || back.SentBytes > 100_000 || storageOf(volume) != a.dir || !sameSize {
				t.Errorf("the revert gave %+v, and the claim %v", back, claim)
			}
			a.revert().Expect(0) // it is there already
			ctl(t, "transfer", "cleanup", a.namespace, "--yes").Expect(0).Prints("no old copy left")
			ctl(t, "transfer", "cleanup", back.Name, "--yes").Expect(0).Prints("Deleted .* on " + target)
			a.expectLeftovers()
			a.expectServed(source, target, source)
		})
	}
}

func TestARevertFromALargerVolumeShowsTheOldCapacityIfThatCoversTheRequest(t *testing.T) {
	onlyInFull(t)
	t.Parallel()
	for request, shown := range map[string]string{"64Mi": "1Gi", "2Gi": "2Gi"} {
		t.Run("a request of "+request, func(t *testing.T) {
			t.Parallel()
			class := "growing-" + strings.ToLower(request)
			apply(t, "default", `{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: `+class+`},
  provisioner: kubernetes.io/no-provisioner, allowVolumeExpansion: true}`)
			t.Cleanup(func() { kubectl(t, "delete", "storageclass", class) })
			a := newStaticApp(t, "local", source, class, "data", claimOf(class, "data")+deployment)
			larger := a.namespace + "-larger"
			manifest := staticVolume(t, larger, "local", target, a.dir+"-larger", "storageClassName: "+class)
			apply(t, "default", strings.Replace(manifest, "1Gi", "2Gi", 1))
			ctl(t, a.startArgs("--to-volume", larger)...).Expect(0)
			a.expectCapacity("2Gi")

			back := harness.JSON[moveResult](a.revert("--cutover", "manual", "--detach").Expect(0)).Name
			kubectl(t, "wait", "volumemove/"+back, "--for=condition=Ready", "--timeout=2m")
			resize := `{"spec": {"resources": {"requests": {"storage": "` + request + `"}}}}`
			kubectl(t, "patch", "pvc", "-n", a.namespace, "data", "-p", resize)
			ctl(t, "transfer", "cutover", back).Expect(0)
			a.expectServed(source, target, source)
			a.expectCapacity(shown)
		})
	}
}

func TestNewWritesAreDiscardedOnlyForAnOldCopyThatIsWhole(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	ctl(t, a.startArgs()...).Expect(0)
	abandoned := a.expectBinding(target)
	a.revert("--discard-new-writes").Expect(2).Complains("--yes")
	onNode(t, source, "mv "+a.dir+" "+a.dir+".away")
	a.revert("--discard-new-writes", "--yes").Expect(1).Complains("old copy of claim data is not at")
	onNode(t, source, "mkdir "+a.dir+" && touch "+a.dir+"/others")
	a.revert().Expect(1).Complains("old copy of claim data is not at")
	onNode(t, source, "rm "+a.dir+"/others && mv -T "+a.dir+".away "+a.dir)
	back := harness.JSON[moveResult](a.revert("--discard-new-writes", "--yes").Expect(0))
	a.expectServed(source, source)
	if !exists(t, target, abandoned+"/history") {
		t.Error("the new writes were deleted before a cleanup")
	}

	// They are an old copy in turn, until a move begins to write over them.
	result := ctl(t, "transfer", "revert", back.Name, "--cutover", "manual", "--detach", "-o", "json").Expect(0)
	again := harness.JSON[moveResult](result)
	kubectl(t, "wait", "--for=condition=Ready", "volumemove/"+again.Name, "--timeout=3m")
	ctl(t, "transfer", "cancel", again.Name).Expect(0)
	ctl(t, "transfer", "revert", back.Name, "--discard-new-writes", "--yes").Expect(1).Complains("began to write over")
	ctl(t, "transfer", "cleanup", back.Name, "--yes").Expect(0)
	if exists(t, target, abandoned) {
		t.Error("the cleanup left the directory")
	}
}

func TestClaimsOutliveANodeThatDies(t *testing.T) {
	onlyInFull(t)
	awaitAgents(t)
	const grace = "      terminationGracePeriodSeconds: 3\n"
	quickSet := strings.ReplaceAll(oneOfASet("local-path"), "      containers:\n", grace+"      containers:\n")
	web := newApp(t)
	gone := newApp(t)
	set := deploy(t, newNamespace(t), "data-app-0", workload.ClaimOn(source, "data-app-0")+quickSet)
	for _, a := range []*app{web, set, gone} {
		a.start("--to-node", bystander)
	}
	for _, a := range []*app{web, set, gone} {
		a.awaitPhase(api.Succeeded)
	}
	result := ctl(t, "transfer", "start", "data", "-n", gone.namespace, "--to-node", target, "-o", "json").Expect(0)
	onward := harness.JSON[moveResult](result)

	gone.revert("--discard-new-writes", "--yes").Expect(1).Complains("has moved again")

	start := stop(t, bystander)
	defer rejoin(t, bystander, start)
	kubectl(t, "wait", "--for=condition=Ready=Unknown", "node/"+bystander, "--timeout=3m")
	ctl(t, "doctor").Expect(1).
		Prints("problem " + bystander + ": node " + bystander + " is not Ready\n +Fix: bring it back")
	ctl(t, "transfer", "cleanup", onward.Name, "--yes").Expect(1).
		Complains("not Ready; bring it back, or delete the Node")
	ctl(t, "transfer", "cleanup", web.namespace, "--yes").Expect(1).Complains("may be the last copy")
	web.revert().Expect(1).Complains("is not Ready; .*--discard-new-writes")
	waiting := harness.JSON[moveResult](set.revert("--discard-new-writes", "--yes", "--detach").Expect(0))
	web.revert("--discard-new-writes", "--yes").Expect(0)

	// A StatefulSet replaces its pod only once the node is known to be off.
	eventually(t, "the advice", func() bool {
		move := harness.Must(mover.Moves.Get(t.Context(), waiting.Name, get))(t)
		return strings.Contains(move.Status.Message, "out-of-service")
	})
	kubectl(t, "taint", "node", bystander, "node.kubernetes.io/out-of-service=nodeshutdown:NoExecute")
	ctl(t, "transfer", "status", waiting.Name, "--watch").Expect(0).Prints("app-0 runs on " + source)
	web.expectServed(source, source)
	set.expectServed(source, source)

	kubectl(t, "delete", "node", bystander)
	oldCopy := volumeRoot + ".*" + gone.namespace
	ctl(t, "transfer", "cleanup", "--node", bystander, "--yes").Expect(0).
		Prints("node " + bystander + ` is gone, so "` + oldCopy + ".* could not be deleted")
	gone.cleanUp()
	for _, a := range []*app{web, set, gone} {
		a.expectLeftovers()
	}
	gone.expectServed(source, bystander, target)
}
