// Package window reads the times at which a cutover may run, such as "Sat 02:00-04:00 Europe/Berlin".
//
// A window is open while the zone's clocks show one of its times. So it is
// shorter in the night in which they go forward, and longer when they go back.
package window

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // the image has no zones of its own

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

// Any is the window that is always open.
const Any = "any"

const (
	examples   = `"Sat 02:00-04:00 Europe/Berlin", "Mon-Fri 22:00-06:00 UTC" or "01:00-03:00 Asia/Tokyo"`
	minutesDay = 24 * 60
	// horizon allows for a week in which a change of clock swallows the window.
	horizon = 15 * 24 * time.Hour
)

// Window is some hours of some days. The zero value is always open.
type Window struct {
	// days are those on which it opens, by time.Weekday.
	days [7]bool
	// from and until are minutes of the day. If until is the smaller, it closes on the next.
	from, until int
	zone        *time.Location
}

var (
	form   = regexp.MustCompile(`^([A-Za-z, -]*?) *(\d{1,2}):(\d\d) *- *(\d{1,2}):(\d\d) *(\S*)$`)
	dashes = strings.NewReplacer("–", "-", "—", "-")
)

// Parse takes "" for Any.
func Parse(text string) (Window, error) {
	text = dashes.Replace(strings.Join(strings.Fields(text), " "))
	if text == "" || strings.EqualFold(text, Any) {
		return Window{}, nil
	}
	w, err := parse(text)
	if err != nil {
		return Window{}, fmt.Errorf("%w; write it like %s", err, examples)
	}
	return w, nil
}

func parse(text string) (w Window, err error) {
	parts := form.FindStringSubmatch(text)
	if parts == nil {
		return w, errors.New("a window has days, two times and a time zone")
	}
	if w.days, err = parseDays(parts[1]); err != nil {
		return w, err
	}
	if w.from, err = parseTime(parts[2], parts[3]); err != nil {
		return w, err
	}
	if w.until, err = parseTime(parts[4], parts[5]); err != nil {
		return w, err
	}
	if w.from == w.until || w.from == minutesDay {
		return w, errors.New("the window has no length, or begins at 24:00")
	}
	w.zone, err = parseZone(parts[6])
	return w, err
}

func parseDays(text string) (days [7]bool, err error) {
	text = strings.ToLower(strings.ReplaceAll(text, " - ", "-"))
	if text == "" || text == "daily" {
		text = "mon-sun"
	}
	for span := range strings.FieldsSeq(strings.ReplaceAll(text, ",", " ")) {
		from, until, isRange := strings.Cut(span, "-")
		if !isRange {
			until = from
		}
		first, err := parseDay(from)
		if err != nil {
			return days, err
		}
		last, err := parseDay(until)
		if err != nil {
			return days, err
		}
		for day := first; day != last; day = (day + 1) % 7 {
			days[day] = true
		}
		days[last] = true
	}
	if days == [7]bool{} {
		return days, fmt.Errorf("%q names no day", text)
	}
	return days, nil
}

func parseDay(text string) (time.Weekday, error) {
	for day := time.Sunday; day <= time.Saturday; day++ {
		if len(text) >= 2 && strings.HasPrefix(strings.ToLower(day.String()), text) {
			return day, nil
		}
	}
	return 0, fmt.Errorf("%q is not a day of the week", text)
}

func parseTime(hours, minutes string) (int, error) {
	hour, _ := strconv.Atoi(hours) // both are digits
	minute, _ := strconv.Atoi(minutes)
	if minute > 59 || hour*60+minute > minutesDay {
		return 0, fmt.Errorf("%s:%s is not a time of day", hours, minutes)
	}
	return hour*60 + minute, nil
}

// parseZone refuses "Local", which would be another zone to the controller than to the user.
func parseZone(name string) (*time.Location, error) {
	if name == "" || strings.EqualFold(name, "local") {
		return nil, errors.New("the window needs a time zone")
	}
	titled := cases.Title(language.Und).String(strings.ReplaceAll(name, "_", " "))
	for _, spelling := range []string{name, strings.ToUpper(name), strings.ReplaceAll(titled, " ", "_")} {
		if zone, err := time.LoadLocation(spelling); err == nil {
			return zone, nil
		}
	}
	return nil, fmt.Errorf("%q is not the name of a time zone", name)
}

func (w Window) open(at time.Time) bool {
	local := at.In(w.zone)
	minute := local.Hour()*60 + local.Minute()
	today := local.Weekday()
	if w.from < w.until {
		return w.days[today] && minute >= w.from && minute < w.until
	}
	yesterday := (today + 6) % 7
	return w.days[today] && minute >= w.from || w.days[yesterday] && minute < w.until
}

// Next is the first moment, from now on, at which something that takes so long would begin and end inside the window.
// It is now itself if that will do, and otherwise in the window's zone.
func (w Window) Next(now time.Time, takes time.Duration) (start time.Time, found bool) {
	if w.zone == nil {
		return now, true
	}
	start = now
	for minute := now.Truncate(time.Minute); minute.Sub(now) < horizon; minute = minute.Add(time.Minute) {
		end := minute.Add(time.Minute)
		if !w.open(minute) {
			start = end.In(w.zone)
		} else if end.Sub(start) >= takes {
			return start, true
		}
	}
	return time.Time{}, false
}
