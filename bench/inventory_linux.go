package main

import (
	"encoding/json"
	"fmt"

	"volume-mover/internal/api"
	"volume-mover/internal/drain"
)

// inventory times `volumes`, with all the claims on one node, where each has to be compared with all the others.
func (b *bench) inventory() (t table) {
	run(testbed, "load", "dist/image.tar")
	run(moverCtl, "install")
	e := connect()
	count := b.size(1000, 50)
	e.populate(count, count/20)
	defer e.clear()
	var entries []drain.Entry
	list := func() (seconds float64) {
		var printed string
		seconds = timed(func() { printed = run(moverCtl, "volumes", "-n", namespace, "-o", "json") })
		entries = nil
		check(json.Unmarshal([]byte(printed), &entries))
		return seconds
	}
	allMeasured := func() bool {
		list()
		measured := 0
		for _, entry := range entries {
			if entry.UsedBytes != nil && entry.State == drain.Movable {
				measured++
			}
		}
		return measured == count
	}
	first := func() float64 {
		await("all the sizes", allMeasured)
		kubectl("delete", "surveys", "-l", api.SizesLabel)
		return list()
	}
	again := func() float64 {
		await("all the sizes", allMeasured)
		return list()
	}
	seconds := b.inTurn("volumes: the first time, and again", first, again)
	for i, when := range []string{"with no size known", "with their sizes known"} {
		name := fmt.Sprintf("`volumes` for %d claims, %s", count, when)
		t.add(row{name: name, result: duration(seconds[i]), target: "under 2 s", met: seconds[i] < 2})
	}
	return t
}
