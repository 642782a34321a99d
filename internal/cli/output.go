package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"golang.org/x/term"
	"sigs.k8s.io/yaml"

	"volume-mover/internal/exit"
	"volume-mover/internal/text"
)

// show prints a result to stdout in the chosen format.
func show[T any](a *app, result T, forPeople string) (err error) {
	out := []byte(forPeople)
	switch a.format.value {
	case "json":
		out, err = json.MarshalIndent(result, "", "  ")
		out = append(out, '\n')
	case "yaml":
		out, err = yaml.Marshal(result)
	}
	if err == nil {
		_, err = os.Stdout.Write(out)
	}
	return err
}

// remark prints a line that is not a result.
func remark(format string, args ...any) {
	fmt.Fprint(os.Stderr, text.Wrap("", text.Safe(fmt.Sprintf(format, args...)), text.Width(os.Stderr)))
}

// paragraph is a label and its text, which on a terminal is wrapped to fit.
func paragraph(label, body string) string {
	return text.Wrap(label, text.Safe(body), text.Width(os.Stdout))
}

// table lines up rows of cells.
type table [][]string

func (t *table) add(cells ...string) { *t = append(*t, cells) }

// field adds an indented label with its value, if there is one.
func (t *table) field(label, value string) {
	if value != "" {
		t.add("  "+label, value)
	}
}

func (t table) String() string {
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, row := range t {
		for i := range row {
			row[i] = text.Safe(row[i])
		}
		_, _ = fmt.Fprintln(w, strings.Join(row, "\t")) // a Builder does not fail
	}
	_ = w.Flush()
	return out.String()
}

const hiddenXattrs = "any trusted.* attributes were not seen: that takes CAP_SYS_ADMIN"

// confirm asks before data is deleted.
func confirm(ctx context.Context, yes bool, question string) error {
	if yes {
		return nil
	}
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return exit.Usage("this deletes or gives up data; add --yes to confirm")
	}
	fmt.Fprintf(os.Stderr, "%s [y/N] ", text.Safe(question))
	answers := make(chan string, 1)
	go func() { // ends with the process, if nothing is typed
		answer, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answers:
		if slices.Contains([]string{"y", "yes"}, answer) {
			return nil
		}
	case <-ctx.Done():
	}
	return errors.New("nothing was deleted or changed")
}

// pause reports whether the time passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
