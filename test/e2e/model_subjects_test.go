//go:build e2e

package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"volume-mover/internal/api"
)

// modelLayout is a way in which a workload keeps its data.
type modelLayout struct {
	name string
	// node is where it starts.
	node string
	// datasets are the directories that each of its pods writes to.
	datasets []string
	// owners are the Deployments, or with kind the StatefulSets. Each has its own claim of every dataset.
	owners []string
	kind   string
	// class provisions its volumes. Without one, they are made by hand, as volumeKind.
	class, volumeKind string
	noAffinity        bool
	// block has its pods mount a filesystem of their own in each volume. With no class, those are loop devices.
	block bool
}

var modelLayouts = []modelLayout{
	{name: "plain", node: bystander, class: "local-path"},
	{name: "pair", node: source, class: "local-path", datasets: []string{"data", "wal"}},
	{name: "pattern", node: target, class: "model-pattern"},
	{name: "static", node: target, volumeKind: "local", kind: "StatefulSet"},
	{name: "loose", node: source, volumeKind: "hostPath", noAffinity: true},
	{name: "csi", node: target, class: "csi"},
	{name: "device", node: source, block: true},
	{name: "csidevice", node: bystander, class: "csi", block: true},
	{name: "alias", node: source, volumeKind: "local", owners: []string{"a", "b"}},
}

// modelFixtures are the class with a pathPattern, and a monitor that mounts far ancestors of every volume.
const modelFixtures = `
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: model-pattern}
provisioner: rancher.io/local-path
volumeBindingMode: WaitForFirstConsumer
parameters: {pathPattern: '{{ .PVC.Namespace }}/{{ .PVC.Name }}/{{ index .PVC.Annotations "generation" }}'}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: model-monitor}
spec:
  selector: {matchLabels: {app: model-monitor}}
  template:
    metadata: {labels: {app: model-monitor}}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: monitor
          image: workload:e2e
          command: [sleep, "1000000"]
          volumeMounts:
            - {name: opt, mountPath: /host/opt, readOnly: true}
            - {name: srv, mountPath: /host/srv, readOnly: true}
      volumes: [{name: opt, hostPath: {path: /opt}}, {name: srv, hostPath: {path: /srv}}]`

func startMonitor(t *testing.T) {
	apply(t, "default", modelFixtures)
	t.Cleanup(func() {
		kubectl(t, "delete", "-n", "default", "daemonset/model-monitor", "storageclass/model-pattern")
	})
}

// writerScript appends a numbered record to each dataset, syncs it, and only then acknowledges
// it, in a file of the node that is no part of any volume. It writes one more after it is told to stop.
const writerScript = `
trap 'stopping=yes' INT
read writer </proc/sys/kernel/random/uuid
writer=${writer%%-*}
for dataset in $DATASETS; do
  if [ -b /dev/$dataset ]; then
    mkdir -p /$dataset
    [ $(od -An -j1080 -N2 -tx2 /dev/$dataset) = ef53 ] || /sbin/mke2fs -qF -t ext4 /dev/$dataset
    mount -t ext4 /dev/$dataset /$dataset || exit
  fi
  [ -e /$dataset/ballast ] || head -c 500000 /dev/urandom >/$dataset/ballast
  eval "copy_$dataset=$(stat -c %d:%i /$dataset)"
done
while :; do
  last=$stopping
  number=$((number + 1))
  for dataset in $DATASETS; do
    eval "copy=\$copy_$dataset acks=\$ACKS_$dataset"
    echo $writer $number >>/$dataset/records && sync -d /$dataset/records &&
      echo $writer $number $EPOCHREALTIME $NODE $copy >>$acks
  done
  [ -z "$last" ] || exit 0
  sleep 0.25
done`

// ackDirectory is the same on the nodes and in the pods. A drain takes it for the machine's own.
const ackDirectory = "/var/log"

// subject is one workload of the model check. All that belongs to it has its namespace in its name.
type subject struct {
	layout    modelLayout
	namespace string
	datasets  []*dataset
	// intruder is nil if there is none. It changes only between rounds.
	intruder *intruder
	// So does the hindrance.
	hindrance hindrance
	// settled is when it last was, and home is where its data was then.
	settled time.Time
	home    string

	// mu guards what the actions note: the rest, and each dataset's deleted.
	mu            sync.Mutex
	deletedVolume bool
	// devices counts the loop devices that were made for it.
	devices int
	// litter counts the deletions, each of which may leave data that is in the way of later moves.
	litter int
}

