package gate

import (
	"fmt"
	"slices"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
	"volume-mover/internal/problem"
	"volume-mover/internal/text"
)

// judgeDevice is judgeDirectory, for a device. One that is missing has not gone, as a directory would have.
func judgeDevice(r Request, seen *api.DirectoryAnswer) *problem.Problem {
	node := problem.Node(r.Place.Node)
	switch {
	case seen.Device == nil:
		return problem.New(problem.DeviceMissing, node, "there is no device %s", r.Place).
			WithRemedy("attach it; if it is gone for good, delete its PersistentVolume")
	case r.Pin != "" && seen.Pin != r.Pin:
		return problem.New(problem.DeviceReplaced, node, "%s names another device than it did", r.Place).
			WithRemedy("give the right one that name again, or find it and wipe it by hand")
	case r.MustBeEmpty && !seen.Empty:
		return problem.New(problem.DataInUse, node, "%s holds other data", r.Place)
	}
	return Busy(r.Place, seen)
}

// Busy is the problem if an agent could not have a device exclusively, or nil.
func Busy(place Place, seen *api.DirectoryAnswer) *problem.Problem {
	if seen.Device == nil || !seen.Device.Busy {
		return nil
	}
	return problem.New(problem.DeviceBusy, problem.Node(place.Node),
		"%s is mounted, or claimed by a program or by another device", place).
		WithRemedy("see `lsblk` there, and free it")
}

// Held is the problem if the node itself has built on a source, and so would go on writing to it, or nil.
func Held(place Place, seen *api.DirectoryAnswer) *problem.Problem {
	if seen.Device == nil || len(seen.Device.Holders) == 0 {
		return nil
	}
	return problem.New(problem.DeviceBusy, problem.Node(place.Node),
		"%s is a part of %s there, which stays when the pod stops", place, text.Some(seen.Device.Holders)).
		WithRemedy("see `lsblk` there, and take that down; a node's LVM or RAID may have taken up a guest's")
}

// Unseen is the problem if the agent cannot follow the path of some block volume, which may then be the place, or nil.
// Until the agent has answered, seen is nil, and only where each path begins is known.
func Unseen(c *facts.Cluster, place Place, seen *api.DirectoryAnswer) *problem.Problem {
	node, agent := facts.Find(c.Nodes, place.Node), facts.Find(c.Agents, place.Node)
	if place.Form != api.FormDevice || place.Dir == "" || node == nil || agent == nil {
		return nil
	}
	for i := range c.Volumes {
		pv := &c.Volumes[i]
		if !facts.Block(pv) || facts.Directory(pv) == place.Dir || !facts.Reaches(node, pv) {
			continue
		}
		unseen := facts.Unreached(agent, api.FormDevice, facts.Directory(pv))
		if seen != nil && seen.Device != nil && slices.Contains(seen.Device.Unfollowed, facts.Directory(pv)) {
			unseen = problem.New(problem.OutsideRoots, problem.Node(place.Node),
				"the link %q leads out of the agent's roots", facts.Directory(pv)).
				WithRemedy("see `namei` there, and give each directory on its way to `mover-ctl install --root`")
		}
		if unseen != nil && unseen.Reason == problem.OutsideRoots {
			unseen.Detail = fmt.Sprintf("%s may be the device of volume %s, since %s", place, pv.Name, unseen.Detail)
			return unseen
		}
	}
	return nil
}
