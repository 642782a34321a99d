package transfer

import (
	"errors"
	"io/fs"
	"path"
	"strings"

	"volume-mover/internal/paths"
	"volume-mover/transfer/internal/fault"
	"volume-mover/transfer/internal/tree"
)

// checkDir is the check of every order's directory, whether to read, to write or to erase. It touches no disk.
func (a *Agent) checkDir(dir string, lent bool) (tree.Location, error) {
	if !path.IsAbs(dir) || path.Clean(dir) != dir || strings.ContainsRune(dir, 0) {
		return tree.Location{}, fault.New(fault.Invalid, "%s is not a clean, absolute path", tree.Quote(dir))
	}
	if lent {
		return a.locateLoan(dir)
	}
	return a.locate(dir)
}

// locate finds the innermost root that holds dir.
func (a *Agent) locate(dir string) (tree.Location, error) {
	location := tree.Location{Dir: path.Clean(dir)}
	for _, root := range a.config.Roots {
		root = path.Clean(root)
		if paths.Within(root, dir) && len(root) > len(location.Root) {
			location.Root = root
		}
	}
	switch {
	case location.Root == "":
		return location, fault.New(fault.OutsideRoots,
			"%s is outside the agent's roots (%s); use a path inside one, or add a --root",
			tree.Quote(dir), strings.Join(a.config.Roots, ", "))
	case paths.Overlap(dir, a.state.path):
		return location, fault.New(fault.Overlap,
			"%s overlaps the state directory %s; choose a --state-dir outside the data",
			tree.Quote(dir), tree.Quote(a.state.path))
	}
	return location, nil
}

// root is the open top directory of a tree.
type root struct {
	*tree.Dir
	location tree.Location
	identity string
	place    tree.Place
	shape    *tree.Shape // nil for a directory
}

// openOrdered opens an order's directory. Where a volume should be mounted and is
// not, there is an empty directory, which must never be taken for the volume.
func openOrdered(location tree.Location, mounted bool) (*tree.Dir, error) {
	if !mounted {
		return location.Open()
	}
	dir, err := openVolumeOf(location)
	if err != nil || location.Depth == 0 {
		return dir, err
	}
	defer dir.Close() // it keeps the volume mounted meanwhile
	return location.Open()
}

// openVolumeOf opens the mount that a location lies in.
func openVolumeOf(location tree.Location) (*tree.Dir, error) {
	for range location.Depth {
		location.Dir = path.Dir(location.Dir)
	}
	dir, err := location.Open()
	switch {
	case err == nil && dir.IsMount():
		return dir, nil
	case err == nil:
		dir.Close()
	case !tree.Vanished(err):
		return nil, err
	}
	return nil, fault.New(fault.Interrupted, "no volume is mounted at %s; the copy carries on once one is",
		tree.Quote(location.Dir))
}

func openRoot(location tree.Location, mounted bool) (_ *root, err error) {
	r := &root{location: location}
	if r.place, err = r.location.Place(); err != nil {
		return nil, err
	}
	if r.Dir, err = openOrdered(location, mounted); err != nil {
		return nil, err
	}
	if r.identity, err = r.Identity(); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// intact fails if the path leads somewhere else than when it was opened.
func (r *root) intact() error {
	identity, err := r.identifyAgain()
	if tree.Vanished(err) || err == nil && identity != r.identity {
		return fault.New(fault.Replaced,
			"%s was removed, replaced or unmounted during the copy; put it back, and try again",
			tree.Quote(r.location.Dir))
	}
	return err
}

func (r *root) identifyAgain() (string, error) {
	open := r.location.Open
	if r.IsRaw() {
		open = func() (*tree.Dir, error) { return r.location.OpenRaw(false) }
	}
	dir, err := open()
	if err != nil {
		return "", err
	}
	defer dir.Close()
	return dir.Identity()
}

// inspection is a directory before it is claimed or erased.
type inspection struct {
	place    tree.Place
	identity string // "" if it does not exist
	empty    bool
	mount    bool
	holds    string // why a device is not blank
}

func inspect(location tree.Location, mounted bool) (found inspection, err error) {
	found.place, err = location.Place()
	if err != nil {
		return found, err
	}
	dir, err := openOrdered(location, mounted)
	if errors.Is(err, fs.ErrNotExist) {
		found.empty = true
		return found, nil
	}
	if err != nil {
		return found, err
	}
	defer dir.Close()
	if found.identity, err = dir.Identity(); err != nil {
		return found, err
	}
	found.mount = dir.IsMount()
	names, err := dir.Names()
	found.empty = len(names) == 0
	return found, err
}
