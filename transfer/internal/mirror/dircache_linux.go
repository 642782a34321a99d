package mirror

import (
	"fmt"

	"volume-mover/transfer/internal/manifest"
	"volume-mover/transfer/internal/tree"
)

const cachedDirs = 128

// dirCache opens the destination's directories by ID, each from its parent.
type dirCache struct {
	root *tree.Dir
	book *manifest.Manifest
	dirs map[manifest.ID]*tree.Dir
}

func newDirCache(root *tree.Dir, book *manifest.Manifest) *dirCache {
	return &dirCache{root: root, book: book, dirs: map[manifest.ID]*tree.Dir{}}
}

// open returns a directory that stays open until trim or forget.
func (c *dirCache) open(id manifest.ID) (*tree.Dir, error) { return c.openWithin(id, tree.MaxDepth) }

func (c *dirCache) openWithin(id manifest.ID, depth int) (*tree.Dir, error) {
	if id == manifest.Root {
		return c.root, nil
	}
	if dir := c.dirs[id]; dir != nil {
		return dir, nil
	}
	node, _ := c.book.Node(id)
	if node.Meta.Kind() != tree.Directory || depth == 0 {
		return nil, unknown(fmt.Sprint("directory ", id))
	}
	parent, err := c.openWithin(node.Home.Parent, depth-1)
	if err != nil {
		return nil, err
	}
	if parent.IsMountPoint(node.Home.Name) {
		return nil, &tree.Error{Op: "open", Path: parent.Path(node.Home.Name), Err: tree.ErrMountPoint}
	}
	dir, err := parent.OpenDir(node.Home.Name)
	if err == nil {
		c.dirs[id] = dir
	}
	return dir, err
}

func (c *dirCache) forget(id manifest.ID) {
	if dir := c.dirs[id]; dir != nil {
		dir.Close()
		delete(c.dirs, id)
	}
}

// trim bounds the descriptors. No directory from open may be in use.
func (c *dirCache) trim() {
	if len(c.dirs) > cachedDirs {
		c.close()
	}
}

func (c *dirCache) close() {
	for id := range c.dirs {
		c.forget(id)
	}
}
