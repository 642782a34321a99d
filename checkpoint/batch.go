package checkpoint

import (
	"cmp"
	"maps"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// IDs mostly grow, so pages are rarely split again and can be filled well.
const pageFill = 0.9

// Batch is a set of changes that becomes durable all at once, or not at all.
type Batch struct {
	store  *Store
	groups map[group]map[string][]byte // a nil value is a deletion
}

type group struct {
	table byte
	id    uint64
}

func (k Key) group() group { return group{k.Table, k.ID} }

func (s *Store) newBatch() *Batch {
	return &Batch{store: s, groups: map[group]map[string][]byte{}}
}

// Cut returns the changes staged since the last cut. Reads go on seeing them.
// Commit batches in the order in which they were cut.
func (s *Store) Cut() *Batch {
	s.mu.Lock()
	defer s.mu.Unlock()
	batch := s.layers[len(s.layers)-1]
	s.layers = append(s.layers, s.newBatch())
	return batch
}

func (b *Batch) put(key Key, value []byte) {
	names := b.groups[key.group()]
	if names == nil {
		names = map[string][]byte{}
		b.groups[key.group()] = names
	}
	names[key.Name] = value
}

// Commit writes the batch and syncs the file.
func (b *Batch) Commit() error {
	if len(b.groups) > 0 {
		if err := update(b.store.db, b.write); err != nil {
			return err
		}
	}
	b.store.mu.Lock()
	defer b.store.mu.Unlock()
	b.store.layers = slices.DeleteFunc(b.store.layers, func(layer *Batch) bool { return layer == b })
	return nil
}

// write goes in key order: bbolt splits pages only at commit, so inserts in
// random order take quadratic time.
func (b *Batch) write(tx *bolt.Tx) error {
	for _, g := range slices.SortedFunc(maps.Keys(b.groups), compareGroups) {
		bucket, err := tx.CreateBucketIfNotExists([]byte{g.table})
		if err != nil {
			return err
		}
		bucket.FillPercent = pageFill
		for _, name := range slices.Sorted(maps.Keys(b.groups[g])) {
			key := Key{ID: g.id, Name: name}.encode()
			if value := b.groups[g][name]; value == nil {
				err = bucket.Delete(key)
			} else {
				err = bucket.Put(key, seal(key, value))
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func compareGroups(a, b group) int {
	return cmp.Or(cmp.Compare(a.table, b.table), cmp.Compare(a.id, b.id))
}
