package main

import (
	"encoding/json"
	"fmt"
	"log"
	"math"
	"slices"
	"strings"
	"time"

	"volume-mover/test/wan/link"
)

// cutover is what a move says of its downtime.
type cutover struct {
	DowntimeSeconds         float64
	ExpectedDowntimeSeconds float64
	Timeline                []struct {
		Step    string
		Seconds float64
	}
	Volumes []struct {
		Tracked   bool
		Untracked string
	}
}

func moveClaim(claim string, to link.Host, flags ...string) (c cutover) {
	args := []string{"transfer", "start", claim, "-n", namespace, "--to-node", nodeName(to), "--name", namespace}
	printed := run(moverCtl, slices.Concat(args, flags, []string{"-o", "json"})...)
	check(json.Unmarshal([]byte(printed), &c))
	expected := kubectl("get", "volumemove", namespace, "-o", "jsonpath={.status.fence.expected}")
	c.ExpectedDowntimeSeconds = must(time.ParseDuration(expected)).Seconds()
	log.Printf("%+v", c)
	return c
}

func cleanUp() {
	run(moverCtl, "transfer", "cleanup", namespace, "--yes")
	kubectl("delete", "volumemove", namespace)
}

func medianOf(cutovers []cutover, figure func(cutover) float64) float64 {
	var figures []float64
	for _, c := range cutovers {
		figures = append(figures, figure(c))
	}
	return median(figures)
}

// extra compares a downtime with the least that it could be.
func (t *table) extra(name string, ours float64, other string, least, allowed float64) {
	t.add(row{
		name: name, ours: duration(ours), other: other + ": " + duration(least),
		result: fmt.Sprintf("%+.1f s", ours-least), target: "+" + duration(allowed), met: ours-least <= allowed,
	})
}

func (t *table) expectation(name string, cutovers []cutover) {
	actual := medianOf(cutovers, func(c cutover) float64 { return c.DowntimeSeconds })
	expected := medianOf(cutovers, func(c cutover) float64 { return c.ExpectedDowntimeSeconds })
	t.add(row{
		name: name + ": the downtime that is reported", ours: duration(actual),
		other: "expected: " + duration(expected), result: percent(expected/actual-1) + " off",
		target: "30%, or 1 s", met: math.Abs(expected-actual) <= max(0.3*actual, 1),
	})
}

func (t *table) timeline(name string, cutovers []cutover) {
	var steps []string
	for i, step := range cutovers[0].Timeline {
		seconds := medianOf(cutovers, func(c cutover) float64 { return c.Timeline[i].Seconds })
		steps = append(steps, fmt.Sprintf("%s %.2f s", step.Step, seconds))
	}
	t.add(row{name: name + ": its steps", ours: strings.Join(steps, ", ")})
}
