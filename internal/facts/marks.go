package facts

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// ownersMarks begin the keys by which another tool would take a claim for its own, to prune or to fill.
var ownersMarks = []string{
	"app.kubernetes.io/instance", "applyset.kubernetes.io/", "argocd.argoproj.io/", "cdi.kubevirt.io/",
	"kapp.k14s.io/", "kustomize.toolkit.fluxcd.io/", corev1.LastAppliedConfigAnnotation,
}

// Unowned is a claim's labels or annotations without those marks, nor any that begin in some other ways.
func Unowned(metadata map[string]string, otherMarks ...string) map[string]string {
	marks := slices.Concat(ownersMarks, otherMarks)
	kept := maps.Clone(metadata)
	maps.DeleteFunc(kept, func(key, _ string) bool {
		return slices.ContainsFunc(marks, func(mark string) bool { return strings.HasPrefix(key, mark) })
	})
	return kept
}
