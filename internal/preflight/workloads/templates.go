package workloads

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"volume-mover/internal/api"
	"volume-mover/internal/facts"
)

// StaleTemplates has a note for each template of a StatefulSet that asks for other storage than its claims are to get.
func StaleTemplates(sets []appsv1.StatefulSet, namespace string, claims []string, to api.Storage) (notes []string) {
	for i := range sets {
		set := &sets[i]
		for j := range set.Spec.VolumeClaimTemplates {
			template := &set.Spec.VolumeClaimTemplates[j]
			made := func(claim string) bool {
				stem, _ := facts.SplitOrdinal(claim)
				return stem == template.Name+"-"+set.Name
			}
			if set.Namespace != namespace || !slices.ContainsFunc(claims, made) {
				continue
			}
			if stale := differences(&template.Spec, to); len(stale) > 0 {
				notes = append(notes, fmt.Sprintf("the template %s of StatefulSet %s still asks for %s, "+
					"which a new replica would get; to change that, run `kubectl delete statefulset %[2]s -n %[4]s "+
					"--cascade=orphan`, which stops no pod, and apply it again with the new values",
					template.Name, set.Name, strings.Join(stale, " and "), namespace))
			}
		}
	}
	return notes
}

func differences(asked *corev1.PersistentVolumeClaimSpec, to api.Storage) (stale []string) {
	switch class := asked.StorageClassName; {
	case to.StorageClass == "":
	case class == nil:
		stale = append(stale, "the default class")
	case *class != to.StorageClass:
		stale = append(stale, fmt.Sprintf("the class %q", *class))
	}
	if size, err := resource.ParseQuantity(to.Size); err == nil && !size.Equal(*asked.Resources.Requests.Storage()) {
		stale = append(stale, asked.Resources.Requests.Storage().String())
	}
	if to.AccessMode != "" && !slices.Contains(asked.AccessModes, to.AccessMode) {
		stale = append(stale, "another access mode")
	}
	return stale
}
