// Package cli is the command line of mover-ctl. Each command parses its arguments, acts through
// package cluster or direct, waits with package follow, and prints what package report draws.
package cli

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"volume-mover/internal/controller"
	"volume-mover/internal/exit"
	"volume-mover/internal/version"
	"volume-mover/transfer"
)

// Command returns the whole command line.
func Command() *cobra.Command {
	cobra.EnableCommandSorting = false // they are in the order of use
	klog.SetLogger(logr.Discard())     // client-go would log errors that are reported anyway
	a := newApp()
	root := group("mover-ctl", "Move Kubernetes volumes between nodes and clusters",
		a.volumesCommand(), a.moveCommand(), a.drainCommand(),
		group("transfer", "Move claims, or copy and compare directories",
			a.startCommand(), a.cloneCommand(), a.listCommand(), a.statusCommand(), a.pauseCommand(),
			a.resumeCommand(), a.setCommand(), a.cutoverCommand(), a.cancelCommand(), a.revertCommand(),
			a.cleanupCommand(), a.copyCommand(), a.verifyCommand()),
		a.installCommand(), a.doctorCommand(), a.uninstallCommand(),
		a.secretCommand(), a.controllerCommand(), a.versionCommand(), holdCommand())
	root.Example = "  mover-ctl install\n" +
		"  mover-ctl volumes -A\n" +
		"  mover-ctl move data-pg-0 --to-node node-2\n" +
		"  mover-ctl drain node-1 --dry-run"
	root.Version = version.String()

	a.addFlags(root.PersistentFlags())
	a.completeFlags(root, namespaces, "namespace")
	return root
}

// As adapts the command line to the name that the program was started under,
// so that links to it serve as a kubectl plugin and as that plugin's completion.
func As(root *cobra.Command, args []string) *cobra.Command {
	switch strings.TrimSuffix(filepath.Base(args[0]), ".exe") {
	case "kubectl-mover":
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl mover"}
	case "kubectl_complete-mover":
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, args[1:]...))
	}
	return root
}

func group(name, summary string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: summary, SuggestionsMinimumDistance: 2,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			if similar := cmd.SuggestionsFor(args[0]); len(similar) > 0 {
				return exit.Usage("unknown command %q; did you mean %q?", args[0], similar[0])
			}
			return exit.Usage("unknown command %q", args[0])
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(commands...)
	return cmd
}

func (a *app) secretCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "secret",
		Short:   "Print a new secret for agents that run without Kubernetes",
		Example: "  (umask 077; mover-ctl secret > secret)",
		Args:    cobra.NoArgs,
		RunE: exit.Run(func(*cobra.Command, []string) error {
			result := struct {
				Secret string `json:"secret"`
			}{transfer.NewSecret()}
			return show(a, result, result.Secret+"\n")
		}),
	}
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: exit.Run(func(*cobra.Command, []string) error {
			result := struct {
				Version string `json:"version"`
			}{version.String()}
			return show(a, result, fmt.Sprintf("mover-ctl %s\n", result.Version))
		}),
	}
}

func (a *app) controllerCommand() *cobra.Command {
	options := controller.Options{Log: slog.New(slog.NewTextHandler(os.Stderr, nil))}
	cmd := &cobra.Command{
		Use:   "controller",
		Short: "Run the controller, as install does in the cluster",
		Args:  cobra.NoArgs,
		RunE: exit.Run(func(cmd *cobra.Command, _ []string) error {
			config, err := a.restConfig()
			if err != nil {
				return err
			}
			return controller.Run(cmd.Context(), config, options)
		}),
	}
	cmd.Flags().StringVar(&options.HTTPAddress, "http", "", "TCP `HOST:PORT` for /healthz, /readyz and /metrics")
	cmd.Flags().BoolVar(&options.LeaderElect, "leader-elect", true, "act only while no other controller does")
	cmd.Flags().BoolVar(&options.Hooks, "hooks", false, "run the commands that pods ask for before a cutover")
	cmd.Flags().BoolVar(&options.OnDrain, "on-drain", false,
		"hold kubectl drain up until a labelled node's data has left")
	cmd.Flags().BoolVar(&options.ClusterAPI, "cluster-api", false, "do the same for the deletion of its Machine")
	cmd.Flags().StringVar(&options.ManagementSecretDir, "management-secret-dir", "",
		"`DIR` that holds a kubeconfig for the cluster that has the Machines")
	return cmd
}

// holdCommand is what runs in a pod whose only job is to have a volume mounted.
func holdCommand() *cobra.Command {
	return &cobra.Command{
		Use: "hold", Hidden: true, Args: cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) { <-cmd.Context().Done() },
	}
}
