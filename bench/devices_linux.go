package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"volume-mover/test/wan/link"
)

// attach makes a device of a file. It keeps none of the file in the cache, as a disk would not.
func attach(file string, options ...string) (device string, detach func()) {
	device = run("losetup", append(options, "--find", "--show", "--direct-io=on", file)...)
	return device, func() { run("losetup", "--detach", device) }
}

func (b *bench) blankDevice(bytes float64) (device string, remove func()) {
	dir := b.newDir()
	image := filepath.Join(dir, "image")
	check(os.WriteFile(image, nil, 0o600))
	check(os.Truncate(image, int64(bytes)))
	device, detach := attach(image)
	return device, func() {
		detach()
		shed(dir)
	}
}

// copyDevice copies one onto a blank one with fresh agents, which it shows to a function before they go.
func (b *bench) copyDevice(shape link.Shape, from string, bytes float64, look func(*agents)) float64 {
	to, remove := b.blankDevice(bytes)
	defer remove()
	v := volume{"device", from}
	a := b.startAgentsOnto(shape, v, to)
	defer a.stop()
	seconds := a.copy(v)
	look(a)
	run("cmp", from, to)
	return seconds
}

// devices has every contender read its source from the disk.
func (b *bench) devices() (t table) {
	v := b.volume("random", b.size(4096, 256))
	bytes := v.bigFileSize()
	full, detach := attach(v.bigFile(), "--read-only")
	defer detach()
	var peak float64
	took := b.inTurn("a device, a file, dd", func() float64 {
		v.chill()
		return b.copyDevice(lan, full, bytes, func(a *agents) { peak = max(peak, a.memory("VmHWM")) })
	}, func() float64 {
		a := b.startAgents(lan, v)
		defer a.stop()
		v.chill()
		return a.copy(v)
	}, func() float64 {
		to, remove := b.blankDevice(bytes)
		defer remove()
		v.chill()
		return b.rsyncOver(rsync{}, lan, full, to).seconds
	})
	name := "A full device of " + size(bytes)
	t.add(row{
		name: name, ours: duration(took[0]), other: "a file of that size: " + duration(took[1]),
		result: times(took[0]/took[1]) + " its time", target: "at most 1.3x", met: took[0] <= 1.3*took[1],
	})
	t.faster(name, took[0], "`dd \\| ssh dd`, with a sync", took[2], 1)
	t.under(name+": an agent's peak RSS", peak, 192*mib)

	empty, remove := b.blankDevice(bytes)
	defer remove()
	var wire float64
	seconds := b.copyDevice(far(0), empty, bytes, func(a *agents) { wire = a.wireBytes() })
	t.under(fmt.Sprintf("An empty one, in %s: on the wire", duration(seconds)), wire, 10*mib)
	return t
}

// deviceWriter is the writer, with its random.bin in a block volume. It writes past the cache.
var deviceWriter = strings.NewReplacer(
	"ROOT/NAME", "DEVICE",
	"  capacity: {storage: 24Gi}", "  volumeMode: Block\n  capacity: {storage: 1Mi}",
	"storageClassName: \"\", resources: {requests: {storage: 24Gi}}",
	"storageClassName: \"\", volumeMode: Block, resources: {requests: {storage: 1Mi}}",
	"volumeMounts: [{name: data, mountPath: /data}]", "volumeDevices: [{name: data, devicePath: /data/random.bin}]",
	"conv=notrunc", "conv=notrunc oflag=direct",
).Replace(writer)

// trackedDevice moves each device to and fro over the LAN.
func (b *bench) trackedDevice() (t table) {
	defer run(moverCtl, "install", "--track-writes=false", "--block=false")
	defer b.install("--track-writes", "--block")()
	const fewMiB = 16
	small := b.trackedDeviceDowntime(fewMiB)
	mibs := b.size(8<<10, 512)
	large := b.trackedDeviceDowntime(mibs)
	name := "A full device of " + size(float64(mibs*mib)) + ", being written"
	t.extra(name, large, "one of "+size(fewMiB*mib), small, 1.5)
	t.under("An agent's peak RSS, over all those moves", peakRSS(), 192*mib)
	return t
}

func (b *bench) trackedDeviceDowntime(mibs int) float64 {
	name := fmt.Sprint("device-", mibs)
	dir := "/var/" + name
	run("test/trees/make-tree", "random", onNode(source, dir), strconv.Itoa(mibs))
	inNode(target, fmt.Sprintf("mkdir %s; truncate -s %dM %[1]s/random.bin", dir, mibs))
	unix.Sync()
	devices := map[link.Host]string{}
	for _, host := range []link.Host{source, target} {
		device, detach := attach(onNode(host, dir+"/random.bin"))
		defer inNode(host, "rm -r "+dir)
		defer detach()
		devices[host] = device
	}
	defer kubectl("delete", "pvc/"+name, "pv/bench-"+name) // the next devices may get the same names
	return b.toAndFro(name, strings.ReplaceAll(deviceWriter, "DEVICE", devices[source]), mibs,
		func(to link.Host) []string { return []string{"--to-path", devices[to]} })
}
