// Package room decides whether the data of a move fits: in its claim, on the target's disks, and in the quotas.
package room

import (
	"slices"

	"volume-mover/internal/api"
	"volume-mover/internal/preflight/findings"
	"volume-mover/internal/problem"
	"volume-mover/internal/text"
)

// Oversized is the problem if that much data is more than the size that was asked for, or nil.
func Oversized(v api.VolumePlan, spec api.VolumeMoveSpec, bytes int64) *problem.Problem {
	if spec.To.Size == "" || v.Block || v.Reason != "" || bytes <= v.Size.Value() {
		return nil
	}
	return problem.New(problem.SizeTooSmall, problem.Claim(spec.Namespace, v.Claim),
		"claim %s holds %s, which is too much for %s", v.Claim, text.Bytes(bytes), v.Size).
		WithRemedy("give a larger --size")
}

// Demands adds up what the volumes of a move need of each disk of a node.
type Demands []demand

type demand struct {
	disk          api.Disk
	bytes, inodes int64
	claim         string // the first that needs it
	guessed       bool
}

// Add counts a claim's data, less what its new place holds already. That place may be a guess.
func (d *Demands) Add(claim string, data, place *api.DirectoryAnswer, guessed bool) {
	i := slices.IndexFunc(*d, func(other demand) bool {
		return other.disk.Device == place.Disk.Device && other.guessed == guessed
	})
	if i < 0 {
		i = len(*d)
		*d = append(*d, demand{disk: place.Disk, claim: claim, guessed: guessed})
	}
	(*d)[i].bytes += data.Bytes - place.Bytes
	(*d)[i].inodes += data.Inodes - place.Inodes
}

// Check refuses what does not fit. Of a guess it only warns: the real place is checked once it is provisioned.
func (d Demands) Check(f *findings.Findings, node string, keepFree int32) {
	for _, disk := range d {
		var short problem.List
		short.Add(disk.shortOfBytes(node, keepFree), disk.shortOfInodes(node))
		for i := range short {
			if disk.guessed {
				f.Warn("%s", short[i])
			} else {
				f.Refuse(&short[i])
			}
		}
	}
}

const makeRoom = "make room, or choose a larger --size or another place"

func (d demand) shortOfBytes(node string, keepFree int32) *problem.Problem {
	switch {
	case d.bytes > d.disk.FreeBytes:
		return problem.New(problem.NotEnoughSpace, problem.Node(node),
			"the data needs %s on %s, and the disk for claim %s has %s free",
			text.Bytes(d.bytes), node, d.claim, text.Bytes(d.disk.FreeBytes)).WithRemedy(makeRoom)
	case d.bytes > d.disk.FreeBytes-d.disk.Reserve(keepFree):
		return problem.New(problem.BelowKeepFree, problem.Node(node),
			"the data needs %s on %s, which would leave under %d%% free on the kubelet's disk, "+
				"where it may start to evict pods", text.Bytes(d.bytes), node, keepFree).
			WithRemedy("make room, or lower --keep-free")
	}
	return nil
}

func (d demand) shortOfInodes(node string) *problem.Problem {
	if d.disk.Inodes == 0 || d.inodes <= d.disk.FreeInodes {
		return nil
	}
	return problem.New(problem.NotEnoughInodes, problem.Node(node),
		"the data needs %s on %s, and the disk for claim %s has %d free",
		text.Count(d.inodes, "inode"), node, d.claim, d.disk.FreeInodes).WithRemedy(makeRoom)
}
