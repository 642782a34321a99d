package gate

import (
	"volume-mover/internal/api"
	"volume-mover/internal/problem"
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
