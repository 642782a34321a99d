package api

import (
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"volume-mover/internal/problem"
)

// Phase sums up where a move stands.
type Phase string

// The phases.
const (
	Pending      Phase = "Pending"
	Provisioning Phase = "Provisioning"
	Copying      Phase = "Copying"
	Ready        Phase = "Ready"
	CuttingOver  Phase = "CuttingOver"
	Succeeded    Phase = "Succeeded"
	Failed       Phase = "Failed"
	Cancelled    Phase = "Cancelled"
)

// Ended reports whether the outcome of the move is settled.
func (p Phase) Ended() bool { return p == Succeeded || p == Failed || p == Cancelled }

// Step is what the controller does next. Each is safe to repeat.
type Step string

// The steps of a move that succeeds, in order.
const (
	StepPreflight Step = "Preflight"
	StepLock      Step = "Lock"
	StepProvision Step = "Provision"
	StepMeasure   Step = "Measure"
	StepCopy      Step = "Copy"
	StepFence     Step = "Fence"
	StepEvict     Step = "Evict"
	StepFinalPass Step = "FinalPass"
	StepRebind    Step = "Rebind"
	StepTidy      Step = "Tidy"
	StepRestart   Step = "Restart"
	StepKeepOld   Step = "KeepOldCopy"
	StepDeleteOld Step = "DeleteOldCopy"
	StepDone      Step = "Done"
)

// The steps of a cutover, or a whole move, that is given up.
const (
	StepUnfence   Step = "Unfence"
	StepRollBack  Step = "RollBack"
	StepDeleteNew Step = "DeleteNewCopy"
	// StepGoBack waits for the revert that a move starts when its workload does not.
	StepGoBack Step = "GoBack"
)

// The types of condition.
const (
	ConditionReady     = "Ready"
	ConditionPaused    = "Paused"
	ConditionComplete  = "Complete"
	ConditionFailed    = "Failed"
	ConditionCleanedUp = "CleanedUp"
	// ConditionWorkloadReady says whether the pods that a move stopped came back. It is unset if it stopped none.
	ConditionWorkloadReady = "WorkloadReady"
	// ConditionAudited is set only if a final pass was tracked, and says whether that has been borne out.
	ConditionAudited = "Audited"
	// ConditionBlocked is true while there is a status.reason, and has that reason.
	ConditionBlocked = "Blocked"
)

// The reasons for which CleanedUp is false, that a person must know of.
const (
	ReasonRefused     = "Refused"
	ReasonEraseFailed = "EraseFailed"
	ReasonNodeAway    = "NodeAway"
	ReasonStalled     = "Stalled"
	// ReasonCopyKept is that of a move that did not succeed, and keeps data until a cleanup.
	ReasonCopyKept = "CopyKept"
)

