package facts

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// KeptIn names the tool that applies an object's manifest, or returns "".
func KeptIn(object metav1.Object) string {
	annotations := object.GetAnnotations()
	labels := object.GetLabels()
	switch {
	case annotations["meta.helm.sh/release-name"] != "":
		return "a Helm chart"
	case annotations["argocd.argoproj.io/tracking-id"] != "" || labels["argocd.argoproj.io/instance"] != "":
		return "Argo CD"
	case OfFlux(object):
		return "Flux"
	case annotations[corev1.LastAppliedConfigAnnotation] != "":
		return "a file for kubectl apply"
	}
	return ""
}

// OfFlux reports whether a Kustomization applies an object.
func OfFlux(object metav1.Object) bool {
	return object.GetLabels()["kustomize.toolkit.fluxcd.io/name"] != ""
}

// CloudNativePG is that operator's API.
var CloudNativePG = schema.GroupVersion{Group: "postgresql.cnpg.io", Version: "v1"}

// OfCloudNativePG reports whether a pod, a claim or a budget is one of its databases'.
func OfCloudNativePG(object metav1.Object) bool {
	owner := metav1.GetControllerOfNoCopy(object)
	return owner != nil && owner.APIVersion == CloudNativePG.String() && owner.Kind == "Cluster"
}
