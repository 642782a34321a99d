package cli

import (
	"sync"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	"volume-mover/internal/cli/cluster"
	"volume-mover/internal/cli/pair"
	"volume-mover/internal/exit"
	"volume-mover/internal/problem"
	"volume-mover/internal/text"
)

// abroadFlags name the other cluster of a move.
type abroadFlags struct {
	context, kubeconfig string
	// gone is --other-cluster-gone.
	gone bool

	mu sync.Mutex
	// clients are by the context that a move remembers.
	clients map[string]*cluster.Client
}

func (a *app) addAbroadFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Var((*word)(&a.abroad.context), "to-context", "`CONTEXT` of the other cluster")
	flags.Var((*word)(&a.abroad.kubeconfig), "to-kubeconfig", "kubeconfig `FILE` of the other cluster")
}

func (a *app) addGoneFlag(cmd *cobra.Command, effect string) {
	cmd.Flags().BoolVar(&a.abroad.gone, "other-cluster-gone", false, "the other cluster is gone for good: "+effect)
}

func (f *abroadFlags) given() bool { return f.context != "" || f.kubeconfig != "" }

// hint is what a later command needs to find the other cluster. A move remembers only the name of a context.
func (f *abroadFlags) hint() string {
	if f.kubeconfig == "" {
		return ""
	}
	hint := " --to-kubeconfig " + text.ShellWord(f.kubeconfig)
	if f.context != "" {
		hint += " --to-context " + text.ShellWord(f.context)
	}
	return hint
}

// connectAbroad goes by the flags, and without any by the context that a move remembers.
// None of the flags for this cluster, such as a token, is passed on.
func (a *app) connectAbroad(remembered string, here *cluster.Client) (*cluster.Client, error) {
	f := &a.abroad
	f.mu.Lock()
	defer f.mu.Unlock()
	if c := f.clients[remembered]; c != nil {
		return c, nil
	}
	flags := genericclioptions.NewConfigFlags(true)
	flags.KubeConfig = a.kubeFlags.KubeConfig
	flags.Context = &f.context
	switch {
	case f.kubeconfig != "":
		flags.KubeConfig = &f.kubeconfig
	case f.context == "" && remembered == "":
		return nil, problem.New(problem.NoKubeconfig, problem.Object{}, "no context is known for that cluster")
	case f.context == "":
		flags.Context = &remembered
	}
	config, err := flags.ToRESTConfig()
	if err != nil {
		return nil, problem.New(problem.NoKubeconfig, problem.Object{}, "for the other cluster: %v", err).
			WithRemedy("check --to-context and --to-kubeconfig")
	}
	config.QPS = -1
	c, err := cluster.Connect(config, "", remark)
	if err != nil {
		return nil, err
	}
	c.Context = contextOf(flags)
	c.IsAbroad = true
	c.Abroad = func(string) (*cluster.Client, error) { return here.Unscoped(), nil }
	c.AbroadFlags = f.hint()
	if f.clients == nil {
		f.clients = map[string]*cluster.Client{}
	}
	f.clients[remembered] = c
	return c, nil
}

func contextOf(flags *genericclioptions.ConfigFlags) string {
	if *flags.Context != "" {
		return *flags.Context
	}
	raw, _ := flags.ToRawKubeConfigLoader().RawConfig() // it has been loaded before
	return raw.CurrentContext
}

// pathFlags say how the agents of two clusters reach each other.
type pathFlags struct {
	via   address
	relay bool
}

func (o *pathFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().Var(&o.via, "via", "outside address that leads to the agent in the other cluster, by UDP")
	cmd.Flags().BoolVar(&o.relay, "relay", false, "carry the data through this command and both API servers")
	cmd.MarkFlagsMutuallyExclusive("via", "relay")
}

func (o *pathFlags) path() pair.Path { return pair.Path{Via: string(o.via), Relay: o.relay} }

// check refuses a path for a move that has no other cluster.
func (o *pathFlags) check(otherCluster bool) error {
	if !otherCluster && o.path() != (pair.Path{}) {
		return exit.Usage("--via and --relay are for a move to another cluster, and this one stays in its own")
	}
	return nil
}
