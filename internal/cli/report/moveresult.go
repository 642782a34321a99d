package report

import (
	"cmp"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/cli/cluster"
	"volume-mover/internal/oldcopy"
	"volume-mover/internal/problem"
)

// MoveResult is what the commands about moves print with -o.
type MoveResult struct {
	Name                    string         `json:"name"`
	Namespace               string         `json:"namespace"`
	Claims                  []string       `json:"claims"`
	Phase                   api.Phase      `json:"phase"`
	Message                 string         `json:"message,omitempty"`
	Reason                  problem.Reason `json:"reason,omitempty"`
	Problems                problem.List   `json:"problems,omitempty"`
	Since                   *metav1.Time   `json:"since,omitempty"`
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
	Timeline                []TimedStep    `json:"timeline,omitempty"`
	WorkloadReady           *bool          `json:"workloadReady,omitempty"`
	TakenBackBy             string         `json:"takenBackBy,omitempty"`
	Repins                  []api.Repin    `json:"repins,omitempty"`
	OldCopyKept             bool           `json:"oldCopyKept"`
	CopyKept                bool           `json:"copyKept,omitempty"`
	CleanupProblems         problem.List   `json:"cleanupProblems,omitempty"`
	Volumes                 []VolumeResult `json:"volumes,omitempty"`
	Warnings                []string       `json:"warnings,omitempty"`
	Pauses                  []api.Pause    `json:"pauses,omitempty"`
	Notes                   []string       `json:"notes,omitempty"`
	Pair                    *cluster.Pair  `json:"pair,omitempty"`
}

// TimedStep is a part of the downtime.
type TimedStep struct {
	Step    api.Step `json:"step"`
	Seconds float64  `json:"seconds"`
}

// VolumeResult is the part of a MoveResult for one claim.
type VolumeResult struct {
	Claim         string           `json:"claim"`
	SourcePath    string           `json:"sourcePath"`
	TargetPath    string           `json:"targetPath,omitempty"`
	Files         int64            `json:"files"`
	Bytes         int64            `json:"bytes"`
	Digest        string           `json:"digest,omitempty"`
	TrustedXattrs bool             `json:"trustedXattrs"`
	Reason        string           `json:"reason,omitempty"`
	Rebind        api.Rebind       `json:"rebind"`
	Manifest      string           `json:"manifest,omitempty"`
	OldCopy       api.OldCopyState `json:"oldCopy,omitempty"`
	Tracked       bool             `json:"tracked"`
	Untracked     string           `json:"untracked,omitempty"`
	Audit         *api.Audit       `json:"audit,omitempty"`
	Block         bool             `json:"block,omitempty"`
	DeletedBy     api.Deleter      `json:"deletedBy,omitempty"`
}

// Summarise is a move for a program to read.
func Summarise(move *api.VolumeMove) MoveResult {
	s := move.Status
	source, target := move.Nodes()
	result := MoveResult{
		Name: move.Name, Namespace: move.Spec.Namespace, Claims: move.Spec.Claims,
		SourceNode: source, TargetNode: target, Pair: cluster.PairOf(move),
		Phase: Phase(move), Paused: move.Spec.Paused && !s.Phase.Ended(),
		Message: s.Message, Reason: s.Reason, Problems: s.Problems, Since: s.Since,
		LastError: s.LastError, Warnings: s.Warnings, Pods: s.Pods,
		DoneBytes: s.Progress.DoneBytes, TotalBytes: s.Progress.TotalBytes,
		SentBytes: s.Progress.SentBytes, Resumes: s.Progress.Resumes,
		BytesPerSecond: s.Progress.BytesPerSecond, SecondsLeft: s.Progress.Left().Seconds(),
		OldCopyKept: move.KeepsOldCopy(), OldCopyBytes: move.OldCopyBytes(),
		CopyKept: keepsAfterFailure(move), CleanupProblems: s.CleanupProblems,
		TakenBackBy: move.TakenBackBy(), Repins: s.Repins, Pauses: s.Pauses, Notes: s.Notes,
	}
	if meta.FindStatusCondition(s.Conditions, api.ConditionWorkloadReady) != nil {
		result.WorkloadReady = new(!move.WorkloadDown())
	}
	if s.ExpectedDowntime != nil {
		result.ExpectedDowntimeSeconds = new(s.ExpectedDowntime.Seconds())
	}
	if s.Downtime != nil {
		result.DowntimeSeconds = new(s.Downtime.Seconds())
	}
	for _, part := range s.Timeline {
		result.Timeline = append(result.Timeline, TimedStep{part.Step, part.Duration.Seconds()})
	}
	for i := range s.Volumes {
		result.Volumes = append(result.Volumes, summariseVolume(move, &s.Volumes[i]))
	}
	return result
}

// SummariseAll is never nil, so that no moves print as an empty list.
func SummariseAll(moves []api.VolumeMove) []MoveResult {
	results := make([]MoveResult, len(moves))
	for i := range moves {
		results[i] = Summarise(&moves[i])
	}
	return results
}

func summariseVolume(move *api.VolumeMove, v *api.MovedVolume) VolumeResult {
	var pass api.PassResult
	if v.Result != nil {
		pass = *v.Result
	}
	return VolumeResult{
		Claim: v.Claim, SourcePath: v.SourcePath, TargetPath: v.TargetPath,
		Reason: v.Reason, Rebind: cmp.Or(v.Rebind, api.RebindSwap), Manifest: v.Manifest,
		Files: pass.Files, Bytes: pass.Bytes, Digest: pass.Digest, TrustedXattrs: pass.TrustedXattrs,
		OldCopy: oldcopy.Copy{Keeper: move, Journal: v}.State(),
		Tracked: v.Tracked, Untracked: pass.Untracked, Audit: v.Audit, Block: v.Block, DeletedBy: v.DeletedBy,
	}
}
