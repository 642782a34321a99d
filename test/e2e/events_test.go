//go:build e2e

package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

// eventsOf has a line for each event of an object, with ours in the order in which they were made.
// kubectl sorts by whole seconds, and shuffles those of one. Our events' names have the nanosecond.
func eventsOf(t *testing.T, namespace, object string) string {
	t.Helper()
	const line = `jsonpath={range .items[*]}{.metadata.name} {.reason}: {.message}{"\n"}{end}`
	lines := strings.Lines(kubectl(t, "events", "-n", namespace, "--for", object, "-o", line))
	return strings.Join(slices.Sorted(lines), "")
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
