package agent

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/text"
)

// The lists of an answer are cut short, so that a Survey fits into the API server.
const (
	maxMounts  = 8
	maxAliases = 64
)

// look answers a question about one directory.
func (n *node) look(ctx context.Context, question api.DirectoryQuestion, others []string) (api.DirectoryAnswer, error) {
	if question.Form == api.FormDevice {
		return n.lookAtDevice(ctx, question, others)
	}
	if err := n.checkPath(question.Path); err != nil {
		return api.DirectoryAnswer{}, err
	}
	if question.Form == api.FormImage {
		return n.lookAtImage(question.Path)
	}
	found, err := n.agent.Inspect(question.Path)
	answer := api.DirectoryAnswer{Pin: found.Pin, Empty: found.Empty, Mount: found.Mount}
	answer.Disk = describeDisk(found.Disk)
	answer.Filesystem = api.Filesystem(found.Filesystem)
	if err != nil {
		return answer, err
	}
	where, err := n.agent.Locate(question.Path, others)
	if err != nil {
		return answer, err
	}
	answer.Place = &api.Place{
		Filesystem: where.Filesystem,
		Path:       where.Path,
		Networked:  where.Networked,
		ChangedAt:  optionalTime(where.ChangedAt),
	}
	answer.Mounts = firstMounts(where.Mounts)
	answer.MountedAt = firstMounts(slices.DeleteFunc(where.MountedAt, n.isKubelets))
	answer.Aliases = where.Aliases[:min(len(where.Aliases), maxAliases)]
	if found.Pin == "" || !question.Measure {
		return answer, nil
	}
	usage, newest, err := n.agent.MeasureChanges(ctx, question.Path)
	answer.Files = usage.Files
	answer.Inodes = usage.Inodes
	answer.Bytes = usage.Bytes
	answer.SharedBytes = usage.SharedBytes
	answer.ReservedBytes = usage.ReservedBytes
	answer.NoCOWFiles = usage.NoCOWFiles
	answer.NewestChange = optionalTime(newest)
	return answer, err
}

func firstMounts(points []string) (first []string) {
	for _, point := range points[:min(len(points), maxMounts)] {
		first = append(first, text.Safe(point)) // JSON cannot hold a name that is not UTF-8
	}
	return first
}

func optionalTime(at time.Time) *metav1.MicroTime {
	if at.IsZero() {
		return nil
	}
	return new(metav1.NewMicroTime(at))
}
