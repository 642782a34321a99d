package checkpoint

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"runtime/debug"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// formatVersion covers this layout and the values stored in it; see docs/formats.md.
const formatVersion = 1

var (
	formatBucket = []byte("format")
	versionKey   = []byte("version")
	castagnoli   = crc32.MakeTable(crc32.Castagnoli)
)

func openFile(path string) (*bolt.DB, error) {
	var db *bolt.DB
	err := guard(func() (err error) {
		db, err = bolt.Open(path, 0o600, &bolt.Options{Timeout: time.Second, FreelistType: bolt.FreelistMapType})
		return err
	})
	_, isPathError := errors.AsType[*fs.PathError](err)
	_, isErrno := errors.AsType[syscall.Errno](err)
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, ErrLocked
	case isPathError, isErrno, errors.Is(err, ErrCorrupt):
		return nil, err
	case err != nil: // bbolt has no one error for a file that it cannot make sense of
		return nil, fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	if err := checkFormat(db); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// checkFormat stamps a new file with the version, and checks that of an old one.
func checkFormat(db *bolt.DB) error {
	info, err := os.Stat(db.Path())
	if err != nil {
		return err
	}
	fresh := false
	err = guard(func() error {
		return db.View(func(tx *bolt.Tx) error {
			if info.Size() < tx.Size() {
				return fmt.Errorf("%w: it is cut short", ErrCorrupt)
			}
			if first, _ := tx.Cursor().First(); first == nil {
				fresh = true
				return nil
			}
			return checkVersion(tx.Bucket(formatBucket))
		})
	})
	if err != nil || !fresh {
		return err
	}
	return update(db, func(tx *bolt.Tx) error {
		bucket, err := tx.CreateBucket(formatBucket)
		if err != nil {
			return err
		}
		return bucket.Put(versionKey, seal(versionKey, []byte{formatVersion}))
	})
}

func checkVersion(bucket *bolt.Bucket) error {
	if bucket == nil {
		return fmt.Errorf("%w: it has no format version", ErrCorrupt)
	}
	version, err := unseal(versionKey, bucket.Get(versionKey))
	switch {
	case err != nil || len(version) != 1:
		return fmt.Errorf("%w: its format version is unreadable", ErrCorrupt)
	case version[0] > formatVersion:
		return fmt.Errorf("%w: it has format %d and this release reads up to %d; upgrade",
			ErrNewerFormat, version[0], formatVersion)
	}
	return nil
}

func (k Key) encode() []byte {
	return append(binary.BigEndian.AppendUint64(make([]byte, 0, 8+len(k.Name)), k.ID), k.Name...)
}

// seal appends a checksum, since bbolt has none for the pages that hold data.
func seal(key, value []byte) []byte {
	sealed := append(make([]byte, 0, len(value)+crc32.Size), value...)
	return binary.BigEndian.AppendUint32(sealed, checksum(key, value))
}

// unseal checks a stored value and copies it out of bbolt's memory.
func unseal(key, sealed []byte) ([]byte, error) {
	if sealed == nil {
		return nil, nil
	}
	end := len(sealed) - crc32.Size
	if end < 0 || binary.BigEndian.Uint32(sealed[end:]) != checksum(key, sealed[:end]) {
		return nil, fmt.Errorf("%w: a value fails its checksum", ErrCorrupt)
	}
	return bytes.Clone(sealed[:end]), nil
}

func checksum(key, value []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, value)
}

func update(db *bolt.DB, write func(*bolt.Tx) error) error {
	return guard(func() error { return db.Update(write) })
}

// guard turns the panics and memory faults with which bbolt meets a damaged
// page into ErrCorrupt.
func guard(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", ErrCorrupt, cause)
		}
	}()
	return use()
}
