package mirror

import (
	"cmp"
	"fmt"
	"slices"

	"volume-mover/transfer/internal/manifest"
	"volume-mover/transfer/internal/tree"
)

// smallFile is the size up to which reading a file again is not worth putting off.
const smallFile = 16 << 20

// surveyor walks the destination and makes the manifest say what is there.
//
// A file that is not as we left it is read again. A quick survey puts that off
// for the large files that we were writing, so that data flows soon after a
// crash: it reads only the chunks past the last checksum, and leaves the file
// unstamped for the thorough survey at the end of the pass.
type surveyor struct {
	*Destination
	book     *manifest.Manifest
	thorough bool
	buffer   []byte
	digest   *tree.Digest
	parents  []manifest.ID
	linked   map[tree.Inode]*linkedNode
	drift    string
}

type linkedNode struct {
	firstName
	unmet uint64 // names that the inode has, and the walk has not come to
}

type findings struct {
	digest string
	drift  string // the first way in which the disk differed from the manifest
}

func survey(d *Destination, book *manifest.Manifest, thorough bool) (findings, error) {
	s := &surveyor{
		Destination: d, book: book, thorough: thorough,
		buffer: tree.NewBuffer(1), digest: tree.NewDigest(),
		parents: []manifest.ID{0}, linked: map[tree.Inode]*linkedNode{},
	}
	if err := tree.WalkListed(d.Conn.Context(), d.Root, s.visit, s.listed); err != nil {
		return findings{}, cmp.Or(book.Commit(), err) // what has been read need not be read again
	}
	for _, linked := range s.linked {
		if node, found := book.Node(linked.id); found && node.Shared != (linked.unmet > 0) {
			node.Shared = !node.Shared
			book.Put(linked.id, node)
			s.drifted(node.Home.Name, "its hard links outside the destination changed")
		}
	}
	return findings{s.digest.String(), s.drift}, book.Err()
}

func (s *surveyor) drifted(path, how string) {
	if s.drift == "" {
		s.drift = fmt.Sprintf("%s: %s", tree.Quote(path), how)
	}
}

// listed forgets the names that a directory has lost.
func (s *surveyor) listed(dir *tree.Dir, names []string) {
	id := s.parents[dir.Depth()+1]
	for _, name := range s.book.Children(id) {
		if _, found := slices.BinarySearch(names, name); !found {
			s.drifted(dir.Path(name), "it is missing")
			s.book.Remove(manifest.Spot{Parent: id, Name: name})
		}
	}
}

func (s *surveyor) visit(dir *tree.Dir, name string, depth int, st tree.Stat) error {
	if depth > 0 && (st.Inode.Dev != 0 || st.Kind() == tree.Directory) && dir.IsMountPoint(name) {
		return &tree.Error{Op: "open", Path: dir.Path(name), Err: tree.ErrMountPoint}
	}
	if st.Inode == s.Source {
		return overlapFault(dir.Path(name))
	}
	at := spotOf(s.parents[depth], name)
	if linked := s.linked[st.Inode]; linked != nil && st.HasOtherNames() {
		linked.unmet--
		s.digest.AddLink(depth, at.Name, linked.number)
		if id, _ := s.book.At(at); id != linked.id {
			s.drifted(dir.Path(name), "it is a hard link that we did not make")
			s.book.Remove(at)
			node, _ := s.book.Node(linked.id)
			s.book.Link(linked.id, &node, at)
		}
		return s.book.Spill()
	}
	if err := dir.Describe(name, &st); err != nil {
		return err
	}
	id, node := s.identify(dir, name, at, st)
	s.parents = append(s.parents[:depth+1], id)
	hash, err := s.update(dir, name, id, node, at, st)
	if err != nil {
		return err
	}
	number := s.digest.Add(depth, at.Name, hash)
	if st.HasOtherNames() {
		s.linked[st.Inode] = &linkedNode{firstName{id, number}, st.Links - 1}
	}
	return s.book.Spill()
}

// identify returns the node of an entry, a new one if the manifest has none for it.
func (s *surveyor) identify(dir *tree.Dir, name string, at manifest.Spot, st tree.Stat) (manifest.ID, manifest.Node) {
	id, node := s.book.At(at)
	if id == manifest.Root || id != 0 && node.Local.Inode == st.Inode && node.Meta.Kind() == st.Kind() {
		return id, node
	}
	s.drifted(dir.Path(name), "we did not put it there")
	s.book.Remove(at)
	if id = manifest.Root; at.Parent != 0 {
		id = s.book.NewID()
	}
	node = manifest.Node{Meta: tree.Meta{Mode: st.Mode}, Local: manifest.Stamp{Inode: st.Inode}}
	s.book.Link(id, &node, at)
	return id, node
}

// update makes a node describe its entry, and returns its hash.
func (s *surveyor) update(dir *tree.Dir, name string, id manifest.ID, node manifest.Node, at manifest.Spot, st tree.Stat) (tree.Hash, error) {
	changed := false
	if how := node.Meta.Differs(st.Meta); how != "" {
		s.drifted(dir.Path(name), how)
		changed = true
	}
	if node.Shared && !st.HasOtherNames() {
		s.drifted(dir.Path(name), "its hard links outside the destination changed")
		node.Shared, changed = false, true
	}
	sums := s.book.NoSums(id)
	if st.Kind() == tree.Regular {
		sums = s.book.Sums(id)
		if doubted := s.book.InDoubt(id); doubted || node.Local.Ctime != st.Ctime || node.Meta.Size != st.Size {
			ours := node.Origin != manifest.Origin{} && (doubted || node.Local.Ctime == 0)
			whole := s.thorough || !ours || st.Stored() <= smallFile
			if err := s.reread(dir, name, st, sums, whole); err != nil {
				return tree.Hash{}, err
			}
			if node.Local.Ctime, changed = 0, true; whole {
				node.Local.Ctime = st.Ctime
			}
			if doubted {
				s.book.Settle(id)
			}
		}
	}
	if changed || node.Home != at {
		node.Meta, node.Home = st.Meta, at
		s.book.Put(id, node)
	}
	return sums.Hash(st.Meta), nil
}

func (s *surveyor) reread(dir *tree.Dir, name string, st tree.Stat, sums *manifest.Sums, whole bool) error {
	file, err := dir.OpenFile(name, st.Inode)
	if err != nil {
		return err
	}
	defer file.Close()
	file.BypassCache()
	defer file.DropCache()
	sums.Trim(st.Size)
	defer sums.Flush()
	record := func(chunk tree.Chunk) error {
		if sum := tree.Sum(s.book.Seed, chunk.Data); sum != sums.Get(chunk.Index) {
			s.drifted(file.Path(), "its content is not what was written")
			sums.Set(chunk.Index, sum)
		}
		return nil
	}
	chunks, count := chunkWalk{s.Lifetime, file, sums, s.buffer}, tree.ChunkCount(st.Size)
	if whole {
		return chunks.each(0, count, record)
	}
	return chunks.each(min(sums.End(), count), count, record)
}
