//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"volume-mover/internal/cli/report"
	"volume-mover/test/harness"
)

// unboundClaim waits for its first pod.
func unboundClaim(class, name string) string {
	return strings.Replace(claimOf(class, name), "volume.kubernetes.io/selected-node: "+source, "", 1)
}

func TestAClaimIsSeededFetchedAndCompared(t *testing.T) {
	for _, class := range []string{"local-path", "csi"} {
		t.Run(class, func(t *testing.T) {
			t.Parallel()
			namespace := newNamespace(t)
			kubectl(t, "label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted")
			apply(t, namespace, unboundClaim(class, "data"))
			seed, fetched := t.TempDir(), filepath.Join(t.TempDir(), "fetched")
			state := "--state-dir=" + t.TempDir()
			harness.Write(t, filepath.Join(seed, "a b", "noise"), harness.Noise(1, 3<<20))
			harness.Check(t, os.Chown(filepath.Join(seed, "a b"), 1234, 2345))
			claim := "pvc://" + namespace + "/data"

			ctl(t, "transfer", "copy", claim, fetched, state).Expect(1).Complains("is not bound")
			ctl(t, "transfer", "copy", seed, claim+"/in/depth/", state).Expect(0).Prints("Verified")
			ctl(t, "transfer", "copy", claim+"/in/depth", fetched, state).Expect(0)
			harness.SameTree(t, seed, fetched)
			harness.Write(t, filepath.Join(seed, "late"), []byte("late"))
			ctl(t, "transfer", "verify", seed, claim+"/in/depth").Expect(3).Prints("late: missing")
			again := ctl(t, "transfer", "copy", seed, claim+"/in/depth", state, "-o", "json").Expect(0)
			if sent := harness.JSON[report.CopyResult](again).SentBytes; sent > 1<<20 {
				t.Errorf("a second copy has sent %d bytes", sent)
			}
			ctl(t, "transfer", "copy", seed, claim, state).Expect(1).Complains("--overwrite")
			eventually(t, "no pod to be left", func() bool {
				return kubectl(t, "get", "pods", "-n", namespace, "-o", "name") == ""
			})
		})
	}
}

func TestAClaimThatAPodUsesIsReadButNotWritten(t *testing.T) {
	t.Parallel()
	a := newAppOf(t, claimOf("csi", "data")+deployment+"\n---"+claimOf("local-path", "idle"))
	used, idle := "pvc://"+a.namespace+"/data", "pvc://"+a.namespace+"/idle"
	ctl(t, "transfer", "copy", used, idle).Expect(0)
	ctl(t, "transfer", "verify", idle, used).Expect(0)
	for _, from := range []string{idle, t.TempDir()} {
		ctl(t, "transfer", "copy", from, used+"/below", "--overwrite", "--state-dir", t.TempDir()).Expect(1).
			Complains("pod .* uses claim data")
	}
	a.expectServed(source)
}

func TestAnOrdinaryUserFetchesAClaimAndResumesAfterAKill(t *testing.T) {
	t.Parallel()
	const nobody = 65534
	a := newApp(t)
	a.inPod(source, "head -c 6000000 /dev/urandom >/data/secret; chown 70:70 /data/secret; chmod 4500 /data/secret")
	dir := harness.Must(os.MkdirTemp("/var/tmp", "fetch"))(t)
	t.Cleanup(func() { harness.Check(t, os.RemoveAll(dir)) })
	harness.Must(output(exec.Command("cp", moverCtl, home.kubeconfig, dir)))(t)
	harness.Must(output(exec.Command("chown", "-R", "nobody", dir)))(t)
	asNobody := func(args ...string) *harness.Process {
		return harness.Start(t, "setpriv", append([]string{
			"--reuid=nobody", "--regid=nogroup", "--clear-groups", "env", "-i", "HOME=" + dir,
			"KUBECONFIG=" + filepath.Join(dir, filepath.Base(home.kubeconfig)), dir + "/mover-ctl", "transfer",
		}, args...)...)
	}
	claim, fetched := "pvc://"+a.namespace+"/data", dir+"/fetched"

	first := asNobody("copy", claim, fetched, "--bwlimit", "1MiB")
	eventually(t, "some of the data", func() bool {
		info, err := os.Stat(fetched + "/secret")
		return err == nil && info.Sys().(*syscall.Stat_t).Blocks*512 > 2<<20
	})
	first.Kill()
	resumed := harness.JSON[report.CopyResult](asNobody("copy", claim, fetched, "-o", "json").Wait(patience).Expect(0))
	if !resumed.OwnersDropped || resumed.SentBytes > resumed.Bytes-2<<20 {
		t.Errorf("the second run gives %+v", resumed)
	}
	asNobody("verify", claim, fetched).Wait(patience).Expect(0).Prints("Left out +owners")
	info := harness.Must(os.Stat(fetched + "/secret"))(t)
	if info.Sys().(*syscall.Stat_t).Uid != nobody || info.Mode() != 0o500 {
		t.Errorf("the file has the mode %s, and the owner %d", info.Mode(), info.Sys().(*syscall.Stat_t).Uid)
	}
}
