package system

import (
	"flag"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"volume-mover/test/harness"
)

var (
	rounds = flag.Int("rounds", 6, "rounds of the chaos run")
	seed   = flag.Uint64("seed", 1, "seed of the chaos run")
	outage = flag.Duration("outage", 12*time.Second, "length of the long outage")
)

// A fault returns once it is over.
type fault struct {
	name   string
	inject func(*pair)
}

func killing(victims func(*pair) []*agent) func(*pair) {
	return func(p *pair) {
		for _, a := range victims(p) {
			a.Kill()
		}
		for _, a := range victims(p) {
			a.start()
		}
	}
}

func cutting(length time.Duration) func(*pair) {
	return func(p *pair) {
		p.link.Cut.Store(true)
		time.Sleep(length)
		p.link.Cut.Store(false)
	}
}

var crashes = []fault{
	{"kill the source", killing(func(p *pair) []*agent { return []*agent{p.from} })},
	{"kill the destination", killing(func(p *pair) []*agent { return []*agent{p.to} })},
	{"kill both", killing(func(p *pair) []*agent { return []*agent{p.from, p.to} })},
}

func TestChaos(t *testing.T) {
	p := newPair(t).overLink()
	harness.Check(t, os.Mkdir(p.from.path("tree"), 0o755))
	p.chaos(func(round int, random *rand.Rand) {
		editor := harness.Editor{Dir: p.from.path("tree"), Pick: random.IntN, MaxWrite: 2 * mib}
		for range 40 {
			editor.Edit()
		}
		big := p.from.path([]string{"a-big", "z-big"}[random.IntN(2)])
		harness.Check(t, harness.WriteAt(big, random.Int64N(16*mib), harness.Noise(round, 20*mib)))
	}, p.expectSame)
}

// chaos has each round edit the source, copy it through random faults, and check the copy.
func (p *pair) chaos(edit func(round int, random *rand.Rand), check func()) {
	t := p.t
	random := rand.New(rand.NewPCG(*seed, 0))
	faults := append([]fault{{"cut the link", cutting(400 * time.Millisecond)}}, crashes...)
	var injected, interrupted int64
	for round := range *rounds {
		edit(round, random)
		p.detach("--bwlimit", "400Mbit")
		for range 1 + random.IntN(3) {
			time.Sleep(time.Duration(random.IntN(350)) * time.Millisecond)
			f := faults[random.IntN(len(faults))]
			if random.IntN(60) == 0 {
				f = fault{"cut the link until the connections die", cutting(11 * time.Second)}
			}
			t.Logf("round %d: %s", round+1, f.name)
			f.inject(p)
			injected++
		}
		interrupted += p.finish().Traffic.Resumes
		check()
	}
	t.Logf("%d rounds with the seed %d: %d faults, %d resumes", *rounds, *seed, injected, interrupted)
	if interrupted == 0 {
		t.Error("no fault met a transfer that was under way")
	}
}

// The file is large enough that starting it over would break the limit.
func TestOneFaultInsideAHugeFileCostsUnder64MiB(t *testing.T) {
	const size, faultAt, headers = 128 * mib, 96 * mib, 1.05
	p := newPair(t).overLink()
	for i, f := range append([]fault{{"a long outage", cutting(*outage)}}, crashes...) {
		for j, write := range []string{"a new file", "a file written over"} {
			if write == "a new file" {
				harness.Check(t, os.RemoveAll(p.from.path("huge")))
			} else if i == 0 { // one outage is long enough
				continue
			}
			data := harness.Noise(2*i+j, size)
			p.write("huge", data)
			if write == "a new file" { // or its inode may be the old one's
				harness.Check(t, os.RemoveAll(p.to.path("huge")))
			}
			before := p.link.Bytes.Load()
			p.detach("--bwlimit", "400Mbit")
			p.midway("huge", faultAt, data)
			f.inject(p)
			over := time.Now()
			carried := p.link.Bytes.Load()
			harness.Eventually(t, patience, time.Millisecond, "data to flow", func() bool {
				return p.link.Bytes.Load() > carried+mib
			})
			silence := time.Since(over)
			p.finish()
			p.expectSame()

			again := max(0, (float64(p.link.Bytes.Load()-before)/headers-size)/mib)
			t.Logf("%s, in %s: %.1f MiB sent again, and data flowed %s later",
				f.name, write, again, silence.Round(10*time.Millisecond))
			if again > 64 {
				t.Errorf("%s cost %.1f MiB", f.name, again)
			}
		}
	}
}
