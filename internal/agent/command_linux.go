// Package agent is the mover-agent program: a transfer agent on its own, or one
// that takes its orders from the Transfers of a cluster.
package agent

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"volume-mover/internal/exit"
	"volume-mover/internal/loan"
	"volume-mover/internal/version"
	"volume-mover/transfer"
)

type options struct {
	listen     string
	http       string
	stateDir   string
	roots      []string
	secretFile string
	nodeName   string
	hosts      []string
	// kubeletPods is "" unless the agent may reach volumes that the kubelet has mounted.
	kubeletPods string
	// kubeletDevices is "" unless it may be lent block devices.
	kubeletDevices string
	trackWrites    bool
	// lend, if set, makes the program the lender of that device, and no agent.
	lend string
}

// Command returns the program's command line.
func Command() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "mover-agent",
		Short: "Send and receive volume directories",
		Long: "Send and receive volume directories.\n\n" +
			"With --secret-file the agent runs on its own, and obeys whoever has the same\n" +
			"secret. With --node it runs in a cluster, as `mover-ctl install` sets it up.",
		Example: "  mover-agent --state-dir /var/lib/mover --root /srv --secret-file secret",
		Version: version.String(),
		Args:    cobra.NoArgs,
		RunE:    exit.Run(func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) }),
	}
	flags := cmd.Flags()
	flags.StringVar(&o.listen, "listen", ":7443", "UDP `HOST:PORT` for peers and mover-ctl")
	flags.StringVar(&o.http, "http", "", "TCP `HOST:PORT` for /healthz, /readyz and /metrics")
	flags.StringVar(&o.stateDir, "state-dir", "/var/lib/volume-mover", "`DIR` for checkpoints, outside any volume")
	flags.StringArrayVar(&o.roots, "root", nil,
		"`DIR` below which data may be read and written, or a block device (repeatable)")
	flags.StringVar(&o.secretFile, "secret-file", "", "`FILE` with the output of mover-ctl secret")
	flags.StringVar(&o.nodeName, "node", "", "`NAME` of the Kubernetes node that the agent runs on")
	flags.StringSliceVar(&o.hosts, "advertise", nil, "`HOSTS` at which other nodes reach this one")
	flags.StringVar(&o.kubeletPods, "kubelet-pods", "",
		"the kubelet's pods `DIR`, through which to reach CSI and NFS volumes")
	flags.BoolVar(&o.trackWrites, "track-writes", false,
		"let the final pass of a move read only what was written; needs more privilege")
	flags.StringVar(&o.kubeletDevices, "kubelet-devices", "",
		"the `DIR` in which the kubelet maps CSI block volumes; allows block volumes")
	flags.StringVar(&o.lend, "lend", "", "only hand the pod's device to the agent, as the host's `PATH`")
	flags.Lookup("lend").Hidden = true
	return cmd
}

func (o *options) validate() error {
	switch {
	case (o.secretFile == "") == (o.nodeName == ""):
		return exit.Usage("give --secret-file to run on its own, or --node to run in a cluster")
	case o.secretFile != "" && len(o.roots) == 0:
		return exit.Usage("give at least one --root, the directory that holds the data")
	case o.kubeletPods != "" && (o.nodeName == "" || !filepath.IsAbs(o.kubeletPods)):
		return exit.Usage("--kubelet-pods needs --node, and an absolute path")
	case o.kubeletDevices != "" && (o.nodeName == "" || !filepath.IsAbs(o.kubeletDevices)):
		return exit.Usage("--kubelet-devices needs --node, and an absolute path")
	case o.listen == "":
		return exit.Usage("--listen needs an address, such as :7443")
	}
	for i, root := range o.roots {
		if info, err := os.Stat(root); err != nil || !info.IsDir() && info.Mode().Type() != fs.ModeDevice {
			return fmt.Errorf("--root %q is not a directory or a block device; create it, or correct the path", root)
		}
		var err error
		if o.roots[i], err = filepath.Abs(root); err != nil {
			return err
		}
	}
	return nil
}

func (o *options) key(log *slog.Logger) (ed25519.PrivateKey, error) {
	if o.secretFile != "" {
		return transfer.KeyFromSecretFile(o.secretFile)
	}
	return nodeKey(o.stateDir, log)
}

func (o *options) run(ctx context.Context) (err error) {
	if o.lend != "" {
		return loan.Serve(ctx, loan.Sockets, o.lend, loan.Device)
	}
	if err := o.validate(); err != nil {
		return err
	}
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	key, err := o.key(log)
	if err != nil {
		return err
	}
	config := transfer.Config{
		Listen: o.listen, StateDir: o.stateDir, Roots: o.roots, Key: key, Standalone: o.nodeName == "", Log: log,
		TrackWrites: o.trackWrites,
	}
	if o.kubeletPods != "" {
		config.Roots = append(slices.Clone(o.roots), o.kubeletPods)
	}
	if o.kubeletDevices != "" {
		config.Lender = devices{o}
	}
	agent, err := transfer.Start(config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, agent.Close()) }()
	site := &site{agent: agent, roots: o.roots}
	defer site.disks.calls.Wait()
	stop, err := site.serve(o.http)
	if err != nil {
		return err
	}
	defer stop()
	log.Info("listening", "address", agent.Addr().String(), "version", version.String(), "roots", o.roots)
	var background sync.WaitGroup
	defer background.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	limitHeap()
	background.Go(func() { returnIdleMemory(ctx) })
	if o.nodeName != "" {
		return runInCluster(ctx, o, config, site)
	}
	site.ready.Store(true)
	<-ctx.Done()
	return nil
}
