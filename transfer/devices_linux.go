package transfer

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"strings"

	"volume-mover/transfer/internal/blockdev"
	"volume-mover/transfer/internal/fault"
	"volume-mover/transfer/internal/mirror"
	"volume-mover/transfer/internal/tree"
)

// Device is what an agent finds of a block device that it is lent.
type Device struct {
	Pin string
	// Passing says that it has no name of its own, and so gets another pin at the next boot.
	Passing bool
	// Holders are the devices that the machine has built on it, such as dm-3.
	Holders []string
	// Number is its major and minor number, as in a stat.
	Number             uint64
	Bytes, SectorBytes int64
	// Holds says why it is not blank, as in "an XFS filesystem", or is "".
	Holds string
	// Busy and UsedBeyond answer a [DeviceQuestion].
	Busy, UsedBeyond bool
	// Whereabouts has its disk for a filesystem, and its partition for a path.
	Whereabouts Whereabouts
}

// DeviceQuestion asks for what takes more than a glance.
type DeviceQuestion struct {
	// Exclusive tries whether it is mounted, or claimed by another process. For that moment, nothing can mount it.
	Exclusive bool
	// Beyond, unless it is 0, is an offset from which on to look for anything but zeros.
	Beyond int64
}

// InspectDevice looks at one that [Config.Lender] opens.
func (a *Agent) InspectDevice(ctx context.Context, name string, question DeviceQuestion) (Device, error) {
	location, err := a.locateLoan(name)
	if err != nil {
		return Device{}, err
	}
	root, err := openRawRoot(location, Order{}, false)
	if err != nil {
		return Device{}, err
	}
	defer root.Close()
	found := describeDevice(root)
	if found.Holds, err = root.Holds(); err != nil {
		return found, err
	}
	if question.Beyond > 0 {
		if found.UsedBeyond, err = root.HoldsFrom(question.Beyond, ctx.Err); err != nil {
			return found, err
		}
	}
	if !question.Exclusive || root.ClaimedHere() {
		return found, nil
	}
	err = location.CheckUnclaimed()
	if !errors.Is(err, tree.ErrBusy) {
		return found, err
	}
	found.Busy = !root.ClaimedHere()
	return found, nil
}

func describeDevice(r *root) Device {
	device, identity := r.Device()
	disk := path.Join(strings.TrimSpace(r.place.Boot), device.Number.Disk().String())
	return Device{
		Pin: identity.Pin, Passing: identity.Passing, Holders: device.Number.Holders(),
		Number: uint64(device.Number), Bytes: device.Bytes, SectorBytes: device.SectorBytes,
		Whereabouts: Whereabouts{
			Filesystem: "disk/" + cmp.Or(identity.Worldwide, disk),
			Path:       "/" + device.Number.Partition(),
			Networked:  identity.Worldwide != "",
		},
	}
}

// DevicesOverlap reports whether a write to one of two block devices of this machine can change the other.
func DevicesOverlap(a, b uint64) bool { return blockdev.Number(a).Overlaps(blockdev.Number(b)) }

// InspectImage is [Agent.Inspect], for a file that holds the image of a device, or is to.
func (a *Agent) InspectImage(name string) (Directory, error) {
	location, err := a.locate(name)
	if err != nil {
		return Directory{}, err
	}
	if location.IsDevice() {
		return Directory{}, strayDevice(location)
	}
	found, err := a.Inspect(path.Dir(name))
	if err != nil {
		return found, err
	}
	found = Directory{Disk: found.Disk, Filesystem: found.Filesystem, Empty: true}
	root, err := openRawRoot(location, Order{}, false)
	if errors.Is(err, fs.ErrNotExist) {
		return found, nil
	}
	if err != nil {
		return found, err
	}
	defer root.Close()
	found.Pin = root.identity
	found.Empty = root.shape.Bytes == 0
	return found, nil
}

// wipe is Delete, for a device. It holds that exclusively, which keeps every transfer from writing to it.
func (a *Agent) wipe(ctx context.Context, location tree.Location, erasure Erasure) error {
	release, err := a.group.reserveToErase(erasure, func(string) bool { return false })
	if err != nil {
		return err
	}
	defer release()
	root, err := openRawRoot(location, Order{}, true)
	if errors.Is(err, tree.ErrBusy) {
		return fault.New(fault.Busy, "nothing was wiped: %v; free it first", err)
	}
	if err != nil {
		return err
	}
	defer root.Close()
	if root.identity != erasure.Pin {
		return fault.New(fault.Replaced, "%s is not the device that was moved; look at it, and wipe it by hand",
			tree.Quote(erasure.Dir))
	}
	return mirror.DestinationFault(root.Wipe(ctx))
}
