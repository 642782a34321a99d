package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"volume-mover/internal/api"
	"volume-mover/internal/progress"
	"volume-mover/internal/text"
)

// moveResult is what the commands about moves print with -o.
type moveResult struct {
	Name                    string         `json:"name"`
	Namespace               string         `json:"namespace"`
	Claims                  []string       `json:"claims"`
	Phase                   api.Phase      `json:"phase"`
	Message                 string         `json:"message,omitempty"`
	SourceNode              string         `json:"sourceNode,omitempty"`
	TargetNode              string         `json:"targetNode"`
	DoneBytes               int64          `json:"doneBytes"`
	TotalBytes              int64          `json:"totalBytes"`
	SentBytes               int64          `json:"sentBytes"`
	Resumes                 int64          `json:"resumes"`
	Paused                  bool           `json:"paused"`
	BytesPerSecond          int64          `json:"bytesPerSecond"`
	SecondsLeft             float64        `json:"secondsLeft,omitempty"`
	ExpectedDowntimeSeconds *float64       `json:"expectedDowntimeSeconds,omitempty"`
	LastError               *api.Fault     `json:"lastError,omitempty"`
	OldCopyBytes            int64          `json:"oldCopyBytes"`
	Pods                    []string       `json:"pods,omitempty"`
	DowntimeSeconds         *float64       `json:"downtimeSeconds,omitempty"`
	OldCopyKept             bool           `json:"oldCopyKept"`
	Volumes                 []volumeResult `json:"volumes,omitempty"`
	Warnings                []string       `json:"warnings,omitempty"`
}

type volumeResult struct {
	Claim         string     `json:"claim"`
	SourcePath    string     `json:"sourcePath"`
	TargetPath    string     `json:"targetPath,omitempty"`
	Files         int64      `json:"files"`
	Bytes         int64      `json:"bytes"`
	Digest        string     `json:"digest,omitempty"`
	TrustedXattrs bool       `json:"trustedXattrs"`
	Reason        string     `json:"reason,omitempty"`
	Rebind        api.Rebind `json:"rebind"`
	Manifest      string     `json:"manifest,omitempty"`
}

func phaseOf(move *api.VolumeMove) api.Phase { return cmp.Or(move.Status.Phase, api.Pending) }

// claimsOf names the claims that were asked for, and those that move with them.
func claimsOf(move *api.VolumeMove) string {
	claims := slices.Clone(move.Spec.Claims)
	for _, v := range move.Status.Volumes {
		if v.Reason != "" {
			claims = append(claims, v.Claim)
		}
	}
	return move.Spec.Namespace + "/" + strings.Join(claims, ",")
}

func route(source, target string) string {
	switch source {
	case "":
		return "to " + target
	case target:
		return "within " + target
	}
	return "from " + source + " to " + target
}

func summarise(move *api.VolumeMove) moveResult {
	s := move.Status
	result := moveResult{
		Name: move.Name, Namespace: move.Spec.Namespace, Claims: move.Spec.Claims, Phase: phaseOf(move), Message: s.Message,
		SourceNode: s.SourceNode, TargetNode: move.Spec.TargetNode, Pods: s.Pods, OldCopyKept: move.KeepsOldCopy(), Warnings: s.Warnings,
		DoneBytes: s.Progress.DoneBytes, TotalBytes: s.Progress.TotalBytes, SentBytes: s.Progress.SentBytes, Resumes: s.Progress.Resumes,
		Paused: move.Spec.Paused && underWay(move), BytesPerSecond: s.Progress.BytesPerSecond, SecondsLeft: s.Progress.Left().Seconds(),
		LastError: s.LastError, OldCopyBytes: move.OldCopyBytes(),
	}
	if s.ExpectedDowntime != nil {
		result.ExpectedDowntimeSeconds = new(s.ExpectedDowntime.Seconds())
	}
	if s.Downtime != nil {
		result.DowntimeSeconds = new(s.Downtime.Seconds())
	}
	for _, v := range s.Volumes {
		volume := volumeResult{
			Claim: v.Claim, SourcePath: v.SourcePath, TargetPath: v.TargetPath, Reason: v.Reason, Rebind: cmp.Or(v.Rebind, api.RebindSwap), Manifest: v.Manifest,
		}
		if r := v.Result; r != nil {
			volume.Files, volume.Bytes, volume.Digest, volume.TrustedXattrs = r.Files, r.Bytes, r.Digest, r.TrustedXattrs
		}
		result.Volumes = append(result.Volumes, volume)
	}
	return result
}

