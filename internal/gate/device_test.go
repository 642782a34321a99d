package gate

import (
	"testing"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/problem"
)

func device(path string) string { return "volumeMode: Block, local: {path: " + path + "}" }

func lending(c *facts.Cluster) {
	for i := range c.Agents {
		c.Agents[i].Status.KubeletDevices = "/mapped"
	}
}

func TestWhatKeepsADeviceFromBeingWiped(t *testing.T) {
	type sight = api.DirectoryAnswer
	ordinary := func(*sight) {}
	ofSAN := func(seen *sight) { seen.Place.Networked = true }
	mapped := all(volume("a", "volumeMode: Block, csi: {driver: d, volumeHandle: h}"), claimed, podOfClaim("a"))
	const sdb, byID = "/dev/sdb", "/dev/disk/by-id/wwn-1"
	for name, c := range map[string]struct {
		path   string
		change change
		see    func(*sight)
		want   problem.Reason
	}{
		"nothing":               {sdb, nothing, ordinary, ""},
		"a pod that mounts dev": {sdb, pod("a", hostPath("/dev")), ordinary, ""},
		"a pod that mounts it":  {sdb, pod("a", hostPath(sdb)), ordinary, problem.DataInUse},
		"a volume of that name": {sdb, volume("a", device(sdb)), ordinary, problem.DataInUse},
		"another device":        {sdb, volume("a", device("/dev/sdc")), ordinary, ""},
		"a partition": {sdb, volume("a", device("/dev/sdb1")),
			func(seen *sight) { seen.Aliases = []string{"/dev/sdb1"} }, problem.DataInUse},
		"a driver's mapping": {sdb, mapped,
			func(seen *sight) { seen.Aliases = []string{"/mapped/pv/dev/app"} }, problem.DataInUse},
		"a link that leaves the roots": {sdb, volume("a", device(root+"/link")),
			func(seen *sight) { seen.Device.Unfollowed = []string{root + "/link"} }, problem.OutsideRoots},
		"a link in a root":       {sdb, volume("a", device(root+"/link")), ordinary, ""},
		"a link out of sight":    {sdb, volume("a", device("/mnt/link")), ordinary, problem.OutsideRoots},
		"another node's link":    {sdb, volume("b", device("/mnt/link")), ordinary, ""},
		"another node's sdb":     {sdb, volume("b", device(sdb)), ofSAN, ""},
		"another node's same ID": {byID, volume("b", device(byID)), ofSAN, problem.DataInUse},
		"a claim on it":          {sdb, nothing, func(seen *sight) { seen.Device.Busy = true }, problem.DeviceBusy},
		"another disk":           {sdb, nothing, func(seen *sight) { seen.Pin = "other" }, problem.DeviceReplaced},
		"no disk":                {sdb, nothing, func(seen *sight) { *seen = sight{} }, problem.DeviceMissing},
	} {
		seen := sight{Pin: "pin", Device: &api.Device{}, Place: &api.Place{Filesystem: "disk", Path: "/"}}
		c.see(&seen)
		request := Request{Act: Erase, Place: Place{Node: "a", Dir: c.path, Form: api.FormDevice}, Pin: "pin"}
		expectOnly(t, name, judge(clusterWith(lending, c.change), request, sights{"a": seen}), c.want)
	}
}

func TestAWorkloadGoesBackToItsDeviceWhateverLinksLieAbout(t *testing.T) {
	cluster := clusterWith(lending, volume("a", device("/mnt/link")))
	seen := sights{"a": {Pin: "pin", Device: &api.Device{}}}
	request := Request{Act: Adopt, Place: Place{Node: "a", Dir: "/dev/sdb", Form: api.FormDevice}, Pin: "pin"}
	expectOnly(t, "to be written", judge(cluster, request, seen), problem.OutsideRoots)
	request.AsItIs = true
	expectOnly(t, "as it is", judge(cluster, request, seen), "")
}

func TestADeviceIsNeverClaimedToLeaveItButMustHaveNoHolder(t *testing.T) {
	cluster := clusterWith(lending)
	request := Request{Act: Leave, Place: Place{Node: "a", Dir: "/dev/sdb", Form: api.FormDevice}}
	if Questions(cluster, request)[0].Directories[0].Exclusive {
		t.Error("the workload could fail to mount it meanwhile")
	}
	held := api.DirectoryAnswer{Pin: "pin", Device: &api.Device{Holders: []string{"dm-3"}}}
	expectOnly(t, "a holder", judge(cluster, request, sights{"a": held}), problem.DeviceBusy)
	unseen := api.DirectoryAnswer{Error: "no pod lends it"}
	expectOnly(t, "a look that failed", judge(cluster, request, sights{"a": unseen}), problem.DirectoryUnreadable)
}
