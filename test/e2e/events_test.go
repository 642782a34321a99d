//go:build e2e

package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

// eventsOf has a line for each of our events on an object, in the order in which they were made. kubectl takes in
// earlier objects of the name, and shuffles the events of one second. Ours are named by UID and nanosecond.
func eventsOf(t *testing.T, namespace, object string) string {
	t.Helper()
	const format = `jsonpath={range .items[*]}{.metadata.name} {.reason}: {.message}{"\n"}{end}`
	uid := kubectl(t, "get", "-n", namespace, object, "-o", "jsonpath={.metadata.uid}")
	all := kubectl(t, "events", "-n", namespace, "--for", object, "-o", format)
	lines := slices.Sorted(strings.Lines(all))
	ours := slices.DeleteFunc(lines, func(line string) bool { return !strings.HasPrefix(line, uid) })
	return strings.Join(ours, "")
}

// expectEvents waits for them, since an event follows the status that it tells of.
func expectEvents(t *testing.T, namespace, object, pattern string) {
	t.Helper()
	wanted := regexp.MustCompile("(?s)" + pattern)
	var events string
	defer func() {
		if !wanted.MatchString(events) {
			t.Logf("the events of %s are\n%s", object, events)
		}
	}()
	eventually(t, "the events "+pattern, func() bool {
		events = eventsOf(t, namespace, object)
		return wanted.MatchString(events)
	})
}
