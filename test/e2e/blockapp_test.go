//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/test/harness"
)

// The raw workload keeps the test workload's blob and history in its device, and shows them as files. It writes past
// the cache all the time, and its last act is a write that it leaves in the cache.
const rawDeployment = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  strategy: {type: Recreate}
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}}
    spec:
      containers:
        - name: app
          image: workload:e2e
          command:
            - sh
            - -c
            - |
              pages() { dd if=/dev/disk bs=4096 skip=$1 count=$2 iflag=direct status=none; }
              note() {
                (pages 1 1 | tr -d '\0'; echo "$1") >/data/next
                dd if=/data/next of=/dev/disk bs=4096 seek=1 conv=sync,notrunc status=none $2
              }
              mkdir -p /data
              if [ "$(pages 0 1 | head -c 3)" != app ]; then
                dd if=/dev/urandom of=/dev/disk bs=4096 seek=256 count=768 conv=notrunc status=none
                dd if=/dev/zero of=/dev/disk bs=4096 count=2 conv=notrunc status=none
                echo app | dd of=/dev/disk conv=notrunc,fsync status=none
              fi
              pages 256 768 >/data/blob
              sha256sum </data/blob >/data/sum
              trap 'note "stop $NODE"; exit' INT
              note "start $NODE" oflag=direct
              mv /data/next /data/history
              while :; do
                dd if=/dev/urandom of=/dev/disk bs=4096 seek=$((2048 + RANDOM % 4096)) count=1 \
                  oflag=direct conv=notrunc status=none
                sleep 0.2
              done
          env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          volumeDevices: [{name: data, devicePath: /dev/disk}]
          volumeMounts: []
      volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]`

// mountingDeployment is the test workload in a filesystem that it mounts itself, as a guest would, and keeps busy.
var mountingDeployment = strings.NewReplacer(
	"              trap ", `              mkdir -p /data && mount -t $FS /dev/disk /data || exit
              (while :; do
                mkdir -p /data/load/$((RANDOM % 9))
                head -c $((RANDOM * 9)) /dev/urandom >/data/load/$((RANDOM % 9))/$((RANDOM % 20))
                rm -rf /data/load/$((RANDOM % 60))
                sleep 0.02
              done 2>/dev/null) &
              trap `,
	"env: [", "securityContext: {capabilities: {add: [SYS_ADMIN]}}\n          env: [{name: FS, value: FILESYSTEM}, ",
	"volumeMounts: [{name: data, mountPath: /data}]", "volumeDevices: [{name: data, devicePath: /dev/disk}]",
).Replace(deployment)

func blockClaim(class, name string) string {
	return strings.Replace(claimOf(class, name), "spec: {", "spec: {volumeMode: Block, ", 1)
}

// onePodDevice is the claim of a CSI device that only one pod can have.
var onePodDevice = strings.Replace(blockClaim("csi", "data"), "ReadWriteOnce", "ReadWriteOncePod", 1)

// loop is a block device of a node.
type loop struct {
	t                 *testing.T
	site              *site
	node, image, path string
}

func (s *site) attachLoop(t *testing.T, node, name, size string, options ...string) loop {
	t.Helper()
	d := loop{t: t, site: s, node: node, image: "/var/devices/" + name}
	d.path = s.onNode(t, node, fmt.Sprintf("mkdir -p /var/devices && truncate -s %s %s && losetup -f --show %s %[2]s",
		size, d.image, strings.Join(options, " ")))
	return d
}

// newLoop deletes its volumes when the test ends. It stays attached, so that no later test is given its name.
func (s *site) newLoop(t *testing.T, node, name, size string, options ...string) loop {
	t.Helper()
	d := s.attachLoop(t, node, name, size, options...)
	t.Cleanup(func() {
		for _, pv := range harness.Must(s.core.CoreV1().PersistentVolumes().List(context.Background(), list))(t).Items {
			if facts.Directory(&pv) == d.path {
				s.kubectl(t, "delete", "pv", pv.Name, "--wait=false", "--ignore-not-found")
			}
		}
	})
	return d
}

// run runs a script on the device's node, with its path in $D.
func (d loop) run(script string) string {
	d.t.Helper()
	return d.site.onNode(d.t, d.node, "D="+d.path+"; "+script)
}

// sum is of what the device itself has.
func (d loop) sum() string {
	d.t.Helper()
	return d.run("sync $D; sha256sum <" + d.image)
}

// zerosFrom reports whether the device has only zeros from a number of MiB on.
func (d loop) zerosFrom(mebibytes int) bool {
	d.t.Helper()
	return d.run(fmt.Sprintf(`dd if=$D bs=1M skip=%d iflag=direct status=none | tr -d '\0' | wc -c`, mebibytes)) == "0"
}

// offer makes a volume of the device. The spec is added to, in flow style.
func (d loop) offer(name, class, capacity, spec string) string {
	d.t.Helper()
	term := "{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [" + d.node + "]}]}"
	d.site.apply(d.t, "default", fmt.Sprintf(`
apiVersion: v1
kind: PersistentVolume
metadata: {name: %s}
spec: {volumeMode: Block, storageClassName: %s, accessModes: [ReadWriteOnce], capacity: {storage: %s},
  local: {path: %s}, nodeAffinity: {required: {nodeSelectorTerms: [%s]}}, %s}`,
		name, class, capacity, d.path, term, spec))
	return name
}

// newDeviceApp has a static device on the source, whose class has the name of the namespace.
func newDeviceApp(t *testing.T, mebibytes int, prepare, manifest string) (*app, loop) {
	t.Helper()
	namespace := newNamespace(t)
	old := home.newLoop(t, source, namespace, fmt.Sprint(mebibytes, "M"))
	old.run(prepare)
	old.offer(namespace, namespace, fmt.Sprint(mebibytes, "Mi"), "claimRef: {namespace: "+namespace+", name: data}")
	return deploy(t, namespace, "data", blockClaim(namespace, "data")+manifest), old
}

// spare offers a device of the app's class on the target.
func (a *app) spare(name string, mebibytes int, options ...string) (volume string, device loop) {
	a.t.Helper()
	volume = a.namespace + "-" + name
	device = home.newLoop(a.t, target, volume, fmt.Sprint(mebibytes, "M"), options...)
	return device.offer(volume, a.namespace, fmt.Sprint(mebibytes, "Mi"), ""), device
}

// expectNoLender waits until nothing of ours has the devices any more.
func expectNoLender(t *testing.T, devices ...loop) {
	t.Helper()
	eventually(t, "the lenders to go", func() bool {
		left := kubectl(t, "get", "pod,pvc,pv", "-n", api.Namespace, "-l", api.LoanLabel, "-o", "name")
		return !slices.ContainsFunc(devices, func(d loop) bool {
			return strings.Contains(left, api.LoanName(d.node, d.path))
		})
	})
}

func awaitVolume(t *testing.T, name string, phase corev1.PersistentVolumePhase) {
	t.Helper()
	kubectl(t, "wait", "pv/"+name, "--for=jsonpath={.status.phase}="+string(phase), "--timeout=1m")
}
