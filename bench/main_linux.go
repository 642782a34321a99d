// Command bench measures the real binaries beside rsync, on emulated links. Run
// it as root from the top of the repository, with `make bench`.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"volume-mover/test/wan/link"
)

// bench is the settings of a run, and the directory that it works in.
type bench struct {
	dir   string
	runs  int
	quick bool
	// programs is the directory of the mover-agent that is measured.
	programs string
	scratch  string // for one group's copies
	seed     uint64 // of the loss pattern, which all contenders in a run share
}

type group struct {
	name    string
	measure func(*bench) table
}

var groups = []group{
	{"wan", (*bench).longLink},
	{"links", (*bench).otherLinks},
	{"lan", (*bench).shortLink},
	{"devices", (*bench).devices},
	{"release", (*bench).lastRelease},
	{"slowdisk", (*bench).slowDisk},
	{"passes", (*bench).laterPasses},
	{"neighbour", (*bench).neighbour},
	{"scale", (*bench).scale},
	{"overhead", (*bench).overhead},
	{"downtime", (*bench).downtime},
	{"clusters", (*bench).clusters},
	{"tracking", (*bench).tracking},
	{"trackeddevice", (*bench).trackedDevice},
	{"trackedscale", (*bench).trackedScale},
	{"load", (*bench).load},
	{"volumes", (*bench).inventory},
}

func main() {
	b := bench{programs: "bin"}
	flag.StringVar(&b.dir, "dir", "/var/tmp/mover-bench",
		"`DIR` for the volumes, which are kept, and their copies; it needs 50 GiB")
	flag.IntVar(&b.runs, "runs", 3, "runs of each case")
	flag.BoolVar(&b.quick, "quick", false, "smaller volumes, which the targets are not for")
	write := flag.Bool("write", false, "put the results in "+manual)
	flag.Parse()
	log.SetFlags(log.Ltime)
	if err := b.run(flag.Args(), *write); err != nil {
		log.Fatal("bench: ", err)
	}
}

func (b *bench) run(names []string, write bool) (err error) {
	var known []string
	for _, g := range groups {
		known = append(known, g.name)
	}
	unknown := func(name string) bool { return !slices.Contains(known, name) }
	switch {
	case len(names) == 0 || slices.ContainsFunc(names, unknown):
		return fmt.Errorf("name one or more of: %s", strings.Join(known, " "))
	case b.runs < 1:
		return errors.New("-runs must be at least 1")
	case write && b.quick:
		return errors.New("the manual takes only the results of full runs")
	case os.Geteuid() != 0:
		return errors.New("network namespaces need root")
	}
	b.dir, err = filepath.Abs(b.dir)
	if err != nil {
		return err
	}
	// A signal ends the run, tidily, before the next contender.
	signal.Notify(interrupts, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a closed pipe must not skip the clean-up
	for _, name := range names {
		results, err := b.measure(groups[slices.Index(known, name)])
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		fmt.Printf("\n## %s\n\n%s", name, results.markdown(!b.quick))
		if write {
			if err := results.publish(name); err != nil {
				return err
			}
		}
	}
	return nil
}

var interrupts = make(chan os.Signal, 1)

func stopIfInterrupted() {
	if len(interrupts) > 0 {
		check(errors.New("interrupted"))
	}
}

// failure is what check panics with. No figure is of use after any error, so
// the cases read as plain scripts, whose deferred calls tidy up.
type failure struct{ error }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func (b *bench) measure(g group) (_ table, err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause
		default:
			panic(cause)
		}
		err = errors.Join(err, os.RemoveAll(b.scratch))
	}()
	check(os.MkdirAll(b.dir, 0o755))
	b.scratch = must(os.MkdirTemp(b.dir, "copies-"))
	stolen := stolenSince()
	results := g.measure(b)
	results.stolen = stolen()
	return results, nil
}

func (b *bench) newPair(shape link.Shape) *link.Pair {
	shape.Seed = b.seed
	return must(link.NewPair(shape))
}

// size picks between the full run's figure and the quick one's.
func (b *bench) size(full, quick int) int {
	if b.quick {
		return quick
	}
	return full
}

// output runs a command that must succeed.
func output(cmd *exec.Cmd) string {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		check(fmt.Errorf("%s: %w: %s%s", cmd, err, out, &stderr))
	}
	return strings.TrimSpace(string(out))
}

func run(program string, args ...string) string { return output(exec.Command(program, args...)) }

// These are columns of /proc/stat.
const (
	idleField  = 3
	waitField  = 4
	stealField = 7
)

// stolenSince measures the share of the cores that a hypervisor gives to other machines.
// More than a few percent of it spoils a run, since the link is emulated on them too.
func stolenSince() func() float64 { return cpuShareSince(stealField) }

// cpuShareSince measures the share of the cores' time that goes to some columns.
func cpuShareSince(fields ...int) func() float64 {
	read := func() (part, all float64) {
		for i, field := range strings.Fields(string(must(os.ReadFile("/proc/stat"))))[1 : stealField+2] {
			ticks := must(strconv.ParseFloat(field, 64))
			all += ticks
			if slices.Contains(fields, i) {
				part += ticks
			}
		}
		return part, all
	}
	partBefore, allBefore := read()
	return func() float64 {
		part, all := read()
		return (part - partBefore) / max(all-allBefore, 1)
	}
}

func timed(work func()) float64 {
	began := time.Now()
	work()
	return time.Since(began).Seconds()
}

// inTurn runs the contenders one after another, b.runs times over, and returns the median of each.
func (b *bench) inTurn(what string, contenders ...func() float64) []float64 {
	figures := make([][]float64, len(contenders))
	stolen := stolenSince()
	for b.seed = 1; b.seed <= uint64(b.runs); b.seed++ {
		for i, contender := range contenders {
			stopIfInterrupted()
			figures[i] = append(figures[i], contender())
		}
	}
	log.Printf("%s: %.4g, with %s of the CPU stolen", what, figures, percent(stolen()))
	medians := make([]float64, len(figures))
	for i := range figures {
		medians[i] = median(figures[i])
	}
	return medians
}

func median(figures []float64) float64 {
	sorted := slices.Sorted(slices.Values(figures))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
