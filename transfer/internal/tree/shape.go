package tree

// Shape is that of a block device, or of an image of one in a file.
type Shape struct {
	Bytes int64 `cbor:"1,keyasint,omitempty"`
	// SectorBytes is the size of a device's logical sectors, and 0 for an image.
	SectorBytes int64 `cbor:"2,keyasint,omitempty"`
}

// IsDevice is false for an image.
func (s Shape) IsDevice() bool { return s.SectorBytes > 0 }

// RawName is that of the one file in the tree that stands for a device or an image.
const RawName = "disk"
