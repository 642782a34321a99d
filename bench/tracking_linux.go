package main

import (
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"volume-mover/test/wan/link"
)

// trackedRoot has a filesystem on a loop device on each node, since a tracker watches a whole device.
const trackedRoot = "/srv/tracked"

// writer keeps writing 8 KiB at random into random.bin, if there is one, and stops at once.
const writer = `
apiVersion: v1
kind: PersistentVolume
metadata: {name: bench-NAME}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 24Gi}
  claimRef: {namespace: bench, name: NAME}
  local: {path: ROOT/NAME}
  nodeAffinity:
    required:
      nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [NODE]}]}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: NAME}
spec: {accessModes: [ReadWriteOnce], storageClassName: "", resources: {requests: {storage: 24Gi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: NAME}
spec:
  selector: {matchLabels: {app: NAME}}
  template:
    metadata: {labels: {app: NAME}}
    spec:
      volumes: [{name: data, persistentVolumeClaim: {claimName: NAME}}]
      containers:
        - name: writer
          image: workload:e2e
          volumeMounts: [{name: data, mountPath: /data}]
          command:
            - sh
            - -c
            - |
              trap exit INT TERM
              while sleep 0.05; do
                [ -e /data/random.bin ] || continue
                page=$(($(od -An -N4 -tu4 /dev/urandom) % PAGES))
                dd if=/dev/urandom of=/data/random.bin bs=8192 count=1 seek=$page conv=notrunc status=none
              done`

func inNode(host link.Host, script string) {
	run(testbed, "exec", nodeName(host), "sh", "-ec", script)
}

// installTracking returns a function that undoes it. The agents are new, and so is their peak RSS.
func (b *bench) installTracking() (undo func()) {
	hosts := []link.Host{source, target}
	for _, host := range hosts {
		inNode(host, fmt.Sprintf("mkdir -p %[1]s; truncate -s 32G %[1]s.img; mkfs.xfs -q %[1]s.img; "+
			"mount -o loop %[1]s.img %[1]s; losetup --direct-io=on $(findmnt -no SOURCE %[1]s)", trackedRoot))
	}
	tidy := b.install("--track-writes", "--root", trackedRoot)
	return func() {
		run(moverCtl, "install", "--track-writes=false")
		tidy()
		for _, host := range hosts {
			inNode(host, fmt.Sprintf("umount -l %[1]s; rm %[1]s.img", trackedRoot))
		}
	}
}

func peakRSS() float64 {
	return max(memoryOf(agentOn(source), "VmHWM"), memoryOf(agentOn(target), "VmHWM"))
}

// trackedScale moves each volume once, and audits it.
func (b *bench) trackedScale() (t table) {
	once := *b
	once.runs = 1
	measure := func(kind string, size int) {
		defer b.installTracking()()
		once.trackedDowntime(kind, size)
		t.under(fmt.Sprintf("`%s %d`: an agent's peak RSS", kind, size), peakRSS(), 192*mib)
	}
	measure("small", b.size(1_000_000, 20_000))
	measure("random", b.size(20<<10, 512))
	return t
}

// tracking moves each volume to and fro over the LAN.
func (b *bench) tracking() (t table) {
	defer b.installTracking()()
	empty := b.trackedDowntime("small", 0)
	mibs := b.size(8<<10, 512)
	large := b.trackedDowntime("random", mibs)
	files := b.size(300_000, 20_000)
	many := b.trackedDowntime("small", files)
	t.extra(fmt.Sprintf("`random %d`, being written", mibs), large, "an empty volume", empty, 1.5)
	t.extra(fmt.Sprintf("`small %d`", files), many, "an empty volume", empty, 1.5)
	t.under("An agent's peak RSS, over all those moves", peakRSS(), 192*mib)
	return t
}

func (b *bench) trackedDowntime(kind string, size int) float64 {
	name := fmt.Sprint(kind, "-", size)
	onItsNode := fmt.Sprintf("/proc/%d/root%s/%s", agentOn(source), trackedRoot, name)
	run("test/trees/make-tree", kind, onItsNode, strconv.Itoa(size))
	unix.Sync()
	return b.toAndFro(name, writer, size, func(link.Host) []string { return nil })
}

// toAndFro starts a writer on a volume of some MiB, and returns the median downtime of its moves.
func (b *bench) toAndFro(name, manifest string, size int, flagsFor func(to link.Host) []string) float64 {
	const pagesInMiB = 128
	apply(strings.NewReplacer(
		"NAME", name, "ROOT", trackedRoot, "NODE", nodeName(source), "PAGES", strconv.Itoa(size*pagesInMiB),
	).Replace(manifest))
	kubectl("rollout", "status", untilPatienceEnds, "deployment/"+name)
	defer kubectl("delete", "deployment", name)
	from, to := source, target
	return b.inTurn(name, func() float64 {
		c := moveClaim(name, to, flagsFor(to)...)
		if !c.Volumes[0].Tracked {
			check(fmt.Errorf("the final pass was not tracked: %s", c.Volumes[0].Untracked))
		}
		cleanUp() // it fails unless the audit passes
		from, to = to, from
		return c.DowntimeSeconds
	})[0]
}
