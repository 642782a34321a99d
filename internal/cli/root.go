// Package cli is the command line of mover-ctl.
package cli

import (
	"fmt"
	"log/slog"
	"os"
	"slices"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/klog/v2"

	"volume-mover/internal/controller"
	"volume-mover/internal/exit"
	"volume-mover/internal/version"
	"volume-mover/transfer"
)

// app holds the flags that every command shares.
type app struct {
	kubeFlags *genericclioptions.ConfigFlags
	format    choice
}

// Command returns the whole command line.
func Command() *cobra.Command {
	klog.SetLogger(logr.Discard()) // client-go would log errors that are reported anyway
	a := &app{kubeFlags: genericclioptions.NewConfigFlags(true), format: choice{"text", []string{"text", "json", "yaml"}}}
	root := group("mover-ctl", "Move Kubernetes volumes between nodes", a.installCommand(), a.secretCommand(), a.versionCommand(), a.controllerCommand(), holdCommand(),
		group("transfer", "Move claims, or copy and compare directories",
			a.startCommand(), a.listCommand(), a.statusCommand(), a.cutoverCommand(), a.cancelCommand(), a.cleanupCommand(),
			a.copyCommand(), a.verifyCommand()))
	root.Version = version.String()

	flags := root.PersistentFlags()
	a.kubeFlags.AddFlags(flags)
	flags.VisitAll(func(flag *pflag.Flag) { // all of kubectl's work; the help shows the common ones
		flag.Hidden = !slices.Contains([]string{"kubeconfig", "context", "namespace"}, flag.Name)
	})
	flags.VarP(&a.format, "output", "o", "format of the result")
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
	cmd.Flags().StringVar(&options.HealthAddress, "http", "", "TCP `HOST:PORT` for /healthz and /readyz")
	cmd.Flags().BoolVar(&options.LeaderElect, "leader-elect", true, "act only while no other controller does")
	return cmd
}

// holdCommand is what runs in a pod whose only job is to have a volume mounted.
func holdCommand() *cobra.Command {
	return &cobra.Command{Use: "hold", Hidden: true, Args: cobra.NoArgs, Run: func(cmd *cobra.Command, _ []string) { <-cmd.Context().Done() }}
}