// describe is a move for a person to read.
func describe(move *api.VolumeMove) string {
	s := move.Status
	route := route(s.SourceNode, move.Spec.TargetNode)
	var details table
	headline := fmt.Sprintf("%s: the move of %s %s", phaseOf(move), claimsOf(move), route)
	if s.Phase == api.Succeeded && len(s.Volumes) > 0 {
		headline = fmt.Sprintf("Moved %s %s", claimsOf(move), route)
		describeSuccess(&details, move)
	} else if !ended(move) {
		describeProgress(&details, move)
	}
	if s.Progress.SentBytes > 0 {
		details.field("Sent", describeTraffic(s.Progress.SentBytes, s.Progress.Resumes))
	}
	details.field("Message", s.Message)
	if last := s.LastError; last != nil && s.Phase != api.Succeeded && !strings.Contains(s.Message, last.Message) {
		details.field("Last error", age(last.At)+" ago: "+last.Message)
	}
	if c := meta.FindStatusCondition(s.Conditions, api.ConditionCleanedUp); c != nil {
		details.field("Cleanup", c.Message)
	}
	description := text.Safe(headline) + "\n" + details.String()
	for _, v := range s.Volumes {
		if v.Manifest != "" {
			description += fmt.Sprintf("Volume %s is kept in %s. Put this in its place:\n", v.Volume, v.KeptIn)
			for line := range strings.Lines(v.Manifest) {
				description += "  " + text.Safe(strings.TrimSuffix(line, "\n")) + "\n"
			}
		}
	}
	if move.KeepsOldCopy() {
		description += fmt.Sprintf("The old copy is still on %s. To free it:\n  mover-ctl transfer cleanup %s\n", s.SourceNode, move.Name)
	}
	return description
}

func describeProgress(details *table, move *api.VolumeMove) {
	s, spec := move.Status, move.Spec
	details.field("Step", string(s.Step))
	if s.Passes.Round > 0 {
		details.field(fmt.Sprint("Pass ", s.Passes.Round), progress.Figures(viewOf(move), float64(s.Progress.BytesPerSecond)))
	}
	if s.ExpectedDowntime != nil {
		details.field("Downtime", fmt.Sprintf("expect %s, plus the pods' own stop and start", s.ExpectedDowntime.Duration))
	}
	limits := spec.MaxDowntime.Duration.String() + " of downtime"
	if spec.BandwidthLimit != nil {
		limits += ", " + text.Bytes(spec.BandwidthLimit.Value()) + "/s"
	}
	details.field("Limits", limits)
}

func age(since metav1.Time) string { return duration.HumanDuration(time.Since(since.Time)) }

func describeSuccess(details *table, move *api.VolumeMove) {
	s := move.Status
	where := "the new volume"
	if slices.ContainsFunc(s.Volumes, func(v api.MovedVolume) bool { return !v.TargetShared }) {
		where = move.Spec.TargetNode
	}
	for _, pod := range s.Pods {
		details.field("Pod", pod+" runs on "+where)
	}
	if s.Downtime != nil && len(s.Pods) > 0 {
		details.field("Downtime", text.Duration(s.Downtime.Round(100*time.Millisecond)))
	}
	hidden := false
	for _, v := range s.Volumes {
		if r := v.Result; r != nil {
			details.field("Data", fmt.Sprintf("%s: %s, %s", v.Claim, text.Count(r.Files, "file"), text.Bytes(r.Bytes)))
			details.field("Digest", r.Digest)
			hidden = hidden || !r.TrustedXattrs
		}
	}
	if hidden {
		details.field("Note", hiddenXattrs)
	}
}
