package agent

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"volume-mover/internal/api"
	"volume-mover/transfer"
)

// lookAtDevice is look, for a block device. One that is not there has no pin.
func (n *node) lookAtDevice(
	ctx context.Context, question api.DirectoryQuestion, others []string,
) (api.DirectoryAnswer, error) {
	atOnce, cancel := context.WithCancel(ctx)
	cancel()
	if err := n.awaitLender(atOnce, question.Path); errors.Is(err, fs.ErrNotExist) {
		return api.DirectoryAnswer{}, nil
	} else if err != nil {
		return api.DirectoryAnswer{}, err
	}
	asked := transfer.DeviceQuestion{Exclusive: question.Exclusive, Beyond: question.Beyond}
	found, err := n.agent.InspectDevice(ctx, question.Path, asked)
	if err != nil {
		return api.DirectoryAnswer{}, err
	}
	where := found.Whereabouts
	aliases, unfollowed := n.followOthers(found.Number, others)
	return api.DirectoryAnswer{
		Pin: found.Pin, Empty: found.Holds == "", Bytes: found.Bytes,
		Device: &api.Device{
			SectorBytes: found.SectorBytes, Holds: found.Holds, Busy: found.Busy, UsedBeyond: found.UsedBeyond,
			Passing: found.Passing, Holders: firstMounts(found.Holders), Unfollowed: unfollowed,
		},
		Place:   &api.Place{Filesystem: where.Filesystem, Path: where.Path, Networked: where.Networked},
		Aliases: aliases,
	}, nil
}

// awaitLenders returns how long it has waited. What is still amiss then, each look finds for itself.
func (n *node) awaitLenders(ctx context.Context, questions []api.DirectoryQuestion) (waited time.Duration) {
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, lenderPatience)
	defer cancel()
	for _, question := range questions {
		if question.Form == api.FormDevice {
			_ = n.awaitLender(ctx, question.Path)
			waited = time.Since(began).Truncate(time.Second)
		}
	}
	return waited
}

// awaitLender gives up at once on a path that is no device, for which no pod would ever start.
func (n *node) awaitLender(ctx context.Context, hostPath string) error {
	if n.kubeletDevices == "" {
		return nil // the transfer agent says what to do
	}
	lent := devices{n.options}
	if _, err := lent.numberAt(hostPath); err != nil {
		return err
	}
	device, err := lent.borrow(ctx, hostPath, os.O_RDONLY)
	if err != nil {
		return err
	}
	return device.Close()
}

// followOthers lists as aliases the paths that lead to a device, to a part of it, or to what it
// is a part of. The unfollowed are those that begin in the agent's sight, and lead out of it.
func (n *node) followOthers(device uint64, others []string) (aliases, unfollowed []string) {
	lent := devices{n.options}
	for _, other := range others {
		if _, err := lent.inSight(other); err != nil {
			continue
		}
		number, err := lent.numberAt(other)
		switch {
		case errors.Is(err, errOutOfSight):
			unfollowed = append(unfollowed, other)
		case err == nil && transfer.DevicesOverlap(device, number) && len(aliases) < maxAliases:
			aliases = append(aliases, other)
		}
	}
	return aliases, unfollowed
}

// lookAtImage is look, for the file of an image.
func (n *node) lookAtImage(name string) (api.DirectoryAnswer, error) {
	found, err := n.agent.InspectImage(name)
	return api.DirectoryAnswer{Pin: found.Pin, Empty: found.Empty, Disk: describeDisk(found.Disk)}, err
}
