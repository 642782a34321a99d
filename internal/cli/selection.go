package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"volume-mover/internal/api"
	"volume-mover/internal/exit"
)

// selectFlags pick claims, beside the arguments and --from-node.
type selectFlags struct {
	selector, fromClass word
	all                 bool
}

func (a *app) addSelectFlags(cmd *cobra.Command, o *selectFlags) {
	flags := cmd.Flags()
	flags.VarP(&o.selector, "selector", "l", "move the claims whose labels match this `SELECTOR`")
	flags.BoolVar(&o.all, "all", false, "move all the claims of the namespace")
	a.addAllNamespaces(cmd, "select claims in all namespaces")
	flags.Var(&o.fromClass, "from-class", "move only the claims of this `CLASS`")
	a.completeFlags(cmd, classes, "from-class")
}

func (o selectFlags) given() bool { return o.selector != "" || o.fromClass != "" || o.all }

// workloadKinds have what a Selection calls each first.
var workloadKinds = [][]string{{"statefulset", "sts"}, {"deployment", "deploy"}, {"cronjob", "cj"}, {"pod", "po"}}

// selectedName reads an argument as KIND/NAME, and returns any namespace that was typed.
func selectedName(arg string) (namespace, name string, err error) {
	for _, kinds := range workloadKinds {
		name, err := objectName(arg, kinds...)
		if err == nil && strings.Contains(strings.TrimRight(strings.TrimSpace(arg), "/"), "/") {
			return "", kinds[0] + "/" + name, nil
		}
	}
	namespace, name, err = claimName(arg)
	if err != nil {
		return "", "", exit.Usage("%q names no claim or workload; "+
			"write CLAIM, NAMESPACE/CLAIM, sts/NAME, deploy/NAME, cronjob/NAME or pod/NAME", arg)
	}
	return namespace, "pvc/" + name, nil
}

// selection takes --from-node as it has been cleaned.
func (a *app) selection(args []string, o selectFlags, fromNode string) (s api.Selection, err error) {
	switch {
	case len(args) == 0 && !o.given() && fromNode == "":
		return s, exit.Usage("name a claim or a workload, or give -l, --all, --from-class or --from-node")
	case len(args) > 0 && o.all:
		return s, exit.Usage("--all goes with no names")
	case len(args) > 0 && a.allNamespaces:
		return s, exit.Usage("-A goes with no names; write NAMESPACE/CLAIM, or give -n")
	}
	if _, err := labels.Parse(string(o.selector)); err != nil {
		return s, exit.Usage("-l cannot be read: %v; write it like app=pg,tier!=cache", err)
	}
	s = api.Selection{AllNamespaces: a.allNamespaces, Labels: string(o.selector), FromNode: fromNode}
	if o.fromClass != "" {
		if s.FromClass, err = objectName(string(o.fromClass), "storageclass", "sc"); err != nil {
			return s, err
		}
	}
	var namespaces []string
	for _, arg := range args {
		namespace, name, err := selectedName(arg)
		if err != nil {
			return s, err
		}
		namespaces = append(namespaces, namespace)
		s.Names = append(s.Names, name)
	}
	s.Names = slices.Compact(slices.Sorted(slices.Values(s.Names)))
	if err := a.checkScopeIsMeant(); err != nil {
		return s, err
	}
	s.Namespace, err = a.namespaceOf(namespaces...)
	return s, err
}
