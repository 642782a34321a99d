package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"volume-mover/internal/exit"
	"volume-mover/internal/text"
)

// choice is a flag with a fixed set of values.
type choice struct {
	value   string
	allowed []string
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return strings.Join(c.allowed, "|") }

func (c *choice) Set(value string) error {
	if value = strings.ToLower(strings.TrimSpace(value)); !slices.Contains(c.allowed, value) {
		return fmt.Errorf("choose one of %s", strings.Join(c.allowed, ", "))
	}
	c.value = value
	return nil
}

// rate is a flag in bytes a second.
type rate int64

func (r *rate) String() string { return fmt.Sprint(int64(*r)) }
func (r *rate) Type() string   { return "RATE" }

func (r *rate) Set(value string) error {
	parsed, err := text.ParseRate(value)
	*r = rate(parsed)
	return err
}

const (
	bwlimitHelp = "limit on the wire, such as 50MiB or 400Mbit (a second)"
	devicesHelp = "copy device nodes, which are otherwise an error"
)

// needs accepts exactly the named arguments.
func needs(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) != len(names) {
			return exit.Usage("expected %s, but got %s", strings.Join(names, " and "), text.Count(int64(len(args)), "argument"))
		}
		return nil
	}
}

// objectName takes a name as kubectl does: bare, or after one of its kinds and a slash.
func objectName(arg string, kinds ...string) (string, error) {
	arg = strings.TrimRight(strings.TrimSpace(arg), "/")
	kind, name, qualified := strings.Cut(arg, "/")
	if !qualified {
		kind, name = kinds[0], arg
	}
	kind, _, _ = strings.Cut(strings.ToLower(kind), ".")
	if !slices.Contains(kinds, strings.TrimSuffix(kind, "s")) || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return "", exit.Usage("%q is not the name of a %s; write NAME or %[2]s/NAME", arg, kinds[0])
	}
	return name, nil
}
