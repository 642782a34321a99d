package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"volume-mover/internal/cli/report"
	"volume-mover/internal/doctor"
	"volume-mover/internal/text"
	"volume-mover/internal/version"
)

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor [NODE]...",
		Short: "Check that moves can work, and say how to fix what cannot",
		Long: "Check the controller, and on all nodes or those named the agent, its version,\n" +
			"kernel, roots, free space and socket buffers, and UDP to the others. It also\n" +
			"lists the work that has waited long, and changes nothing.\n\n" +
			"The exit status is 1 if there is a problem, and 0 if there are only warnings.",
		ValidArgsFunction: a.complete(nodes, true),
		RunE: a.run(func(cmd *cobra.Command, args []string) error {
			return a.doctor(cmd.Context(), args)
		}),
	}
}

func (a *app) doctor(ctx context.Context, args []string) error {
	only, err := nodeNames(args)
	if err != nil {
		return err
	}
	c, err := a.connect()
	if err != nil {
		return err
	}
	known := doctor.Facts{Version: version.String(), Only: only, Namespace: string(c.Scope), Now: time.Now()}
	known.Cluster, err = c.Facts(ctx)
	if err != nil {
		return err
	}
	drains, err := c.Mover.Drains.List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	known.Drains = drains.Items
	sets, err := c.Mover.Sets.List(ctx, metav1.ListOptions{})
	if client.IgnoreNotFound(err) != nil { // an older release has none
		return err
	}
	known.Sets = sets.Items
	guards, err := c.Mover.Guards.List(ctx, metav1.ListOptions{})
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	known.Guards = guards.Items
	known.Pings = c.Ping(ctx, known.Questions())
	if ctx.Err() != nil {
		return errInterrupted
	}
	findings := doctor.Examine(known)
	if err := show(a, findings, report.Findings(findings)); err != nil {
		return err
	}
	var problems int64
	for _, f := range findings {
		if f.Level == doctor.Problem {
			problems++
		}
	}
	if problems > 0 {
		return errors.New("found " + text.Count(problems, "problem"))
	}
	return nil
}
