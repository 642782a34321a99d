package tree

import "context"

// Visit is called for an entry of dir. The root comes first, as Self at depth 0.
type Visit func(dir *Dir, name string, depth int, st Stat) error

// Walk visits a tree depth first, with names in byte order. An error from an
// entry goes to failed, which may return nil to skip that entry.
func Walk(ctx context.Context, root *Dir, visit Visit, failed func(error) error) error {
	return walker{ctx, visit, failed, func(*Dir, []string) {}}.walk(root)
}

// WalkListed is a Strict Walk that also shows each directory's names, before it visits them.
func WalkListed(ctx context.Context, root *Dir, visit Visit, listed func(*Dir, []string)) error {
	return walker{ctx, visit, Strict, listed}.walk(root)
}

func (w walker) walk(root *Dir) error {
	st, err := root.Stat(Self)
	if err != nil {
		return err
	}
	if err := w.visit(root, Self, 0, st); err != nil {
		return err
	}
	return w.children(root)
}

// Strict is the failed of a Walk that skips nothing.
func Strict(err error) error { return err }

type walker struct {
	ctx    context.Context
	visit  Visit
	failed func(error) error
	listed func(*Dir, []string)
}

func (w walker) children(dir *Dir) error {
	names, err := dir.Names()
	if err != nil {
		return err
	}
	w.listed(dir, names)
	for _, name := range names {
		if w.ctx.Err() != nil {
			return context.Cause(w.ctx)
		}
		if err := w.entry(dir, name); err != nil {
			if err = w.failed(err); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w walker) entry(dir *Dir, name string) error {
	st, err := dir.Stat(name)
	if err != nil {
		return err
	}
	if err := w.visit(dir, name, dir.depth+1, st); err != nil || st.Kind() != Directory {
		return err
	}
	sub, err := dir.OpenDir(name)
	if err != nil {
		return err
	}
	defer sub.Close()
	return w.children(sub)
}
