package report

import (
	"cmp"
	"fmt"
	"strings"

	"volume-mover/internal/api"
	"volume-mover/internal/problem"
	"volume-mover/internal/progress"
	"volume-mover/internal/text"
	"volume-mover/transfer"
)

// CopyResult is what copy and verify print with -o.
type CopyResult struct {
	State           transfer.State `json:"state"`
	Message         string         `json:"message,omitempty"`
	Reason          problem.Reason `json:"reason,omitempty"`
	Files           int64          `json:"files"`
	Bytes           int64          `json:"bytes"`
	StoredBytes     int64          `json:"storedBytes"`
	SentBytes       int64          `json:"sentBytes"`
	ContentBytes    int64          `json:"contentBytes"`
	Resumes         int64          `json:"resumes"`
	Seconds         float64        `json:"seconds"`
	Digest          string         `json:"digest"`
	TrustedXattrs   bool           `json:"trustedXattrs"`
	OwnersDropped   bool           `json:"ownersDropped,omitempty"`
	DifferenceCount int64          `json:"differenceCount,omitempty"`
	Differences     []Difference   `json:"differences,omitempty"`
}

// Difference is a path at which two directories disagree.
type Difference struct {
	Path   string `json:"path"`
	Detail string `json:"detail"`
}

// SummariseCopy is a round that has ended, for a program to read.
func SummariseCopy(status transfer.Status) CopyResult {
	r := status.Result
	if r == nil {
		reason := cmp.Or(problem.Reason(status.Reason), problem.Unexplained)
		return CopyResult{State: status.State, Message: status.Message, Reason: reason}
	}
	result := CopyResult{
		State: status.State, Files: r.Files, Bytes: r.Bytes, StoredBytes: r.StoredBytes,
		SentBytes: r.Traffic.SentBytes, ContentBytes: r.Traffic.ContentBytes, Resumes: r.Traffic.Resumes,
		Seconds: r.Duration.Seconds(), Digest: r.Digest,
		TrustedXattrs: r.TrustedXattrs, DifferenceCount: r.DifferenceCount,
	}
	for _, d := range r.Differences {
		result.Differences = append(result.Differences, Difference(d))
	}
	return result
}

// Differences lists those that a comparison found.
func Differences(r *transfer.Result) string {
	var out strings.Builder
	for _, d := range r.Differences {
		out.WriteString(text.Safe(d.Path+": "+d.Detail) + "\n")
	}
	out.WriteString(text.Count(r.DifferenceCount, "difference"))
	if r.DifferenceCount > int64(len(r.Differences)) {
		fmt.Fprintf(&out, ", of which the first %d are listed", len(r.Differences))
	}
	return out.String() + "\n"
}

// Verified is for two directories that are equal.
func Verified(source, destination string, order transfer.Order, r *transfer.Result) string {
	var details table
	details.field("Data", describeData(r.Raw, r.Files, r.Bytes))
	if order.Mode == transfer.Copy {
		details.field("Sent", describeTraffic(r.Traffic.SentBytes, r.Traffic.Resumes))
	}
	details.field("Time", text.Duration(r.Duration))
	details.field("Digest", r.Digest)
	if order.DropOwners && !r.Raw {
		details.field("Left out", "owners, groups, setuid, setgid and file capabilities: those take root")
	}
	if !r.TrustedXattrs && !r.Raw {
		details.field("Note", hiddenXattrs)
	}
	return text.Safe(fmt.Sprintf("Verified: %s equals %s", destination, source)) + "\n" + details.String()
}

func describeData(raw bool, files, bytes int64) string {
	if raw {
		return "a block device of " + text.Bytes(bytes)
	}
	return text.Count(files, "file") + ", " + text.Bytes(bytes)
}

func describeTraffic(sent, resumes int64) string {
	if resumes == 0 {
		return text.Bytes(sent)
	}
	return text.Bytes(sent) + ", with " + text.Count(resumes, "resume")
}

// TransferView is the progress of a round.
func TransferView(s transfer.Status) progress.View {
	view := progress.View{
		Phase: string(cmp.Or(s.State, transfer.Connecting)), Done: s.DoneBytes, Total: s.TotalBytes, Note: s.Message,
	}
	routine := s.Reason == transfer.ReasonQueued || s.Reason == api.ReasonNotCleared
	if s.State == transfer.Waiting && !routine {
		view.Fault = s.Message
	}
	return view
}