// VolumeMoveStatus is the journal. An intent is written here before it is acted on.
type VolumeMoveStatus struct {
	Phase Phase `json:"phase,omitempty"`
	Step  Step  `json:"step,omitempty"`
	// Message says what the move waits for, or why it ended as it did.
	Message string `json:"message,omitempty"`
	// Problems are what Message is made from, and Reason is that of the first.
	Problems []problem.Problem `json:"problems,omitempty"`
	Reason   problem.Reason    `json:"reason,omitempty"`
	// Since is when the move first had this Reason for this object.
	Since      *metav1.Time  `json:"since,omitempty"`
	SourceNode string        `json:"sourceNode,omitempty"`
	Volumes    []MovedVolume `json:"volumes,omitempty"`
	// HostPaths are directories of the source that the pods could write to, and that do not move.
	HostPaths []string `json:"hostPaths,omitempty"`
	// Warnings are from preflight.
	Warnings []string `json:"warnings,omitempty"`
	// Notes are what the cutover has left for a person to do.
	Notes []string `json:"notes,omitempty"`
	// +optional
	Progress Progress `json:"progress,omitzero"`
	// +optional
	Passes Passes `json:"passes,omitzero"`
	// ExpectedDowntime is an estimate of the Downtime of a cutover now.
	ExpectedDowntime *metav1.Duration `json:"expectedDowntime,omitempty"`
	// LastError is the latest fault, which may have passed.
	LastError *Fault `json:"lastError,omitempty"`

	// Talk is only for the halves of a pair.
	// +optional
	Talk Talk `json:"talk,omitzero"`

	// Fence is set from the start of a cutover, until it is given up.
	Fence *Fence `json:"fence,omitempty"`
	// CutoverRequests is the value of spec.cutoverRequests that was last acted on.
	CutoverRequests int64 `json:"cutoverRequests,omitempty"`
	// Abandoned says why the last cutover was given up. The next must be asked for.
	Abandoned string `json:"abandoned,omitempty"`
	// AbandonedReason is the reason of that.
	AbandonedReason problem.Reason `json:"abandonedReason,omitempty"`
	// Refusals are set if that cutover was given up before it had stopped anything.
	Refusals []problem.Problem `json:"refusals,omitempty"`
	// Repins are the templates that the cutover changes.
	Repins []Repin `json:"repins,omitempty"`
	// Pauses are those that the cutover needs. After it, only those that last are left.
	Pauses []Pause `json:"pauses,omitempty"`
	// CommittedAt is the point after which the move only goes forward.
	CommittedAt *metav1.Time `json:"committedAt,omitempty"`
	// ReboundAt is when the wait for the workload began.
	ReboundAt *metav1.Time `json:"reboundAt,omitempty"`
	// Started says that a container has run on the new volumes.
	Started bool `json:"started,omitempty"`
	// Net is set once the claims are being taken back, because none has.
	Net *Net `json:"net,omitempty"`
	// Downtime runs from the fence until the workload was ready again.
	Downtime *metav1.Duration `json:"downtime,omitempty"`
	// Timeline says where that went. It grows with each step of a cutover.
	Timeline []TimedStep `json:"timeline,omitempty"`
	// Pods are those that used the new volumes when the move ended.
	Pods []string `json:"pods,omitempty"`
	// Abort is set once the move is being undone.
	Abort *Abort `json:"abort,omitempty"`
	// CleanupProblems are why a copy is not deleted, and what the message of CleanedUp is made from.
	CleanupProblems []problem.Problem `json:"cleanupProblems,omitempty"`
	// CleanupSince is to those what Since is to Problems.
	CleanupSince *metav1.Time `json:"cleanupSince,omitempty"`

	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Progress adds up the Transfers of a move.
type Progress struct {
	// State is what the agents are doing.
	State string `json:"state,omitempty"`
	// DoneBytes of TotalBytes have been dealt with in this pass.
	DoneBytes  int64 `json:"doneBytes,omitempty"`
	TotalBytes int64 `json:"totalBytes,omitempty"`
	SentBytes  int64 `json:"sentBytes,omitempty"`
	Resumes    int64 `json:"resumes,omitempty"`
	// BytesPerSecond is how fast DoneBytes has been growing lately.
	BytesPerSecond int64 `json:"bytesPerSecond,omitempty"`
	// Summary is for the column of kubectl get.
	Summary string `json:"summary,omitempty"`
}

// Left is how long this pass will take at its present rate, or 0 if that is not known.
func (p Progress) Left() time.Duration {
	const longest = 1e8 // seconds
	if p.BytesPerSecond <= 0 || p.DoneBytes >= p.TotalBytes {
		return 0
	}
	return time.Duration(min((p.TotalBytes-p.DoneBytes)/p.BytesPerSecond+1, longest)) * time.Second
}

// Fault is something that went wrong, and when that was first seen.
type Fault struct {
	Reason  problem.Reason `json:"reason,omitempty"`
	Message string         `json:"message"`
	At      metav1.Time    `json:"at"`
}

// Passes is what the decision to cut over rests on.
type Passes struct {
	// Round is the pass that has been ordered, and Ended the last that has ended.
	Round   int64        `json:"round,omitempty"`
	Ended   int64        `json:"ended,omitempty"`
	EndedAt *metav1.Time `json:"endedAt,omitempty"`
	// Last is how long that one took.
	// +optional
	Last metav1.Duration `json:"last,omitzero"`
	// Converged means that passes have stopped getting shorter.
	Converged bool `json:"converged,omitempty"`
	// Approach is the round that was ordered to be the last before a cutover, after any hooks.
	Approach int64 `json:"approach,omitempty"`
	// PodStart is how long the pods' containers took to be ready when they last started.
	// +optional
	PodStart metav1.Duration `json:"podStart,omitzero"`
	// TargetRoundTrip is how long a call to the API server takes from the target.
	// +optional
	TargetRoundTrip metav1.Duration `json:"targetRoundTrip,omitzero"`
}

// TimedStep is a step of a cutover, and how long it took.
type TimedStep struct {
	Step     Step            `json:"step"`
	Duration metav1.Duration `json:"duration"`
}

// Fence is one attempt at a cutover.
type Fence struct {
	// Number is also the round of its final pass, so a seal from another fence commits nothing.
	Number    int64            `json:"number"`
	StartedAt metav1.MicroTime `json:"startedAt"`
	// Expected is the downtime that was expected when it began.
	Expected *metav1.Duration `json:"expected,omitempty"`
	// Pods is the number that were using the claims, and will be replaced.
	Pods int32 `json:"pods,omitempty"`
	// Running is how many of those had started, and Ready how many were ready.
	Running int32 `json:"running,omitempty"`
	Ready   int32 `json:"ready,omitempty"`
	// Operated says that one of them belongs to neither a ReplicaSet nor a StatefulSet.
	Operated bool `json:"operated,omitempty"`
	// Writers are the pods that had a node when the claims became Lost. No later one can mount them.
	Writers *Writers `json:"writers,omitempty"`
	// Idle means that no pod waits for a volume that can be read only behind the
	// fence. Until one does, that is no downtime, and StartedAt does not count.
	Idle bool `json:"idle,omitempty"`
}

// Writers lists pods.
type Writers struct {
	UIDs []types.UID `json:"uids,omitempty"`
}

// Net is the revert by which a move takes back claims whose workload has not started.
type Net struct {
	// Move names it. It is written here before that is Created.
	Move    string `json:"move"`
	Created bool   `json:"created,omitempty"`
	// Cause is why the workload has not started.
	Cause problem.Problem `json:"cause"`
	// GivenUpAt is set if the claims have stayed on the target after all, and Why says why.
	GivenUpAt *metav1.Time `json:"givenUpAt,omitempty"`
	Why       string       `json:"why,omitempty"`
}

// Abort is the decision to undo a move.
type Abort struct {
	// Phase is Failed or Cancelled.
	Phase   Phase  `json:"phase"`
	Message string `json:"message"`
	// Problems are what Message is made from.
	Problems []problem.Problem `json:"problems,omitempty"`
	// KeepCopy leaves the destination alone, since it may hold data that is nowhere else.
	KeepCopy bool `json:"keepCopy,omitempty"`
	// KeptFor is set if KeepCopy is, because the copy could not safely be deleted.
	KeptFor []problem.Problem `json:"keptFor,omitempty"`
}

// AtRest reports whether a move has nothing to do until its spec changes.
func (m *VolumeMove) AtRest() bool {
	return m.Resting() && (!m.WantsCleanup() || !m.KeepsCopies()) && !m.Status.Talk.Unheard
}

// Resting reports whether a move is at one of the steps in which it ends.
func (m *VolumeMove) Resting() bool { return m.Status.Step == StepDone || m.Status.Step == StepKeepOld }

// Lends reports whether a revert may take the move's old copies. It need not wait for a workload that is down,
// nor for a cleanup that is itself waiting for an audit.
func (m *VolumeMove) Lends() bool {
	heldUp := m.Status.Step == StepDeleteOld && m.AwaitsAudit() && !m.Spec.IgnoreAudit
	return m.Resting() || heldUp || m.Status.Step == StepRestart || m.Status.Step == StepGoBack
}

// TakenBackBy names the revert with which the move has undone itself, or returns "".
func (m *VolumeMove) TakenBackBy() string {
	if net := m.Status.Net; net != nil && m.Status.Phase == Failed {
		return net.Move
	}
	return ""
}

// WorkloadDown reports whether a move has ended without the pods that it stopped being ready again.
func (m *VolumeMove) WorkloadDown() bool {
	return meta.IsStatusConditionFalse(m.Status.Conditions, ConditionWorkloadReady)
}

// ReasonOverdue is that of WorkloadReady while a move that keeps its workload down is stuck.
const ReasonOverdue = "Overdue"

// Overdue reports whether it is.
func (m *VolumeMove) Overdue() bool {
	c := meta.FindStatusCondition(m.Status.Conditions, ConditionWorkloadReady)
	return c != nil && c.Reason == ReasonOverdue
}

// KeepsWorkloadDown reports whether a move is under way with its fence up, or its pods not yet back.
func (m *VolumeMove) KeepsWorkloadDown() bool {
	givenBack := m.Clones() && m.Status.Step == StepRebind && m.Status.Reason == problem.AwaitingPartner
	return m.Status.Fence != nil && !m.Status.Fence.Idle && !m.Status.Phase.Ended() && !givenBack
}

// AwaitsRetry reports whether a cutover was given up, and no other has been asked for.
func (m *VolumeMove) AwaitsRetry() bool {
	return m.Status.Phase == Ready && m.Status.Abandoned != "" && m.Status.CutoverRequests >= m.Spec.CutoverRequests
}

// Awaited is what a move waits for now, or nil.
func (m *VolumeMove) Awaited() problem.List {
	switch {
	case m.Resting():
		return nil
	case m.Status.Phase.Ended():
		return m.Status.CleanupProblems
	}
	return m.Status.Problems
}

// AwaitedSince is when it began to wait for that, or nil.
func (m *VolumeMove) AwaitedSince() *metav1.Time {
	switch {
	case len(m.Awaited()) == 0:
		return nil
	case m.Status.Phase.Ended():
		return m.Status.CleanupSince
	}
	return m.Status.Since
}

// KeepsCopies reports whether a move has ended, in any way, and left data that a cleanup would delete.
func (m *VolumeMove) KeepsCopies() bool {
	settled := m.Resting() || m.Status.Step == StepDeleteOld
	return settled && len(m.Status.Volumes) > 0 && !m.CleanedUp()
}

// cleanupRequest is the field by which a cleanup is asked for. A move that did not succeed has one of
// its own, since cleanup may have been set from the start, for the source of a move that would.
func (m *VolumeMove) cleanupRequest() *bool {
	if m.Status.Abort != nil {
		return &m.Spec.CleanupKept
	}
	return &m.Spec.Cleanup
}

// CleanupRequested reports whether the spec asks for a cleanup.
func (m *VolumeMove) CleanupRequested() bool { return *m.cleanupRequest() }

// RequestCleanup asks for a cleanup, or takes that back.
func (m *VolumeMove) RequestCleanup(wanted bool) { *m.cleanupRequest() = wanted }

// WantsCleanup reports whether a cleanup is to begin. A request that was
// refused is spent: it must not go ahead some other day.
func (m *VolumeMove) WantsCleanup() bool {
	c := meta.FindStatusCondition(m.Status.Conditions, ConditionCleanedUp)
	refused := c != nil && c.Reason == ReasonRefused
	// Deleting a move raises its generation.
	if refused && (c.ObservedGeneration == m.Generation || m.DeletionTimestamp != nil) {
		return false
	}
	return m.CleanupRequested()
}

// CleanedUp reports whether the copy that is not in use has been deleted.
func (m *VolumeMove) CleanedUp() bool {
	return meta.IsStatusConditionTrue(m.Status.Conditions, ConditionCleanedUp)
}

// KeepsOldCopy reports whether a move has succeeded, and its source still takes space.
func (m *VolumeMove) KeepsOldCopy() bool {
	return m.Status.Phase == Succeeded && len(m.Status.Volumes) > 0 && !m.CleanedUp()
}

// OldCopyBytes is the size of the data that a cleanup would delete, without its holes.
// It is not known of what a receiver has replaced.
func (m *VolumeMove) OldCopyBytes() (bytes int64) {
	if m.Receives() {
		return 0
	}
	for _, v := range m.Status.Volumes {
		if m.KeepsOldCopy() && v.ReusedBy == "" && v.OldCopy != OldCopyGone && v.Result != nil {
			bytes += v.Result.StoredBytes
		}
	}
	return bytes
}

// Journal returns the journal of a claim, or nil.
func (m *VolumeMove) Journal(claim string) *MovedVolume {
	for i := range m.Status.Volumes {
		if m.Status.Volumes[i].Claim == claim {
			return &m.Status.Volumes[i]
		}
	}
	return nil
}