// dataset is one directory's worth of records, and the claims that have it.
type dataset struct {
	name   string
	claims []string
	// generation is raised, and born is set, when it is made anew.
	generation int
	born       time.Time
	deleted    bool
	// live is the volume of its first claim, as last seen when all had settled.
	live *corev1.PersistentVolume
}

func newSubject(t *testing.T, layout modelLayout) *subject {
	if layout.datasets == nil {
		layout.datasets = []string{"data"}
	}
	if layout.owners == nil {
		layout.owners = []string{"a"}
	}
	if layout.kind == "" {
		layout.kind = "Deployment"
	}
	s := &subject{layout: layout, namespace: layout.name + "-" + strings.ToLower(rand.Text()[:5]), home: layout.node}
	kubectl(t, "create", "namespace", s.namespace)
	s.giveEveryNodeTheDevice(t)
	manifest := ""
	for _, name := range layout.datasets {
		d := &dataset{name: name}
		for _, owner := range layout.owners {
			d.claims = append(d.claims, s.namespace+"-"+name+"-"+owner)
		}
		s.datasets = append(s.datasets, d)
		manifest += s.nextGeneration(t, d, layout.node)
	}
	apply(t, s.namespace, manifest+s.writers())
	return s
}

// nextGeneration starts a dataset afresh on a node, and returns the manifests of its claims and volumes.
func (s *subject) nextGeneration(t *testing.T, d *dataset, node string) (manifest string) {
	*d = dataset{name: d.name, claims: d.claims, generation: d.generation + 1, born: time.Now()}
	for _, claim := range d.claims {
		annotations := fmt.Sprintf("generation: g%d", d.generation)
		class, mode := s.layout.class, corev1.PersistentVolumeFilesystem
		if s.layout.block {
			mode = corev1.PersistentVolumeBlock
		}
		switch {
		case class != "":
			annotations += ", volume.kubernetes.io/selected-node: " + node
		case s.layout.block:
			class = s.namespace
			s.offerDevice(t, node, "claimRef: {namespace: "+s.namespace+", name: "+claim+"}")
		default:
			manifest += s.handMadeVolume(t, d, claim, node)
		}
		manifest += fmt.Sprintf(`
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: %s, annotations: {%s}}
spec: {storageClassName: '%s', volumeMode: %s, accessModes: [ReadWriteOnce], resources: {requests: {storage: 32Mi}}}
---
`, claim, annotations, class, mode)
	}
	return manifest
}

func (s *subject) handMadeVolume(t *testing.T, d *dataset, claim, node string) string {
	name := fmt.Sprintf("%s-g%d", claim, d.generation)
	dir := fmt.Sprintf("%s/%s-g%d", staticRoot, s.namespace, d.generation)
	if s.layout.noAffinity {
		node = ""
	}
	reserved := "storageClassName: '', claimRef: {namespace: " + s.namespace + ", name: " + claim + "}"
	return staticVolume(t, name, s.layout.volumeKind, node, dir, reserved)
}

func (s *subject) ackFile(d *dataset) string {
	return fmt.Sprintf("%s/%s.%s.%d.acks", ackDirectory, s.namespace, d.name, d.generation)
}

// writers are the manifests of the subject's owners. Only a preference leads
// a pod to the data of a volume with no affinity, which is on the source.
func (s *subject) writers() (manifest string) {
	for i, owner := range s.layout.owners {
		env, devices := "", ""
		mounts := ", {name: device, mountPath: /device, readOnly: true}"
		volumes := ", {name: device, hostPath: {type: Directory, path: " + device(s.namespace) + "}}"
		for _, d := range s.datasets {
			env += fmt.Sprintf(", {name: ACKS_%s, value: %s}", d.name, s.ackFile(d))
			if s.layout.block {
				devices += fmt.Sprintf("{name: %s, devicePath: /dev/%[1]s}, ", d.name)
			} else {
				mounts += fmt.Sprintf(", {name: %s, mountPath: /%[1]s}", d.name)
			}
			volumes += fmt.Sprintf(", {name: %s, persistentVolumeClaim: {claimName: %s}}", d.name, d.claims[i])
		}
		manifest += fmt.Sprintf(`
apiVersion: apps/v1
kind: %s
metadata: {name: %s}
spec:
  selector: {matchLabels: {writer: %[2]s}}
  template:
    metadata: {labels: {writer: %[2]s}}
    spec:
      terminationGracePeriodSeconds: 1
      affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100,
        preference: {matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [%s]}]}}]}}
      containers:
        - name: writer
          image: workload:e2e
          command: [sh, -c, %s]
          env: [{name: DATASETS, value: %s}, {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}%s]
          volumeMounts: [{name: acks, mountPath: %s}%s]
          volumeDevices: [%[10]s]
          securityContext: {capabilities: {add: [SYS_ADMIN]}}
      volumes: [{name: acks, hostPath: {path: %[7]s}}%[9]s]
---
`, s.layout.kind, owner, source, strconv.Quote(writerScript), strings.Join(s.layout.datasets, " "), env,
			ackDirectory, mounts, volumes, devices)
	}
	return manifest
}

