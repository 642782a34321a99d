package mirror

import (
	"context"

	"volume-mover/transfer/internal/manifest"
	"volume-mover/transfer/internal/tree"
)

// A device is written from its start on, as a file that grows. It cannot say how far that has come, so the manifest
// does. Whatever lies further on is of no account, and is zeroed before the file reaches over it.

// growthStep bounds the zeroing between two checkpoints.
const growthStep = 32 << 20

// recallLength gives the file of a raw tree the length that the manifest has, if a pass has ever written to it.
func recallLength(root *tree.Dir, book *manifest.Manifest) {
	_, node := book.At(manifest.Spot{Parent: manifest.Root, Name: tree.RawName})
	if node.Origin != (manifest.Origin{}) || node.Meta.Size > 0 {
		root.SetLength(node.Meta.Size)
	}
}

// noteLength comes before a checkpoint.
func (r *receiver) noteLength(f *openFile) {
	if r.Root.IsDevice() {
		node, _ := r.book.Node(f.id)
		node.Meta.Size = f.size
		r.book.Put(f.id, node)
	}
}

// grow brings a device's file near to a length, in steps that outlast an interruption.
func (r *receiver) grow(id manifest.ID, length int64) error {
	for r.Root.IsDevice() {
		f, err := r.openCurrent(id)
		if err != nil || length-f.size <= growthStep {
			return err
		}
		if err := context.Cause(r.Lifetime); err != nil {
			return err
		}
		r.flusher.note(false)
		if err := f.file.Truncate(f.size + growthStep); err != nil {
			return err
		}
		f.size += growthStep
		if err := r.checkpointIfDue(); err != nil {
			return err
		}
	}
	return nil
}

// marksProgress picks the few chunks of zeros that are sent all the same, as holes. The destination
// then zeroes a long run of them while the source is still reading it.
func (c *content) marksProgress(index int64) bool {
	return c.Root.IsRaw() && index%(growthStep/tree.ChunkSize) == 0
}
