package transfer

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"time"

	"volume-mover/internal/paths"
	"volume-mover/transfer/internal/tree"
)

// Whereabouts says where a directory is, and by which other paths its data can be reached.
type Whereabouts struct {
	// Filesystem is the same for every agent that has it: a server's name, or else the kernel's boot ID and a device.
	Filesystem string
	// Path starts at the top of that filesystem.
	Path string
	// Networked says that several machines can mount a filesystem of this kind.
	Networked bool
	// ChangedAt is the ctime of the directory itself, or zero if it does not exist.
	ChangedAt time.Time
	// Mounts are the mount points below it, of files too.
	Mounts []string
	// MountedAt are the other paths at which it, or a part of it, is mounted.
	MountedAt []string
	// Aliases are those of the other paths asked about that lie at, above or below it, but not by their names.
	Aliases []string
}

// Locate finds where a directory lies, or would lie once made. Of the others,
// only those inside a root can be found to be aliases.
func (a *Agent) Locate(dir string, others []string) (Whereabouts, error) {
	location, err := a.locate(dir)
	if err != nil {
		return Whereabouts{}, err
	}
	changedAt, err := changeTime(location)
	if err != nil {
		return Whereabouts{}, err
	}
	resolved, err := location.Resolved()
	if err != nil {
		return Whereabouts{}, err
	}
	mounts, err := tree.ReadMounts()
	if err != nil {
		return Whereabouts{}, err
	}
	position := mounts.Position(resolved)
	found := Whereabouts{
		Filesystem: position.Filesystem,
		Path:       position.Path,
		Networked:  position.Networked,
		ChangedAt:  changedAt,
		Mounts:     mounts.Below(resolved),
		MountedAt:  mounts.Elsewhere(resolved),
	}
	for _, other := range others {
		if !a.inRoots(other) || paths.Overlap(other, dir) {
			continue
		}
		target := mounts.Resolve(other, position.Filesystem)
		if paths.Overlap(target, resolved) || mounts.Position(target).Overlaps(position) {
			found.Aliases = append(found.Aliases, other)
		}
	}
	return found, nil
}

func (a *Agent) inRoots(dir string) bool {
	return path.IsAbs(dir) && slices.ContainsFunc(a.config.Roots, func(root string) bool {
		return paths.Within(root, dir)
	})
}

func changeTime(location tree.Location) (time.Time, error) {
	top, err := location.Open()
	if errors.Is(err, fs.ErrNotExist) || err != nil && location.IsImage() {
		return time.Time{}, nil
	}
	if err != nil {
		return time.Time{}, err
	}
	defer top.Close()
	st, err := top.Stat(tree.Self)
	return time.Unix(0, st.Ctime), err
}
