package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"volume-mover/internal/api"
	"volume-mover/internal/exit"
	"volume-mover/internal/text"
	"volume-mover/transfer"
)

const endpointHelp = "SRC and DST are local directories, or mover://HOST:PORT/dir on a mover-agent,\n" +
	"or both node://NODE/dir in the cluster."

const carriesOn = "the agents carry on; run the same command to watch, or with --cancel to stop"

// copyResult is what copy and verify print with -o.
type copyResult struct {
	State           transfer.State `json:"state"`
	Message         string         `json:"message,omitempty"`
	Files           int64          `json:"files"`
	Bytes           int64          `json:"bytes"`
	StoredBytes     int64          `json:"storedBytes"`
	SentBytes       int64          `json:"sentBytes"`
	ContentBytes    int64          `json:"contentBytes"`
	Resumes         int64          `json:"resumes"`
	Seconds         float64        `json:"seconds"`
	Digest          string         `json:"digest"`
	TrustedXattrs   bool           `json:"trustedXattrs"`
	DifferenceCount int64          `json:"differenceCount,omitempty"`
	Differences     []difference   `json:"differences,omitempty"`
}

type difference struct {
	Path   string `json:"path"`
	Detail string `json:"detail"`
}

type copyOptions struct {
	pairOptions
	keepFree       percent
	detach, cancel bool
}

func (a *app) copyCommand() *cobra.Command {
	var o copyOptions
	o.order.Mode, o.keepFree = transfer.Copy, api.DefaultKeepFree
	cmd := &cobra.Command{
		Use:   "copy SRC DST",
		Short: "Make one directory an exact, verified mirror of another",
		Long: "Make DST an exact, verified mirror of SRC. Run it again to resume, or to send\n" +
			"what has changed; that also deletes from DST whatever SRC does not have.\n\n" + endpointHelp,
		Example: "  mover-ctl transfer copy node://old/var/platform node://new/var/platform\n" +
			"  mover-ctl transfer copy /srv/db mover://new:7443/srv/db --secret-file secret",
		Args: needs("SRC", "DST"),
		RunE: exit.Run(func(cmd *cobra.Command, args []string) error { return a.copy(cmd.Context(), args, o) }),
	}
	flags := cmd.Flags()
	flags.StringVar(&o.secretFile, "secret-file", "", "`FILE` with the agents' secret")
	flags.StringVar(&o.stateDir, "state-dir", "", "`DIR` for a local directory's checkpoints (default: the user's cache)")
	flags.Var((*rate)(&o.order.RateLimit), "bwlimit", bwlimitHelp)
	flags.Var(&o.keepFree, "keep-free", keepFreeHelp)
	flags.BoolVar(&o.order.Overwrite, "overwrite", false, "replace other data in DST, deleting what SRC does not have")
	flags.BoolVar(&o.order.Devices, "devices", false, devicesHelp)
	flags.BoolVar(&o.detach, "detach", false, "return once two agents have taken the copy on")
	flags.BoolVar(&o.cancel, "cancel", false, "stop this copy, keeping what has arrived")
	cmd.MarkFlagsMutuallyExclusive("detach", "cancel")
	return cmd
}

func (a *app) copy(ctx context.Context, args []string, o copyOptions) error {
	if onNodes(args) {
		return a.copyOnNodes(ctx, args, o)
	}
	p, err := parsePair(args)
	if err != nil {
		return err
	}
	if o.detach && p.hasLocalEnd() {
		return exit.Usage("--detach needs two agents, since this command serves the local directory")
	}
	defer p.close()
	if err := p.connect(o.pairOptions); err != nil {
		return err
	}
	if o.cancel {
		if err := p.cancel(ctx); err != nil {
			return err
		}
		return a.showCancelled()
	}
	if err := p.start(ctx); err != nil {
		return err
	}
	if o.detach {
		return a.showDetached()
	}
	status, err := p.follow(ctx)
	switch {
	case err != nil && !p.hasLocalEnd():
		return errors.New("detached: " + carriesOn)
	case err != nil:
		return errors.Join(errors.New("interrupted; run the same command to resume"), p.cancel(ctx))
	case status.Result == nil:
		_ = p.cancel(ctx) // the other end may not have heard; if this fails, it asks and is told
	}
	return a.showOutcome(p.source.String(), p.destination.String(), p.source.order.Mode, status)
}

