package transfer

import (
	"context"
	"errors"
	"path"

	"volume-mover/transfer/internal/fault"
	"volume-mover/transfer/internal/mirror"
	"volume-mover/transfer/internal/tree"
)

// Erasure is an order to delete a directory and all in it.
type Erasure struct {
	// Dir, Mounted and Lent are as in an [Order]. A device is wiped: all of it then reads as zeros.
	Dir           string
	Mounted, Lent bool
	// Pin, from a [Status], is the identity that the directory must still have.
	Pin string
	// KeepDirectory leaves the directory itself. KeepMount does so if it is the top of a mount,
	// which is otherwise refused.
	KeepDirectory, KeepMount bool
	// Stalled, if set, is called now and then from another goroutine: with nil, or the error of a disk that hangs.
	Stalled func(error)
}

// Erase deletes a directory and all in it, provided that it is still the one
// that a pin from [Status] identifies. One that is gone already is no error.
func (a *Agent) Erase(dir, pin string) error {
	return a.Delete(context.Background(), Erasure{Dir: path.Clean(dir), Pin: pin})
}

// Empty is Erase, but leaves the directory itself, which may be a root or a mount point.
func (a *Agent) Empty(dir, pin string) error {
	return a.Delete(context.Background(), Erasure{Dir: path.Clean(dir), Pin: pin, KeepDirectory: true})
}

// Delete carries out an erasure, and stops early if ctx ends. It deletes nothing while a
// transfer uses the directory, anything is mounted below it, or it is mounted elsewhere.
func (a *Agent) Delete(ctx context.Context, erasure Erasure) error {
	location, err := a.checkDir(erasure.Dir, erasure.Lent)
	if err != nil {
		return err
	}
	if erasure.Stalled != nil {
		location.Watch = new(tree.Watch)
		stop := startWatchdog(location.Watch, a.group.limits.patience, erasure.heed)
		defer stop()
		location.NoteDevice()
	}
	if location.IsDevice() {
		return a.wipe(ctx, location, erasure)
	}
	found, err := inspect(location, erasure.Mounted)
	switch {
	case tree.Vanished(err):
		return nil
	case errors.Is(err, tree.ErrSymlink):
		return fault.New(fault.Invalid, "%v; look at it, and delete it by hand", err)
	case err != nil:
		return err
	case found.identity == "":
		return nil
	case found.identity != erasure.Pin:
		return fault.New(fault.Replaced, "%s is not the directory that was moved; look at it, and delete it by hand",
			tree.Quote(erasure.Dir))
	}
	keep := erasure.KeepDirectory || erasure.KeepMount && found.mount
	if !keep && location.Dir == location.Root {
		return fault.New(fault.Invalid, "%s is a root of the agent; delete it by hand", tree.Quote(erasure.Dir))
	}
	mounts, err := tree.ReadMounts()
	if err != nil {
		return err
	}
	if err := checkUnmounted(location, mounts); err != nil {
		return err
	}
	position := mounts.Position(erasure.Dir)
	isAlias := func(dir string) bool { return position.Overlaps(mounts.Position(dir)) }
	release, err := a.group.reserveToErase(erasure, isAlias)
	if err != nil {
		return err
	}
	defer release()
	if keep {
		return mirror.DestinationFault(location.Empty(ctx))
	}
	return mirror.DestinationFault(location.Erase(ctx))
}

func (e Erasure) heed(state diskState) {
	if state == diskStalled {
		e.Stalled(stalledFault(e.Dir))
	} else {
		e.Stalled(nil)
	}
}

func checkUnmounted(location tree.Location, mounts *tree.Mounts) error {
	resolved, err := location.Resolved()
	if err != nil {
		return err
	}
	if points := mounts.Below(resolved); len(points) > 0 {
		return fault.New(fault.MountInside, "nothing of %s was erased, because of %s: %v",
			tree.Quote(location.Dir), tree.Quote(points[0]), tree.ErrMountPoint)
	}
	if points := mounts.Elsewhere(resolved); len(points) > 0 {
		return fault.New(fault.MountedElsewhere,
			"nothing of %s was erased: its data is also mounted at %s; unmount that",
			tree.Quote(location.Dir), tree.Quote(points[0]))
	}
	return nil
}
