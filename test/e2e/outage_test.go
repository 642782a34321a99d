//go:build e2e

package e2e

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"volume-mover/internal/api"
	"volume-mover/test/harness"
)

// stop cuts a host's power. The function that is returned boots it again.
func stop(t *testing.T, host string) (start func()) {
	harness.Check(t, hosts.Stop(host))
	start = sync.OnceFunc(func() {
		harness.Check(t, hosts.Start(host))
		eventually(t, "the API server", func() bool {
			_, err := core.CoreV1().Nodes().List(context.WithoutCancel(t.Context()), list)
			return err == nil
		})
	})
	t.Cleanup(start)
	return start
}

// awaitAgents waits for a cluster in which a move can start.
func awaitAgents(t *testing.T) {
	kubectl(t, "wait", "--for=condition=Ready", "--timeout=3m", "nodes", "--all")
	kubectl(t, "wait", "--for=condition=Ready", "--timeout=3m", "pods", "-n", api.Namespace, "-l", api.AgentSelector)
}

// The nodes share the machine's loop devices, and would run out of them.
func TestANodeThatStopsLetsGoOfItsDevices(t *testing.T) {
	a := newAppOf(t, onePodDevice+rawDeployment)
	attached := func() bool {
		files := onNode(t, target, "cat /sys/block/loop*/loop/backing_file 2>/dev/null || true")
		return strings.Contains(files, "/"+a.volume.Spec.CSI.VolumeHandle)
	}
	if !attached() {
		t.Fatal("the volume has no loop device")
	}
	start := stop(t, source)
	eventually(t, "the loop device to be released", func() bool { return !attached() })

	kubectl(t, "delete", "deployment", "app", "-n", a.namespace)
	start()
	a.awaitNoPod()
	awaitAgents(t)
}

// One outage meets a move in each step at once, since it takes the whole host.
func TestMovesInEveryStepOutlastTheLossOfAHost(t *testing.T) {
	c := newOwnController(t, nil)
	for _, host := range sample([]string{source, target, hosts.ControlPlane()}, source) {
		t.Run(host, func(t *testing.T) {
			awaitAgents(t)
			var apps []*app
			var releases []func()
			for _, step := range sample(everyStep, api.StepEvict, api.StepFinalPass) {
				a := newApp(t)
				release := c.startAndHoldAt(a, step, "--max-downtime", "20m")
				apps = append(apps, a)
				releases = append(releases, release)
			}
			// And one is in the middle of its data.
			copying := newApp(t)
			copying.start("--bwlimit", "200KiB")
			copying.awaitMove("part of the copy", func(s api.VolumeMoveStatus) bool { return s.Progress.SentBytes > 0 })

			start := stop(t, host)
			for _, release := range releases {
				release()
			}
			time.Sleep(sample([]time.Duration{time.Minute}, 5*time.Second)[0]) // a minute makes a node NotReady
			start()
			for _, a := range append(apps, copying) {
				a.crashed = host == source
				a.awaitPhase(api.Succeeded)
				a.expectMoved()
			}
		})
	}
}

// This one has the cluster's own controllers, and takes the leader with the target.
func TestAWorkloadReturnsToACordonedSourceWhenTheTargetStaysAway(t *testing.T) {
	onlyInFull(t)
	awaitAgents(t)
	a := newApp(t)
	onNode(t, source, "echo 6 >"+a.dir+"/linger")
	kubectl(t, "cordon", source, bystander)
	t.Cleanup(func() { kubectl(t, "uncordon", source, bystander) })
	for _, replicas := range []string{"0", "1"} {
		kubectl(t, "scale", "-n", api.Namespace, "deployment/mover-controller", "--replicas", replicas)
		eventually(t, replicas+" controllers", func() bool {
			pods := kubectl(t, "get", "pods", "-n", api.Namespace, "-o", "name")
			return replicas == strconv.Itoa(strings.Count(pods, "controller"))
		})
	}
	a.start("--cutover", "manual", "--max-downtime", "15s")
	a.awaitPhase(api.Ready)
	kubectl(t, "uncordon", bystander)
	kubectl(t, "scale", "-n", api.Namespace, "deployment/mover-controller", "--replicas", "2")
	kubectl(t, "rollout", "status", "-n", api.Namespace, "deployment/mover-controller", "--timeout=3m")

	ctl(t, "transfer", "cutover", a.namespace, "--detach").Expect(0)
	a.awaitMove("the eviction", func(s api.VolumeMoveStatus) bool { return s.Step == api.StepEvict })
	start := stop(t, target)
	a.awaitAbandoned("past the limit")

	start()
	onNode(t, source, "rm "+a.dir+"/linger")
	ctl(t, "transfer", "cutover", a.namespace, "--max-downtime", "5m").Expect(0)
	a.expectMoved()
}
