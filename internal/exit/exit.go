// Package exit runs a command line, and turns its outcome into an exit status.
package exit

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"volume-mover/internal/text"
)

// The exit statuses.
const (
	done      = 0
	failed    = 1
	usage     = 2
	different = 3
)

// ErrDifferent ends a command that has already listed the differences.
var ErrDifferent = errors.New("the directories differ")

type usageError struct{ error }

// runError marks an error from a command's own work. All others come from parsing.
type runError struct{ error }

func (e runError) Unwrap() error { return e.error }

// Usage is the error for a command line that makes no sense.
func Usage(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Run wraps the work of a command.
func Run(work func(*cobra.Command, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := work(cmd, args); err != nil {
			return runError{err}
		}
		return nil
	}
}

// Main runs a program, and returns its exit status. The first Ctrl-C ends the
// command's context, and a second one the process.
func Main(root *cobra.Command) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	// It is harmless, and `net.core.rmem_max` is in the manual.
	_ = os.Setenv("QUIC_GO_DISABLE_RECEIVE_BUFFER_WARNING", "true")

	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages", ".FlagUsagesWrapped 80"))
	cmd, err := root.ExecuteContextC(ctx)
	_, misused := errors.AsType[usageError](err)
	_, ran := errors.AsType[runError](err)
	switch {
	case err == nil:
		return done
	case errors.Is(err, ErrDifferent):
		return different
	case misused || !ran:
		message := strings.Join(strings.Fields(err.Error()), " ")
		complain(root, fmt.Sprintf("%s (see `%s --help`)", message, cmd.CommandPath()))
		return usage
	}
	complain(root, strings.ReplaceAll(err.Error(), "\n", "; "))
	return failed
}

// complain writes one line, but on a terminal a paragraph for each of several problems.
func complain(root *cobra.Command, message string) {
	label, width := root.Name()+": ", text.Width(os.Stderr)
	if width == math.MaxInt {
		fmt.Fprintln(os.Stderr, label+text.Safe(message))
		return
	}
	for problem := range strings.SplitSeq(message, "; also, ") {
		fmt.Fprint(os.Stderr, text.Wrap(label, text.Safe(problem), width))
	}
}
