package mirror

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"strings"

	"volume-mover/transfer/internal/tree"
	"volume-mover/transfer/internal/wire"
)

// maxDifferences bounds those that are listed. All are counted.
const maxDifferences = 100

// Comparison is the result of an audit. The totals are the source's.
type Comparison struct {
	Totals
	Count       int64
	Differences []wire.Difference
}

// Audit compares both trees, read whole with SHA-256. It trusts no saved state.
func (s *Source) Audit() (Comparison, error) {
	s.Progress.set(Verifying)
	defer s.Progress.set(Idle)
	s.Progress.Done.Store(0)
	defer s.measureAlongside()()
	if err := s.Conn.Send(&wire.Message{Kind: wire.Audit}); err != nil {
		return Comparison{}, err
	}
	items := s.Conn.Stream(wire.Items, s.Conn.Context().Err)
	totals, err := inventory(s.Conn.Context(), s.Root, s.Progress, items.Item)
	if err != nil {
		return Comparison{}, SourceFault(err)
	}
	if err := items.End(); err != nil {
		return Comparison{}, err
	}
	report, err := s.Conn.Receive(wire.Report)
	if err != nil {
		return Comparison{}, err
	}
	return Comparison{totals, report.Count, report.Differences}, nil
}

// Audit serves the source's Audit. It returns the digest of the copy if there
// is no difference, or else "".
func (d *Destination) Audit() (string, error) {
	d.Progress.set(Verifying)
	defer d.Progress.set(Idle)
	c := comparer{conn: d.Conn, report: wire.Message{Kind: wire.Report}}
	totals, err := inventory(d.Conn.Context(), d.Root, d.Progress, c.compare)
	if err != nil {
		return "", DestinationFault(err)
	}
	if _, err := c.skipTo("\x01"); err != nil { // after every path
		return "", err
	}
	if c.report.Count > 0 {
		totals.Digest = ""
	}
	return totals.Digest, d.Conn.Send(&c.report)
}

// comparer merges the destination's items with the source's, as both come in one order.
type comparer struct {
	conn   *wire.Conn
	theirs []wire.Item
	ended  bool
	report wire.Message
}

func (c *comparer) differ(path, detail string) {
	const longestPath = 4096
	if c.report.Count++; c.report.Count <= maxDifferences {
		path = strings.TrimPrefix(strings.ReplaceAll(path, "\x00", "/"), "/")
		if len(path) > longestPath {
			path = "..." + path[len(path)-longestPath:]
		}
		if path == "" {
			path = tree.Self
		}
		c.report.Differences = append(c.report.Differences, wire.Difference{Path: path, Detail: detail})
	}
}

// skipTo returns the source's item for path, or nil. The items before it are missing here.
func (c *comparer) skipTo(path string) (*wire.Item, error) {
	for {
		if len(c.theirs) == 0 && !c.ended {
			m, err := c.conn.Receive(wire.Items, wire.End)
			if err != nil {
				return nil, err
			}
			c.theirs, c.ended = m.Items, m.Kind == wire.End
			continue
		}
		if len(c.theirs) == 0 || c.theirs[0].Path > path {
			return nil, nil
		}
		item := &c.theirs[0]
		if c.theirs = c.theirs[1:]; item.Path == path {
			return item, nil
		}
		c.differ(item.Path, "missing from the destination")
	}
}

func (c *comparer) compare(ours wire.Item) error {
	theirs, err := c.skipTo(ours.Path)
	switch {
	case err != nil:
		return err
	case theirs == nil:
		c.differ(ours.Path, "only in the destination")
	case theirs.Meta.Size == ours.Meta.Size && theirs.Meta.Kind() == ours.Meta.Kind() && theirs.Content != ours.Content:
		c.differ(ours.Path, "content differs")
	case theirs.Meta.Differs(ours.Meta) != "":
		c.differ(ours.Path, theirs.Meta.Differs(ours.Meta))
	case theirs.FirstName != ours.FirstName:
		c.differ(ours.Path, "hard links differ")
	}
	return nil
}

// inventory reads a whole tree from the disk, and gives each entry to use.
func inventory(ctx context.Context, root *tree.Dir, progress *Progress, use func(wire.Item) error) (Totals, error) {
	type first struct {
		name, content tree.Hash
		number        uint64
	}
	var totals Totals
	digest, buffer := tree.NewDigest(), tree.NewBuffer(1)
	firsts, paths := map[tree.Inode]first{}, []string{""}
	err := tree.Walk(ctx, root, func(dir *tree.Dir, name string, depth int, st tree.Stat) (err error) {
		if depth > 0 {
			paths = append(paths[:depth], paths[depth-1]+"\x00"+name)
		}
		if err := dir.Describe(name, &st); err != nil {
			return err
		}
		if st.Kind() != tree.Directory {
			totals.Files++
		}
		item := wire.Item{Path: paths[depth], Meta: st.Meta}
		if f, met := firsts[st.Inode]; met && st.HasOtherNames() {
			item.FirstName, item.Content = f.name, f.content
			digest.AddLink(depth, name, f.number)
			return use(item)
		}
		if st.Kind() == tree.Regular {
			if item.Content, err = hashContent(ctx, dir, name, st, buffer, progress); err != nil {
				return err
			}
		}
		totals.Bytes += st.Size
		totals.Stored += st.Stored()
		number := digest.Add(depth, name, sha256.Sum256(st.Append(item.Content[:len(item.Content):len(item.Content)])))
		if st.HasOtherNames() {
			firsts[st.Inode] = first{sha256.Sum256([]byte(item.Path)), item.Content, number}
		}
		return use(item)
	}, tree.Strict)
	totals.Digest = digest.String()
	return totals, err
}

// hashContent leaves zeros out, so that holes cost nothing and equal written zeros.
func hashContent(ctx context.Context, dir *tree.Dir, name string, st tree.Stat, buffer []byte, progress *Progress) (hash tree.Hash, err error) {
	file, err := dir.OpenFile(name, st.Inode)
	if err != nil {
		return hash, err
	}
	defer file.Close()
	file.BypassCache()
	digest := sha256.New()
	err = chunkWalk{ctx, file, nil, buffer}.each(0, tree.ChunkCount(file.Opened.Size), func(chunk tree.Chunk) error {
		progress.Done.Add(int64(len(chunk.Data)))
		if data := tree.TrimZeros(chunk.Data); len(data) > 0 {
			digest.Write(binary.AppendUvarint(binary.AppendUvarint(nil, uint64(chunk.Index)), uint64(len(data))))
			digest.Write(data)
		}
		return nil
	})
	digest.Sum(hash[:0])
	return hash, err
}
