package transfer

import (
	"volume-mover/transfer/internal/fault"
	"volume-mover/transfer/internal/mirror"
	"volume-mover/transfer/internal/tree"
)

// Erase deletes a directory and all in it, provided that it is still the one
// that a pin from [Status] identifies. One that is gone already is no error.
func (a *Agent) Erase(dir, pin string) error {
	return a.onPinned(dir, pin, func(location tree.Location) error {
		if location.Dir == location.Root {
			return fault.New(fault.Invalid, "%s is a root of the agent; delete it by hand", tree.Quote(dir))
		}
		return location.Erase()
	})
}

// Empty is Erase, but leaves the directory itself, which may be a root or a mount point.
func (a *Agent) Empty(dir, pin string) error { return a.onPinned(dir, pin, tree.Location.Empty) }

func (a *Agent) onPinned(dir, pin string, remove func(tree.Location) error) error {
	location, err := a.locate(dir)
	if err != nil {
		return err
	}
	switch identity, err := identify(location); {
	case tree.Vanished(err):
		return nil
	case err != nil:
		return err
	case identity != pin:
		return fault.New(fault.Replaced, "%s is not the directory that was moved; look at it, and delete it by hand", tree.Quote(dir))
	}
	return mirror.DestinationFault(remove(location))
}
