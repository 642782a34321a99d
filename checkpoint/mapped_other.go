//go:build !linux

package checkpoint

import bolt "go.etcd.io/bbolt"

func releaseMapped(*bolt.Tx) {}
