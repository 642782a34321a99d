package mirror

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"volume-mover/checkpoint"
	"volume-mover/transfer/internal/manifest"
	"volume-mover/transfer/internal/tree"
	"volume-mover/transfer/internal/wire"
)

var errNoManifest = errors.New("the record of what was sent has been lost")

// Recheck reads a source whole, from the disk, and compares it with what its last pass has left at the destination.
// It needs no peer, and trusts neither a ctime nor a tracker.
func Recheck(ctx context.Context, root *tree.Dir, store *checkpoint.Store, progress *Progress) (Comparison, error) {
	r := &rechecker{
		ctx: ctx, book: manifest.Load(store, true), progress: progress, top: root.Path(tree.Self),
		buffer: tree.NewBuffer(1), parents: []manifest.ID{0},
		nodes: map[tree.Inode]manifest.ID{}, inodes: map[manifest.ID]tree.Inode{},
	}
	if r.book.Seed == 0 {
		return Comparison{}, errNoManifest
	}
	if root.IsRaw() {
		recallLength(root, r.book)
	}
	if err := root.Sync(); err != nil {
		return Comparison{}, err
	}
	if err := tree.WalkDescribed(ctx, root, r.visit, r.listed); err != nil {
		return Comparison{}, err
	}
	return r.found, r.book.Err()
}

type rechecker struct {
	ctx      context.Context
	book     *manifest.Manifest
	progress *Progress
	top      string
	buffer   []byte
	parents  []manifest.ID
	// These pair the inodes and the nodes that have several names.
	nodes  map[tree.Inode]manifest.ID
	inodes map[manifest.ID]tree.Inode
	found  Comparison
}

func (r *rechecker) differ(dir *tree.Dir, name, detail string) {
	r.found.Count++
	if r.found.Count <= maxDifferences {
		path := readablePath(strings.TrimPrefix(dir.Path(name), r.top))
		r.found.Differences = append(r.found.Differences, wire.Difference{Path: path, Detail: detail})
	}
}

func (r *rechecker) listed(dir *tree.Dir, names []string) error {
	for _, name := range r.book.Children(r.parents[dir.Depth()+1]) {
		if _, found := slices.BinarySearch(names, name); !found {
			r.differ(dir, name, "only in the destination")
		}
	}
	return nil
}

func (r *rechecker) visit(dir *tree.Dir, name string, depth int, st tree.Stat) error {
	id, node := r.book.At(spotOf(r.parents[depth], name))
	r.parents = append(r.parents[:depth+1], id)
	if id == 0 || node.Meta.Kind() != st.Kind() {
		r.differ(dir, name, "missing from the destination")
		return fs.SkipDir
	}
	paired, again := r.pair(id, node, st)
	switch {
	case !paired:
		r.differ(dir, name, "hard links differ")
		return nil
	case again:
		return nil
	case st.Kind() == tree.Regular && st.Size == node.Meta.Size:
		same, err := r.sameContent(dir, name, id, st)
		if err != nil {
			return err
		}
		if !same {
			r.differ(dir, name, "content differs")
			return nil
		}
	}
	if how := st.Differs(node.Meta); how != "" {
		r.differ(dir, name, how)
	}
	return nil
}

// pair reports whether an inode goes with its node and no other, and whether the two have been met before.
func (r *rechecker) pair(id manifest.ID, node manifest.Node, st tree.Stat) (paired, again bool) {
	if !st.HasOtherNames() && node.Links <= 1 {
		return true, false
	}
	pairedNode, inodeMet := r.nodes[st.Inode]
	_, nodeMet := r.inodes[id]
	if inodeMet || nodeMet {
		return pairedNode == id, true
	}
	r.nodes[st.Inode] = id
	r.inodes[id] = st.Inode
	return true, false
}

func (r *rechecker) sameContent(dir *tree.Dir, name string, id manifest.ID, st tree.Stat) (bool, error) {
	file, err := dir.OpenFile(name, st.Inode)
	if err != nil {
		return false, err
	}
	defer file.Close()
	file.BypassCache()
	sums := r.book.Sums(id)
	chunks := chunkWalk{ctx: r.ctx, file: file, sums: sums, buffer: r.buffer, progress: r.progress}
	err = chunks.each(0, tree.ChunkCount(st.Size), func(chunk tree.Chunk) error {
		r.progress.Done.Add(int64(len(chunk.Data)))
		if tree.Sum(r.book.Seed, chunk.Data) != sums.Get(chunk.Index) {
			return errFound
		}
		return nil
	})
	if errors.Is(err, errFound) {
		return false, nil
	}
	return true, err
}
