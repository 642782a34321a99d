package window

import (
	"strings"
	"testing"
	"time"

	"volume-mover/test/harness"
)

func TestWhenACutoverMayBegin(t *testing.T) {
	const berlin = "Sat 02:00-04:00 Europe/Berlin"
	for _, c := range []struct {
		window, now string
		takes       time.Duration
		want        string
	}{
		{"", "2027-01-01T12:00:30Z", time.Hour, "2027-01-01T12:00:30Z"},
		{"Any\n", "2027-01-01T12:00:30Z", time.Hour, "2027-01-01T12:00:30Z"},
		{berlin, "2027-01-01T12:00:00Z", time.Minute, "2027-01-02T02:00:00+01:00"},
		{berlin, "2027-07-02T12:00:00Z", time.Minute, "2027-07-03T02:00:00+02:00"},
		{berlin, "2027-01-02T02:59:50Z", 10 * time.Second, "2027-01-02T02:59:50Z"},
		{berlin, "2027-01-02T02:59:50Z", 11 * time.Second, "2027-01-09T02:00:00+01:00"},
		{berlin, "2027-01-01T12:00:00Z", 3 * time.Hour, "never"},
		{" saturday  2:00 – 4:00 europe/berlin\r\n", "2027-01-01T12:00:00Z", 0, "2027-01-02T02:00:00+01:00"},
		{"Mon-Fri 22:00-06:00 utc", "2027-01-02T05:00:00Z", time.Minute, "2027-01-02T05:00:00Z"},
		{"Mon-Fri 22:00-06:00 UTC", "2027-01-02T22:30:00Z", time.Minute, "2027-01-04T22:00:00Z"},
		{"Fri-Mon 10:00-11:00 UTC", "2027-01-04T12:00:00Z", time.Minute, "2027-01-08T10:00:00Z"},
		{"Sat, Sun 00:00-24:00 UTC", "2027-01-01T12:00:00Z", 30 * time.Hour, "2027-01-02T00:00:00Z"},
		{"01:00-02:00 america/new_york", "2027-01-01T12:00:00Z", 0, "2027-01-02T01:00:00-05:00"},
		{"01:00-02:00 Asia/Kathmandu", "2027-01-01T12:00:00Z", 0, "2027-01-02T01:00:00+05:45"},

		// The clocks go from 02:00 to 03:00 on 28 March, and from 03:00 to 02:00 on 31 October.
		{"Sun 02:00-04:00 Europe/Berlin", "2027-03-27T12:00:00Z", time.Hour, "2027-03-28T03:00:00+02:00"},
		{"Sun 02:00-04:00 Europe/Berlin", "2027-03-27T12:00:00Z", 61 * time.Minute, "2027-04-04T02:00:00+02:00"},
		{"Sun 02:00-02:30 Europe/Berlin", "2027-03-21T12:00:00Z", time.Minute, "2027-04-04T02:00:00+02:00"},
		{"Sun 02:00-04:00 Europe/Berlin", "2027-10-30T12:00:00Z", 3 * time.Hour, "2027-10-31T02:00:00+02:00"},
		{"Sun 02:00-02:30 Europe/Berlin", "2027-10-31T00:45:00Z", time.Minute, "2027-10-31T02:00:00+01:00"},
	} {
		w := harness.Must(Parse(c.window))(t)
		got := "never"
		if start, found := w.Next(harness.Must(time.Parse(time.RFC3339, c.now))(t), c.takes); found {
			got = start.Format(time.RFC3339)
		}
		if got != c.want {
			t.Errorf("%q at %s, for %s: got %s, and not %s", c.window, c.now, c.takes, got, c.want)
		}
	}
}

func TestAWindowThatCannotBeReadGetsItsCauseAndAnExample(t *testing.T) {
	for text, cause := range map[string]string{
		"tonight":                "two times",
		"Sat 2am-4am UTC":        "two times",
		"Sat 02:00-04:00":        "needs a time zone",
		"Sat 02:00-04:00 Local":  "needs a time zone",
		"Sat 02:00-04:00 Berlin": `"Berlin" is not`,
		"Sam 02:00-04:00 UTC":    `"sam" is not a day`,
		", 02:00-04:00 UTC":      "names no day",
		"02:00-25:00 UTC":        "25:00 is not a time",
		"02:60-04:00 UTC":        "02:60 is not a time",
		"02:00-02:00 UTC":        "no length",
	} {
		_, err := Parse(text)
		if err == nil || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), "Europe/Berlin") {
			t.Errorf("%q gives %v", text, err)
		}
	}
}
