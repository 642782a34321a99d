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

	"volume-mover/internal/api"
	"volume-mover/internal/exit"
	"volume-mover/internal/install"
	"volume-mover/internal/progress"
	"volume-mover/internal/version"
)

type installOptions struct {
	install.Settings
	dryRun  bool
	timeout time.Duration
}

type installResult struct {
	Namespace string   `json:"namespace"`
	Image     string   `json:"image"`
	Roots     []string `json:"roots"`
	// KubeletPods is set with --csi.
	KubeletPods string `json:"kubeletPods,omitempty"`
	// Absent lists the nodes that are not Ready, whose agents were not waited for.
	Absent []string `json:"absent,omitempty"`
}

func (a *app) installCommand() *cobra.Command {
	var o installOptions
	var trusted, csi bool
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Install or upgrade the agents and the controller",
		Long: "Install the agents and the controller in " + api.Namespace + ", or upgrade them. An\n" +
			"upgrade keeps the image, roots and options that are not given again, and moves\nthat are under way carry on.\n\n" +
			"An agent reaches only its roots. Those of today's volumes are found for you.",
		Example: "  mover-ctl install --image registry.example.com/volume-mover:dev",
		Args:    cobra.NoArgs,
		RunE: exit.Run(func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("trusted-xattrs") {
				o.TrustedXattrs = &trusted
			}
			if cmd.Flags().Changed("csi") {
				o.CSI = &csi
			}
			return a.install(cmd.Context(), o)
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&o.Image, "image", "", "`REF` of the image (default: volume-mover:dev, already on the nodes)")
	flags.StringArrayVar(&o.Roots, "root", nil, "a further host `DIR` that holds volumes (repeatable)")
	flags.BoolVar(&csi, "csi", false, "let the agents reach CSI and NFS volumes, through the kubelet's pods directory")
	flags.StringVar(&o.KubeletDir, "kubelet-dir", "", "the kubelet's root `DIR`, for --csi (default: /var/lib/kubelet)")
	flags.BoolVar(&trusted, "trusted-xattrs", false, "give the agents CAP_SYS_ADMIN, to copy trusted.* attributes")
	flags.BoolVar(&o.dryRun, "dry-run", false, "print the manifests, and change nothing")
	flags.DurationVar(&o.timeout, "timeout", 5*time.Minute, "how long to wait for the pods")
	return cmd
}

func (a *app) install(ctx context.Context, o installOptions) error {
	if o.Image = strings.TrimSpace(o.Image); strings.ContainsAny(o.Image, " \t\n") {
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
		o.CSI = cmp.Or(o.CSI, new(true))
	}
	c, err := a.connect()
	if err != nil {
		return err
	}
	o.Version = version.String()
	settings, err := install.Complete(ctx, c.core, o.Settings)
	if err != nil {
		return explain(err)
	}
	manifests, err := install.Render(settings)
	if err != nil {
		return err
	}
	if o.dryRun {
		remark("Roots: %s", strings.Join(settings.Roots, ", "))
		return show(a, manifests.List(), manifests.YAML())
	}
	if err := install.CheckNotHelm(ctx, c.core, "helm upgrade"); err != nil {
		return explain(err)
	}
	if err := manifests.Apply(ctx, c.config); err != nil {
		return explain(err)
	}
	if err := install.RetryImages(ctx, c.core); err != nil {
		return explain(err)
	}
	absent, err := awaitInstall(ctx, c, o.timeout)
	if err != nil {
		return err
	}
	var details table
	details.field("Image", settings.Image)
	for _, root := range settings.Roots {
		details.field("Root", root)
	}
	if len(settings.Roots) == 0 {
		details.field("Roots", "none found; run this again once there are volumes, or with --root")
	}
	details.field("CSI and NFS", settings.KubeletPods())
	details.field("Not Ready", strings.Join(absent, ", "))
	return show(a, installResult{api.Namespace, settings.Image, settings.Roots, settings.KubeletPods(), absent}, "Installed in "+api.Namespace+"\n"+details.String())
}

func awaitInstall(ctx context.Context, c *cluster, timeout time.Duration) (absent []string, err error) {
	display := progress.New(os.Stderr)
	defer display.Close()
	for deadline := time.Now().Add(timeout); ; {
		rollout, err := install.Inspect(ctx, c.core)
		if err != nil {
			return nil, explain(err)
		}
		switch {
		case rollout.Broken != "":
			return nil, fmt.Errorf("installed, but %s", rollout.Broken)
		case rollout.Waiting == "":
			return rollout.Absent, nil
		case time.Now().After(deadline) || !pause(ctx, moveEvery):
			return nil, fmt.Errorf("installed, but %s; see `kubectl -n %s get pods -o wide`", rollout.Waiting, api.Namespace)
		}
		display.Show(progress.View{Phase: "Starting"})
	}
}
