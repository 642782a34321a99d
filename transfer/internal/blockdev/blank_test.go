package blockdev

import (
	"testing"

	"volume-mover/test/harness"
)

func TestADeviceIsBlankUnlessItHasASignatureOrDataAtAnEnd(t *testing.T) {
	const size = 8*Margin + 512
	for _, c := range []struct {
		offset     int64
		data, want string
	}{
		{0, "", ""},
		{Margin + page, "in the middle", ""},
		{size - Margin - page - 1, "x", ""},
		{0, "XFSB", "an XFS filesystem"},
		{1080, "\x53\xef", "an ext filesystem"},
		{4 << 20, "SKUL\xba\xbe", "a LUKS header"},
		{Margin - 1, "x", "data in its first MiB"},
		{size - Margin, "x", "data in its last MiB"},
		{size - 1, "x", "data in its last MiB"},
	} {
		device := make([]byte, size)
		copy(device[c.offset:], c.data)
		read := func(offset int64, length int) ([]byte, error) {
			data := make([]byte, length)
			copy(data, device[min(offset, size):])
			return data, nil
		}
		if got := harness.Must(Holds(size, read))(t); got != c.want {
			t.Errorf("with %q at %d, it holds %q, and not %q", c.data, c.offset, got, c.want)
		}
	}
}
