//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"

	"volume-mover/test/harness"
)

// postMortems is a file, so that it can be read during a long run, and outlasts one that is cut short.
var postMortems = sync.OnceValues(func() (*os.File, error) { return os.CreateTemp("", "e2e-state-") })

// postMortem keeps the state that a failed test has left for the end of the run, where it does not bury the failure.
func postMortem(t *testing.T, state string) {
	t.Helper()
	file := harness.Must(postMortems())(t)
	harness.Must(fmt.Fprintf(file, "=== STATE %s\n%s\n", t.Name(), state))(t)
	t.Log("until the run ends, its state is in", file.Name())
}

func printPostMortems() error {
	file, err := postMortems()
	if err != nil {
		return err
	}
	states, err := os.ReadFile(file.Name())
	if err != nil {
		return err
	}
	fmt.Print(string(states))
	return errors.Join(file.Close(), os.Remove(file.Name()))
}
