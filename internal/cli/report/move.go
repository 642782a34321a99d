package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"volume-mover/internal/api"
	"volume-mover/internal/cli/cluster"
	"volume-mover/internal/pause"
	"volume-mover/internal/progress"
	"volume-mover/internal/repin"
	"volume-mover/internal/text"
)

// Phase is Pending for a move that the controller has not seen.
func Phase(move *api.VolumeMove) api.Phase { return cmp.Or(move.Status.Phase, api.Pending) }

// Claims names the claims that were asked for, and those that move with them.
func Claims(move *api.VolumeMove) string {
	claims := slices.Clone(move.Spec.Claims)
	for _, v := range move.Status.Volumes {
		if !slices.Contains(claims, v.Claim) {
			claims = append(claims, v.Claim)
		}
	}
	return move.Spec.Namespace + "/" + strings.Join(claims, ",")
}

// Route says from where to where a move goes.
func Route(source, target string) string {
	switch source {
	case "":
		return "to " + target
	case target:
		return "within " + target
	}
	return "from " + source + " to " + target
}

func keepsAfterFailure(move *api.VolumeMove) bool {
	return move.Status.Phase != api.Succeeded && move.KeepsCopies()
}

// Move is a move for a person to read.
func Move(move *api.VolumeMove) string {
	route := Route(move.Nodes())
	headline := fmt.Sprintf("%s: the move of %s %s", Phase(move), Claims(move), route)
	if hasMoved(move) {
		headline = fmt.Sprintf("Moved %s %s", Claims(move), route)
	}
	return describe(move, headline, nil) + howToFree(move, "")
}

func hasMoved(move *api.VolumeMove) bool {
	return move.Status.Phase == api.Succeeded && len(move.Status.Volumes) > 0
}

// describe takes the first rows of its table.
func describe(move *api.VolumeMove, headline string, details table) string {
	s := move.Status
	if hasMoved(move) {
		describeSuccess(&details, move)
	} else if !s.Phase.Ended() {
		describeProgress(&details, move)
	}
	if s.Progress.SentBytes > 0 {
		details.field("Sent", describeTraffic(s.Progress.SentBytes, s.Progress.Resumes))
	}
	details.field("Reason", describeReason(s))
	details.field("Message", s.Message)
	for _, note := range s.Notes {
		details.field("Note", note)
	}
	if last := s.LastError; last != nil && s.Phase != api.Succeeded && !tellsOfError(s) {
		details.field("Last error", Age(last.At)+" ago: "+last.Message)
	}
	if c := meta.FindStatusCondition(s.Conditions, api.ConditionCleanedUp); c != nil {
		details.field("Cleanup", c.Message)
	}
	toChange := describeManifests(s.Volumes) + changesToKeep(move) + pausesToEnd(move)
	return text.Safe(headline) + "\n" + details.String() + toChange
}

func describeRepin(r api.Repin) string {
	return fmt.Sprintf("%s %s: %s, from %s to %s",
		r.Object.Kind, r.Object.Name, strings.Join(r.Fields, " and "), r.From.Name, r.To.Name)
}

// changesToKeep are those of templates that would be undone if their manifests were applied again.
func changesToKeep(move *api.VolumeMove) string {
	var out strings.Builder
	for _, r := range move.Status.Repins {
		if r.KeptIn == "" || !r.Done || move.Status.Phase != api.Succeeded {
			continue
		}
		fmt.Fprintf(&out, "%s %s is kept in %s. Change its pod template there too:\n",
			r.Object.Kind, r.Object.Name, r.KeptIn)
		for _, field := range r.Fields {
			from, to := r.From.Hostname, r.To.Hostname
			if field == repin.FieldNodeName {
				from, to = r.From.Name, r.To.Name
			}
			fmt.Fprintf(&out, "  in spec.%s, replace %s with %s\n", field, from, to)
		}
	}
	return out.String()
}

// pausesToEnd are those that have outlasted a move.
func pausesToEnd(move *api.VolumeMove) string {
	if !move.Status.Phase.Ended() || len(move.Status.Pauses) == 0 {
		return ""
	}
	out := "Flux is paused for what has changed. Once its manifests agree, run:\n"
	for _, p := range move.Status.Pauses {
		out += "  " + pause.Command(p) + "\n"
	}
	return out
}

// tellsOfError reports whether the message of a move is about its latest error, and not an ordinary wait.
func tellsOfError(s api.VolumeMoveStatus) bool {
	return s.LastError != nil && strings.Contains(s.Message, s.LastError.Message)
}

func describeReason(s api.VolumeMoveStatus) string {
	switch {
	case s.Reason == "" || s.Since == nil:
		return string(s.Reason)
	case s.Phase.Ended():
		return fmt.Sprintf("%s, %s ago", s.Reason, Age(*s.Since))
	}
	return fmt.Sprintf("%s, for %s", s.Reason, Age(*s.Since))
}

