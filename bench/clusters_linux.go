package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"volume-mover/internal/api"
	"volume-mover/test/wan/link"
	"volume-mover/test/workload"
)

// farNode is in the second cluster, and the source can dial it.
const farNode = "node-4"

// ticker is a pod that stops at once, and writes until then.
const ticker = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: ticker}
spec:
  selector: {matchLabels: {app: ticker}}
  template:
    metadata: {labels: {app: ticker}}
    spec:
      volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
      containers:
        - name: ticker
          image: workload:e2e
          volumeMounts: [{name: data, mountPath: /data}]
          command: [sh, -c, "trap 'echo >>/data/ticks; exit' INT TERM; while :; do sleep 1 & wait; done"]`

func secondKubeconfig() string {
	return filepath.Join(filepath.Dir(os.Getenv("KUBECONFIG")), "other.conf")
}

func kubectlThere(args ...string) string {
	return kubectl(append([]string{"--kubeconfig", secondKubeconfig()}, args...)...)
}

func (b *bench) clusters() (t table) {
	defer b.install("--track-writes=false")()
	run(testbed, "second", "up")
	defer func() { _ = exec.Command(testbed, "second", "down").Run() }()
	run(testbed, "second", "load", filepath.Join(b.scratch, "workload.tar"))
	run(testbed, "second", "load", "dist/image.tar")
	run(moverCtl, "install", "--kubeconfig", secondKubeconfig())
	kubectlThere("create", "namespace", namespace)

	random := b.random()
	var whole []float64
	firstPass := b.inTurn("the first pass between clusters", func() (seconds float64) {
		withClaimOf(random, func() {
			whole = append(whole, timed(func() { betweenClusters(func() { seconds = timeFirstPass() }) }))
		})
		return seconds
	})[0]
	t.linkShare("Directly, "+random.String()+": the first pass", far(0.1), random, firstPass, 0.85)
	t.add(row{name: "The same: the whole command", ours: duration(median(whole))})

	abroad := []string{"--to-kubeconfig", secondKubeconfig(), "--to-node", farNode}
	toBound := b.inTurn("from the last write to a bound claim: two clusters, one, one on the LAN",
		func() float64 { return untilBound(betweenClusters, abroad...) },
		func() float64 { return untilBound(withLink, "--to-node", nodeName(target)) },
		func() float64 { return untilBound(func(work func()) { work() }, "--to-node", nodeName(target)) })
	const lastWrite = "Directly: from the last write to a bound claim"
	t.extra(lastWrite, toBound[0], "in one cluster", toBound[1], 2)
	t.extra(lastWrite, toBound[0], "in one cluster, on the LAN", toBound[2], 2)

	var peak float64
	for _, v := range []volume{random, b.postgres(), b.volume("source", 0)} {
		seconds := b.inTurn("the relay, and tar: "+v.name,
			func() float64 { return throughRelay(v, &peak) }, func() float64 { return throughTar(v) })
		t.faster("`--relay` on the LAN, "+v.String(), seconds[0], "`kubectl exec tar` into the same", seconds[1], 1)
	}
	t.under("`mover-ctl`: its peak RSS in those", peak, 128*mib)
	return t
}

func betweenClusters(work func()) {
	undo := must(link.Splice(far(0.1), "abroad", "to-second"))
	defer func() { check(undo()) }()
	work()
}

// withClaim has the claim data on the source meanwhile, and afterwards removes all that has come of it.
func withClaim(work func(dir string)) {
	apply(workload.ClaimOn(nodeName(source), "data"))
	work(claimDir(source, "data"))
	if kubectl("get", "volumemove", namespace, "--ignore-not-found") != "" {
		run(moverCtl, "transfer", "cleanup", namespace, "--yes", "--to-kubeconfig", secondKubeconfig())
	}
	for _, in := range []func(...string) string{kubectl, kubectlThere} {
		in("delete", "volumemove", namespace, namespace+"-in", "--ignore-not-found")
		in("delete", "deployment,pod,pvc", "--all", "--cascade=foreground", "--now")
		await("the volumes to be deleted", func() bool {
			return !strings.Contains(in("get", "pv", "-o", "jsonpath={..status.phase}"), "Released")
		})
	}
}

func withClaimOf(v volume, work func()) {
	withClaim(func(dir string) {
		run("cp", "-a", v.dir+"/.", dir)
		unix.Sync()
		work()
	})
}

func startCommand(flags ...string) *exec.Cmd {
	args := []string{"transfer", "start", "data", "-n", namespace, "--name", namespace}
	return exec.Command(moverCtl, append(args, flags...)...)
}

func currentMove() (move api.VolumeMove) {
	check(json.Unmarshal([]byte(kubectl("get", "volumemove", namespace, "-o", "json")), &move))
	return move
}

// timeFirstPass moves the claim. It runs from when the receiver has its volume until the sender has the result.
func timeFirstPass() float64 {
	output(startCommand("--to-kubeconfig", secondKubeconfig(), "--to-node", farNode, "--detach"))
	awaitMove := func(condition string) {
		kubectl("wait", untilPatienceEnds, "volumemove/"+namespace, "--for=jsonpath="+condition)
	}
	awaitMove("{.status.talk.heard.open}")
	seconds := timed(func() { awaitMove("{.status.passes.ended}") })
	awaitMove("{.status.phase}=Succeeded")
	return seconds
}

func untilBound(over func(func()), flags ...string) (seconds float64) {
	withClaim(func(dir string) {
		apply(ticker)
		kubectl("rollout", "status", untilPatienceEnds, "deployment/ticker")
		over(func() { output(startCommand(flags...)) })
		status := currentMove().Status
		log.Printf("%+v", status.Timeline)
		bound := status.Fence.StartedAt.Time
		for _, part := range status.Timeline {
			if part.Step != api.StepTidy && part.Step != api.StepRestart {
				bound = bound.Add(part.Duration.Duration)
			}
		}
		seconds = bound.Sub(must(os.Stat(filepath.Join(dir, "ticks"))).ModTime()).Seconds()
	})
	return seconds
}

func throughRelay(v volume, peakRSS *float64) (seconds float64) {
	withClaimOf(v, func() {
		command := startCommand("--to-kubeconfig", secondKubeconfig(), "--to-node", farNode, "--relay")
		seconds = timed(func() { output(command) })
		*peakRSS = max(*peakRSS, 1024*float64(command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss))
	})
	return seconds
}

func throughTar(v volume) (seconds float64) {
	withClaimOf(v, func() {
		apply(ticker)
		create := exec.Command("kubectl", "--kubeconfig", secondKubeconfig(), "-n", namespace, "apply", "-f", "-")
		create.Stdin = strings.NewReader(workload.ClaimOn(farNode, "data") + ticker)
		output(create)
		kubectl("rollout", "status", untilPatienceEnds, "deployment/ticker")
		kubectlThere("rollout", "status", untilPatienceEnds, "deployment/ticker")
		pipe := fmt.Sprintf("kubectl exec -n %s deploy/ticker -- tar -cC /data . | "+
			"kubectl exec -i -n %[1]s --kubeconfig %s deploy/ticker -- sh -c 'tar -xC /data && sync -f /data'",
			namespace, secondKubeconfig())
		time.Sleep(time.Second) // for the kubelets to come to rest
		// kubectl exec now and then drops the end of its output. Only the try that works is counted.
		for try := 1; ; try++ {
			var err error
			seconds = timed(func() { err = exec.Command("bash", "-o", "pipefail", "-c", pipe).Run() })
			if err == nil || try == 5 {
				check(err)
				return
			}
			log.Printf("tar has failed: %v", err)
			kubectlThere("exec", "deploy/ticker", "--", "sh", "-c", "rm -rf /data/*; sync")
		}
	})
	return seconds
}
