package cli

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"volume-mover/internal/exit"
	"volume-mover/internal/text"
	"volume-mover/internal/window"
)

// choice is a flag with a fixed set of values.
type choice struct {
	value   string
	allowed []string
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return strings.Join(c.allowed, "|") }

func (c *choice) Set(value string) error {
	value = strings.ToLower(strings.TrimSpace(value))
	if !slices.Contains(c.allowed, value) {
		return fmt.Errorf("choose one of %s", strings.Join(c.allowed, ", "))
	}
	c.value = value
	return nil
}

// dryRunFlag is a switch that also takes kubectl's values. Each kind of dry run asks the cluster, and changes nothing.
type dryRunFlag bool

func addDryRun(flags *pflag.FlagSet, value *bool, help string) {
	flags.VarPF((*dryRunFlag)(value), "dry-run", "", help).NoOptDefVal = "true"
}

func (d *dryRunFlag) String() string   { return strconv.FormatBool(bool(*d)) }
func (d *dryRunFlag) Type() string     { return "bool" }
func (d *dryRunFlag) IsBoolFlag() bool { return true }

func (d *dryRunFlag) Set(value string) error {
	value = strings.ToLower(strings.TrimSpace(value))
	on, err := strconv.ParseBool(value)
	switch {
	case value == "client" || value == "server":
		on = true
	case value != "none" && err != nil:
		return errors.New("leave the value out, or choose one of client, server and none")
	}
	*d = dryRunFlag(on)
	return nil
}

// windowFlag holds a cutover window that can be read.
type windowFlag string

func (w *windowFlag) String() string { return string(*w) }
func (w *windowFlag) Type() string   { return "WINDOW" }

func (w *windowFlag) Set(value string) error {
	*w = windowFlag(strings.Join(strings.Fields(value), " "))
	if *w == "" {
		return errors.New("it is empty text; is a variable unset? For no window, write any")
	}
	_, err := window.Parse(value)
	return err
}

// trimmed is a flag of kubectl's, without the space around its value.
type trimmed struct{ pflag.Value }

func (t trimmed) Set(value string) error { return t.Value.Set(strings.TrimSpace(value)) }

// word is a flag that is not empty, without the space around it.
type word string

func (w *word) String() string { return string(*w) }
func (w *word) Type() string   { return "string" }

func (w *word) Set(value string) error {
	*w = word(strings.TrimSpace(value))
	if *w == "" {
		return errors.New("it is empty text; is a variable unset?")
	}
	return nil
}

// address is a flag that holds HOST:PORT, or HOST: if no port was given.
type address string

func (a *address) String() string { return string(*a) }
func (a *address) Type() string   { return "HOST:PORT" }

func (a *address) Set(value string) error {
	value = strings.TrimPrefix(strings.ToLower(strings.TrimSpace(value)), "udp://")
	value = strings.TrimRight(value, "/")
	host, port, err := net.SplitHostPort(value)
	if err != nil {
		host = strings.Trim(value, "[]")
	}
	number, bad := strconv.ParseUint(port, 10, 16)
	validHost := net.ParseIP(host) != nil || len(validation.IsDNS1123Subdomain(strings.TrimSuffix(host, "."))) == 0
	if !validHost || err == nil && (bad != nil || number == 0) {
		return errors.New("write a host and a UDP port, like 203.0.113.7:7443 or [2001:db8::7]:7443")
	}
	*a = address(net.JoinHostPort(host, port))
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

// quantity is nil for no limit.
func (r *rate) quantity() *resource.Quantity {
	if *r == 0 {
		return nil
	}
	return resource.NewQuantity(int64(*r), resource.BinarySI)
}

// timeLimit is a flag of a second or more.
type timeLimit time.Duration

func (l *timeLimit) Type() string { return "DURATION" }

func (l *timeLimit) String() string {
	if *l == 0 {
		return "0" // which the help takes for no default
	}
	return time.Duration(*l).String()
}

func (l *timeLimit) Set(value string) error {
	parsed, err := time.ParseDuration(strings.ReplaceAll(strings.TrimSpace(value), " ", ""))
	if err != nil || parsed < time.Second {
		return errors.New("write 1s or more, with its unit, like 90s or 5m")
	}
	*l = timeLimit(parsed)
	return nil
}

// percent is a flag from 0 to 100.
type percent int32

func (p *percent) String() string { return fmt.Sprint(int32(*p)) }
func (p *percent) Type() string   { return "PERCENT" }

func (p *percent) Set(value string) error {
	parsed, err := strconv.ParseUint(strings.TrimRight(strings.TrimSpace(value), " %"), 10, 8)
	if err != nil || parsed > 100 {
		return errors.New("write a whole percentage, like 10%")
	}
	*p = percent(parsed)
	return nil
}

// size is a flag that holds a Kubernetes quantity.
type size string

func (s *size) String() string { return string(*s) }
func (s *size) Type() string   { return "SIZE" }

func (s *size) Set(value string) error {
	parsed, err := text.ParseSize(value)
	*s = size(parsed)
	return err
}

// accessMode is a flag that takes a mode's name, or what kubectl prints for it.
type accessMode corev1.PersistentVolumeAccessMode

func (m *accessMode) String() string { return string(*m) }
func (m *accessMode) Type() string   { return "MODE" }

func (m *accessMode) Set(value string) error {
	value = strings.TrimSpace(value)
	for short, mode := range map[string]corev1.PersistentVolumeAccessMode{
		"RWO": corev1.ReadWriteOnce, "RWOP": corev1.ReadWriteOncePod,
		"RWX": corev1.ReadWriteMany, "ROX": corev1.ReadOnlyMany,
	} {
		if strings.EqualFold(value, short) || strings.EqualFold(value, string(mode)) {
			*m = accessMode(mode)
			return nil
		}
	}
	return errors.New("choose one of RWO, RWOP, RWX and ROX")
}

const (
	keepFreeHelp = "share of a node's disk to leave free, if the kubelet is on it too"
	bwlimitHelp  = "limit on the wire, such as 50MiB or 400Mbit (a second)"
	devicesHelp  = "copy device nodes, which are otherwise an error"
	dropACLsHelp = "leave out the ACLs that one filesystem has and the other lacks"
	yesHelp      = "do not ask first"
)

// needs accepts exactly the named arguments.
func needs(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) != len(names) {
			got := text.Count(int64(len(args)), "argument")
			return exit.Usage("expected %s, but got %s", strings.Join(names, " and "), got)
		}
		return nil
	}
}
