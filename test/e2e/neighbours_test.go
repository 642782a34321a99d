//go:build e2e

package e2e

import (
	"os"
	"strings"
	"sync"
	"testing"

	"volume-mover/test/harness"
)

// neighbours has what test/testbed/neighbours builds.
const neighbours = "../../bin/neighbours/"

// loadNeighbours gives the nodes an image, and returns its name. Its tag is the version of its PostgreSQL.
var loadNeighbours = sync.OnceValues(func() (string, error) {
	version, err := os.ReadFile(neighbours + "postgres-version")
	if err != nil {
		return "", err
	}
	image := "neighbours:" + strings.TrimSpace(string(version))
	return "docker.io/library/" + image, hosts.LoadTree(image, neighbours+"image")
})

// applyForTest applies objects that are in no test's namespace, and deletes them afterwards.
func applyForTest(t *testing.T, manifest string) {
	t.Helper()
	file := t.TempDir() + "/manifest.yaml"
	harness.Write(t, file, []byte(manifest))
	kubectl(t, "apply", "--server-side", "-f", file)
	t.Cleanup(func() { kubectl(t, "delete", "-f", file, "--ignore-not-found", "--timeout=3m") })
	if strings.Contains(manifest, "CustomResourceDefinition") {
		kubectl(t, "wait", "--for=condition=Established", "customresourcedefinitions", "--all")
	}
}

func readText(t *testing.T, file string) string { return string(harness.Must(os.ReadFile(file))(t)) }
