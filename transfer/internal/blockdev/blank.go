package blockdev

import "bytes"

const (
	// Margin is how much of either end of a blank device is zeros. Nearly every format keeps its header there.
	Margin = 1 << 20
	page   = 4 << 10
)

// signatures name what a device holds. Those past the margin also find a format whose first header has been wiped.
var signatures = []struct {
	offset      int64
	magic, what string
}{
	{0, "XFSB", "an XFS filesystem"},
	{0, "LUKS\xba\xbe", "a LUKS header"},
	{0, "QFI\xfb", "a qcow image"},
	{0, "bluestore block device", "Ceph's data"},
	{512, "LABELONE", "an LVM label"},
	{1080, "\x53\xef", "an ext filesystem"},
	{4086, "SWAPSPACE2", "swap space"},
	{4096, "\xfc\x4e\x2b\xa9", "a RAID header"},
	{64<<10 + 64, "_BHRfS_M", "a btrfs filesystem"},
	{510, "\x55\xaa", "a partition table or a boot sector"},
	{1 << 20, "\x0d\xd0\x01\xc0", "a VMFS header"},
	{2 << 20, "\x5e\xf1\xab\x2f", "a VMFS filesystem"},
	{2 << 20, "SKUL\xba\xbe", "a LUKS header"},
	{4 << 20, "SKUL\xba\xbe", "a LUKS header"},
	{64<<20 + 64, "_BHRfS_M", "a btrfs filesystem"},
}

// Read returns up to [Margin] bytes from the start of a page, with zeros for any past the end of the device.
type Read func(offset int64, length int) ([]byte, error)

// Holds says why a device of some size is not blank, as in "an XFS filesystem", or returns "".
func Holds(size int64, read Read) (string, error) {
	for _, signature := range signatures {
		data, err := read(signature.offset/page*page, page)
		if err != nil {
			return "", err
		}
		if bytes.HasPrefix(data[signature.offset%page:], []byte(signature.magic)) {
			return signature.what, nil
		}
	}
	last := max(0, size-Margin) / page * page
	for _, end := range []struct {
		offset int64
		what   string
	}{{0, "data in its first MiB"}, {last, "data in its last MiB"}, {last + page, "data in its last MiB"}} {
		data, err := read(end.offset, Margin)
		if err != nil {
			return "", err
		}
		if bytes.Count(data, []byte{0}) < len(data) {
			return end.what, nil
		}
	}
	return "", nil
}