func describeManifests(volumes []api.MovedVolume) string {
	var out strings.Builder
	for _, v := range volumes {
		if v.Manifest == "" {
			continue
		}
		fmt.Fprintf(&out, "Volume %s is kept in %s. Put this in its place:\n", v.Volume, v.KeptIn)
		for line := range strings.Lines(v.Manifest) {
			fmt.Fprintf(&out, "  %s\n", text.Safe(strings.TrimSuffix(line, "\n")))
		}
	}
	return out.String()
}

func howToFree(move *api.VolumeMove, flags string) string {
	command := "  mover-ctl transfer cleanup " + move.Name + flags + "\n"
	switch {
	case move.KeepsOldCopy() && move.Receives():
		return paragraph("", Replaced(move)+" To delete it:") + command
	case move.KeepsOldCopy():
		return "The old copy is still on " + move.Status.SourceNode + ". To free it:\n" + command
	case keepsAfterFailure(move):
		return "A copy is kept, in case it has data that you need. To free it:\n" + command
	}
	return ""
}

// HowToWatch ends a sentence about a move that goes on.
func HowToWatch(move *api.VolumeMove, flags string) string {
	purpose := ". To watch it:"
	if pair := cluster.PairOf(move); pair != nil && pair.Relay {
		purpose = ". It gets on only while a command relays it:"
	}
	return purpose + "\n  mover-ctl transfer status " + move.Name + " --watch" + text.Safe(flags) + "\n"
}

// MoveView is the progress of a move.
func MoveView(move *api.VolumeMove) progress.View {
	s := move.Status
	if s.Phase.Ended() {
		return progress.View{Phase: "CleaningUp"}
	}
	view := progress.View{
		Phase: string(Phase(move)), Done: s.Progress.DoneBytes, Total: s.Progress.TotalBytes,
		Note: s.Message, Reason: s.Reason,
	}
	if tellsOfError(s) {
		view.Fault = s.Message
	}
	if move.Spec.Paused && s.Step == api.StepCopy {
		view.Phase = "Paused"
	} else if s.ExpectedDowntime != nil && s.Phase == api.Ready {
		view.Remark = "expect " + s.ExpectedDowntime.Duration.String() + " of downtime"
	}
	return view
}

func describeProgress(details *table, move *api.VolumeMove) {
	s, spec := move.Status, move.Spec
	details.field("Step", string(s.Step))
	if s.Passes.Round > 0 {
		figures := progress.Figures(MoveView(move), float64(s.Progress.BytesPerSecond))
		details.field(fmt.Sprint("Pass ", s.Passes.Round), figures)
	}
	if s.ExpectedDowntime != nil {
		details.field("Downtime", "expect "+s.ExpectedDowntime.Duration.String())
	}
	limits := spec.MaxDowntime.Duration.String() + " of downtime"
	if spec.BandwidthLimit != nil {
		limits += ", " + text.Bytes(spec.BandwidthLimit.Value()) + "/s"
	}
	details.field("Limits", limits)
	details.field("Window", spec.CutoverWindow)
	describeTracking(details, move)
}

var timelineWords = map[api.Step]string{
	api.StepFence: "fence", api.StepEvict: "stop", api.StepFinalPass: "final pass",
	api.StepRebind: "rebind", api.StepTidy: "tidy", api.StepRestart: "start",
}

func describeTimeline(timeline []api.TimedStep) string {
	if len(timeline) == 0 {
		return ""
	}
	var parts []string
	for _, part := range timeline {
		parts = append(parts, fmt.Sprintf("%s %.1fs", timelineWords[part.Step], part.Duration.Seconds()))
	}
	return " (" + strings.Join(parts, ", ") + ")"
}

func describeSuccess(details *table, move *api.VolumeMove) {
	s := move.Status
	where := "the new volume"
	if slices.ContainsFunc(s.Volumes, func(v api.MovedVolume) bool { return !v.TargetShared }) {
		where = move.Spec.TargetNode
	}
	for _, pod := range s.Pods {
		details.field("Pod", pod+" runs on "+where)
	}
	if s.Downtime != nil && len(s.Pods) > 0 && !move.Departs() {
		details.field("Downtime", text.Duration(s.Downtime.Round(100*time.Millisecond))+describeTimeline(s.Timeline))
	}
	for _, r := range s.Repins {
		if r.Done {
			details.field("Repinned", describeRepin(r))
		}
	}
	hidden := false
	for _, v := range s.Volumes {
		if r := v.Result; r != nil {
			data := describeData(v.Block, r.Files, r.Bytes)
			if !v.Block {
				data += " in all"
			}
			details.field("Data", v.Claim+": "+data)
			details.field("Digest", r.Digest)
			hidden = hidden || !r.TrustedXattrs && !v.Block
		}
	}
	describeTracking(details, move)
	if hidden {
		details.field("Note", hiddenXattrs)
	}
}
