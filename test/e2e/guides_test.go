//go:build e2e

package e2e

import (
	"context"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"volume-mover/internal/api"
	"volume-mover/test/harness"
)

const guides = "../../docs/guides/"

var writeGuides = flag.Bool("write-guides", false, "put the output of each command that shows none into its guide")

var (
	consoleBlock = regexp.MustCompile("(?s)```console\n(.*?)```")
	// onlyLooks is a command that may be quicker than the cluster, and can be typed again.
	onlyLooks = regexp.MustCompile(`^(mover-ctl volumes|mover-ctl transfer list|kubectl get|kubectl -n demo exec) ?`)
	// varying is what differs from run to run: digests, generated names, and figures with their units.
	varying = regexp.MustCompile(
		`[0-9a-f]{8}[-0-9a-f]*|-[bcdfghjklmnpqrstvwxz2-9]{5}\b|(\d[\d.,:]*( ?[KMG]?i?B|[mµ]?s|m)?)+`)
)

func shapeOf(line string) string {
	return strings.Join(strings.Fields(varying.ReplaceAllString(line, "#")), " ")
}

// followGuide runs the commands of a guide's console blocks, from the top of the checkout. Each must
// succeed, and print the lines that the guide shows, in any order: those of two streams may overtake each other.
func followGuide(t *testing.T, name string, environment ...string) {
	t.Helper()
	commands := 0
	written := consoleBlock.ReplaceAllStringFunc(readText(t, guides+name), func(block string) string {
		steps := strings.Split("\n"+consoleBlock.FindStringSubmatch(block)[1], "\n$ ")[1:]
		for i, step := range steps {
			command, shown, _ := strings.Cut(strings.TrimSuffix(step, "\n"), "\n")
			printed := runAsTyped(t, command, environment)
			if *writeGuides && shown == "" {
				shown = strings.TrimRight(printed, "\n")
			}
			for try := 1; try < 5 && onlyLooks.MatchString(command) && lineMissing(shown, printed) != ""; try++ {
				time.Sleep(time.Second)
				printed = runAsTyped(t, command, environment)
			}
			if line := lineMissing(shown, printed); line != "" {
				t.Errorf("%s does not print\n%s\nbut\n%s", command, line, printed)
			}
			steps[i] = strings.TrimSuffix("$ "+command+"\n"+shown, "\n")
			commands++
		}
		return "```console\n" + strings.Join(steps, "\n") + "\n```"
	})
	if commands == 0 {
		t.Fatalf("%s has no commands", name)
	}
	if *writeGuides {
		harness.Write(t, guides+name, []byte(written))
	}
}

func runAsTyped(t *testing.T, command string, environment []string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-c", "exec "+command)
	cmd.Dir = "../.."
	programs := filepath.Dir(harness.Must(filepath.Abs(moverCtl))(t))
	cmd.Env = slices.Concat(os.Environ(), []string{"PATH=" + programs + ":" + os.Getenv("PATH")}, environment)
	printed, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, printed)
	}
	return string(printed)
}

// lineMissing is the first that is shown and was not printed, or "".
func lineMissing(shown, printed string) string {
	var shapes []string
	for line := range strings.Lines(printed) {
		shapes = append(shapes, shapeOf(line))
	}
	for line := range strings.Lines(shown) {
		if shape := shapeOf(line); shape != "..." && !slices.Contains(shapes, shape) {
			return line
		}
	}
	return ""
}

func startDemo(t *testing.T) {
	kubectl(t, "apply", "-f", guides+"demo.yaml")
	kubectl(t, "rollout", "status", "-n", "demo", "statefulset/app", "--timeout=3m")
}

func removeDemo(t *testing.T) {
	kubectl(t, "delete", "nodeguards,nodedrains,movesets", "--all")
	kubectl(t, "annotate", "nodes", "--all", api.KeepDirsAnnotation+"-")
	kubectl(t, "uncordon", "-l", "kubernetes.io/os")
	for _, namespace := range []string{"demo", "staging"} {
		forgetNamespace(t, namespace)
	}
	kubectl(t, "delete", "namespace", "demo", "staging", "--ignore-not-found")
	kubectl(t, "delete", "pv", "--all", "--timeout=1m")
	harness.Check(t, os.RemoveAll("/tmp/demo-files"))
}

// The guide to Cluster API is followed where there are Machines, in TestGuardedEveryNodeIsReplacedUnderLoad.
func TestGuides(t *testing.T) {
	needsOwnCluster(t)
	const first = "first-move.md"
	files := harness.Must(filepath.Glob(guides + "*.md"))(t)
	for _, file := range sample(files, guides+first) {
		name := filepath.Base(file)
		if name == "cluster-api.md" {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Cleanup(func() { removeDemo(t) })
			if name != first {
				startDemo(t)
			}
			var environment []string
			if name == "another-cluster.md" {
				newSecondCluster(t)
				environment = []string{"KUBECONFIG=" + strings.TrimSpace(shell(t, ".", "../testbed/both-contexts"))}
			}
			followGuide(t, name, environment...)
		})
	}
}
