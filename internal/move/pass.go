package move

import (
	"cmp"
	"time"

	"volume-mover/internal/api"
	"volume-mover/internal/preflight"
	"volume-mover/internal/problem"
	"volume-mover/transfer"
)

// pass is how the ordered round stands, over all the claims. The zero pass is verified.
type pass struct {
	running  bool
	waits    problem.List
	took     time.Duration
	progress api.Progress
	// roundTrip is from the target to the API server.
	roundTrip time.Duration
}

func (p *pass) await(problems ...problem.Problem) {
	p.running = true
	p.waits = append(p.waits, problems...)
}

// pending is nil once every copy is verified.
func (p *pass) pending() error {
	if !p.running {
		return nil
	}
	return problem.Wait{For: p.waits[:min(len(p.waits), 1)]}
}

// add counts one claim's Transfer in, and journals its result. It returns why the round has failed, if it has.
func (p *pass) add(spec api.VolumeMoveSpec, v *api.MovedVolume, t *api.Transfer) *problem.Problem {
	p.count(t)
	if replaced := replacedSinceSurvey(v, t); replaced != nil {
		return replaced
	}
	for _, side := range []api.Side{api.Destination, api.Source} {
		if report := t.Report(side); report.Round == t.Spec.Round && report.State == string(transfer.Failed) {
			failure := failureOf(t.Name, report)
			v.TargetOccupied = v.CopyPin == "" && failure.Reason == problem.DestinationNotEmpty
			return failure
		}
	}
	result := t.Verified()
	if result == nil {
		p.await(troubleOf(t)...)
		return nil
	}
	if oversized := preflight.Oversized(v.VolumePlan, spec, result.StoredBytes); oversized != nil {
		return oversized
	}
	v.Result = result
	p.roundTrip = max(p.roundTrip, t.Status.Destination.APIRoundTrip.Duration)
	p.took = max(p.took, result.Duration.Duration-result.Warmup.Duration)
	return nil
}

func (p *pass) count(t *api.Transfer) {
	source, sum := t.Lead(), &p.progress
	sum.TotalBytes += source.TotalBytes
	sum.SentBytes += source.SentBytes
	sum.Resumes += source.Resumes
	switch {
	case t.Verified() != nil:
		sum.DoneBytes += source.TotalBytes
	case source.Round != t.Spec.Round:
		sum.State = cmp.Or(sum.State, string(transfer.Connecting))
	case t.Spec.Paused || len(troubleOf(t)) > 0:
		sum.DoneBytes += source.DoneBytes
		sum.State = cmp.Or(sum.State, string(transfer.Waiting))
	default:
		sum.DoneBytes += source.DoneBytes
		sum.BytesPerSecond += source.BytesPerSecond
		sum.State = source.State
	}
}

// replacedSinceSurvey notices a disk that was unmounted between the survey and
// the first pass, which is when the agents take their own pins.
func replacedSinceSurvey(v *api.MovedVolume, t *api.Transfer) *problem.Problem {
	surveyed := map[api.Side]string{api.Source: v.SourcePin, api.Destination: v.TargetPin}
	for _, side := range []api.Side{api.Source, api.Destination} {
		if found := t.Report(side).Pin; surveyed[side] != "" && found != "" && found != surveyed[side] {
			end := t.End(side)
			return problem.New(problem.DirectoryReplaced, problem.Node(end.Node),
				"the copy failed: %q on %s was removed or replaced", end.Path, end.Node).
				WithRemedy("if its disk is unmounted, mount it and try again")
		}
	}
	return nil
}

var failureReasons = map[string]problem.Reason{
	transfer.ReasonSourceChanged:  problem.SourceChanged,
	transfer.ReasonNotEmpty:       problem.DestinationNotEmpty,
	transfer.ReasonOverlap:        problem.DestinationIsSource,
	transfer.ReasonReplaced:       problem.DirectoryReplaced,
	transfer.ReasonUnreadable:     problem.DirectoryUnreadable,
	transfer.ReasonDeviceBusy:     problem.DeviceBusy,
	transfer.ReasonDeviceTooSmall: problem.DeviceTooSmall,
	transfer.ReasonSectorSize:     problem.SectorSizeDiffers,
}

func failureOf(name string, report api.SideStatus) *problem.Problem {
	reason := cmp.Or(failureReasons[report.Reason], problem.CopyFailed)
	if reason == problem.SourceChanged {
		return problem.New(reason, problem.Transfer(name), "something still writes to the volume (%s)", report.Message)
	}
	return problem.New(reason, problem.Transfer(name), "the copy failed: %s", report.Message)
}

var waitReasons = map[string]problem.Reason{
	transfer.ReasonStalled: problem.Stalled,
	transfer.ReasonNoSpace: problem.DiskFull,
	transfer.ReasonQueued:  problem.Queued,
}

// troubleOf is why a round that has not ended is not getting on.
// A known cause at either end says more than a lost link.
func troubleOf(t *api.Transfer) problem.List {
	if t.Spec.Paused {
		return nil
	}
	for _, known := range []string{transfer.ReasonStalled, transfer.ReasonNoSpace, transfer.ReasonQueued} {
		for _, side := range []api.Side{api.Source, api.Destination} {
			report := t.Report(side)
			// An agent whose disk hangs may never get to the round that was ordered.
			current := report.Round == t.Spec.Round || known == transfer.ReasonStalled
			if current && report.State == string(transfer.Waiting) && report.Reason == known {
				node := problem.Node(t.End(side).Node)
				return problem.List{*problem.New(waitReasons[known], node, "%s", report.Message)}
			}
		}
	}
	source := t.Lead()
	if source.Round != t.Spec.Round || source.State != string(transfer.Waiting) {
		return nil
	}
	message := cmp.Or(source.Message, t.Status.Destination.Message)
	return problem.List{*problem.New(problem.Interrupted, problem.Transfer(t.Name), "%s", message)}
}

// isFault tells the waits that are worth remembering once they have passed.
func isFault(reason problem.Reason) bool {
	return reason == problem.Interrupted || reason == problem.Stalled || reason == problem.DiskFull
}
