package move

import (
	"cmp"
	"errors"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"

	"volume-mover/internal/api"
	"volume-mover/internal/problem"
	"volume-mover/test/harness"
)

func TestHowAPassStands(t *testing.T) {
	const verified = "destination: {round: 2, state: Verified, pin: t, result: {storedBytes: 900}}"
	for name, c := range map[string]struct {
		status         string
		size           string
		failure, waits problem.Reason
		running        bool
	}{
		"verified":            {status: verified},
		"not begun":           {running: true},
		"verified last round": {status: "destination: {round: 1, result: {}}", running: true},
		"failed last round":   {status: "source: {round: 1, state: Failed}", running: true},
		"fits the new size":   {status: verified, size: "900"},
		"grown past the size": {status: verified, size: "899", failure: problem.SizeTooSmall},
		"source replaced":     {status: verified + ", source: {pin: other}", failure: problem.DirectoryReplaced},
		"destination replaced": {status: "destination: {round: 2, pin: other, result: {}}",
			failure: problem.DirectoryReplaced},
		"unreadable": {status: "source: {round: 2, state: Failed, reason: Unreadable}",
			failure: problem.DirectoryUnreadable},
		"occupied": {status: "destination: {round: 2, state: Failed, reason: DestinationNotEmpty}",
			failure: problem.DestinationNotEmpty},
		"another failure": {status: "source: {round: 2, state: Failed, reason: Mismatch}",
			failure: problem.CopyFailed},
		"a lost link": {status: "source: {round: 2, state: Waiting}", waits: problem.Interrupted,
			running: true},
		"in the queue": {status: "source: {round: 2, state: Waiting, reason: Queued}", waits: problem.Queued,
			running: true},
		"a hung disk": {
			status: "source: {round: 2, state: Copying, bytesPerSecond: 9}, " +
				"destination: {round: 2, state: Waiting, reason: Stalled}",
			waits: problem.Stalled, running: true,
		},
	} {
		v := &api.MovedVolume{SourcePin: "s", TargetPin: "t"}
		v.Size = new(resource.MustParse(cmp.Or(c.size, "1")))
		var p pass
		order := harness.Parse[*api.Transfer](t, "{spec: {round: 2}, status: {"+c.status+"}}")
		failure := p.add(api.VolumeMoveSpec{To: api.Storage{Size: c.size}}, v, order)
		if reasonOf(failure) != c.failure || p.waits.Reason() != c.waits || p.running != c.running {
			t.Errorf("%s: the failure is %v, and the pass %+v", name, failure, p)
		}
		if sealed := c.failure == "" && !c.running; (v.Result != nil) != sealed {
			t.Errorf("%s: the result is %v", name, v.Result)
		}
		if p.progress.BytesPerSecond != 0 || v.TargetOccupied != (c.failure == problem.DestinationNotEmpty) {
			t.Errorf("%s: the rate is %d, and occupied %t", name, p.progress.BytesPerSecond, v.TargetOccupied)
		}
	}
}

func TestARefreshDoesNotHideWhyAMoveWaits(t *testing.T) {
	const manual = "spec: {cutover: manual}, status: {passes: {converged: true}"
	for _, c := range []struct {
		move          string
		trouble, want problem.Reason
	}{
		{"spec: {cutover: manual}", "", ""},
		{manual + "}", "", problem.AwaitingCutover},
		{manual + "}", problem.Stalled, problem.Stalled},
		{manual + ", abandoned: late, abandonedReason: CutoverTimedOut}", problem.Interrupted, problem.CutoverTimedOut},
	} {
		p := pass{running: true}
		if c.trouble != "" {
			p.await(problem.Problem{Reason: c.trouble})
		}
		if got := waitsOfPass(harness.Parse[*api.VolumeMove](t, "{"+c.move+"}"), p); got.Reason() != c.want {
			t.Errorf("%+v: %v", c, got)
		}
	}
}

func TestWhatEndsAFinalPass(t *testing.T) {
	full := pass{running: true, waits: problem.List{{Reason: problem.DiskFull}}}
	if err := judgeFinalPass(&api.Fence{}, full, nil); err != nil {
		t.Errorf("a full disk should be left to the deadline, and gives %v", err)
	}
	if err := judgeFinalPass(&api.Fence{Idle: true}, full, nil); problem.In(err).Reason() != problem.SizeTooSmall {
		t.Errorf("with no deadline, a full disk gives %v", err)
	}
	writes := &problem.Problem{Reason: problem.SourceChanged}
	if _, abandons := errors.AsType[abandoned](judgeFinalPass(&api.Fence{}, pass{}, writes)); !abandons {
		t.Error("a write to the source should give up only the cutover")
	}
	lost := &problem.Problem{Reason: problem.DirectoryReplaced}
	if err := judgeFinalPass(&api.Fence{}, pass{}, lost); problem.In(err).Reason() != lost.Reason {
		t.Errorf("a source that is lost gives %v", err)
	}
}
