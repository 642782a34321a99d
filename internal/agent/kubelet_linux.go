package agent

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"volume-mover/internal/api"
	"volume-mover/internal/paths"
	"volume-mover/transfer"
)

// kubeletFile is one that the kubelet mounts into every container, from its own directory.
const kubeletFile = "/dev/termination-log"

var kubeletDisk = sync.OnceValues(func() (transfer.Disk, error) { return transfer.DiskOf(kubeletFile) })

func describeDisk(disk transfer.Disk) api.Disk {
	kubelet, err := kubeletDisk()
	return api.Disk{
		Device:     strconv.FormatUint(disk.Device, 16),
		Bytes:      disk.Size,
		FreeBytes:  disk.Free,
		Inodes:     disk.Inodes,
		FreeInodes: disk.FreeInodes,
		Kubelet:    err == nil && kubelet.Device == disk.Device,
	}
}

// reserve is the number of bytes to keep free on the disk of a destination, which may not exist yet.
// It fails only if that disk hangs.
func (n *node) reserve(destination api.Endpoint, percent int32) (int64, error) {
	for dir := destination.Path; ; dir = path.Dir(dir) {
		disk, err := n.site.disks.measure(dir).result()
		switch {
		case err == nil:
			return describeDisk(disk).Reserve(percent), nil
		case errors.Is(err, errStalled):
			return 0, err
		case destination.Mounted || dir == path.Dir(dir):
			return 0, nil
		}
	}
}

// volumeMount matches, below the pods directory, the mount of a persistent volume. Its last group is a path in that.
var volumeMount = regexp.MustCompile(`^[^/]+/volumes/kubernetes\.io~(csi/[^/]+/mount|(nfs|iscsi|fc)/[^/]+)(/.+)?$`)

// podMount matches where a kubelet mounts volumes, for an agent that has not been told the kubelet's directory.
var podMount = regexp.MustCompile(`/pods/[0-9a-f-]{32,36}/(volumes|volume-subpaths)/|/plugins/kubernetes\.io/`)

// isKubelets reports whether the kubelet made a mount. The API server knows better who uses those.
func (n *node) isKubelets(mountPoint string) bool {
	return paths.Within(n.kubeletPods, mountPoint) || podMount.MatchString(mountPoint)
}

var errKubelets = errors.New("is the kubelet's, and is not in a persistent volume's mount; choose another directory")

// checkPath keeps the agent out of the rest of the pods directory, which holds every pod's secrets.
// Whatever is to be surveyed, copied or erased passes it, and then the transfer agent's check of its roots.
func (n *node) checkPath(dir string) error {
	if n.kubeletPods == "" {
		return nil
	}
	below, inside := strings.CutPrefix(path.Clean(dir)+"/", path.Clean(n.kubeletPods)+"/")
	if inside && !volumeMount.MatchString(strings.TrimSuffix(below, "/")) {
		return fmt.Errorf("%q %w", dir, errKubelets)
	}
	return nil
}

// depthInMount is the number of levels that a directory lies below the kubelet's mount of a volume.
func (n *node) depthInMount(dir string) int {
	groups := volumeMount.FindStringSubmatch(strings.TrimPrefix(path.Clean(dir), path.Clean(n.kubeletPods)+"/"))
	if groups == nil {
		return 0
	}
	return strings.Count(groups[len(groups)-1], "/")
}
