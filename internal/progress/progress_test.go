package progress

import "testing"

func TestFiguresSayOnlyWhatIsKnown(t *testing.T) {
	const mib = 1 << 20
	for _, c := range []struct {
		done, total int64
		rate        float64
		want        string
	}{
		{0, 0, 0, ""},
		{20 * mib, 0, 10 * mib, "20 MiB, 10 MiB/s"},
		{20 * mib, 900 * mib, 0, "20 MiB of 900 MiB"},
		{25 * mib, 900 * mib, 10 * mib, "25 MiB of 900 MiB, 10 MiB/s, 1m28s left"},
		{900 * mib, 900 * mib, 10 * mib, "900 MiB of 900 MiB"},
	} {
		if got := Figures(View{Done: c.done, Total: c.total}, c.rate); got != c.want {
			t.Errorf("%+v is shown as %q", c, got)
		}
	}
}
