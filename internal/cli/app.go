package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"volume-mover/internal/cli/cluster"
	"volume-mover/internal/cli/report"
	"volume-mover/internal/exit"
	"volume-mover/internal/problem"
)

var errInterrupted = problem.New(problem.CommandInterrupted, problem.Object{}, "interrupted")

// app holds what every command shares.
type app struct {
	kubeFlags     *genericclioptions.ConfigFlags
	namespaceFlag *pflag.Flag
	format        choice
	abroad        abroadFlags
	allNamespaces bool
	// shown says that a result has been printed.
	shown bool
}

func newApp() *app {
	return &app{
		kubeFlags: genericclioptions.NewConfigFlags(true),
		format:    choice{"text", []string{"text", "json", "yaml", "wide"}},
	}
}

func (a *app) addFlags(flags *pflag.FlagSet) {
	a.kubeFlags.AddFlags(flags)
	flags.VisitAll(func(flag *pflag.Flag) { // all of kubectl's work; the help shows the common ones
		flag.Hidden = !slices.Contains([]string{"kubeconfig", "context", "namespace"}, flag.Name)
	})
	a.namespaceFlag = flags.Lookup("namespace")
	a.namespaceFlag.Value = trimmed{a.namespaceFlag.Value}
	a.namespaceFlag.Usage = "limit the command to the claims and moves of this namespace"
	flags.VarP(&a.format, "output", "o", "format of the result")
}

// run wraps the work of a command. With -o, problems are the result of one that has no other.
func (a *app) run(work func(*cobra.Command, []string) error) func(*cobra.Command, []string) error {
	return exit.Run(func(cmd *cobra.Command, args []string) error {
		err := cluster.Explain(work(cmd, args))
		problems := problem.In(err)
		if a.shown || len(problems) == 0 {
			return err
		}
		return errors.Join(err, show(a, report.Refusal{Reason: problems.Reason(), Problems: problems}, ""))
	})
}

// addAllNamespaces gives a command -A, which as in kubectl overrules -n.
func (a *app) addAllNamespaces(cmd *cobra.Command, help string) {
	cmd.Flags().BoolVarP(&a.allNamespaces, "all-namespaces", "A", false, help)
}

func (a *app) wide() bool { return a.format.value == "wide" }

func (a *app) scope() cluster.Scope {
	if a.allNamespaces {
		return ""
	}
	return cluster.Scope(*a.kubeFlags.Namespace)
}

// checkScopeIsMeant is for the commands that act on a whole node. For the others, as for kubectl, `-n ""` is no -n.
func (a *app) checkScopeIsMeant() error {
	if a.namespaceFlag.Changed && a.scope() == "" && !a.allNamespaces {
		return exit.Usage("-n is empty text; is a variable unset? Leave it out to act on all namespaces")
	}
	return nil
}

// namespace is where the claims are that a command names: that of -n, or else the context's.
// With -A it is "".
func (a *app) namespace() (string, error) {
	if a.allNamespaces {
		return "", nil
	}
	namespace, _, err := a.kubeFlags.ToRawKubeConfigLoader().Namespace()
	return namespace, err
}

func (a *app) restConfig() (*rest.Config, error) {
	config, err := a.kubeFlags.ToRESTConfig()
	if err == nil && config.Host == clientcmd.ClusterDefaults.Server { // what cli-runtime falls back to
		if raw, _ := a.kubeFlags.ToRawKubeConfigLoader().RawConfig(); clientcmdapi.IsConfigEmpty(&raw) {
			err = errors.New("there is no kubeconfig")
		}
	}
	if err != nil {
		return nil, problem.New(problem.NoKubeconfig, problem.Object{}, "%v", err).
			WithRemedy("set KUBECONFIG, or give --kubeconfig")
	}
	config.QPS = -1
	return config, nil
}

func (a *app) connect() (*cluster.Client, error) {
	config, err := a.restConfig()
	if err != nil {
		return nil, err
	}
	c, err := cluster.Connect(config, a.scope(), remark)
	if err != nil {
		return nil, err
	}
	c.Context = contextOf(a.kubeFlags)
	c.AbroadFlags = a.abroad.hint()
	c.Abroad = func(remembered string) (*cluster.Client, error) { return a.connectAbroad(remembered, c) }
	return c, nil
}
