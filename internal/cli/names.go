package cli

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"volume-mover/internal/exit"
)

var claimKinds = []string{"pvc", "persistentvolumeclaim"}

// objectName takes a name as kubectl does: bare, or after one of its kinds and a slash.
func objectName(arg string, kinds ...string) (string, error) {
	arg = strings.TrimRight(strings.TrimSpace(arg), "/")
	kind, name, qualified := strings.Cut(arg, "/")
	if !qualified {
		kind = kinds[0]
		name = arg
	}
	kind, _, _ = strings.Cut(strings.ToLower(kind), ".")
	known := slices.ContainsFunc(kinds, func(k string) bool { return kind == k || kind == k+"s" || kind == k+"es" })
	if !known || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return "", exit.Usage("%q is not the name of a %s; write NAME or %[2]s/NAME", arg, kinds[0])
	}
	return name, nil
}

func nodeName(arg string) (string, error) { return objectName(arg, "node", "no") }

func nodeNames(args []string) (names []string, err error) {
	for _, arg := range args {
		name, err := nodeName(arg)
		if err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return names, nil
}

// claimName takes CLAIM, pvc/CLAIM or NAMESPACE/CLAIM. The namespace is "" unless it was typed.
func claimName(arg string) (namespace, name string, err error) {
	if name, err := objectName(arg, claimKinds...); err == nil {
		return "", name, nil
	}
	namespace, rest, _ := strings.Cut(strings.TrimSpace(arg), "/")
	name, err = objectName(rest, claimKinds...)
	_, notOfAWorkload := objectName(arg, slices.Concat(workloadKinds...)...)
	if err != nil || notOfAWorkload == nil || len(validation.IsDNS1123Label(namespace)) > 0 {
		return "", "", exit.Usage("%q is not the name of a claim; write NAME or pvc/NAME, or NAMESPACE/NAME", arg)
	}
	return namespace, name, nil
}

// namespaceOf is that of some claims: the one that was typed with any of them, or else that of -n or the context.
func (a *app) namespaceOf(typed ...string) (string, error) {
	typed = append(slices.Clone(typed), string(a.scope()))
	typed = slices.Compact(slices.Sorted(slices.Values(typed)))
	typed = slices.DeleteFunc(typed, func(namespace string) bool { return namespace == "" })
	switch len(typed) {
	case 0:
		return a.namespace()
	case 1:
		return typed[0], nil
	}
	return "", exit.Usage("this names the namespaces %s; keep to one", strings.Join(typed, " and "))
}
