// Package text reads values as people type them, and writes them for people to read.
package text

import (
	"fmt"
	"math"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Safe escapes whatever a terminal would act on and not show, such as control
// characters in a file name.
func Safe(s string) string {
	var safe strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if strconv.IsPrint(r) && r != utf8.RuneError {
			safe.WriteString(s[:size])
		} else {
			quoted := strconv.QuoteToASCII(s[:size])
			safe.WriteString(quoted[1 : len(quoted)-1])
		}
		s = s[size:]
	}
	return safe.String()
}

var words = regexp.MustCompile(`(?:` + "`[^`]*`" + `|"(?:[^"\\]|\\.)*"|[^ ])+`)

// Wrap writes a label and then its text in lines of up to width columns, each indented
// as far as the label reaches, if there is room. A command in backquotes,
// or a quoted name, is never broken.
func Wrap(label, body string, width int) string {
	var out strings.Builder
	line := label
	indent := strings.Repeat(" ", max(2, len(label)))
	for i, word := range words.FindAllString(body, -1) {
		switch {
		case i == 0:
		case utf8.RuneCountInString(line+word) >= width:
			out.WriteString(line + "\n")
			line = indent[:max(2, min(len(indent), width-len(word)))]
		default:
			line += " "
		}
		line += word
	}
	return out.String() + line + "\n"
}

// Width is that of a terminal. Anything else takes lines of any length.
func Width(out *os.File) int {
	if width, _, err := term.GetSize(int(out.Fd())); err == nil && width > 0 {
		return width
	}
	return math.MaxInt
}

// Bytes writes a size, such as "1.5 GiB".
func Bytes(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }

// Count writes a number of things, such as "1 file" or "1,200 files".
func Count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}

// Some lists the first few of some names, and counts the rest.
func Some(names []string) string {
	const few = 3
	if len(names) <= few {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
}

// NamespaceFlag is what a command in a hint needs to keep to a namespace. It is "" for none.
func NamespaceFlag(namespace string) string {
	if namespace == "" {
		return ""
	}
	return " -n " + namespace
}

// Duration writes a time with no more digits than matter.
func Duration(d time.Duration) string {
	if d < time.Minute {
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return d.Round(time.Second).String()
}

var (
	ratePattern = regexp.MustCompile(
		`^([0-9]*\.?[0-9]+)\s*((?i:[kmgt]i?)?)((?i:bits?|bytes?|b)?)((?i:/s|/sec|ps)?)$`)
	errRate = "%q is not a rate; write one like 50MiB or 400Mbit, or 0 for no limit"
)

// minRate is the least that leaves room for more than keeping the link up.
const minRate = 16 << 10

// ParseRate reads a rate in bytes or bits a second, and returns bytes.
func ParseRate(s string) (int64, error) {
	s = strings.TrimSpace(s)
	parts := ratePattern.FindStringSubmatch(s)
	if parts == nil {
		return 0, fmt.Errorf(errRate, s)
	}
	number, prefix, unit, per := parts[1], parts[2], parts[3], strings.ToLower(parts[4])
	value, err := humanize.ParseBytes(number + prefix)
	switch {
	case err != nil || value > math.MaxInt64:
		return 0, fmt.Errorf(errRate, s)
	case strings.Trim(number, "0.") == "":
		return 0, nil
	case strings.HasPrefix(strings.ToLower(unit), "bit"), unit == "b" && per == "ps":
		value /= 8
	case unit == "b" && prefix != strings.ToLower(prefix):
		return 0, fmt.Errorf("%q could be bits or bytes; write %[2]sbit or %[2]sB", s, number+prefix)
	}
	if value < minRate {
		return 0, fmt.Errorf("%q is under %s a second; write a rate with its unit, like 50MiB or 400Mbit",
			s, Bytes(minRate))
	}
	return int64(value), nil
}

var sizePattern = regexp.MustCompile(`^([0-9]*\.?[0-9]+)\s*(?i:(?:([kmgtp])(i?))?b?)$`)

// ParseSize reads the size of a volume, and writes it as Kubernetes does.
func ParseSize(s string) (string, error) {
	s = strings.TrimSpace(s)
	parts := sizePattern.FindStringSubmatch(s)
	if parts == nil {
		return "", fmt.Errorf("%q is not a size; write one like 20Gi", s)
	}
	unit := strings.ToUpper(parts[2]) + strings.ToLower(parts[3])
	if unit == "K" {
		unit = "k"
	}
	size, err := resource.ParseQuantity(parts[1] + unit)
	if err != nil || size.CmpInt64(1e6) < 0 || size.CmpInt64(1<<60) > 0 {
		return "", fmt.Errorf("%q is too small or too large for a volume; write a size with its unit, like 20Gi", s)
	}
	size.RoundUp(0)
	return size.String(), nil
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// ShellWord quotes text, if need be, for a command in a hint.
func ShellWord(s string) string {
	if plainWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
