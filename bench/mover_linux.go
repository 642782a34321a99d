package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"volume-mover/test/wan/link"
)

const moverCtl = "bin/mover-ctl"

var lan = link.Shape{MTU: 1500}

// far is the link from Germany to South Africa, with a loss in percent.
func far(loss float64) link.Shape {
	return link.Shape{Mbit: 200, RTT: 170 * time.Millisecond, Queue: 50 * time.Millisecond, Loss: loss, MTU: 1500}
}

// agents is two fresh mover-agents at the ends of a new link. mover-ctl runs beside the source's.
type agents struct {
	*link.Pair
	program string
	dir     string
	source  volume
	// device, if set, takes the copy of a source that is one too.
	device    string
	processes []*exec.Cmd
	// busy is the share of the cores that was in use during the last copy.
	busy float64
}

func (b *bench) startAgents(shape link.Shape, source volume) *agents {
	return b.startAgentsOnto(shape, source, "")
}

func (b *bench) startAgentsOnto(shape link.Shape, source volume, device string) *agents {
	program := filepath.Join(b.programs, "mover-agent")
	a := &agents{Pair: b.newPair(shape), program: program, dir: b.newDir(), source: source, device: device}
	started := false
	defer func() {
		if !started {
			a.Close()
		}
	}()
	check(os.WriteFile(a.path("secret"), []byte(run(moverCtl, "secret")), 0o600))
	check(os.Mkdir(a.path("copies"), 0o755))
	a.startProcesses()
	started = true
	return a
}

func (a *agents) startProcesses() {
	for host, root := range map[link.Host]string{a.A: a.source.dir, a.B: cmp.Or(a.device, a.path("copies"))} {
		cmd := host.Command(a.program,
			"--state-dir", a.stateDir(host), "--root", root, "--secret-file", a.path("secret"))
		check(cmd.Start())
		a.processes = append(a.processes, cmd)
		began := time.Now()
		for output(host.Command("ss", "-Hlun", "sport", "7443")) == "" {
			if time.Since(began) > 10*time.Second {
				check(fmt.Errorf("%s does not listen", cmd))
			}
			time.Sleep(10 * time.Millisecond)
		}
	}
}

func (a *agents) path(name string) string { return filepath.Join(a.dir, name) }

func (a *agents) stateDir(host link.Host) string { return a.path("state-" + host.IP) }

func (a *agents) stopProcesses() {
	for _, cmd := range a.processes {
		_ = cmd.Process.Signal(syscall.SIGTERM) // Close deals with one that this misses
		_ = cmd.Wait()
	}
	a.processes = nil
}

func (a *agents) stop() {
	a.stopProcesses()
	a.Close()
	shed(a.dir)
}

func (a *agents) command(v volume, name string, flags ...string) *exec.Cmd {
	from := "mover://" + a.A.IP + ":7443" + v.dir
	to := "mover://" + a.B.IP + ":7443" + cmp.Or(a.device, a.path("copies/"+name))
	args := []string{"transfer", "copy", from, to, "--secret-file", a.path("secret"), "-o", "json"}
	return a.A.Command(moverCtl, append(args, flags...)...)
}

// copy returns the seconds that the whole command takes.
func (a *agents) copy(v volume) float64 {
	var printed string
	idle := cpuShareSince(idleField, waitField)
	seconds := timed(func() { printed = output(a.command(v, "copy")) })
	a.busy = 1 - idle()
	var result struct{ State string }
	check(json.Unmarshal([]byte(printed), &result))
	if result.State != "Verified" {
		check(fmt.Errorf("the copy of %s ended as %s", v, printed))
	}
	return seconds
}

// detach starts a copy, which ends with the agents.
func (a *agents) detach(v volume, name string, flags ...string) {
	output(a.command(v, name, append(flags, "--detach")...))
}

// compare has a program that shares no code with the product check the copy.
func (a *agents) compare(v volume) { run("test/trees/same-tree", v.dir, a.path("copies/copy")) }

// wireBytes counts both directions of an emulated link.
func (a *agents) wireBytes() float64 { return float64(a.AB.Bytes.Load() + a.BA.Bytes.Load()) }

func (a *agents) overflowShare() float64 {
	return float64(a.AB.Overflowed.Load()) / float64(a.AB.Packets.Load())
}

// memory is the larger of the two agents' figures, in bytes, for VmHWM or VmRSS.
func (a *agents) memory(field string) (bytes float64) {
	for _, cmd := range a.processes {
		bytes = max(bytes, memoryOf(cmd.Process.Pid, field))
	}
	return bytes
}

func memoryOf(pid int, field string) (bytes float64) {
	status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))
	kib := regexp.MustCompile(field + `:\s+(\d+)`).FindSubmatch(status)[1]
	return 1024 * must(strconv.ParseFloat(string(kib), 64))
}

// checkpointBytes is the space that the larger of the two agents' checkpoints takes on the disk.
func (a *agents) checkpointBytes() (bytes float64) {
	for _, host := range []link.Host{a.A, a.B} {
		bytes = max(bytes, diskUse(a.stateDir(host)))
	}
	return bytes
}

// limitBuffers gives the agents' sockets the buffers that they would get with
// net.core.rmem_max and wmem_max at limit. Those settings are the whole machine's.
func (a *agents) limitBuffers(limit int) {
	for _, cmd := range a.processes {
		process := must(unix.PidfdOpen(cmd.Process.Pid, 0))
		limited := 0
		for _, entry := range must(os.ReadDir(fmt.Sprintf("/proc/%d/fd", cmd.Process.Pid))) {
			fd, err := unix.PidfdGetfd(process, must(strconv.Atoi(entry.Name())), 0)
			if err != nil {
				continue // it has been closed since
			}
			if kind, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_TYPE); kind == unix.SOCK_DGRAM {
				check(unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, limit))
				check(unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUF, limit))
				limited++
			}
			check(unix.Close(fd))
		}
		check(unix.Close(process))
		if limited == 0 {
			check(fmt.Errorf("%s has no UDP socket", cmd))
		}
	}
}

// mover is the contender that copies a volume with fresh agents. Its first copy is compared.
func (b *bench) mover(shape link.Shape, v volume, afterwards ...func(*agents)) func() float64 {
	compared := false
	return func() float64 {
		a := b.startAgents(shape, v)
		defer a.stop()
		v.warm()
		seconds := a.copy(v)
		for _, look := range afterwards {
			look(a)
		}
		if !compared {
			a.compare(v)
			compared = true
		}
		return seconds
	}
}
