// Package checkpoint keeps the progress of one transfer in a bbolt file.
//
// Changes are staged in memory, where reads see them at once. The caller cuts
// them into a [Batch], makes whatever the batch describes durable, and only
// then commits it, so the file never claims more than the disk holds.
//
// Every value is checksummed. Damage of any kind is reported as [ErrCorrupt].
package checkpoint

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"

	bolt "go.etcd.io/bbolt"
)

var (
	// ErrCorrupt means that the file is damaged. Remove it and start again.
	ErrCorrupt = errors.New("the checkpoint is damaged")
	// ErrNewerFormat means that a later release wrote the file.
	ErrNewerFormat = errors.New("the checkpoint is from a newer release")
	// ErrLocked means that another process has the file open.
	ErrLocked = errors.New("the checkpoint is in use by another process")
)

// Key addresses a value. Keys that share a Table and an ID can be listed.
type Key struct {
	Table byte
	ID    uint64
	Name  string
}

// Store is an open checkpoint. It is safe for concurrent use.
type Store struct {
	db     *bolt.DB
	reader reader

	mu     sync.Mutex
	layers []*Batch // uncommitted changes, oldest first; the last takes new ones
}

// Open opens the checkpoint at path, creating it if need be.
func Open(path string) (*Store, error) {
	db, err := openFile(path)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	s := &Store{db: db, reader: reader{db: db}}
	s.Discard()
	return s, nil
}

// Close drops uncommitted changes and releases the file.
func (s *Store) Close() error {
	defer s.reader.standAside()()
	return s.db.Close()
}

// Get returns the value of key, or nil. The caller must not change it.
func (s *Store) Get(key Key) ([]byte, error) {
	if value, ok := s.staged(key); ok {
		return value, nil
	}
	var value []byte
	err := s.reader.view(key.Table, func(table *cursor) (err error) {
		raw := key.encode()
		value, err = unseal(raw, table.get(raw))
		return err
	})
	return value, err
}

func (s *Store) staged(key Key) ([]byte, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, layer := range slices.Backward(s.layers) {
		if value, ok := layer.groups[key.group()].get(key.Name); ok {
			return value, true
		}
	}
	return nil, false
}

// Names lists the names stored under a table and an ID, in byte order.
func (s *Store) Names(table byte, id uint64) ([]string, error) {
	// Staged changes are read first: a commit moves them into the file.
	present := map[string][]byte{}
	s.mu.Lock()
	for _, layer := range s.layers {
		for name, value := range layer.groups[group{table, id}].all {
			present[name] = value
		}
	}
	s.mu.Unlock()

	var names []string
	err := s.reader.view(table, func(c *cursor) error {
		prefix := Key{ID: id}.encode()
		for c.seek(prefix); bytes.HasPrefix(c.key, prefix); c.next() {
			if _, staged := present[string(c.key[len(prefix):])]; !staged {
				names = append(names, string(c.key[len(prefix):]))
			}
		}
		return nil
	})
	for name, value := range present {
		if value != nil {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, err
}

// Put stages a value, which the store keeps. A nil value deletes the key.
func (s *Store) Put(key Key, value []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.layers[len(s.layers)-1].put(key, value)
}

// Save makes one value durable under each key now, ahead of staged changes.
func (s *Store) Save(value []byte, keys ...Key) error {
	batch := s.newBatch()
	for _, key := range keys {
		batch.put(key, value)
	}
	return batch.Commit()
}

// Discard drops every change that is not committed.
func (s *Store) Discard() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.layers = []*Batch{s.newBatch()}
}

// Clear discards staged changes and durably empties the tables.
func (s *Store) Clear(tables ...byte) error {
	s.Discard()
	return s.update(func(tx *bolt.Tx) error {
		for _, table := range tables {
			if name := []byte{table}; tx.Bucket(name) != nil {
				if err := tx.DeleteBucket(name); err != nil {
					return err
				}
				releaseMapped(tx)
			}
		}
		return nil
	})
}

func (s *Store) update(write func(*bolt.Tx) error) error {
	defer s.reader.standAside()()
	return update(s.db, func(tx *bolt.Tx) error {
		defer releaseMapped(tx)
		return write(tx)
	})
}
