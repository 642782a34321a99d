package cli

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"volume-mover/internal/api"
	"volume-mover/internal/cli/cluster"
	"volume-mover/internal/cli/follow"
	"volume-mover/internal/cli/report"
	"volume-mover/internal/exit"
	"volume-mover/internal/progress"
)

// maxParallel is the limit that the API server holds a sequence to.
const maxParallel = 32

// sequenceFlags are those that drain and move have in common.
type sequenceFlags struct {
	parallel              int32
	cancel, pause, resume bool
}

// addSequenceFlags comes after --dry-run has been added.
func (o *sequenceFlags) addSequenceFlags(cmd *cobra.Command, cancelHelp string) {
	flags := cmd.Flags()
	flags.Int32Var(&o.parallel, "parallel", 1, "cut over `N` groups of claims at once, but never two of one workload")
	flags.BoolVar(&o.pause, "pause", false, "stop the copies for now, and start no cutover")
	flags.BoolVar(&o.resume, "resume", false, "carry on after --pause")
	flags.BoolVar(&o.cancel, "cancel", false, cancelHelp)
	cmd.MarkFlagsMutuallyExclusive("cancel", "pause", "resume", "dry-run")
}

// steers reports whether the command is only for work that is under way.
func (o *sequenceFlags) steers() bool { return o.cancel || o.pause || o.resume }

// signal is what the command changes of work that is under way.
func (o *sequenceFlags) signal(window windowFlag) cluster.Signal {
	signal := cluster.Signal{Cancel: o.cancel, CutoverWindow: string(window)}
	if o.pause || o.resume {
		signal.Paused = &o.pause
	}
	return signal
}

func remarkAttached(what string) {
	remark("Attached to %s, which keeps the options that it was started with, but for any new --cutover-window.", what)
}

func (o *sequenceFlags) pacing(method api.Method, targets []string) (api.Pacing, error) {
	if o.parallel < 1 || o.parallel > maxParallel {
		return api.Pacing{}, exit.Usage("--parallel must be from 1 to %d", maxParallel)
	}
	names, err := nodeNames(targets)
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	return api.Pacing{TargetNodes: names, Parallel: o.parallel, Method: method}, err
}

func anyBlocked(groups []api.DrainGroup) bool {
	return slices.ContainsFunc(groups, func(g api.DrainGroup) bool { return g.State == api.GroupBlocked })
}

// sequenceWatch shows a drain or a set until it has ended.
type sequenceWatch[T metav1.Object] struct {
	next     func(context.Context) (cluster.Run[T], error)
	standing func(T) *api.Standing
	// plan is printed once there is one, unless the work is cancelled.
	plan        func(T) string
	cancelled   func(T) bool
	interrupted error
}

func (w sequenceWatch[T]) follow(ctx context.Context, object T) (T, error) {
	began := time.Now()
	var news report.SequenceNews
	work := follow.Work[cluster.Run[T]]{
		Next:  w.next,
		Ended: func(run cluster.Run[T]) bool { return w.standing(run.Object).Phase.Ended() },
		News: func(run cluster.Run[T]) string {
			return news.Of(w.standing(run.Object), func() string { return w.planOf(run.Object) })
		},
		View: func(run cluster.Run[T]) progress.View {
			standing := w.standing(run.Object)
			return mindController(report.SequenceView(standing, run.Moves), standing.Phase, began)
		},
		Interrupted: w.interrupted,
	}
	run, err := work.Follow(ctx, os.Stderr, cluster.Run[T]{Object: object})
	return run.Object, err
}

func (w sequenceWatch[T]) planOf(object T) string {
	if w.cancelled(object) {
		return ""
	}
	return w.plan(object)
}
