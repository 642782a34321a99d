//go:build e2e

// Package e2e runs the real binaries and image on a real cluster.
package e2e

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"volume-mover/internal/api"
	"volume-mover/internal/kube"
	"volume-mover/test/harness"
	"volume-mover/test/workload"
)

const (
	volumeRoot = "/opt/local-path-provisioner"
	patience   = 4 * time.Minute
)

var (
	full     = flag.Bool("full", false, "run every case of each sweep, and not a sample")
	buildDir = flag.String("build", "../..", "test the bin/mover-ctl and dist/image.tar of this `directory`")

	// moverCtl is the program of the build that is tested.
	moverCtl string

	hosts  machines = testbed{}
	config *rest.Config
	core   kubernetes.Interface
	mover  *kube.Client

	source, target, bystander = hosts.Nodes()[0], hosts.Nodes()[1], hosts.Nodes()[2]

	get  = metav1.GetOptions{}
	list = metav1.ListOptions{}
)

func TestMain(m *testing.M) {
	flag.Parse()
	moverCtl = filepath.Join(*buildDir, "bin", "mover-ctl")
	if err := setUp(); err != nil {
		log.Fatalf("the cluster tests cannot start (run them with `make e2e`): %v", err)
	}
	m.Run()
	if err := printPostMortems(); err != nil {
		log.Print(err)
	}
}

func setUp() error {
	if err := connectClients(); err != nil {
		return err
	}
	if err := loadWorkloadImage(hosts); err != nil {
		return err
	}
	if _, err := output(exec.Command("kubectl", "apply", "-f", "testdata/storage.yaml")); err != nil {
		return err
	}
	if err := installForTests(); err != nil {
		return err
	}
	rollout := exec.Command("kubectl", "rollout", "status", "-n", "kube-system", "daemonset/loop-csi", "--timeout=3m")
	_, err := output(rollout)
	return err
}

func connectClients() (err error) {
	config, err = clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		return err
	}
	config.QPS = -1
	config.Timeout = 15 * time.Second
	core, err = kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	mover, err = kube.New(config)
	home = &site{"home", os.Getenv("KUBECONFIG"), hosts, []string{source, target, bystander}, config, core, mover}
	return err
}

func loadWorkloadImage(hosts machines) (err error) {
	dir, err := os.MkdirTemp("", "e2e")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	archive := filepath.Join(dir, "workload.tar")
	driver := filepath.Join(dir, "csi")
	compile := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w", "-tags=e2e", "-o", driver, "../csi")
	if _, err := output(compile); err != nil {
		return err
	}
	if err := workload.BuildImage(archive, driver); err != nil {
		return err
	}
	return hosts.Load(archive)
}

func installForTests() error {
	if err := hosts.Load(filepath.Join(*buildDir, "dist", "image.tar")); err != nil {
		return err
	}
	// On a cluster that is reused, the pods have the image of the last run.
	pods := core.CoreV1().Pods(api.Namespace)
	if err := pods.DeleteCollection(context.Background(), metav1.DeleteOptions{}, list); err != nil {
		return err
	}
	_, err := output(exec.Command(moverCtl, "install", "--image", "volume-mover:dev", "--csi", "--block",
		"--root", staticRoot, "--root", hostRoot))
	return err
}

func ctl(t *testing.T, args ...string) harness.Result {
	t.Helper()
	return harness.Start(t, moverCtl, args...).Wait(patience)
}

func kubectl(t *testing.T, args ...string) string {
	t.Helper()
	return harness.Must(output(exec.Command("kubectl", args...)))(t)
}

func apply(t *testing.T, namespace, manifest string, flags ...string) {
	t.Helper()
	cmd := exec.Command("kubectl", append([]string{"apply", "-n", namespace, "-f", "-"}, flags...)...)
	cmd.Stdin = strings.NewReader("---\n" + manifest) // kubectl 1.30 takes what starts with a brace for JSON
	harness.Must(output(cmd))(t)
}

func onNode(t *testing.T, node, script string) string {
	t.Helper()
	return strings.TrimSpace(harness.Must(hosts.Exec(node, "sh", "-c", script))(t))
}

func exists(t *testing.T, node, path string) bool {
	t.Helper()
	return onNode(t, node, "test -e '"+path+"' && echo yes || true") == "yes"
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	harness.Eventually(t, patience, 200*time.Millisecond, what, holds)
}

// onlyInFull is for a test that takes about a minute or more, and keeps `make e2e` within CI's hour.
func onlyInFull(t *testing.T) {
	t.Helper()
	if !*full {
		t.Skip("it is part of `make e2e-full`")
	}
}

// sample is the cases of a sweep to run: all of them with -full.
func sample[T any](all []T, some ...T) []T {
	if *full {
		return all
	}
	return some
}