// renewDeleted makes the workload anew, with empty claims of the same names in place of those that were deleted.
func (s *subject) renewDeleted(t *testing.T) {
	kubectl(t, "delete", s.layout.kind, "--all", "-n", s.namespace, "--cascade=foreground", "--timeout=2m")
	node := s.layout.node
	for _, d := range s.datasets {
		if !d.deleted {
			node = s.nodeOfClaim(t, d.claims[0])
		}
	}
	manifest := ""
	for _, d := range s.datasets {
		if d.deleted {
			args := []string{"delete", "pvc", "-n", s.namespace, "--ignore-not-found", "--timeout=2m"}
			kubectl(t, append(args, d.claims...)...)
			manifest += s.nextGeneration(t, d, node)
		}
	}
	apply(t, s.namespace, manifest+s.writers())
}

// nodeOfClaim is where a claim's volume is. If it has none, the checks will say so.
func (s *subject) nodeOfClaim(t *testing.T, name string) string {
	volume, err := readSnapshot(t).boundVolume(s.namespace, name)
	if err != nil {
		return s.home
	}
	return nodeOfVolume(volume)
}

// remove takes all of the subject out of the cluster, and off the nodes' disks.
func (s *subject) remove() error {
	if err := s.removeIntruder(); err != nil {
		return err
	}
	return removeAllOf(s.namespace)
}

// removeAllOf removes a namespace, and all the objects, files and loop devices that are named after it.
func removeAllOf(namespace string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	_, err := output(exec.Command("kubectl", "delete", "namespace", namespace, "--wait=false", "--ignore-not-found"))
	if err != nil {
		return err
	}
	var left []string
	for _, find := range []func(context.Context, string) ([]string, error){movesOf, residueOf} {
		err := wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (gone bool, err error) {
			left, err = find(ctx, namespace)
			if err != nil || len(left) == 0 {
				return true, err
			}
			args := append([]string{"delete", "-n", api.Namespace, "--wait=false", "--ignore-not-found"}, left...)
			_, err = output(exec.Command("kubectl", args...))
			return false, err
		})
		if err != nil {
			return fmt.Errorf("%v are left: %w", left, err)
		}
	}
	script := fmt.Sprintf(`
		for image in /var/lib/loop-csi/*%s* /var/devices/%[1]s*; do
			losetup -nO NAME -j "$image" | xargs -r losetup -d
		done
		for root in %s %s %s %s /var/lib/loop-csi; do # find would fail on what other subjects remove meanwhile
			rm -rf --one-file-system "$root"/*%[1]s* "$root"/*/*%[1]s* || exit
		done`,
		namespace, volumeRoot, staticRoot, hostRoot, ackDirectory)
	for _, node := range hosts.Nodes() {
		if _, err := hosts.Exec(node, "sh", "-c", script); err != nil {
			return err
		}
	}
	return nil
}

func movesOf(ctx context.Context, namespace string) (names []string, err error) {
	moves, err := mover.Moves.List(ctx, list)
	if err != nil {
		return nil, err
	}
	for _, move := range moves.Items {
		if move.Spec.Namespace == namespace {
			names = append(names, "volumemove/"+move.Name)
		}
	}
	return names, nil
}

// residueOf lists the volumes of a namespace, and what its moves made and were told to orphan.
func residueOf(ctx context.Context, namespace string) (names []string, err error) {
	const columns = `jsonpath={range .items[*]}{.kind}/{.metadata.name} {.metadata.labels}{.spec}{"\n"}{end}`
	const kinds = "pv,pvc,pods,transfers,surveys"
	objects, err := output(exec.CommandContext(ctx, "kubectl", "get", kinds, "-n", api.Namespace, "-o", columns))
	for object := range strings.Lines(objects) {
		if strings.Contains(object, namespace) {
			names = append(names, strings.Fields(object)[0])
		}
	}
	return names, err
}
