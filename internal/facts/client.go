package facts

import (
	snapshotv1 "github.com/kubernetes-csi/external-snapshotter/client/v8/apis/volumesnapshot/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"volume-mover/internal/api"
)

// Scheme has every kind that is read or written.
func Scheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	api.AddToScheme(scheme)
	builtIn := runtime.NewSchemeBuilder(
		corev1.AddToScheme, appsv1.AddToScheme, batchv1.AddToScheme, policyv1.AddToScheme, storagev1.AddToScheme,
		authorizationv1.AddToScheme, admissionv1.AddToScheme, snapshotv1.AddToScheme)
	utilruntime.Must(builtIn.AddToScheme(scheme))
	return scheme
}

// NewClient makes a client that reads live. It knows its kinds, and so spends no round trips on discovery.
func NewClient(config *rest.Config) (client.Client, error) {
	return client.New(config, client.Options{Scheme: Scheme(), Mapper: Mapper()})
}

// Mapper knows the resources of the kinds that are read or written.
func Mapper() meta.RESTMapper {
	mapper := meta.NewDefaultRESTMapper(nil)
	add := func(version schema.GroupVersion, scope meta.RESTScope, kinds ...string) {
		for _, kind := range kinds {
			mapper.Add(version.WithKind(kind), scope)
		}
	}
	add(api.GroupVersion, meta.RESTScopeRoot,
		"MoverAgent", "MoveSet", "NodeDrain", "NodeGuard", "Transfer", "VolumeMove", "KeptDirectory")
	mapper.AddSpecific(api.GroupVersion.WithKind("Survey"), // its plural would be guessed as "surveies"
		api.GroupVersion.WithResource("surveys"), api.GroupVersion.WithResource("survey"), meta.RESTScopeRoot)
	add(corev1.SchemeGroupVersion, meta.RESTScopeRoot, "Node", "PersistentVolume")
	add(corev1.SchemeGroupVersion, meta.RESTScopeNamespace,
		"Event", "PersistentVolumeClaim", "Pod", "ResourceQuota", "Secret")
	add(admissionv1.SchemeGroupVersion, meta.RESTScopeRoot, "ValidatingWebhookConfiguration")
	add(storagev1.SchemeGroupVersion, meta.RESTScopeRoot, "CSIDriver", "CSINode", "StorageClass")
	add(storagev1.SchemeGroupVersion, meta.RESTScopeNamespace, "CSIStorageCapacity")
	add(snapshotv1.SchemeGroupVersion, meta.RESTScopeRoot, "VolumeSnapshotContent")
	add(appsv1.SchemeGroupVersion, meta.RESTScopeNamespace, "Deployment", "ReplicaSet", "StatefulSet")
	add(batchv1.SchemeGroupVersion, meta.RESTScopeNamespace, "CronJob")
	add(policyv1.SchemeGroupVersion, meta.RESTScopeNamespace, "PodDisruptionBudget")
	add(CloudNativePG, meta.RESTScopeNamespace, "Cluster")
	add(authorizationv1.SchemeGroupVersion, meta.RESTScopeRoot, "SelfSubjectAccessReview")
	return mapper
}
