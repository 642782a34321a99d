package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/utils/ptr"

	"volume-mover/internal/api"
	"volume-mover/internal/cli/cluster"
	"volume-mover/internal/cli/follow"
	"volume-mover/internal/cli/report"
	"volume-mover/internal/exit"
	"volume-mover/internal/install"
	"volume-mover/internal/problem"
	"volume-mover/internal/progress"
	"volume-mover/internal/version"
)

type installOptions struct {
	install.Settings
	dryRun  bool
	timeout time.Duration
}

func (a *app) installCommand() *cobra.Command {
	var o installOptions
	var trusted, csi, block, hooks, track, onDrain, clusterAPI bool
	var selinuxType, secret string
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Install or upgrade the agents and the controller",
		Long: "Install the agents and the controller in " + api.Namespace + ", or upgrade them. An\n" +
			"upgrade keeps the image, roots and options that are not given again, and moves\n" +
			"that are under way carry on.\n\n" +
			"An agent reaches only its roots. Those of today's volumes are found for you.",
		Example: "  mover-ctl install --image registry.example.com/volume-mover:dev",
		Args:    cobra.NoArgs,
		RunE: a.run(func(cmd *cobra.Command, _ []string) error {
			given := func(name string, value bool) *bool {
				if cmd.Flags().Changed(name) {
					return &value
				}
				return nil
			}
			o.TrustedXattrs = given("trusted-xattrs", trusted)
			o.CSI = given("csi", csi)
			o.Block = given("block", block)
			o.Hooks = given("hooks", hooks)
			o.TrackWrites = given("track-writes", track)
			o.OnDrain = given("on-drain", onDrain)
			o.ClusterAPI = given("cluster-api", clusterAPI)
			if cmd.Flags().Changed("management-kubeconfig-secret") {
				o.ManagementSecret = new(strings.TrimSpace(secret))
			}
			if cmd.Flags().Changed("selinux-type") {
				o.SELinuxType = new(strings.TrimSpace(selinuxType))
			}
			return a.install(cmd.Context(), o)
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&o.Image, "image", "", "`REF` of the image (default: volume-mover:dev, already on the nodes)")
	flags.StringArrayVar(&o.Roots, "root", nil, "a further host `DIR` that holds volumes (repeatable)")
	flags.BoolVar(&csi, "csi", false,
		"let the agents reach CSI and NFS volumes, through the kubelet's pods directory")
	flags.BoolVar(&block, "block", false, "let the agents read and write the devices of block volumes")
	flags.StringVar(&o.KubeletDir, "kubelet-dir", "",
		"the kubelet's root `DIR`, for --csi and --block (default: /var/lib/kubelet)")
	flags.BoolVar(&trusted, "trusted-xattrs", false, "give the agents CAP_SYS_ADMIN, to copy trusted.* attributes")
	flags.BoolVar(&track, "track-writes", false,
		"give the agents the rights to track writes, so that a final pass reads only those")
	flags.BoolVar(&hooks, "hooks", false, "let the controller run the commands that pods ask for before a cutover")
	flags.BoolVar(&onDrain, "on-drain", false,
		"have kubectl drain take the data of nodes labelled "+api.OnDrainLabel+"="+api.OnDrainMove+" along")
	flags.BoolVar(&clusterAPI, "cluster-api", false, "keep the Machines of such nodes until their data has left")
	flags.StringVar(&secret, "management-kubeconfig-secret", "",
		"the Secret in "+api.Namespace+", by `NAME`, with a kubeconfig for the cluster that has the Machines")
	flags.StringVar(&selinuxType, "selinux-type", "", "SELinux `TYPE` of the agents (default: spc_t)")
	addDryRun(flags, &o.dryRun, "print the manifests, and change nothing")
	flags.DurationVar(&o.timeout, "timeout", 5*time.Minute, "how long to wait for the pods")
	return cmd
}

// clean tidies what was typed, and refuses what makes no sense.
func (o *installOptions) clean() error {
	o.Image = strings.TrimSpace(o.Image)
	if strings.ContainsAny(o.Image, " \t\n") {
		return exit.Usage("--image %q is not an image reference", o.Image)
	}
	for i, root := range o.Roots {
		o.Roots[i] = path.Clean(strings.TrimSpace(root))
		if err := install.CheckRoot(o.Roots[i]); err != nil {
			return exit.Usage("--root %v", err)
		}
	}
	if o.KubeletDir != "" {
		o.KubeletDir = path.Clean(strings.TrimSpace(o.KubeletDir))
		if err := install.CheckRoot(o.KubeletDir); err != nil {
			return exit.Usage("--kubelet-dir %v", err)
		}
	}
	if o.KubeletDir != "" && o.Block == nil {
		o.CSI = cmp.Or(o.CSI, new(true))
	}
	if o.ManagementSecret != nil && *o.ManagementSecret != "" {
		name, err := objectName(strings.TrimPrefix(*o.ManagementSecret, api.Namespace+"/"), "secret")
		if err != nil {
			return err
		}
		o.ManagementSecret = &name
		o.ClusterAPI = cmp.Or(o.ClusterAPI, new(true))
	}
	return nil
}

func (a *app) install(ctx context.Context, o installOptions) error {
	if err := o.clean(); err != nil {
		return err
	}
	c, err := a.connect()
	if err != nil {
		return err
	}
	o.Version = version.String()
	settings, err := install.Complete(ctx, c.Core, o.Settings)
	if err != nil {
		return err
	}
	manifests, err := install.Render(settings)
	if err != nil {
		return err
	}
	if o.dryRun {
		remark("Roots: %s", strings.Join(settings.Roots, ", "))
		return show(a, manifests.List(), manifests.YAML())
	}
	if err := install.CheckNotHelm(ctx, c.Core, "helm upgrade"); err != nil {
		return err
	}
	if err := install.CheckGuardsStay(ctx, c.Mover, settings.Guards); err != nil {
		return err
	}
	if err := manifests.Apply(ctx, c.Config); err != nil {
		return err
	}
	if err := install.RetryImages(ctx, c.Core); err != nil {
		return err
	}
	missing, err := install.KeepVariants(ctx, c.Core, o.Roots)
	if err != nil {
		return err
	}
	rollout, err := awaitInstall(ctx, c, missing, o.timeout)
	if err != nil {
		return err
	}
	if err := install.RemoveUnwanted(ctx, c.Config, settings.Guards); err != nil {
		return err
	}
	result := report.InstallResult{
		Namespace: api.Namespace, Image: settings.Image, Roots: settings.Roots,
		KubeletPods: settings.KubeletPods(), Absent: rollout.Absent, MissingRoots: rollout.Missing,
		Block:   ptr.Deref(settings.Block, false),
		OnDrain: ptr.Deref(settings.OnDrain, false), ClusterAPI: ptr.Deref(settings.ClusterAPI, false),
	}
	return show(a, result, result.String())
}

// awaitInstall returns the rollout with all the roots that have been found missing, and done without.
func awaitInstall(
	ctx context.Context, c *cluster.Client, missing []install.MissingRoot, timeout time.Duration,
) (install.Rollout, error) {
	display := progress.New(os.Stderr)
	defer display.Close()
	deadline := time.Now().Add(timeout)
	var admission install.Admission
	for {
		rollout, err := install.Inspect(ctx, c.Core)
		if err != nil {
			return rollout, err
		}
		if missing, err = install.DoWithout(ctx, c.Core, missing, rollout.Missing); err != nil {
			return rollout, err
		}
		rollout.Missing = missing
		refused, err := admission.Check(ctx, c.Core, rollout)
		switch {
		case err != nil:
			return rollout, err
		case refused != nil:
			return rollout, installedBut(refused)
		case rollout.Broken != nil:
			return rollout, installedBut(rollout.Broken)
		case rollout.Waiting == nil:
			return rollout, nil
		case time.Now().After(deadline) || !follow.Pause(ctx, cluster.PollEvery):
			look := rollout.Waiting.WithRemedy("see `kubectl -n %s get pods -o wide`", api.Namespace)
			return rollout, installedBut(look)
		}
		display.Show(progress.View{Phase: "Starting"})
	}
}

func installedBut(p *problem.Problem) error { return fmt.Errorf("installed, but %w", p) }