func (a *app) verifyCommand() *cobra.Command {
	o := pairOptions{order: transfer.Order{Mode: transfer.Compare}}
	cmd := &cobra.Command{
		Use:   "verify SRC DST",
		Short: "Compare two directories, reading both whole",
		Long: "Compare two directories, reading both whole with SHA-256 and trusting no saved\n" +
			"state. The exit status is 3 if they differ.\n\n" + endpointHelp,
		Args: needs("SRC", "DST"),
		RunE: exit.Run(func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			if onNodes(args) {
				return a.copyOnNodes(ctx, args, copyOptions{pairOptions: o})
			}
			p, err := parsePair(args)
			if err != nil {
				return err
			}
			defer p.close()
			if err := p.connect(o); err != nil {
				return err
			}
			if err := p.start(ctx); err != nil {
				return err
			}
			status, err := p.follow(ctx)
			_ = onEach(ctx, p.ends(), agent.Remove) // what is left behind expires
			if err != nil {
				return errors.New("interrupted")
			}
			return a.showOutcome(p.source.String(), p.destination.String(), p.source.order.Mode, status)
		}),
	}
	cmd.Flags().StringVar(&o.secretFile, "secret-file", "", "`FILE` with the agents' secret")
	cmd.Flags().StringVar(&o.stateDir, "state-dir", "", "`DIR` for a local directory's temporary state (default: the system's)")
	return cmd
}

func (a *app) showCancelled() error {
	return show(a, copyResult{State: transfer.Cancelled}, "The copy is stopped. What has arrived stays.\n")
}

func (a *app) showDetached() error {
	return show(a, copyResult{State: transfer.Copying}, "Started: "+carriesOn+".\n")
}

func (a *app) showOutcome(source, destination string, mode transfer.Mode, status transfer.Status) error {
	r := status.Result
	if r == nil {
		return errors.Join(errors.New(status.Message), show(a, copyResult{State: status.State, Message: status.Message}, ""))
	}
	result := copyResult{
		State: status.State, Files: r.Files, Bytes: r.Bytes, StoredBytes: r.StoredBytes, SentBytes: r.Traffic.SentBytes,
		ContentBytes: r.Traffic.ContentBytes, Resumes: r.Traffic.Resumes, Seconds: r.Duration.Seconds(), Digest: r.Digest,
		TrustedXattrs: r.TrustedXattrs, DifferenceCount: r.DifferenceCount,
	}
	if status.State == transfer.Different {
		lines := ""
		for _, d := range r.Differences {
			result.Differences = append(result.Differences, difference(d))
			lines += text.Safe(d.Path+": "+d.Detail) + "\n"
		}
		if lines += text.Count(r.DifferenceCount, "difference"); r.DifferenceCount > int64(len(r.Differences)) {
			lines += fmt.Sprintf(", of which the first %d are listed", len(r.Differences))
		}
		if err := show(a, result, lines+"\n"); err != nil {
			return err
		}
		return exit.ErrDifferent
	}
	var details table
	details.field("Data", fmt.Sprintf("%s, %s", text.Count(r.Files, "file"), text.Bytes(r.Bytes)))
	if mode == transfer.Copy {
		details.field("Sent", describeTraffic(r.Traffic.SentBytes, r.Traffic.Resumes))
	}
	details.field("Time", text.Duration(r.Duration))
	details.field("Digest", r.Digest)
	if !r.TrustedXattrs {
		details.field("Note", hiddenXattrs)
	}
	return show(a, result, text.Safe(fmt.Sprintf("Verified: %s equals %s", destination, source))+"\n"+details.String())
}

func describeTraffic(sent, resumes int64) string {
	if resumes == 0 {
		return text.Bytes(sent)
	}
	return text.Bytes(sent) + ", with " + text.Count(resumes, "resume")
}
