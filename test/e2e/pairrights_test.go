//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"volume-mover/internal/api"
	"volume-mover/internal/problem"
	"volume-mover/test/harness"
)

// newTenant has the rights that docs/security.md lists, and is an editor of one namespace.
// It is not confined yet. It returns a kubeconfig.
func newTenant(t *testing.T, namespace string) string {
	t.Helper()
	manual := string(harness.Must(os.ReadFile("../../docs/security.md"))(t))
	_, roles, _ := strings.Cut(manual, "```yaml\n# mover-user\n")
	roles, _, _ = strings.Cut(roles, "```")
	roles = strings.Replace(roles, "verbs: [be]", "verbs: [none]", 1)
	apply(t, api.Namespace, strings.ReplaceAll(roles, "mover-user", namespace))
	account := "--serviceaccount=" + namespace + ":default"
	kubectl(t, "create", "clusterrolebinding", namespace, "--clusterrole", namespace, account)
	kubectl(t, "create", "rolebinding", namespace, "-n", api.Namespace, "--role", namespace, account)
	kubectl(t, "create", "rolebinding", "editor", "-n", namespace, "--clusterrole", "edit", account)
	t.Cleanup(func() {
		kubectl(t, "delete", "clusterrolebinding,clusterrole,rolebinding,role", namespace, "-n", api.Namespace)
	})
	raw := harness.Must(clientcmd.LoadFromFile(home.kubeconfig))(t)
	admin := raw.AuthInfos["admin"]
	admin.ClientCertificateData = nil
	admin.ClientKeyData = nil
	admin.Token = strings.TrimSpace(kubectl(t, "create", "token", "default", "-n", namespace))
	kubeconfig := filepath.Join(t.TempDir(), "config")
	harness.Check(t, clientcmd.WriteToFile(*raw, kubeconfig))
	return kubeconfig
}

func confine(t *testing.T, tenant string) {
	t.Helper()
	role := kubectl(t, "get", "clusterrole", tenant, "-o", "json")
	apply(t, "default", strings.ReplaceAll(role, `"none"`, `"be"`))
}

func TestAUserGetsAtNoClaimThroughUsThatIsNotTheirs(t *testing.T) {
	t.Parallel()
	own, other := newApp(t), newApp(t)
	kubeconfig := newTenant(t, own.namespace)
	fetched := filepath.Join(t.TempDir(), "fetched")
	transfer := func(args ...string) harness.Result {
		t.Helper()
		return ctl(t, append([]string{"transfer", "--kubeconfig", kubeconfig}, args...)...)
	}
	ownClaim, othersClaim := "pvc://"+own.namespace+"/data", "pvc://"+other.namespace+"/data"
	state := "--state-dir=" + t.TempDir()
	const mayNotRead = "allowed to get claims and to create pods in "

	transfer("clone", "data", "-n", other.namespace, "--to-namespace", own.namespace, "--to-name", "loot", "--live").
		Expect(1).Complains(mayNotRead + "namespace " + other.namespace)
	transfer("clone", "data", "-n", own.namespace, "--to-namespace", other.namespace, "--to-name", "gift", "--live").
		Expect(1).Complains("allowed to create claims in namespace " + other.namespace)
	transfer("copy", othersClaim, fetched, state).Expect(1).Complains(mayNotRead + "namespace " + other.namespace)
	transfer("verify", ownClaim, othersClaim).Expect(1).Complains(mayNotRead + "namespace " + other.namespace)
	transfer("copy", "node://"+source+other.dir, fetched, state).Expect(1).Complains(mayNotRead + "every namespace")
	own.inPod(source, "ln -s "+other.dir+" /data/link")
	transfer("copy", ownClaim+"/link", fetched, state).Expect(1).Complains("symlink")

	// An order that names one claim, and has the directory of another.
	name := "copy-" + own.namespace
	create := func(manifest string) error {
		command := exec.Command("kubectl", "create", "--kubeconfig", kubeconfig, "-f", "-")
		command.Stdin = strings.NewReader("apiVersion: mover.storage/v1alpha1\n" + manifest)
		_, err := output(command)
		return err
	}
	expectRefusal := func(manifest, words string) {
		t.Helper()
		if err := create(manifest); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("wanted %q, and got %v", words, err)
		}
	}
	forged := fmt.Sprintf(`kind: Transfer
metadata: {name: %s}
spec:
  round: 1
  mode: Copy
  source: {node: %s, path: %s, claim: {namespace: %s, name: data}}
  destination: {node: "", path: "", remote: {id: %[1]s, relay: %[1]s, key: %[5]s}}`,
		name, source, other.dir, own.namespace, strings.Repeat("ab", 32))
	expectRefusal(strings.Replace(forged, "mode: Copy", "", 1), "a claim needs a mode")
	harness.Check(t, create(forged))
	t.Cleanup(func() { kubectl(t, "delete", "transfer", name) })
	eventually(t, "the controller to refuse", func() bool {
		order := harness.Must(mover.Transfers.Get(t.Context(), name, get))(t)
		if order.Status.Source.Pin != "" {
			t.Fatal("the agent has opened the directory")
		}
		return order.Refusals().Reason() == problem.OutsideClaim
	})
	if _, err := os.Stat(filepath.Join(fetched, "blob")); err == nil {
		t.Fatal("the data has been fetched")
	}

	confine(t, own.namespace)
	transfer("copy", "node://"+source+other.dir, "node://"+target+hostRoot+"/"+own.namespace).Expect(1).
		Complains("you may copy only claims")
	transfer("start", "data", "-n", other.namespace, "--to-node", target).Expect(1).Complains("forbidden")
	expectRefusal(strings.ReplaceAll(forged, name, name+"-too"), "only the names that mover-ctl gives")
	expectRefusal("kind: Survey\nmetadata: {name: ahead}\nspec: {node: "+source+"}",
		"only the names that mover-ctl gives")
	transfer("copy", ownClaim, fetched, state).Expect(0)
	transfer("verify", ownClaim, fetched).Expect(0)
	t.Cleanup(func() { kubectl(t, "delete", "volumemove", own.namespace+"-in", "--ignore-not-found") })
	transfer("clone", "data", "-n", own.namespace, "--name", own.namespace, "--to-name", "copy").Expect(0)
}
